"""Hands the latest reviews to each limit on an answer or a segment, and sets the course that they call for."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from solvi_engine.core.decision import Verdict
from solvi_engine.core.questions import Option
from solvi_engine.core.routing import Routing
from solvi_engine.monitor.evidence import Judged, Said
from solvi_engine.promise import holding
from solvi_engine.promise.course import ALERT_FOR, Course
from solvi_engine.promise.limits import Limit, Named
from solvi_engine.promise.steering import HALF_LIFE
from solvi_engine.promise.threshold import Results
from solvi_engine.training.calibration import SLOW_SHARE_OF_RISK, part_of_limit
from solvi_engine.training.scoping import MarkedAnswer, bearing_of


class LatestReviews(NamedTuple):
    labelled: Sequence[Judged]  # oldest first
    recent: Sequence[Said]
    renames: Mapping[str, Option]
    score: Callable[[Verdict], float]  # that of the system which is asked first


class LimitStanding(NamedTuple):
    """How one limit is faring, by the latest reviews."""

    limit: Limit
    checked: int  # answers that it covers
    found: int  # mistakes among those that count against it
    estimate: float | None  # of the share that it limits, among the cases whose reviews are in


class _Reviewed(NamedTuple):
    """The latest reviews, by how they bear on the limits. The first four have an entry for each labelled answer."""

    weights: NDArray[np.float64]
    places: NDArray[np.int64]
    checks: NDArray[np.bool_]
    stands_for: NDArray[np.float64]  # cases of the stream
    labelled: Results
    recent: Results


class LimitKeeper:
    """`proved` is False for a learned version, whose thresholds may also fall."""

    def __init__(self, routing: Routing, proved: bool) -> None:
        self._routing, self._limits, self._proved = routing, routing.scopes.limits, proved
        self._slow_first = routing.model.overall is None
        self._calibrated = routing.slow if self._slow_first else routing.model

    def steered(self, course: Course, reviews: Callable[[], LatestReviews], found: int, seen: int) -> Course:
        """`found` is the number of the version's known mistakes. While all is calm, only a new one is worth a look."""
        lowered = course.threshold is not None and course.threshold < (self._calibrated.overall or 0)
        changed = bool(course.since) or lowered or not self._proved
        if not self._limits or not (changed or course.limits or found != course.found):
            return course
        overall = (self._calibrated.overall or 0) if course.threshold is None else course.threshold
        part = 1.0 if self._slow_first or self._routing.slow.overall is None else 1 - SLOW_SHARE_OF_RISK
        reviewed, thresholds, over = self._reviewed(reviews()), [], []
        for at, limit in enumerate(self._limits):
            record = holding.record_of(at, reviewed.labelled, reviewed.recent, *reviewed[:3])
            calibrated, now = self._calibrated.by_limit[at], (course.limits or self._calibrated.by_limit)[at]
            lowest = max(min(overall, self._calibrated.overall or 0), min(calibrated, now))
            if (since := holding.over_since(limit, record, lowest)) is not None:
                over.append(at)
            if changed or now != calibrated or since is not None:
                proved = calibrated if self._proved else None
                now = round(holding.held(part_of_limit(limit, part), record, now, proved, since), 6)
            # Below the overall threshold it changes nothing, and would only fill the records.
            thresholds.append(calibrated if max(now, calibrated) <= overall or abs(now - calibrated) < 1e-6 else now)
        limits = () if tuple(thresholds) == self._calibrated.by_limit and not over else tuple(thresholds)
        alert = max(course.alert, seen + ALERT_FOR // 3) if set(over) - set(course.over) else course.alert
        return structs.replace(course, limits=limits, over=tuple(over), found=found, alert=alert)

    def standings(self, reviews: Callable[[], LatestReviews]) -> list[LimitStanding]:
        if not self._limits:
            return []
        reviewed = self._reviewed(reviews())
        covered, mistaken, among = (table[reviewed.labelled.bearing.kinds] for table in reviewed.labelled.bearing[1:])
        checks, alone = reviewed.checks.astype(int), reviewed.stands_for * reviewed.checks
        cases = np.where([each.is_of_answers for each in self._limits], alone @ covered, reviewed.stands_for @ among)
        columns = (checks @ covered, checks @ mistaken, alone @ mistaken, cases)
        return [
            LimitStanding(limit, checked, found, mistakes / count if checked and count else None)
            for limit, checked, found, mistakes, count in zip(
                self._limits, *map(np.ndarray.tolist, columns), strict=True
            )
        ]

    def _reviewed(self, reviews: LatestReviews) -> _Reviewed:
        scopes, renames = self._routing.scopes, reviews.renames

        def name(label: Option | None) -> str | None:
            return None if label is None else str(renames.get(str(label), label))

        def seen(label: Option | None) -> Named:
            return scopes.named(name(label))

        def said_by(said: Said, slow: bool) -> Option | None:
            reply, candidates = said.verdict.slow, said.verdict.candidates
            if slow:
                return reply.answer if reply else None
            return candidates[0][0] if candidates else None

        def score(said: Said) -> float:
            covered = scopes.over(said_by(said, self._slow_first), scopes.segments(said.case)) is not None
            return reviews.score(said.verdict) if covered else -inf

        outcomes, rows, batches = [], [], dict[str, int]()
        for age, each in zip(range(len(reviews.labelled), 0, -1), reviews.labelled, strict=True):
            if (said := each.said) is None:
                continue
            label, segments = seen(msgspec.json.decode(each.truth.answer or "null")), scopes.segments(said.case)
            place, by = batches.setdefault(each.truth.time, each.truth.seq), said.verdict.by
            wrong = each.slow_wrong if self._slow_first else each.model_wrong
            outcomes.append(MarkedAnswer(seen(said_by(said, self._slow_first)), label, bool(wrong), segments))
            first, cases = "s2" if self._slow_first else "s1", each.stands_for / each.truth.chance
            rows.append((score(said), 0.5 ** (age / HALF_LIFE), place, by == first, cases * (by in (first, "human"))))
            if by == "s2" and not self._slow_first:  # a check of the slow path, which says nothing of the model's curve
                outcomes.append(MarkedAnswer(seen(said.verdict.answer), label, bool(each.slow_wrong), segments))
                rows.append((1.0, 0.0, place, True, cases))
        trust, weights, places, checks, stands_for = np.array(rows, float).reshape(-1, 5).T
        # A case's own answer stands for its label, which tells among which limit's cases it would be if right.
        answers = [seen(said_by(said, self._slow_first)) for said in reviews.recent]
        coming = (
            MarkedAnswer(a, a, False, scopes.segments(s.case)) for a, s in zip(answers, reviews.recent, strict=True)
        )
        limits = [structs.replace(limit, answer=name(limit.answer)) for limit in self._limits]
        labelled = Results(trust, bearing_of(limits, outcomes))
        recent = Results(np.array(list(map(score, reviews.recent)), float), bearing_of(limits, coming))
        return _Reviewed(weights, places.astype(np.int64), checks.astype(bool), stands_for, labelled, recent)
