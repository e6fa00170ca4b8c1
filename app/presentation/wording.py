"""How a system's state is put into words, for the pages and the command line alike."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from solvi_engine.public import (
    COUNTING,
    Health,
    Status,
    TextGroup,
    counted,
    headline,
    limit_sentence,
    listed,
    percent,
    small_print,
)

if TYPE_CHECKING:  # `status` need not load what learns
    from solvi_engine.public import Comparison, Relearning

HEALTH: dict[Health, tuple[str, str]] = {  # the words, and their tone
    "holding": ("Promise in force", "good"),
    "over": ("Over the allowance", "warn"),
    "degraded": ("System 2 failing", "warn"),
    "not loaded": ("Code not loaded", "bad"),
    "archived": ("Archived", "plain"),
    "tightened": ("Answering less", "warn"),
    "stopped": ("Stopped", "bad"),
    "no promise": ("No promise", "warn"),
    "rules": ("Rules", "plain"),
}
ROUTES = {
    "s1": "Answered alone",
    "s2": "Answered by System 2",
    "check": "Forced by a check",
    "human": "Sent to a person",
}
SOURCES = {"person": "A person or their records", "spec": "A written policy", "outcome": "What really happened"}
_KINDS = {
    "name": "Change of name",
    "withdrawal": "Withdrawal of a file",
    "batch": "File of cases",
    "call": "Tool call",
    "hook": "Coding agent's call",
    "attempt": "Tool attempt",
    "result": "Tool result",
    "key": "Signing key",
    "ledger": "Start of the ledger",
    "live": "Change of version",
    "model": "Part of a model",
    "original": "Original file",
    "monitor": "Monitoring",
    "lesson": "Learning",
    "policy": "Queue settings",
    "reason": "Reason for a retraction",
    "requeue": "Return to the queue",
    "run": "Specialist's run",
    "sample": "Sample for relearning",
    "step": "Agent's step",
}


def kind(name: str) -> str:
    """The name that people see for a kind of record."""
    return _KINDS.get(name, name.capitalize())


def in_force(status: Status) -> bool:
    """Whether the system has a promise, and all that the promise was set on is working."""
    return status.health in ("holding", "tightened") and not (
        status.slow_trouble or status.still_over or status.course.over
    )


def has_warning(status: Status) -> bool:
    return HEALTH[status.health][1] in ("warn", "bad")


def promise(status: Status) -> str:
    if not status.spec:
        return "It answers by written rules, and carries no promise."
    idle = status.spec.report.promised and status.health in ("stopped", "not loaded", "archived")
    return f"{'Its promise, once it answers again: ' * idle}{headline(status.spec.report)}"


def routes(status: Status) -> str:
    if not status.decided:
        return "No case has come in under this version yet."
    return (
        f"{counted(status.decided, 'answer')} under this version, {percent(status.share_alone)} given alone; "
        f"{status.waiting:,} waiting."
    )


def checked(status: Status) -> str:
    found = status.checked
    if not found or status.health == "no promise":
        return ""
    if not found.count:
        return "No answer has been checked since the last change."
    low, high = found.interval
    return (
        f"{found.wrong:,} of {counted(found.count, 'checked answer')} {'was' if found.wrong == 1 else 'were'} wrong "
        f"since the last change. The error since then is likely between {percent(low)} and {percent(high)}."
    )


def flag(status: Status) -> str:
    """What is wrong just now, if anything. Every page, command and file says it in these words."""
    mode = status.mode
    if status.version.archived:
        return "It is archived, and takes no cases."
    if status.not_loaded:
        return f"It cannot take cases here. {status.not_loaded}"
    if status.stopped:
        return f"{status.stopped} Every case goes to a person. {_way_back(status)}".strip()
    slow = f"System 2 is failing, so its cases go to a person. {status.slow_trouble}" if status.slow_trouble else ""
    slow = " ".join([*map(str, status.new_models[:1]), slow]).strip()
    if status.health == "over":
        return "Its mistakes so far are clearly more than the promise allows. It still answers alone."
    if status.spec and status.course.over:
        exceeded = " ".join(limit_sentence(status.spec.routing.scopes.limits[at]) for at in status.course.over[:3])
        return f"Checked answers exceeded a limit, so it answers fewer such cases alone: {exceeded} {slow}".strip()
    if mode and status.course.cut and not mode.flag:
        return f"After a change, it answers fewer alone while its spot checks wait for an answer. {slow}".strip()
    if not mode or not mode.flag:
        return slow
    return (
        f"About {mode.unfamiliar or 0:.0%} of recent cases are unlike the examples. "
        f"To keep its promise, the system answers {'fewer' if mode.threshold else 'none'} alone. {slow}"
    ).strip()


def _way_back(status: Status) -> str:
    if status.model_trouble or not (status.changed or status.course.stop):
        return ""
    if status.broken:
        return f"The values of {listed(status.broken)} seem to be in another unit, and it stays stopped while they are."
    if status.course.stop == "unanswered" and not status.changed:
        return "It resumes by itself once they are answered."
    return "It resumes by itself once the reviews show that the promise would hold."


def group(found: TextGroup) -> str:
    return f"{found.size} unfamiliar texts about {', '.join(found.words)}, such as “{found.examples[0][1][:100]}”"


def attached(count: int, sample: str) -> str:
    done = f"Attached {counted(count, 'outcome')}."
    if sample == "other":
        return f"{done} They serve learning only. {COUNTING}"
    return f"{done} They count toward the measured error."


def answers_alone(status: Status) -> bool:
    """Whether a built system answers anything alone just now."""
    return status.health in ("holding", "over", "degraded", "tightened")


def trouble(status: Status) -> str:
    """What keeps a system from working as it promised, if anything."""
    if status.health == "no promise":
        return "It has no promise, so every case goes to a person."
    return flag(status)


def waiting_for_labels(result: "Relearning") -> str:
    return (
        f"The next promise is set on a random sample of recent cases, and {result.waiting:,} of them still need a "
        f"person ({result.asked:,} were added to the queue for it). Answer them on the Review page."
    )


def compared(comparison: "Comparison") -> list[str]:
    shares = (
        f"On {counted(comparison.unseen, 'recent case')} that it did not learn from, it answers "
        f"{percent(comparison.new_share)} alone; {percent(comparison.old_share)} were answered alone at the time."
        if comparison.unseen
        else f"In its own test it answers {percent(comparison.report.point.share)} alone. No recent case is left "
        "on which to compare that fairly with the live version."
    )
    return [
        f"{headline(comparison.report)} {small_print(comparison.report)}",
        shares,
        f"Of the last {comparison.compared:,}: {len(comparison.changed):,} would get another answer, "
        f"{len(comparison.now_alone):,} would now be answered alone, "
        f"{len(comparison.now_handed):,} would now go to a person.",
    ]


def share_in_use(status: Status) -> str:
    """How much the live version of a built system has answered alone, beside what its build measured."""
    assert status.spec
    when = "estimated when it was learned" if status.spec.report.fit.held_reviews else "measured at the build"
    measured = f"{percent(status.spec.report.point.share)} was {when}."
    if not status.decided:
        return f"This version's real share answered alone is not known yet; {measured}"
    forced = status.routes.get("check", 0)
    answers = counted(status.decided - forced, "answer") + " so far" + " that no check forced" * bool(forced)
    return f"Of this version's {answers}, {percent(status.share_alone)} were given alone; {measured}"


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC"


def longest_wait(oldest: str | None) -> str:
    return f"oldest: {age(oldest)}" if oldest else "the queue is empty"


def age(time: str) -> str:
    seconds = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
    for unit, size in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= size:
            return counted(int(seconds // size), unit)
    return "under a minute"
