"""From the scores and labels of held-out rows to thresholds. Nothing here needs a model.

With a slow path, each system keeps its own part of the promise on rows of its own, so by the union bound the promise
holds for both together, whatever the mix.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, Reply
from solvi_engine.core.questions import Option
from solvi_engine.core.routing import Routing, Thresholds, route
from solvi_engine.core.scopes import Scopes, Segmenting, Segments
from solvi_engine.promise.curve import Labelled, threshold_for
from solvi_engine.promise.holding import estimated, record_of
from solvi_engine.promise.limits import NEVER, Limit
from solvi_engine.promise.steering import MARGIN
from solvi_engine.promise.threshold import Calibration, Promise, Results
from solvi_engine.tasks.example_use import CALIBRATION, SLOW_CALIBRATION, TEST
from solvi_engine.tasks.legend import Legend
from solvi_engine.tasks.task import HeldReview
from solvi_engine.training.scoping import MarkedAnswer, Supply, bearing_of, scopes_of
from solvi_engine.training.slow_path import Probe

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

PILOT_SHARE = 0.25
SLOW_SHARE_OF_RISK = 0.4  # of a max_risk or max_missed level; the model, which answers most cases, gets the larger part


class Predictions(NamedTuple):
    """Answers beside their truth, one entry a row. Classes and scores are as in `Proposed`."""

    scores: Floats
    classes: Ints
    labels: Ints
    cases: Sequence[Case]  # empty where the promise has no segments

    def only(self, rows: Any) -> "Predictions":
        places = np.arange(len(self.scores))[rows]
        cases = [self.cases[at] for at in places] if self.cases else ()
        return Predictions(self.scores[places], self.classes[places], self.labels[places], cases)

    def joined(self, other: "Predictions") -> "Predictions":
        classes, labels = np.append(self.classes, other.classes), np.append(self.labels, other.labels)
        return Predictions(np.append(self.scores, other.scores), classes, labels, [*self.cases, *other.cases])


NO_PILOT = Predictions(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64), ())


@dataclass(frozen=True)
class Proposed:
    """What the model or the slow path said, one entry a row."""

    answers: Sequence[Option | None]
    classes: Ints  # of those answers; -1 for none
    scores: Floats  # minus infinity where it could never answer alone
    pilot: Predictions = NO_PILOT  # on training rows, out of fold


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
    supply: Sequence[Supply] = ()  # for each class, where the classes are answers
    segmentings: tuple[Segmenting, ...] = ()
    legend: Legend = field(default_factory=Legend)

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
        slow = (self.slow.scores, self._needed(self.slow, routing.slow, routing.scopes)) if self.slow else ()
        return route(self.model.scores, self.rare, self._needed(self.model, routing.model, routing.scopes), *slow)

    def answered(self, routing: Routing) -> tuple[Mask, Mask, Ints]:
        """The rows that are answered alone, those of them by the slow path, and the class of each row's answer."""
        by_model, _, by_slow = self.routes(routing)
        return by_model | by_slow, by_slow, np.where(by_slow, (self.slow or self.model).classes, self.model.classes)

    def left_by_model(self, routing: Routing) -> Mask:
        """The rows of its pilot that the model would not answer."""
        pilot, scopes = self.model.pilot, routing.scopes
        segments = list(map(scopes.segments, pilot.cases)) or [()] * len(pilot.scores)
        given = map(self.legend.answer, pilot.classes.tolist())
        return np.asarray(pilot.scores < [routing.model.needed(over) for over in map(scopes.over, given, segments)])

    def scopes(self, promise: Promise) -> Scopes:
        return scopes_of(promise, self.supply, self.segmentings, self.legend.of_tags)

    def tried(self, said: Proposed) -> Predictions:
        return Predictions(said.scores, said.classes, self.labels, self.cases if self.segmentings else ())

    def bearing(self, tried: Predictions, limits: Sequence[Limit], scopes: Scopes) -> Results:
        """How these rows bear on the `limits`. One that the `scopes` rule out can never be answered."""
        given, truths = (list(map(self.legend.answer, each.tolist())) for each in (tried.classes, tried.labels))
        segments = list(map(scopes.segments, tried.cases)) or [()] * len(given)
        wrong = (tried.classes != tried.labels).tolist()
        outcomes = map(MarkedAnswer, map(scopes.named, given), map(scopes.named, truths), wrong, segments)
        ruled_out = [over is None for over in map(scopes.over, given, segments)]
        return Results(np.where(ruled_out, -np.inf, tried.scores), bearing_of(limits, outcomes))

    def model_thresholds(self, promise: Promise, scopes: Scopes, part: float = 1.0) -> Thresholds:
        """`part` is as in `part_of_limit`."""
        limits = _all_limits(promise, scopes, part)
        if not (scopes.segmentings and scopes.segmentings[0].apart):
            return _thresholds(self._model_calibration(limits, scopes, None).thresholds(limits, promise.delta))
        found = np.full(len(limits), NEVER)
        for value in scopes.segmentings[0].values:
            places = [0] * (not promise.has_overall) + [at for at, each in enumerate(limits) if each.value == value]
            own, overall = [structs.replace(limits[at], column=None, value="") for at in places], found[0]
            segments = ((scopes.segmentings[0].column.name, value),)
            thresholds = self._model_calibration(own, scopes, segments).thresholds(own, promise.delta)
            found[places] = np.maximum(thresholds, thresholds[0])
            found[0] = min(overall, thresholds[0])
        return _thresholds(found.tolist())

    def _model_calibration(self, limits: list[Limit], scopes: Scopes, within: Segments | None) -> Calibration:
        key = tuple(structs.replace(limit, level=0) for limit in limits), scopes.never, within
        if key not in self._calibrations:
            said, rows = self.model, self.rows(CALIBRATION)
            if within:
                own = [at for at, case in enumerate(said.pilot.cases) if scopes.segments(case) == within]
                said, rows = replace(said, pilot=said.pilot.only(own)), rows & [s == within for s in self._segments]
            self._calibrations[key] = self._calibration(said, rows, limits, scopes, self.training_is_older)
        return self._calibrations[key]

    def slow_thresholds(self, promise: Promise, routing: Routing, part: float) -> Thresholds:
        """For the cases that the model's thresholds in `routing` leave to it."""
        assert self.slow
        limits, offered = _all_limits(promise, routing.scopes, part), self.routes(routing)[1]
        said = replace(self.slow, scores=np.where(offered, self.slow.scores, -np.inf))
        calibration = self._calibration(said, self.rows(SLOW_CALIBRATION), limits, routing.scopes, False)
        return _thresholds(calibration.thresholds(limits, promise.delta))

    def _calibration(self, said: Proposed, rows: Mask, limits: list[Limit], scopes: Scopes, older: bool) -> Calibration:
        pilot = said.pilot
        if not len(pilot.scores) and sum(limit.level < 1 and not limit.by_default for limit in limits) > 1:
            # Several limits need a pilot to share the answers out, so a part of the rows becomes one.
            spent = np.random.default_rng(0).random(self.units.max() + 1)[self.units] < PILOT_SHARE
            pilot, rows, older = self.tried(said).only(rows & spent), rows & ~spent, False
        evidence, planned = (self.bearing(each, limits, scopes) for each in (self.tried(said).only(rows), pilot))
        return Calibration(evidence, self.units[rows], planned, older=older)

    def _needed(self, said: Proposed, thresholds: Thresholds, scopes: Scopes) -> Any:
        if scopes == Scopes(tags=scopes.tags):
            return thresholds.needed(())
        kinds: dict[tuple[Option | None, Segments], int] = {}
        keys = zip(said.answers, self._segments, strict=True)
        places = [kinds.setdefault(key, len(kinds)) for key in keys]
        return np.array([thresholds.needed(scopes.over(*key)) for key in kinds], float)[places]

    @cached_property
    def _segments(self) -> list[Segments]:
        return list(map(Scopes(segmentings=self.segmentings).segments, self.cases))

    @cached_property
    def _calibrations(self) -> dict[object, Calibration]:
        return {}


