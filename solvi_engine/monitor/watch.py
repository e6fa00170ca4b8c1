"""Keeps one version's monitor in step with the ledger, so that restarts and other processes share its state."""

from typing import NamedTuple

from solvi_engine.ledger.chain import Ledger, fetch_seq, head, written_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode, decided_by
from solvi_engine.ledger.kinds import Trait
from solvi_engine.ledger.records import seq_of
from solvi_engine.monitor.checked import CheckedAnswersReader
from solvi_engine.monitor.records import Event, MonitorBody, OutageBody, Outages, outages_of, stored_state
from solvi_engine.monitor.state import Monitor, State
from solvi_engine.promise.gate import GateState

SAVE_EVERY = 250  # single decisions between stored states: the most that a restart has to fold
UNFAMILIAR = "Many recent inputs are unlike the examples."
BROKEN = "Checked answers show that the promise is broken."


class MonitorPosition(NamedTuple):
    """The monitor as of record `seq`."""

    seq: int
    state: State
    broken: str | None = None
    outages: Outages = {}  # as the ledger has them


class Watch:
    def __init__(
        self, ledger: Ledger, system: str, version: str, monitor: Monitor, checks: CheckedAnswersReader
    ) -> None:
        self._ledger = ledger
        self._system = system
        self._version = version
        self._monitor = monitor
        self._checks = checks
        # It moves only after a commit. An old position is still right; catching up from it just takes longer.
        self.position = MonitorPosition(0, monitor.start())

    def catch_up(self, connection: Connection) -> MonitorPosition:
        """The monitor's position after the records that were written since this process last looked."""
        seq, state, broken, _ = position = self.position
        last = head(connection)[0]
        if last <= seq:
            return position
        if not seq or written_since(connection, seq, Trait.CHANGES_LABELS):
            broken = BROKEN if self._checks.read(connection).broken else None
        version = seq_of(self._version)
        if stored := stored_state(connection, version, seq):
            seq, state = stored, state_of(fetch_seq(connection, stored).read(MonitorBody), self._monitor)
        for record in decided_by(connection, version, max(seq, version)):
            if bins := record.read(DecisionBody).bins:
                state = self._monitor.step(state, [bins])
        return MonitorPosition(last, state, broken, outages_of(connection, version))

    def note(self, connection: Connection, position: MonitorPosition, found: Outages) -> MonitorPosition:
        """Record each outage that has begun or ended: those `found` just now, and that of the promise."""
        outages, found = position.outages, {"promise": position.broken, **found}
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
        event, why = _event(self._monitor.mode(before.state), self._monitor.mode(state))
        if batch or event or state.seen // SAVE_EVERY > before.state.seen // SAVE_EVERY:
            last_id = self.store(connection, state, event, since=before.seq + 1 if event else None, why=why)
        return MonitorPosition(seq_of(last_id), state, before.broken, before.outages)

    def store(
        self,
        connection: Connection,
        state: State,
        event: Event | None,
        since: int | None = None,
        by: str | None = None,
        why: str | None = None,
    ) -> str:
        sums = {place: total for place, total in enumerate(state.sums.tolist()) if total}
        body = MonitorBody(
            self._system, self._version, state.seen, sums, state.changed, state.gate, event, since, by, why
        )
        return self._ledger.append(connection, [body])[0]


def state_of(body: MonitorBody, monitor: Monitor) -> State:
    sums = monitor.drift.start()
    sums[list(body.sums)] = list(body.sums.values())
    return State(body.seen, sums, GateState(*body.gate) if body.gate else None, body.changed)


def _event(before: OperatingMode, after: OperatingMode) -> tuple[Event | None, str | None]:
    if after.stopped and not before.stopped:
        return "stopped", after.stopped
    if after.flag != before.flag:
        return ("flag raised", UNFAMILIAR) if after.flag else ("flag lowered", None)
    return None, None
