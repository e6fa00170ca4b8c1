"""How the limits on answers and segments are faring, in words."""

from collections.abc import Sequence
from typing import Any

import msgspec

from solvi_engine.public import NEVER, LimitStanding, Status, counted, limit_sentence, percent, shown

LEAST_FOUND = 3  # mistakes; each stands for dozens of answers, so one or two would make any share look broken


def rows(status: Status, standings: Sequence[LimitStanding]) -> list[tuple[str, str, str]]:
    """For each limit: what it promises, what the latest checks show, and what the system does about it."""
    return [(limit_sentence(each.limit), _found(each), _measure(status, at)) for at, each in enumerate(standings)]


def missed(standings: Sequence[LimitStanding]) -> list[str]:
    """How each limit on missed cases that was asked for is faring, over all segments."""
    return [
        f"Missed cases of {shown(each.limit.answer)}: {_found(each)}"
        for each in standings
        if each.limit.kind == "max_missed" and each.limit.column is None and not each.limit.by_default
    ]


def as_data(status: Status, standings: Sequence[LimitStanding]) -> list[dict[str, Any]]:
    return [
        msgspec.structs.asdict(each.limit)
        | {"checked": each.checked, "found": each.found, "estimate": each.estimate, "over": at in status.course.over}
        for at, each in enumerate(standings)
    ]


def _found(standing: LimitStanding) -> str:
    if standing.estimate is None:
        return "No answer that it covers has been checked lately."
    found = f"{counted(standing.found, 'such mistake')} in {counted(standing.checked, 'check')}"
    if standing.found < LEAST_FOUND:
        return f"{found}{', too few to estimate its share' * bool(standing.found)}."
    share = f"{'roughly' if standing.found < 10 else 'about'} {percent(standing.estimate)}"
    return (
        f"{found}, which points to {share} of the cases reviewed so far."
        if standing.limit.kind == "max_missed"
        else f"{found}, which points to {share}."
    )


def _measure(status: Status, at: int) -> str:
    assert status.spec
    routing = status.spec.routing
    calibrated = (routing.slow if routing.model.overall is None else routing.model).by_limit[at]
    now = status.course.limits[at] if status.course.limits else calibrated
    over = "It was exceeded. " * (at in status.course.over)
    if now == NEVER:
        return f"{over}Every answer that it covers goes to a person."
    if over:
        return f"{over}Its threshold now follows the reviews since then."
    if now == calibrated:
        return "It answers as it was built."
    return f"Going by recent reviews, it is {'more careful' if now > calibrated else 'bolder'} than it was built."