def calibrate_routing(results: HoldoutResults, promise: Promise) -> Routing:
    scopes = results.scopes(promise)
    if results.held_reviews:
        return _estimated_routing(results, promise, scopes)
    if results.slow is None:
        return Routing(results.model_thresholds(promise, scopes), scopes=scopes)
    routing = calibrate_beside_slow(results, promise)
    if not results.slow_alone:
        promise = replace(promise, delta=promise.delta / 2)
    slow = results.slow_thresholds(promise, routing, 1.0 if results.slow_alone else SLOW_SHARE_OF_RISK)
    return structs.replace(routing, slow=slow)


def calibrate_beside_slow(results: HoldoutResults, promise: Promise) -> Routing:
    """The model's thresholds for its part of the promise. It shares `delta` with the slow path."""
    scopes, halved = results.scopes(promise), replace(promise, delta=promise.delta / 2)
    model = Thresholds() if results.slow_alone else results.model_thresholds(halved, scopes, 1 - SLOW_SHARE_OF_RISK)
    return Routing(model, scopes=scopes)


def part_of_limit(limit: Limit, part: float) -> Limit:
    """For one of two systems. Both keep a share of their own answers; a share of the cases they must divide."""
    return limit if limit.is_of_answers else structs.replace(limit, level=limit.level * part)


def _all_limits(promise: Promise, scopes: Scopes, part: float) -> list[Limit]:
    return [part_of_limit(limit, part) for limit in (Limit(promise.kind, promise.level), *scopes.limits)]


def _thresholds(found: Sequence[float]) -> Thresholds:
    return Thresholds() if found[0] == NEVER else Thresholds(found[0], tuple(found[1:]))


def _estimated_routing(results: HoldoutResults, promise: Promise, scopes: Scopes) -> Routing:
    """Where a learned version starts."""
    part = 1.0 if results.slow_carried.overall is None else 1 - SLOW_SHARE_OF_RISK
    overall, *limits = _all_limits(promise, scopes, part)
    threshold = estimated_threshold(replace(promise, level=overall.level), results.held_reviews)
    if threshold is None:
        return Routing(scopes=scopes)
    found = []
    if limits:
        rows = results.bearing(results.tried(results.model).only(results.rows(CALIBRATION)), limits, scopes)
        found = [estimated(limit, record_of(at, rows, rows)) for at, limit in enumerate(limits)]
    return Routing(Thresholds(threshold, tuple(found)), results.slow_carried, scopes)


def estimated_threshold(promise: Promise, held_reviews: Sequence[HeldReview]) -> float | None:
    """Where a learned version starts. It is an estimate, which the controller then corrects."""
    trust = np.array([review.trust if review.trust >= 0 else -np.inf for review in held_reviews])
    weight = np.array([review.stands_for for review in held_reviews], float)
    return threshold_for(promise, 1 - MARGIN, as_labelled(held_reviews), trust, weight)


def as_labelled(held_reviews: Sequence[HeldReview]) -> Labelled:
    rows = [(each.trust, each.wrong, each.weight) for each in held_reviews if each.trust >= 0]
    trust, wrong, weight = np.array(rows, float).reshape(-1, 3).T
    return Labelled(trust, wrong.astype(bool), weight)
