"""The decision record, and the views that let pages filter and count decisions without reading them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from msgspec import Struct, field

from solvi_engine.core.decision import DecisionTrace, Read, Status, Verdict
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.records import COLUMNS, Body, Record, seq_of
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.ledger.versions import NameBody, renaming
from solvi_engine.ledger.views import Entry, View, column, scalar

WITHDRAWN = "withdrawn"  # the route of a withdrawn answer in the view, so that no count takes it for an answer
_Tally = tuple[str, int, str, str]  # system, version, day and route
_seq_of_version = lru_cache(256)(seq_of)  # every decision names one of a few versions


class OperatingMode(Struct, frozen=True, omit_defaults=True, gc=False):
    """How far a built system trusted its inputs when it decided."""

    threshold: float | None = None  # the trust that an answer needed; None: no answer was given alone
    unfamiliar: float | None = None  # the gate's estimate of the share of unfamiliar inputs
    flag: bool = False
    stopped: str | None = None  # why the system had stopped answering alone
    slow: float | None = None  # the score that the slow path needed, where feedback has set one
    limits: tuple[float, ...] = ()  # the thresholds of the promise's other limits, where feedback has set them
    over: tuple[int, ...] = ()  # those limits that checked answers showed to be exceeded
    tilt: float | None = None  # the part of each answer's surplus that raised its thresholds


class DecisionBody(Body):
    kind = "decision"
    system: str
    version: str  # the id of the version record
    input: dict[str, Any]  # packed, as are the facts
    answers: dict[str, Verdict]
    facts: dict[str, Any] = {}
    checks: dict[str, Status] = {}
    errors: dict[str, str] = {}
    reads: tuple[Read, ...] = ()
    mode: OperatingMode | None = field(default=None, name="stance")  # its stored name
    bins: tuple[int, ...] = ()  # what the monitor saw of this case
    key: str | None = None  # the caller's own id of the case
    replaces: int | None = None  # the case's earlier decision, which this one closes
    typed: dict[str, str] = {}  # the file's cells that were typed otherwise than `input` prints
    rank: int | None = None  # its priority in the queue, where that is not normal

    def trace(self) -> DecisionTrace:
        case, facts = unpack_fields(self.input), unpack_fields(self.facts)
        return DecisionTrace(case, facts, self.checks, self.errors, dict(self.answers), self.reads)


class BatchBody(Body):
    """Stands right before the `count` decisions that were asked together."""

    kind = "batch"
    system: str
    version: str
    count: int
    source: str | None = None  # the file's name
    rows: tuple[int, ...] = ()  # if some rows of the file were known: the decision of each row, in the file's order
    backlog: bool = False  # its cases did not arrive: they were waiting, and were decided again
    pooled: bool = False  # they were asked singly and only shared a commit, so it is nobody's batch


class WithdrawalBody(Body):
    """The decisions of a batch no longer count. They stay in the ledger, and replay."""

    kind = "withdrawal"
    system: str
    batch: str
    count: int
    by: str
    why: str
    skip: int = 0  # the decisions before these, where only a part of the batch goes

    @property
    def span(self) -> tuple[int, int]:
        """The numbers of its first and last decision."""
        before = seq_of(self.batch) + self.skip
        return before + 1, before + self.count


@dataclass(frozen=True)
class Batch:
    id: str
    time: str
    system: str
    count: int
    source: str | None
    withdrawn: bool


def is_decision(connection: Connection, seq: int) -> bool:
    """Whether record `seq` is a decision, and not erased."""
    return bool(column(connection, "SELECT 1 FROM answers WHERE seq = ?", seq))


def system_of(connection: Connection, seq: int) -> str | None:
    """Today's name of the system that made this decision. None if the record is no decision, or is erased."""
    return next(iter(column(connection, "SELECT system FROM answers WHERE seq = ?", seq)), None)


def files_of_size(connection: Connection, system: str, size: int) -> list[int]:
    """The records of the system's batches that came from a file with so many rows, newest first."""
    sql = "SELECT seq FROM batches WHERE system = ? AND size = ? AND is_file = 1 AND withdrawn = 0"
    return column(connection, f"{sql} ORDER BY seq DESC", system, size)


def is_withdrawn(connection: Connection, batch: int) -> bool:
    return bool(column(connection, "SELECT 1 FROM batches WHERE seq = ? AND withdrawn = 1", batch))


def backlog_batches(connection: Connection, system: str, after: int) -> list[tuple[str, range]]:
    """The batches after record `after` that decided waiting cases again, oldest first: their ids and decisions."""
    sql = "SELECT id, seq, count FROM batches WHERE system = ? AND backlog = 1 AND seq > ? ORDER BY seq"
    return [(id, range(seq + 1, seq + 1 + count)) for id, seq, count in connection.execute(sql, (system, after))]


def start_of_batch(connection: Connection, seq: int) -> int:
    """The first of the decisions that were made together with this one."""
    sql = "SELECT seq, count FROM batches WHERE seq < ? ORDER BY seq DESC LIMIT 1"
    batch, count = connection.execute(sql, (seq,)).fetchone() or (0, 0)
    return batch + 1 if seq <= batch + count else seq


