"""Giving each column of a grid its kind and reading its cells."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.as_typed import spelling
from solvi_engine.tables.cells import Cells, Hint, typed_series
from solvi_engine.tables.columns import Column, DecimalMark, Kind, Notation, Value
from solvi_engine.tables.grid import Grid, counted
from solvi_engine.tables.kinds import Guess, detect, notation_of
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.strays import currency_of, read_cells, settled_values, ways_shown
from solvi_engine.tables.values import read_category, shown

_MOST_LABELS = 2_000  # A number column with more distinct cells than this is taken not to hold labels.
_NOTATIONS = {
    "duration": "read times such as 01:30:00 or 90:00 as numbers of seconds",
    "epoch": "read the time since 1970 as dates in UTC",
    "list": "read each list as its items, with semicolons between them",
}
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame  # typed
    columns: list[Column]
    notes: list[str]  # what was done to the file, in plain sentences
    raw: pd.DataFrame  # the same rows and columns, as the user typed them
    row_numbers: Sequence[int]  # where a person finds each row in the file
    layout: Layout  # where the table was found in its file
    _read: dict[str, tuple[Cells, list[Value]]] = field(repr=False)

    def values(self, name: str) -> list[Value]:
        """One column as plain Python values, as `reader(column)` gives them."""
        if name not in self._read:
            raise _no_column(name, list(self._read))
        cells, values = self._read[name]
        return cells.spread(values)

    def spellings(self, name: str, rows: Sequence[Mapping[str, object]]) -> list[str | None]:
        """For each of the `rows` made from this table, its cell's text if that is not how its value prints."""
        cells, _ = self._read[name]
        texts: list[str | None] = [None] * len(cells.distinct)
        places, firsts = np.unique(cells.codes, return_index=True)
        for place, row in zip(places.tolist(), firsts.tolist(), strict=True):
            texts[place] = spelling(cells.distinct[place], rows[row][name])
        return cells.spread(texts)

    @cached_property
    def merged(self) -> dict[str, tuple[str, str]]:
        """For each number column that could hold labels, two spellings of one number, such as `2.5` and `2.50`."""
        pairs = {}
        for name in (column.name for column in self.columns if column.kind == "number"):
            cells, values = self._read[name]
            if len(values) <= _MOST_LABELS and (pair := _two_spellings(cells, values, read_category)):
                pairs[name] = pair
        return pairs


def type_grid(
    grid: Grid,
    kinds: Mapping[str, Kind],
    decimal: DecimalMark | None = None,
    day_first: bool | None = None,
    like: Sequence[Column] = (),
    remembered: Sequence[Column] = (),
    *,
    keep_strays: bool = False,
    lenient: bool = False,
) -> Table:
    """`remembered` holds the columns from an earlier reading of the same cells. `load_table` explains the rest."""
    cells = {str(name): Cells.of(series) for name, series in grid.cells.items()}
    _check_options(list(cells), kinds, decimal)
    notes = list(grid.notes)
    earlier = {column.name: column for column in (*remembered, *like)}

    chosen: dict[str, Kind] = {}
    notations: dict[str, Notation | None] = {}
    for name in cells:
        _check_text(name, cells[name], grid)
        if name in earlier and kinds.get(name) in (None, earlier[name].kind):
            chosen[name], notations[name] = earlier[name].kind, earlier[name].notation
            continue
        hint = "cells" if grid.layout.header_row == 0 else name  # a name by position tells nothing
        notations[name] = notation_of(hint, cells[name], kinds.get(name))
        guess = Guess(kinds[name]) if name in kinds else detect(hint, cells[name], notations[name])
        chosen[name] = guess.kind
        if guess.nearly and not like:
            row, stray = grid.row_numbers[cells[name].first_row(guess.stray)], cells[name].distinct[guess.stray]
            notes.append(
                f"Column {shown(name)} is read as a category: most of its values are {guess.nearly}s, but row {row} "
                f"holds {shown(stray)}. To read such values as blanks, set the column's kind to {guess.nearly}."
            )

    marks: dict[str, set[DecimalMark]] = {}
    orders: dict[str, set[bool]] = {}
    for name, own in cells.items():
        if chosen[name] == "number":
            marks[name] = ways_shown(name, own, own.decimal_marks(), grid, notes)
        elif chosen[name] == "date":
            orders[name] = ways_shown(name, own, own.day_orders(), grid, notes)
    file_marks, file_orders = set().union(*marks.values()), set().union(*orders.values())

    columns, read = [], {}
    for name, kind in chosen.items():
        before = earlier.get(name, Column(name, kind))
        column = Column(name, kind, notation=notations[name])
        if kind == "number":
            mark = _settle(marks[name], decimal, file_marks, before.decimal)
            if mark is None and not marks[name] and _has_decimal_points(cells[name], grid):
                mark = "."
            column = replace(column, decimal=mark, currency=before.currency)
        elif kind == "date":
            column = replace(column, day_first=_settle(orders[name], day_first, file_orders, before.day_first))

        try:
            if kind == "number" and not like and name not in kinds:
                column = replace(column, currency=currency_of(name, cells[name], grid) or column.currency)
            is_fixed = bool(like) and (name in earlier or name in kinds)
            values = settled_values(column, cells[name], grid, notes, keep_strays=keep_strays, is_fixed=is_fixed)
        except TableError:
            if not lenient or name in kinds:
                raise
            column = Column(name, "text")
            values, _ = read_cells(column, cells[name])
        notes += _changes(column, cells[name], values)
        columns.append(column)
        read[name] = cells[name], values
    notes = list(dict.fromkeys(notes))  # a frame that is typed again brings its notes along
    frame = pd.DataFrame({column.name: typed_series(column, *read[column.name]) for column in columns}, copy=False)
    return Table(frame, columns, notes, grid.cells, grid.row_numbers, grid.layout, read)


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
    if any(isinstance(value, float | Decimal) and not float(value).is_integer() for value in values):
        return True
    dotted = all(isinstance(value, str) and "." in value for value in values)
    return grid.decimal_point and dotted and not all(value.rstrip().endswith("0") for value in values)


def _changes(column: Column, cells: Cells, values: list[Value]) -> list[str]:
    """Notes on cells that were read as something else, as blank, or as the same as another."""
    notes = [_NOTATIONS[column.notation]] if column.notation else []
    if column.kind in ("number", "date") and cells.markers:
        texts = " or ".join(shown(cells.distinct[place]) for place in cells.markers)
        notes.append(f"read {texts} as blank in {counted(cells.rows_with(cells.markers), 'row')}")
    if column.kind == "category" and not column.notation and (pair := _two_spellings(cells, values, str)):
        notes.append(f"merged spellings of one value, such as {shown(pair[0])} and {shown(pair[1])}")
    return [f"Column {shown(column.name)}: {note}." for note in notes]


def _two_spellings(cells: Cells, values: list[Value], spell: Callable[[object], str]) -> tuple[str, str] | None:
    spellings: dict[Value, str] = {}
    for cell, value in zip(cells.distinct, values, strict=True):
        if value is not None and (first := spellings.setdefault(value, spell(cell))) != spell(cell):
            return first, spell(cell)
    return None
