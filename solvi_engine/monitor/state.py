"""The monitor as pure functions: a state and the bins of some cases go in, and the next state comes out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import listed
from solvi_engine.heads import HeldOutClasses
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.promise.course import Course, Stop
from solvi_engine.promise.drift import Drift
from solvi_engine.promise.gate import Gate, GateState
from solvi_engine.promise.tilt import MOST_ANSWERS, AnswerMix
from solvi_engine.tasks.example_use import CALIBRATION
from solvi_engine.tasks.profile import Binner
from solvi_engine.tasks.scorer import Scored
from solvi_engine.tasks.task import Model
from solvi_engine.training.calibration import HoldoutResults

Bins = tuple[int, ...]  # one for each column, then the answer's where their mix is watched, then the signal's
SIGNAL = "how familiar the cases are"
STRETCH = 300  # cases in a row that show how far the inputs usually wander
STOPS: dict[Stop | None, str] = {
    "mistakes": "Checked answers show that the promise is broken.",
    "unproven": "The reviews show no threshold that would keep the promise.",
    "unanswered": "Something has changed, and too many spot checks are unanswered.",
}


class State(NamedTuple):
    seen: int  # cases that reached the head
    sums: NDArray[np.float64]  # the drift monitor's
    gate: GateState | None
    changed: tuple[str, ...] = ()  # what drifted; it stays until the reviews or a person settle it
    course: Course = Course()
    mix: AnswerMix | None = None  # once the course has a tilt


class Monitor(Struct, frozen=True, dict=True):
    """Fitted with the threshold and stored with the version."""

    signal_edges: tuple[float, ...]
    signal_offset: int
    reference: tuple[int, ...]  # how many calibration and test rows fell into each bin
    drift: Drift
    watches: tuple[str, ...]  # the column behind each range of `drift`
    gate: Gate | None  # where there is one, it watches the head's signal and `drift` only the columns
    answers: int = 0  # whose mix can be watched; their bins come just before the signal's

    @classmethod
    def fit(cls, model: Model, results: HoldoutResults, threshold: float | None) -> "Monitor":
        binner = Binner(model.scorer.profiles)
        gate = _gate(model, results, threshold)
        answers = 0 if gate or len(model.task.questions) > 1 else len(model.task.answers)
        answers *= answers <= MOST_ANSWERS and model.task.questions[0].answer.is_listed
        signal, offset = results.signal[results.scored], binner.size + answers
        ranges, watches = [], []
        for profile, start in binner.columns:
            own = [(start + first, start + end, floor) for first, end, floor in profile.watched()]
            ranges += own
            watches += [profile.column.name] * len(own)
        edges = tuple(gate.edges) if gate else _between_scores(signal, [0.05, 0.1, 0.25, 0.5])
        if not gate:
            ranges += [(offset, offset + end, 0.05) for end in range(1, len(edges) + 1)]  # only a fall matters
            watches += [SIGNAL] * len(edges)
        bins = [*chain.from_iterable(results.bins), *(offset + np.searchsorted(edges, signal)).tolist()]
        counts = np.bincount(np.array(bins, int), minlength=offset + len(edges) + 1)
        worth = len(np.unique(results.units[results.scored])) / max(len(signal), 1)  # repeats are not fresh evidence
        drift = Drift.fit(counts * worth, len(signal) * worth, ranges)
        return cls(edges, offset, tuple(counts.tolist()), drift, tuple(watches), gate, answers)

    def used_to(self, cases: Sequence[Bins]) -> "Monitor":
        """The same monitor, without the alarms about columns that these `cases` would raise in this order."""
        drift, sums = self.drift, self.drift.start()
        for start in range(0, len(cases) - STRETCH + 1, STRETCH):
            counts = self.counts(cases[start : start + STRETCH])
            sums = drift.step(sums, counts, STRETCH)
            if any(self.watches[at] != SIGNAL for at in drift.alarms(sums)):
                tolerated = drift.tolerating(counts, STRETCH)
                drift = drift.widened({at: share for at, share in tolerated.items() if self.watches[at] != SIGNAL})
                sums = drift.start()
        return structs.replace(self, drift=drift)

    def counts(self, cases: Sequence[Bins]) -> NDArray[np.intp]:
        bins = cases[0] if len(cases) == 1 else np.fromiter(chain.from_iterable(cases), np.intp)
        return np.bincount(bins, minlength=len(self.reference))

    def bins(self, scored: Scored, answers: Sequence[Option] = ()) -> list[Bins]:
        """With the task's `answers`, each case's likeliest answer gets a bin too."""
        signal = (self._edges.searchsorted(scored.signal) + self.signal_offset).tolist()
        if not (answers and self.answers):
            return [(*columns, last) for columns, last in zip(scored.bins, signal, strict=True)]
        places = {answer: self._answer_offset + at for at, answer in enumerate(answers[: self.answers])}
        leaned = (places.get(each.candidates[0][0]) if each.candidates else None for each in scored.verdicts)
        return [
            (*columns, last) if answer is None else (*columns, answer, last)
            for columns, answer, last in zip(scored.bins, leaned, signal, strict=True)
        ]

    def surplus(self, state: State, bins: Bins) -> float | None:
        """Of the likeliest answer of the case with these bins."""
        answer = bins[-2] - self._answer_offset if state.mix and len(bins) > 1 else -1
        return state.mix.surplus(answer) if state.mix and answer >= 0 else None

    def start(self) -> State:
        return State(0, self.drift.start(), self.gate.start() if self.gate else None)

    def step(self, state: State, cases: Sequence[Bins]) -> State:
        """Take in one case, or a batch as a set."""
        return self.step_counts(state, self.counts(cases), len(cases))

    def step_counts(self, state: State, counts: NDArray[np.intp], rows: int) -> State:
        if not rows:
            return state
        drift = self._drift_for(state.course)
        sums, gate, changed = drift.step(state.sums, counts, rows), state.gate, state.changed
        if alarms := drift.alarms(sums):
            changed = tuple(dict.fromkeys([*changed, *(self.watches[alarm] for alarm in alarms)]))
        if self.gate and gate:
            signals = np.arange(len(counts) - self.signal_offset).repeat(counts[self.signal_offset :]).tolist()
            gate = self.gate.step(gate, signals[0]) if rows == 1 else self.gate.step_batch(gate, signals)
        mix = state.mix
        if state.course.tilt is not None and any(leaned := counts[self._answer_offset : self.signal_offset].tolist()):
            mix = (mix or AnswerMix.start(self.answers)).step(leaned)
        return State(state.seen + rows, sums, gate, changed, state.course, mix)

    def mode(self, state: State, stopped: str | None = None, threshold: float | None = None) -> OperatingMode:
        """`stopped` is a reason to stop that the inputs do not show, and `threshold` is the calibrated one."""
        course, unfamiliar, flag = state.course, None, False
        if state.changed:
            stopped = stopped or f"The inputs have changed: {listed(state.changed)}."
        elif course.stop:
            stopped = stopped or STOPS[course.stop]
        if threshold is not None and (course.threshold is not None or course.cut):
            threshold = max(threshold if course.threshold is None else course.threshold, course.cut or 0)
        if self.gate and state.gate:
            threshold, flag = max(threshold or 0, self.demanded(state)), self.warns(state)
            unfamiliar = round(self.gate.share(state.gate), 3)
        threshold = None if stopped or threshold == math.inf else threshold
        return OperatingMode(
            threshold, unfamiliar, flag or bool(stopped), stopped, course.slow, course.limits, course.over, course.tilt
        )

    def demanded(self, state: State) -> float:
        """The gate's threshold; minus infinity where it asks for nothing beyond the course."""
        if not (self.gate and state.gate):
            return -math.inf
        if state.course.vouched is None and state.course.threshold is None:
            return self.gate.threshold(state.gate)
        return self.gate.beyond(state.gate, state.course.vouched or 0)

    def warns(self, state: State) -> bool:
        """Whether the gate's flag is up, for more unfamiliar inputs than the reviews have vouched for."""
        if not (state.gate and state.gate.flagged):
            return False
        return state.course.vouched is None or self.demanded(state) > -math.inf

    def is_calm(self, state: State) -> bool:
        """Whether the version runs as it was calibrated, and nothing looks changed."""
        course = state.course
        steered = course.stop or course.since or course.threshold is not None or course.limits
        return not (state.changed or steered or self.warns(state))

    def _drift_for(self, course: Course) -> Drift:
        if not course.tolerated:
            return self.drift
        tolerated, drift = self._widened[0]
        if tolerated is not course.tolerated:
            self._widened[0] = _, drift = course.tolerated, self.drift.widened(course.tolerated)
        return drift

    @property
    def _answer_offset(self) -> int:
        return self.signal_offset - self.answers

    @cached_property
    def _widened(self) -> list[tuple[object, Drift]]:
        return [(None, self.drift)]

    @cached_property
    def _edges(self) -> NDArray[np.float64]:
        return np.array(self.signal_edges)


