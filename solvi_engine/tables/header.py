"""Finding the row that names the columns, and the names in it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain
from typing import Any

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.dates import date_readings
from solvi_engine.tables.normalization import composed
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.values import category_key, read_text, shown

Row = list[Any]  # an empty cell is ""
HEAD_ROWS = 100  # These first rows show a file's layout, at a cost that does not grow with the file.
_MAX_TITLE_ROWS = 30  # This leaves most of the examined rows below the header, to judge it by.
_INVISIBLE = re.compile("[\ufeff\u200b\ud800-\udfff]")


def column_names(header: Iterable[object]) -> list[str]:
    """Tidy names, none of them blank or repeated."""
    names = [_tidy(cell) or f"column {number}" for number, cell in enumerate(header, 1)]
    limits.check_name(max(names, key=len, default=""))
    return distinct_names(names)


def name_key(name: object) -> str:
    return category_key(read_text(name).replace("_", " "))


def distinct_names(header: Iterable[object]) -> list[str]:
    """The names as text. It raises if one is repeated."""
    names = [str(name) for name in header]
    for name, count in Counter(names).items():
        if count > 1:
            places = " and ".join(str(number) for number, other in enumerate(names, 1) if other == name)
            raise TableError(f"Duplicate header: columns {places} are each named {shown(name)}. Rename or remove one.")
    return names


def filled(row: Row) -> set[int]:
    return {i for i, cell in enumerate(row) if str(cell).strip()}


def is_value(cell: object) -> bool:
    """A number or a date: something that seldom names a column."""
    return bool(number_readings(cell) or date_readings(cell)) if isinstance(cell, str) else True


def find_header(head: list[tuple[int, Row]], known: Collection[str]) -> int:
    """The header's place among the first non-empty rows, given with their numbers. `known` holds expected names."""
    rows = [row for _, row in head]
    used = [filled(row) for row in rows]
    widest = max(map(len, used))
    lower = used[len(rows) // 2 :]
    usual = {i for i, count in Counter(chain.from_iterable(lower)).items() if count > len(lower) / 2}

    only_titles_so_far = True
    for at, row in enumerate(rows[:-1][:_MAX_TITLE_ROWS]):
        if known and set(map(name_key, row)) >= set(map(name_key, known)) and len(used[at]) >= min(2, widest):
            return at
        spans_table = usual <= used[at] and len(used[at]) >= min(2, widest)
        first = str(row[0]).strip()
        is_remark = first.endswith(":") or (first.startswith("#") and not spans_table)
        if spans_table and not is_remark and _reads_as_names(row, rows[at + 1 :]):
            after_gap = head[at][0] > head[at - 1][0] + 1
            if only_titles_so_far or after_gap or _above_values(row, rows[at + 1 :]):
                return at
            break
        only_titles_so_far &= is_remark or (not spans_table and len(used[at]) <= widest // 2)
    # Some name is missing or odd, so skip no more than rows of one cell above three or more columns.
    return next((at for at in range(len(rows) - 1) if len(used[at]) > 1), 0) if len(usual) > 2 else 0


def refuse_headless(header: Row, rows: list[Row], number: int) -> None:
    """Refuse a first row that has a number or a date above every column of numbers or dates."""
    above_values = _above_values(header, rows)
    names = list(map(_tidy, above_values))
    by_position = len(names) > 1 and any(names == [str(i + start) for i in range(len(names))] for start in (0, 1))
    by_position |= list(map(_tidy, header)) == [str(i) for i in range(len(header))]
    by_year = all(re.fullmatch(r"(19|20)\d\d", name) for name in names)
    if above_values and all(map(is_value, above_values)) and not by_position and not by_year:
        raise TableError(
            f"The file seems to have no header: row {number} holds values such as {shown(above_values[0])}. "
            "Add a first row that names the columns."
        )


def _tidy(cell: object) -> str:
    return composed(" ".join(_INVISIBLE.sub("", read_text(cell)).split()))


def _above_values(row: Row, below: list[Row]) -> Row:
    """The cells that stand above a column of numbers or dates."""
    columns = ([other[i] for other in below[:10] if i < len(other) and other[i] != ""] for i in range(len(row)))
    return [cell for cell, column in zip(row, columns, strict=True) if column and all(map(is_value, column))]


def _reads_as_names(row: Row, below: list[Row]) -> bool:
    """No cell is a number or a date, and none comes again in its column, as a label would."""
    others = [other for other in below if other != row]
    return not any(is_value(row[i]) or any(other[i : i + 1] == [row[i]] for other in others) for i in filled(row))
