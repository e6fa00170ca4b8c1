"""A small linear model of a table's latest rows. It follows a drifting boundary sooner than trees can.

Beside the columns it reads bends: fixed random mixes of the numbers, cut off at zero (random features, Rahimi and Recht
2007). So its boundary can curve, and it stores no row.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints, softmax
from solvi_engine.heads.logistic import INTERCEPT_SCALE, fit_logistic
from solvi_engine.tables.columns import Column, Value

# The next values were chosen on development data.
HALF_LIFE, PASSING_HALF_LIFE = 1_000, 150  # rows: of a row's weight, and of a passing shift in the intercept
PASSING_SCALE, STILL_THERE = 1.0, 0.7  # that shift's prior size, and the part of it that the next cases get
BEND_SCALE = 0.45  # a bend's coefficient is held this much closer to 0 than a column's
MOST_BENDS, MOST_BEND_COEFFICIENTS = 64, 320  # with many classes there are fewer, which bounds the time of a fit
FARTHEST = 4.0  # standard deviations; a value beyond counts as that far
Categories = Sequence[tuple[int, str]]  # those with a coefficient: a column's place, and one of its values


@dataclass(frozen=True)
class Linear:
    numbers: list[int]  # the places of the number columns
    centre: Floats
    spread: Floats
    categories: Categories
    mixes: Floats  # (the numbers and a constant; bends)
    coefficients: Floats  # (the numbers, the categories, the bends and the intercept; classes)
    farthest: float = FARTHEST

    @classmethod
    def unfitted(
        cls, columns: Sequence[Column], categories: Categories, rows: Sequence[Sequence[Value]], classes: int
    ) -> Self:
        """It has a `design` for such rows, and no coefficients yet."""
        numbers = [at for at, c in enumerate(columns) if c.kind == "number" and any(r[at] is not None for r in rows)]
        low, centre, high = np.nanquantile(_numbers(rows, numbers), [0.1, 0.5, 0.9], axis=0).reshape(3, -1)
        spread = np.where(high > low, (high - low) / 2.5, np.nanstd(_numbers(rows, numbers), axis=0))
        spread[spread <= 1e-9 * np.abs(centre)] = np.inf  # a column that never varied says nothing
        bends = min(MOST_BENDS, MOST_BEND_COEFFICIENTS // classes) * bool(numbers)
        mixes = BEND_SCALE * np.random.default_rng(0).normal(size=(len(numbers) + 1, bends))
        mixes[:-1] /= max(len(numbers), 1) ** 0.5
        return cls(numbers, centre, spread, categories, mixes, np.zeros(0))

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
        blank, age = cls.unfitted(columns, categories, rows, classes), np.arange(len(rows))[::-1]
        design = np.column_stack([blank.design(rows), PASSING_SCALE * 0.5 ** (age / PASSING_HALF_LIFE)])
        fitted = fit_logistic(design, labels, classes, 0.5 ** (age / HALF_LIFE)).T
        fitted[-2] += fitted[-1] * STILL_THERE * PASSING_SCALE / INTERCEPT_SCALE
        return replace(blank, coefficients=np.hstack([-fitted, fitted])[:-1] / 2 if classes == 2 else fitted[:-1])

    def probabilities(self, rows: Sequence[Sequence[Value]]) -> Floats:
        return softmax(self.design(rows) @ self.coefficients)

    def weights(self, rows: Sequence[Sequence[Value]], answers: Ints, columns: int) -> Floats:
        """How far each column moved the logit of each row's answer, as (rows, columns)."""
        design, slopes, plain = self.design(rows), self.coefficients.T[answers], len(self._owners)
        slopes[:, : len(self.numbers)] += (slopes[:, plain:-1] * (design[:, plain:-1] > 0)) @ self.mixes[:-1].T
        return np.asarray((design * slopes)[:, :plain] @ (self._owners[:, None] == np.arange(columns)))

    def design(self, rows: Sequence[Sequence[Value]]) -> Floats:
        plain = np.array(
            [
                [
                    0.0 if row[at] is None else max(min((row[at] - m) / s, self.farthest), -self.farthest)
                    for at, m, s in self._scales
                ]
                + [row[at] == value for at, value in self.categories]
                + [INTERCEPT_SCALE]
                for row in rows
            ],
            float,
        ).reshape(len(rows), len(self._owners) + 1)
        bends = np.maximum(plain[:, : len(self.numbers)] @ self.mixes[:-1] + self.mixes[-1], 0)
        return np.concatenate([plain[:, :-1], bends, plain[:, -1:]], axis=1)

    @cached_property
    def _scales(self) -> list[tuple[int, Any, Any]]:
        return list(zip(self.numbers, self.centre.tolist(), self.spread.tolist(), strict=True))

    @cached_property
    def _owners(self) -> Ints:
        return np.array([*self.numbers, *(at for at, _ in self.categories)], np.intp)


def _numbers(rows: Sequence[Sequence[Value]], places: Sequence[int]) -> Floats:
    return np.array([[row[at] for at in places] for row in rows], float).reshape(len(rows), len(places))
