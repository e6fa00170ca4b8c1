"""An exact test of one file's machine labels, on a random sample that people label blind.

The labels are frozen and put in order, surest first. Then the sample is drawn. The test walks down that order, and
stops before the first sampled mistake that is one too many. The machine keeps the rows before that *cut*, and people
label the others. Testing in a fixed sequence costs nothing of delta: only the first cut that would break the promise
can mislead it, and the sampled mistakes before that one are hypergeometric. docs/labelling.md has the argument in
full.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Tolerance(NamedTuple):
    """The wrong labels that may be left: a `fixed` number, and a `share` of the rows that the machine labels."""

    fixed: float
    share: float

    def allowed(self, machine: ArrayLike) -> Any:
        return np.floor(self.fixed + self.share * np.maximum(machine, 0) + 1e-9)


class Design(NamedTuple):
    """What is fixed before the sample is drawn."""

    rows: int  # with a frozen label
    sample: int
    start: int  # the first cut that is tested. A share cannot be shown for a handful of rows.
    goal: Tolerance
    delta: float

    def chance_of(self, found: int, left: float) -> float:
        """Of sampling at most `found` mistakes while more than `left` others go unseen."""
        from scipy.stats import hypergeom

        if left >= self.rows - self.sample:
            return 0.0
        return float(hypergeom.cdf(found, self.rows, left + 1 + found, self.sample)) if self.sample else 1.0

    def passes(self, cut: int, found: int) -> bool:
        return self.chance_of(found, self.goal.allowed(cut - self.sample)) <= self.delta


class Cut(NamedTuple):
    rows: int  # how many of the surest rows it covers
    most_wrong: int  # among those of them that were not sampled


def find_cut(design: Design, mistakes: Sequence[int]) -> Cut:
    """`mistakes` are the places, counted from 0 and ascending, of the sampled rows whose frozen label is wrong."""
    early = bisect_left(mistakes, design.start)
    if not design.passes(design.start, early):
        return Cut(0, 0)
    for found, place in enumerate(mistakes[early:], early + 1):
        if not design.passes(place + 1, found):
            return Cut(place, int(design.goal.allowed(place - design.sample)))
    # Every row is covered, so the sequence goes on to ever smaller numbers of mistakes.
    counts = range(design.rows - design.sample + 1)
    return Cut(design.rows, bisect_left(counts, True, key=lambda n: design.chance_of(len(mistakes), n) <= design.delta))


def delta_of_attempt(delta: float, attempt: int, share: float) -> float:
    """Attempt number 1, 2, 3... takes this `share` of what the earlier ones have left of `delta`."""
    return delta * share * (1 - share) ** (attempt - 1)
