"""What the monitor adds to the ledger: its state now and then, and true outcomes."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.views import Entry, View
from solvi_engine.review.records import RequeueBody, link

Event = Literal["flag raised", "flag lowered", "stopped", "resumed"]
Sample = Literal["complete", "random", "other"]


class MonitorBody(Body):
    """The monitor's state after the decisions before it. Later single decisions are folded onto it."""

    kind = "monitor"
    system: str
    version: str
    seen: int
    sums: dict[int, float] = {}  # those that are not zero
    changed: tuple[str, ...] = ()
    gate: Any = None
    event: Event | None = None
    since: int | None = None  # with an event: the first record of the call that caused it
    by: str | None = None
    why: str | None = None


class OutcomeBody(Body):
    """What turned out to be right. A later outcome for the same question replaces it."""

    kind = "outcome"
    decision: str
    question: str
    answer: Option
    sample: Sample  # only complete and random samples count toward the promise
    by: str


def _on_states(connection: Connection, entries: Sequence[Entry[MonitorBody]]) -> None:
    for seq, id, time, body in entries:
        sql = "INSERT INTO monitors VALUES (?, ?) ON CONFLICT (version) DO UPDATE SET seq = excluded.seq"
        connection.execute(sql, (seq_of(body.version), seq))
        if body.event:
            row = (seq, id, time, body.system, body.version, body.event, body.since or seq, body.why)
            connection.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def _on_outcomes(connection: Connection, entries: Sequence[Entry[OutcomeBody]]) -> None:
    connection.executemany(
        "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (seq, question) "
        "DO UPDATE SET outcome = excluded.outcome, answer = excluded.answer, counts = excluded.counts, "
        "person = excluded.person",
        [
            (seq_of(b.decision), b.question, id, msgspec.json.encode(b.answer).decode(), int(b.sample != "other"), b.by)
            for _, id, _, b in entries
        ],
    )
    link(connection, entries)


def _on_requeues(connection: Connection, entries: Sequence[Entry[RequeueBody]]) -> None:
    for _, _, _, body in entries:
        sql = (
            "DELETE FROM retracted_outcomes WHERE retraction = ? "
            "RETURNING seq, question, outcome, answer, counts, person"
        )
        restored = connection.execute(sql, (body.undoes,)).fetchall()
        connection.executemany("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", restored)
        for seq, question, label in body.labels:
            sql = "DELETE FROM outcomes WHERE seq = ? AND question = ? AND outcome LIKE ? RETURNING *"
            for row in connection.execute(sql, (seq, question, f"{label}-%")).fetchall():
                connection.execute(
                    "INSERT INTO retracted_outcomes VALUES (?, ?, ?, ?, ?, ?, ?)", (body.retraction, *row)
                )


MONITOR = View(
    tables={
        "monitors": "(version INTEGER PRIMARY KEY, seq INTEGER)",
        "events": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, version TEXT, event TEXT, "
        "since INTEGER, why TEXT)",
        "outcomes": "(seq INTEGER, question TEXT, outcome TEXT, answer TEXT, counts INTEGER, person TEXT, "
        "PRIMARY KEY (seq, question)) WITHOUT ROWID",
        "retracted_outcomes": "(retraction INTEGER, seq INTEGER, question TEXT, outcome TEXT, answer TEXT, "
        "counts INTEGER, person TEXT, PRIMARY KEY (retraction, seq, question)) WITHOUT ROWID",
    },
    indexes={},
    on={MonitorBody: _on_states, OutcomeBody: _on_outcomes, RequeueBody: _on_requeues},
)
