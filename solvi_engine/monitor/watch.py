"""Keeps one version's monitor in step with the ledger, so that restarts and other processes share its state."""

from typing import NamedTuple

from solvi_engine.ledger.chain import Ledger, fetch_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.records import COLUMNS, Record, seq_of
from solvi_engine.monitor.checked import CheckedAnswersReader
from solvi_engine.monitor.records import Event, MonitorBody
from solvi_engine.monitor.state import Monitor, State
from solvi_engine.promise.gate import GateState

SAVE_EVERY = 250  # single decisions between stored states: the most that a restart has to fold
_LABELLING = ("review", "undo", "outcome", "requeue", "reopen", "rename", "erasure")  # change the checked answers
BROKEN = "Checked answers show that the promise is broken."


class MonitorPosition(NamedTuple):
    """The monitor as of record `seq`."""

    seq: int
    state: State
    broken: str | None = None


class Watch:
    def __init__(
        self, ledger: Ledger, system: str, version: str, monitor: Monitor, checks: CheckedAnswersReader
    ) -> None:
        self._ledger = ledger
        self._system = system
        self._version = version
        self._monitor = monitor
        self._checks = checks
        self.position = MonitorPosition(
            0, monitor.start()
        )  # set only after a commit; an old one is still right, just slower

    def catch_up(self, connection: Connection) -> MonitorPosition:
        """Fold in what others have written since this process last looked."""
        seq, state, broken = position = self.position
        last = head(connection)[0]
        if last <= seq:
            return position
        sql = f"SELECT 1 FROM records WHERE seq > ? AND kind IN {_LABELLING} LIMIT 1"
        if not seq or connection.execute(sql, (seq,)).fetchone():
            broken = BROKEN if self._checks.read(connection).broken else None
        version = seq_of(self._version)
        stored = connection.execute("SELECT seq FROM monitors WHERE version = ? AND seq > ?", (version, seq)).fetchone()
        if stored:
            seq, state = stored[0], state_of(fetch_seq(connection, stored[0]).read(MonitorBody), self._monitor)
        sql = (
            f"SELECT {COLUMNS} FROM answers a CROSS JOIN records r ON r.seq = a.seq "
            "WHERE a.seq > ? AND a.version = ? ORDER BY a.seq"
        )
        for row in connection.execute(sql, (max(seq, version), version)):
            if bins := Record._make(row).read(DecisionBody).bins:
                state = self._monitor.step(state, [bins])
        return MonitorPosition(last, state, broken)

    def advance(
        self, connection: Connection, before: MonitorPosition, state: State, last_id: str, batch: bool
    ) -> MonitorPosition:
        """After decisions were appended: store the state if a batch, an event or the count calls for it."""
        event, why = _event(self._monitor.mode(before.state), self._monitor.mode(state))
        if batch or event or state.seen // SAVE_EVERY > before.state.seen // SAVE_EVERY:
            last_id = self.store(connection, state, event, since=before.seq + 1 if event else None, why=why)
        return MonitorPosition(seq_of(last_id), state, before.broken)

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
        return ("flag raised", "Many recent inputs are unlike the examples.") if after.flag else ("flag lowered", None)
    return None, None
