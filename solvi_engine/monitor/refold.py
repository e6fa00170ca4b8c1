"""Replays a monitor: feeds it the recorded bins again, and compares each recorded mode and state with the result."""

from collections.abc import Iterator

import numpy as np

from solvi_engine.core.decision import Verdict
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.findings import Problem
from solvi_engine.monitor.records import MonitorBody
from solvi_engine.monitor.state import Bins, Monitor, State, is_drawn
from solvi_engine.monitor.watch import state_of
from solvi_engine.tasks.settings import Settings


class Refold:
    """One version's monitor, fed its records in order."""

    def __init__(self, monitor: Monitor, settings: Settings, threshold: float | None) -> None:
        self._monitor = monitor
        self._settings = settings
        self._threshold = threshold
        self._state: State | None = monitor.start()  # None after an erased decision, until the next stored state
        self._counts = np.zeros(len(monitor.reference), int)
        self._rows = 0
        self._calls: list[tuple[str, Verdict, Bins]] = []  # the cases of that call which reached the monitor
        self._modes: dict[OperatingMode, str] = {}  # of the call that is being read, each with its first record

    def lose_track(self) -> None:
        self._state = None

    def decision(self, id: str, body: DecisionBody, ends_call: bool) -> Iterator[Problem]:
        if self._state is None or body.mode is None:
            return
        if body.bins:
            if len(set(body.bins)) < len(body.bins) or not 0 <= min(body.bins) <= max(body.bins) < len(self._counts):
                self.lose_track()
                return  # the replay of the decision itself names it
            self._calls.append((id, next(iter(body.answers.values())), body.bins))
            self._counts[list(body.bins)] += 1
            self._rows += 1
        self._modes.setdefault(body.mode, id)
        if ends_call:
            yield from self._draws(self._state)
            self._state = self._monitor.step_counts(self._state, self._counts, self._rows)
            for case, verdict, bins in self._calls:
                if verdict.surplus != self._monitor.surplus(self._state, bins):
                    yield Problem(case, "its answer's surplus does not follow from the decisions before it.", "monitor")
            for mode, first in self._modes.items():
                # A stop for a reason other than the inputs is taken as recorded.
                expected = self._monitor.mode(self._state, mode.stopped, self._threshold)
                if expected != mode:
                    yield Problem(first, f"the monitor gave {mode} then and gives {expected} now.", "monitor")
            self._start_call()

    def _draws(self, state: State) -> Iterator[Problem]:
        chance = state.course.chance(self._settings.spot_checks, state.seen, self._rows)
        for place, (id, verdict, _) in enumerate(self._calls, state.seen):
            drawn = verdict.by != "human" and is_drawn(self._settings.seed, place, chance)
            if drawn != bool(verdict.spot_check):
                yield Problem(id, f"it was {'not ' * drawn}sent for a spot check, against the draw.", "spot check")
            elif drawn and verdict.spot_check != chance:
                yield Problem(id, f"its spot check had the probability {chance}, not the recorded one.", "spot check")

    def stored_state(self, id: str, body: MonitorBody) -> Iterator[Problem]:
        stored, state = state_of(body, self._monitor), self._state
        if state and body.event != "resumed" and not body.steered:
            same = state._replace(sums=stored.sums) == stored
            if not same or not np.allclose(state.sums, stored.sums):
                yield Problem(id, "the monitor's state does not follow from the decisions before it.", "monitor")
        self._state = stored
        self._start_call()

    def _start_call(self) -> None:
        self._counts[:], self._rows, self._modes, self._calls = 0, 0, {}, []
