"""Which part of the split each example went to, and how the training rows fared in cross-validation."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np
from numpy.typing import NDArray

ROLES = ("fit", "calibration", "test", "unused", "dispatch")  # as reports store them
FIT, CALIBRATION, TEST, UNUSED, SLOW_CALIBRATION = range(len(ROLES))
RARE = 5  # with fewer training examples, an answer has too few per fold for its trust to mean anything
_STORED_AS = {"held_out_classes": "strangers"}


@dataclass(frozen=True)
class ExampleUse:
    """In the examples' order. An example has one entry for each question."""

    numbers: NDArray[np.int64]
    labels: NDArray[np.int64]  # positions among the task's classes
    roles: NDArray[np.int64]
    units: NDArray[np.int64]  # repeats of one case share a unit
    held_out: NDArray[np.int64]  # the entries that have out-of-fold results, which the next three give
    held_out_trust: NDArray[np.float64]
    held_out_answers: NDArray[np.int64]
    held_out_confidence: NDArray[np.float64]
    held_out_classes: NDArray[np.float64]  # (2, n): trust and familiarity of rows whose whole class was held out
    # For tags, as (sets, tags): the labels and answers above are positions among these sets.
    sets: NDArray[np.bool_] = field(default_factory=lambda: np.zeros((0, 0), bool))

    @property
    def shaping(self) -> NDArray[np.bool_]:
        """The entries that the model was fitted on. For someone else's, which may have none, those that calibrate."""
        return np.asarray(self.roles == (FIT if (self.roles == FIT).any() else CALIBRATION))

    def training_counts(self, classes: int) -> NDArray[np.intp]:
        return np.bincount(self.labels[self.roles == FIT], minlength=classes)

    def has_few(self, classes: int) -> NDArray[np.bool_]:
        """For each class, whether it has too few training examples to be given alone."""
        return self.training_counts(classes) < RARE

    def without_held_out(self, entries: Sequence[int]) -> "ExampleUse":
        """As if these entries had no out-of-fold results."""
        kept = ~np.isin(self.held_out, entries)
        names = ("held_out", "held_out_trust", "held_out_answers", "held_out_confidence")
        return replace(self, **{name: getattr(self, name)[kept] for name in names}) if entries else self

    def dump(self) -> bytes:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **{_STORED_AS.get(f.name, f.name): getattr(self, f.name) for f in fields(self)})
        return buffer.getvalue()

    @classmethod
    def load(cls, data: bytes) -> "ExampleUse":
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            names = (_STORED_AS.get(each.name, each.name) for each in fields(cls))
            return cls(*(arrays[name] for name in names if name in arrays))
