"""A change to what is live, in words, for the pages and the command line alike."""

from collections.abc import Sequence
from typing import Any

import solvi_engine as sv
from solvi_engine.public import (
    Difference,
    PolicyChange,
    PreparedChange,
    Redecided,
    Report,
    SlowPath,
    Status,
    counted,
    headline,
    listed,
    most_calls,
    percent,
    shown,
    small_print,
    spec_of,
)
from solvi_workbench.presentation import money, wording

NOTHING = "This changes nothing: it is what is in force already."
IDLE_SLOW_PATH = (
    "The second model could not be shown to keep the promise, so it would never be asked. Testing it takes examples "
    "away from the first model, so the system may answer more without it."
)
_TITLES = {"slow": "Second model (System 2)", "key": "Key (the id of a case)", "lookups": "Facts looked up"}


def changes_nothing(change: PreparedChange) -> bool:
    return not change.differences and change.chosen == change.live


def title(difference: Difference) -> str:
    return _TITLES.get(difference.term, difference.title)


def rows(change: PreparedChange) -> list[tuple[str, list[str], list[str]]]:
    """Each thing that would differ and then the measured figures, as a title with the lines for before and after."""
    told_apart = "conditions" if isinstance(change, PolicyChange) else None  # as the rules that join and leave
    found = [(title(each), each.before, each.after) for each in change.differences if each.term != told_apart]
    reports = [_report_before(change), change.report]
    if any(reports):
        shares = [[share_alone(each) if each else "not measured"] for each in reports]
        errors = [[percent(each.point.error) if each and each.point.alone else "–"] for each in reports]
        found += [("Answered alone", shares[0], shares[1]), ("Wrong among those", errors[0], errors[1])]
        found += _by_answer(reports) + money.change_rows(change, reports)
    return found


def _by_answer(reports: Sequence[Report | None]) -> list[tuple[str, list[str], list[str]]]:
    """The misses of each answer that either side limits. They are counted on every held-out example."""

    def missed(report: Report | None, answer: object) -> list[str]:
        found = next((each for each in report.classes if each.label == answer), None) if report else None
        return [
            f"{percent(found.wrong / found.rows)} ({found.wrong:,} of {found.rows:,})" if found and found.rows else "–"
        ]

    limits = (each.limit for report in reports if report for each in report.limits)
    answers = dict.fromkeys(limit.answer for limit in limits if limit.answer is not None)
    return [(f"Missed cases of {shown(each)}", missed(reports[0], each), missed(reports[1], each)) for each in answers]


def share_alone(report: Report) -> str:
    """A learned version was measured on few cases, so it gets a range."""
    low, high = report.point.share_bounds
    return f"{low:.0%} to {high:.0%}" if report.fit.held_reviews and report.promised else percent(report.point.share)


def lines(change: PreparedChange) -> list[str]:
    if changes_nothing(change):
        return [NOTHING]
    told = [f"{name}: {listed(old, 20) or 'none'} → {listed(new, 20) or 'none'}" for name, old, new in rows(change)]
    return told + [warning(change)] * (not change.promised) + [IDLE_SLOW_PATH] * has_idle_slow_path(change)


def has_idle_slow_path(change: PreparedChange) -> bool:
    """Whether it has a System 2 that would never be asked, although the system as a whole keeps its promise."""
    report = change.report
    return bool(
        report and report.promised and report.examples["dispatch"] and report.point.routing.slow.overall is None
    )


def as_data(change: PreparedChange) -> dict[str, Any]:
    def figures(report: Report | None) -> dict[str, Any] | None:
        if report is None:
            return None
        return {"promised": report.promised, "share_alone": report.point.share, "error": report.point.error}

    return {
        "based_on": change.live.number,
        "differences": [each._asdict() for each in change.differences],
        "before": figures(_report_before(change)),
        "after": figures(change.report),
    }


def warning(change: PreparedChange) -> str:
    """Why a change that is not `promised` would answer nothing alone, and what would do instead."""
    assert change.report
    return f"{headline(change.report)} {small_print(change.report)}"


def went_live(change: PreparedChange, status: Status) -> str:
    number, chosen = status.version.number, change.chosen
    origin = f" It is version {chosen.number} under today's terms." if change.system and chosen != change.live else ""
    edition = "The edition is in force. " * any(each.term == "edition" for each in change.differences)
    return f"{edition}Version {number} is live.{origin} {wording.trouble(status)}".strip()


def most_it_costs(system: sv.BuiltSystem, slow: SlowPath) -> str:
    """What calibrating `slow` on a system's stored examples can take, as if the model handed every case over."""
    most = most_calls(system.model.task, system.examples(), slow)
    cost = "at a price that is not set" if most.cost is None else f"costing about {most.cost:.4g}"
    return (
        f"Working out a change sends examples to the second model, even if you then do not make it live: at most "
        f"{counted(most.calls, 'call')} and about {most.tokens:,} tokens, {cost}."
    )


def backlog(found: Redecided, status: Status) -> str:
    """What deciding the backlog again would do, given a preview of it."""
    if not found.waiting:
        return "No waiting case was handed over by another version."
    return (
        f"Version {status.version.number} would answer {found.answered:,} of the "
        f"{counted(found.waiting, 'waiting case')} that other versions handed over."
    ) + " System 2 would be asked about the rest, and may answer more." * _asks_slow_path(status)


def worth_deciding_again(found: Redecided, status: Status) -> bool:
    return bool(found.answered or (found.waiting and _asks_slow_path(status)))


def decided_again(found: Redecided) -> str:
    return (
        f"Of {counted(found.waiting, 'waiting case')} from other versions, {found.answered:,} "
        f"{'is' if found.answered == 1 else 'are'} answered now. Any others keep their place in the queue."
    )


def _asks_slow_path(status: Status) -> bool:
    return bool(status.spec and status.spec.routing.slow.overall is not None and status.health in ("holding", "over"))


def _report_before(change: PreparedChange) -> Report | None:
    spec = spec_of(change.storage.versions.body(change.live.id))
    return spec.report if spec else None
