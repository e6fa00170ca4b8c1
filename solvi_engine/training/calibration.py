"""From the scores and labels of held-out rows to thresholds. Nothing here needs a model.

With a slow path, each system keeps its own part of the promise on rows of its own, so by the union bound the promise
holds for both together, whatever the mix.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, Reply
from solvi_engine.core.questions import Option
from solvi_engine.core.routing import Routing, Thresholds, route
from solvi_engine.promise.curve import Labelled, threshold_for
from solvi_engine.promise.steering import MARGIN
from solvi_engine.promise.threshold import Promise, calibrate
from solvi_engine.tasks.example_use import CALIBRATION, SLOW_CALIBRATION, TEST
from solvi_engine.tasks.task import HeldReview
from solvi_engine.training.slow_path import Probe

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

SLOW_SHARE_OF_RISK = 0.4  # of a max_risk level; the model, which answers most cases, gets the larger part


class CalibrationSet(NamedTuple):
    """The arguments of `promise.threshold.calibrate`, after the promise."""

    scores: Floats
    wrong: Mask
    units: Ints
    pilot_scores: Floats  # results on training rows, which fix the thresholds that are tried and their order
    pilot_wrong: Mask
    pilot_is_older: bool = False


@dataclass(frozen=True)
class Proposed:
    """What the model or the slow path said, one entry a row."""

    answers: Sequence[Option | None]
    classes: Ints  # of those answers; -1 for none
    scores: Floats  # minus infinity where it could never answer alone
    pilot: tuple[Floats, Mask]  # scores on training rows, out of fold, and which of those answers were wrong

    def needed(self, thresholds: Thresholds, cases: Sequence[Case]) -> Any:
        if thresholds.is_uniform:
            return thresholds.needed(None, {})
        return np.array(list(map(thresholds.needed, self.answers, cases)))


@dataclass(frozen=True)
class HoldoutResults:
    """The rows that no model learned from: the calibration sets and the test set, one entry a question."""

    cases: Sequence[Case]
    roles: Ints
    units: Ints
    labels: Ints
    model: Proposed  # for a forced row, the check's answer
    forced: Mask
    rare: Mask
    confidence: Floats  # NaN where the row did not reach the scorer, as is the next
    signal: Floats
    bins: list[tuple[int, ...]]  # of the rows that reached the scorer
    training_is_older: bool
    slow: Proposed | None = None
    slow_alone: bool = False  # the model never answers
    replies: Sequence[Reply] = ()
    probes: tuple[Probe, ...] = ()
    held_reviews: Sequence[HeldReview] = ()  # of a learned version; they set its threshold
    slow_carried: Thresholds = field(default_factory=Thresholds)  # what that takes over for its slow path

    @property
    def wrong(self) -> Mask:
        return np.asarray(self.model.classes != self.labels)

    @property
    def first(self) -> Proposed:
        """Whichever system is asked first."""
        return self.slow if self.slow and self.slow_alone else self.model

    @property
    def scored(self) -> Mask:
        return ~np.isnan(self.confidence)

    @property
    def measuring(self) -> int:
        """The role of the rows that the report's figures come from."""
        return next((role for role in (TEST, SLOW_CALIBRATION) if (self.roles == role).any()), CALIBRATION)

    def rows(self, role: int) -> Mask:
        """The rows of this role that the promise is about: all but the forced ones."""
        return np.asarray((self.roles == role) & ~self.forced)

    def routes(self, routing: Routing) -> tuple[Mask, Mask, Mask]:
        """The rows that the model answers, those offered to the slow path, and those that it answers."""
        slow = (self.slow.scores, self.slow.needed(routing.slow, self.cases)) if self.slow else ()
        return route(self.model.scores, self.rare, self.model.needed(routing.model, self.cases), *slow)

    def answered(self, routing: Routing) -> tuple[Mask, Mask, Ints]:
        """The rows that are answered alone, those of them by the slow path, and the class of each row's answer."""
        by_model, _, by_slow = self.routes(routing)
        return by_model | by_slow, by_slow, np.where(by_slow, (self.slow or self.model).classes, self.model.classes)

    def model_evidence(self) -> CalibrationSet:
        rows, model = self.rows(CALIBRATION), self.model
        return CalibrationSet(
            model.scores[rows], self.wrong[rows], self.units[rows], *model.pilot, self.training_is_older
        )

    def slow_evidence(self, model: Thresholds, promise: Promise) -> CalibrationSet:
        assert self.slow
        rows, offered = self.rows(SLOW_CALIBRATION), self.routes(Routing(model))[1]
        if promise.kind == "max_error":  # an error is a share of the answers; a risk is a share of all cases
            rows &= offered
        scores, wrong = np.where(offered, self.slow.scores, -np.inf), self.slow.classes != self.labels
        return CalibrationSet(scores[rows], wrong[rows], self.units[rows], *self.slow.pilot)


def calibrate_routing(results: HoldoutResults, promise: Promise) -> Routing:
    if results.held_reviews:
        if promise.kind == "max_risk" and results.slow_carried.overall is not None:
            promise = replace(promise, level=promise.level * (1 - SLOW_SHARE_OF_RISK))
        threshold = estimated_threshold(promise, results.held_reviews)
        return Routing(Thresholds(threshold), Thresholds() if threshold is None else results.slow_carried)
    if results.slow is None:
        return Routing(Thresholds(calibrate(promise, *results.model_evidence())))
    model, of_slow = calibrate_beside_slow(results, promise)
    return Routing(model, Thresholds(calibrate(of_slow, *results.slow_evidence(model, of_slow))))


def estimated_threshold(promise: Promise, held_reviews: Sequence[HeldReview]) -> float | None:
    """Where a learned version starts. It is an estimate, which the controller then corrects."""
    trust = np.array([review.trust if review.trust >= 0 else -np.inf for review in held_reviews])
    weight = np.array([review.stands_for for review in held_reviews], float)
    return threshold_for(promise, 1 - MARGIN, as_labelled(held_reviews), trust, weight)


def as_labelled(held_reviews: Sequence[HeldReview]) -> Labelled:
    trust, wrong = (
        np.array([(each.trust, each.wrong) for each in held_reviews if each.trust >= 0], float).reshape(-1, 2).T
    )
    return Labelled(trust, wrong.astype(bool), np.ones(len(trust)))


def calibrate_beside_slow(results: HoldoutResults, promise: Promise) -> tuple[Thresholds, Promise]:
    """The model's thresholds for its part of the promise, and the part that is left for the slow path."""
    if results.slow_alone:
        return Thresholds(), promise
    if promise.kind == "max_error":  # both keep the level, and share the chance of failing to
        of_model = of_slow = replace(promise, delta=promise.delta / 2)
    else:
        of_slow = replace(promise, level=promise.level * SLOW_SHARE_OF_RISK)
        of_model = replace(promise, level=promise.level - of_slow.level)
    return Thresholds(calibrate(of_model, *results.model_evidence())), of_slow
