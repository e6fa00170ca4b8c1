"""Reading one value. This runs for each cell of each decision, so it uses the standard library alone."""

import json
import math
import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from solvi_engine.errors import UnreadableValue
from solvi_engine.tables.columns import Column, DecimalMark, Value
from solvi_engine.tables.dates import date_readings, day_if_midnight, serial_date
from solvi_engine.tables.normalization import composed
from solvi_engine.tables.notations import epoch_date, seconds_of, unlisted
from solvi_engine.tables.numerals import PLAIN_NUMBER, currencies_of, number_readings, whole_if_exact

_MISSING = frozenset(
    "? - -- --- – — . na n/a n.a. n.a nan nat <na> null (null) none nil missing \\n "  # noqa: SIM905
    "#n/a #div/0! #value! #ref! #num! #name? #null!".split()
)
_TRUE = frozenset({"true", "yes", "y", "t", "on", "1"})
_FALSE = frozenset({"false", "no", "n", "f", "off", "0"})
_BOOLEANS = {"true": "True", "false": "False"}
_WHOLE_FLOAT = re.compile(r"(?:0|-?[1-9][0-9]*)\.0")
_FLOAT_BITS = 1024  # a larger integer overflows a float
_NOTATIONS: dict[tuple[str, str | None], Callable[[str], Value]] = {
    ("number", "duration"): seconds_of,
    ("date", "epoch"): epoch_date,
}
ALREADY_PLAIN = frozenset({str, int, bool, date, datetime, type(None)})


def plain(value: Any) -> object:
    """A numpy or pandas scalar as the Python value it stands for; NaN, NaT and NA as None; anything else as it is."""
    kind = type(value)
    if kind in ALREADY_PLAIN:
        return value
    if isinstance(value, float):
        return None if value != value else float(value)
    if isinstance(value, Decimal):
        return None if value.is_nan() else value
    name = kind.__name__
    if name in ("NAType", "NaTType"):
        return None
    if name in ("Timestamp", "Timedelta"):
        try:
            return value.to_pydatetime(warn=False) if name == "Timestamp" else value.to_pytimedelta()
        except (ValueError, OverflowError):  # beyond the year 9999
            return str(value.asm8)
    if kind.__module__ == "numpy":
        if name in ("float16", "float32", "longdouble"):
            return plain(float(str(value)))  # 0.1, not 0.10000000149
        if name in ("datetime64", "timedelta64"):
            return value.astype(f"{name}[us]").item()
        return value.tolist()
    return value


def is_blank(value: object) -> bool:
    value = plain(value)
    return value is None or (isinstance(value, str) and not value.strip())


def marks_missing(value: object) -> bool:
    """Whether this is text such as `?` or `n/a`, which stands for a blank among numbers and dates."""
    return isinstance(value, str) and value.strip().lower() in _MISSING


