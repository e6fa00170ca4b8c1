"""Puts a period report together."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.chain import now
from solvi_engine.ledger.records import seq_of
from solvi_engine.progress import Progress
from solvi_engine.promise.shares import Share
from solvi_engine.reporting.estimates import Tally, group_result
from solvi_engine.reporting.figures import Agreement, PeriodFigures
from solvi_engine.reporting.history import happenings_in, retractions_in, stops_in, versions_in
from solvi_engine.reporting.period import Period, When
from solvi_engine.reporting.period_sentences import as_text
from solvi_engine.reporting.promises import Promises
from solvi_engine.reporting.reading import PeriodReader
from solvi_engine.review.fates import reviewing_of
from solvi_engine.systems.money import Money
from solvi_engine.systems.spec import spec_of
from solvi_engine.systems.status import events_of, status_of
from solvi_engine.systems.system import Storage
from solvi_engine.tables.columns import Column
from solvi_engine.tables.grouping import CALENDAR, grouping
from solvi_engine.training.groups import EVERYONE, GroupTable

MOST_COLUMNS, MOST_ANSWERS = 12, 200


class SigningStorage(Storage, Protocol):
    def checkpoint(self) -> str: ...


class PeriodReport(PeriodFigures, frozen=True):
    def explain(self) -> str:
        """The report as text."""
        return as_text(self)


def period_report(
    storage: SigningStorage, name: str, start: When, end: When, by: str | Iterable[str], zone: str, progress: Progress
) -> PeriodReport:
    by = list(dict.fromkeys([by] if isinstance(by, str) else by))
    if len(by) > MOST_COLUMNS or not all(isinstance(column, str) for column in by):
        raise InputError(f"by names up to {MOST_COLUMNS} columns; got {shown(by)}.")
    period, written = Period.of(start, end, zone, storage.versions.of(name)[0].time), now()
    live = storage.versions.find(name)
    with storage.ledger.database.read() as connection:
        met = Promises(connection, [seq_of(each.id) for each in storage.versions.of(name)])
        reader = PeriodReader(connection, name, period, met.checking, list(dict.fromkeys([*by, *met.segmentings])))
        events, versions = events_of(storage, name), storage.versions.of(name)
        reader.read(progress, [each.since for each in events if each.version])
        progress("Counting", 0.9)
        used = versions_in(period, events, versions, reader.by_version)
        seqs = {each.number: seq_of(versions[each.number - 1].id) for each in used}
        specs = {number: spec for number, seq in seqs.items() if (spec := met.spec(seq))}
        columns = {
            each.name: each
            for spec in filter(None, [met.spec(seq_of(live.id)), *specs.values()])
            for each in spec.columns
        }
        units = [each for each in by if each in CALENDAR and each not in reader.present and each not in columns]
        by = [each for each in by if each not in units[:1]]
        _check_columns(storage, name, by, reader, columns)
        limits, never_alone = met.findings(reader, seqs)
        *people, compared, agreed = reviewing_of(connection, name, reader.first, reader.last, period.start, period.end)
        history = (
            stops_in(connection, period, events, versions, lambda: bool(status_of(storage, name).stopped)),
            happenings_in(connection, name, period, reader.first, events),
            retractions_in(connection, name, period, reader.first, reader.last),
        )
    answers = _answers(tally := reader.tally())
    overall, read = group_result(EVERYONE, tally, answers), {c: None for s in specs.values() for c in s.report.columns}

    def table(column: Column | str, cells: Sequence[object], calendar: str | None = None) -> GroupTable:
        tallies, title = reader.tallies(grouping(column, cells, calendar)), getattr(column, "name", str(column))
        groups = tuple(group_result(group, each, answers) for group, each in tallies.items())
        return GroupTable(title, title in read, groups, overall)

    return PeriodReport(
        name,
        tuple(storage.versions.former_names(name)),
        tuple(each.text for each in storage.versions.body(live.id).questions),
        live.archived,
        bool(specs if used else live.examples),
        period,
        written,
        reader.volumes,
        overall,
        limits,
        never_alone,
        table(Column("", "date"), reader.days, next(iter(units), None)).groups,
        tuple(table(columns.get(column, column), reader.cells[column]) for column in by),
        tuple(read),
        used,
        *history,
        Agreement(people[0], people[1], people[2], Share.of(agreed, compared)),
        Money(storage).value(name, period.start, period.end),
        *_signed(storage),
    )


def _check_columns(
    storage: Storage, name: str, by: Sequence[str], reader: PeriodReader, columns: Mapping[str, Column]
) -> None:
    for column in (column for column in by if column not in reader.present and column not in columns):
        if column not in (known := columns_of(storage, name)):
            raise InputError(f"No case of this period has a column {shown(column)}. {suggestion(column, known)}")


def columns_of(storage: Storage, name: str) -> list[str]:
    """What a period report can be grouped by: the examples' columns, and the inputs and facts of the latest cases."""
    spec = spec_of(storage.versions.body(storage.versions.find(name).id))
    traces = [each.trace for each in storage.records.latest(name, 20)]
    named = (column for trace in traces for column in (*trace.input, *trace.facts))
    return list(dict.fromkeys([*(column.name for column in (spec.columns if spec else ())), *named]))


def _answers(tally: Tally) -> list[str]:
    """Those that were given or found to be true, commonest first."""
    counts = Counter[str]()
    for each, count in tally.items():
        counts.update(dict.fromkeys(sorted(each.answers), count))
    return [answer for answer, _ in counts.most_common(MOST_ANSWERS)]


def _signed(storage: SigningStorage) -> tuple[str | None, str | None]:
    try:
        return storage.checkpoint(), None
    except StorageError as error:
        return None, str(error)
