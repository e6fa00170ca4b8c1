"""Estimates a number from columns that are no text: a robust linear model, and boosted trees on what that leaves."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints
from solvi_engine.heads.fit import fit_trees
from solvi_engine.heads.forest import Forest
from solvi_engine.heads.head import Rows
from solvi_engine.heads.linear import Categories, Linear
from solvi_engine.heads.objectives import OUTLYING, NumberDescent
from solvi_engine.progress import Progress
from solvi_engine.tables.columns import Column

PENALTIES = (0.001, 0.01, 0.1, 1, 10, 100, 1_000)  # of the linear model; leave-one-out errors choose among them
MOST_CELLS = 10_000_000  # of its design that are fitted on, or held at once
FARTHEST = 20.0  # as in `linear.py`; an amount may well be in proportion to a column with a long tail
BANDS = 8  # of the targets, which guide the trees' bins


@dataclass(frozen=True)
class Regression:
    """Both parts have two mirrored outputs, as for two classes. The trees also read the linear model's estimate."""

    linear: Linear
    forest: Forest | None

    @classmethod
    def fit(
        cls,
        columns: Sequence[Column],
        categories: Categories,
        rows: Rows,
        targets: Floats,
        units: Ints,
        rng: np.random.Generator,
        progress: Progress,
    ) -> tuple[Self, Ints, Floats]:
        """Also the positions of the rows that have out-of-fold estimates, and those. Targets spread by about 1."""
        blank = replace(Linear.unfitted(columns, categories, rows, 2), farthest=FARTHEST)
        linear, start = _fit_linear(blank, rows, targets, rng)
        bands = np.searchsorted(np.quantile(targets, np.arange(1, BANDS) / BANDS), targets)
        forest, held, logits = fit_trees(
            columns, rows, bands, units, _mirrored(start), [start], rng, progress, (NumberDescent, targets)
        )
        return cls(linear, forest), held, _difference(logits)

    def predict(self, rows: Rows) -> Floats:
        start = _estimates(self.linear, rows)
        return start + _difference(self.forest.logits(widened(rows, start))) if self.forest else start

    def weights(self, rows: Rows) -> Floats:
        """How far each column raised the estimate, as (rows, columns), in proportion."""
        ones, width = np.ones(len(rows), int), len(rows[0])
        weights = self.linear.weights(rows, ones, width)
        if self.forest:
            weights += self.forest.weights(widened(rows, _estimates(self.linear, rows)), ones, width + 1)[:, :width]
        return weights

    def to_data(self) -> dict[str, Any]:
        """Without the trees and the categories: they hold users' values, and so are stored where erasure looks."""
        return {name: value for name, value in asdict(self.linear).items() if name != "categories"}

    @classmethod
    def from_data(cls, data: dict[str, Any], categories: Categories, forest: Forest | None) -> Self:
        return cls(Linear(categories=categories, **data), forest)


def widened(rows: Rows, *more: Floats) -> Rows:
    """With these as further columns."""
    return [(*row, *own) for row, own in zip(rows, np.column_stack(more).tolist(), strict=True)]


def _fit_linear(blank: Linear, rows: Rows, targets: Floats, rng: np.random.Generator) -> tuple[Linear, Floats]:
    """Ridge regression that is reweighted against outliers, and each row's estimate from a fit without it."""
    from sklearn.linear_model import RidgeCV  # Imported here, so that deciding never waits for it.

    some = rng.permutation(len(rows))[: MOST_CELLS // blank.design(rows[:1]).size]
    design, weights = blank.design([rows[at] for at in some]), np.ones(len(some))
    for _ in range(4):
        ridge = RidgeCV(PENALTIES, fit_intercept=False).fit(design, targets[some], weights)
        inverse = np.linalg.inv((design.T * weights) @ design + ridge.alpha_ * np.eye(design.shape[1]))
        leverage = weights * ((design @ inverse) * design).sum(axis=1)
        misses = (targets[some] - design @ ridge.coef_) / np.maximum(1 - leverage, 0.01)
        weights = np.minimum(1, (OUTLYING * np.median(np.abs(misses)) + 1e-9) / (np.abs(misses) + 1e-9))
    linear = replace(blank, coefficients=_mirrored(ridge.coef_))
    estimates = np.concatenate([_estimates(linear, rows[at : at + len(some)]) for at in range(0, len(rows), len(some))])
    estimates[some] = targets[some] - misses
    return linear, estimates


def _estimates(linear: Linear, rows: Rows) -> Floats:
    return _difference(linear.design(rows) @ linear.coefficients)


def _mirrored(values: Floats) -> Floats:
    return np.column_stack([-values, values]) / 2


def _difference(logits: Floats) -> Floats:
    return np.asarray(logits[:, 1] - logits[:, 0], float)
