"""Joins a table of file names, which holds their labels, to the files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import pandas as pd

from solvi_engine.errors import TableError
from solvi_engine.tables.cells import python_values
from solvi_engine.tables.columns import words_of
from solvi_engine.tables.grid import Grid, counted
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.normalization import composed
from solvi_engine.tables.values import is_blank, read_text, shown

_FOR_FILES = re.compile(r"\b(file|filename|document|doc|path|pdf)s?\b")


class Listing(NamedTuple):
    cells: pd.DataFrame  # the table's other columns, with a row for each file
    notes: list[str]
    named: int  # how many of the files it names
    by_chance: bool  # whether only a few bare numbers fit, as those of any table might
    layout: Layout


def listing_of(table: Grid, title: str, names: Sequence[str]) -> Listing | None:
    """None if no column names the files. A name may lack its folders or its ending, if it still fits only one file."""
    files: dict[str, set[int]] = defaultdict(set)
    for place, path in enumerate(map(_path, names)):
        for start in range(len(path.parts)):
            tail = "/".join(path.parts[start:])
            files[tail].add(place)
            files[tail.removesuffix(path.suffix)].add(place)
        if path.stem.isdecimal():  # A spreadsheet drops the zeros of 0012.
            files[path.stem.lstrip("0") or "0"].add(place)
    exact = {str(_path(name)): {place} for place, name in enumerate(names)}

    def meant(cell: object) -> set[int]:
        """The table may also give folders above those that were read."""
        parts = () if cell is None or is_blank(cell) else _path(read_text(cell)[:1_000]).parts
        tails = ["/".join(parts[start:]) for start in range(len(parts))]
        found = [exact.get(tail) or (files.get(tail) if tail == tails[0] else None) for tail in tails]
        return next(filter(None, found), set())

    columns = {name: list(map(meant, python_values(series))) for name, series in table.cells.items()}
    if (column := _column_of_names(table, title, columns)) is None:
        return None
    cells, others = python_values(table.cells[column]), table.cells.drop(columns=column).astype(object)
    rows: dict[int, int] = {}
    for row, places in enumerate(columns[column]):
        where = f"In {title}, row {table.row_numbers[row]}"
        if len(places) > 1:
            both = " and ".join(shown(names[place]) for place in sorted(places)[:2])
            raise TableError(f"{where}: {shown(cells[row])} fits both {both}. Give its folder and its ending.")
        for place in places:
            if (first := rows.setdefault(place, row)) != row and not others.iloc[first].equals(others.iloc[row]):
                raise TableError(f"{where}: {shown(cells[row])} has other values in row {table.row_numbers[first]}.")
    absent = [cell for cell, places in zip(cells, columns[column], strict=True) if not places and cell is not None]
    unlisted = [name for place, name in enumerate(names) if place not in rows]
    notes = [f"Joined {title} to the files by its column {shown(column)}.", *table.notes]
    if absent:
        notes.append(f"Skipped {counted(len(absent), 'row')} of it with no file, such as {shown(absent[0])}.")
    if unlisted:
        notes.append(f"It has no row for {counted(len(unlisted), 'file')}, such as {shown(unlisted[0])}.")
    joined = others.reset_index(drop=True).reindex([rows.get(place, -1) for place in range(len(names))])
    by_chance = not any(_signs(table, column)) and 2 * len(rows) <= min(len(names), len(cells))
    return Listing(joined.reset_index(drop=True), notes, len(rows), by_chance, table.layout)


def _column_of_names(table: Grid, title: str, columns: dict[Any, list[set[int]]]) -> str | None:
    """Row numbers fit files named `1.pdf`, `2.pdf` too, so the column that fits the most need not be the one."""
    counts = {name: len(set().union(*places[:2_000])) for name, places in columns.items()}
    if not (most := max(counts.values(), default=0)):
        return None
    signs = {name: _signs(table, name) for name, count in counts.items() if 2 * count > most}
    likely = [name for name in signs if signs[name] == max(signs.values())]
    best = max(likely, key=counts.__getitem__)
    for other in likely:
        if any(one and two and not one & two for one, two in zip(columns[best], columns[other], strict=True)):
            raise TableError(
                f"In {title}, both {shown(best)} and {shown(other)} could name the files. Name the right one 'file'."
            )
    return str(best)


def _signs(table: Grid, column: str) -> tuple[bool, bool]:
    """That a column names files: it holds more than bare numbers, and its own name says so."""
    texts = [read_text(cell).strip() for cell in python_values(table.cells[column].head(100)) if not is_blank(cell)]
    return 2 * sum(map(str.isdecimal, texts)) < len(texts), bool(_FOR_FILES.search(words_of(column)))


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(composed(name).strip().casefold().replace("\\", "/").lstrip("/"))
