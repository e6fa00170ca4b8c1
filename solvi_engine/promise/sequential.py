"""What checked answers say about the real error. The results are anytime-valid: looking often does not weaken them."""

from math import lgamma

import numpy as np
from numpy.typing import ArrayLike

CONFIDENCE = 0.95  # The conventional level for an interval that people read.
FALSE_STOP = 0.01  # The chance of ever stopping a system that keeps its promise. It is low because a stop is costly.
# The factors by which the odds of an error might exceed the promised ones, from mild to gross.
_ODDS = np.array([2.0, 4.0, 10.0, 40.0])
# The rates that are tested. They are even in log odds, so small rates are resolved finely.
_RATES = 1 / (1 + np.exp(-np.linspace(-14, 14, 5601)))
_PRIOR = (0.5, 4.0)  # A Beta prior that favours small errors. It affects the interval's width, not its validity.


def error_interval(wrong: int, checked: int) -> tuple[float, float]:
    """The lowest and highest error rate that fit the checks so far.

    This is a confidence sequence from the beta-binomial mixture (Robbins 1970; Howard et al. 2021). With probability
    `CONFIDENCE`, it holds the true rate at every look at once.

    Args:
        wrong: How many of the checked answers were wrong.
        checked: How many answers were checked.
    """
    if not checked:
        return 0.0, 1.0
    right = checked - wrong
    mixture = _log_beta(_PRIOR[0] + wrong, _PRIOR[1] + right) - _log_beta(*_PRIOR)
    evidence = mixture - wrong * np.log(_RATES) - right * np.log1p(-_RATES)
    kept = np.flatnonzero(evidence <= max(-np.log(1 - CONFIDENCE), evidence.min()))
    edges = np.concatenate([[0.0], _RATES, [1.0]])  # The interval is rounded outward.
    return float(edges[kept[0]]), float(edges[kept[-1] + 2])


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)


def shows_broken(wrong: ArrayLike, checked: ArrayLike, level: float) -> bool:
    """Whether the checks show that the error has been above `level` from some point on.

    `wrong` and `checked` give the counts for each block of checks, oldest first. A batch is one block.

    This is testing by betting (Shafer 2021). A likelihood ratio against the promise starts at every block, so a long
    good past does not hide a recent change. The ratios are mixed with weights (stakes) that add up to at most 1. While
    the promise holds, the mixture is a supermartingale, so by Ville's inequality (Ville 1939) it reaches 1 / FALSE_STOP
    with probability at most FALSE_STOP.
    """
    wrong, checked = np.asarray(wrong, float), np.asarray(checked, float)
    if not wrong.any() or level >= 1:
        return False
    worse = (_ODDS * level / (1 + (_ODDS - 1) * level))[:, None]
    gains = wrong * np.log(worse / level) + (checked - wrong) * np.log((1 - worse) / (1 - level))
    total = np.cumsum(gains, axis=1)
    # Stakes shrink slowly, so that late blocks still get some. Any such schedule is valid.
    unspent = np.sqrt(20 / (20 + np.append(0, np.cumsum(checked))))
    stakes = np.log(-np.diff(unspent) / len(_ODDS))
    winnings = total + np.logaddexp.accumulate(stakes - (total - gains), axis=1)
    return bool(np.logaddexp.reduce(winnings, axis=0).max() >= -np.log(FALSE_STOP))
