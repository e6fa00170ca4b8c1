"""Calls a built system's slow path on the cases that its model offers, and notices when that is out of order."""

from collections.abc import Sequence

from solvi_engine.core.decision import DecisionTrace, Reply
from solvi_engine.errors import InputError, SolviError
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.monitor.records import Outages
from solvi_engine.progress import Progress
from solvi_engine.slow.path import SlowPath, charged, slow_path_from
from solvi_engine.systems.calibrating import Definition
from solvi_engine.systems.routing import Router
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.scorer import Scored
from solvi_engine.tasks.task import Model
from solvi_engine.training.slow_path import ask_slow

FAILURES_IN_A_ROW = 3  # of the slow path, before it counts as failing: one or two may be bad luck


class SlowCaller:
    def __init__(self, definition: Definition, model: Model, router: Router, columns: Sequence[Column]) -> None:
        self._path, self._storage = definition.slow, definition.storage
        self._model, self._router, self._columns = model, router, columns
        self._failures = FAILURES_IN_A_ROW  # since its last reply; until it has given one, a single failure counts

    def path(self) -> SlowPath | None:
        """The one that was passed, or else the stored one made again."""
        if (stored := self._router.slow) and self._path is None:
            if stored.settings is None:
                raise InputError("The slow path is a Python function, and it is not loaded. Pass it as slow=.")
            self._path = slow_path_from(stored.settings)
        return self._path

    def obstacle(self) -> str | None:
        """Why it cannot be called, if the version would call it."""
        try:
            if self._router.routing.slow.overall is not None:
                self._calibrated()
        except SolviError as error:
            return str(error)
        return None

    def ask(
        self, traces: list[DecisionTrace], scored: Scored, mode: OperatingMode, progress: Progress, found: Outages
    ) -> dict[int, Reply]:
        """The replies by the verdict's place. Whether the slow path works is added to what was `found`."""
        wanted = {
            at: (traces[place], question)
            for at, (place, question) in enumerate(self._router.asked(scored))
            if self._router.wants_slow(scored.verdicts[at], traces[place].input, mode)
        }
        if not wanted:
            return {}
        try:
            slow, found["slow path"] = charged(self._calibrated(), self._storage), None
        except SolviError as error:
            found["slow path"] = str(error)
            return dict.fromkeys(wanted, Reply(error=str(error)))
        replies = ask_slow(slow, self._model, [*wanted.values()], self._columns, progress)
        for reply in replies:
            failure = self._router.failure_of(reply)
            self._failures = self._failures + 1 if failure else 0
        if not failure or self._failures >= FAILURES_IN_A_ROW:
            found["calls"] = failure
        return dict(zip(wanted, replies, strict=True))

    def _calibrated(self) -> SlowPath:
        slow, stored = self.path(), self._router.slow
        if not (slow and stored) or slow.identity != stored.identity:
            raise InputError("Its model or prompt has changed since the promise was calibrated; build again.")
        return slow
