"""Turns another model's sureness, on any scale, into a trust that reads as the chance of being right.

The curve rises strictly, so it never changes which cases come before which. A threshold that is found from that order
is the same with or without it, which is why the labels that shape it can still calibrate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

KNOTS = 200
LEAST_SLOPE = 0.05  # on the ranks, so that the curve rises even where the labels say that it should not
MOST_SURENESS = 7.0  # in log-odds; beyond this, only the rank counts
SUREST = 0.9995  # a trust stays within this of 0 and 1, where rounding cannot make cases equal


class TrustCurve(NamedTuple):
    sureness: list[float]
    logits: list[float]

    def __call__(self, sureness: ArrayLike) -> Floats:
        """The log-odds of being right."""
        return np.asarray(np.interp(np.asarray(sureness, float), self.sureness, self.logits))


def fit_curve(sureness: Floats, right: NDArray[np.bool_]) -> TrustCurve:
    """A logistic regression on the sureness and on its rank, whose slopes cannot be negative."""
    from scipy.optimize import minimize

    ordered = np.sort(sureness)
    knots = np.unique(np.quantile(ordered, np.linspace(0, 1, KNOTS + 1), method="nearest"))
    ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right") + 1) / (2 * len(ordered) + 2)
    at_knots = np.column_stack([np.log(ranks / (1 - ranks)), knots.clip(-MOST_SURENESS, MOST_SURENESS)])
    design = np.column_stack([*(np.interp(sureness, knots, column) for column in at_knots.T), np.ones(len(sureness))])
    penalty = np.array([1.0, 1.0, 0.05])

    def loss(weights: Floats) -> tuple[float, Floats]:
        logits = design @ weights
        value = (np.logaddexp(0, logits) - right * logits).sum() + penalty @ weights**2 / 2
        return float(value), design.T @ (chance(logits) - right) + penalty * weights

    bounds = [(LEAST_SLOPE, None), (0, None), (None, None)]
    weights = minimize(loss, np.array([0.5, 0.5, 0.0]), jac=True, method="L-BFGS-B", bounds=bounds).x
    return TrustCurve(knots.tolist(), (at_knots @ weights[:2] + weights[2]).round(8).tolist())


def chance(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def trust_of(logits: Floats) -> Floats:
    return np.asarray(0.5 + (2 * SUREST - 1) * (chance(logits) - 0.5))
