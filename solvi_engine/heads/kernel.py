"""Applies the text model, a kernel ridge regression (Saunders, Gammerman and Vovk 1998). `ridge.py` fits it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads.arrays import Floats, Ints, dots
from solvi_engine.heads.references import References, Texts, blend

SHARPNESS = 2.0  # How fast the kernel falls with distance. It was chosen on development data.
ADDITIVE_WORDING, INTERCEPT = 0.7, 0.1  # These two were as well.
NEIGHBOURS = 3  # The nearest examples that a decision shows. A few are enough for a person to read.
NEAREST = 8  # The mean similarity to this many examples is a signal. It was chosen on development data.
AROUND = 30  # The same for a wider neighbourhood.


@dataclass(frozen=True, slots=True)
class TextScores:
    """The output of the text model for some rows."""

    scores: Floats  # (rows, classes): about 1 for a sure class and 0 for the others
    signals: Floats  # (rows, signals): evidence on whether the top score is right, and the input familiar
    neighbours: Ints  # (rows, NEIGHBOURS): places among the references
    similarities: Floats


@dataclass(frozen=True)
class TextModel:
    references: References
    positions: Ints  # The positions of the references among the fit rows.
    weights: Floats  # (references, classes)
    lengths: Floats | None = None  # Of the references, where the kernel is `additive`.

    def read(self, texts: Texts) -> TextScores:
        wording, meaning = self.references.compare(texts)
        lengths = lengths_of(texts)
        values = kernel(wording, meaning) if self.lengths is None else additive(wording, meaning, lengths, self.lengths)
        return interpret(dots(values.astype(float), self._precise_weights), wording, meaning, lengths)

    def to_data(self) -> dict[str, Any]:
        own = {"positions": self.positions, "weights": self.weights, "lengths": self.lengths}
        return own | {"references": self.references.to_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(References.from_data(data["references"]), data["positions"], data["weights"], data.get("lengths"))

    @cached_property
    def _precise_weights(self) -> Floats:
        return self.weights.T.astype(float, order="C")  # In single precision, a score would depend on its batch.


def kernel(wording: Floats, meaning: Floats) -> Floats:
    """The Gaussian (RBF) kernel, written in terms of the cosine between unit vectors."""
    values: Floats = np.exp(SHARPNESS * (blend(wording, meaning) - 1))
    return values


def additive(wording: Floats, meaning: Floats, lengths: Floats, references: Floats) -> Floats:
    """A linear kernel, for a tag or an amount, which often hangs on a few words whatever else the text says.

    A word counts about as much in a long text as in a short one, by the `lengths_of` the texts and the references.
    """
    rows, columns = (np.exp((each - references.mean()) / 2).clip(0.5, 2) for each in (lengths, references))
    return np.asarray(
        ADDITIVE_WORDING * wording * rows[:, None] * columns + (1 - ADDITIVE_WORDING) * meaning + INTERCEPT
    )


def lengths_of(texts: Texts) -> Floats:
    return np.log1p(np.array([sum(map(len, row)) for row in texts], np.float32))


def interpret(
    scores: Floats, wording: Floats, meaning: Floats, lengths: Floats, visible: NDArray[np.bool_] | None = None
) -> TextScores:
    """Find each row's nearest examples, and the signals from which trust and familiarity are predicted.

    During cross-validation, `visible` masks the references that were held out together with each row.
    """
    seen: Any = wording.shape[1]
    if visible is not None:
        wording, meaning, seen = wording * visible, meaning * visible, np.maximum(visible.sum(axis=-1), 1)
    similarity = blend(wording, meaning)
    rows, count = np.arange(len(scores))[:, None], min(AROUND, similarity.shape[1])
    nearest = np.sort(np.argpartition(similarity, -count, axis=1)[:, -count:], axis=1)
    nearest = nearest[rows, np.argsort(-similarity[rows, nearest], axis=1, kind="stable")]
    # If there are too few references, the last is repeated.
    nearest = nearest[:, np.minimum(np.arange(AROUND), count - 1)]
    close = similarity[rows, nearest]
    top = np.sort(scores, axis=1)
    first, second = top[:, -1], top[:, -min(2, top.shape[1])]
    signals = [lengths, first, second, first**2, (scores**2).sum(axis=1)]
    signals += [close[:, 0], close[:, :NEAREST].mean(axis=1), close.mean(axis=1)]
    for cosines in (wording, meaning):
        signals += [cosines.max(axis=1), cosines.sum(axis=1) / seen]
    return TextScores(scores, np.column_stack(signals), nearest[:, :NEIGHBOURS], close[:, :NEIGHBOURS].clip(0, 1))
