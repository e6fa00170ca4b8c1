"""What happened to a system in a period: its versions, its stops, and the changes to knowledge that reached it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from msgspec import Struct

from solvi_engine.knowledge.records import RetractionBody
from solvi_engine.knowledge.retractions import reason_for
from solvi_engine.knowledge.revisions import how_of, who_and_why
from solvi_engine.ledger.chain import fetch_seq, rare_records
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, WithdrawalBody, decided_by, system_of
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import Version
from solvi_engine.reporting.period import Period
from solvi_engine.review.records import RequeueBody
from solvi_engine.review.revisions import How
from solvi_engine.systems.status import Event

_ENDS = ("resumed", "stop lifted")


class VersionInUse(Struct, frozen=True):
    number: int
    since: str  # when it went live, which for the first may be before the period
    by: str | None
    why: str | None
    changes: tuple[str, ...]  # to the terms
    answers: int  # that it gave in the period, until it next went live


class Stop(Struct, frozen=True):
    start: str
    end: str | None  # None while it lasts
    why: str | None
    ended_by: str | None


class Happening(Struct, frozen=True):
    """Any other event, such as a flag, a change of name or a withdrawn batch."""

    time: str
    event: str
    why: str | None


class Retracted(Struct, frozen=True):
    """A change to knowledge that was made in the period, and what it did to this system's decisions of any time."""

    id: str
    time: str
    how: How
    by: str | None
    why: str | None
    reached: int  # decisions
    sent_back: int  # of those, to the queue


def versions_in(
    period: Period, events: Sequence[Event], versions: Sequence[Version], answers: Mapping[tuple[int, int], int]
) -> tuple[VersionInUse, ...]:
    """`answers` are by a version's record, and a record from which they were given.

    A program may go on asking a version that is no longer live, or never was.
    """
    promotions = [each for each in events if each.version and each.time < period.end]
    promotions = promotions[max(sum(each.time <= period.start for each in promotions) - 1, 0) :]
    numbers, given, left = {seq_of(each.id): each.number for each in versions}, Counter[int](), Counter[int]()
    for (version, start), count in answers.items():
        if earlier := [each.since for each in promotions if each.version == numbers[version] and each.since <= start]:
            given[earlier[-1]] += count
        else:
            left[numbers[version]] += count
    rows = []
    for each in promotions:
        changes = tuple(map(str, each.changed)) if each.time in period else ()
        rows.append(VersionInUse(each.version or 0, each.time, each.by, each.why, changes, given[each.since]))
    why = "not the live version, but asked directly"
    others = [VersionInUse(n, versions[n - 1].time, None, why, (), count) for n, count in sorted(left.items())]
    return (*rows, *others)


def stops_in(
    connection: Connection,
    period: Period,
    events: Sequence[Event],
    versions: Sequence[Version],
    stopped_now: Callable[[], bool],
) -> tuple[Stop, ...]:
    def goes_on(promotion: Event) -> bool:
        """A new version may take the stop over."""
        version = versions[(promotion.version or 0) - 1]
        if record := next(decided_by(connection, seq_of(version.id), promotion.since), None):
            mode = record.read(DecisionBody).mode
            return bool(mode and mode.stopped)
        return not version.live or stopped_now()

    stops: list[Stop] = []
    began: Event | None = None
    for each in events:
        if each.event == "stopped":
            began = began or each
        elif began and (each.event in _ENDS or (each.version and not goes_on(each))):
            stops.append(Stop(began.time, each.time, began.why, each.event if each.version else each.why or each.event))
            began = None
    stops += [Stop(began.time, None, began.why, None)] if began else []
    return tuple(each for each in stops if each.start < period.end and (each.end or period.end) > period.start)


def happenings_in(
    connection: Connection, system: str, period: Period, first: int, events: Sequence[Event]
) -> tuple[Happening, ...]:
    found = [
        Happening(each.time, each.event, each.why)
        for each in events
        if each.time in period and not each.version and each.event not in ("stopped", *_ENDS)
    ]
    for record in rare_records(connection, [WithdrawalBody.kind], first - 1):
        if record.time in period and (body := record.read(WithdrawalBody)):
            seqs = range(body.span[0], body.span[1] + 1)
            if next(filter(None, (system_of(connection, seq) for seq in seqs)), None) == system:
                found.append(Happening(record.time, f"batch of {body.count:,} withdrawn by {body.by}", body.why))
    return tuple(sorted(found, key=lambda each: each.time))


def retractions_in(connection: Connection, system: str, period: Period, first: int, last: int) -> tuple[Retracted, ...]:
    """A routine import that sends nothing back is left out."""
    bodies: defaultdict[int, list[RequeueBody]] = defaultdict(list)
    for record in takewhile(lambda each: each.seq <= last, rare_records(connection, [RequeueBody.kind], first - 1)):
        if record.time in period:
            bodies[(body := record.read(RequeueBody)).retraction].append(body)
    found = []
    for seq, parts in bodies.items():
        back = {row[0] for part in parts for row in part.changed} | {row[0] for part in parts for row in part.labels}
        reached = back.union(*({each.decision for each in part.revised} for part in parts))
        reached = {each for each in reached if system_of(connection, each) == system}
        cause = fetch_seq(connection, seq)
        if back & reached or (reached and cause.kind == RetractionBody.kind):
            told = who_and_why(connection, parts[0].reason or reason_for(connection, seq) or seq)
            counts = len(reached), len(back & reached)
            found.append(Retracted(cause.id, cause.time, how_of(connection, cause), *told, *counts))
    return tuple(found)
