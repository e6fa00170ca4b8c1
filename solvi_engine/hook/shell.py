"""Follows a script through its branches without running it, and lists all that it may do."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import product
from typing import NamedTuple

from tree_sitter import Node

from solvi_engine.hook.actions import (
    ANYTHING,
    NOTHING,
    SOME_NAME,
    UNKNOWN,
    Access,
    Deed,
    FileUse,
    Objection,
    ShellText,
    UnreadableCommand,
    joined,
)
from solvi_engine.hook.effects import RUNS_DOWNLOAD, Invocation, ProgramEffects
from solvi_engine.hook.embedded import commands_in, deleted_by, named_in
from solvi_engine.hook.expansion import BREAK, SUBSTITUTIONS, Expander, Variables
from solvi_engine.hook.options import CommandLine
from solvi_engine.hook.places import Project, within
from solvi_engine.hook.programs import effects_of
from solvi_engine.hook.syntax import REDIRECTS, Stage, parse, pipelines, text_of, words_in

MOST_STEPS = 5_000

_FOLDER = "the folder"  # kept among the variables, under a name that none can have
_IN_THIS_SHELL = ("eval", "source", ".", "command", "builtin", "time")


class Ending(NamedTuple):
    """The variables after a command that succeeds, and after one that fails. None: that does not happen."""

    passed: Variables | None
    failed: Variables | None
    output: ShellText = NOTHING

    @property
    def either(self) -> Variables | None:
        return _merged(self.passed, self.failed)


def deeds_of(script: str, project: Project, folder: str) -> list[Deed]:
    """What cannot be followed ends the list, with an objection."""
    known = {_FOLDER: folder, "PWD": folder, "HOME": project.home, "TMPDIR": project.temporary, "USER": SOME_NAME}
    known |= {"CLAUDE_PROJECT_DIR": project.root, "$": SOME_NAME, "RANDOM": SOME_NAME}
    shell = ShellReader(project)
    try:
        shell.script(script, {name: (ShellText(value),) for name, value in known.items()}, NOTHING)
    except (UnreadableCommand, RecursionError) as error:
        why = error if isinstance(error, UnreadableCommand) else "it is nested too deeply"
        shell.deeds.append(Deed(objections=(Objection("unreadable", f"The command was not checked, as {why}."),)))
    return list(dict.fromkeys(shell.deeds))


class ShellReader:
    def __init__(self, project: Project) -> None:
        self.deeds: list[Deed] = []
        self._project = project
        self._written: dict[str, ShellText] = {}  # what the script has put into files, by path
        self._links: set[str] = set()  # that the script has made
        self._functions: dict[str, Node] = {}
        self._steps = 0

    def script(self, text: str, state: Variables, stdin: ShellText) -> Ending:
        return self._sequence(parse(text).children, state, stdin)

    def _sequence(self, nodes: Iterable[Node], state: Variables, stdin: ShellText) -> Ending:
        ending, outputs = Ending(state, None), []
        for node in nodes:
            if node.is_named and node.type != "comment":
                state = ending.either or state  # What seems out of reach is checked all the same.
                ending = self._chain(node, state, stdin)
                outputs.append(ending.output)
                if node.next_sibling and node.next_sibling.type == "&":
                    ending = Ending(state, None)
        return ending._replace(output=joined(outputs))

    def _chain(self, node: Node, state: Variables, stdin: ShellText) -> Ending:
        so_far, outputs = Ending(state, None), []
        for after, stages, negated in pipelines(node):
            start = so_far.failed if after == "||" else so_far.passed
            ending = Ending(None, None, stdin)
            for stage in stages:
                ending = self._stage(stage, start or state, ending.output)
            outputs.append(ending.output)
            passed, failed = (start, start) if len(stages) > 1 or not start else ending[:2]
            if negated:
                passed, failed = failed, passed
            if after == "||":
                so_far = Ending(_merged(so_far.passed, passed), failed)
            else:
                so_far = Ending(passed, _merged(so_far.failed, failed))
        return so_far._replace(output=joined(outputs))

    def _stage(self, stage: Stage, state: Variables, stdin: ShellText) -> Ending:
        """Once for each combination of the values that its variables may have."""
        node, redirects = stage
        is_simple = node is None or node.type.endswith(("command", "assignment"))
        written = " ".join(map(text_of, [*redirects, node] if node and is_simple else redirects))
        names = [name for name in {_FOLDER, *re.findall(r"\$\{?(\w+)", written)} if len(state.get(name, ())) > 1]
        choices = (dict(zip(names, zip(values), strict=True)) for values in product(*map(state.__getitem__, names)))
        return _any_of([self._redirected(stage, {**state, **choice}, stdin) for choice in choices])

    def _redirected(self, stage: Stage, state: Variables, stdin: ShellText) -> Ending:
        self._step()
        node, expander = stage.node, self._expander(state, stdin)
        parts = node.children if node and node.type == "command" else []
        words = [part for part in parts if part.type not in (*REDIRECTS, "variable_assignment", "comment")]
        files: list[FileUse] = []
        targets: list[ShellText] = []
        for redirect in [*(part for part in parts if part.type in REDIRECTS), *stage.redirects]:
            if redirect.type == "heredoc_redirect":
                stdin = expander.here_document(redirect)
                words += redirect.children_by_field_name("argument")
            elif redirect.type == "herestring_redirect":
                stdin = expander.value(redirect.named_children[-1])
            elif destinations := words_in(redirect.children_by_field_name("destination"), redirect):
                words += [part for word in destinations[1:] for part in word]  # The parser takes these for files too.
                named = expander.arguments(destinations[0])
                if any(child.type in ("<", "<&") for child in redirect.children):
                    files += self._uses("read", named, state)
                    stdin = self._contents(named, state) or ANYTHING
                elif not all(re.fullmatch(r"\d|-|/dev/(null|stdout|stderr)", word.text) for word in named):
                    files += self._uses("write", named, state)
                    targets += named
        if node is None:
            ending = Ending(state, state, stdin)
        elif node.type == "command":
            root = _root_of(node)
            arguments = [each for word in words_in(words, root) for each in expander.arguments(word)]
            assigned = self._assigned(parts, state, stdin)
            ending = self._command(arguments, assigned, stdin)
            if assigned != state and ending.either == assigned:
                ending = Ending(state, state, ending.output)
        else:
            ending = self._compound(node, state, stdin)
        if files:
            self.deeds.append(Deed(files=tuple(files)))
        self._save(targets, ending.output, state)
        return ending

    def _compound(self, node: Node, state: Variables, stdin: ShellText) -> Ending:
        match node.type:
            case "variable_assignment" | "variable_assignments" | "declaration_command":
                state = self._assigned([node] if node.type == "variable_assignment" else node.children, state, stdin)
            case "unset_command":
                state = {**state, **{text_of(name): (NOTHING,) for name in node.named_children}}
            case "subshell":
                return Ending(state, state, self._sequence(node.children, state, stdin).output)
            case "compound_statement" | "do_group" if node.children[0].type != "((":
                return self._sequence(node.children, state, stdin)
            case "if_statement" | "elif_clause" | "else_clause":
                return self._branches(node.children, state, stdin)
            case "case_statement":
                self._substitutions(node.children_by_field_name("value"), state, stdin)
                items = (item for item in node.children if item.type == "case_item")
                bodies = ([n for n in item.children if n not in item.children_by_field_name("value")] for item in items)
                return _any_of([Ending(state, state), *(self._sequence(body, state, stdin) for body in bodies)])
            case "for_statement" | "while_statement" | "c_style_for_statement":
                return self._loop(node, state, stdin)
            case "function_definition":
                name, body = node.named_children[0], node.children_by_field_name("body")[0]
                self._functions[text_of(name)] = body
                if text_of(_root_of(node)).count(text_of(name)) == 1:  # A later command may call it.
                    self._chain(body, state, ANYTHING)
            case _:  # a test, or arithmetic
                self._substitutions([node], state, stdin)
        return Ending(state, state)

    def _branches(self, nodes: Sequence[Node], state: Variables, stdin: ShellText) -> Ending:
        clauses = [node for node in nodes if node.type in ("elif_clause", "else_clause")]
        then = next((place for place, node in enumerate(nodes) if node.type == "then"), 0)
        test = self._sequence(nodes[:then], state, stdin)
        endings = [self._sequence((n for n in nodes[then:] if n not in clauses), test.passed or state, stdin)]
        endings += [self._branches(clause.children, test.failed or state, stdin) for clause in clauses]
        if then and not any(clause.type == "else_clause" for clause in clauses):
            endings.append(Ending(test.failed, None))
        return _any_of(endings)

    def _loop(self, node: Node, state: Variables, stdin: ShellText) -> Ending:
        """Two rounds, the second with whatever the first may have changed."""
        steps = node.children_by_field_name("body")
        if node.type == "for_statement":
            expander, words = self._expander(state, stdin), words_in(node.children_by_field_name("value"), node)
            values = dict.fromkeys(value for word in words for value in expander.arguments(word))
            state = {**state, text_of(node.named_children[0]): tuple(values) or (ANYTHING,)}
        elif node.type == "while_statement":
            steps = node.children
        else:
            self._substitutions([child for child in node.children if child not in steps], state, stdin)
        ending = self._sequence(steps, state, stdin)
        if (after := _merged(state, ending.either) or state) != state:
            after = _merged(after, self._sequence(steps, after, stdin).either) or after
        return Ending(after, after, ending.output)

    def _command(self, words: Sequence[ShellText], state: Variables, stdin: ShellText) -> Ending:
        self._step()
        if not words:
            return Ending(state, state)
        first, *arguments = words
        program = first.text.rpartition("/")[2]
        if body := self._functions.get(first.text):
            ending = self._chain(body, _with_parameters(state, words), stdin)
            return Ending(ending.either or state, ending.either or state, ending.output)
        if builtin := self._builtin(first.text, arguments, state, stdin):
            self.deeds.append(Deed(tuple(word.text for word in words)))
            return builtin
        effects = effects_of(Invocation(program, arguments, stdin, self._project))
        if "/" in first.text and (content := self._contents([first], state)):  # It has just written this program.
            effects = effects._replace(source=first, parameters=words)
            is_shell = not re.match(r"#!(?!.*sh\b)", content.text)
            effects = effects._replace(script=NOTHING) if is_shell else effects._replace(code=NOTHING)
        if first.downloaded:
            effects = effects._replace(objections=[RUNS_DOWNLOAD])
        elif re.search(f"[{UNKNOWN}{SOME_NAME}]", program) or (first.pattern and program != "["):
            effects = ProgramEffects(objections=[Objection("unreadable", "Its program is known only once it runs.")])
        inner = state
        for folder in effects.folders:
            inner = _moved(inner, folder)
        ending = self._apply(Deed((program, *(word.text for word in arguments))), effects, inner, stdin)
        if effects.output is None and not effects.commands and effects.script is None:
            taken = [stdin, *arguments, self._contents([*effects.reads, *effects.writes], inner) or NOTHING]
            ending = ending._replace(output=ShellText(UNKNOWN, joined([*taken, ending.output]).downloaded))
        self._save(effects.saves, ending.output, inner)
        return ending if program in _IN_THIS_SHELL else Ending(state, state, ending.output)

    def _apply(self, deed: Deed, effects: ProgramEffects, state: Variables, stdin: ShellText) -> Ending:
        script, code, objections = effects.script, effects.code, list(effects.objections)
        if effects.source and (content := self._contents([effects.source], state)):
            script, code = (content, None) if code is None else (None, content)
        reads, deletes = list(effects.reads), list(effects.deletes)
        if (script and script.downloaded) or (code and code.downloaded):
            objections.append(RUNS_DOWNLOAD)
            script = None
        elif code:
            reads += named_in(code.text)
            deletes += deleted_by(code.text)
            script = ShellText(commands) if (commands := commands_in(code.text)) else None
        files = self._uses("read", reads, state) + self._uses("write", [*effects.writes, *effects.saves], state)
        files += self._uses("delete", [self._past_new_links(word, state) for word in deletes], state)
        self._links.update(_paths(effects.links, state))
        self.deeds.append(deed._replace(files=tuple(files), objections=tuple(objections)))
        pairs = (word.text.partition("=") for word in effects.variables)
        state = {**state, **{name: (ShellText(value),) for name, _, value in pairs}}
        first = len(self.deeds)
        endings = [self._command(command, state, stdin) for command in effects.commands]
        if script and script.text:
            inner = _with_parameters(state, effects.parameters) if effects.parameters else state
            start = len(self.deeds)
            try:
                endings.append(self.script(script.text, inner, NOTHING if script is stdin else stdin))
            finally:
                if script is stdin or effects.source:
                    self.deeds[start:] = [each._replace(is_input=True) for each in self.deeds[start:]]
        if effects.is_elsewhere:
            self.deeds[first:] = map(_done_elsewhere, self.deeds[first:])
            return Ending(state, state, joined([stdin, *(each.output for each in endings)]).saying(UNKNOWN))
        return _any_of(endings) if endings else Ending(state, state, effects.output or ANYTHING)

    def _builtin(self, name: str, arguments: list[ShellText], state: Variables, stdin: ShellText) -> Ending | None:
        """The commands that change the shell itself."""
        match name:
            case "cd" | "pushd" | "popd":
                operands = CommandLine(arguments).operands
                goes_back = name == "popd" or [word.text for word in operands] == ["-"]
                targets = state.get("OLDPWD", (ANYTHING,)) if goes_back else operands[:1] or state["HOME"]
                moved = [_moved(state, target) for target in targets]
                if name == "popd":  # Only one folder back is remembered.
                    moved = [{**each, "OLDPWD": (ANYTHING,)} for each in moved]
                is_there = all(os.path.isdir(each[_FOLDER][0].text) for each in moved)
                return Ending(_merged(*moved), None if is_there else state)
            case "pwd":
                return Ending(state, None, state[_FOLDER][0])
            case "exit" | "return":
                return Ending(None, None)
            case "read" | "mapfile" | "readarray":
                names = CommandLine(arguments, "-d -p -n -u" + " -t" * (name == "read")).operands
                lines = tuple(map(stdin.saying, dict.fromkeys(stdin.text.splitlines())))
                values = lines if lines and len(names) == 1 else (stdin.saying(UNKNOWN),)
                state = {**state, **{word.text: values for word in names}}
            case "shift" | "set" if name == "shift" or any(word.text == "--" for word in arguments):
                state = {key: values for key, values in state.items() if not re.fullmatch(r"[\d@*]+", key)}
            case _:
                return None
        return Ending(state, state)

    def _assigned(self, nodes: Iterable[Node], state: Variables, stdin: ShellText) -> Variables:
        for node in nodes:
            if node.type == "variable_assignment":
                name = text_of(node.children[0])
                value = self._expander(state, stdin).value(node.child_by_field_name("value"))
                if node.children[1].type == "+=" or "[" in name:
                    name, value = name.partition("[")[0], value.saying(UNKNOWN)
                state = {**state, name: (value,)}
            elif node.parent and node.parent.type == "declaration_command":
                self._substitutions([node], state, stdin)
        return state

    def _substitutions(self, nodes: Iterable[Node], state: Variables, stdin: ShellText) -> None:
        for node in nodes:
            if node.type in SUBSTITUTIONS:
                self._sequence(node.children, state, stdin)
            else:
                self._substitutions(node.children, state, stdin)

    def _expander(self, state: Variables, stdin: ShellText) -> Expander:
        def substitute(node: Node) -> ShellText:
            output = self._sequence(node.children, state, stdin).output
            if node.type == "command_substitution":
                return output
            self._written[pipe := f"/dev/pipe{node.id}"] = output
            return ShellText(pipe)

        return Expander(state, substitute)

    def _uses(self, access: Access, words: Iterable[ShellText], state: Variables) -> list[FileUse]:
        return [use for word in words for use in self._project.uses(access, word, state[_FOLDER][0].text)]

    def _past_new_links(self, word: ShellText, state: Variables) -> ShellText:
        path = next(_paths([word], state)) + os.sep * word.text.endswith("/")
        return ANYTHING if any(path.startswith(link + os.sep) for link in self._links) else word

    def _contents(self, words: Sequence[ShellText], state: Variables) -> ShellText | None:
        """What the script itself has put into these files."""
        known = [
            content
            for word, path in zip(words, _paths(words, state), strict=True)
            for written, content in self._written.items()
            if written == path or (word.pattern and fnmatchcase(written, path))
        ]
        return joined(known) if known else None

    def _save(self, words: Iterable[ShellText], content: ShellText, state: Variables) -> None:
        if not (content.downloaded or content.text.strip(f"{UNKNOWN}\n")):
            return  # Such a file is like any that was there before.
        for path in _paths(words, state):  # It may be appended, so what was there stays.
            self._written[path] = joined([self._written[path], content], "\n") if path in self._written else content

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MOST_STEPS:
            raise UnreadableCommand(f"it has over {MOST_STEPS:,} steps")


def _paths(words: Iterable[ShellText], state: Variables) -> Iterator[str]:
    return (os.path.normpath(within(state[_FOLDER][0].text, word.text)) for word in words)


def _done_elsewhere(deed: Deed) -> Deed:
    """Its paths are not ours, and neither are its variables: only the dangers that it spells out count."""
    files = (use for use in deed.files if use.access != "delete")
    objections = (each for each in deed.objections if each.danger != "unreadable")
    return deed._replace(files=tuple(files), objections=tuple(objections))


def _moved(state: Variables, target: ShellText) -> Variables:
    path = within(state[_FOLDER][0].text, target.text)
    folder = (ANYTHING if UNKNOWN in path else ShellText(os.path.normpath(path)),)
    return {**state, _FOLDER: folder, "PWD": folder, "OLDPWD": state[_FOLDER]}


def _with_parameters(state: Variables, words: Sequence[ShellText]) -> Variables:
    every = (joined(words[1:], BREAK),)
    return {**state, **{str(place): (word,) for place, word in enumerate(words)}, "@": every, "*": every}


def _merged(*states: Variables | None) -> Variables | None:
    """The variables after any one of several branches."""
    reached = [state for state in states if state]
    if all(state is reached[0] for state in reached):
        return reached[0] if reached else None
    names = {name for state in reached for name in state}
    return {n: tuple(dict.fromkeys(v for state in reached for v in state.get(n, (ANYTHING,)))) for n in names}


def _any_of(endings: Sequence[Ending]) -> Ending:
    passed, failed, outputs = zip(*endings, strict=True)
    return Ending(_merged(*passed), _merged(*failed), joined(dict.fromkeys(outputs), "\n"))


def _root_of(node: Node) -> Node:
    while node.parent:
        node = node.parent
    return node
