"""What the controller has set. It is stored in the ledger, so reading it must not need numpy."""

from typing import Literal

from msgspec import Struct, structs

Stop = Literal["mistakes", "unproven", "unanswered"]
ALERT_FOR, ALERT_CHECKS = 6_000, 0.08  # after a change: for so many cases, at least this share is checked
EXTRA_WITHIN = 50  # cases, over which further checks are spread
# A larger batch gets more of them, up to so many, because more is lost if a suspicion outlasts it.
LARGE_BATCH, MOST_EXTRA = 60, 40


class Course(Struct, frozen=True, omit_defaults=True):
    """What the controller has set, and what it remembers. The default leaves a version as it was calibrated."""

    threshold: float | None = None  # in place of the calibrated one
    slow: float | None = None  # the least score for the slow path, beside its calibrated threshold
    stop: Stop | None = None
    cut: float | None = None  # a higher threshold, because spot checks go unanswered
    since: int = 0  # the last change: older labels say nothing about today
    oldest: int = 0  # the oldest version whose labels count
    onset: int = 0  # in a stop: where its cause began
    wavering: int = 0  # while mistakes come in bursts: the cases seen when that began
    eased: int = 0  # and when `threshold` last moved
    tested: int = 0  # earlier spot checks have had their stop
    alert: int = 0  # more is checked until so many cases are seen
    extra: int = 0  # further spot checks, drawn from case `at` on
    at: int = 0
    limits: tuple[float, ...] = ()  # in place of the calibrated thresholds of the limits on answers and segments
    over: tuple[int, ...] = ()  # those of them that checked answers show to be exceeded
    found: int = 0  # the version's mistakes that were known when they were last looked at
    tilt: float | None = None  # see `tilt.py`; None while the mix of answers is not watched
    # The rest is kept by the monitor, which knows the inputs.
    alarm: int = 0  # where the open alarm about the inputs began
    vouched: float | None = None  # the share of unfamiliar inputs under which `threshold` was found
    tolerated: dict[int, float] = {}  # by range of the drift monitor: the share that reviews have shown to be harmless
    broken: tuple[str, ...] = ()  # columns that seem to be in another unit
    void: tuple[tuple[int, int], ...] = ()  # stretches with broken inputs, from which nothing is learned
    new_labels: int = 0  # that reviewers have used

    def chance(self, least: float, seen: int, cases: int) -> float:
        """Of a spot check, for each of the next `cases`. It is never below `least`, and 0 only if that is."""
        if not least or (seen >= self.alert and not self.extra):
            return least
        within = max(min(seen + cases, self.at + EXTRA_WITHIN) - seen, 0)
        extra = min(self.extra * max(cases / LARGE_BATCH, 1), max(self.extra, MOST_EXTRA))
        extra *= within / EXTRA_WITHIN / max(cases, 1)
        return max(least, round(min(max(ALERT_CHECKS * (seen < self.alert), least + extra), 1.0), 3))

    def is_unsettled(self, seen: int) -> bool:
        """Whether the cases have changed lately, or keep changing."""
        return seen < self.alert or bool(self.wavering)

    @property
    def voids(self) -> tuple[tuple[int, int], ...]:
        """`void`, and the stretch that is still going on."""
        return (*self.void, (self.alarm, 2**62)) if self.broken else self.void

    def is_void(self, place: int) -> bool:
        return any(first <= place < end for first, end in self.voids)

    def checking(self, extra: int, seen: int) -> "Course":
        """With at least so many `extra` checks still to come."""
        left = self.extra * max(self.at + EXTRA_WITHIN - seen, 0) / EXTRA_WITHIN
        if extra > left:
            return structs.replace(self, extra=extra, at=seen)
        return self if left else structs.replace(self, extra=0, at=0)
