"""The open-set gate estimates the share of inputs from new classes, without labels, and raises the threshold.

Inputs are modelled as a mixture of familiar ones, like the calibration rows, and unfamiliar ones, like the rows of
held-out classes. The share of the second kind is the state of a hidden Markov model, tracked by the forward algorithm
(Rabiner 1989) from each input's bin of familiarity. A CUSUM test (Page 1954) raises the flag.

Updates use only additions, multiplications and divisions of Python floats, so the state replays exactly on every
machine.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solvi_engine.promise.bounds import upper_bound
from solvi_engine.promise.threshold import Floats, Promise, candidate_thresholds, one_row_a_unit, sum_above

# The possible shares of new classes. They are denser near 0, where a small step moves the threshold most.
SHARES = (0.0, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
# The chance, at each input, that the share jumps. A higher one reacts sooner but is noisier. This and the next six
# values were chosen on development data.
CHANGE = 0.001
# Where it jumps to: often back to 0, otherwise anywhere.
AFTER_CHANGE = (0.3, *[0.7 / (len(SHARES) - 1)] * (len(SHARES) - 1))
# Quantiles of the calibration rows' familiarity. They are denser at the low end, where new classes fall.
BIN_EDGES = (0.005, 0.015, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6)
CAUTION = 0.9  # The threshold is set for this quantile of the posterior, so uncertainty makes it stricter.
NEW_CLASS_MARGIN = 1.15  # Real new classes may pass a threshold this many times as often as held-out ones did.
# A new class may be the twin of a known one, which no held-out class foretells. So at these shares, at most so many of
# all inputs are answered until reviews show that more is safe.
MOST_ANSWERED = ((0.1, 0.2, 0.4, 0.6), (1.0, 0.31, 0.31, 0.4))
MOST_SHARE = 0.7  # Above this share, held-out classes are too weak a guide to answer anything alone.
# The least mean number of inputs between false flags. It is also the CUSUM's limit on the likelihood ratio (Lorden
# 1971).
FALSE_ALARM_EVERY = 20_000
ALARM_SHARE = 0.35  # The share that the flag detects fastest. Any above about half of it raises the flag eventually.
WANDERING = 0.3  # How far the cautious estimate strays above a share that does not change.
MOST_EVIDENCE = 100.0 * FALSE_ALARM_EVERY  # A cap, so that the flag comes down soon after a long shift ends.


@dataclass(frozen=True, slots=True)
class HeldOutClasses:
    """Some fit rows, as scored by a head that was fitted without their whole class. They stand in for new classes.

    Args:
        trust: The trust of each row.
        familiarity: The familiarity of each row.
    """

    trust: NDArray[np.floating[Any]]
    familiarity: NDArray[np.floating[Any]]


class GateState(NamedTuple):
    """What the gate remembers of a stream. It can be stored as JSON, and `GateState(*decoded)` restores it."""

    belief: list[float]  # The posterior probability of each of SHARES.
    evidence: float  # The CUSUM statistic, as a likelihood ratio.
    flagged: bool


@dataclass(frozen=True)
class Gate:
    """The fixed tables of a gate. The caller keeps its state, which `start` and `step` return."""

    edges: list[float]  # The edges of the bins of familiarity.
    ratios: list[list[float]]  # For each bin and each of SHARES, the likelihood ratio against a share of 0.
    alarm_ratios: list[float]  # The same for ALARM_SHARE, lowered for the sampling error of the calibration rows.
    thresholds: list[float | None]  # One for each of SHARES, or None where no threshold keeps the promise.

    @classmethod
    def fit(
        cls,
        promise: Promise,
        held_out: HeldOutClasses,
        trust: ArrayLike,
        familiarity: ArrayLike,
        wrong: ArrayLike,
        units: ArrayLike,
        base_threshold: float,
    ) -> Self:
        """Fit a gate from the scores of held-out classes and of the calibration rows.

        `trust`, `familiarity`, `wrong` and `units` describe the calibration rows, which gave `base_threshold`.
        """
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
        """The state before any input: almost certain that there are no new classes."""
        return GateState(_after_change([1.0] + [0.0] * (len(SHARES) - 1), 10 * CHANGE), 1.0, False)

    def step(self, state: GateState, bin: int) -> GateState:
        """The state after one more input. That input is then decided under the new state."""
        return _updated(state, CHANGE, self.ratios[bin], self.alarm_ratios[bin])

    def step_batch(self, state: GateState, bins: Iterable[int]) -> GateState:
        """The state after a set of inputs, whatever their order. All of them are then decided under the new state."""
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
        """The threshold in this state. It is never below the base one, and infinite if nothing may be answered."""
        threshold = self.thresholds[_cautious(state.belief)]
        return math.inf if threshold is None else threshold

    def beyond(self, state: GateState, vouched: float) -> float:
        """The threshold for those unfamiliar inputs that exceed the share that reviews have `vouched` for.

        It is minus infinity while the excess is within the estimate's own wandering.
        """
        excess = SHARES[_cautious(state.belief)] - vouched
        if excess <= min(WANDERING, 0.05 + vouched):
            return -math.inf
        threshold = self.thresholds[bisect_left(SHARES, excess)]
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
    """The product of the counted bins' ratios, as (value, power of two) so that it cannot overflow.

    It uses repeated squaring and no logarithms, because `log` rounds differently on different machines.
    """
    value, power = 1.0, 0
    for bit in reversed(range(max(counts.values()).bit_length())):
        factor = math.prod(ratio for at, ratio in enumerate(ratios) if counts[at] >> bit & 1)
        value, shift = math.frexp(value * value * factor)
        power = 2 * power + shift
    return value, power


def _thresholds(promise: Promise, trust: Floats, wrong: Floats, held_out: Floats, base: float) -> list[float | None]:
    """For each share, the lowest threshold that keeps the promise if all answers to new classes are wrong."""
    grid = candidate_thresholds(trust)
    grid = np.append(grid[grid > base], base)
    answered = sum_above(grid, trust) / len(trust)
    # Unlike the observed rate, this is above 0 even if no row was wrong.
    mistakes = upper_bound(sum_above(grid, trust, wrong), len(trust), 0.5)
    passing = np.minimum(NEW_CLASS_MARGIN * upper_bound(sum_above(grid, held_out), len(held_out), promise.delta), 1)
    found: list[float | None] = [base]
    for share in SHARES[1:]:
        allowed = promise.level * ((1 - share) * answered + share * passing if promise.kind == "max_error" else 1)
        capped = (1 - share) * answered <= np.interp(share, *MOST_ANSWERED)
        kept = grid[((1 - share) * mistakes + share * passing <= allowed) & capped]
        found.append(float(kept[-1]) if len(kept) and share <= MOST_SHARE else None)
    return found
