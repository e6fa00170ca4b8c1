"""A project's own rules: a condition table, which can only ask or deny."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

from solvi_engine.core.conditions import TAKES_NOTHING, Clause, ConditionTable, read_conditions
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import suggestion
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.hook.actions import UNKNOWN, Access, Danger, Deed, legible
from solvi_engine.hook.places import RULES_FILE, Project

_VERDICT = Question("verdict", "May the agent do this?", Answer.choice(["ask", "deny"]))
_COLUMNS = ("client", "tool", "program", "arguments", "command", "access", "path", "danger")
_CHOICES = {"access": get_args(Access), "danger": get_args(Danger)}


class ProjectRules:
    def __init__(self, project: Project) -> None:
        self._project = project
        try:
            rows = json.loads(Path(project.root, RULES_FILE).read_bytes())
            if not isinstance(rows, list):
                raise DefinitionError("It must be a JSON list of conditions.")
            self._table = ConditionTable(read_conditions(rows, [_VERDICT]), _VERDICT.name, _comparer)
        except (OSError, ValueError, RecursionError, DefinitionError) as error:
            raise DefinitionError(f"{RULES_FILE} cannot be used. {error}") from None

    def matches(self, deed: Deed, client: str, tool: str) -> Iterator[tuple[bool, str]]:
        """For each of its files and dangers that a rule matches: whether that denies it, and why."""
        program, *arguments = deed.words or [""]
        row = {"client": client, "tool": tool, "program": program, "command": " ".join(deed.words)}
        row["arguments"] = " ".join(arguments)
        for use in deed.files or [None]:
            objections = [*deed.objections, *(self._project.objections(use) if use else ())]
            file = {"access": use.access, "path": self._project.shown(use.path)} if use else {"access": "", "path": ""}
            for danger in [each.danger for each in objections] or [""]:
                values = {name: legible(value) for name, value in (row | file | {"danger": danger}).items()}
                if UNKNOWN in row["arguments"]:  # A rule about them cannot be told either way.
                    del values["arguments"]
                if match := self._table.first_match(values):
                    said = f"Rule {match.number} of this project {'may apply' if match.doubt else 'applies'}"
                    yield match.condition.then == "deny" and not match.doubt, f"{said}: {match.condition}."


def _comparer(clause: Clause) -> Callable[[object], object]:
    """Every value is a text, and an empty one is no doubt. A misspelt rule is refused, as it would never apply."""
    if clause.column not in _COLUMNS:
        raise InputError(f"there is no column “{clause.column}”. {suggestion(clause.column, _COLUMNS)}")
    if clause.op in TAKES_NOTHING:
        return lambda value: value or None
    if (choices := _CHOICES.get(clause.column)) and "contains" not in clause.op:
        for value in map(str, clause.value if isinstance(clause.value, tuple) else [clause.value]):
            if value not in choices:
                raise InputError(f"it is never “{value}”. {suggestion(value, choices)}")
    return lambda value: str(value).casefold()
