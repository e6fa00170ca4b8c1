"""How many more examples a refused promise would take. It is an estimate, so it may look at every held-out row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from solvi_engine.promise.bounds import lower_bound
from solvi_engine.promise.joint import Tally, margin
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.threshold import Promise, candidate_thresholds
from solvi_engine.tasks.example_use import CALIBRATION, SLOW_CALIBRATION
from solvi_engine.training.calibration import HoldoutResults, Predictions

LEAST_TO_TELL = 280  # held-out rows; on fewer, the error of the surest answers is mostly luck
SMALLER = 4  # The learning curve has two points: the model, and one that is fitted on so many times fewer rows.
STEEPEST = 0.5  # Errors hardly ever fall faster than with the square root of the examples.
FARTHEST = 30  # times the examples: the curve says nothing beyond
LOOSEST = 3  # If a little luck would take so many times fewer examples, no number is given.
LIKELY = 0.84  # the margin that passes with the customary power of 80%


class Advice(NamedTuple):
    more_examples: int | None
    too_few: bool = False


def advise(
    results: HoldoutResults, promise: Promise, examples: int, smaller: Callable[[], Predictions | None]
) -> Advice:
    """For a promise that so many `examples` do not support. `smaller` gives the smaller model's results, if any."""
    rows = results.rows(SLOW_CALIBRATION if results.slow_alone else CALIBRATION)
    units, scopes = max(len(np.unique(results.units[rows])), 1), results.scopes(promise)
    limits = [Limit(promise.kind, promise.level), *promise.limits[promise.has_overall :]]
    own = results.tried(results.first)
    trust, bearing = results.bearing(own.only(rows).joined(results.first.pilot), limits, scopes)
    grid = candidate_thresholds(trust, steps=20)
    tally, path = Tally.of(grid, trust, bearing), np.arange(1, len(grid) + 1)[:, None].repeat(len(limits), axis=1)
    answered = tally.alone(path).sum(axis=1)
    # A few lucky rows at the top say nothing about the error there.
    mistakes, among = tally.counts(limits, path[answered >= min(max(0.1 * len(trust), 30), answered[-1])])
    growth = np.geomspace(1, 1_000, 150)[:, None]

    def more(errors: np.ndarray, most: float, least: float = 1.0) -> int | None:
        """Further examples, if `errors` is the share that each limit has by growth, threshold and limit."""
        sizes = growth[:, :, None] ** 0.85 * units * among / max(len(trust), 1)  # ever fewer of them calibrate
        passes = [
            margin(limit, promise.delta, sizes[..., at], (sizes * errors)[..., at]) >= LIKELY
            for at, limit in enumerate(limits)
            if limit.level < 1
        ]
        enough = growth[np.all(passes, axis=0).any(axis=1) & (growth[:, 0] <= most), 0]
        return int(float(f"{examples * (max(enough[0], least) - 1):.2g}")) if len(enough) else None

    flawless = more(np.zeros(among.shape), np.inf)
    if len(trust) < LEAST_TO_TELL:
        return Advice(flawless or None, True)
    fewer = smaller()
    slope = np.log(_risk(fewer) / _risk(own)) / np.log(SMALLER) if fewer else 0.0
    falling = growth[:, :, None].clip(max=FARTHEST) ** -np.clip(slope, 0, STEEPEST)
    # These rows did not suffice, whatever the estimate says, so it advises at least half as many again.
    most = max(FARTHEST, 2 * (flawless or 0) / examples)
    likely, lucky, luckiest = (
        more(falling * errors, most, 1.5)
        for errors in (
            (mistakes + 0.25) / (among + 0.25),
            *(lower_bound(mistakes, among, each) for each in (0.3, 0.05)),
        )
    )
    if likely and lucky and likely + examples <= LOOSEST * (lucky + examples):
        return Advice(likely)
    return Advice(flawless or None, True) if luckiest else Advice(None)


def _risk(tried: Predictions) -> float:
    """The mean error over all the shares that could be answered alone: the area under the risk-coverage curve."""
    wrong = (tried.classes != tried.labels)[np.argsort(-tried.scores, kind="stable")]
    return float(((wrong.cumsum() + 0.25) / np.arange(1, len(wrong) + 1))[len(wrong) // 10 :].mean())
