"""Takes in what callers pass: cases as plain dicts, and values that were typed as text."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from solvi_engine.core.conditions import TAKES_NOTHING, Clause
from solvi_engine.core.decision import Case
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError, UnreadableValue
from solvi_engine.tables.columns import Column, Kind
from solvi_engine.tables.values import category_key, is_blank, plain, read_bool, read_date, read_number, reader

_READY = frozenset({str, int, float, bool, date, datetime, Decimal, list, dict, type(None)})
_TEXT = frozenset({str})


def as_case(mapping: object) -> Case:
    """A copy with plain Python values in place of numpy's and pandas'."""
    if type(mapping) is not dict and (not hasattr(mapping, "keys") or is_frame(mapping)):
        raise InputError(f'A case is a mapping of names to values, such as {{"text": "..."}}; got {shown(mapping)}.')
    case: Case = dict(mapping)  # type: ignore[call-overload]
    if not _TEXT.issuperset(map(type, case)):
        case = {str(name): value for name, value in case.items()}
    if not _READY.issuperset(map(type, case.values())):
        case = {name: value if type(value) in _READY else plain(value) for name, value in case.items()}
    return case


def as_cases(rows: Any) -> list[Case]:
    if is_frame(rows):
        from solvi_engine.tables.reading import rows_of

        return rows_of(rows)
    if isinstance(rows, Mapping | str) or not isinstance(rows, Iterable):
        raise InputError("Pass a DataFrame or a list of mappings. For one case, use ask().")
    return list(map(as_case, rows))


def is_frame(value: object) -> bool:
    return "pandas" in sys.modules and isinstance(value, sys.modules["pandas"].DataFrame)


def value_like(old: object, text: str) -> object:
    """A typed correction, read as the same kind of value as the one that it corrects."""
    if isinstance(old, bool):
        return read_bool(text)
    if isinstance(old, int | float):
        return read_number(text)
    if isinstance(old, Decimal):
        number = read_number(text)
        with suppress(ArithmeticError):  # as typed, where that is the same number: 1.10 keeps its places
            if float(exact := Decimal(text)) == number:
                return exact
        return Decimal(str(number))
    return read_date(text) if isinstance(old, date) else text.strip() or None


def guessed(text: object) -> object:
    if not isinstance(text, str) or (text[:1] == "0" and text[1:2].isdigit() and text.isdigit()):
        return text
    for read in (read_number, read_date):
        with suppress(UnreadableValue):
            return read(text)
    return {"true": True, "false": False}.get(text.lower(), text)


class Readers:
    """How steps and conditions read inputs. A built system knows its columns; otherwise annotations and values tell."""

    def __init__(self, columns: Sequence[Column] = ()) -> None:
        self._columns = {column.name: column for column in columns}

    def for_step(self, name: str, annotation: type | None) -> Callable[[str], Any] | None:
        column = self._columns.get(name, Column(name, "text"))
        converters: dict[type | None, Callable[[str], Any]] = {
            int: lambda text: read_number(text, column.decimal),
            float: lambda text: read_number(text, column.decimal),
            Decimal: lambda text: Decimal(str(read_number(text, column.decimal))),
            bool: read_bool,
            date: lambda text: read_date(text, column.day_first),
            datetime: lambda text: _moment(read_date(text, column.day_first)),
        }
        if convert := converters.get(annotation):
            return lambda text: None if is_blank(text) else convert(text)
        return reader(column) if annotation is None and column.kind in ("number", "date") else None

    def for_clause(self, clause: Clause) -> Callable[[object], Any]:
        column = self._columns.get(clause.column)
        if clause.op in TAKES_NOTHING:
            read = reader(column or Column(clause.column, "text"))
            return lambda value: _or_itself(read, value)
        if clause.op in ("contains", "not_contains"):
            column = Column(clause.column, "text")
        elif column is None or column.kind not in ("number", "date"):
            column = Column(clause.column, _kind_of(clause, known=column is not None))
        return _comparable(column)


@lru_cache(256)  # so that the clauses about one column share a reader
def _comparable(column: Column) -> Callable[[object], Any]:
    read = reader(column)
    if column.kind == "number":
        return read
    if column.kind == "date":  # compared by calendar day
        return lambda value: day.date() if isinstance(day := read(value), datetime) else day
    return lambda value: None if (text := read(value)) is None else category_key(str(text))


def _kind_of(clause: Clause, known: bool) -> Kind:
    values = clause.value if isinstance(clause.value, tuple) else (clause.value,)
    if clause.op in ("lt", "lte", "gt", "gte"):
        return "date" if isinstance(_or_itself(read_number, clause.value), str) else "number"
    return "number" if not known and all(type(value) in (int, float) for value in values) else "category"


def _or_itself(read: Callable[[object], object], value: object) -> object:
    try:
        return read(value)
    except InputError:
        return value


def _moment(day: date) -> datetime:
    return day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
