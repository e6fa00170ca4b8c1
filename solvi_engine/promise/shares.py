"""Shares with 95% intervals: from examples, and from a stream of which only a drawn part was checked.

For a stream, the target is what really happened in it. Each checked answer, drawn with probability 1 / w, stands for
w - 1 unchecked ones. That sum gets the gamma interval for weighted counts (Fay and Feuer 1997), whose upper end allows
for one more find of the greatest weight. Two such counts make a share by Fieller's form of MOVER (Donner and Zou 2012).
These are approximations, so their coverage is tested by simulation.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from solvi_engine.promise.bounds import lower_bound, upper_bound

TAIL = 0.025  # on each side


class Share(Struct, frozen=True):
    """A measured share. With 95% confidence the true one lies from `low` to `high`."""

    estimate: float | None  # None where too little is known to name one
    low: float
    high: float
    hits: int = 0  # among the `known`, unweighted
    known: int = 0  # the cases whose true answer it rests on
    unanswered: int = 0  # those that the interval counts either way, since nobody has answered them

    @classmethod
    def of(cls, hits: int, count: int, worth: float = 1.0) -> "Share | None":
        """From `count` examples, each `worth` so much of an independent one. None if there is no example."""
        if not count:
            return None
        low, high = (float(bound(hits * worth, count * worth, TAIL)) for bound in (lower_bound, upper_bound))
        return cls(hits / count, low, high, hits, count)


class Total(NamedTuple):
    """A number of cases, with its interval."""

    value: float
    low: float
    high: float

    def plus(self, other: "Total") -> "Total":
        """For independent amounts."""
        value = self.value + other.value
        below = math.hypot(self.value - self.low, other.value - other.low)
        return Total(value, value - below, value + math.hypot(self.high - self.value, other.high - other.value))


class Draw(NamedTuple):
    """Answers that had the same chance of a check."""

    weight: float  # 1 / that chance
    together: int  # the most answers that one draw checks
    size: int


def amount_of(hits: Iterable[Draw], others: Iterable[Draw], unchecked: Iterable[Draw]) -> Total:
    """How many answers of a kind there are in all, where the checks found these `hits` and these `others`."""
    hits, others, unchecked = list(hits), list(others), list(unchecked)
    found, unseen = sum(each.size for each in hits), sum(each.size for each in unchecked)
    if not unseen:
        return Total(found, found, found)
    heaviest = max((*hits, *others, *unchecked), key=lambda each: each.weight * each.together)._replace(size=1)
    part, rest = _stood_for(hits, heaviest), _stood_for(others, heaviest)
    share = part.value / (part.value + rest.value) if part.value else 0.0
    low, high = math.floor(unseen * _least_share(part, rest)), math.ceil(unseen * (1 - _least_share(rest, part)))
    return Total(found + unseen * share, found + low, found + high)


def least_share(part: Total, rest: Total) -> float:
    """The lower bound of part / (part + rest), for independent amounts. Swap them for 1 minus the upper bound."""
    # Cases are whole, so where only one or two are in doubt, both amounts may well be at their ends together.
    part, rest = part._replace(value=max(part.value - 1, part.low)), rest._replace(value=min(rest.value + 1, rest.high))
    return _least_share(part, rest)


def _least_share(part: Total, rest: Total) -> float:
    if part.low <= 0:
        return 0.0
    if rest.high <= 0:
        return 1.0
    a, b, c = rest.high * (2 * rest.value - rest.high), part.value * rest.value, part.low * (2 * part.value - part.low)
    return c / (c + b + math.sqrt(max(b * b - a * c, 0)))


def _stood_for(draws: list[Draw], heaviest: Draw) -> Total:
    """The unchecked answers that these checks stand for."""
    return Total(_mean(draws), _quantile(draws, TAIL), _quantile([*draws, heaviest], 1 - TAIL))


def _mean(draws: list[Draw]) -> float:
    return sum((each.weight - 1) * each.size for each in draws)


def _quantile(draws: list[Draw], at: float) -> float:
    from scipy.special import gammaincinv

    mean, variance = _mean(draws), sum(w * (w - 1) * together * size for w, together, size in draws)
    return float(gammaincinv(mean * mean / variance, at)) * variance / mean if mean else 0.0
