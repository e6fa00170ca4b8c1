"""Finds a threshold for each of several limits, so that all hold together with probability 1 - `delta`.

An answer must reach the threshold of every limit that covers it. The *pilot*, results on rows that do not calibrate,
lays out a *path* of such sets of thresholds from strict to loose, on which the limits come under strain together. Each
step is a hypothesis, which passes only if the exact binomial test of every limit does (Berger 1982), so the limits need
not divide `delta`. The fallback procedure (Wiens 2003) bounds the chance that any step passes falsely. This is Learn
then Test (Angelopoulos et al. 2021). `max_risk` uses conformal risk control (Angelopoulos et al. 2022) on that path.

The segments of one column share no row, so each has a path of its own, and they divide `delta` (Šidák 1967).

A threshold is handled as its *place* in a grid: 0 answers nothing, and a higher place answers more. The numbers in the
planning were chosen on development data. They affect how much is answered, and never the validity of the promise.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from solvi_engine.promise.limits import Limit

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

MARGINS = (4, 3, 2, 1.5, 1, 0.5, 0, -0.5, -1, -2, -4)  # in standard errors; the path runs through each
SAFE = 2.0  # the margin from which a limit on answers opens; until then, it has too few answers for a proof
HOPELESS = -1.5  # a margin
NEAR = 0.1  # to the best margin that a limit can have
SMOOTHING = 30  # mistakes of the pilot: until it has about so many, their scores tell more than their count
RUNGS = 0.6 / 2.0 ** np.arange(5)  # shares of the answers at which delta enters, if there are many rows and no labels
LEAST_ALLOWED = 4  # mistakes that the level allows at a rung; a test with fewer is mostly luck
_SIZES = np.geomspace(1, 1e7, 200)


class Bearing(NamedTuple):
    """How rows bear on the limits. Rows that do so alike are of one kind; the tables have a line for each kind."""

    kinds: Ints  # of each row
    covered: Mask  # by limit, as are the next two: `Limit.covers`
    mistaken: Mask  # covered, and `Limit.is_mistake`
    among: Mask  # `Limit.is_among`

    @classmethod
    def overall(cls, wrong: Mask) -> "Bearing":
        """On one limit that covers every answer."""
        every = np.ones((2, 1), bool)
        return cls(wrong.astype(np.int64), every, np.array([[False], [True]]), every)


class Tally(NamedTuple):
    bearing: Bearing
    answered: Floats  # by kind of row and place
    total: Floats  # by kind of row

    @classmethod
    def of(cls, grid: Floats, trust: Floats, bearing: Bearing, weight: Any = None) -> "Tally":
        width = len(grid) + 2  # the last is for rows that no threshold answers
        first = 1 + np.searchsorted(-grid, -trust)
        sums = np.bincount(bearing.kinds * width + first, weight, len(bearing.covered) * width)
        running = sums.astype(float).reshape(-1, width).cumsum(axis=1)
        return cls(bearing, running[:, :-1], running[:, -1])

    def part(self, limits: list[int]) -> "Tally":
        """For these limits, of which all but the first lie in one segment, and for the rows of that segment."""
        kinds, *tables = self.bearing
        own = (self.bearing.covered | self.bearing.among)[:, limits[1:]].any(axis=1)
        return Tally(Bearing(kinds, *(table[own][:, limits] for table in tables)), self.answered[own], self.total[own])

    def alone(self, path: Ints) -> Floats:
        """By step and kind of row."""
        places = np.where(self.bearing.covered, path[:, None, :], self.answered.shape[1] - 1).min(axis=2)
        return np.asarray(self.answered[np.arange(len(self.total)), places])

    def counts(self, limits: Sequence[Limit], path: Ints) -> tuple[Floats, Floats]:
        """By step and limit: the mistakes, and the rows that they are a share of."""
        alone, (_, covered, mistaken, among) = self.alone(path), self.bearing
        return alone @ mistaken, np.where([each.is_of_answers for each in limits], alone @ covered, self.total @ among)


class CalibrationRows(NamedTuple):
    """The calibration rows. Those of one unit are repeats, and count as one."""

    units: Tally  # one row of each unit
    means: Tally  # every row, with each unit weighing 1
    rows: Tally


class Pilot(NamedTuple):
    tally: Tally
    doubt: Tally  # the same rows, each weighing 1 - trust
    labelled: bool = True  # without labels, all limits share one threshold
    older: bool = False  # from an earlier time, and so perhaps easier than the calibration rows


def find_places(limits: Sequence[Limit], delta: float, evidence: CalibrationRows, pilot: Pilot) -> Ints:
    """The place of each limit's threshold. The first limit covers every answer."""
    if len({limit.column for limit in limits[1:]}) != 1 or limits[1].column is None:
        return _along_path(limits, delta, evidence, pilot)
    segments = []
    for value in dict.fromkeys(limit.value for limit in limits[1:]):
        own = [0, *(at for at, limit in enumerate(limits) if at and limit.value == value)]
        # What holds in each segment holds overall, so the first limit needs no test.
        within = [Limit("max_error", 1), *(structs.replace(limits[at], column=None) for at in own[1:])]
        rows = CalibrationRows(*(tally.part(own) for tally in evidence))
        tried = pilot._replace(tally=pilot.tally.part(own), doubt=pilot.doubt.part(own))
        if _Planner(within, delta, tried, rows.units.total.sum()).has_a_chance():  # or it would only waste its part
            segments.append((own, within, rows, tried))
    places = np.zeros(len(limits), np.int64)
    for own, within, rows, tried in segments:
        found = _along_path(within, 1 - (1 - delta) ** (1 / len(segments)), rows, tried)
        places[own[1:]] = np.minimum(found[1:], found[0])
    places[0] = (
        places[[limit.kind == limits[0].kind for limit in limits]].max() if limits[0].level < 1 else places.max()
    )
    return places


