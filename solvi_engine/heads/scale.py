"""Between the numbers that people label with, and the scale on which a model estimates them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from solvi_engine.core.tolerance import NumberTolerance
from solvi_engine.heads.arrays import Floats

MOST_DECIMALS = 15
STEPS = 20  # An answer is rounded to about this part of its tolerance. More digits would only look precise.
FARTHEST = 1e4  # spreads from the centre; a label beyond counts as that far


@dataclass(frozen=True)
class NumberScale:
    knee: float | None  # With a tolerance in percent, numbers beyond this size are estimated by their logarithm.
    centre: float
    spread: float
    least: float
    most: float
    decimals: int  # of the labels
    tolerance: float | str

    @classmethod
    def fit(cls, labels: Floats, tolerance: NumberTolerance) -> Self:
        sizes = np.abs(labels[labels != 0])
        knee = float(np.quantile(sizes, 0.01)) / 2 if tolerance.in_percent and len(sizes) else None
        bent = labels if knee is None else np.arcsinh(labels / knee)
        centre = float(np.median(bent))
        away = np.abs(bent - centre)
        spread = float(np.quantile(away, 0.7) or away.mean() or 1)
        exact = (at for at in range(MOST_DECIMALS) if np.allclose(labels.round(at), labels, 1e-12, 0))
        limits = float(labels.min()), float(labels.max())
        return cls(knee, centre, spread, *limits, next(exact, MOST_DECIMALS), tolerance.written)

    def standard(self, labels: Floats) -> Floats:
        bent = labels if self.knee is None else np.arcsinh(labels / self.knee)
        return np.asarray((bent - self.centre) / self.spread).clip(-FARTHEST, FARTHEST)

    def number(self, standard: Floats) -> Floats:
        """Never beyond the labels."""
        bent = standard * self.spread + self.centre
        found = bent if self.knee is None else np.sinh(bent.clip(-700, 700)) * self.knee
        return np.asarray(found).clip(self.least, self.most)

    def right_for(self, answers: Floats) -> tuple[Floats, Floats]:
        """About the least and the largest true number for which each answer is right, on the standard scale."""
        reach = NumberTolerance.of(self.tolerance).around(answers) + 10.0**-self.decimals / 2
        return self.standard(answers - reach), self.standard(answers + reach)

    def rounded(self, numbers: Floats) -> Floats:
        """To no more decimals than the labels have, or than the tolerance makes worth giving."""
        step = np.maximum(NumberTolerance.of(self.tolerance).around(numbers) / STEPS, 10.0**-self.decimals)
        unit = 10 ** np.ceil(-np.log10(step) - 1e-9).clip(0, self.decimals)
        return np.asarray((numbers * unit).round() / unit)
