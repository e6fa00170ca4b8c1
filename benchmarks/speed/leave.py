"""A rule decision of five steps, for either library. Commands name it as `benchmarks.speed.leave:solvi_engine`."""

import random
from datetime import date, timedelta
from importlib import import_module
from typing import Any

CASE = {"start": "2026-03-20", "end": "2026-03-26", "today": "2026-03-02", "balance": 15}


def _day(value: date | str) -> date:
    return date.fromisoformat(value) if isinstance(value, str) else value


def leave_system(lib: Any, storage: Any = None) -> Any:
    catalog = lib.Catalog()

    @catalog.fn
    def days(start, end):
        return (_day(end) - _day(start)).days + 1

    @catalog.fn
    def left_over(balance, days):
        return balance - days

    @catalog.check(hard=True, then={"verdict": "reject"})
    def within_balance(left_over):
        return left_over >= 0

    @catalog.check
    def early_enough(start, today, days):
        return days < 5 or (_day(start) - _day(today)).days >= 14

    @catalog.rule("verdict")
    def verdict(early_enough):
        return "grant" if early_enough else "manager"

    question = lib.Question("verdict", "Grant the leave?", lib.Answer.choice(["grant", "manager", "reject"]))
    return lib.System(catalog, [question], storage=storage)


def leave_cases(count: int) -> list[dict[str, Any]]:
    draw, today = random.Random(1), date(2026, 3, 2)
    starts = [today + timedelta(draw.randrange(40)) for _ in range(count)]
    return [
        {"start": start, "end": start + timedelta(draw.randrange(12)), "today": today, "balance": draw.randrange(30)}
        for start in starts
    ]


def __getattr__(library: str) -> Any:
    """The system of one library, so that only that one is imported."""
    if library not in ("solvi", "solvi_engine"):
        raise AttributeError(library)
    return leave_system(import_module(library))