def _along_path(limits: Sequence[Limit], delta: float, evidence: CalibrationRows, pilot: Pilot) -> Ints:
    planner = _Planner(limits, delta, pilot, evidence.units.total.sum())
    path = planner.path()
    levels, closed = np.array([each.level for each in limits]), path == 0
    tested, risks = planner.tested, np.array([each.kind == "max_risk" for each in limits])

    # Units of unequal size, and limits without a proof, must also keep their level when the rows are simply counted.
    mistakes, among = evidence.rows.counts(limits, path)
    more = np.array(pilot.tally.counts(limits, path)) * [pilot.labelled and not each.proved for each in limits]
    holds = mistakes + more[0] <= levels * (among + more[1])
    mistakes, among = evidence.means.counts(limits, path)
    holds &= ~risks | closed | (mistakes + 1 <= levels * (among + 1))
    holds = holds.all(axis=1) & (evidence.rows.alone(path).sum(axis=1) > 0)

    mistakes, among = evidence.units.counts(limits, path)
    needed = _p_values(mistakes, among, levels, tested & ~closed).max(axis=1)
    # A test that passes hands its part of delta on to the next; one that fails loses it.
    found, budget = np.zeros(len(limits), np.int64), 0.0
    for step, fresh in enumerate(planner.entries(path).tolist()):
        budget += fresh
        if budget and needed[step] <= budget:
            found = path[step] if holds[step] else found
        else:
            budget = 0.0
    return found


def margin(limit: Limit, delta: float, rows: Any, mistakes: Any) -> Floats:
    """By how many standard errors so many expected `mistakes` among so many `rows` pass the limit's test."""
    if limit.kind == "max_risk" or not limit.proved:
        allowed = limit.level * (rows + 1) - 1 if limit.proved else limit.level * rows
        possible = allowed >= 0
    else:
        allowed = np.interp(rows, _SIZES, _allowed(limit.level, delta))
        possible = (1 - limit.level) ** rows <= delta
    # The square root of a count has a standard error of about a half.
    return np.where(possible, 2 * (np.sqrt(np.maximum(allowed, 0.5) + 0.25) - np.sqrt(mistakes)), -np.inf)


