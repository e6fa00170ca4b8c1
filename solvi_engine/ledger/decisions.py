"""The decision record, and the views that let pages filter and count decisions without reading them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import Struct, field

from solvi_engine.core.decision import DecisionTrace, Read, Status, Verdict
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.records import COLUMNS, Body, Record, seq_of
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.ledger.views import Entry, View, column


class OperatingMode(Struct, frozen=True, omit_defaults=True, gc=False):
    """How far a built system trusted its inputs when it decided."""

    threshold: float | None = None  # the trust that an answer needed; None: no answer was given alone
    unfamiliar: float | None = None  # the gate's estimate of the share of unfamiliar inputs
    flag: bool = False
    stopped: str | None = None  # why the system had stopped answering alone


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


@dataclass(frozen=True)
class Batch:
    id: str
    time: str
    system: str
    count: int
    source: str | None


def is_decision(connection: Connection, seq: int) -> bool:
    """Whether record `seq` is a decision, and not erased."""
    return bool(column(connection, "SELECT 1 FROM answers WHERE seq = ?", seq))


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
    conditions, values = where([("system = ?", system), *wanted])
    sql = f"SELECT seq, route FROM answers WHERE {conditions} ORDER BY seq DESC LIMIT ?"
    return connection.execute(sql, [*values, most]).fetchall()


def decided_by(connection: Connection, version: int, after: int) -> Iterator[Record]:
    """The decisions of a version after record `after`, in order. Each comes once for each of its questions."""
    sql = f"SELECT {COLUMNS} FROM answers a CROSS JOIN records r ON r.seq = a.seq WHERE a.seq > ? AND a.version = ?"
    return map(Record._make, connection.execute(f"{sql} ORDER BY a.seq", (after, version)))


def route_counts(connection: Connection, system: str, version: str | None = None) -> dict[str, int]:
    """How many answers came by each route, of one version or of all."""
    conditions, values = where([("system = ?", system), ("version = ?", version and seq_of(version))])
    return dict(connection.execute(f"SELECT route, sum(count) FROM tallies WHERE {conditions} GROUP BY 1", values))


def daily_counts(connection: Connection, system: str) -> list[tuple[str, int, int, int]]:
    """For each day: its date, its last record, its answers, and those given alone. Forced answers do not count."""
    sql = "SELECT day, max(last), sum(count), sum(CASE WHEN route = 'human' THEN 0 ELSE count END) FROM tallies"
    rest = "WHERE system = ? AND route != 'check' GROUP BY 1 ORDER BY 1"
    return connection.execute(f"{sql} {rest}", (system,)).fetchall()


def latest_batches(connection: Connection, system: str | None, most: int) -> list[Batch]:
    conditions, values = where([("system = ?", system)])
    sql = f"SELECT id, time, system, count, source FROM batches WHERE {conditions} ORDER BY seq DESC LIMIT ?"
    return [Batch(*row) for row in connection.execute(sql, [*values, most])]


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    rows = []
    counts: dict[tuple[str, int, str, str], int] = {}
    lasts: dict[tuple[str, int, str, str], int] = {}
    versions = {id: seq_of(id) for id in {entry.body.version for entry in entries}}
    for seq, _, time, body in entries:
        version = versions[body.version]
        for question, verdict in body.answers.items():
            answer = None if verdict.answer is None else str(verdict.answer)
            rows.append((seq, question, body.system, version, verdict.by, answer))
            key = (body.system, version, time[:10], verdict.by)
            counts[key] = counts.get(key, 0) + 1
            lasts[key] = seq
    connection.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?)", rows)
    connection.executemany(
        "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (system, version, day, route) "
        "DO UPDATE SET count = tallies.count + excluded.count, last = excluded.last",
        [(*key, count, lasts[key]) for key, count in counts.items()],
    )


def _on_batches(connection: Connection, entries: Sequence[Entry[BatchBody]]) -> None:
    rows = [(seq, id, time, body.system, body.count, body.source) for seq, id, time, body in entries]
    connection.executemany("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?)", rows)


DECISIONS = View(
    revision=1,
    tables={
        "answers": "(seq INTEGER, question TEXT, system TEXT, version INTEGER, route TEXT, answer TEXT, "
        "PRIMARY KEY (seq, question)) WITHOUT ROWID",
        "tallies": "(system TEXT, version INTEGER, day TEXT, route TEXT, count INTEGER, last INTEGER, "
        "PRIMARY KEY (system, version, day, route)) WITHOUT ROWID",
        "batches": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, count INTEGER, source TEXT)",
    },
    on={DecisionBody: _on_decisions, BatchBody: _on_batches},
)
