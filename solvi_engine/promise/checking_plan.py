"""Plans the cheapest checks that are expected to end in a certificate. A poor plan costs labels, and never validity.

Rows are grouped by their `risk`: the estimated chance that the machine's label is wrong. The riskiest go to people for
certain. The others are drawn, about in proportion to the square root of their risk.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from solvi_engine.promise.certificate import Floats, penalty

_STAKES = np.geomspace(2e-4, 1.2, 36)[:, None, None]
# Each stake needs a least chance. Staying a quarter above it limits the harm that one unexpected mistake does.
_LEAST = 1 - np.exp(-1.25 * _STAKES)
_CHANCES = _LEAST ** np.linspace(1, 0, 40)  # (stakes, 1, choices); the last choice is certainty
_PENALTIES = penalty(_CHANCES, _STAKES)


class Goal(NamedTuple):
    """The wrong labels that may be left: a `fixed` number, and a `share` of the rows that the machine labels."""

    fixed: float
    share: float

    def allowed(self, machine: ArrayLike) -> Floats:
        return self.fixed + self.share * np.asarray(machine, float)


class Plan(NamedTuple):
    stake: float
    chances: Floats  # for each group
    labels: float  # how many it is expected to take

    def part(self, share: float) -> tuple[float, Floats]:
        """The stake and the chances of a round that does this share of the drawing."""
        return share * self.stake, 1 - (1 - self.chances) ** share


def plan_checks(sizes: Floats, risks: Floats, goal: Goal, numerator: float, staked: float = 0.0) -> Plan:
    """The plan for groups of unchecked rows, when the bound so far is `numerator / staked`.

    For each stake, bisection finds the highest price of a label at which the best chances still meet the goal.
    """
    costs = risks[:, None] * _CHANCES * (_PENALTIES - staked)  # to the numerator, for one row
    stakes, total = _STAKES[:, 0, 0], sizes.sum()
    low, high = np.full(len(stakes), -16.0), np.full(len(stakes), 4.0)
    best = _without_drawing(sizes, risks, goal, numerator, staked)
    for _ in range(13):
        middle = (low + high) / 2
        choice = (costs + np.exp(middle)[:, None, None] * _CHANCES).argmin(axis=2)[..., None]
        chances = np.take_along_axis(_CHANCES, choice, 2)[..., 0]
        labels, added = chances @ sizes, np.take_along_axis(costs, choice, 2)[..., 0] @ sizes
        enough = numerator + added <= (staked + stakes) * goal.allowed(total - labels)
        if enough.any() and labels[at := np.where(enough, labels, np.inf).argmin()] < best.labels:
            best = Plan(float(stakes[at]), chances[at], float(labels[at]))
        low, high = np.where(enough, middle, low), np.where(enough, high, middle)
    return best


def _without_drawing(sizes: Floats, risks: Floats, goal: Goal, numerator: float, staked: float) -> Plan:
    """Hand the riskiest groups over, until the bound so far is enough or no more rows are left than may be wrong."""
    order = np.argsort(-risks, kind="stable")
    labels, found = (np.append(0, np.cumsum(each[order])) for each in (sizes, sizes * risks))
    left = labels[-1] - labels
    bound = np.minimum(numerator / staked - found, left) if staked else left
    count = int(np.argmax(bound <= goal.allowed(left)))
    return Plan(0.0, (np.argsort(order) < count).astype(float), float(labels[count]))


def recalibrated(doubts: Floats, seen: Floats, wrong: ArrayLike, spread: float) -> Floats:
    """The risks for these `doubts`, which are log odds of being wrong, once those `seen` have been checked.

    It is a logistic regression whose prior says that the doubts are right as they are, give or take `spread` on the
    intercept and a third of that on the slope. scikit-learn's has no such centre.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    centre = float(doubts.mean()) if len(doubts) else 0.0
    shifts = np.array([spread, spread / 3])
    design = np.column_stack([np.ones(len(seen)), seen - centre]) * shifts

    def loss(moves: Floats) -> tuple[float, Floats]:
        logits = seen + design @ moves
        value = np.logaddexp(0, logits).sum() - logits @ wrong + moves @ moves / 2
        return value, (expit(logits) - wrong) @ design + moves

    shift, tilt = minimize(loss, np.zeros(2), jac=True, bounds=[(None, None), (-2.7 / spread, None)]).x * shifts
    return np.asarray(expit(doubts + shift + tilt * (doubts - centre)))
