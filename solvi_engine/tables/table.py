"""Giving each column of a grid its kind and reading its cells."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, TypeVar, get_args

import pandas as pd

from solvi_engine.errors import TableError, UnreadableValue
from solvi_engine.tables import limits
from solvi_engine.tables.cells import Cells
from solvi_engine.tables.columns import Column, DecimalMark, Kind, Value
from solvi_engine.tables.grid import Grid, counted
from solvi_engine.tables.kinds import detect
from solvi_engine.tables.values import marks_missing, read_text, reader, shown

Hint = TypeVar("Hint")
_SURROGATE = re.compile("[\ud800-\udfff]")
_INFINITIES = (math.inf, -math.inf)


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame  # typed
    columns: list[Column]
    notes: list[str]  # what was done to the file, in plain sentences
    raw: pd.DataFrame  # the same rows and columns, as the user typed them
    _read: dict[str, tuple[Cells, list[Value]]] = field(repr=False)

    def values(self, name: str) -> list[Value]:
        """One column as plain Python values, as `reader(column)` gives them."""
        if name not in self._read:
            raise _no_column(name, list(self._read))
        cells, values = self._read[name]
        return cells.spread(values)


def type_grid(
    grid: Grid,
    kinds: Mapping[str, Kind],
    decimal: DecimalMark | None = None,
    day_first: bool | None = None,
    like: Sequence[Column] = (),
    remembered: Sequence[Column] = (),
) -> Table:
    """`like` holds a built system's columns, `remembered` those from an earlier reading of the same cells."""
    cells = {str(name): Cells.of(series) for name, series in grid.cells.items()}
    _check_options(list(cells), kinds, decimal)
    notes = list(grid.notes)
    earlier = {column.name: column for column in (*remembered, *like)}

    chosen: dict[str, Kind] = {}
    for name in cells:
        _check_text(name, cells[name], grid)
        if name in kinds or name in earlier:
            chosen[name] = kinds.get(name) or earlier[name].kind
            continue
        guess = detect(name, cells[name])
        chosen[name] = guess.kind
        if guess.nearly and not like:
            notes.append(
                f"Column {shown(name)} is read as a category: most of its values are {guess.nearly}s, but row "
                f"{grid.row_numbers[cells[name].first_row(guess.stray)]} holds {shown(cells[name].distinct[guess.stray])}. "
                f"To read such values as blanks, set the column's kind to {guess.nearly} (kind)."
            )

    marks = {name: cells[name].decimal_marks() for name in cells if chosen[name] == "number"}
    orders = {name: cells[name].day_orders() for name in cells if chosen[name] == "date"}
    file_marks, file_orders = set().union(*marks.values()), set().union(*orders.values())

    columns, read = [], {}
    for name, kind in chosen.items():
        before = earlier.get(name, Column(name, kind))
        column = Column(name, kind)
        if kind == "number":
            mark = _settle(marks[name], decimal, file_marks, before.decimal)
            if mark is None and not marks[name] and _has_decimal_points(cells[name], grid):
                mark = "."
            column = replace(column, decimal=mark)
        elif kind == "date":
            column = replace(column, day_first=_settle(orders[name], day_first, file_orders, before.day_first))

        values, failures = _read(column, cells[name])
        if failures and like:  # one odd cell must not hold up the other rows' decisions
            if name not in earlier and name not in kinds:
                column = Column(name, "text")
                values, _ = _read(column, cells[name])
            else:
                for place in failures:
                    values[place] = read_text(cells[name].distinct[place])
        elif failures:
            notes.append(_blank_or_refuse(column, cells[name], failures, grid, asked=name in kinds))
        if column.kind in ("number", "date") and (markers := _markers(cells[name])):
            notes.append(f"In column {shown(name)}, {markers} read as blank.")
        columns.append(column)
        read[name] = cells[name], values
    frame = pd.DataFrame({column.name: _series(column, *read[column.name]) for column in columns}, copy=False)
    return Table(frame, columns, notes, grid.cells, read)


def _no_column(name: str, names: list[str]) -> TableError:
    return TableError(f"There is no column {shown(name)}. The columns are {', '.join(map(shown, names))}.")


def _check_options(names: list[str], kinds: Mapping[str, Kind], decimal: DecimalMark | None) -> None:
    if decimal not in (None, ".", ","):
        raise TableError(f"The decimal mark must be '.' or ',', not {shown(decimal)}.")
    for name, kind in kinds.items():
        if name not in names:
            raise _no_column(name, names)
        if kind not in get_args(Kind):
            raise TableError(
                f"The kind of {shown(name)} must be one of {', '.join(get_args(Kind))}, not {shown(kind)}."
            )


