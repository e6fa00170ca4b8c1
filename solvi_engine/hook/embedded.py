"""Texts in other languages that a command carries. They are not parsed: only what they spell out is seen."""

import os
import re
import shlex
from collections.abc import Callable
from itertools import groupby

from solvi_engine.hook.actions import SOME_NAME, Access, ShellText

Tokens = list[str]

_TEXT = re.compile(r"""(\b[fr]{1,2})?("{3}|'{3}|["'`])((?:\\.|[^\\])*?)\2""", re.DOTALL)
_TOKEN = re.compile(rf"{_TEXT.pattern}|#[^\n]*|[\w.]+\(?|\S", re.DOTALL)
_FIELD = re.compile(r"\$?\{([^{}]*)\}")  # of an f-string or a template
_ASSIGNED = re.compile(r"(?:^|;)[ \t]*(?:(?:const|let|var) +)?(\w+) *=(?!=)", re.MULTILINE)
_NAME = re.compile(r"""["']([\w./-]{3,200})["']""")
_RUNS = re.compile(r"\b(?:system|popen|subprocess\.\w+|(?:exec|execFile|spawn)Sync)\(")
_DELETES = re.compile(r"\b(?:rmtree|(?:os|fs)\.remove|(?:unlink|rmdir|rm)(?:Sync)?|rm_rf)\(")
_DELETES_ITSELF = re.compile(r"(?:^|[;:])([^;:\n]{1,300})\.(?:unlink|rmdir)\((?:missing_ok=\w+)?\)", re.MULTILINE)
_IMPORT = re.compile(r"""\b(?:require|__import__)\(["'][\w:]+["']\)""")
_HOME = re.compile(
    r"""\b(?:\w+\.){0,2}(?:home(?:dir)?\(\)|env\.HOME\b|(?:environ(?:\.get)?|getenv)[\[(]["']HOME["'][\])])"""
)
_JOINS = re.compile(r"[/+,()]|(?:[\w.]*\.)?(?:Path|str|join|joinpath|expanduser|resolve|abspath)\(")
_PATCHED = re.compile(r"^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): *(.+)", re.MULTILINE)
_LONGEST = 1_000  # characters of one expression that are read


def named_in(code: str) -> list[ShellText]:
    """The quoted words that may be files."""
    return [ShellText(name) for name in dict.fromkeys(_NAME.findall(code))]


def deleted_by(code: str) -> list[ShellText]:
    code = _HOME.sub("__home__", _IMPORT.sub("module", code))
    given = [_expressions(code, call.end())[0] for call in _DELETES.finditer(code)]
    given += [_expressions(owner)[0] for owner in _DELETES_ITSELF.findall(code)]
    variables = _variables(code) | {"__home__": ["'~'"]} if given else {}
    paths = (_path(tokens, dict(variables)) for tokens in given)
    return [ShellText(os.path.expanduser(path)) for path in paths if path[:1] not in SOME_NAME]


def commands_in(code: str) -> str:
    """Those that it hands to the system, as a script: a text, a list, or a program and the list of its arguments."""
    calls = [_expressions(code, call.end()) for call in _RUNS.finditer(code)]
    variables, commands = _variables(code) if calls else {}, []
    for first, *rest in calls:
        first = variables.get(first[0], first) if len(first) == 1 else first
        items = _items(first) or [first, *(_items(rest[0]) if rest else [])]
        words = list(map(_word, items))
        if words[0] and SOME_NAME not in words[0].partition(" ")[0]:
            commands.append(shlex.join(words) if len(words) > 1 else words[0])
    return "\n".join(commands)


def patched_files(patch: str) -> list[tuple[Access, str]]:
    """Of a patch in the format of apply_patch."""
    return [("delete" if how == "Delete File" else "write", path.strip()) for how, path in _PATCHED.findall(patch)]


def _expressions(code: str, start: int = 0, *, to_end_of_line: bool = False) -> list[Tokens]:
    """Those that commas divide, up to the bracket that closes them."""
    expressions: list[Tokens] = [[]]
    depth = 0
    for found in _TOKEN.finditer(code, start, start + _LONGEST):
        token, is_new_line, start = found[0], "\n" in code[start : found.start()], found.end()
        if not depth and (token in ")]};" or (to_end_of_line and is_new_line)):
            break
        if token == "," and not depth:
            expressions.append([])
        elif not token.startswith("#"):
            depth += (token[-1] in "([{") - (token in ")]}")
            expressions[-1].append(token)
    return expressions


def _items(tokens: Tokens) -> list[Tokens]:
    """Of a list. Anything else has none."""
    return list(filter(None, _expressions(" ".join(tokens[1:])))) if tokens[:1] == ["["] else []


def _variables(code: str) -> dict[str, Tokens]:
    """The last expression that is assigned to each."""
    return {found[1]: _expressions(code, found.end(), to_end_of_line=True)[0] for found in _ASSIGNED.finditer(code)}


def _word(tokens: Tokens) -> str:
    """Texts that are added up. Whatever is worked out stands for a plain name."""
    terms = (_TEXT.fullmatch(next(term)) for is_plus, term in groupby(tokens, "+".__eq__) if not is_plus)
    return "".join(_spelt(text, lambda _: SOME_NAME) if text else SOME_NAME for text in terms)


def _path(tokens: Tokens, variables: dict[str, Tokens]) -> str:
    """Only as far as it is spelt out, as the texts after that may be no path at all. It uses `variables` up."""
    parts = []
    for token in tokens:
        if text := _TEXT.fullmatch(token):
            parts.append(_spelt(text, lambda field: _path(_expressions(field[1])[0], variables)))
        elif not _JOINS.fullmatch(token):
            parts.append(_path(variables.pop(token), variables) if token in variables else SOME_NAME)
            if SOME_NAME in parts[-1]:
                break
    return "/".join(parts)


def _spelt(text: re.Match[str], fill: Callable[[re.Match[str]], str]) -> str:
    prefix, quote, inner = text.groups("")
    inner = re.sub(r"""\\(["'`\\])""", r"\1", inner)
    return _FIELD.sub(fill, inner) if "f" in prefix or quote == "`" else inner
