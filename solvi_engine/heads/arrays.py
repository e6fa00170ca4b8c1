"""Array types and the few numerical steps that every head shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]


def dots(rows: Floats, others: Floats) -> Floats:
    """`rows @ others.T`. One row is kept from BLAS's threads, which cost more to wake than they save."""
    return np.vecdot(others, rows)[None] if len(rows) == 1 else rows @ others.T


def softmax(logits: Floats) -> Floats:
    odds: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


def log_loss(logits: Floats, labels: Ints) -> float:
    return float(-np.log(softmax(logits)[np.arange(len(labels)), labels] + 1e-6).mean())


def deal_folds(units: Ints, count: int, rng: np.random.Generator) -> Ints:
    """A fold number for each row, such that repeats share a fold."""
    distinct, unit = np.unique(units, return_inverse=True)
    return rng.permutation(len(distinct))[unit] % count
