"""Deciding a whole file, and attaching outcomes from one. The command line and the pages share this."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from solvi_engine.audit.records import with_answers
from solvi_engine.core.decision import Case, Decision
from solvi_engine.core.inputs import guessed
from solvi_engine.core.wording import encodable, listed
from solvi_engine.errors import TableError
from solvi_engine.progress import Progress, no_progress
from solvi_engine.systems.system import System
from solvi_engine.tables.columns import Column
from solvi_engine.tables.reading import Table, load_table, rows_of
from solvi_engine.tables.sources import Source


@dataclass(frozen=True)
class DecidedFile:
    frame: pd.DataFrame  # the rows as they were typed, with the results beside them
    decisions: list[Decision]

    @property
    def routes(self) -> dict[str, int]:
        routes = dict.fromkeys(("s1", "s2", "check", "human"), 0)
        for decision in self.decisions:
            for verdict in decision.verdicts.values():
                routes[verdict.by] += 1
        return routes


def read_cases(system: System, source: Source, **options: Any) -> tuple[Table, list[Case]]:
    """A file as cases for this system. A column that it needs and the file lacks is named here, before any work."""
    table = load_table(source, like=system.columns, **options)
    present = [column.name for column in table.columns]
    needed = dict.fromkeys((*system.required, system.key))
    if missing := [f"“{name}”" for name in needed if name and name not in present]:
        raise TableError(
            f"The file lacks the column{'s' * (len(missing) > 1)} {listed(missing)}, which “{system.name}” needs. "
            f"Its columns are: {listed(present, 20)}."
        )
    cases = rows_of(table.frame)
    for column in table.columns:
        if column.kind == "date":  # a DataFrame would turn a day into its midnight
            for case, day in zip(cases, table.values(column.name), strict=True):
                case[column.name] = day
    return table, cases


def decide_cases(
    system: System, table: Table, cases: list[Case], source: str, progress: Progress = no_progress
) -> DecidedFile:
    decisions = system.ask_many(cases, source=encodable(source), progress=progress)
    return DecidedFile(with_answers(table.raw, decisions), decisions)


def typed_case(system: System, form: Case) -> Case:
    """A case from a form, where everything is text. A system of rules gets numbers, dates and booleans."""
    if system.columns or not form:
        return form
    return {name: guessed(text) for name, text in form.items()}


def read_outcomes(source: Source, column: str, **options: Any) -> list[tuple[str, Any]]:
    """(decision id, true answer) for each row of a file that has an answer in `column`."""
    table = load_table(source, like=[Column("decision_id", "id"), Column(column, "category")], **options)
    pairs = zip(table.values("decision_id"), table.values(column), strict=True)
    outcomes = [(str(id or ""), answer) for id, answer in pairs if answer is not None]
    if not outcomes:
        raise TableError(f"The column “{column}” is empty.")
    return outcomes
