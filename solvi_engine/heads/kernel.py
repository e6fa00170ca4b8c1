"""The text model: kernel ridge regression on the labels, over the similarity to reference examples."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads.arrays import Floats, Ints
from solvi_engine.heads.references import References, Texts, blend

SHARPNESS = 2.0
NEIGHBOURS = 3
NEAREST = 8


@dataclass(frozen=True, slots=True)
class Reading:
    """What the text model makes of some rows."""

    scores: Floats  # (rows, classes): about 1 for a sure class and 0 for the others
    signals: Floats  # (rows, signals): evidence on whether the top score is right, and the input familiar
    neighbours: Ints  # (rows, NEIGHBOURS): places among the references
    similarities: Floats


@dataclass(frozen=True)
class TextModel:
    references: References
    positions: Ints  # of the references among the fit rows
    labels: Ints  # of the references
    weights: NDArray[np.float32]  # (references, classes)

    def read(self, texts: Texts) -> Reading:
        wording, meaning = self.references.compare(texts)
        return interpret(kernel(wording, meaning) @ self.weights, wording, meaning, self.labels)

    def to_data(self) -> dict[str, Any]:
        own = {"positions": self.positions, "labels": self.labels, "weights": self.weights}
        return own | {"references": self.references.to_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(References.from_data(data["references"]), data["positions"], data["labels"], data["weights"])


def kernel(wording: Floats, meaning: Floats) -> Floats:
    return np.exp(SHARPNESS * (blend(wording, meaning) - 1))


def interpret(scores: Floats, wording: Floats, meaning: Floats, labels: Ints) -> Reading:
    """`wording` and `meaning` are cosines to the references, 0 for those that a rehearsal hides."""
    similarity = blend(wording, meaning)
    count = min(NEAREST, len(labels))
    nearest = np.argpartition(similarity, -count, axis=1)[:, -count:]
    nearest.sort(axis=1)
    rows = np.arange(len(scores))[:, None]
    nearest = nearest[rows, np.argsort(-similarity[rows, nearest], axis=1, kind="stable")]
    nearest = nearest[:, np.minimum(np.arange(NEAREST), count - 1)]
    close = similarity[rows, nearest]
    top = np.sort(scores, axis=1)[:, ::-1]
    first, second = top[:, 0], top[:, min(1, top.shape[1] - 1)]
    signals = [first, second, first**2, (scores**2).sum(axis=1), close[:, 0], close.mean(axis=1)]
    signals += [wording.max(axis=1), meaning.max(axis=1)]
    return Reading(scores, np.column_stack(signals), nearest[:, :NEIGHBOURS], close[:, :NEIGHBOURS].clip(0, 1))
