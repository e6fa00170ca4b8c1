"""Whether a rule can ever fire. Its clauses are run on a value from every stretch that their own values mark off."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import pairwise
from typing import Any

from solvi_engine.core.conditions import Clause, Condition
from solvi_engine.core.wording import ERASED
from solvi_engine.policy.checks import RuleFrame, values_of

_OTHER = "\ufffd"  # a text that no rule names


def is_impossible(frame: RuleFrame, rule: Condition) -> bool:
    """As "more than 500 and less than 100" is."""
    for clauses in (_about(rule, clause.column) for clause in rule.when):
        if not _passing(frame, clauses, _witnesses(frame, clauses)):
            return True
    return False


def covers(frame: RuleFrame, wider: Condition, rule: Condition) -> bool:
    """Whether `wider` matches every case that `rule` matches."""
    for column in {clause.column for clause in wider.when}:
        if not (own := _about(rule, column)):
            return False
        theirs = _about(wider, column)
        values = _passing(frame, own, _witnesses(frame, own + theirs))
        if _passing(frame, theirs, values) != values:
            return False
    return True


def _about(rule: Condition, column: str) -> tuple[Clause, ...]:
    return tuple(clause for clause in rule.when if clause.column == column)


def _passing(frame: RuleFrame, clauses: tuple[Clause, ...], values: Sequence[Any]) -> list[Any]:
    table, column = frame.table(Condition(clauses)), clauses[0].column
    return [value for value in values if (match := table.first_match({column: value})) and not match.doubt]


def _witnesses(frame: RuleFrame, clauses: tuple[Clause, ...]) -> list[Any]:
    named = [frame.reader(clause)(value) for clause in clauses for value in values_of(clause) if value != ERASED]
    numbers = sorted(value for value in named if isinstance(value, int | float))
    days = [value for value in named if isinstance(value, date) and date.min < value < date.max]
    wanted = _OTHER.join(str(clause.value) for clause in clauses if clause.op == "contains")
    return [
        *(None, f"{wanted}{_OTHER}", *named),
        *(number + step for number in numbers for step in (-1, 1)),
        *(low / 2 + high / 2 for low, high in pairwise(numbers)),
        *(day + timedelta(step) for day in days for step in (-1, 1)),
    ]
