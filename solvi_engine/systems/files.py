"""Deciding a whole file or a form, and attaching outcomes from a file. The command line and the pages share this."""

from collections import Counter
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import pandas as pd

from solvi_engine.audit.decisions import DecisionReader
from solvi_engine.audit.downloads import with_results
from solvi_engine.core.decision import CAUSES, Case, Decision
from solvi_engine.core.inputs import guessed
from solvi_engine.core.wording import counted, encodable, listed
from solvi_engine.errors import TableError
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.changes import replaced_by
from solvi_engine.ledger.records import seq_of
from solvi_engine.progress import Progress, no_progress
from solvi_engine.systems.intake import Intake, ranks_of
from solvi_engine.systems.system import System
from solvi_engine.tables.as_typed import as_typed, spelling
from solvi_engine.tables.cells import python_values
from solvi_engine.tables.documents.original import ORIGINAL
from solvi_engine.tables.reading import Table, load_table, rows_of
from solvi_engine.tables.sources import Source


@dataclass(frozen=True)
class RowCounts:
    """What became of a file's rows. The numbers add up to all of them."""

    new: int
    changed: int  # under a known key, with other inputs
    decided_again: int  # known, and decided afresh on request
    known: int  # they got their earlier decision back
    duplicates: int  # the same case as an earlier row of this file
    known_from: str | None  # when the first of the known ones was decided
    known_until: str | None  # and the last

    def sentence(self) -> str:
        first, last = (f"{time[:10]} {time[11:16]}" if time else "" for time in (self.known_from, self.known_until))
        when = f"on {first} UTC" if first == last else f"between {first} and {last} UTC"
        parts = [
            (self.new, "new"),
            (self.changed, "changed, in place of the earlier decision"),
            (self.decided_again, "decided again, in place of the earlier decision"),
            (self.known, f"already decided {when}"),
            (self.duplicates, "the same as an earlier row"),
        ]
        said = "; ".join(f"{count:,} {words}" for count, words in parts if count)
        return f"{counted(sum(count for count, _ in parts), 'row')}: {said}."


@dataclass(frozen=True)
class DecidedFile:
    decisions: list[Decision]  # one for each row
    batch: str | None  # the id of the batch with the new decisions; None if there were none
    counts: RowCounts
    _table: Table
    _cases: list[Case]
    _spellings: dict[str, list[str | None]]  # by column; see `Table.spellings`
    _ledger: Ledger

    @property
    def routes(self) -> dict[str, int]:
        routes = dict.fromkeys(("s1", "s2", "check", "human"), 0)
        for decision in self.decisions:
            for verdict in decision.verdicts.values():
                routes[verdict.by] += 1
        return routes

    def reasons(self) -> str:
        """Why cases went to a person, commonest first. It is empty if none did."""
        verdicts = (verdict for decision in self.decisions for verdict in decision.verdicts.values())
        causes = Counter(CAUSES.get(each.cause or "", each.cause) for each in verdicts if each.by == "human")
        counts = "; ".join(f"{cause or 'No answer'} ({count:,})" for cause, count in causes.most_common())
        return counts and f"Why cases went to a person: {counts}."

    def frame(self) -> pd.DataFrame:
        """The file's rows as they were typed, with the results as they stand now. Erased rows are left out."""
        columns = {}
        for name, series in self._table.raw.items():
            cells = as_typed(list(map(itemgetter(name), self._cases)), self._spellings[str(name)])
            if series.hasnans or not isinstance(series.dtype, pd.StringDtype):
                # A workbook's own numbers and dates go back as they came, even in a column of codes.
                pairs = zip(python_values(series), cells, strict=True)
                cells = [raw if type(cell) is str and type(raw) is not str else cell for raw, cell in pairs]
            columns[name] = cells
        with self._ledger.database.read() as connection:
            results = DecisionReader(connection).results_of(self.decisions)
            return with_results(pd.DataFrame(columns, dtype=object), results)


def read_cases(system: System, source: Source, **options: Any) -> tuple[Table, list[Case]]:
    """A file as cases for this system. A column that it needs and the file lacks is named here, before any work."""
    needed = [name for name in dict.fromkeys((*system.required, system.key)) if name]
    quotes = any(question.answer.is_quote for question in system.questions)  # Then a text file is one document.
    sought = [*needed, ORIGINAL] if quotes else needed
    table = load_table(source, like=system.columns, needed=sought, key=system.key, keep_strays=True, **options)
    present = [column.name for column in table.columns]
    if missing := [f"“{name}”" for name in needed if name not in present]:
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
    system: System,
    table: Table,
    cases: list[Case],
    source: str,
    progress: Progress = no_progress,
    *,
    priority: str = "normal",
    again: bool = False,
) -> DecidedFile:
    """Decide what `read_cases` gave, with a system that has storage. The options are those of `ask_many`."""
    assert system.storage
    ledger, typed = system.storage.ledger, dict[int, dict[str, str]]()
    spellings = {column.name: table.spellings(column.name, cases) for column in table.columns}
    for name, texts in spellings.items():
        for place, text in enumerate(texts) if texts.count(None) < len(texts) else ():
            if text is not None:
                typed.setdefault(place, {})[name] = text
    decisions = system.take_in(
        Intake(cases, encodable(source), typed, ranks_of([priority] * len(cases)), again), progress
    )
    fresh = {seq_of(each.id or "") for each in decisions if not each.repeated}
    known = [seq for each in decisions if each.repeated and (seq := seq_of(each.id or "")) not in fresh]
    with ledger.database.read() as connection:
        batch = fetch_seq(connection, min(fresh) - 1).id if fresh else None
        replaced = replaced_by(connection, min(fresh), max(fresh)) if fresh else []
        times = [fetch_seq(connection, pick(known)).time if known else None for pick in (min, max)]
    redone = sum(seq not in fresh for seq in replaced) if again else 0
    replacing = len(replaced)
    duplicates = len(cases) - len(fresh) - len(known)
    counts = RowCounts(len(fresh) - replacing, replacing - redone, redone, len(known), duplicates, *times)
    return DecidedFile(decisions, batch, counts, table, cases, spellings, ledger)


def typed_case(system: System, form: Case) -> Case:
    """A case from a form, where everything is text. A system of rules gets numbers, dates and booleans."""
    if system.columns or not form:
        return form
    return {name: text if name == system.key else guessed(text) for name, text in form.items()}


def decide_form(system: System, form: Case, *, priority: str = "normal", again: bool = False) -> Decision:
    """Decide and store a case that was typed into a form."""
    case = typed_case(system, form)
    typed = {name: text for name in form if (text := spelling(form[name], case[name])) is not None}
    return system.take_in(Intake([case], None, {0: typed}, ranks_of([priority]), again))[0]


def read_outcomes(source: Source, column: str, **options: Any) -> tuple[list[tuple[str, Any]], list[str]]:
    """(decision id, true answer) for each row of a file that has an answer in `column`, and the reader's notes."""
    table = load_table(source, kinds={"decision_id": "id", column: "category"}, lenient=True, **options)
    pairs = zip(table.values("decision_id"), table.values(column), strict=True)
    outcomes = [(str(id or ""), answer) for id, answer in pairs if answer is not None]
    if not outcomes:
        raise TableError(f"The column “{column}” is empty.")
    return outcomes, table.notes
