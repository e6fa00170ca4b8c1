"""What checked answers say about the real error. Both results hold however often they are looked at."""

from math import lgamma

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95
FALSE_STOP = 0.01  # the chance that a system which keeps its promise is ever stopped by `shows_broken`
_ODDS = np.array([2.0, 4.0, 10.0, 40.0])  # how much worse than promised the error might be
_RATES = 1 / (1 + np.exp(-np.linspace(-14, 14, 5601)))
_PRIOR = (0.5, 4.0)  # a Beta law that leans toward small errors; it sets the interval's width, not its validity


def error_interval(wrong: int, checked: int) -> tuple[float, float]:
    """A confidence sequence by Robbins' beta-binomial mixture: with probability CONFIDENCE it holds at every look."""
    if not checked:
        return 0.0, 1.0
    right = checked - wrong
    mixture = _log_beta(_PRIOR[0] + wrong, _PRIOR[1] + right) - _log_beta(*_PRIOR)
    evidence = mixture - wrong * np.log(_RATES) - right * np.log1p(-_RATES)
    kept = np.flatnonzero(evidence <= max(-np.log(1 - CONFIDENCE), evidence.min()))
    edges = np.concatenate([[0.0], _RATES, [1.0]])  # rounded outward
    return float(edges[kept[0]]), float(edges[kept[-1] + 2])


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def shows_broken(wrong: ArrayLike, checked: ArrayLike, level: float) -> bool:
    """Whether the error has been above `level` from some point on.

    `wrong` and `checked` count each block of checks, oldest first; a batch is one block. A bet against the promise
    starts at every block, on a stake that shrinks with its place, so a long good past does not hide a recent change.
    All stakes add up to 1, so by Ville's inequality honest winnings reach 1 / FALSE_STOP that rarely.
    """
    wrong, checked = np.asarray(wrong, float), np.asarray(checked, float)
    if not wrong.any() or level >= 1:
        return False
    worse = (_ODDS * level / (1 + (_ODDS - 1) * level))[:, None]
    gains = wrong * np.log(worse / level) + (checked - wrong) * np.log((1 - worse) / (1 - level))
    total = np.cumsum(gains, axis=1)
    unspent = np.sqrt(20 / (20 + np.append(0, np.cumsum(checked))))
    stakes = np.log(-np.diff(unspent) / len(_ODDS))
    winnings = total + np.logaddexp.accumulate(stakes - (total - gains), axis=1)
    return bool(np.logaddexp.reduce(winnings, axis=0).max() >= -np.log(FALSE_STOP))
