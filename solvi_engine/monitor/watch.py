"""Keeps one version's monitor in step with the ledger, so that restarts and other processes share its state.

Whether the controller looks before a call follows from the ledger alone, so every process takes the same course.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from solvi_engine.ledger.chain import Ledger, fetch_seq, head, is_undone, written_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode, decided_by
from solvi_engine.ledger.followups import count_followed_up
from solvi_engine.ledger.kinds import Trait
from solvi_engine.ledger.records import record_id, seq_of
from solvi_engine.ledger.versions import live_of
from solvi_engine.monitor.helm import Helm, Watched
from solvi_engine.monitor.records import Event, MonitorBody, OutageBody, Outages, outages_of, stored_state
from solvi_engine.monitor.state import Monitor, State
from solvi_engine.promise.course import Course
from solvi_engine.promise.gate import GateState
from solvi_engine.promise.tilt import AnswerMix
from solvi_engine.review.labels import new_labels

SAVE_EVERY = 250  # single decisions between stored states: the most that a restart has to fold
FEW = 5  # labels of hand-overs; fewer wait for the next look
UNFAMILIAR = "Many recent inputs are unlike the examples."
BEHIND = "After a change, its spot checks went unanswered."
EXCEEDED = "Checked answers exceeded a limit on an answer or a segment."
SHOWN = "The reviews show that the promise holds on today's cases."


class MonitorPosition(NamedTuple):
    """The monitor as of record `seq`."""

    seq: int
    state: State  # for the next case
    outages: Outages = {}  # as the ledger has them
    stored: State | None = None  # what the ledger has, where the controller has moved on from that
    mark: int = 0  # the version's last decision or stored state
    due: bool = False  # the controller looks before the next case, even without a new label
    live: bool = True
    id: str = ""  # of record `seq`


class Watch:
    def __init__(self, ledger: Ledger, system: str, version: str, watched: Watched) -> None:
        self._ledger, self._system, self._version, self._seq = ledger, system, version, seq_of(version)
        self._monitor, self.helm = watched.monitor, Helm(ledger, system, version, seq_of(version), watched)
        # It moves only after a commit. An old position is still right; catching up from it just takes longer.
        self.position = self._start = MonitorPosition(0, self._monitor.start(), mark=self._seq)

    def catch_up(self, connection: Connection) -> MonitorPosition:
        """The monitor's position after the records that were written since this process last looked."""
        last, hash = head(connection)
        position, id = self.position, record_id(last, hash)
        if position.id != id and is_undone(connection, position.id):
            position = self._start
        seq, state, outages, stored, mark, due, live, _ = position
        if last == seq and (stored or not due):
            return position
        state = stored or state
        if last > seq:
            if found := stored_state(connection, self._seq, seq):
                body = fetch_seq(connection, found).read(MonitorBody)
                seq, mark, state, due = found, found, state_of(body, self._monitor), body.due
            for record in decided_by(connection, self._seq, max(seq, self._seq)):
                mark, due = record.seq, False
                if bins := record.read(DecisionBody).bins:
                    state = self._monitor.step(state, [bins])
            outages, live = outages_of(connection, self._seq), live_of(connection, self._system) == self._version
        if due or self._has_news(connection, state, mark):
            return MonitorPosition(last, self.helm.steered(connection, state), outages, state, mark, due, live, id)
        return MonitorPosition(last, state, outages, None, mark, live=live, id=id)

    def note(self, connection: Connection, position: MonitorPosition, found: Outages) -> MonitorPosition:
        """Record the controller's new course, and each outage that has begun or ended among those `found` just now."""
        if (old := position.stored) and has_moved(position):
            new = position.state
            event, why = _event(self._monitor.mode(old), self._monitor.mode(new))
            if event == "resumed" and new.course.tested == old.course.tested:
                event, why = "stop lifted", None
            if not event and _warning(old.course) != _warning(new.course) and not self._monitor.mode(new).flag:
                event, why = ("flag raised", why) if (why := _warning(new.course)) else ("flag lowered", None)
            seq = seq_of(id := self.store(connection, new, event, why=why, steered=True))
            position = MonitorPosition(seq, new, position.outages, None, seq, live=position.live, id=id)
        outages = position.outages
        if changes := {part: why for part, why in found.items() if bool(why) != bool(outages.get(part))}:
            self._ledger.append(
                connection, [OutageBody(self._system, self._version, *each) for each in changes.items()]
            )
            return position._replace(outages=outages | changes)
        return position

    def advance(
        self, connection: Connection, before: MonitorPosition, state: State, last_id: str, batch: bool
    ) -> MonitorPosition:
        """After decisions were appended: store the state if a batch, an event or the count calls for it."""
        event, why, due = None, None, False
        if state.changed or state.gate:
            event, why = _event(self._monitor.mode(before.state), self._monitor.mode(state))
        often = SAVE_EVERY // 10 if state.changed else SAVE_EVERY  # a broken input may be mended at any time
        if (counted := state.seen // often > before.state.seen // often) or batch or event:
            due = bool(event) or (counted and not self._monitor.is_calm(state))
            since = before.seq + 1 if event else None
            last_id = self.store(connection, state, event, since=since, why=why, due=due)
        return MonitorPosition(seq := seq_of(last_id), state, before.outages, None, seq, due, before.live, last_id)

    def store(
        self,
        connection: Connection,
        state: State,
        event: Event | None,
        since: int | None = None,
        by: str | None = None,
        why: str | None = None,
        steered: bool = False,
        due: bool = False,
    ) -> str:
        sums = {int(place): float(state.sums[place]) for place in np.flatnonzero(state.sums)}
        kept = (state.seen, sums, state.changed, state.gate, event, since, by, why, state.course, steered, due)
        return self._ledger.append(connection, [MonitorBody(self._system, self._version, *kept, state.mix)])[0]

    def _has_news(self, connection: Connection, state: State, mark: int) -> bool:
        """Whether labels have come that matter enough for a look, which takes milliseconds."""
        if not written_since(connection, mark, Trait.CHANGES_LABELS):
            return False
        labels, checks = count_followed_up(connection, self._system, mark)
        return (
            checks > 0
            or labels >= (1 if state.changed or state.course.stop else inf if self._monitor.is_calm(state) else FEW)
            or written_since(connection, mark, Trait.CHANGES_MANY)
            or len(new_labels(connection, self._system, after=self._seq)) > state.course.new_labels
        )


def has_moved(position: MonitorPosition) -> bool:
    """Whether the controller has set a course that the ledger does not have yet."""
    old, new = position.stored, position.state
    return bool(old and (old.course, old.changed) != (new.course, new.changed))


def state_of(body: MonitorBody, monitor: Monitor) -> State:
    sums = monitor.drift.start()
    sums[list(body.sums)] = list(body.sums.values())
    gate, mix = GateState(*body.gate) if body.gate else None, AnswerMix(*body.mix) if body.mix else None
    return State(body.seen, sums, gate, body.changed, body.course, mix)


def _warning(course: Course) -> str | None:
    return EXCEEDED if course.over else BEHIND if course.cut else None


def _event(before: OperatingMode, after: OperatingMode) -> tuple[Event | None, str | None]:
    if bool(after.stopped) != bool(before.stopped):
        return ("stopped", after.stopped) if after.stopped else ("resumed", SHOWN)
    if after.flag != before.flag:
        return ("flag raised", UNFAMILIAR) if after.flag else ("flag lowered", None)
    return None, None
