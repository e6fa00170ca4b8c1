"""What boosted trees fit beside classes: tags, each of which may apply or not, and a number."""

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints, sigmoid
from solvi_engine.heads.boosting import Descent

OUTLYING = 1.5  # A residual of more than so many times the mean one pulls no harder (Huber 1964).


class TagDescent(Descent):
    """The labels say for each row and tag whether it applies, and each tag has log-odds of its own."""

    @staticmethod
    def loss(logits: Floats, labels: Ints) -> float:
        return float((np.logaddexp(0, logits) - labels * logits).sum(axis=1).mean())

    def _truth_of(self, labels: Ints) -> Floats:
        return np.asarray(labels.T, np.float32)

    def _differentiate(self) -> None:
        chance = sigmoid(self._logits)
        self._derivatives = self._truth - chance, chance * (1 - chance)


class NumberDescent(Descent):
    """The labels are numbers. As with two classes there are two mirrored outputs, whose difference is the estimate."""

    few_rows = 12_000  # A head learns from the held-out rows, so it needs more of them.

    @staticmethod
    def loss(logits: Floats, labels: Ints) -> float:
        return float(np.log(np.abs(labels - (logits[:, 1] - logits[:, 0])).mean() + 1e-9))

    def _truth_of(self, labels: Ints) -> Floats:
        return np.asarray(labels, np.float32)[None]

    def _differentiate(self) -> None:
        """In units of the mean residual, so that a split gains as much as it would for classes, on any scale."""
        residual = self._truth - (self._logits[1] - self._logits[0])
        self._unit = float(np.abs(residual).mean()) + 1e-9
        self._derivatives = (residual / self._unit).clip(-OUTLYING, OUTLYING), np.ones_like(residual)
