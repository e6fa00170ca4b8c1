"""Exact one-sided confidence bounds on a binomial rate (Clopper and Pearson 1934).

Arguments broadcast as in NumPy, and plain numbers give a plain number.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def upper_bound(wrong: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Any:
    """The rate that the true one stays below with probability 1 - `delta`, after `wrong` of `n`. It is 1 for n = 0."""
    from scipy.special import betaincinv  # Imported here, because it is slow to import and deciding never needs it.

    wrong = np.asarray(wrong, float)
    right = np.asarray(n, float) - wrong
    bound = betaincinv(wrong + 1, np.where(right > 0, right, 1), 1 - np.asarray(delta, float))
    return np.where(right > 0, bound, 1.0)[()]


def lower_bound(wrong: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Any:
    """The rate that the true one stays above with probability 1 - `delta`. It is 0 when nothing was wrong."""
    return 1 - upper_bound(np.asarray(n, float) - np.asarray(wrong, float), n, delta)
