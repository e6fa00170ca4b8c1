"""The cells that do not fit their column: words among numbers, another currency, or the other order of a date."""

from collections import Counter
from dataclasses import replace

import numpy as np

from solvi_engine.errors import TableError, UnreadableValue
from solvi_engine.tables.cells import Cells, Hint
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tables.grid import Grid, counted
from solvi_engine.tables.kinds import are_few
from solvi_engine.tables.numerals import currencies_of
from solvi_engine.tables.values import read_text, reader, shown

_MOST_LISTED = 20  # stray cells of one column
_ODD_SHARE = 0.05
_WAYS: dict[object, str] = {
    ".": "a decimal point",
    ",": "a decimal comma",
    True: "the day first",
    False: "the month first",
}


def read_cells(column: Column, cells: Cells) -> tuple[list[Value], dict[int, str]]:
    """Read each distinct value. Also returns the reason for each one that could not be read, by its place."""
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


def settled_values(
    column: Column, cells: Cells, grid: Grid, notes: list[str], *, keep_strays: bool, is_fixed: bool
) -> list[Value]:
    """Read the column, and deal with the cells that do not fit it. A built system's column, `is_fixed`, never fails."""
    values, failures = read_cells(column, cells)
    if not failures:
        return values
    _, strays = read_cells(replace(column, decimal=".", day_first=True), cells)
    ambiguous = failures.keys() - strays.keys()
    first, rows = min(ambiguous or failures), cells.rows_with(list(failures))
    problem = f"Column {shown(column.name)}, row {grid.row_numbers[cells.first_row(first)]}: {failures[first]}."
    if ambiguous:
        problem += f" Set the {'decimal mark (decimal)' if column.kind == 'number' else 'date order (day_first)'}."
        if not is_fixed:
            raise TableError(problem)
    if rows > cells.rows_with(cells.present) / 2 and not is_fixed:
        raise TableError(f"{problem} Most of the column is not {column.kind}s, so choose another kind.")
    if keep_strays:  # a blank would be decided as if nothing were amiss
        for place in failures:
            values[place] = read_text(cells.distinct[place])
        notes.append(f"{problem} Kept {counted(rows, 'unreadable cell')} as typed.")
    else:
        _, *others = _listed(cells, list(failures), grid)
        listed = f" The others: {', '.join(others)}." if others else ""
        notes.append(f"{problem} Read {counted(rows, 'such cell')} as blank.{listed}")
    return values


def ways_shown(name: str, cells: Cells, sure: dict[Hint, list[int]], grid: Grid, notes: list[str]) -> set[Hint]:
    """The ways of writing that the column shows. A few cells that are written the other way do not unsettle it."""
    if len(sure) < 2:
        return set(sure)
    odd, usual = sorted(sure, key=lambda way: cells.rows_with(sure[way]))
    if (count := cells.rows_with(sure[odd])) > _ODD_SHARE * cells.rows_with(sure[usual]):
        return set(sure)
    listed = ", ".join(_listed(cells, sure[odd], grid))
    notes.append(
        f"Column {shown(name)}: values with two readings are read with {_WAYS[usual]}, as nearly all others are "
        f"written. {counted(count, 'cell')} can only be read with {_WAYS[odd]}: {listed}."
    )
    return {usual}


def currency_of(name: str, cells: Cells, grid: Grid) -> str:
    """The currencies that fit the most rows. A few amounts in another one are strays."""
    owns = {
        place: own
        for place, value in enumerate(cells.distinct)
        if type(value) is str and not (value[:1].isdigit() and value[-1:].isdigit()) and (own := currencies_of(value))
    }
    rows = Counter[str]()
    for place, own in owns.items():
        rows.update(dict.fromkeys(sorted(own), cells.counts[place]))
    if not rows:
        return ""
    commonest, most = rows.most_common(1)[0]
    others = [place for place, own in owns.items() if commonest not in own]
    if not are_few(cells.rows_with(others), cells.rows_with(list(owns))):
        raise TableError(
            f"Column {shown(name)}, row {grid.row_numbers[cells.first_row(others[0])]}: "
            f"{shown(cells.distinct[others[0]])} is in another currency than most rows. "
            "Convert the amounts, or set the column's kind to number."
        )
    return " ".join(sorted(code for code, count in rows.items() if count == most))


def _listed(cells: Cells, places: list[int], grid: Grid) -> list[str]:
    """The first rows that hold these values, each with its cell, and how many more there are."""
    rows = np.flatnonzero(np.isin(cells.codes, places))
    listed = [
        f"row {grid.row_numbers[i]} ({shown(cells.distinct[cells.codes[i]])})" for i in rows[:_MOST_LISTED].tolist()
    ]
    return listed + [f"and {len(rows) - _MOST_LISTED:,} more"] * (len(rows) > _MOST_LISTED)
