"""A promise, and the thresholds on trust that keep it. `joint` has the tests.

Rows that share a unit are repeats, and count as one piece of evidence. The promise is therefore proved for a row drawn
from a new unit, with every unit weighing the same. Where units differ in size, a threshold must also keep the level
when the calibration rows are simply counted; that part is a check, not a proof.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solvi_engine.promise.joint import Bearing, CalibrationRows, Pilot, Tally, find_places
from solvi_engine.promise.limits import NEVER, Label, Limit

Floats = NDArray[np.float64]
Levels = tuple[tuple[Label, float], ...]  # by answer

GRID_STEPS = 400  # One step is a quarter of a percent of the rows, so a finer grid would gain little.
SMALLEST_GAP = 2e-6  # Scores closer than this count as tied, because rounding could swap them.
# The levels that advice may suggest. They are round because people read them.
ROUND_LEVELS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.08, 0.1, 0.12, 0.15, 0.2, 0.25, 0.3, 0.4)


@dataclass(frozen=True, slots=True)
class Promise:
    """The limits on the mistakes that a system makes when it answers alone.

    Args:
        kind: `max_error` limits the share of wrong answers among those given alone. `max_risk` limits the expected
            share of all inputs that is answered alone and wrong.
        level: That overall limit, between 0 and 1. It is 1 where only single answers are limited.
        delta: The chance that an unlucky calibration set leaves any limit but `max_risk` broken.
        missed: For an answer, the share of its cases that may get another answer alone. None leaves it to the default.
        wrong: For an answer, the share of the times that it is given alone that may be wrong.
        never_alone: Answers that always need a person.
        segments: Columns, within each of whose values the limits hold.
    """

    kind: Literal["max_error", "max_risk"]
    level: float
    delta: float = 0.1
    missed: Levels | None = None
    wrong: Levels = ()
    never_alone: tuple[Label, ...] = ()
    segments: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in ("max_error", "max_risk"):
            raise ValueError(f"A promise is max_error or max_risk, not {self.kind!r}.")
        limits = self.limits or (Limit(self.kind, self.level),)
        for name, value in (*((each.kind, each.level) for each in limits), ("delta", self.delta)):
            if not 0 < value < 1:
                raise ValueError(f"{name} must lie between 0 and 1, such as 0.05, not {value}.")

    @property
    def has_overall(self) -> bool:
        return self.level != 1

    @property
    def limits(self) -> tuple[Limit, ...]:
        """Those that were asked for, without their segments. The first is the one that a report's curve varies."""
        return (
            *[Limit(self.kind, self.level)] * self.has_overall,
            *(Limit("max_missed", level, answer) for answer, level in self.missed or ()),
            *(Limit("max_wrong", level, answer) for answer, level in self.wrong),
        )

    def at(self, level: float) -> "Promise":
        """With the first of its `limits` at this level."""
        if self.has_overall:
            return replace(self, level=level)
        if self.missed:
            return replace(self, missed=((self.missed[0][0], level), *self.missed[1:]))
        return replace(self, wrong=((self.wrong[0][0], level), *self.wrong[1:]))


class Results(NamedTuple):
    """Scored rows. Trust runs from 0 to 1, and is minus infinity for a row that is never answered alone."""

    trust: Floats
    bearing: Bearing


class Calibration:
    """Calibration rows and their pilot, counted once so that many levels can be tried.

    Args:
        rows: The calibration rows.
        units: The unit of each of those.
        pilot: Out-of-fold results of training rows. They fix which thresholds are tested and in what order, which must
            not depend on the calibration rows.
        labelled: Whether the pilot's mistakes are known.
        older: Whether the pilot comes from an earlier time.
    """

    def __init__(
        self, rows: Results, units: ArrayLike, pilot: Results, labelled: bool = True, older: bool = False
    ) -> None:
        if not len(pilot.trust):  # The order of the rows' own scores then sets the grid.
            pilot, labelled, older = rows, False, False
        self._grid = grid = candidate_thresholds(pilot.trust)
        _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
        chosen = np.bincount(one_row_a_unit(units), minlength=len(unit))
        self._evidence = CalibrationRows(*(Tally.of(grid, *rows, weight) for weight in (chosen, 1 / sizes[unit], None)))
        doubt = Tally.of(grid, *pilot, 1 - pilot.trust.clip(0, 1))
        self._pilot = Pilot(Tally.of(grid, *pilot), doubt, labelled, older)

    def thresholds(self, limits: Sequence[Limit], delta: float) -> list[float]:
        """One for each limit, of which the first covers every answer. NEVER where it lets nothing through."""
        found: list[float] = np.append(NEVER, self._grid)[
            find_places(limits, delta, self._evidence, self._pilot)
        ].tolist()
        return found


def calibrate(
    promise: Promise,
    trust: ArrayLike,
    wrong: ArrayLike,
    units: ArrayLike,
    grid_trust: ArrayLike,
    grid_wrong: ArrayLike | None = None,
    older: bool = False,
) -> float | None:
    """The threshold for the overall limit alone, or None. A case is answered alone if `trust >= threshold`.

    Args:
        promise: The promise to keep.
        trust: The trust of each calibration row, as in `Results`.
        wrong: Whether the answer to each calibration row is wrong.
        units: The unit of each calibration row.
        grid_trust: The trust of the pilot's rows.
        grid_wrong: Whether each of those answers is wrong, if that is known.
        older: As in `Calibration`.
    """
    known = np.zeros(np.size(grid_trust)) if grid_wrong is None else grid_wrong
    rows, pilot = (
        Results(np.asarray(scores, float), Bearing.overall(np.asarray(mistaken, bool)))
        for scores, mistaken in ((trust, wrong), (grid_trust, known))
    )
    calibration = Calibration(rows, units, pilot, grid_wrong is not None, older)
    (threshold,) = calibration.thresholds([Limit(promise.kind, promise.level)], promise.delta)
    return None if threshold == NEVER else threshold


def candidate_thresholds(trust: Floats, steps: int = GRID_STEPS) -> Floats:
    """Thresholds from strict to loose, at even steps of the share answered. The last one accepts every row.

    Each lies inside a gap between two scores, so rounding errors rarely move a row across it.
    """
    scores = np.sort(trust[np.isfinite(trust)])[::-1]
    gaps = np.flatnonzero(scores[:-1] - scores[1:] > SMALLEST_GAP)
    if len(gaps) > steps:
        nearest = np.searchsorted(gaps, np.linspace(0, len(scores), steps))
        gaps = gaps[np.unique(nearest.clip(max=len(gaps) - 1))]
    return np.append(_between(scores[gaps + 1], scores[gaps]), scores.min(initial=0.0))


def sum_above(thresholds: Floats, trust: Floats, values: Floats | None = None) -> Floats:
    """For each threshold, the sum of `values` (or the count) over the rows with `trust >= threshold`."""
    order = np.argsort(-trust, kind="stable")
    reached = np.searchsorted(-trust[order], -thresholds, side="right")
    return reached.astype(float) if values is None else np.append(0.0, np.cumsum(values[order]))[reached]


def one_row_a_unit(units: ArrayLike) -> NDArray[np.intp]:
    """Pick a random row of each unit. Taking the first would follow the file's order, which may follow the label."""
    units = np.asarray(units)
    shuffled = np.random.default_rng(0).permutation(len(units))
    return shuffled[np.unique(units[shuffled], return_index=True)[1]]


def _between(low: Floats, high: Floats) -> Floats:
    return low + (high - low) * 0.4859  # Not the exact middle, which evenly spaced scores could hit.
