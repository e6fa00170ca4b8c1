"""What checked answers say about the real error. The results are anytime-valid: looking often does not weaken them."""

from collections.abc import Iterable, Iterator
from math import lgamma, log
from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95  # The conventional level for an interval that people read.
SURGE = 0.16  # The test is quickest to find that this share of the right answers has turned wrong.
ENOUGH = 5.0  # The evidence that stops a system. A false stop costs little, since the reviews lift it.
CREEP, SUSPECT = 1.7, 2.0  # A milder rise, in odds, and the evidence for it that makes the threshold follow.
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


class Surge(NamedTuple):
    """What the latest checks say about a sudden rise in mistakes."""

    evidence: float  # for a rise, as a log likelihood ratio; 0 is none
    start: int  # the block at which the rise most likely began
    end: int | None  # the block at which the evidence became enough to stop, if it has


def find_surge(wrong: Iterable[int], checked: Iterable[int], level: float) -> Surge:
    """A CUSUM test (Page 1954) of `level` against a much higher error, so a long good past hides nothing.

    `wrong` and `checked` give the counts for each block of checks, oldest first. A batch is one block. While the error
    is at most `level`, the mean number of checks before a false stop is at least exp(ENOUGH) (Lorden 1971).
    """
    surge = Surge(0.0, 0, None)
    for block, (evidence, start) in enumerate(_sums(wrong, checked, level, level + SURGE * (1 - level))):
        if evidence >= ENOUGH:
            return Surge(evidence, start, block)
        surge = Surge(evidence, start, None)
    return surge


def find_creep(wrong: Iterable[int], checked: Iterable[int], level: float) -> int | None:
    """The block from which the error seems to have stayed somewhat above `level`, or None. See `find_surge`."""
    *_, (evidence, start) = (0.0, 0), *_sums(wrong, checked, level, CREEP * level / (1 + (CREEP - 1) * level))
    return start if evidence >= SUSPECT else None


def _sums(wrong: Iterable[int], checked: Iterable[int], level: float, worse: float) -> Iterator[tuple[float, int]]:
    """After each block: the evidence for `worse` against `level`, and the block at which it began to build up."""
    if level >= 1:
        return
    if_wrong, if_right = log(worse / level), log((1 - worse) / (1 - level))
    evidence, start = 0.0, 0
    for block, (mistakes, count) in enumerate(zip(wrong, checked, strict=True)):
        start = start if evidence else block
        # One mistake alone is never enough, however strict the promise.
        evidence = max(evidence + mistakes * min(if_wrong, ENOUGH / 2.5) + (count - mistakes) * if_right, 0.0)
        yield evidence, start
