"""A project's own rules: a condition table, which can only ask or deny."""

import json
from collections.abc import Iterator
from pathlib import Path

from solvi_engine.core.conditions import ConditionTable, read_conditions
from solvi_engine.core.inputs import Readers
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import suggestion
from solvi_engine.errors import DefinitionError
from solvi_engine.hook.actions import UNKNOWN, Deed, legible
from solvi_engine.hook.places import RULES_FILE, Project

_VERDICT = Question("verdict", "May the agent do this?", Answer.choice(["ask", "deny"]))
_COLUMNS = ("client", "tool", "program", "arguments", "command", "access", "path", "danger")
_ABSENT = "(nothing)"  # A blank would send every call to a person.


class ProjectRules:
    def __init__(self, project: Project) -> None:
        self._project = project
        try:
            rows = json.loads(Path(project.root, RULES_FILE).read_bytes())
            if not isinstance(rows, list):
                raise DefinitionError("It must be a JSON list of conditions.")
            self._table = ConditionTable(read_conditions(rows, [_VERDICT]), _VERDICT.name, Readers().for_clause)
            if unknown := [column for column in self._table.columns if column not in _COLUMNS]:
                raise DefinitionError(f"There is no column “{unknown[0]}”. {suggestion(unknown[0], _COLUMNS)}")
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
                values = row | file | {"danger": danger}
                values = {name: legible(value).strip() or _ABSENT for name, value in values.items()}
                if UNKNOWN in row["arguments"]:  # A rule about them cannot be told either way.
                    del values["arguments"]
                if match := self._table.first_match(values):
                    said = f"Rule {match.number} of this project {'may apply' if match.doubt else 'applies'}"
                    yield match.condition.then == "deny" and not match.doubt, f"{said}: {match.condition}."
