"""Sorts the values of any column into a few named groups: numbers and dates in bands, rare values pooled."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import date
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.errors import InputError
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tables.values import reader

BLANK, UNREADABLE, OTHERS = "(blank)", "(unreadable)", "(other values)"
LEAST_CASES = 10  # for one of many values to be named, so that a table of groups is no list of people
MOST_CATEGORIES, MOST_PERIODS, FEW_VALUES, BANDS = 40, 14, 8, 5
CALENDAR: dict[str, Callable[[date], str]] = {
    "day": lambda day: day.isoformat()[:10],
    "week": lambda day: "{:04}-W{:02}".format(*day.isocalendar()),
    "month": lambda day: day.isoformat()[:7],
    "quarter": lambda day: f"{day.year:04}-Q{(day.month + 2) // 3}",
    "year": lambda day: f"{day.year:04}",
    "decade": lambda day: f"{day.year // 10:03}0s",
}
_Cut = tuple[float, bool]  # a band starts at this number, or just after it
_Named = tuple[list[str], dict[Any, str]]  # the groups in order, and the group of each value


class Grouping(NamedTuple):
    names: list[str]  # each has a case
    codes: NDArray[np.intp]  # for each case, the place of its group
    banded: bool  # the groups are ranges, and not the column's own values


def grouping(column: Column | str, cells: Sequence[object], calendar: str | None = None) -> Grouping:
    """`column` is only a name where its kind must be told from the cells. `calendar` sets the bands of dates."""
    places: dict[Hashable, int] = {}
    own = [places.setdefault(str(c) if isinstance(c, list | dict | set | tuple) else c, len(places)) for c in cells]
    column = _detected(column, list(places)) if isinstance(column, str) else column
    read = reader(column)
    values, counts = [_read(read, cell) for cell in places], Counter[Any]()
    for value, count in zip(values, np.bincount(np.array(own, np.intp)).tolist(), strict=True):
        if value is not None and value is not InputError:
            counts[value] += count
    (names, group_of), banded = _named(column, counts, calendar)
    groups = [BLANK if value is None else group_of.get(value, UNREADABLE) for value in values]
    present = set(groups)
    order = {name: at for at, name in enumerate(n for n in dict.fromkeys([*names, BLANK, UNREADABLE]) if n in present)}
    return Grouping(list(order), np.array([order[name] for name in groups], np.intp)[own], banded)


def _read(read: Callable[[object], Value], cell: object) -> Value | type[InputError]:
    try:
        return read(cell)
    except InputError:
        return InputError


def _detected(name: str, cells: Sequence[object]) -> Column:
    import pandas as pd

    from solvi_engine.tables.reading import type_frame

    try:
        (found,) = type_frame(pd.DataFrame({name: np.fromiter(cells[:2_000], object)})).columns
    except (InputError, ValueError):
        return Column(name, "category")
    return found


def _named(column: Column, counts: Counter[Any], calendar: str | None) -> tuple[_Named, bool]:
    """The groups, and whether they are bands."""
    if column.kind == "number":
        return _numbers(counts), True
    if column.kind == "date":
        return _periods(counts, calendar), True
    least = 1 if column.kind == "category" and len(counts) <= FEW_VALUES else LEAST_CASES
    common = [value for value, count in counts.most_common(MOST_CATEGORIES) if count >= least]
    if column.kind == "text" and 2 * sum(counts[value] for value in common) < counts.total():
        return _lengths(counts), True
    return ([*common, OTHERS], dict.fromkeys(counts, OTHERS) | {value: value for value in common}), False


def _periods(days: Mapping[date, int], calendar: str | None) -> _Named:
    for name_of in [CALENDAR[calendar]] if calendar else CALENDAR.values():
        group_of = {day: name_of(day) for day in days}
        if len(names := sorted(set(group_of.values()))) <= MOST_PERIODS:
            break
    return names, group_of


def _lengths(texts: Mapping[str, int]) -> _Named:
    lengths = Counter[float]()
    for text, count in texts.items():
        lengths[len(text)] += count
    names, group_of = _numbers(lengths)
    return [f"{name} characters" for name in names], {text: f"{group_of[len(text)]} characters" for text in texts}


def _numbers(counts: Mapping[float, int]) -> _Named:
    values = sorted(counts)
    if len(values) <= FEW_VALUES:
        return list(map(_written, values)), {value: _written(value) for value in values}
    cuts, whole = _cuts(values, counts), all(type(value) is int for value in values)
    names = [_band(start, end, whole) for start, end in pairwise([None, *cuts, None])]
    return names, {value: names[bisect_right(cuts, (value, False))] for value in values}


def _cuts(values: list[float], counts: Mapping[float, int]) -> list[_Cut]:
    """Round numbers that split the cases about evenly. A value that would fill a band, such as 0, has its own."""
    total = sum(counts.values())
    heavy = {value for value in values if counts[value] >= total / BANDS}
    rest = [value for value in values if value not in heavy]
    running, bands = np.cumsum([counts[value] for value in rest]), max(BANDS - len(heavy), 2)
    exact = {rest[at] for at in np.searchsorted(running, running[-1] * np.arange(1, bands) / bands, "right")}
    cuts = {(value, after) for value in heavy for after in (False, True)}
    for value in exact:
        room = min(abs(value / 2 - other / 2) for other in {rest[0], *exact, rest[-1]} - {value})
        cuts.add((round(value, -math.floor(math.log10(room or 1))), False))
    return sorted(cuts)


def _band(start: _Cut | None, end: _Cut | None, whole: bool) -> str:
    if whole:
        start, end = (cut and (cut[0] + cut[1], False) for cut in (start, end))
        end = end and (end[0] - 1, True)
    if start and end and start[0] == end[0]:
        return _written(start[0])
    upper = end and f"{'' if end[1] else 'under '}{_written(end[0])}"
    if start is None:
        return f"{upper} or less" if end and end[1] else str(upper)
    lower = f"{'over ' * start[1]}{_written(start[0])}"
    return f"{lower} to {upper}" if end else lower if start[1] else f"{lower} or more"


def _written(number: float) -> str:
    return f"{number:,.15g}" if abs(number) >= 10_000 else f"{number:.15g}"
