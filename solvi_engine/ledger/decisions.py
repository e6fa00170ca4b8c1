"""The decision record, and the views that let pages filter and count decisions without reading them."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, field

from solvi_engine.core.decision import DecisionTrace, Read, Status, Verdict
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.ledger.views import Entry, View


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
        return DecisionTrace(
            unpack_fields(self.input),
            unpack_fields(self.facts),
            self.checks,
            self.errors,
            dict(self.answers),
            self.reads,
        )


class BatchBody(Body):
    """Stands right before the `count` decisions that were asked together."""

    kind = "batch"
    system: str
    version: str
    count: int
    source: str | None = None  # the file's name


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
    tables={
        "answers": "(seq INTEGER, question TEXT, system TEXT, version INTEGER, route TEXT, answer TEXT, "
        "PRIMARY KEY (seq, question)) WITHOUT ROWID",
        "tallies": "(system TEXT, version INTEGER, day TEXT, route TEXT, count INTEGER, last INTEGER, "
        "PRIMARY KEY (system, version, day, route)) WITHOUT ROWID",
        "batches": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, count INTEGER, source TEXT)",
    },
    indexes={},
    on={DecisionBody: _on_decisions, BatchBody: _on_batches},
)
