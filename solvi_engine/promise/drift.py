"""Detects that a stream no longer looks like its reference, with a CUSUM test (Page 1954) for each range of bins.

Each test compares "this range is at most as common as allowed" with "its odds have doubled". The allowed share is the
reference share, raised by its sampling error and by a tolerance, so a small or harmless change does not build up to an
alarm however long the stream is. For independent inputs that stay within what is allowed, one CUSUM passes the limit h
within n inputs with probability at most n·exp(-h).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solvi_engine.promise.bounds import upper_bound

Floats = NDArray[np.float64]

# The chance of any false alarm within HORIZON inputs. It is low so that people keep heeding alarms. Half of it covers
# the sampling error of the reference.
FALSE_ALARM = 0.01
HORIZON = 1_000_000  # A long horizon costs little, because the limit grows only with its logarithm.
TOLERATED_ODDS = 1.4  # A range's odds may rise by this factor without an alarm. It was chosen on development data.
ALARMING_ODDS = 2.0  # The further rise that the test detects fastest. It was chosen on development data.
# The alarming share is at least this far above the allowed one, because doubling a tiny share does no harm.
LEAST_STEP = 0.03


@dataclass(frozen=True)
class Drift:
    """The tests for one binned signal. The caller keeps their running sums, which `start` and `step` return."""

    starts: tuple[int, ...]  # Each range covers the bins from its start up to, but not including, its end.
    ends: tuple[int, ...]
    allowed: tuple[float, ...]

    @classmethod
    def fit(cls, counts: ArrayLike, rows: float, ranges: list[tuple[int, int, float]]) -> "Drift":
        """Set up the tests from `counts`, the number of reference rows in each bin, out of `rows` in all.

        Each of `ranges` is its first bin, the bin after its last, and a rise in its share that is always tolerated.
        """
        starts, ends, floors = (np.array(part) for part in zip(*ranges, strict=True))
        below = np.append(0, np.cumsum(counts))
        share = upper_bound((below[ends] - below[starts]).clip(0, rows), rows, FALSE_ALARM / 2 / len(ranges))
        allowed = np.maximum(_with_odds(share, TOLERATED_ODDS), share + floors).clip(max=0.999_999)
        return cls(tuple(starts.tolist()), tuple(ends.tolist()), tuple(allowed.round(6).tolist()))

    def widened(self, tolerated: Mapping[int, float]) -> "Drift":
        """The same tests, where the ranges at these places may be this common."""
        return replace(self, allowed=tuple(max(old, tolerated.get(at, 0)) for at, old in enumerate(self.allowed)))

    def tolerating(self, counts: NDArray[np.intp], rows: int) -> dict[int, float]:
        """What `widened` needs so that inputs like these `rows`, with these `counts`, no longer raise an alarm."""
        starts, ends, _, _ = self._arrays
        below = np.append(0, np.cumsum(counts))
        shares = _with_odds(upper_bound(below[ends] - below[starts], rows, 0.1), TOLERATED_ODDS).clip(max=0.999)
        return {at: round(float(shares[at]), 3) for at in np.flatnonzero(shares > self.allowed).tolist()}

    def start(self) -> Floats:
        return np.zeros(len(self.allowed))

    def step(self, sums: Floats, counts: NDArray[np.intp], rows: int) -> Floats:
        """The sums after `rows` more inputs, of which `counts` fell in each bin. Their order has no effect."""
        starts, ends, hit, miss = self._arrays
        below = np.zeros(len(counts) + 1)
        np.add.accumulate(counts, out=below[1:])
        stepped: Floats = np.maximum(sums + (below[ends] - below[starts]) * hit + rows * miss, 0.0)
        return stepped

    def alarms(self, sums: Floats) -> list[int]:
        """The ranges that have become too common."""
        return np.flatnonzero(sums > self._limit).tolist() if sums.max() > self._limit else []

    @cached_property
    def _limit(self) -> float:
        """The limit h, from a union bound over all ranges and all inputs up to HORIZON."""
        return float(np.log(len(self.allowed) * HORIZON / (FALSE_ALARM / 2)))

    @cached_property
    def _arrays(self) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, Floats]:
        """The starts and ends, the extra log-likelihood ratio of an input in a range, and that of any input."""
        allowed = np.array(self.allowed)
        alarming = np.maximum(_with_odds(allowed, ALARMING_ODDS), np.minimum(allowed + LEAST_STEP, (1 + allowed) / 2))
        miss = np.log((1 - alarming) / (1 - allowed))
        return np.array(self.starts), np.array(self.ends), np.log(alarming / allowed) - miss, miss


def _with_odds(share: Floats, factor: float) -> Floats:
    return factor * share / (1 + (factor - 1) * share)
