"""A synthetic scheduling problem, with a proposer that sees only the rejections and checks that see the calendars."""

import random
from typing import Any

import solvi_engine as sv
from solvi_engine.public import Attempt

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
PEOPLE = ("Ada", "Bo", "Chen", "Dara", "Emil", "Farah")
OPENS, LUNCH, CLOSES = 9 * 60, 12 * 60, 17 * 60
Slot = dict[str, str]  # day, start and end
Problem = dict[str, Any]


def problem(seed: int = 0, people: int = 3, minutes: int = 60, busy: int = 10) -> Problem:
    """Each person has `busy` appointments in the week."""
    draw = random.Random(seed)

    def appointments() -> list[Slot]:
        starts = sorted(draw.sample([(day, at) for day in range(5) for at in range(OPENS, CLOSES, 60)], busy))
        return [_slot(DAYS[day], at, draw.choice((30, 60, 90))) for day, at in starts]

    return {"minutes": minutes, "busy": {name: appointments() for name in PEOPLE[:people]}}


def earliest_untried(problem: Problem, rejected: list[Attempt]) -> Slot | None:
    """The first slot of the week that no rejection so far rules out."""
    tried = [attempt.candidate for attempt in rejected]
    reasons = " ".join(reason for attempt in rejected for reason in attempt.reasons.values())
    known = [slot for slots in problem["busy"].values() for slot in slots if _said(slot) in reasons]
    slots = (_slot(day, at, problem["minutes"]) for day in DAYS for at in range(OPENS, CLOSES, 30))
    return next((slot for slot in slots if slot not in tried and not any(_clash(slot, k) for k in known)), None)


def long_enough(slot: Slot, problem: Problem) -> bool | str:
    length = _minutes(slot["end"]) - _minutes(slot["start"])
    return length == problem["minutes"] or f"It lasts {length} minutes, not {problem['minutes']}."


def in_working_hours(slot: Slot, problem: Problem) -> bool | str:
    inside = slot["day"] in DAYS and _minutes(slot["start"]) >= OPENS and _minutes(slot["end"]) <= CLOSES
    return inside or "It is outside 09:00 to 17:00, Monday to Friday."


def spares_lunch(slot: Slot, problem: Problem) -> bool | str:
    return not _clash(slot, _slot(slot["day"], LUNCH, 60)) or "It runs into lunch, 12:00 to 13:00."


def everyone_is_free(slot: Slot, problem: Problem) -> bool | str:
    busy = problem["busy"].items()
    return " ".join(f"{name} is busy {_said(s)}." for name, slots in busy for s in slots if _clash(slot, s)) or True


CHECKS = (long_enough, in_working_hours, spares_lunch, everyone_is_free)


def search(budget: int = 20, storage: sv.Workspace | None = None) -> sv.Search:
    question = "When can everyone meet?"
    return sv.Search(earliest_untried, CHECKS, budget=budget, question=question, name="meetings", storage=storage)


def _slot(day: str, start: int, minutes: int) -> Slot:
    begins, ends = (f"{at // 60:02}:{at % 60:02}" for at in (start, start + minutes))
    return {"day": day, "start": begins, "end": ends}


def _minutes(time: str) -> int:
    hours, minutes = time.split(":")
    return 60 * int(hours) + int(minutes)


def _clash(one: Slot, other: Slot) -> bool:
    latest_start = max(_minutes(one["start"]), _minutes(other["start"]))
    return one["day"] == other["day"] and latest_start < min(_minutes(one["end"]), _minutes(other["end"]))


def _said(slot: Slot) -> str:
    return f"{slot['day']} {slot['start']} to {slot['end']}"