def shown(value: object) -> str:
    """A value as a message quotes it."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def read_number(value: object, decimal: DecimalMark | None = None) -> int | float:
    """A finite number, as an int when whole. `decimal` settles only what has two readings, such as `1,000`."""
    value = plain(value)
    if isinstance(value, str):
        readings = number_readings(value)
        if len(readings) == 2 and readings["."] != readings[","]:
            if decimal is None:
                raise UnreadableValue(
                    f"{shown(value)} is ambiguous: it is {readings['.']} with a decimal point "
                    f"and {readings[',']} with a decimal comma"
                )
            return readings[decimal]
        if readings:
            return readings.popitem()[1]
    elif isinstance(value, int):
        if value.bit_length() >= _FLOAT_BITS:
            raise UnreadableValue("a whole number of more than 300 digits is too large to be read")
        return int(value)
    elif isinstance(value, float | Decimal):
        if not math.isfinite(value):
            raise UnreadableValue(f"{shown(value)} is not a finite number")
        return int(value) if isinstance(value, Decimal) and value == int(value) else whole_if_exact(float(value))
    raise _not_a("number", value)


def read_date(value: object, day_first: bool | None = None) -> date | datetime:
    """A date, or a datetime where there is a time of day or a zone. `day_first` settles only `01/02/2024`."""
    value = plain(value)
    if isinstance(value, datetime):
        return day_if_midnight(value)
    if isinstance(value, date):
        return value
    text = read_text(value).strip()
    readings = date_readings(text)
    if len(readings) == 2 and readings[True] != readings[False]:
        if day_first is None:
            one, other = (f"{readings[order].day} {readings[order]:%B}" for order in (True, False))
            raise UnreadableValue(f"{shown(value)} is ambiguous: it could be {one} or {other}")
        return readings[day_first]
    if readings:
        return readings.popitem()[1]
    if day := serial_date(text):
        return day
    raise _not_a("date", value)


def read_bool(value: object) -> bool:
    word = "" if is_blank(value) else read_category(value).lower()
    if word in _TRUE or word in _FALSE:
        return word in _TRUE
    raise _not_a("yes or a no", value)


def read_category(value: object) -> str:
    """The one spelling of a category: 42, 42.0 and " 42 " are "42"; True and "TRUE" are "True"; "007" stays."""
    category = _category(value)
    if category is None:
        raise _not_a("category", value)
    return category


def category_key(text: str) -> str:
    """Equal for spellings that differ only in case or spaces."""
    return composed(" ".join(text.casefold().split()))


def read_text(value: object) -> str:
    """Any value as text. Text stays exactly as it is; a blank is empty."""
    value = plain(value)
    if isinstance(value, float):
        value = whole_if_exact(value)
    elif isinstance(value, Decimal) and math.isfinite(value):
        value = read_number(value)
    elif isinstance(value, datetime):
        value = day_if_midnight(value)
    elif isinstance(value, list | tuple | dict):
        try:
            return json.dumps(value, ensure_ascii=False, default=str)
        except (TypeError, ValueError):  # keys that JSON lacks, or a cycle
            return str(value)
    if isinstance(value, str):
        return str.__str__(value)  # the value of a string enum, not its name
    return "" if value is None else str(value)


def reader(column: Column) -> Callable[[object], Value]:
    """The function that reads this column's cells: None for a blank, UnreadableValue for what does not fit."""
    decimal, day_first, currency = column.decimal, column.day_first, (column.currency or "").split()

    def number(value: object) -> Value:
        if type(value) is int and value.bit_length() < _FLOAT_BITS:
            return value
        if type(value) is float and -1e15 < value < 1e15:
            return int(value) if value.is_integer() else value
        if type(value) is str:
            if value.isdecimal() and len(value) < 19:
                return int(value)
            if usual := PLAIN_NUMBER.fullmatch(value):
                return whole_if_exact(float(value)) if usual[1] else int(value)
            if currency and (own := currencies_of(value)) and own.isdisjoint(currency) and number_readings(value):
                raise UnreadableValue(f"{shown(value)} is in another currency than the examples")
        return None if is_blank(value) or marks_missing(value) else read_number(value, decimal)

    def day(value: object) -> Value:
        if type(value) is date:
            return value
        if type(value) is datetime:
            return day_if_midnight(value)
        return None if is_blank(value) or marks_missing(value) else read_date(value, day_first)

    read = {"number": number, "date": day, "category": _category, "id": _id, "text": _text}[column.kind]
    if column.notation == "list":
        return lambda value: read(unlisted(read_text(value)))
    if special := _NOTATIONS.get((column.kind, column.notation)):
        return lambda value: read(value) if (own := special(read_text(value).strip())) is None else own
    return read


def _category(value: object) -> str | None:
    text = (value if type(value) is str else read_text(value)).strip()
    if not text:
        return None
    last = text[-1]
    if last in "eE" and len(text) < 6:
        text = _BOOLEANS.get(text.lower(), text)
    elif last == "0" and _WHOLE_FLOAT.fullmatch(text):
        return text[:-2]
    return text if text.isascii() else composed(text)


def _id(value: object) -> str | None:
    return (value if type(value) is str else read_text(value)).strip() or None


def _text(value: object) -> str | None:
    text = value if type(value) is str else read_text(value)
    return text if text and not text.isspace() else None


def _not_a(what: str, value: object) -> UnreadableValue:
    return UnreadableValue(f"{'a blank' if is_blank(value) else shown(value)} is not a {what}")
