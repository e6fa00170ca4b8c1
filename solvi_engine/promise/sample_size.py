"""Plans the sample that certifies a file for the fewest labels. A poor plan costs labels, and never validity.

A row's *risk* is the estimated chance that the machine's label is wrong. They come as (scenarios, rows), since
they are uncertain: a plan is to do well on average over the scenarios. The surest rows come first.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import betainc, betaincinv, expit, pdtr
from scipy.stats import nbinom

from solvi_engine.promise.certificate import Design, Tolerance

Floats = NDArray[np.floating[Any]]

# The mistakes that a sample may hold and still pass whole. With fewer, one surprise would undo it.
_TOLERATED = np.unique(np.geomspace(5, 300, 30).astype(int))
_CUTS = np.linspace(0.01, 1, 100)
SCENARIOS = 7


class SamplePlan(NamedTuple):
    design: Design  # with no sample, where it is cheapest that people label the rest
    labels: float  # expected from people: the sample, and the rows beyond the cut


def plan_sample(risks: Floats, goal: Tolerance, delta: float) -> SamplePlan:
    """The negative binomial and Poisson distributions stand in for the test's own, which is far slower."""
    rows = risks.shape[1]
    free = min(int(goal.fixed), rows)  # So many rows may all be wrong.
    unsampled = SamplePlan(Design(rows, 0, 0, goal, delta), rows - free)
    rates: Floats = np.zeros(len(_TOLERATED))
    for _ in range(8):  # A larger sample leaves the machine fewer rows, and so fewer mistakes.
        rates = 1 - betaincinv(goal.allowed(rows * (1 - rates)) + 1, _TOLERATED + 1, delta)
    sizes = np.ceil(rates * rows)[:, None]
    if not (sizes := sizes[sizes[:, 0] < rows - free]).size:
        return unsampled
    cuts, rate = np.ceil(_CUTS * rows).astype(int), sizes / rows
    allowed = goal.allowed(cuts - sizes) + 1
    quantiles = nbinom.ppf(delta, allowed, 1 - rate)
    limits = quantiles - (betainc(allowed, quantiles + 1, 1 - rate) > delta)
    expected = rate * np.cumsum(risks, axis=1)[:, None, cuts - 1]
    passes = np.where(limits >= 0, pdtr(np.maximum(limits, 0), expected), 0)  # (scenarios, sizes, cuts)
    # For each start: the share of the rows that the cut is expected to cover. A number of mistakes needs no start.
    firsts = np.arange(0, len(cuts) if goal.share else 1, 3)
    covered = np.array([at * passes[..., at] + np.minimum.accumulate(passes[..., at:], 2).sum(2) for at in firsts])
    covered = covered.mean(axis=1) / len(cuts)
    starts, labels = firsts[covered.argmax(axis=0)], rows - (1 - rate[:, 0]) * rows * covered.max(axis=0)
    if labels[best := labels.argmin()] >= unsampled.labels:
        return unsampled
    start = int(cuts[starts[best]]) if goal.share else 0
    return SamplePlan(Design(rows, int(sizes[best, 0]), start, goal, delta), float(labels[best]))


def fit_risks(doubts: Floats, seen: Floats, wrong: Floats, foreign: bool) -> Floats:
    """The risks of rows with these `doubts`, given which of the rows with the doubts `seen` were wrong.

    A doubt is the machine's own log odds of a mistake. This is a logistic regression that rises with the doubt, and
    whose prior takes the doubts nearly at their word; scikit-learn's can do neither. It gives way sooner for a
    `foreign` model, of whose scale nothing is known. The scenarios are quantiles of a Laplace approximation.
    """

    def design(values: Floats) -> Floats:
        values = values.clip(-7, 3)
        return np.column_stack([np.ones(len(values)), values, expit(values)])

    known, centre, spread = (
        design(seen),
        np.array([0, 0.75, 0]),
        np.array([4, 1.5, 10] if foreign else [0.35, 0.1, 0.75]),
    )

    def loss(slopes: Floats) -> tuple[float, Floats]:
        logits, moved = known @ slopes, (slopes - centre) / spread
        value = np.logaddexp(0, logits).sum() - logits @ wrong + moved @ moved / 2
        return value, (expit(logits) - wrong) @ known + moved / spread

    best = minimize(loss, centre, jac=True, bounds=[(None, None), (0, None), (0, None)]).x
    fitted = expit(known @ best)
    precision = (known.T * fitted * (1 - fitted)) @ known + np.diag(1 / spread**2)
    drawn = np.random.default_rng(0).multivariate_normal(best, np.linalg.inv(precision), 600)
    drawn = np.vstack([best, drawn[(drawn[:, 1:] >= 0).all(axis=1)]])
    totals = expit(drawn @ design(np.quantile(doubts.clip(-7, 3), np.linspace(0, 1, 40))).T).sum(axis=1)
    chosen = np.argsort(totals)[((np.arange(SCENARIOS) + 0.5) / SCENARIOS * len(drawn)).astype(int)]
    return np.asarray(expit(drawn[chosen] @ design(doubts).T))
