"""The controller: from the reviews so far to the thresholds and the spot checks for the next cases.

While nothing speaks against it, a calibrated threshold stays, since it rests on more labels than spot checks soon give.
After a change, the threshold comes from the curve of recent labels, and the account of mistakes corrects its aim. A
surge of mistakes or an alarm about the inputs stops the answers. Every case then gets a label, which lifts the stop.

Everything here is a function of its arguments. Positions in the stream are record numbers; `seen` counts cases.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from solvi_engine.promise.account import Account
from solvi_engine.promise.bounds import upper_bound
from solvi_engine.promise.course import ALERT_FOR, Course
from solvi_engine.promise.curve import Labelled, burstiness, mistake_chances, threshold_for
from solvi_engine.promise.limits import NEVER
from solvi_engine.promise.sequential import Surge, find_creep, find_surge
from solvi_engine.promise.threshold import Floats, Promise

Ints = NDArray[np.int64]

# The next values were chosen on development data. They affect how much is answered, and never the account's bound.
MARGIN = 0.15  # of the allowance is kept back, until the labels show how steadily the mistakes come
LEAST_MARGIN, MOST_MARGIN, MARGIN_FOR_BURSTS = 0.02, 0.08, 0.08
LOWEST_AIM = 0.35  # of the promised level: a debt is paid slowly, so one unlucky check does not shut the system
LOWEST_IN_BURSTS = 0.7  # bursts hit sure answers too, so a lower aim leaves too few answers to pay with
REPAID_WITHIN = 300  # allowed mistakes: the least stretch over which a debt is spread
HALF_LIFE = 1_200  # labels. A long memory keeps the threshold steady, and a steady one answers most for its mistakes.
LEAST_LABELS = 30  # before a curve is trusted
# Where mistakes come in bursts, a threshold that chases them is lowest just before the next. So there it moves slowly.
WAVERING, STEADY_AGAIN = 2.0, 1.3  # the burstiness at which that begins, and ends
INERTIA, YOUNG = 4_000, 0.25  # cases for half of the way; at most this part of the time that it has wavered
PASSES_WITHIN = 1_500  # labels: until a stop has lasted so long, it is taken for one more burst
SURE = 2.5  # standard errors by which the account must be off to move a calibrated threshold
EXTRA_PER_EVIDENCE, EXTRA_FOR_NEWS = 5, 3  # further checks: to settle a suspicion, and for a new version or label
FREE_RUN, LONGEST_RUN = 1_000, 3_000  # answers ahead of the reviewers after a change: where the cut begins, and ends


class Track(NamedTuple):
    """What one of the two systems said about recent cases. A score of minus infinity could never be answered alone."""

    labelled: Labelled  # oldest first; the weights leave out age
    places: Ints  # of those in the stream; a batch has one place
    recent: Floats  # of the latest cases, labelled or not
    outdated: NDArray[np.bool_] | bool = False  # the labels of versions that were replaced during a stop

    def since(self, place: int, outdated: bool = False) -> Labelled:
        kept = (self.places >= place) & (outdated | np.logical_not(self.outdated))
        age = len(self.places) - np.searchsorted(self.places, self.places[kept], side="right")
        trust, wrong, weight = self.labelled
        return Labelled(trust[kept], wrong[kept], weight[kept] * 0.5 ** (age / HALF_LIFE))

    def share(self, threshold: float) -> float:
        return float(np.mean(self.recent >= threshold))


@dataclass(frozen=True)
class Feedback:
    """All that the controller looks at."""

    promise: Promise  # the part of it that the first system keeps
    level: float  # the error that is allowed among the answers given alone
    calibrated: float | None  # None for a learned version, whose threshold was never proved
    born: int  # the version's place
    now: int
    seen: int
    account: Account  # of the system
    own: Account  # of this version
    checks: list[tuple[int, int, int]]  # for each place since `tested`: it, its checks, and the wrong ones
    track: Callable[[], Track]  # called only when needed, since reading them takes time
    waiting: Callable[[int], float]  # the answers from a place on whose spot checks are unanswered
    alarm: Literal["stop", "warning"] | None = None  # from the inputs, since `Course.alarm`
    demanded: float = 0.0  # the threshold that a warning sets


def steer(course: Course, feedback: Feedback) -> tuple[Course, bool]:
    """The next course, and whether the reviews have answered the alarm."""
    _, counts, wrongs = zip(*feedback.checks, strict=True) if feedback.checks else ((), (), ())
    surge = find_surge(wrongs, counts, feedback.level)
    extra = round(EXTRA_PER_EVIDENCE * surge.evidence) if surge.end is None else 0
    answered = False
    if surge.end is not None or feedback.alarm == "stop" or course.stop == "unproven":
        course, answered = _resume(course, feedback, surge)
    elif feedback.alarm and (threshold := _threshold(feedback, course.alarm)) is not None:
        course, answered = _changed(course, feedback, course.alarm, threshold), True
    elif not feedback.alarm:
        if not course.wavering and (start := find_creep(wrongs, counts, feedback.level)) is not None:
            since, alert = max(course.since, feedback.checks[start][0]), feedback.seen + ALERT_FOR // 3
            course = structs.replace(course, since=since, alert=max(course.alert, alert))
        course = _follow(course, feedback)
    changed = (
        course.since or feedback.alarm or course.cut or course.stop or feedback.own.debt > SURE * feedback.own.noise
    )
    if changed and course.stop in (None, "unanswered"):
        course = _stay_behind(course, feedback)
    return course.checking(extra, feedback.seen), answered


def aim_of(account: Account, labelled: Labelled) -> float:
    """The part of the promised level that the next answers may use. Mistakes that come in bursts need more margin."""
    bursts = burstiness(labelled)
    margin = MARGIN if bursts is None else min(max(MARGIN_FOR_BURSTS * (bursts - 1), LEAST_MARGIN), MOST_MARGIN)
    owed = account.debt + margin * account.allowed * account.checked / max(account.checked + account.unanswered, 1)
    owed *= owed**2 / (owed**2 + account.noise**2 + 1e-9)  # what may be the luck of the draw counts less
    lowest = LOWEST_IN_BURSTS if (bursts or 0) > WAVERING else LOWEST_AIM
    return min(max(1 - margin - owed / max(account.allowed / 4, REPAID_WITHIN), lowest), 1 - 0.7 * margin)


def shows_promise(labelled: Labelled, threshold: float, level: float, least: float = 0) -> bool:
    """Whether a plain count bears the curve out: it rules out twice the `level`, and needs no model to do so."""
    above = labelled.trust >= threshold
    count, wrong = int(above.sum()), int(labelled.wrong[above].sum())
    return count >= least and bool(upper_bound(wrong, count, 0.1) <= min(2 * level, (1 + level) / 2))


def slow_threshold(course: Course, feedback: Feedback, promise: Promise, track: Track) -> float:
    """For a slow path behind a model. `promise` is its part."""
    labelled = track.since(course.since)
    if course.stop or len(labelled.trust) < LEAST_LABELS:
        return NEVER
    threshold = threshold_for(promise, aim_of(feedback.account, labelled), labelled, track.recent)
    return NEVER if threshold is None else threshold


def _threshold(feedback: Feedback, since: int, outdated: bool = False) -> float | None:
    track = feedback.track()
    if len((labelled := track.since(since, outdated)).trust) < LEAST_LABELS:
        return None
    return threshold_for(feedback.promise, aim_of(feedback.account, labelled), labelled, track.recent)


def _changed(course: Course, feedback: Feedback, since: int, threshold: float) -> Course:
    changes = {"since": since, "alert": feedback.seen + ALERT_FOR}
    return structs.replace(course, threshold=threshold, stop=None, onset=0, **changes)


def _resume(course: Course, feedback: Feedback, surge: Surge) -> tuple[Course, bool]:
    """Only cases that came after the stop can lift it. The longer it lasts, the more of its start may be left out."""
    since, stop = max(course.since, course.alarm, course.onset), course.stop
    after = course.alarm or since
    if surge.end is not None:
        since, after = max(since, feedback.checks[surge.start][0]), max(after, feedback.checks[surge.end][0] + 1)
        stop = "mistakes"
    elif stop == "mistakes":
        stop = None
    track, account = feedback.track(), feedback.account
    # Whoever fools the system again and again makes each stop longer.
    least = account.debt - SURE * account.noise
    earlier, lasted = course.since or feedback.born, int((track.places >= after).sum())
    steady = _threshold(feedback, earlier, outdated=True)
    if course.wavering and lasted < PASSES_WITHIN and course.threshold is not None:
        options: list[tuple[int, float | None]] = [(earlier, course.threshold)]
        course = structs.replace(course, eased=feedback.seen)
    else:
        starts = [int(track.places[-count]) for count in (600, 200) if count < lasted]
        options = [(start, _threshold(feedback, start)) for start in (since, *starts)]
        course = structs.replace(course, wavering=0, eased=0)
    for start, threshold in () if course.broken else options:
        if threshold is not None and shows_promise(track.since(max(start, after)), threshold, feedback.level, least):
            # Other inputs alone do not put the earlier labels out of date, unless the new ones allow far less.
            harmless = surge.end is None and start == since and not (course.wavering or np.any(track.outdated))
            if harmless and steady is not None and track.share(threshold) >= 0.6 * track.share(steady):
                start, threshold = earlier, steady
            course = structs.replace(course, tested=feedback.now, oldest=0 if course.wavering else course.oldest)
            return _changed(course, feedback, start, threshold), True
    return structs.replace(course, stop=stop, onset=since if stop else 0), False


def _follow(course: Course, feedback: Feedback) -> Course:
    """No alarm and no surge: the calibrated threshold if nothing speaks against it, and otherwise the curve's."""
    own, calibrated = feedback.own, feedback.calibrated
    course = structs.replace(course, stop=None, onset=0)
    in_debt, in_credit = own.debt > SURE * own.noise, own.debt < -SURE * own.noise
    if calibrated is not None and not (course.since or in_debt or in_credit):
        return structs.replace(course, threshold=None)
    labelled, recent = feedback.track().since(course.since), feedback.track().recent
    if len(labelled.trust) < LEAST_LABELS:
        return course
    threshold = _threshold(feedback, course.since)
    if calibrated is not None and not in_debt and not course.tolerated and not course.vouched:
        # The inputs are as at the calibration, so it stands unless the labels since a change contradict it.
        mistakes = mistake_chances(labelled, answered := recent[recent >= calibrated]).sum()
        if not course.since or (len(answered) and mistakes <= feedback.level * len(answered)):
            lower = threshold is not None and threshold < calibrated
            return structs.replace(course, threshold=threshold if lower else None)
    wavers = (burstiness(labelled) or 0) > (STEADY_AGAIN if course.wavering else WAVERING)
    if wavers and course.wavering and course.threshold is not None:
        threshold = _eased(course, course.threshold, threshold, feedback)
    course = structs.replace(course, wavering=(course.wavering or feedback.seen) * wavers, eased=feedback.seen * wavers)
    if threshold is None:
        return structs.replace(
            course, stop="unproven", since=course.since or feedback.born, onset=int(feedback.track().places[-1])
        )
    if in_debt:
        course = structs.replace(course, alert=max(course.alert, feedback.seen + ALERT_FOR // 3))
    return structs.replace(course, threshold=threshold)


def _eased(course: Course, old: float, wanted: float | None, feedback: Feedback) -> float | None:
    """A step from the `old` threshold to the `wanted` one. A system that is clearly in debt gets stricter at once."""
    step = (1 if wanted is None else wanted) - old
    if step > 0 and feedback.account.debt > SURE * feedback.account.noise:
        return wanted
    half_way = min(INERTIA, 1 + YOUNG * (feedback.seen - course.wavering))
    return round(old + step * (1 - math.exp2((course.eased - feedback.seen) / half_way)), 4)


def _stay_behind(course: Course, feedback: Feedback) -> Course:
    """After a change, answer less the further the answers are ahead of the reviewers."""
    track = feedback.track()
    front = int(track.places[-LEAST_LABELS]) if len(track.places) >= LEAST_LABELS else 0
    part = (feedback.waiting(max(front, course.alarm)) - FREE_RUN) / (LONGEST_RUN - FREE_RUN)
    answered = track.recent[track.recent >= max(course.threshold or feedback.calibrated or 0, feedback.demanded)]
    cut = float(np.quantile(answered, 0.75 * part)) if 0 < part < 1 and len(answered) else None
    return structs.replace(course, stop="unanswered" if part >= 1 else None, cut=cut)
