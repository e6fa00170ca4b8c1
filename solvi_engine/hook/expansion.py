"""Turns a word as it is written into the arguments that a program gets: quotes, variables, braces and the tilde."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from tree_sitter import Node

from solvi_engine.hook.actions import ANYTHING, NOTHING, SOME_NAME, UNKNOWN, ShellText, UnreadableCommand, joined
from solvi_engine.hook.syntax import between, descendants, parse, refuse_hidden_commands, text_of

Variables = Mapping[str, tuple[ShellText, ...]]  # each with the values that it may have

BREAK = "\ue002"  # between the items of an array, which are words of their own even in quotes
MOST_WORDS = 2_000  # from one word's braces
SUBSTITUTIONS = ("command_substitution", "process_substitution")

# Until a word is finished, its quoted special characters are kept as characters for private use.
_QUOTE = {ord(special): 0xE100 + ord(special) for special in " \t\n*?[{},~"}
_UNQUOTE = {hidden: special for special, hidden in _QUOTE.items()}
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_INDENTED = re.compile(r"(?<=\n)\s+(?=\$)")
_C_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|[0-7]{1,3}|.)", re.DOTALL)


class Expander:
    """`substitute` follows the commands of a substitution, and gives their output."""

    def __init__(self, variables: Variables, substitute: Callable[[Node], ShellText]) -> None:
        self._variables, self._substitute = variables, substitute

    def arguments(self, word: Sequence[Node]) -> list[ShellText]:
        whole = self._word(word)
        fields = [field for text in _without_braces(whole.text) for field in re.split(f"[ \t\n{BREAK}]+", text)]
        kept = [field for field in fields if field] or [""] * any("string" in node.type for node in word)
        return [self._finished(whole.saying(field)) for field in kept]

    def value(self, node: Node | None) -> ShellText:
        """Of an assignment or a here-string, which is not split."""
        if node and node.type == "array":
            return joined((item for child in node.named_children for item in self.arguments([child])), BREAK)
        return self._finished(self._word([node])) if node else NOTHING

    def here_document(self, redirect: Node) -> ShellText:
        parts = {child.type: child for child in redirect.children}
        if (body := parts.get("heredoc_body")) is None:
            return NOTHING
        if re.search(r"['\"\\]", text_of(parts["heredoc_start"])):
            return ShellText(text_of(body))
        if _INDENTED.search(text := text_of(body)) or (text[:1] == "$" and not body.named_children):
            end = text_of(parts["heredoc_start"])  # The parser overlooks a substitution after an indent.
            again = parse(f": <<{end}\n{_INDENTED.sub('', text).rstrip()}\n{end}")
            body = min((n for n in descendants(again) if n.type == "heredoc_body"), key=lambda n: n.start_byte)
        return self._interpolated(body, body.start_byte, body.end_byte)

    def _finished(self, word: ShellText) -> ShellText:
        text = word.text
        if text.startswith("~"):
            user, slash, rest = text.partition("/")
            variable = {"~": "HOME", "~+": "PWD", "~-": "OLDPWD"}.get(user)
            home = self._variable(variable).text if variable else os.path.expanduser(user)
            text = (UNKNOWN if home == user else home) + slash + rest
        return ShellText(text.translate(_UNQUOTE), word.downloaded, word.pattern or bool(re.search(r"[*?[]", text)))

    def _word(self, nodes: Sequence[Node]) -> ShellText:
        translated = len(nodes) > 1 and nodes[0].type == "$" and nodes[1].type == "string"  # $"text"
        return joined(map(self._part, nodes[translated:]))

    def _part(self, node: Node) -> ShellText:
        text = text_of(node)
        match node.type:
            case "concatenation" | "command_name" | "translated_string":
                return self._word(node.children)
            case "raw_string":
                return _quoted(ShellText(text[1:-1]))
            case "ansi_c_string":
                return _quoted(ShellText(unescaped(text[2:-1])))
            case "string":
                return _quoted(self._interpolated(node, node.start_byte + 1, node.end_byte - 1))
            case "simple_expansion":
                return self._variable(text.strip()[1:])
            case "expansion":
                return self._parameter(node)
            case "command_substitution":
                output = self._substitute(node)
                return output.saying(output.text.rstrip("\n"))
            case "process_substitution":
                return self._substitute(node)
            case "$":  # The parser has cut a variable's sign from its name, or it stands alone.
                return ANYTHING
        if node.named_children:  # arithmetic, or a range
            for child in node.named_children:
                self._part(child)
            return ShellText(SOME_NAME)
        refuse_hidden_commands(text)
        return ShellText(re.sub(r"\\(.)", lambda found: found[1].strip("\n").translate(_QUOTE), text, flags=re.DOTALL))

    def _interpolated(self, node: Node, start: int, end: int) -> ShellText:
        parts = []
        for child in node.named_children:
            if not child.type.endswith("_content"):
                space = re.match(r"\s*", text_of(child))  # The parser counts it to the child.
                parts += [_literal(between(node, start, child.start_byte) + (space[0] if space else ""))]
                parts += [self._part(child)]
                start = child.end_byte
        return joined([*parts, _literal(between(node, start, end))])

    def _variable(self, name: str) -> ShellText:
        values = self._variables.get(name, ())
        return values[0] if len(values) == 1 else ShellText(UNKNOWN, any(value.downloaded for value in values))

    def _parameter(self, node: Node) -> ShellText:
        given = joined(map(self._part, node.named_children))  # for the commands in it
        found = re.fullmatch(r"\$\{(\w+|[@*])(?:\[[@*]\])?(?:(:?[-=?]|%%?|##?)(.*))?\}", text_of(node).strip(), re.S)
        if found is None:
            return given.saying(UNKNOWN)
        value, operator = self._variable(found[1]), found[2]
        if operator and operator[0] in "%#":
            is_plain = UNKNOWN not in value.text and not re.search(r"[$`'\"\\]", found[3])
            return value.saying(_trimmed(value.text, operator, found[3]) if is_plain else UNKNOWN)
        if operator and not value.text:
            return given.saying(UNKNOWN)
        return value._replace(downloaded=value.downloaded or given.downloaded)


def unescaped(text: str) -> str:
    """As in $'...' and printf."""

    def character(found: re.Match[str]) -> str:
        code = found[1]
        if code[0] in "01234567":
            return chr(int(code, 8)).strip("\0") or "\n"
        return chr(int(code[1:], 16)) if len(code) > 1 else {"n": "\n", "t": "\t"}.get(code, code)

    return _C_ESCAPE.sub(character, text)


def _quoted(text: ShellText) -> ShellText:
    return text.saying(text.text.translate(_QUOTE))


def _literal(text: str) -> ShellText:
    refuse_hidden_commands(text)
    return ShellText(re.sub(r'\\([$`"\\])|\\\n|\$[\w{]+', lambda found: found[1] or UNKNOWN * ("$" in found[0]), text))


def _without_braces(text: str) -> Iterator[str]:
    waiting = [text]
    for _ in range(MOST_WORDS):
        if found := _BRACES.search(text := waiting.pop()):
            waiting += [text[: found.start()] + item + text[found.end() :] for item in reversed(found[1].split(","))]
        else:
            yield text
        if not waiting:
            return
    raise UnreadableCommand("its braces give too many words")


def _trimmed(text: str, operator: str, pattern: str) -> str:
    """As ${text%pattern} and its three siblings."""
    sizes = range(len(text), -1, -1) if len(operator) == 2 else range(len(text) + 1)
    for size in sizes:
        cut = size if operator[0] == "#" else len(text) - size
        gone, kept = (text[:cut], text[cut:]) if operator[0] == "#" else (text[cut:], text[:cut])
        if fnmatchcase(gone, pattern):
            return kept
    return text
