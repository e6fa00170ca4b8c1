"""Finds the threshold on trust that keeps a promise, and gives advice when there is none.

`max_error` uses Learn then Test (Angelopoulos et al. 2021): each candidate threshold is a hypothesis with an exact
binomial test, and the fallback procedure (Wiens 2003) bounds the chance that any test passes falsely. `max_risk` uses
conformal risk control (Angelopoulos et al. 2022).

Rows that share a unit are repeats, and count as one piece of evidence. The promise is therefore proved for a row drawn
from a new unit, with every unit weighing the same. Where units differ in size, a threshold must also keep the level
when the calibration rows are simply counted; that part is a check, not a proof.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solvi_engine.promise.bounds import upper_bound

Floats = NDArray[np.float64]

GRID_STEPS = 400  # One step is a quarter of a percent of the rows, so a finer grid would gain little.
SMALLEST_GAP = 2e-6  # Scores closer than this count as tied, because rounding could swap them.
# The levels that advice may suggest. They are round because people read them.
ROUND_LEVELS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3, 0.4)


@dataclass(frozen=True, slots=True)
class Promise:
    """A limit on the mistakes that a system makes when it answers alone.

    Args:
        kind: `max_error` limits the share of wrong answers among those given alone. `max_risk` limits the expected
            share of all inputs that is answered alone and wrong.
        level: The limit, between 0 and 1.
        delta: For `max_error`, the chance that an unlucky calibration set leaves the true error above `level`.
    """

    kind: Literal["max_error", "max_risk"]
    level: float
    delta: float = 0.1

    def __post_init__(self) -> None:
        if self.kind not in ("max_error", "max_risk"):
            raise ValueError(f"A promise is max_error or max_risk, not {self.kind!r}.")
        for name, value in ((self.kind, self.level), ("delta", self.delta)):
            if not 0 < value < 1:
                raise ValueError(f"{name} must lie between 0 and 1, such as 0.05, not {value}.")


@dataclass(frozen=True, slots=True)
class Advice:
    """What would turn a refused promise into one that can be made."""

    more_examples: int | None  # Further calibration rows that would probably suffice; None if no number would.
    looser_level: float | None  # A round level that these rows support.


def calibrate(
    promise: Promise,
    trust: ArrayLike,
    wrong: ArrayLike,
    units: ArrayLike,
    grid_trust: ArrayLike,
    grid_wrong: ArrayLike | None = None,
    older: bool = False,
) -> float | None:
    """Return the threshold, or None if the promise cannot be made. A case is answered alone if `trust >= threshold`.

    Args:
        promise: The promise to keep.
        trust: The trust of each calibration row, from 0 to 1, or -inf for a row that is never answered alone.
        wrong: Whether the answer to each calibration row is wrong.
        units: The unit of each calibration row.
        grid_trust: The out-of-fold trust of fit rows. It fixes the thresholds to test, which must not depend on the
            calibration rows.
        grid_wrong: Whether each of those out-of-fold answers is wrong. It decides where `delta` is spent.
        older: Whether the fit rows come from an earlier time, and so may be easier than the calibration rows.
    """
    trust, wrong, units = np.asarray(trust, float), np.asarray(wrong, float), np.asarray(units)
    if not np.isfinite(trust).any():
        return None
    if promise.kind == "max_risk":
        return _control_risk(promise.level, trust, wrong, units)

    chosen = one_row_a_unit(units)
    if not np.size(grid_trust):  # Without fit rows, the ranks of these rows set the grid.
        grid_trust, grid_wrong, older = trust, None, False
    grid_trust = np.asarray(grid_trust, float)
    grid = candidate_thresholds(grid_trust)
    answered = sum_above(grid, trust[chosen])
    mistakes = sum_above(grid, trust[chosen], wrong[chosen])
    holds_by_row = sum_above(grid, trust, wrong) <= promise.level * sum_above(grid, trust)
    # The fallback procedure: a test that passes hands its part of delta on to the next; one that fails loses it.
    threshold, budget = None, 0.0
    for step, fresh in enumerate(_plan(promise, grid, len(chosen), grid_trust, grid_wrong, older)):
        budget += fresh
        if budget and upper_bound(mistakes[step], answered[step], budget) <= promise.level:
            threshold = float(grid[step]) if holds_by_row[step] else threshold
        else:
            budget = 0.0
    return threshold


def advise(
    promise: Promise,
    trust: ArrayLike,
    wrong: ArrayLike,
    units: ArrayLike,
    grid_trust: ArrayLike,
    grid_wrong: ArrayLike | None = None,
    older: bool = False,
) -> Advice:
    """What would let a refused promise be made. Takes the arguments of `calibrate`."""
    supported = (
        level
        for level in ROUND_LEVELS
        if level > promise.level
        and calibrate(replace(promise, level=level), trust, wrong, units, grid_trust, grid_wrong, older) is not None
    )
    looser = next(supported, None)
    rows, evidence = np.size(units), len(np.unique(units))
    if grid_wrong is not None:  # Advice is only an estimate, so it may use the fit rows too.
        trust, wrong = np.append(trust, grid_trust), np.append(wrong, grid_wrong)
    needed = _units_needed(promise, np.asarray(trust, float), np.asarray(wrong, float))
    more = None
    if needed is not None and rows:
        # These rows did not suffice, whatever the estimate says, so advise at least half as many again.
        more = int(np.ceil(max(needed - evidence, evidence / 2) * rows / evidence / 10)) * 10
    return Advice(more, looser)


def candidate_thresholds(trust: Floats, steps: int = GRID_STEPS) -> Floats:
    """Thresholds from strict to loose, at even steps of the share answered. The last one accepts every row.

    Each lies inside a gap between two scores, so rounding errors rarely move a row across it.
    """
    scores = np.sort(trust[np.isfinite(trust)])[::-1]
    gaps = np.flatnonzero(scores[:-1] - scores[1:] > SMALLEST_GAP)
    if len(gaps) > steps:
        nearest = np.searchsorted(gaps, np.linspace(0, len(scores), steps))
        gaps = gaps[np.unique(nearest.clip(max=len(gaps) - 1))]
    return np.append(_between(scores[gaps + 1], scores[gaps]), scores.min(initial=0.0))


def sum_above(thresholds: Floats, trust: Floats, values: Floats | None = None) -> Floats:
    """For each threshold, the sum of `values` (or the count) over the rows with `trust >= threshold`."""
    order = np.argsort(-trust, kind="stable")
    reached = np.searchsorted(-trust[order], -thresholds, side="right")
    return reached.astype(float) if values is None else np.append(0.0, np.cumsum(values[order]))[reached]


def one_row_a_unit(units: ArrayLike) -> NDArray[np.intp]:
    """Pick a random row of each unit. Taking the first would follow the file's order, which may follow the label."""
    units = np.asarray(units)
    shuffled = np.random.default_rng(0).permutation(len(units))
    return shuffled[np.unique(units[shuffled], return_index=True)[1]]


