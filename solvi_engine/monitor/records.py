"""What the monitor adds to the ledger: its state now and then, with the flags and stops that it led to."""

from collections.abc import Sequence
from typing import Any, Literal

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.views import Entry, View, scalar
from solvi_engine.team.webhooks import announce

Event = Literal["flag raised", "flag lowered", "stopped", "resumed"]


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


def stored_state(connection: Connection, version: int, after: int) -> int:
    """The record of the version's last stored state if it comes after record `after`, or else 0."""
    return scalar(connection, "SELECT seq FROM monitors WHERE version = ? AND seq > ?", version, after) or 0


def flagged_since(connection: Connection, version: str) -> int | None:
    """The first record of the call that last raised the version's flag or stopped it."""
    sql = "SELECT max(since) FROM events WHERE version = ? AND event IN ('flag raised', 'stopped')"
    return scalar(connection, sql, version) or None


def monitor_events(connection: Connection, system: str) -> list[tuple[str, str, int, str | None]]:
    """For each flag, stop and resumption: its time, which it was, the record from which it holds, and why."""
    return connection.execute("SELECT time, event, since, why FROM events WHERE system = ?", (system,)).fetchall()


def _on_states(connection: Connection, entries: Sequence[Entry[MonitorBody]]) -> None:
    for entry in entries:
        seq, id, time, body = entry
        sql = "INSERT INTO monitors VALUES (?, ?) ON CONFLICT (version) DO UPDATE SET seq = excluded.seq"
        connection.execute(sql, (seq_of(body.version), seq))
        if body.event:
            row = (seq, id, time, body.system, body.version, body.event, body.since or seq, body.why)
            connection.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            event = "flag.raised" if body.event in ("flag raised", "stopped") else "flag.lowered"
            data = {"system": body.system, "stopped": body.event == "stopped", "why": body.why}
            announce(connection, entry, event, data)


MONITOR = View(
    revision=1,
    tables={
        "monitors": "(version INTEGER PRIMARY KEY, seq INTEGER)",
        "events": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, version TEXT, event TEXT, "
        "since INTEGER, why TEXT)",
    },
    on={MonitorBody: _on_states},
)