def latest_answers(
    connection: Connection,
    system: str,
    most: int = -1,
    first: int = 0,
    question: str | None = None,
    forced: bool = True,
) -> list[tuple[int, str]]:
    """The record number and the route of a system's answers from record `first` on, newest first.

    A negative `most` means all of them. Without `forced`, the answers that a check forced are left out.
    """
    wanted = [("seq >= ?", first), ("question = ?", question), ("route != ?", None if forced else "check")]
    conditions, values = where([("system = ?", system), ("route != ?", WITHDRAWN), *wanted])
    sql = f"SELECT seq, route FROM answers WHERE {conditions} ORDER BY seq DESC LIMIT ?"
    return connection.execute(sql, [*values, most]).fetchall()


def decided_by(connection: Connection, version: int, after: int) -> Iterator[Record]:
    """The decisions of a version after record `after`, in order."""
    sql = f"SELECT {COLUMNS} FROM answers a CROSS JOIN records r ON r.seq = a.seq WHERE a.seq > ? AND a.version = ?"
    rows = connection.execute(f"{sql} ORDER BY a.seq", (after, version))  # one for each question
    return (Record._make(next(same)) for _, same in groupby(rows, itemgetter(0)))


def answers_between(
    connection: Connection, system: str, first: int, last: int, bodies: bool
) -> list[tuple[int, str, int, str, str | None, str, Any]]:
    """In order: each answer's record, question, version, route, answer and time, and if wanted, the record's body."""
    sql = (
        f"SELECT a.seq, a.question, a.version, a.route, a.answer, r.time, {'CAST(r.body AS BLOB)' if bodies else 0} "
        "FROM answers a CROSS JOIN records r ON r.seq = a.seq WHERE a.seq BETWEEN ? AND ? AND a.system = ? ORDER BY 1"
    )
    return connection.execute(sql, (first, last, system)).fetchall()


def count_erased(connection: Connection, start: str, end: str) -> int:
    """The erased decisions from the time `start` until `end`. Nothing says any more which system made them."""
    sql = "SELECT count(*) FROM erased e CROSS JOIN records r ON r.seq = e.seq WHERE r.kind = 'decision'"
    return int(scalar(connection, f"{sql} AND r.time >= ? AND r.time < ?", start, end))


def route_counts(connection: Connection, system: str, version: str | None = None) -> dict[str, int]:
    """How many answers came by each route, of one version or of all."""
    conditions, values = where([("system = ?", system), ("version = ?", version and seq_of(version))])
    return dict(connection.execute(f"SELECT route, sum(count) FROM tallies WHERE {conditions} GROUP BY 1", values))


def counts_by_version(connection: Connection, system: str) -> dict[int, tuple[int, int]]:
    """For each version: the answers that it gave alone, and the cases that arrived and that no check forced."""
    sql = "SELECT version, sum(CASE WHEN route = 'human' THEN 0 ELSE count END), sum(count) FROM tallies"
    rows = connection.execute(f"{sql} WHERE system = ? AND route != 'check' GROUP BY 1", (system,))
    counts = {version: (alone, cases) for version, alone, cases in rows}
    sql = (
        "SELECT a.version, count(*) FROM batches b CROSS JOIN answers a ON a.seq > b.seq AND a.seq <= b.seq + b.count "
        "WHERE b.system = ? AND b.backlog = 1 AND a.route IN ('s1', 's2') GROUP BY 1"
    )
    for version, again in connection.execute(sql, (system,)).fetchall():
        alone, cases = counts.get(version, (0, 0))
        counts[version] = alone + again, cases
    return counts


def alone_by_version(connection: Connection, system: str, start: int, stop: int | None) -> dict[int, int]:
    """How many answers each version gave alone, in records `start` to `stop` - 1."""
    if not start and stop is None:
        return {version: alone for version, (alone, _) in counts_by_version(connection, system).items() if alone}
    conditions, values = where([("system = ?", system), ("seq >= ?", start), ("seq < ?", stop)])
    sql = f"SELECT version, count(*) FROM answers WHERE {conditions} AND route IN ('s1', 's2') GROUP BY 1"
    return dict(connection.execute(sql, values).fetchall())


def daily_counts(connection: Connection, system: str) -> list[tuple[str, int, int, int]]:
    """For each day: its date, its last record, its answers, and those given alone. Forced answers do not count."""
    sql = "SELECT day, max(last), sum(count), sum(CASE WHEN route = 'human' THEN 0 ELSE count END) FROM tallies"
    rest = "WHERE system = ? AND route != 'check' GROUP BY 1 ORDER BY 1"
    return connection.execute(f"{sql} {rest}", (system,)).fetchall()


def latest_batches(connection: Connection, system: str | None, most: int) -> list[Batch]:
    conditions, values = where([("system = ?", system), ("pooled = ?", 0)])
    sql = f"SELECT seq, id, time, system, count, withdrawn FROM batches WHERE {conditions} ORDER BY seq DESC LIMIT ?"
    return [
        Batch(id, time, name, count, fetch_seq(connection, seq).read(BatchBody).source, bool(gone))
        for seq, id, time, name, count, gone in connection.execute(sql, [*values, most]).fetchall()
    ]


