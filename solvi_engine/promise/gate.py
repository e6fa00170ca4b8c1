"""The open-set gate: it follows the share of unfamiliar inputs, without labels, and tightens the threshold to match.

Inputs are taken to be a mixture of familiar ones, like the calibration rows, and strangers, like rows of classes that
the head was fitted without. The state is a fold over the bins of the inputs' familiarity. It uses only additions,
multiplications and divisions of Python floats, so that it comes out the same on every machine.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from solvi_engine.promise.bounds import upper_bound
from solvi_engine.promise.threshold import Floats, Promise, candidate_thresholds, one_row_a_unit, sum_above

SHARES = (0.0, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
CHANGE = 0.001  # the chance, at each input, that the share jumps
AFTER_CHANGE = (0.3, *[0.7 / (len(SHARES) - 1)] * (len(SHARES) - 1))  # and where to
BIN_EDGES = (0.005, 0.015, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6)  # as quantiles of the calibration rows' familiarity
CAUTION = 0.9  # the threshold is set for this quantile of the belief
NEW_CLASS_MARGIN = 1.15  # new classes may pass a threshold this many times as often as left-out ones did
MOST_SHARE = 0.7  # beyond this, left-out classes are too weak a guide to answer anything
FALSE_ALARM_EVERY = 20_000  # inputs, at least, on average
ALARM_SHARE = 0.35  # the share that the flag watches for; anything above about half of it raises the flag in time
MOST_EVIDENCE = 100.0 * FALSE_ALARM_EVERY  # a cap, so that the flag can come down soon


class HeldOutClassScores(Protocol):
    @property
    def trust(self) -> ArrayLike: ...
    @property
    def familiarity(self) -> ArrayLike: ...


class GateState(NamedTuple):
    """Fit for JSON; `GateState(*decoded)` restores it."""

    belief: list[float]  # the probability of each of SHARES
    evidence: float  # the likelihood ratio for a change
    flagged: bool


@dataclass(frozen=True)
class Gate:
    edges: list[float]  # of the bins of familiarity
    ratios: list[list[float]]  # for each bin and each of SHARES: how much likelier the bin is than without strangers
    alarm_ratios: list[float]  # the same for ALARM_SHARE, lowered by what the calibration rows leave uncertain
    thresholds: list[float | None]  # for each of SHARES; None where none keeps the promise

    @classmethod
    def fit(
        cls,
        promise: Promise,
        held_out: HeldOutClassScores,
        trust: ArrayLike,
        familiarity: ArrayLike,
        wrong: ArrayLike,
        units: ArrayLike,
        base_threshold: float,
    ) -> Self:
        """`trust`, `familiarity`, `wrong` and `units` describe the calibration rows, which gave `base_threshold`."""
        chosen = one_row_a_unit(units)
        trust, familiarity, wrong = (np.asarray(each, float)[chosen] for each in (trust, familiarity, wrong))
        quantiles = [share for share in BIN_EDGES if share * len(chosen) >= 5] or [0.5]
        edges = np.unique(np.quantile(familiarity, quantiles, method="midpoint"))
        familiar, unfamiliar = (
            np.bincount(np.searchsorted(edges, np.asarray(each, float)), minlength=len(edges) + 1)
            for each in (familiarity, held_out.familiarity)
        )
        ratio = (unfamiliar + 0.5) / (unfamiliar + 0.5).sum() / ((familiar + 0.5) / (familiar + 0.5).sum())
        # On unchanged inputs the alarm's ratio must average at most 1, even if the calibration rows were on the
        # familiar side by luck. So it is divided by its mean under upper bounds on the share in the low bins.
        alarms = 1 + ALARM_SHARE * (np.maximum.accumulate(ratio[::-1])[::-1] - 1)
        alarms /= np.diff(upper_bound(familiar.cumsum(), len(chosen), 0.1), prepend=0) @ alarms
        thresholds = _thresholds(promise, trust, wrong, np.asarray(held_out.trust, float), base_threshold)
        return cls(edges.tolist(), (1 + np.outer(ratio - 1, SHARES)).tolist(), alarms.tolist(), thresholds)

    def start(self) -> GateState:
        return GateState(_after_change([1.0] + [0.0] * (len(SHARES) - 1), 10 * CHANGE), 1.0, False)

    def step(self, state: GateState, bin: int) -> GateState:
        """The state after one more input, which is then judged under it."""
        return _updated(state, CHANGE, self.ratios[bin], self.alarm_ratios[bin])

    def step_batch(self, state: GateState, bins: Iterable[int]) -> GateState:
        """The state after a set of inputs, whatever their order. All of them are then judged under it."""
        counts = Counter(map(int, bins))
        if not counts:
            return state
        ratios = [_product(of_share, counts) for of_share in zip(*self.ratios, strict=True)]
        alarm, alarm_power = _product(self.alarm_ratios, counts)
        largest = max(power for _, power in ratios)
        return _updated(
            state,
            min(CHANGE * counts.total(), 0.5),
            [math.ldexp(value, power - largest) for value, power in ratios],
            math.ldexp(alarm, min(alarm_power, 200)),
        )

    def threshold(self, state: GateState) -> float:
        """Never below the base threshold; infinite when nothing may be answered alone."""
        threshold = self.thresholds[_cautious(state.belief)]
        return math.inf if threshold is None else threshold

    def share(self, state: GateState) -> float:
        """The estimated share of unfamiliar inputs, beyond those among the calibration rows."""
        return math.fsum(map(mul, state.belief, SHARES))


def _cautious(belief: Sequence[float]) -> int:
    return next(at for at, mass in enumerate(accumulate(belief)) if mass >= CAUTION)


def _after_change(belief: Sequence[float], chance: float) -> list[float]:
    stay = 1 - chance
    return [stay * now + chance * fresh for now, fresh in zip(belief, AFTER_CHANGE, strict=True)]


def _updated(state: GateState, change: float, ratios: Sequence[float], alarm_ratio: float) -> GateState:
    """Bayes' rule for the belief, and Page's CUSUM for the flag, which stays up until the evidence has faded."""
    belief = list(map(mul, _after_change(state.belief, change), ratios))
    total = math.fsum(belief)
    evidence = min(max(state.evidence * alarm_ratio, 1.0), MOST_EVIDENCE)
    flagged = evidence > 1 if state.flagged else evidence >= FALSE_ALARM_EVERY
    return GateState([each / total for each in belief], evidence, flagged)


def _product(ratios: Sequence[float], counts: Counter[int]) -> tuple[float, int]:
    """The product of the counted bins' ratios as (value, power of two), by squaring: `log` differs between machines."""
    value, power = 1.0, 0
    for bit in reversed(range(max(counts.values()).bit_length())):
        factor = math.prod(ratio for at, ratio in enumerate(ratios) if counts[at] >> bit & 1)
        value, shift = math.frexp(value * value * factor)
        power = 2 * power + shift
    return value, power


def _thresholds(promise: Promise, trust: Floats, wrong: Floats, held_out: Floats, base: float) -> list[float | None]:
    """For each share, the lowest threshold at which the mixture keeps the promise, every stranger being wrong."""
    grid = candidate_thresholds(trust)
    grid = np.append(grid[grid > base], base)
    answered = sum_above(grid, trust) / len(trust)
    mistakes = upper_bound(sum_above(grid, trust, wrong), len(trust), 0.5)  # not 0 where few rows saw none
    passing = np.minimum(NEW_CLASS_MARGIN * upper_bound(sum_above(grid, held_out), len(held_out), promise.delta), 1)
    found: list[float | None] = [base]
    for share in SHARES[1:]:
        allowed = promise.level * ((1 - share) * answered + share * passing if promise.kind == "max_error" else 1)
        kept = grid[(1 - share) * mistakes + share * passing <= allowed]
        found.append(float(kept[-1]) if len(kept) and share <= MOST_SHARE else None)
    return found
