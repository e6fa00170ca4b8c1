"""Holds one limit on an answer or a segment by feedback, beside the controller of the overall one in `steering`.

Its threshold stays as calibrated while nothing speaks against that. Otherwise it comes from a curve of its own
mistakes. All of this is estimated.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.promise.bounds import lower_bound
from solvi_engine.promise.curve import Labelled, mistake_chances, threshold_for
from solvi_engine.promise.limits import NEVER, Limit
from solvi_engine.promise.steering import LEAST_LABELS
from solvi_engine.promise.threshold import Floats, Promise, Results

Ints = NDArray[np.int64]

AIM, AIM_WHEN_OVER = 0.85, 0.6  # of the level
STRETCHES, DOUBT = (30, 100, 300, 3_000), 0.005  # the latest checks that are tested, and each test's false alarms


class LimitRecord(NamedTuple):
    """What is known of the answers that one limit covers. In `labelled`, only its own mistakes are wrong."""

    labelled: Labelled  # oldest first
    places: Ints  # of those in the stream; a batch has one place
    checks: NDArray[np.bool_]  # which of them were drawn at random from the answers given alone
    recent: Floats  # the trust of the latest ones, labelled or not
    beside: Floats  # of the latest that it does not cover, and that would be among its cases if they were right


def record_of(
    at: int,
    labelled: Results,
    recent: Results,
    weights: Floats | None = None,
    places: Ints | None = None,
    checks: NDArray[np.bool_] | None = None,
) -> LimitRecord:
    """For the limit at this place in the bearings. The last three have an entry for each of the `labelled` rows."""
    covered, mistaken, _ = (table[labelled.bearing.kinds, at] for table in labelled.bearing[1:])
    rows, count = covered & np.isfinite(labelled.trust), len(covered)
    weights, places, checks = (
        (np.full(count, default) if given is None else given)[rows]
        for given, default in ((weights, 1.0), (places, 0), (checks, False))
    )
    own, _, among = (table[recent.bearing.kinds, at] for table in recent.bearing[1:])
    known = Labelled(labelled.trust[rows], mistaken[rows], weights)
    return LimitRecord(known, places, checks, recent.trust[own], recent.trust[among & ~own])


def over_since(limit: Limit, record: LimitRecord, threshold: float) -> int | None:
    """If the checks show more mistakes than the limit allows, the place in the stream from which they do.

    `threshold` is the lowest that its answers have had to reach.
    """
    wrong, places = record.labelled.wrong[record.checks], record.places[record.checks]
    if not wrong.any():
        return None
    answered = max(int((record.recent >= threshold).sum()), 1)
    allowed = limit.level * (1.0 if limit.is_of_answers else _cases(limit, record) / answered)
    for start in np.searchsorted(places, places[-np.minimum(STRETCHES, len(places))]):
        if lower_bound(wrong[start:].sum(), len(wrong) - start, DOUBT) > allowed:
            return int(places[start + wrong[start:].argmax()])
    return None


def estimated(limit: Limit, record: LimitRecord, aim: float = AIM) -> float:
    """The lowest threshold that is expected to use `aim` times the limit's level."""
    if limit.is_of_answers:
        promise = Promise("max_error", limit.level)
    else:
        promise = Promise(
            "max_risk", min(max(limit.level * _cases(limit, record) / max(len(record.recent), 1), 1e-9), 0.99)
        )
    threshold = threshold_for(promise, aim, record.labelled, record.recent)
    return NEVER if threshold is None else threshold


def held(limit: Limit, record: LimitRecord, now: float, proved: float | None, since: int | None) -> float:
    """The next threshold in place of the one it has `now`. `proved` is the calibrated one, if that still applies.

    `since` is from `over_since`.
    """
    if since is not None:
        kept = record.places >= since
        record = record._replace(labelled=Labelled(*(each[kept] for each in record.labelled)))  # type: ignore[arg-type]
    if len(record.labelled.trust) < LEAST_LABELS or not len(record.recent):
        return now if since is None else NEVER
    if since is None and proved is not None and estimated(limit, record, 1.0) <= proved:
        return proved
    return max(estimated(limit, record, AIM if since is None else AIM_WHEN_OVER), proved or 0)


def _cases(limit: Limit, record: LimitRecord) -> float:
    """How many of the recent cases the level is a share of."""
    if limit.kind == "max_risk":
        return len(record.recent)
    recent, beside = (each[np.isfinite(each)] for each in (record.recent, record.beside))
    return float(mistake_chances(record.labelled, recent).sum() + beside.sum())
