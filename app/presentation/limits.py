"""How the limits on answers and segments are faring, in words."""

from collections.abc import Sequence
from typing import Any

import msgspec

from solvi_engine.public import NEVER, LimitStanding, Status, counted, limit_sentence, percent


def rows(status: Status, standings: Sequence[LimitStanding]) -> list[tuple[str, str, str]]:
    """For each limit: what it promises, what the latest checks show, and what the system does about it."""
    return [(limit_sentence(each.limit), _found(each), _measure(status, at)) for at, each in enumerate(standings)]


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
    if not standing.found:
        return f"{found}."
    return f"{found}, which points to {'roughly' if standing.found < 10 else 'about'} {percent(standing.estimate)}."


def _measure(status: Status, at: int) -> str:
    assert status.spec
    routing = status.spec.routing
    calibrated = (routing.slow if routing.model.overall is None else routing.model).by_limit[at]
    now = status.course.limits[at] if status.course.limits else calibrated
    over = "It was exceeded. " * (at in status.course.over)
    if now == NEVER:
        return f"{over}Every answer that it covers goes to a person."
    if now == calibrated:
        return f"{over}It answers as it was built."
    return f"{over}Going by recent reviews, it is {'more careful' if now > calibrated else 'bolder'} than it was built."
