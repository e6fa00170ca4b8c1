"""Hands one version's evidence to the controller, and settles what the controller cannot see: the inputs."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby, islice
from math import inf
from statistics import median
from typing import NamedTuple

import numpy as np
from msgspec import structs

from solvi_engine.core.decision import Verdict
from solvi_engine.core.routing import Routing
from solvi_engine.ledger.chain import Ledger, head
from solvi_engine.ledger.database import Connection
from solvi_engine.monitor.checked import CheckedAnswers
from solvi_engine.monitor.evidence import EvidenceReader, Judged
from solvi_engine.monitor.limits import LatestReviews, LimitKeeper, LimitStanding
from solvi_engine.monitor.records import flagged_since
from solvi_engine.monitor.state import Monitor, State
from solvi_engine.monitor.units import in_other_units
from solvi_engine.promise import steering
from solvi_engine.promise.course import ALERT_CHECKS, ALERT_FOR, Course
from solvi_engine.promise.curve import Labelled
from solvi_engine.promise.limits import NEVER
from solvi_engine.promise.steering import Feedback, Track
from solvi_engine.promise.tilt import fit_tilt, shifted
from solvi_engine.review.labels import new_labels
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.settings import Settings
from solvi_engine.tasks.task import HeldReview
from solvi_engine.training.calibration import SLOW_SHARE_OF_RISK
from solvi_engine.training.slow_path import reply_score

MOST_CHECKS = 2_000  # that the test for a surge goes back over
# The weight that a label keeps each time that another version takes over. A text model, which has a gate, gains more
# from a step than that of a table.
EARLIER_VERSION = {True: 0.7, False: 0.95}
_SCORED = (None, "unsure", "stopped", "no_promise", "slow_failed")  # a higher trust would not have answered the others


class Watched(NamedTuple):
    """What the monitor needs of a version."""

    monitor: Monitor
    settings: Settings
    routing: Routing
    profiles: Sequence[Profile]
    held_reviews: Sequence[HeldReview]  # of a learned version


class Helm:
    def __init__(self, ledger: Ledger, system: str, version: str, seq: int, watched: Watched) -> None:
        self._ledger, self._system, self._version, self._seq, self._watched = ledger, system, version, seq, watched
        self._monitor, self._routing = watched.monitor, watched.routing
        self._slow_first = watched.routing.model.overall is None
        self._keeper = LimitKeeper(watched.routing, not watched.held_reviews)

    def steered(self, connection: Connection, state: State) -> State:
        """The state that the labels so far call for."""
        if not self._routing.answers_any:
            return state
        evidence = EvidenceReader.of(self._ledger, self._system)
        with evidence.lock:
            evidence.refresh(connection)
            course = self._with_news(connection, state)
            labelled = cache(partial(self._labelled, connection, evidence, course))
            course = structs.replace(course, tilt=self._tilt(labelled))
            feedback = self._feedback(connection, evidence, state._replace(course=course), labelled)
            course, answered = steering.steer(course, feedback)
            if answered:
                state, course = self._settled(connection, evidence, state, course)
            if self._monitor.gate and course.since and not course.alarm and len(labelled()) >= steering.LEAST_LABELS:
                shares = [each.said.unfamiliar or 0 for each in labelled()[-steering.LEAST_LABELS :] if each.said]
                vouched = round(median(shares), 1)
                course = structs.replace(course, vouched=vouched if vouched or self._watched.held_reviews else None)
            if self._routing.slow.overall is not None:
                course = self._with_slow(connection, evidence, state, course, feedback, labelled)
            reviews = partial(self._reviews, connection, evidence, course)
            course = self._keeper.steered(course, reviews, feedback.own.found, state.seen)
        return state._replace(course=course)

    def standings(self, connection: Connection, course: Course) -> list[LimitStanding]:
        """Of the limits on answers and segments."""
        evidence = EvidenceReader.of(self._ledger, self._system)
        with evidence.lock:
            evidence.refresh(connection)
            reviews = partial(self._reviews, connection, evidence, course)
            return self._keeper.standings(reviews) if self._routing.answers_any else []

    def _reviews(self, connection: Connection, evidence: EvidenceReader, course: Course) -> LatestReviews:
        recent = [said for _, said in evidence.recent(connection, max(course.since, course.oldest) or self._seq)]
        labelled, renames = self._labelled(connection, evidence, course), evidence.renames(connection, self._seq)
        labelled = [each for each in labelled if each.truth.version >= course.oldest]
        return LatestReviews(
            labelled, recent, renames, self._slow_score if self._slow_first else partial(_trust, course)
        )

    def bequest(self, connection: Connection, course: Course) -> Labelled:
        """The labels so far, oldest first, as they will weigh under the next version."""
        evidence = EvidenceReader.of(self._ledger, self._system)
        with evidence.lock:
            evidence.refresh(connection)
            track = self._track(connection, evidence, course, self._labelled(connection, evidence, course), False)
        trust, wrong, weight = track.since(max(course.since, course.alarm))
        return Labelled(trust, wrong, weight * EARLIER_VERSION[bool(self._monitor.gate)])

    def _with_news(self, connection: Connection, state: State) -> Course:
        """Note where an alarm began, which columns are broken, and whether reviewers have a new label."""
        course, alarm = state.course, 0
        if state.changed or self._monitor.warns(state):
            alarm = course.alarm or max(flagged_since(connection, self._version) or self._seq, course.tested)
            course = course if course.alarm else structs.replace(course, alert=state.seen + ALERT_FOR)
        changed = [profile for profile in self._watched.profiles if profile.column.name in state.changed]
        broken, sound_since = in_other_units(connection, self._system, changed, course.broken, alarm)
        if course.broken and not broken:
            course, alarm = structs.replace(course, void=(*course.void[-9:], (course.alarm, sound_since))), sound_since
        course = structs.replace(course, alarm=alarm, broken=broken)
        if (count := len(new_labels(connection, self._system, after=self._seq))) > course.new_labels:
            return structs.replace(course, new_labels=count, alert=state.seen + ALERT_FOR)
        return course

    def _feedback(
        self, connection: Connection, evidence: EvidenceReader, state: State, labelled: Callable[[], list[Judged]]
    ) -> Feedback:
        course, settings = state.course, self._watched.settings
        account, own, promise = evidence.account(connection), evidence.account(connection, self._seq), settings.promise
        level = promise.level
        if promise.kind == "max_risk" and (known := own if own.answers else account).answers:
            level = min(known.allowed / known.answers, 1.0)
        if promise.kind == "max_risk" and self._routing.slow.overall is not None and not self._slow_first:
            promise = replace(promise, level=promise.level * (1 - SLOW_SHARE_OF_RISK))
        checks = evidence.checks(max(course.tested, course.since or self._seq))
        answered = (each for each in checks if each.wrong is not None and each.truth.version <= self._seq)
        checked = CheckedAnswers.of(islice(answered, MOST_CHECKS), level)

        def waiting(first: int) -> float:
            count = sum(each.truth.waits for each in evidence.checks(first) if each.wrong is None)
            return count / max(settings.spot_checks, ALERT_CHECKS * (state.seen < course.alert), 1e-9)

        first = self._routing.slow if self._slow_first else self._routing.model
        return Feedback(
            promise,
            level,
            None if self._watched.held_reviews else first.overall,
            self._seq,
            head(connection)[0],
            state.seen,
            account,
            own,
            list(zip(checked.firsts, checked.counts, checked.wrongs, strict=True)),
            cache(lambda: self._track(connection, evidence, course, labelled(), self._slow_first)),
            waiting,
            "stop" if state.changed else "warning" if course.alarm else None,
            self._monitor.demanded(state),
        )

    def _labelled(self, connection: Connection, evidence: EvidenceReader, course: Course) -> list[Judged]:
        found = evidence.labelled(connection, course.since or self._seq)
        return [each for each in found if each.truth.version <= self._seq and not course.is_void(each.truth.seq)]

    def _track(
        self, connection: Connection, evidence: EvidenceReader, course: Course, labelled: list[Judged], slow: bool
    ) -> Track:
        score, gated = self._slow_score if slow else partial(_trust, course), bool(self._monitor.gate)
        versions, rows = sorted({each.truth.version for each in labelled} - {self._seq}), []
        for _, group in groupby(labelled, lambda each: each.truth.time):
            together = list(group)
            for each in together:
                if each.said and (trust := score(each.said.verdict)) > -inf:
                    weight = EARLIER_VERSION[gated] ** (len(versions) - bisect_left(versions, each.truth.version))
                    wrong = each.slow_wrong if slow else each.model_wrong
                    rows.append((together[0].truth.seq, trust, wrong, weight, each.truth.version < course.oldest))
        held_reviews = () if slow else self._watched.held_reviews
        rows += [(review.place, review.trust, review.wrong, 1.0, False) for review in held_reviews if review.trust >= 0]
        places, trusts, wrongs, weights, outdated = np.array(sorted(rows), float).reshape(-1, 5).T
        # Its own scores show best what is coming. Until it has some, its held-out reviews stand for them.
        first = max(course.alarm, course.since, course.oldest, self._seq * bool(held_reviews and gated)) or self._seq
        recent = [score(said.verdict) for _, said in evidence.recent(connection, first)]
        if slow and not self._slow_first and self._watched.settings.promise.kind == "max_error":
            recent = [each for each in recent if each > -inf]
        if len(recent) < steering.LEAST_LABELS * 5:
            recent += [
                review.trust if review.trust >= 0 else -inf for review in held_reviews for _ in range(review.stands_for)
            ]
        return Track(
            Labelled(trusts, wrongs > 0, weights), places.astype(np.int64), np.array(recent, float), outdated > 0
        )

    def _tilt(self, labelled: Callable[[], list[Judged]]) -> float | None:
        """Only for a learned version with no slow path: a calibrated threshold was proved on the plain trust."""
        if not (self._watched.held_reviews and self._monitor.answers) or self._watched.settings.slow:
            return None
        said = [(each.said.verdict, each.model_wrong) for each in labelled() if each.said]
        rows = [(v.trust, wrong, v.surplus) for v, wrong in said if v.surplus is not None and v.cause in _SCORED]
        trust, wrong, surplus = np.array(rows, float).reshape(-1, 3).T
        return fit_tilt(Labelled(trust, wrong > 0, np.ones(len(rows))), surplus)

    def _slow_score(self, verdict: Verdict) -> float:
        if not verdict.slow or verdict.slow.answer is None or verdict.cause not in _SCORED[:3]:
            return -inf
        agrees = bool(verdict.candidates) and verdict.slow.answer == verdict.candidates[0][0]
        return reply_score(verdict.slow, agrees, not self._watched.settings.head)

    def _settled(
        self, connection: Connection, evidence: EvidenceReader, state: State, course: Course
    ) -> tuple[State, Course]:
        """The reviews show that these inputs do no harm, so the like of them raises no further alarm."""
        if state.changed:
            cases = list(
                {seq: said.bins for seq, said in evidence.recent(connection, course.alarm) if said.bins}.values()
            )
            cases = [bins for bins in cases if max(bins) < len(self._monitor.reference)]
            counts = self._monitor.counts(cases)
            tolerated = self._monitor.drift.widened(course.tolerated).tolerating(counts, len(cases)) if cases else {}
            course = structs.replace(course, tolerated=course.tolerated | tolerated)
            state = state._replace(sums=self._monitor.drift.start(), changed=())
        return state, structs.replace(course, alarm=0)

    def _with_slow(
        self,
        connection: Connection,
        evidence: EvidenceReader,
        state: State,
        course: Course,
        feedback: Feedback,
        labelled: Callable[[], list[Judged]],
    ) -> Course:
        """With a threshold of its own, the slow path is asked even in a stop, so that it too can prove itself."""
        if state.changed or course.stop or (course.cut and not self._slow_first):
            return structs.replace(course, slow=NEVER)
        if self._slow_first or course.threshold is None:
            return structs.replace(course, slow=course.cut or course.threshold)
        promise = self._watched.settings.promise
        if promise.kind == "max_risk":
            promise = replace(promise, level=promise.level * SLOW_SHARE_OF_RISK)
        track = self._track(connection, evidence, course, labelled(), True)
        return structs.replace(course, slow=steering.slow_threshold(course, feedback, promise, track))


def _trust(course: Course, verdict: Verdict) -> float:
    """As today's thresholds would see it."""
    if verdict.trust is None or verdict.cause not in _SCORED:
        return -inf
    return shifted(verdict.trust, -(course.tilt or 0) * (verdict.surplus or 0))
