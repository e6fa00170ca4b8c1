"""The model of tags. It gives each tag a chance of its own, and the likeliest set a trust."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads.archive import pack, unpack
from solvi_engine.heads.arrays import Floats, Ints, sigmoid
from solvi_engine.heads.fit import fit_trees
from solvi_engine.heads.head import CHUNK, Head, Rows, Scores, texts_of
from solvi_engine.heads.logistic import fit_binary, predict_binary
from solvi_engine.heads.objectives import TagDescent
from solvi_engine.heads.tag_curve import TagCurve
from solvi_engine.heads.text_estimator import TextEstimator, fit_text_estimator
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Column


@dataclass(frozen=True)
class TagModel:
    head: Head  # its `bias` and `forest` have an output for each tag
    text: TextEstimator
    curve: TagCurve | None  # None without a text

    def predict(self, rows: Rows) -> Scores:
        """A row's `probabilities` are those of the tags, and need not add up to 1."""
        reading = self.text.read(rows)
        logits = self.start(rows, reading.scores)
        if forest := self.head.forest:
            logits += np.concatenate([forest.logits(rows[at : at + CHUNK]) for at in range(0, len(rows), CHUNK)])
        assert self.head.trust_model is not None
        trust = predict_binary(self.head.trust_model, _signals(logits, reading.signals))
        return reading.scored(sigmoid(logits), trust)

    def start(self, rows: Rows, scores: Floats) -> Floats:
        """The log-odds before the trees."""
        return self.curve.logits(_joined(rows, self.text), scores) if self.curve else self.head.bias + scores

    def dump(self) -> tuple[bytes, bytes]:
        curve = self.curve and {name: getattr(self.curve, name) for name in TagCurve.__dataclass_fields__}
        return self.head.dump(), pack({"text": self.text.to_data(), "curve": curve})

    @classmethod
    def load(cls, head: Head, reader: bytes) -> Self:
        data = unpack(reader)
        return cls(head, TextEstimator.from_data(data["text"]), data["curve"] and TagCurve(**data["curve"]))


class FittedTags(NamedTuple):
    model: TagModel
    positions: Ints  # of the rows that have out-of-fold results, which the next two give
    chosen: NDArray[np.bool_]
    trust: Floats


def fit_tags(
    columns: Sequence[Column],
    rows: Rows,
    tags: Sequence[object],
    tagged: NDArray[np.bool_],
    groups: Ints,
    units: Ints,
    seed: int,
    encoder: str,
    progress: Progress,
) -> FittedTags:
    """`tagged` is (rows, tags). Rows with the same common set of tags share one of the `groups`."""
    rng, counts = np.random.default_rng(seed), tagged.sum(axis=0)
    halfway = 0.8 * any(column.kind == "text" for column in columns)
    text, known, reading, notes = fit_text_estimator(
        columns, rows, tagged.astype(np.float32), groups, units, encoder, rng, part_of(progress, 0, halfway)
    )
    head = Head(description="", notes=notes, columns=len(columns), bias=np.log((counts + 1) / (len(rows) - counts + 1)))
    rows, truth, curve = [rows[at] for at in known], tagged[known].astype(np.int8), None
    if text.model and truth.min() < truth.max():
        curve = TagCurve.fit(tags, head.bias, _joined(rows, text), reading.scores, truth, rng.permutation(len(rows)))
    model, later = TagModel(head, text, curve), part_of(progress, halfway, 1)
    start = model.start(rows, reading.scores)
    forest, held, logits = fit_trees(
        columns, rows, groups[known], units[known], start, [], rng, later, (TagDescent, truth)
    )
    signals, chosen = _signals(logits, reading.signals[held]), logits > 0
    trust_model = fit_binary(signals, (chosen == truth[held]).all(axis=1).astype(int), np.ones(len(held)))
    description = f"The model gives each of {len(tags):,} tags a chance of its own. {text.describe(bool(forest))}"
    head = replace(head, description=description, forest=forest, trust_model=trust_model)
    return FittedTags(replace(model, head=head), known[held], chosen, predict_binary(trust_model, signals))


def _joined(rows: Rows, text: TextEstimator) -> list[str]:
    return list(map(" ".join, texts_of(rows, text.columns)))


def _signals(logits: Floats, of_text: Floats) -> Floats:
    """The log-odds of the likeliest set if the tags were independent, its size, and how like the examples a text is."""
    chance = np.exp(-np.logaddexp(0, -np.abs(logits.astype(float))).sum(axis=1)).clip(1e-6, 1 - 1e-6)
    size = (logits > 0).sum(axis=1)
    return np.column_stack([np.log(chance / (1 - chance)), size, size == 0, of_text])
