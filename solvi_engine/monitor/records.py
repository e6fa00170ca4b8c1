"""What the monitor adds to the ledger: its state now and then, with the flags and stops that it led to."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from solvi_engine.ledger.chain import reason_in
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.versions import NameBody, renaming
from solvi_engine.ledger.views import Entry, View, scalar
from solvi_engine.promise.course import Course
from solvi_engine.team.webhooks import announce

Event = Literal["flag raised", "flag lowered", "stopped", "resumed", "stop lifted"]
# The model, as by a missing encoder; loading the slow path; and calls to it.
Part = Literal["model", "slow path", "calls"]
Result = Literal["better", "no better", "unproven", "failed"]
GIVEN_UP = timedelta(hours=1)  # after which a lesson without a result is taken to have died with its server
Outages = dict[Part, str | None]  # why each part fails, or None where it works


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
    course: Course = Course()
    steered: bool = False  # it does not follow from the inputs: the controller set it, or another version left it
    due: bool = False  # the controller looks at the labels before the next case
    mix: Any = None


class ModelTest(NamedTuple):
    """How a version of someone else's model did in a test."""

    last: int  # the latest decision that it was tested on
    cases: int
    right: int
    alone: int  # that the promise would let it answer


class LessonBody(Body):
    """Learning from the reviews has begun, or with a `result`, has ended. Whoever records the start does the work."""

    kind = "lesson"
    system: str
    version: str  # the live one
    labels: int  # that the system had
    result: Result | None = None
    made: str | None = None  # the new version
    test: ModelTest | None = None


class Lesson(NamedTuple):
    seq: int
    time: str
    labels: int
    result: Result | None
    made: str | None

    @property
    def is_running(self) -> bool:
        return not self.result and datetime.now(UTC) - datetime.fromisoformat(self.time) < GIVEN_UP


class OutageBody(Body):
    """A part of a version fails for a reason that its inputs do not show, or works again."""

    kind = "outage"
    system: str
    version: str
    part: Part
    why: str | None = None  # None: it is over


def outages_of(connection: Connection, version: int) -> Outages:
    rows = connection.execute("SELECT part, seq FROM outages WHERE version = ?", (version,)).fetchall()
    return {part: reason_in(connection, seq) for part, seq in rows}


def stored_state(connection: Connection, version: int, after: int) -> int:
    """The record of the version's last stored state if it comes after record `after`, or else 0."""
    return scalar(connection, "SELECT seq FROM monitors WHERE version = ? AND seq > ?", version, after) or 0


def flagged_since(connection: Connection, version: str) -> int | None:
    """The first record of the call that last raised the version's flag or stopped it."""
    sql = "SELECT max(since) FROM events WHERE version = ? AND event IN ('flag raised', 'stopped') AND since < seq"
    return scalar(connection, sql, version) or None


def monitor_events(connection: Connection, system: str) -> list[tuple[str, str, int, str | None]]:
    """For each flag, stop and resumption: its time, which it was, the record from which it holds, and why."""
    rows = connection.execute("SELECT time, event, since, seq FROM events WHERE system = ?", (system,)).fetchall()
    return [(time, event, since, reason_in(connection, seq)) for time, event, since, seq in rows]


def latest_lessons(connection: Connection, system: str, most: int) -> list[Lesson]:
    """Newest first."""
    sql = "SELECT seq, time, labels, result, made FROM lessons WHERE system = ? ORDER BY seq DESC LIMIT ?"
    return list(map(Lesson._make, connection.execute(sql, (system, most))))


def _on_lessons(connection: Connection, entries: Sequence[Entry[LessonBody]]) -> None:
    rows = [(body.system, seq, time, body.labels, body.result, body.made) for seq, _, time, body in entries]
    connection.executemany("INSERT INTO lessons VALUES (?, ?, ?, ?, ?, ?)", rows)
    for entry in entries:
        if made := entry.body.made:
            announce(connection, entry, "version.learned", {"system": entry.body.system, "version_id": made})


def _on_states(connection: Connection, entries: Sequence[Entry[MonitorBody]]) -> None:
    for entry in entries:
        seq, id, time, body = entry
        sql = "INSERT INTO monitors VALUES (?, ?) ON CONFLICT (version) DO UPDATE SET seq = excluded.seq"
        connection.execute(sql, (seq_of(body.version), seq))
        if body.event:
            row = (seq, id, time, body.system, body.version, body.event, body.since or seq)
            connection.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            event = "flag.raised" if body.event in ("flag raised", "stopped") else "flag.lowered"
            data = {"system": body.system, "stopped": body.event == "stopped"}
            announce(connection, entry, event, data, quoting=["why"])


def _on_outages(connection: Connection, entries: Sequence[Entry[OutageBody]]) -> None:
    for entry in entries:
        seq, id, time, body = entry
        key, stops = (seq_of(body.version), body.part), body.part == "model"
        connection.execute("DELETE FROM outages WHERE version = ? AND part = ?", key)
        connection.executemany("INSERT INTO outages VALUES (?, ?, ?)", [(*key, seq)] * bool(body.why))
        event = (("System 2 back", "System 2 failing"), ("stop lifted", "stopped"))[stops][bool(body.why)]
        row = (seq, id, time, body.system, body.version, event, seq)
        connection.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        data = {"system": body.system, "stopped": stops and bool(body.why), "part": body.part}
        announce(connection, entry, "flag.raised" if body.why else "flag.lowered", data, quoting=["why"])


MONITOR = View(
    revision=1,
    tables={
        "monitors": "(version INTEGER PRIMARY KEY, seq INTEGER)",
        "events": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, version TEXT, event TEXT, since INTEGER)",
        "outages": "(version INTEGER, part TEXT, seq INTEGER, PRIMARY KEY (version, part))",
        "lessons": "(system TEXT, seq INTEGER, time TEXT, labels INTEGER, result TEXT, made TEXT, "
        "PRIMARY KEY (system, seq))",
    },
    on={
        MonitorBody: _on_states,
        OutageBody: _on_outages,
        LessonBody: _on_lessons,
        NameBody: renaming("events", "lessons"),
    },
)
