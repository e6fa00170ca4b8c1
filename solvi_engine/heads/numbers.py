"""The model of a number: one regression estimates it, and a second how far off that estimate tends to be.

The misses of the examples, each divided by the second estimate, then give the chance that an answer is close enough.
Where many labels are the very same number, such as 40 hours, that *heap* is offered beside the estimate. A head weighs
each offer, and the likeliest to be right is the answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from solvi_engine.core.tolerance import NumberTolerance
from solvi_engine.heads.arrays import Floats, Ints, sigmoid
from solvi_engine.heads.fit import fit_trees
from solvi_engine.heads.head import Head, Rows, Scores
from solvi_engine.heads.linear import Categories
from solvi_engine.heads.logistic import fit_binary
from solvi_engine.heads.regression import BANDS, Regression, widened
from solvi_engine.heads.scale import NumberScale
from solvi_engine.heads.text_estimator import TextEstimator, TextReading, fit_text_estimator
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Column

HEAP, MOST_HEAPS = 0.2, 2  # a number with this share of the labels is one
LEAST_MISS = 0.3  # of the mean miss; it is added to each, so that a lucky estimate does not count as a sure one
QUANTILES = (np.arange(200) + 0.5) / 200  # of the misses, that are kept
BLUR = 0.25  # of the usual miss, by which each of them is smoothed


class Estimates(NamedTuple):
    offered: Floats  # (rows, 1 + heaps): the estimate, not yet rounded, and then the heaps
    scores: Scores  # `probabilities` has the chance of each that it is close enough
    weights: Floats | None  # (rows, columns): how far each column moved the estimate away from the usual number


@dataclass(frozen=True)
class NumberModel:
    scale: NumberScale
    text: TextEstimator
    centre: Regression
    spread: Regression  # the logarithm of the miss, less `usual`
    usual: float
    misses: Floats  # their `QUANTILES`, in units of the spread
    heaps: list[float]

    def predict(self, head: Head, rows: Rows) -> Estimates:
        """The `head` has a `trust_model` for each offer's first log-odds, and may have trees that correct those."""
        reading, width = self.text.read(rows), len(rows[0])
        rows = _with_text(rows, reading)
        centre = self.centre.predict(rows)
        offered, signals = self.offers(centre, self.spread.predict(widened(rows, centre)))
        logits = _first_logits(head, signals)
        logits = logits + head.forest.logits(_judged(rows, signals)) if head.forest else logits
        chances = sigmoid(logits[:, 1] - logits[:, 0]).reshape(offered.shape)
        scores = reading.scored(chances, chances.max(axis=1))
        if len(self.text.columns) == width:
            return Estimates(offered, scores, None)
        weights = self.centre.weights(rows) * np.sign(centre)[:, None]
        weights[:, self.text.columns] = weights[:, width:].sum(axis=1, keepdims=True) / max(len(self.text.columns), 1)
        return Estimates(offered, scores, weights[:, :width])

    def offers(self, centre: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """The numbers, and a line of signals for each: its log-odds of being close enough, and which heap it is."""
        scale, count = self.scale, len(centre)
        offered = np.column_stack([scale.number(centre), *(np.full(count, heap) for heap in self.heaps)])
        ends = ((end - centre[:, None]) / np.exp(spread + self.usual)[:, None] for end in scale.right_for(offered))
        low, high = (sigmoid((end[..., None] - self.misses) / BLUR).mean(axis=-1) for end in ends)
        chance = (high - low).ravel().clip(1e-9, 1 - 1e-9)
        odds, heap = np.arcsinh(np.log(chance / (1 - chance)) / 4), np.tile(np.eye(offered.shape[1])[:, 1:], (count, 1))
        return offered, np.column_stack([odds, heap, heap * odds[:, None]])

    def to_data(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).to_data() for name in ("text", "centre", "spread")}
        return vars(self) | parts | {"scale": vars(self.scale)}

    @classmethod
    def from_data(cls, data: dict[str, Any], categories: Categories, head: Head) -> Self:
        stages = zip(("centre", "spread"), head.stages, strict=True)
        parts: dict[str, Any] = {name: Regression.from_data(data[name], categories, forest) for name, forest in stages}
        parts |= {"scale": NumberScale(**data["scale"]), "text": TextEstimator.from_data(data["text"])}
        return cls(**data | parts)


