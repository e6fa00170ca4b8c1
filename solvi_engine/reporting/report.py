"""Puts a period report together."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Protocol

from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.chain import fetch_seq, now
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.progress import Progress
from solvi_engine.promise.shares import Share
from solvi_engine.promise.stated import Limit, limits_of
from solvi_engine.promise.threshold import Promise
from solvi_engine.reporting.estimates import ALONE, Tally, group_result, measure
from solvi_engine.reporting.figures import Agreement, Finding, LimitResult, PeriodFigures
from solvi_engine.reporting.history import happenings_in, retractions_in, stops_in, versions_in
from solvi_engine.reporting.period import Period, When
from solvi_engine.reporting.period_sentences import as_text
from solvi_engine.reporting.reading import Checking, PeriodReader
from solvi_engine.review.fates import reviewing_of
from solvi_engine.systems.money import Money
from solvi_engine.systems.spec import Spec, spec_of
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


class _Versions:
    """The versions that a report has met, by their records."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.specs: dict[int, Spec | None] = {}
        self.promises: dict[Promise | None, int] = {}  # None for the versions that promise nothing
        self.checking = cache(self._checking)

    def _checking(self, seq: int) -> Checking:
        body = fetch_seq(self._connection, seq).read(VersionBody)
        spec = self.specs[seq] = spec_of(body)
        terms = self.promises.setdefault(_promise_of(spec), len(self.promises))
        listed = {
            each.name: each.answer.is_listed or bool(spec and not each.answer.is_quote) for each in body.questions
        }
        return Checking(terms, spec.settings.spot_checks if spec else 0.0, listed)


def period_report(
    storage: SigningStorage, name: str, start: When, end: When, by: str | Iterable[str], zone: str, progress: Progress
) -> PeriodReport:
    by = list(dict.fromkeys([by] if isinstance(by, str) else by))
    if len(by) > MOST_COLUMNS or not all(isinstance(column, str) for column in by):
        raise InputError(f"by names up to {MOST_COLUMNS} columns; got {shown(by)}.")
    period, written = Period.of(start, end, zone, storage.versions.of(name)[0].time), now()
    live = storage.versions.find(name)
    segments = {column for spec in _specs(storage, name) for column in getattr(spec.settings.promise, "segments", ())}
    with storage.ledger.database.read() as connection:
        met = _Versions(connection)
        reader = PeriodReader(connection, name, period, met.checking, list(dict.fromkeys([*by, *sorted(segments)])))
        reader.read(progress)
        progress("Counting", 0.9)
        events, versions = events_of(storage, name), storage.versions.of(name)
        used = versions_in(period, events, versions, reader.by_version)
        seqs = {each.number: seq_of(versions[each.number - 1].id) for each in used}
        for seq in (*seqs.values(), seq_of(live.id)):
            met.checking(seq)
        specs = {number: spec for number, seq in seqs.items() if (spec := met.specs[seq])}
        columns = {each.name: each for spec in filter(None, met.specs.values()) for each in spec.columns}
        units = [each for each in by if each in CALENDAR and each not in reader.present and each not in columns]
        by = [each for each in by if each not in units[:1]]
        _check_columns(storage, name, by, reader, columns)
        limits, never_alone = _limits(reader, met, {number: seqs[number] for number in specs}, columns)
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


def _specs(storage: Storage, name: str) -> Iterable[Spec]:
    return filter(None, (spec_of(storage.versions.body(each.id)) for each in storage.versions.of(name)))


def _promise_of(spec: Spec | None) -> Promise | None:
    return spec.report.promise if spec and spec.report.promised else None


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
        counts.update(dict.fromkeys(filter(None, (each.given, each.truth)), count))
    return [answer for answer, _ in counts.most_common(MOST_ANSWERS)]


def _limits(
    reader: PeriodReader, met: _Versions, seqs: Mapping[int, int], columns: Mapping[str, Column]
) -> tuple[tuple[LimitResult, ...], dict[str, int]]:
    """Each limit counts the answers of the versions that promised it. `seqs` are their records, by their numbers."""
    promised: dict[Limit, dict[int, int]] = {}
    barred: dict[str, set[int]] = {}
    for number, seq in seqs.items():
        if promise := _promise_of(met.specs[seq]):
            terms, _, (question, *_) = met.checking(seq)
            for limit in limits_of(promise):
                renamed = limit._replace(answer=limit.answer and reader.label(question, limit.answer, seq))
                promised.setdefault(renamed, {})[number] = terms
            for answer in getattr(promise, "never_alone", ()):
                barred.setdefault(reader.label(question, answer, seq), set()).add(terms)

    @cache
    def within(column: str | None) -> Mapping[str | None, Tally]:
        if column is None:
            return {None: reader.tally()}
        groups = reader.tallies(grouping(Column(column, "category"), reader.cells[column]))
        return dict(groups.items())

    results = []
    for limit, under in promised.items():
        for value, tally in within(limit.column).items():
            share = measure({each: count for each, count in tally.items() if each.terms in under.values()}, limit)
            results.append(LimitResult(limit._replace(value=value), tuple(under), share, _finding(share, limit.level)))
    alone = [(each, count) for each, count in reader.tally().items() if each.route in ALONE]
    return tuple(results), {
        answer: sum(count for each, count in alone if each.given == answer and each.terms in terms)
        for answer, terms in barred.items()
    }


def _finding(share: Share | None, level: float) -> Finding:
    if share is None:
        return "no cases"
    return "kept" if share.high <= level else "exceeded" if share.low > level else "undecided"


def _signed(storage: SigningStorage) -> tuple[str | None, str | None]:
    try:
        return storage.checkpoint(), None
    except StorageError as error:
        return None, str(error)
