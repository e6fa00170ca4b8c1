"""A small linear model of a table's latest rows. It follows a drifting boundary sooner than trees can."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints, softmax
from solvi_engine.heads.logistic import INTERCEPT_SCALE, fit_logistic
from solvi_engine.tables.columns import Column, Value

HALF_LIFE = 200  # rows. It was chosen on development data.
FARTHEST = 4.0  # standard deviations; a value beyond counts as that far
Categories = Sequence[tuple[int, str]]  # those with a coefficient: a column's place, and one of its values


@dataclass(frozen=True)
class Linear:
    numbers: list[int]  # the places of the number columns
    centre: Floats
    spread: Floats
    categories: Categories
    coefficients: Floats  # (the numbers, the categories and the intercept; classes)

    @classmethod
    def fit(
        cls,
        columns: Sequence[Column],
        categories: Categories,
        rows: Sequence[Sequence[Value]],
        labels: Ints,
        classes: int,
    ) -> Self:
        """The rows come oldest first, and the later ones weigh more."""
        numbers = [at for at, c in enumerate(columns) if c.kind == "number" and any(r[at] is not None for r in rows)]
        low, centre, high = np.nanquantile(_numbers(rows, numbers), [0.1, 0.5, 0.9], axis=0).reshape(3, -1)
        spread = np.where(high > low, (high - low) / 2.5, np.nanstd(_numbers(rows, numbers), axis=0))
        spread[spread <= 1e-9 * np.abs(centre)] = np.inf  # a column that never varied says nothing
        design = cls(numbers, centre, spread, categories, np.zeros(0))._design(rows)
        fitted = fit_logistic(design, labels, classes, 0.5 ** (np.arange(len(rows))[::-1] / HALF_LIFE))
        return cls(
            numbers, centre, spread, categories, (np.vstack([-fitted, fitted]) / 2 if classes == 2 else fitted).T
        )

    def probabilities(self, rows: Sequence[Sequence[Value]]) -> Floats:
        return softmax(self._design(rows) @ self.coefficients)

    def weights(self, rows: Sequence[Sequence[Value]], answers: Ints, columns: int) -> Floats:
        """How far each column moved the logit of each row's answer, as (rows, columns)."""
        moves = self._design(rows)[:, :-1] * self.coefficients.T[answers, :-1]
        return np.asarray(moves @ (self._owners[:, None] == np.arange(columns)))

    def _design(self, rows: Sequence[Sequence[Value]]) -> Floats:
        design = np.array(
            [
                [
                    0.0 if row[at] is None else max(min((row[at] - m) / s, FARTHEST), -FARTHEST)
                    for at, m, s in self._scales
                ]
                + [row[at] == value for at, value in self.categories]
                + [INTERCEPT_SCALE]
                for row in rows
            ],
            float,
        )
        return design.reshape(len(rows), len(self._owners) + 1)

    @cached_property
    def _scales(self) -> list[tuple[int, Any, Any]]:
        return list(zip(self.numbers, self.centre.tolist(), self.spread.tolist(), strict=True))

    @cached_property
    def _owners(self) -> Ints:
        return np.array([*self.numbers, *(at for at, _ in self.categories)], np.intp)


def _numbers(rows: Sequence[Sequence[Value]], places: Sequence[int]) -> Floats:
    return np.array([[row[at] for at in places] for row in rows], float).reshape(len(rows), len(places))