class FittedNumbers(NamedTuple):
    model: NumberModel
    head: Head
    positions: Ints  # of the rows that have out-of-fold results, which the next two give
    answers: Floats
    trust: Floats


def fit_numbers(
    columns: Sequence[Column],
    categories: Categories,
    rows: Rows,
    labels: Floats,
    tolerance: NumberTolerance,
    units: Ints,
    seed: int,
    encoder: str,
    progress: Progress,
) -> FittedNumbers:
    """Each stage learns from the rows for which the one before has out-of-fold results."""
    rng, scale = np.random.default_rng(seed), NumberScale.fit(labels, tolerance)
    targets, bands = scale.standard(labels), np.searchsorted(np.quantile(labels, np.arange(1, BANDS) / BANDS), labels)
    halfway = 0.7 * any(column.kind == "text" for column in columns)
    text, known, reading, notes = fit_text_estimator(
        columns, rows, targets[:, None].astype(np.float32), bands, units, encoder, rng, part_of(progress, 0, halfway)
    )
    rows, later = _with_text([rows[at] for at in known], reading), part_of(progress, halfway, 1)
    wide = _with_numbers(columns, len(rows[0]) - len(columns))
    first, held, centre = Regression.fit(
        wide, categories, rows, targets[known], units[known], rng, part_of(later, 0, 0.5)
    )

    rows, known = [rows[at] for at in held], known[held]
    misses = targets[known] - centre
    sizes = np.log(abs(misses) + LEAST_MISS * abs(misses).mean() + 1e-6)
    usual, stage = float(sizes.mean()), part_of(later, 0.5, 0.8)
    second, held, spread = Regression.fit(
        _with_numbers(wide, 1), categories, widened(rows, centre), sizes - usual, units[known], rng, stage
    )
    values, counts = np.unique(labels, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:MOST_HEAPS]
    heaps = values[common[counts[common] >= HEAP * len(labels)]].tolist()
    model = NumberModel(
        scale, text, first, second, usual, np.quantile(misses[held] / np.exp(spread + usual), QUANTILES), heaps
    )

    (offered, signals), rows, known = model.offers(centre[held], spread), [rows[at] for at in held], known[held]
    offered, width = scale.rounded(offered), offered.shape[1]
    right = tolerance.allows(offered, labels[known, None]).ravel().astype(int)
    trust_model = fit_binary(signals, right, np.ones(len(right)))
    head = Head(description="", notes=notes, columns=len(columns), bias=np.zeros(2), trust_model=trust_model)
    head = replace(head, stages=(first.forest, second.forest))
    held, logits = np.arange(len(right)), _first_logits(head, signals)
    if heaps:  # Whether a case is on one is no matter of distance.
        judged = _with_numbers(wide, signals.shape[1]), _judged(rows, signals)
        forest, held, logits = fit_trees(
            *judged, right, units[known].repeat(width), logits, [], rng, part_of(later, 0.8, 1)
        )
        head = replace(head, forest=forest)
    chances = np.full(offered.shape, np.nan)
    chances.flat[held] = sigmoid(logits[:, 1] - logits[:, 0])
    tried = np.flatnonzero(np.isfinite(chances).all(axis=1))
    answers = offered[tried, chances[tried].argmax(axis=1)]
    return FittedNumbers(model, head, known[tried], answers, chances[tried].max(axis=1))


def _with_text(rows: Rows, reading: TextReading) -> Rows:
    return widened(rows, reading.scores, reading.signals) if reading.signals.size else rows


def _with_numbers(columns: Sequence[Column], count: int) -> list[Column]:
    return [*columns, *[Column("", "number")] * count]


def _judged(rows: Rows, signals: Floats) -> Rows:
    """A row for each offer."""
    return widened([row for row in rows for _ in range(len(signals) // len(rows))], signals)


def _first_logits(head: Head, signals: Floats) -> Floats:
    assert head.trust_model is not None
    return np.column_stack([np.zeros(len(signals)), signals @ head.trust_model[:-1] + head.trust_model[-1]])
