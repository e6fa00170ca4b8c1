"""The account of mistakes and the controller's course in words. What is counted, estimated and proved stays apart."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any

from solvi_engine.public import LEARNED, Event, Status, TimelineStep, counted, in_words, percent
from solvi_workbench.presentation import wording

if TYPE_CHECKING:  # `status` need not load what learns
    from solvi_engine.public import Maintained

MOST_CAUSES = 5  # of the latest alarms; History has them all
LEARNING = {
    False: "It waits for one click",
    True: "It goes live by itself",
}


def mistakes(status: Status) -> str:
    """The account in a sentence or two."""
    account = status.account
    if not account or not account.answers:
        return ""
    answers = f"{counted(account.answers, 'answer')} given alone"
    if account.estimate is None:
        return f"None of the system's {answers} has been checked yet, so its mistakes are not known."
    return (
        f"Of the system's {answers}, an estimated {account.estimate:,.0f} were wrong, going by "
        f"{counted(account.checked, 'check')}{_allowed(status, '; the promise allows')}. {overrun(status)}"
    ).strip()


def has_allowance(status: Status) -> bool:
    """Whether the promise limits all mistakes together, and not only those on single answers."""
    return bool(status.spec and status.spec.settings.promise.has_overall)


def _allowed(status: Status, words: str) -> str:
    return f"{words} {status.account.allowed:,.0f}" if status.account and has_allowance(status) else ""


def overrun(status: Status) -> str:
    """Empty unless the estimate is over the allowance."""
    account = status.account
    if not account or round(account.estimate or 0) <= round(account.allowed):
        return ""
    if status.clearly_over:
        since = " The checks since the last change are within the promise." * (not status.still_over)
        return f"That is clearly over the allowance.{since}"
    return "That is over the allowance, though by no more than the luck of the checks can explain."


def certainties(status: Status) -> list[tuple[str, str]]:
    """What is known of the mistakes, each with how it is known."""
    account = status.account
    if not account or not account.answers:
        return []
    open_checks = f" Spot checks without an answer: {account.unanswered:,}." * bool(account.unanswered)
    rows = [
        (
            "Counted",
            f"People have checked {account.checked:,} of the {counted(account.answers, 'answer')} given alone, and "
            f"found {counted(account.found, 'mistake')}.{open_checks}",
        )
    ]
    if account.estimate is not None:
        rough = "With so few mistakes found, it is a rough figure." * (account.found < 10)
        rows.append(
            (
                "Estimated",
                f"That points to about {counted(round(account.estimate), 'mistake')} in all, or "
                f"{percent(account.estimate / account.answers)}{_allowed(status, ', where the promise allows')}. "
                f"{overrun(status) or rough}".strip(),
            )
        )
    verdict = "This limit assumes the worst, and counts unanswered checks as wrong."
    if not has_allowance(status):
        pass
    elif account.most <= account.allowed:
        verdict = "That is within the allowance."
    elif account.found > account.allowed:
        verdict = "The mistakes that were found are already more than the allowance."
    elif not overrun(status):
        verdict += " That it is above the allowance does not mean that the promise is broken."
    limit = f"Whatever the cases were like, there are at most {counted(account.most, 'mistake')} (95% sure)."
    return [*rows, ("Proved", f"{limit} {verdict}")]


def is_estimated(status: Status) -> bool:
    """Whether the threshold in use comes from the reviews, and not from a calibration that proved it."""
    return bool(
        status.spec
        and (status.spec.report.fit.held_reviews or status.course.threshold is not None or status.course.limits)
    )


def basis(status: Status) -> str:
    """What the threshold that is in use rests on. Empty while nothing is answered alone."""
    if not wording.answers_alone(status):
        return ""
    if is_estimated(status):
        return "How sure it must be to answer alone is estimated from recent reviews, and follows the mistakes found."
    if status.health == "tightened":
        return "The promise was proved for cases like the examples. For today's cases it rests on an estimate."
    return "The promise was proved for cases like the examples, and spot checks watch that it still holds."


def measures(status: Status, events: Sequence[Event]) -> list[str]:
    """What the system has done of its own accord, and is doing."""
    assert status.spec and status.mode
    lines, calibrated, now = [], status.spec.routing.model.overall, status.mode.threshold
    if stops := sum(event.event == "stopped" for event in events):
        before = [last for last, event in pairwise(events) if event.event == "resumed" and not event.by]
        helped = sum(bool(last.version) and not is_learned(last) for last in before)
        back = len(before) - helped
        lines.append(f"It stopped {_times(stops)}" + f", and resumed by itself {_times(back)}" * bool(back) + ".")
        if helped:
            lines.append(f"It resumed {_times(helped)} after someone had made another version live.")
    if flags := sum(event.event == "flag raised" for event in events):
        lines.append(f"It raised a warning {_times(flags)}, and answered fewer cases alone meanwhile.")
    if calibrated is not None and now is not None and round(now, 2) != round(calibrated, 2):
        how = "more careful" if now > calibrated else "bolder"
        lines.append(
            f"It is {how} than when this version was made: to answer alone it needs a trust of {now:.2f}, "
            f"not {calibrated:.2f}."
        )
    if now is not None and status.mode.tilt:
        lines.append(
            "The reviews show that an answer is wrong more often while the model gives it more often than usual. "
            "So such an answer needs more trust, and the others need less."
        )
    if not status.spec.settings.spot_checks:
        lines.append("Spot checks are switched off, so only random outcomes can show its mistakes.")
    elif basis(status) and round(status.check_rate, 2) > status.spec.settings.spot_checks:
        lines.append(
            f"For now, people check {in_words(round(status.check_rate, 2))} of its answers. "
            f"When all is calm, that falls to {in_words(status.spec.settings.spot_checks)}."
        )
    if learned := sum(map(is_learned, events)):
        lines.append(f"{counted(learned, 'version')} that it learned from the reviews went live without a click.")
    if status.learning:
        lines.append("It is learning a new version just now.")
    return lines or ["Nothing was needed so far. It answers as it was built."]


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")


def causes(status: Status, events: Sequence[Event]) -> list[str]:
    """What has changed, apart from the columns and texts that `what_changed` shows."""
    lines = []
    if status.course.stop == "mistakes":
        lines.append("More of its checked answers are wrong than before. The right answers may have changed.")
    if status.course.new_labels:
        lines.append(f"Reviewers have used {counted(status.course.new_labels, 'label')} that this version lacks.")
    if status.mode and (status.mode.unfamiliar or 0) >= 0.05:
        lines.append(f"An estimated {status.mode.unfamiliar:.0%} of recent cases are unlike its examples.")
    alarms = [event for event in reversed(events) if event.event in ("stopped", "flag raised") and event.why]
    kind = "Alarm" if status.health in ("stopped", "tightened") else "Past alarm"
    for why, count in list(Counter(event.why for event in alarms).items())[:MOST_CAUSES]:
        when = wording.moment(next(event.time for event in alarms if event.why == why))
        lines.append(f"{kind} of {when}: “{why}”" + f" It was raised {_times(count)} in all." * (count > 1))
    return lines


def cost(status: Status) -> list[tuple[str, int]]:
    """The reviews so far, by why they were needed."""
    if not status.cost:
        return []
    rows = [
        ("Spot checks", status.cost.spot_checks),
        ("Cases handed over because of a stop", status.cost.in_stops),
        ("Cases handed over as unsure, unusual or by a check", status.cost.hand_overs),
        ("Labels for relearning", status.cost.for_relearning),
        ("Examples whose label looked wrong", status.cost.doubted),
    ]
    return [row for row in rows if row[1]]


def cost_in_words(status: Status) -> str:
    parts = [f"{count:,} {why[0].lower()}{why[1:]}" for why, count in cost(status)]
    return f"Reviews so far: {'; '.join(parts)}." if parts else ""


def learning(status: Status) -> str:
    if not status.spec or not status.spec.settings.head:
        return ""
    then = "goes live by itself" if status.keep_learning else "waits until someone promotes it"
    return f"It learns from the reviews. A new version that does well on unseen cases {then}."


def alone_lately(steps: Sequence[TimelineStep]) -> tuple[str, str]:
    """The share in the last two steps, whichever versions answered, and what it is a share of."""
    if not (decided := sum(step.decided for step in steps[-2:])):
        return "–", "nothing decided yet"
    return percent(sum(step.alone for step in steps[-2:]) / decided), f"of the last {counted(decided, 'answer')}"


def is_learned(event: Event) -> bool:
    """Whether a version went live by itself."""
    return not event.is_alarm and event.why == LEARNED and not event.by


def history(events: Sequence[Event]) -> list[Event]:
    """The events, with each run of versions that went live by themselves as one."""
    rows: list[Event] = []
    for plain, group in groupby(events, lambda event: is_learned(event) and not event.changed):
        run = list(group)
        if plain and len(run) > 1:
            what = f"{len(run):,} versions live in turn, from {run[0].version} to {run[-1].version}"
            run = [run[-1]._replace(event=what)]
        rows += run
    return rows


def maintained(done: "Maintained") -> str:
    if done.result == "better":
        then = "It is live." if done.live else "It is not live until someone promotes it."
        return f"{done.system}: version {done.version} was learned from the reviews. {then}"
    words = {
        "no better": "no new version did better than the live one.",
        "unproven": "the reviews do not show yet that a new version keeps the promise.",
        "failed": f"learning failed. {done.problem}",
    }
    return f"{done.system}: {words[done.result]}"


def as_data(status: Status) -> dict[str, Any]:
    """For the API and `status --json`. Each is None for a system of rules."""
    account, names = status.account, ("answers", "allowed", "checked", "found", "unanswered", "estimate", "most")
    data = {
        "account": account and {name: getattr(account, name) for name in names},
        "threshold_basis": ("estimated" if is_estimated(status) else "calibrated") if basis(status) else None,
        "check_rate": status.check_rate,
        "broken": status.broken,
        "reviews": status.cost and status.cost._asdict(),
        "keep_learning": status.keep_learning,
        "learning": status.learning,
        "candidate": status.candidate and status.candidate.number,
        "new_model_versions": [
            {name: getattr(each, name) for name in ("name", "cases", "reviewed", "right", "next_look")}
            | {
                "failed_test": each.failed
                and {name: getattr(each.failed, name) for name in ("cases", "right", "alone")}
            }
            for each in status.new_models
        ],
    }
    return data if status.spec else dict.fromkeys(data)
