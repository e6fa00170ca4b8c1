"""Cells in a notation of their own: durations, seconds since 1970, and lists."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from solvi_engine.tables.numerals import Number, whole_if_exact
from solvi_engine.tables.patterns import on_use

_AMOUNT = r"(\d{1,9}(?:\.\d{1,9})?)"
_CLOCK = on_use(r"(?:(\d{1,6})(?: days?,? |d |\.))?(?:(\d{1,6}):)?(\d{1,4}):([0-5]\d(?:\.\d{1,9})?)")
_UNITS = ("d|days?", "h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?")
_SPELLED = on_use("".join(rf"(?:{_AMOUNT} ?(?:{unit}),? ?)?" for unit in _UNITS))
_ISO = on_use(rf"P(?:{_AMOUNT}D)?(?:T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?)?")
_SECONDS = (86_400, 3_600, 60, 1)
# Seconds in the years 1995 to 2049, then any thousandths, millionths or billionths, with or without a point.
_EPOCH = on_use(r"([89]\d{8}|1\d{9}|2[0-4]\d{8})(?:((?:\d{3}){0,3})(?:\.0)?|\.(\d{1,9}))")
_START = datetime(1970, 1, 1, tzinfo=UTC)
_CHOICES = on_use(r'\{"choices": ?(\[.*\])\}')  # several answers, in Label Studio's short exports
_QUOTED = on_use(r"'([^'\\]*)'|\"([^\"\\]*)\"")
_PRINTED_LIST = on_use(rf"\[(?:(?:{_QUOTED.pattern}),?\s*)++\]")  # as Python and numpy print one


def seconds_of(text: str) -> Number | None:
    """`01:30:00`, `90:00`, `1h 30m` and `PT1H30M` are 5400."""
    unsigned = text.removeprefix("-")
    match = _CLOCK.fullmatch(unsigned) or _SPELLED.fullmatch(unsigned) or _ISO.fullmatch(unsigned)
    if not match or not any(match.groups()):
        return None
    seconds = sum(float(part) * size for part, size in zip(match.groups(), _SECONDS, strict=True) if part)
    return whole_if_exact(round(seconds if unsigned == text else -seconds, 9))


def epoch_date(text: str) -> datetime | None:
    if not (match := _EPOCH.fullmatch(text)):
        return None
    fraction = (match[2] or match[3] or "").ljust(6, "0")[:6]
    return _START + timedelta(seconds=int(match[1]), microseconds=int(fraction))


def items_of(text: str) -> list[str | int] | None:
    """The words or whole numbers of a list such as `["a", "b"]`; None for any other text."""
    if choices := _CHOICES.fullmatch(text):
        text = choices[1]
    if not (text.startswith("[") and text.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        return items if all(type(item) in (str, int) for item in items) else None
    return [one or other for one, other in _QUOTED.findall(text)] if _PRINTED_LIST.fullmatch(text) else None


def unlisted(cell: object) -> object:
    """`["a"]` as `a`, and `["a", "b"]` as `a; b`. A list stays as it is if an item holds a semicolon itself."""
    items = items_of(cell) if isinstance(cell, str) else None
    if items is None or any(";" in str(item) for item in items):
        return cell
    return "; ".join(map(str, items))