def is_drawn(seed: int, place: int, chance: float) -> bool:
    """Whether the case at this place in the stream gets a spot check. The draw is blind to the case, and it replays."""
    return int.from_bytes(blake2b(b"%d %d" % (seed, place), digest_size=4).digest()) < chance * 2**32


def draw_spot_checks(seed: int, chance: float, scored: Scored, places: Sequence[int]) -> None:
    """Mark the routed verdicts that get one, by each case's place in the stream. It is checked on every question."""
    width = len(scored.verdicts) // max(len(scored.places), 1)
    for at, verdict in enumerate(scored.verdicts):
        if not verdict.cause and is_drawn(seed, places[at // width], chance):
            verdict.spot_check = chance


def _gate(model: Model, results: HoldoutResults, threshold: float | None) -> Gate | None:
    settings, unknown = model.task.settings, model.use.held_out_classes
    if not settings.gate or threshold is None or not unknown.size or model.task.questions[0].answer.kind != "choice":
        return None
    rows = results.rows(CALIBRATION) & results.scored
    evidence = (results.model.scores[rows], results.signal[rows], results.wrong[rows], results.units[rows])
    promise = settings.promise
    if promise.wrong and not promise.has_overall:  # An answer to a new class is wrong, so it counts against these.
        promise = replace(promise, level=max(level for _, level in promise.wrong))
    return Gate.fit(promise, HeldOutClasses(*unknown), *evidence, threshold)


def _between_scores(scores: NDArray[np.float64], shares: Sequence[float]) -> tuple[float, ...]:
    """Cuts near these quantiles that no score sits on, so that tied scores fall on one side on every processor."""
    distinct = np.unique(scores.round(5))
    if len(distinct) < 2:
        return ()
    above = np.searchsorted(distinct, np.quantile(scores.round(5), shares), side="right").clip(1, len(distinct) - 1)
    return tuple(np.unique((distinct[above - 1] + distinct[above]) / 2).tolist())
