"""The Playground's condition table, from the fields of its form."""

from collections.abc import Mapping, Sequence
from typing import Any

from solvi_engine.errors import InputError
from solvi_engine.public import TAKES_LIST, TAKES_NOTHING, guessed, shown
from solvi_workbench.showcase.shows import Press

Row = tuple[str, str, str, str]  # the column, the test, the value, and the answer or "" for a person
MOST_ROWS = 6


def rows_in(press: Press) -> list[Row]:
    rows = (
        (press.text(f"column {n}"), press.text(f"test {n}"), press.text(f"value {n}"), press.text(f"then {n}"))
        for n in range(MOST_ROWS)
    )
    return [row for row in rows if row[0]]


def conditions_of(rows: Sequence[Row], typical: Mapping[str, object]) -> list[dict[str, Any]]:
    """`typical` has a value of each column, which says whether it holds numbers."""
    conditions = []
    for number, (column, test, text, then) in enumerate(rows, 1):
        try:
            texts = [] if test in TAKES_NOTHING else text.split(",") if test in TAKES_LIST else [text]
            values = [_value(each.strip(), column, typical.get(column)) for each in texts]
        except InputError as error:
            raise InputError(f"Condition {number}: {error}") from None
        value = values if test in TAKES_LIST else next(iter(values), None)
        conditions.append({"when": [{"column": column, "op": test, "value": value}], "then": then or None})
    return conditions


def _value(text: str, column: str, typical: object) -> object:
    if not text:
        raise InputError(f"fill in the value to compare “{column}” with, or remove the condition.")
    if not isinstance(typical, int | float):
        return text
    if type(value := guessed(text)) not in (int, float):
        raise InputError(f"“{column}” is compared with a number, such as {typical}, not {shown(text)}.")
    return value