def _is_from_backlog(connection: Connection, seq: int) -> bool:
    """Such a decision is in no tally: its case was counted on arrival, and it would inflate the share alone."""
    sql = "SELECT backlog = 1 AND seq + count >= ? FROM batches WHERE seq < ? ORDER BY seq DESC LIMIT 1"
    return any(column(connection, sql, seq, seq))


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    rows = []
    tallies: dict[_Tally, list[Any]] = {}  # each is a row of its table
    for seq, _, time, body in entries:
        version = _seq_of_version(body.version)
        counts = not (body.replaces and _is_from_backlog(connection, seq))
        for question, verdict in body.answers.items():
            answer = None if verdict.answer is None else str(verdict.answer)
            rows.append((seq, question, body.system, version, verdict.by, answer))
            key = (body.system, version, time[:10], verdict.by)
            if counts and (tally := tallies.get(key)):
                tally[4], tally[5] = tally[4] + 1, seq
            elif counts:
                tallies[key] = [*key, 1, seq]
    connection.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", rows)
    connection.executemany(
        "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (system, version, day, route) "
        "DO UPDATE SET count = tallies.count + excluded.count, last = excluded.last",
        [*tallies.values()],
    )


def _on_batches(connection: Connection, entries: Sequence[Entry[BatchBody]]) -> None:
    rows = [
        (
            seq,
            id,
            time,
            b.system,
            b.count,
            int(b.source is not None),
            len(b.rows) or b.count,
            int(b.backlog),
            int(b.pooled),
        )
        for seq, id, time, b in entries
    ]
    connection.executemany("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", rows)


def _on_withdrawals(connection: Connection, entries: Sequence[Entry[WithdrawalBody]]) -> None:
    for _, _, _, body in entries:
        connection.execute(
            "UPDATE batches SET withdrawn = 1 WHERE seq = ? AND count = ?", (seq_of(body.batch), body.count)
        )
        (time,) = column(connection, "SELECT time FROM records WHERE seq = ?", body.span[0])
        sql = "SELECT system, version, route, count(*) FROM answers WHERE seq BETWEEN ? AND ? GROUP BY 1, 2, 3"
        counted = [] if _is_from_backlog(connection, body.span[0]) else connection.execute(sql, body.span).fetchall()
        connection.execute("UPDATE answers SET route = ? WHERE seq BETWEEN ? AND ?", (WITHDRAWN, *body.span))
        _uncount(connection, {(system, version, time[:10], route): count for system, version, route, count in counted})


def _forget_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    counted = Counter[_Tally]()
    for seq, _, time, body in entries:
        rows = connection.execute(
            "DELETE FROM answers WHERE seq = ? RETURNING system, version, route", (seq,)
        ).fetchall()
        if not (body.replaces and _is_from_backlog(connection, seq)):
            counted.update((system, version, time[:10], route) for system, version, route in rows)
    _uncount(connection, counted)


def _uncount(connection: Connection, counted: Mapping[_Tally, int]) -> None:
    """Take answers out of their tallies, once `answers` no longer has them under that route."""
    its = "system = ? AND version = ? AND day = ? AND route = ?"
    earlier = (
        "SELECT a.seq FROM answers a CROSS JOIN records r ON r.seq = a.seq WHERE a.system = ? AND a.version = ? "
        "AND substr(r.time, 1, 10) = ? AND a.route = ? AND a.seq <= ? ORDER BY a.seq DESC LIMIT 1"
    )
    for tally, count in counted.items():
        connection.execute(f"DELETE FROM tallies WHERE {its} AND count = ?", (*tally, count))
        for last in column(connection, f"SELECT last FROM tallies WHERE {its}", *tally):
            while (last := scalar(connection, earlier, *tally, last)) and _is_from_backlog(connection, last):
                last -= 1
            connection.execute(f"UPDATE tallies SET count = count - ?, last = ? WHERE {its}", (count, last, *tally))


DECISIONS = View(
    revision=1,
    tables={
        "answers": "(seq INTEGER, question TEXT, system TEXT, version INTEGER, route TEXT, answer TEXT, "
        "PRIMARY KEY (seq, question)) WITHOUT ROWID",
        "tallies": "(system TEXT, version INTEGER, day TEXT, route TEXT, count INTEGER, last INTEGER, "
        "PRIMARY KEY (system, version, day, route)) WITHOUT ROWID",
        "batches": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, count INTEGER, is_file INTEGER, "
        "size INTEGER, backlog INTEGER, pooled INTEGER, withdrawn INTEGER)",
    },
    indexes={"batches_of_files": "ON batches (system, size) WHERE is_file = 1"},
    on={
        DecisionBody: _on_decisions,
        BatchBody: _on_batches,
        WithdrawalBody: _on_withdrawals,
        NameBody: renaming("answers", "tallies", "batches"),
    },
    forget={DecisionBody: _forget_decisions},
    quoting=["answers"],
)