def _check_text(name: str, cells: Cells, grid: Grid) -> None:
    for place, value in enumerate(cells.distinct):
        if type(value) is not str:
            continue
        if len(value) > limits.CELL_CHARACTERS:
            problem = f"has more than {limits.CELL_CHARACTERS:,} characters, which is the limit"
        elif not value.isascii() and _SURROGATE.search(value):
            problem = "holds half of a Unicode character; it was probably cut short"
        else:
            continue
        raise TableError(f"Column {shown(name)}, row {grid.row_numbers[cells.first_row(place)]}: the cell {problem}.")


def _settle(own: set[Hint], option: Hint | None, file: set[Hint], earlier: Hint | None) -> Hint | None:
    """The column's own evidence decides; then the user, the file's other columns, and what was known before."""
    if len(own) == 1:
        return next(iter(own))
    if option is not None:
        return option
    return next(iter(file)) if len(file) == 1 else earlier


def _has_decimal_points(cells: Cells, grid: Grid) -> bool:
    """True for real fractions, and for `1.234` as a program writes it: in every row, and not as round thousands."""
    values = [cells.distinct[place] for place in cells.present]
    if any(isinstance(value, float | Decimal) and value % 1 for value in values if value not in _INFINITIES):
        return True
    dotted = all(isinstance(value, str) and "." in value for value in values)
    return grid.decimal_point and dotted and not all(value.rstrip().endswith("0") for value in values)


def _read(column: Column, cells: Cells) -> tuple[list[Value], dict[int, str]]:
    """Each distinct value once read, and why at each place where that failed."""
    read = reader(column)
    values: list[Value] = []
    failures = {}
    for place, value in enumerate(cells.distinct):
        try:
            values.append(read(value))
        except UnreadableValue as error:
            values.append(None)
            failures[place] = str(error)
    return values, failures


def _blank_or_refuse(column: Column, cells: Cells, failures: dict[int, str], grid: Grid, *, asked: bool) -> str:
    """Strays become blanks only in a column whose kind the user has set. Returns the note that says so."""

    def where(place: int) -> str:
        return f"Column {shown(column.name)}, row {grid.row_numbers[cells.first_row(place)]}: {failures[place]}."

    settled = reader(replace(column, decimal=".", day_first=True))
    for place in failures:
        with suppress(UnreadableValue):
            settled(cells.distinct[place])
            option = "decimal mark (decimal)" if column.kind == "number" else "date order (day_first)"
            raise TableError(f"{where(place)} Set the {option}.")
    first, rows = next(iter(failures)), cells.rows_with(list(failures))
    if not asked:
        raise TableError(
            f"{where(first)} The rest of the column is {column.kind}s, but for {counted(rows, 'such cell')} in all. "
            f"Correct the file, or set the column's kind (kind): {column.kind} reads such cells as blanks, "
            "category keeps them."
        )
    if rows > cells.rows_with(cells.present) / 2:
        raise TableError(f"{where(first)} Most of the column is not {column.kind}s, so choose another kind (kind).")
    return f"{where(first)} Read {counted(rows, 'such cell')} as blank."


def _markers(cells: Cells) -> str:
    places = [place for place, value in enumerate(cells.distinct) if type(value) is str and marks_missing(value)]
    if not places:
        return ""
    rows = cells.rows_with(places)
    texts = " or ".join(shown(cells.distinct[place]) for place in places)
    return f"{counted(rows, 'cell')} holding {texts} {'was' if rows == 1 else 'were'}"


def _series(column: Column, cells: Cells, values: list[Value]) -> "pd.Series[Any]":
    """The column in the narrowest dtype that loses nothing."""
    filled: list[Any] = [value for value in values if value is not None]
    types = set(map(type, filled))
    has_blanks = any(count for value, count in zip(values, cells.counts, strict=True) if value is None)
    typed: list[Any] = values
    dtype: Any = object
    if column.kind == "number":
        largest = max((abs(value) for value in filled if type(value) is int), default=0)
        if types == {int} and largest < 2**63:
            dtype = "Int64"
        elif str not in types and largest <= 2**53:
            dtype = "float64"
    elif column.kind == "date":
        zones = {getattr(value, "tzinfo", None) for value in filled} or {None}
        if str not in types and len(zones) == 1:
            zone = zones.pop()
            dtype = "datetime64[us]" if zone is None else pd.DatetimeTZDtype("us", zone)
    elif column.kind == "category" and filled and set(filled) <= {"True", "False"}:
        typed, dtype = [None if value is None else value == "True" for value in values], "boolean"
    else:
        dtype = "str"
    series = pd.Series(pd.Series(typed, dtype=dtype).array.take(cells.codes), dtype=dtype, copy=False)
    if dtype in ("Int64", "boolean") and not has_blanks:
        return series.astype("int64" if dtype == "Int64" else "bool")
    return series
