"""Array types and the few numerical steps that every head shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Matrix = Any  # A SciPy `csr_array`. The class is not named here, because a table model does not import SciPy.


def dots(rows: Floats, others: Floats) -> Floats:
    """`rows @ others.T`. A single row avoids BLAS, whose threads cost more to wake than they save."""
    return np.vecdot(others, rows)[None] if len(rows) == 1 else rows @ others.T


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def sigmoid(logits: Floats) -> Floats:
    """Written with `tanh`, which cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def log_loss(logits: Floats, labels: Ints) -> float:
    """The mean cross-entropy. A small constant keeps it finite when a true class has probability 0."""
    return float(-np.log(softmax(logits)[np.arange(len(labels)), labels] + 1e-6).mean())


def assign_folds(units: Ints, count: int, rng: np.random.Generator) -> Ints:
    """A random cross-validation fold for each row. Rows with the same unit, which are repeats, share a fold.

    scikit-learn's `GroupKFold` is not used: it refuses fewer units than folds, and importing it takes longer than
    fitting a small table.
    """
    distinct, unit = np.unique(units, return_inverse=True)
    return rng.permutation(len(distinct))[unit] % count


def positions_in(known: Ints, wanted: Ints) -> Ints:
    """The position of each wanted value in the sorted array `known`, or -1 where it is missing."""
    at = np.searchsorted(known, wanted).clip(max=len(known) - 1)
    return np.where(known[at] == wanted, at, -1) if len(known) else at
