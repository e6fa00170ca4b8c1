"""How often an answer is wrong at each level of trust, from labelled cases that were scored before their label came.

The chance of a mistake is modelled as a floor, plus a logistic function of the trust's log odds. The floor is what lets
a model be sure and wrong. The posterior is worked out on a grid, so there is no fit that could fail to converge. Who is
labelled depends only on the trust and on blind draws, so hand-overs and spot checks count alike.

This is an estimate under a model, and no proof. The account of mistakes checks it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.promise.threshold import Floats, Promise, candidate_thresholds, sum_above

_ODDS = np.linspace(-5, 9, 57)  # The log odds of trust at which the curve is worked out.
_FLOORS = {0.0: 0.78, 0.005: 0.06, 0.015: 0.05, 0.03: 0.035, 0.06: 0.03, 0.12: 0.02, 0.25: 0.015, 0.5: 0.01}  # priors
SHIFTS, SLOPES = (0.6, 1.2), (0.2, 0.35)  # their prior spreads: toward fewer mistakes, and toward more
RUN, LEAST_RUNS = 100, 5  # labels in a row, and such runs, from which bursts are measured
# Standard deviations that are added to the curve, by the number of labels. So where labels are few, less is answered,
# and that brings the labels.
CAUTION = ((80, 300), (0.3, 0.15))
WORST_CHANCE = 0.45  # An answer that is wrong more often uses much of the allowance, and saves little work.
LEAST_SHARE = 0.03  # A threshold that answers less than this rests on too few cases.


class Labelled(NamedTuple):
    """Scored cases whose truth is known. A weight of 1 is a full, fresh case."""

    trust: Floats
    wrong: NDArray[np.bool_]
    weight: Floats


def mistake_chances(labelled: Labelled, trust: Floats, caution: float = 0.0) -> Floats:
    """The posterior chance of a mistake at each `trust`, raised by `caution` times its standard deviation."""
    prior, chances, if_wrong, if_right = _curves()
    places = np.searchsorted((_ODDS[1:] + _ODDS[:-1]) / 2, log_odds(labelled.trust))
    wrong, right = (
        np.bincount(places, labelled.weight * each, len(_ODDS)) for each in (labelled.wrong, ~labelled.wrong)
    )
    belief = prior + if_wrong @ wrong + if_right @ right
    belief = np.exp(belief - belief.max())
    likely = belief > 1e-9
    belief, chances = belief[likely] / belief[likely].sum(), chances[likely]
    mean = belief @ chances
    spread = np.sqrt(np.maximum(belief @ chances**2 - mean**2, 0))
    return np.asarray(np.interp(log_odds(trust), _ODDS, mean + caution * spread))


def burstiness(labelled: Labelled) -> float | None:
    """How much more the mistakes vary from run to run than the curve explains: 1 if not at all. None for few labels."""
    if len(labelled.trust) < RUN * LEAST_RUNS:
        return None
    start = len(labelled.trust) % RUN
    chances = mistake_chances(labelled, labelled.trust[start:])
    surprises = (labelled.wrong[start:] - chances).reshape(-1, RUN).sum(axis=1)
    return float(surprises @ surprises / (chances @ (1 - chances)))


def threshold_for(
    promise: Promise, aim: float, labelled: Labelled, trust: Floats, weight: Floats | None = None
) -> float | None:
    """The lowest threshold that is expected to use `aim` times the promise's level, or None.

    `trust` is that of cases like the coming ones, with minus infinity for one that is never answered alone. With
    `weight`, each stands for so many.
    """
    if not np.isfinite(trust).any():
        return None
    weight = np.ones(len(trust)) if weight is None else weight
    grid = candidate_thresholds(trust, steps=200)
    chances = mistake_chances(labelled, trust, float(np.interp(len(labelled.trust), *CAUTION)))
    answered, mistakes = (sum_above(grid, trust, weight * each) for each in (1, chances))
    allowed = aim * promise.level * (answered if promise.kind == "max_error" else weight.sum())
    worthwhile = sum_above(grid, trust, np.where(chances > max(WORST_CHANCE, 2 * promise.level), 1.0, 0.0)) == 0
    kept = grid[worthwhile & (mistakes <= allowed) & (answered >= LEAST_SHARE * weight[np.isfinite(trust)].sum())]
    return float(kept[-1]) if len(kept) else None


def log_odds(trust: Floats) -> Floats:
    trust = trust.clip(1e-6, 1 - 1e-6)
    return np.asarray(np.log(trust / (1 - trust)))


@cache
def _curves() -> tuple[Floats, Floats, Floats, Floats]:
    """For each curve: its log prior, and at each of _ODDS the chance of a mistake and the log of both outcomes."""
    axes = np.linspace(-4, 4, 61), np.linspace(0.2, 1.8, 9), list(_FLOORS)
    shift, slope, floor = (axis.reshape(-1, 1) for axis in np.meshgrid(*axes, indexing="ij"))
    chances = floor + (1 - floor) / (1 + np.exp(slope * _ODDS - shift))
    # The prior is centred on a trust that is the true chance of being right. A few labels can show that the model is
    # worse than it says, and it takes many to show that it is better.
    off = shift / np.where(shift < 0, *SHIFTS), (slope - 1) / np.where(slope > 1, *SLOPES)
    prior = -0.5 * (off[0] ** 2 + off[1] ** 2) + np.log(np.vectorize(_FLOORS.get)(floor))
    return prior.ravel(), chances, np.log(chances), np.log1p(-chances)