def _between(low: Floats, high: Floats) -> Floats:
    return low + (high - low) * 0.4859  # Not the exact middle, which evenly spaced scores could hit.


def _control_risk(level: float, trust: Floats, wrong: Floats, units: NDArray[np.generic]) -> float | None:
    """Conformal risk control (Angelopoulos et al. 2022), where a unit's loss is the mean over its rows."""
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    grid = candidate_thresholds(trust, steps=len(trust))
    by_unit = (sum_above(grid, trust, wrong / sizes[unit]) + 1) / (len(sizes) + 1)
    by_row = sum_above(grid, trust, wrong) / len(trust)
    kept = grid[np.maximum(by_unit, by_row) <= level]
    return float(kept[-1]) if len(kept) else None


def _plan(
    promise: Promise, grid: Floats, units: int, grid_trust: Floats, grid_wrong: ArrayLike | None, older: bool
) -> Floats:
    """The part of delta that enters at each step of the grid, decided without the calibration rows.

    Most enters where the fit rows say that a test is likeliest to pass. Where there are rows to spare, some enters at
    stricter steps, in case the calibration rows turn out harder than the fit rows. The proportions were chosen on
    development data. They affect how much is answered, and never the validity of the promise.
    """
    seen = sum_above(grid, grid_trust)
    share = seen / len(grid_trust) if len(grid_trust) else np.ones(1)
    if grid_wrong is None:
        error = promise.level * share * 0.8
    else:
        error = upper_bound(sum_above(grid, grid_trust, np.asarray(grid_wrong, float)), seen, 0.3)
    answered = np.maximum(share * units - np.sqrt(units * share * (1 - share)), 0).astype(int)
    chance = _chance_to_pass(promise, answered, error)
    main = np.flatnonzero(chance >= 0.995 * chance.max())[-1]
    plan = np.zeros(len(grid))
    if older:
        np.add.at(plan, [main // 2, main * 3 // 4, main], np.array([0.3, 0.3, 0.4]) * promise.delta)
        return plan
    spare = replace(promise, delta=promise.delta / 5)
    early = np.flatnonzero(_chance_to_pass(spare, answered, error)[:main] >= 0.8)
    if len(early):
        plan[early[[0, len(early) // 2]]] = spare.delta
    plan[main] = promise.delta - plan.sum()
    return plan


def _chance_to_pass(promise: Promise, answered: NDArray[np.int64], error: Floats) -> Floats:
    """The probability that so many answers, wrong at the rate `error`, prove the promise."""
    from scipy.special import bdtr, bdtrik

    allowed = np.floor(np.nan_to_num(bdtrik(promise.delta, answered, promise.level)))
    possible = (1 - promise.level) ** answered <= promise.delta
    return np.where(possible, bdtr(allowed, answered, error), 0.0)


def _units_needed(promise: Promise, trust: Floats, wrong: Floats) -> float | None:
    """Estimate how many calibration units would prove the promise, with the customary power of 80%."""
    if not np.isfinite(trust).any():
        return None
    grid = candidate_thresholds(trust, steps=20)
    answered, mistakes = sum_above(grid, trust), sum_above(grid, trust, wrong)
    # A few lucky rows at the top say nothing about the error there.
    telling = answered >= min(max(0.05 * len(trust), 30), answered[-1])
    share, error = answered[telling] / len(trust), (mistakes[telling] + 0.25) / (answered[telling] + 0.25)
    sizes = np.geomspace(10, 1e6, 120).astype(np.int64)[:, None]
    if promise.kind == "max_risk":
        enough = (sizes * share * error + 1) / (sizes + 1) <= promise.level
    else:
        enough = _chance_to_pass(promise, (sizes * share).astype(np.int64), error) >= 0.8
    found = np.flatnonzero(enough.any(axis=1))
    return float(sizes[found[0], 0]) if len(found) else None
