"""The promise with the best net value that a team can staff.

It is chosen on the out-of-fold results of the training rows. No calibration row has a say, so the promise that is then
calibrated on those keeps its guarantee. What a proof costs is part of the choice: each promise is calibrated on
resamples of those results, as large as the calibration set. Measured figures can only veto the choice, in favour of the
promise that the system has.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from solvi_engine.core.questions import Option
from solvi_engine.promise.threshold import ROUND_LEVELS, Promise
from solvi_engine.review.costs import Costs
from solvi_engine.tasks.example_use import CALIBRATION, ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.promises import PromiseTerms, terms_of
from solvi_engine.tasks.task import Task
from solvi_engine.training.calibration import Floats, HoldoutResults, Mask, Predictions, Proposed, calibrate_routing
from solvi_engine.training.outlook import Outlook
from solvi_engine.training.scoping import segmentings_of, supply_of

LEAST_ROWS = 30
GLANCE, RESAMPLES = 2, 12  # for every promise, and for those that lead
MOST_NAMED = 3  # answers that get a limit of their own, the dearest first
LEVELS = tuple(level for level in ROUND_LEVELS if level not in (0.04, 0.06, 0.12, 0.25))
MORE_MISSED = (0.5, 0.6, 0.7, 0.9)  # A small team may be unable to catch most of a hard answer.
WORTH_LOOSENING = 0.005  # of the cost of a review, for each case: a looser promise must gain at least this


@dataclass(frozen=True)
class Recommendation:
    """The promise with the best net value, among those that the team can staff.

    Args:
        best: That promise. Where none that the team can staff saves anything, the one with the best net value of all.
        current: The system's own promise, as its report measured it.
        costs: The costs that it was chosen for.
        cases_a_day: As the costs or the latest weeks say; None if neither does. Each question counts as a case.
        staffed: Whether the team can do its reviews; None unless both rates are known.
        other: If it can, a better promise that needs more reviews. If not, the best found that it can staff.
    """

    best: Outlook
    current: Outlook
    costs: Costs
    cases_a_day: float | None
    staffed: bool | None
    other: Outlook | None

    @property
    def promise(self) -> Promise:
        return self.best.promise

    @property
    def terms(self) -> PromiseTerms:
        """The arguments of `build`, `revise` and `prepare` that make it the promise."""
        return terms_of(self.promise)


class _Dial(NamedTuple):
    """A limit whose level is chosen. Its level may be None, for no limit."""

    part: str  # a field of Promise: "level", "missed" or "wrong"
    answer: Option | None = None


def can_recommend(task: Task[Any], use: ExampleUse) -> bool:
    return bool(task.settings.head) and len(use.held_out) >= LEAST_ROWS and bool((use.roles == CALIBRATION).any())


def recommend(
    task: Task[Any],
    use: ExampleUse,
    examples: Examples,
    costs: Costs,
    cases_a_day: float | None,
    measure: Callable[[Promise], Outlook | None] = lambda promise: None,
) -> Recommendation:
    """It keeps the `delta`, `never_alone` and `segments` of the task's promise. Only segments need the `examples`.

    `measure` gives a promise's figures after calibration, where it can. They replace the forecast.
    """
    own, forecast = task.settings.promise, _Forecaster(task, use, examples, costs).forecast
    known = cases_a_day is not None and costs.reviews_a_day is not None
    room = (costs.reviews_a_day or 0) / (cases_a_day or 1) if known else 1.0

    def rank(each: Outlook, lead: float = 0.0) -> tuple[bool, float]:
        """That the team can staff a promise counts only where it saves something."""
        return each.reviews <= room and each.net > 0, each.net + lead

    found = [_search(forecast, task, costs, 1.0)]
    found += [_search(forecast, task, costs, room)] if found[0].reviews > room else []
    chosen, margin = max(found, key=rank).promise, WORTH_LOOSENING * costs.review
    valued = {each.promise: measure(each.promise) or each for each in (forecast(own, RESAMPLES), *found)}
    best = valued[chosen] if rank(valued[chosen]) > rank(valued[own], margin) else valued[own]
    staffed = best.reviews <= room
    others = [each for each in valued.values() if (each.reviews <= room) != staffed]
    others = [each for each in others if not staffed or each.net > max(best.net + margin, 0)]
    other = max(others, key=lambda each: each.net, default=None)
    return Recommendation(best, valued[own], costs, cases_a_day, staffed if known else None, other)


def _search(forecast: Callable[[Promise, int], Outlook], task: Task[Any], costs: Costs, room: float) -> Outlook:
    """The best promise that is expected to have at most this share of the cases reviewed, or else the nearest."""
    own = task.settings.promise
    dials = [*_dear_limits(costs, task.answers, own), _Dial("level")]

    def merit(each: Outlook) -> tuple[float, float, float]:
        """First that it can be staffed; then, if it gains anything, that it can be proved; then its value."""
        return -ceil(max(each.reviews - room, 0) * 100), each.provable * (each.net > 0), each.net

    def turned(levels: dict[_Dial, float | None], dial: _Dial) -> dict[_Dial, float | None]:
        """With the best level of one dial. Of levels that do about as well, the tightest."""
        tried = [levels | {dial: level} for level in (*LEVELS, *MORE_MISSED * (dial.part == "missed"), None)]
        options = {promise: each for each in tried if (promise := _promise(own, each, task.answers))}
        merits, tested = {promise: merit(forecast(promise, GLANCE)) for promise in options}, set()
        while merits:  # Only the one in the lead is worth all resamples.
            *first, net = max(merits.values())
            close = (*first, net - WORTH_LOOSENING * costs.review)
            if (leader := next(promise for promise in options if merits[promise] >= close)) in tested:
                return options[leader]
            merits[leader] = merit(forecast(leader, RESAMPLES))
            tested.add(leader)
        return levels

    levels: dict[_Dial, float | None] = dict.fromkeys(dials)
    found = [turned(levels, dials[-1])]
    for dial in [*dials, *dials[:-1]] if len(dials) > 1 else ():
        found.append(levels := turned(levels, dial))
    promises = [promise for each in found if (promise := _promise(own, each, task.answers))]
    best, current = max((forecast(promise, RESAMPLES) for promise in promises), key=merit), forecast(own, RESAMPLES)
    # Its own promise stays unless the other is clearly better.
    return current if merit(current) >= (*merit(best)[:2], best.net - WORTH_LOOSENING * costs.review) else best


def _dear_limits(costs: Costs, answers: Sequence[Option], own: Promise) -> list[_Dial]:
    """A limit for each kind of mistake that costs more than the cheapest."""
    named = [
        (prices[str(answer)], _Dial(part, answer))
        for part, prices in (("missed", costs.missed), ("wrong", costs.wrong))
        for answer in answers
        if str(answer) in prices and (part == "missed" or answer not in own.never_alone)
    ]
    cheapest = min((costs.of(truth, given) for truth in answers for given in answers if given != truth), default=0)
    return [dial for cost, dial in sorted(named, key=lambda each: -each[0]) if cost > cheapest][:MOST_NAMED]


def _promise(own: Promise, levels: dict[_Dial, float | None], answers: Sequence[Option]) -> Promise | None:
    """None where these levels let nothing be answered alone. Without limits by answer, the default one stays."""
    missed, wrong = (
        tuple(
            (dial.answer, level)
            for dial, level in levels.items()
            if level and dial.answer is not None and dial.part == part
        )
        for part in ("missed", "wrong")
    )
    if not ((overall := levels[_Dial("level")]) or missed or wrong):
        return None
    default = () if own.missed == () else None
    promise = replace(
        own, kind=own.kind if overall else "max_error", level=overall or 1.0, missed=missed or default, wrong=wrong
    )
    free = (answer for answer in answers if answer not in own.never_alone)
    return promise if overall or any(limit.covers(answer, ()) for answer in free for limit in promise.limits) else None


class _Forecaster:
    def __init__(self, task: Task[Any], use: ExampleUse, examples: Examples, costs: Costs) -> None:
        self._costs, self._spot_checks = costs, task.settings.spot_checks
        labels, given, promise = use.labels[use.held_out], use.held_out_answers, task.settings.promise
        by_number = {row.number: examples.case(row) for row in examples.rows} if promise.segments else {}
        cases = [by_number.get(number, {}) for number in use.numbers[use.held_out].tolist()] if by_number else []
        trust = np.where(np.isin(given, list(task.rare(use))), -np.inf, use.held_out_trust)
        pilot, size = Predictions(trust, given, labels, cases), len(np.unique(use.units[use.roles == CALIBRATION]))
        segmentings = segmentings_of(task.settings, examples)
        legend = task.legend(use)
        shared = {"supply": supply_of(task, use, examples, segmentings), "segmentings": segmentings, "legend": legend}
        wrong, doubt = given != labels, 1 - np.minimum(use.held_out_confidence, 0.9999)
        prices = np.zeros(len(labels))
        named = [*legend.written, None]  # the last is for a miss
        miss = len(legend.written) if legend.of_tags or len(legend.written) in given else None
        prices[wrong] = [costs.of(named[a], named[b]) for a, b in zip(labels[wrong], given[wrong], strict=True)]
        kinds = given if miss is None else np.zeros_like(given)  # these answers are too many to tell apart
        self._mistakes, self._prices = (_smoothed(each, doubt, kinds) for each in (wrong.astype(float), prices))
        draw = np.random.default_rng(task.settings.seed)
        samples = (_resampled(pilot, self._mistakes, size, draw, miss) for _ in range(RESAMPLES))
        self._samples = [_as_results(rows, pilot, named, **shared) for rows in samples]
        self._whole = _as_results(pilot, pilot, named, **shared)
        self._alone = cache(self._answered)

    def forecast(self, promise: Promise, resamples: int) -> Outlook:
        alone = np.array([self._alone(promise, at) for at in range(resamples)])
        reviews = 1 - alone.mean(axis=1) * (1 - self._spot_checks)
        mistakes, cost = (float((alone * each).mean()) for each in (self._mistakes, self._prices))
        net, provable = float(1 - reviews.mean()) * self._costs.review - cost, float(alone.any(axis=1).mean())
        return Outlook(promise, provable, float(alone.mean()), float(reviews.mean()), mistakes, cost, net)

    def _answered(self, promise: Promise, sample: int) -> Mask:
        return self._whole.answered(calibrate_routing(self._samples[sample], promise))[0]


def _resampled(
    pilot: Predictions, chances: Floats, size: int, draw: np.random.Generator, miss: int | None
) -> Predictions:
    """A calibration set as it might turn out. The pilot is only a sample too, so it is itself resampled first."""
    rows = draw.choice(draw.integers(len(chances), size=len(chances)), size)
    sample, slips = pilot.only(rows), draw.random(size) < chances[rows]
    if miss is not None:
        mistaken = np.where(sample.classes == sample.labels, miss, sample.classes)
        return sample._replace(classes=np.where(slips, mistaken, sample.labels))
    labels = sample.classes.copy()
    for answer in np.unique(labels[slips]):  # a mistake is of a kind that this answer has made
        own = slips & (sample.classes == answer)
        labels[own] = draw.choice(pilot.labels[(pilot.classes == answer) & (pilot.labels != answer)], own.sum())
    return sample._replace(labels=labels)


def _smoothed(values: Floats, doubt: Floats, given: Any) -> Floats:
    """Half of each answer's mistakes is spread by the model's doubt, so that no threshold is fitted between two."""
    per_doubt = np.bincount(given, values) / np.maximum(np.bincount(given, doubt), 1e-12)
    return np.asarray((values + doubt * per_doubt[given]) / 2)


def _as_results(
    rows: Predictions, pilot: Predictions, classes: Sequence[Option | None], **shared: Any
) -> HoldoutResults:
    count = len(rows.scores)
    said, none = Proposed([classes[at] for at in rows.classes], rows.classes, rows.scores, pilot), np.zeros(count, bool)
    return HoldoutResults(
        rows.cases or [{}] * count,
        np.full(count, CALIBRATION),
        np.arange(count),
        rows.labels,
        said,
        forced=none,
        rare=none,
        confidence=rows.scores,
        signal=rows.scores,
        bins=[],
        training_is_older=False,
        **shared,
    )