class _Planner:
    """All that is decided without the calibration rows, apart from their number of `units`."""

    def __init__(self, limits: Sequence[Limit], delta: float, pilot: Pilot, units: float) -> None:
        self._limits, self._delta, self._pilot, self._tally = limits, delta, pilot, pilot.tally
        self._units, self._scale = units, units / max(pilot.tally.total.sum(), 1)
        self._last = pilot.tally.answered.shape[1] - 1
        self.tested = np.array([each.proved and each.kind != "max_risk" and each.level < 1 for each in limits])
        self._of_answers = self.tested & [each.is_of_answers for each in limits]
        _, covered, mistaken, _ = pilot.tally.bearing
        self._per_doubt = (pilot.tally.answered[:, -1] @ mistaken + 1) / (pilot.doubt.answered[:, -1] @ covered + 1)

    def has_a_chance(self) -> bool:
        """Whether some limit on answers could pass, if it were the only one."""
        free = np.full(len(self._limits), self._last)
        best = (self._margins_of(at, free).max() for at in np.flatnonzero(self._of_answers).tolist())
        return bool(self._tally.answered.any()) and max(best, default=0) > HOPELESS

    def path(self) -> Ints:
        """By step and limit. No threshold rises from one step to the next."""
        count = len(self._limits)
        if count == 1 or not self._pilot.labelled:
            return np.arange(1, self._last + 1)[:, None].repeat(count, axis=1)
        alone = [self._margins_of(at, np.full(count, self._last)) for at in range(count)]
        knots = [
            np.zeros(count, np.int64),
            *(self._filled(each, alone) for each in MARGINS),
            np.full(count, self._last),
        ]
        stretches, rising = [], np.maximum.accumulate(knots)
        for start, end in pairwise(rising):
            steps = np.linspace(start, end, (end - start).max() + 1)[1:].astype(np.int64)
            opening = self._of_answers & (start == 0) & bool(start.any())  # half open, it would end the path
            steps[:-1, opening] = 0
            stretches.append(steps)
        path = np.concatenate(stretches)
        for _ in range(2):  # closing one limit takes answers from another
            margins = self._margins(path, self._delta)
            ready = np.maximum.accumulate(margins >= np.minimum(margins.max(axis=0), SAFE))
            path[(~ready | (self._tally.counts(self._limits, path)[1] == 0)) & self._of_answers] = 0
        return path

    def entries(self, path: Ints) -> Floats:
        """The part of delta that enters at each step.

        Most enters where it is likeliest to get far. Where there are rows to spare, some enters at stricter steps, in
        case the calibration rows turn out harder than the pilot.
        """
        delta, plan = self._delta, np.zeros(len(path))
        if not self._of_answers.any():  # the other tests only get harder along the path
            plan[0] = delta
            return plan
        answered = self._tally.alone(path).sum(axis=1)
        if not self._pilot.labelled:  # nothing tells how far the path will get
            level = min(limit.level for limit, counts in zip(self._limits, self._of_answers, strict=True) if counts)
            if (allowed := answered[-1] * level) * RUNGS[3] >= LEAST_ALLOWED:
                rungs = RUNGS[allowed * RUNGS >= LEAST_ALLOWED]
                weights = 0.7 ** np.arange(len(rungs))
                np.add.at(plan, np.searchsorted(answered, rungs * answered[-1]), delta * weights / weights.sum())
                return plan
            if allowed < 5 * LEAST_ALLOWED:  # so few rows may prove all the answers together, and no part of them
                plan[-1], delta = 0.25 * delta, 0.75 * delta
        chances = self._chances(path, delta)
        chance, others = (chances[:, some].prod(axis=1) for some in (self._of_answers, ~self._of_answers))
        # From a step, the path gets as far as another if the weakest step between them passes.
        ahead = np.triu(np.ones((len(path), len(path)), bool))
        reach = np.minimum.accumulate(np.where(ahead, chance, 1), axis=1)
        worth = chance * answered + np.triu(reach, 1) @ np.diff(answered, prepend=0)
        best = np.flatnonzero((worth >= 0.995 * worth.max()) & (answered >= min(answered[-1], 1)))
        # Where another limit ends the path first, a part enters safely before that, and a part shortly before.
        main, late = (best[others[best] >= part * others[best].max()][-1] for part in (0.97, 0.6))
        first = min(int(np.argmax(answered > 0)), main)
        if self._pilot.older:
            steps = first + (main - first) * np.array([2, 3, 4]) // 4
            np.add.at(plan, steps, np.array([0.3, 0.3, 0.4]) * delta)
            return plan
        early = first + np.flatnonzero(self._chances(path, delta / 5)[first:main, self._of_answers].prod(axis=1) >= 0.8)
        if len(early):
            plan[early[[0, len(early) // 2]]] = delta / 5
        np.add.at(plan, [main, late], (self._delta - plan.sum()) * np.array([0.65, 0.35]))
        return plan

    def _filled(self, least: float, alone: list[Floats]) -> Ints:
        """The loosest thresholds that leave each limit this margin. The strictest limit is served first."""

        def loosest(at: int, margins: Floats) -> int:
            # A segment waits until it has the margin. Any other limit would close all, so it takes the best it can get.
            wanted = least if self._limits[at].column else max(min(least, margins.max() - NEAR), MARGINS[-1])
            return int(np.flatnonzero(margins >= wanted).max(initial=0))

        places = np.full(len(alone), self._last)
        order = np.argsort([loosest(*each) for each in enumerate(alone)], kind="stable").tolist()
        for at in order + [at for at in order if self._of_answers[at]]:
            places[at] = loosest(at, self._margins_of(at, places)[: places[at] + 1])
        return places

    def _margins_of(self, at: int, places: Ints) -> Floats:
        """Of one limit at each place, while the others stay at theirs."""
        _, covered, mistaken, among = self._tally.bearing
        own = np.flatnonzero(covered[:, at])
        most = np.where(covered[own] & (np.arange(len(places)) != at), places, self._last).min(axis=1)
        alone, doubt = (np.minimum(t.answered[own], t.answered[own, most][:, None]) for t in self._pilot[:2])
        rows = alone.sum(axis=0) if self._limits[at].is_of_answers else self._tally.total @ among[:, at]
        return self._margin(at, self._delta, rows, mistaken[own, at] @ alone, doubt.sum(axis=0))

    def _margins(self, path: Ints, delta: float) -> Floats:
        """By step and limit."""
        mistakes, rows = self._tally.counts(self._limits, path)
        doubt = self._pilot.doubt.alone(path) @ self._tally.bearing.covered
        by_limit = enumerate(zip(rows.T, mistakes.T, doubt.T, strict=True))
        return np.transpose([self._margin(at, delta, *counts) for at, counts in by_limit])

    def _margin(self, at: int, delta: float, rows: Any, mistakes: Floats, doubt: Floats) -> Floats:
        """From the pilot's counts for one limit."""
        limit, share = self._limits[at], rows * self._scale / max(self._units, 1)
        if limit.level >= 1:
            return np.full(len(mistakes), np.inf)
        expected = np.maximum(share * self._units - np.sqrt(self._units * share * np.maximum(1 - share, 0)), 0)
        if not self._pilot.labelled:
            guess = margin(limit, delta, expected, expected * limit.level * share * 0.8)
            return guess if limit.is_of_answers else np.full(len(mistakes), np.inf)
        foreseen = doubt * self._per_doubt[at]
        weight = foreseen / (foreseen + SMOOTHING)
        likely = np.maximum(weight * mistakes + (1 - weight) * foreseen, mistakes - 1.5 * np.sqrt(mistakes))
        # The pilot is a sample too, which widens the spread.
        found = margin(limit, delta, expected, expected * (likely + 0.5) / np.maximum(rows, 1))
        return found / sqrt(1 + self._scale / 2)

    def _chances(self, path: Ints, delta: float) -> Floats:
        """By step and limit: that its test passes."""
        from scipy.special import ndtr

        return np.where(path == 0, 1.0, ndtr(self._margins(path, delta)))


def _p_values(mistakes: Floats, rows: Floats, levels: Floats, tested: Mask) -> Floats:
    from scipy.special import bdtr

    return np.where(tested, bdtr(mistakes, rows.astype(np.int64), levels), 0.0)


@cache
def _allowed(level: float, delta: float) -> Floats:
    """The most mistakes with which each of _SIZES passes the test, not rounded."""
    from scipy.special import bdtrik

    return np.asarray(np.nan_to_num(bdtrik(delta, _SIZES, level)))
