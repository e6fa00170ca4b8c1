"""From the rows of a sheet or a CSV file to named columns: find the header, drop what is not data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.dates import date_readings
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.values import is_blank, read_text, shown

Row = list[Any]  # an empty cell is ""
HEAD_ROWS = 100
_BATCH_CELLS = 30_000
_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Cells as the file holds them, before any column has a kind."""

    cells: pd.DataFrame
    row_numbers: Sequence[int]  # where a person finds each row in the file
    notes: list[str] = field(default_factory=list)
    decimal_point: bool = False  # whether the format makes 1.234 a fraction, when nothing else tells


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def column_names(header: Iterable[object]) -> list[str]:
    """Tidy names, none of them blank or repeated."""
    names = [tidy_name(cell) or f"column {number}" for number, cell in enumerate(header, 1)]
    refuse_duplicates(names)
    return names


def tidy_name(cell: object) -> str:
    return unicodedata.normalize("NFC", " ".join(read_text(cell).replace("\ufeff", "").split()))


def refuse_duplicates(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            places = " and ".join(str(number) for number, other in enumerate(names, 1) if other == name)
            raise TableError(f"Duplicate header: columns {places} are each named {shown(name)}. Rename or remove one.")


def grid_of_rows(rows: Iterable[Row], known: Collection[str], *, all_text: bool) -> Grid:
    """`known` holds the column names that the caller expects; they help to find the header."""
    numbered = enumerate(rows, 1)
    head = list(islice(((number, row) for number, row in numbered if _filled(row)), HEAD_ROWS))
    if not head:
        raise TableError("The file is empty.")
    at = _find_header([row for _, row in head], known)
    header_number, header = head[at]
    width = len(header)
    limits.check_shape(0, width)
    _refuse_headless(header, [row for _, row in head[at + 1 :]], header_number)
    names = column_names(header)
    notes = [f"Skipped {counted(at, 'title row')} above the header, which is row {header_number}."] if at else []

    row_numbers: list[int] = []
    batches = []
    cells: Row = []
    short, repeats = [], []
    row = header
    for number, row in chain(head[at + 1 :], numbered):
        if not (row and str(row[0]).strip()) and not _filled(row):
            continue
        if len(row) != width:
            if _filled(row[width:]):
                raise TableError(
                    f"Row {number} has {len(row)} cells, but the header (row {header_number}) has {width}. "
                    "A cell that holds the separator needs double quotes around it."
                )
            if len(row) < width:
                short.append(number)
            row = (row + [""] * width)[:width]
        if row == header and width > 1:
            repeats.append(number)
            continue
        row_numbers.append(number)
        cells += row
        if len(cells) >= _BATCH_CELLS:
            limits.check_shape(len(row_numbers), width)
            if all_text:  # Arrow holds text in a fifth of the memory
                batches.append(pa.array(cells, pa.large_string()))
                cells = []
    limits.check_shape(len(row_numbers), width)
    if all_text:
        batches.append(pa.array(cells, pa.large_string()))
        frame = _text_frame(batches, names)
    else:
        frame = pd.DataFrame({name: pd.Series(cells[i::width], dtype=object) for i, name in enumerate(names)})

    if row_numbers and (
        empty := row_numbers[-1] - header_number - len(row_numbers) - sum(n < row_numbers[-1] for n in repeats)
    ):
        notes.append(f"Dropped {counted(empty, 'empty row')}.")
    if repeats:
        notes.append(f"Dropped {counted(len(repeats), 'repeat')} of the header, the first in row {repeats[0]}.")
    if short:
        notes.append(f"Filled {counted(len(short), 'short row')} with blanks; the first is row {short[0]}.")
    if len(frame) > 1 and _is_total(frame.iloc[-1].tolist(), frame.iloc[-2].tolist()):
        notes.append(f"Dropped row {row_numbers.pop()}, which is a total.")
        frame = frame.iloc[:-1]
    for cell, name in zip(header, names, strict=True):
        if is_blank(cell):
            if all(map(is_blank, frame[name].unique())):
                del frame[name]
            else:
                notes.append(f"A column has no header and was named {shown(name)}.")
    return Grid(frame, row_numbers, notes)


def _text_frame(batches: list[Any], names: list[str]) -> pd.DataFrame:
    """Deal batches of cells, which run row after row, into columns."""
    width = len(names)
    chunks: list[list[Any]] = [[] for _ in names]
    while batches:
        batch = batches.pop(0)
        for i, column in enumerate(chunks):
            column.append(batch.take(np.arange(i, len(batch), width)))
    frame: pd.DataFrame = pa.table([pa.chunked_array(column) for column in chunks], names=names).to_pandas()
    return frame


def _filled(row: Row) -> set[int]:
    return {i for i, cell in enumerate(row) if str(cell).strip()}


def _is_value(cell: object) -> bool:
    """A number or a date: something that seldom names a column."""
    return bool(number_readings(cell) or date_readings(cell)) if isinstance(cell, str) else True


def _find_header(rows: list[Row], known: Collection[str]) -> int:
    """The header is the first row, unless that is too bare to name the columns and a later row reads like names."""
    matches = [sum(tidy_name(cell) in known for cell in row) for row in rows] if known else [0]
    if max(matches) > len(known) / 2:
        best = matches.index(max(matches))
        if len(_filled(rows[best])) >= max(map(len, map(_filled, rows[: best + 1]))):
            return best
    filled = [_filled(row) for row in rows]
    widest = max(map(len, filled))
    uses = Counter(chain.from_iterable(filled[len(rows) // 2 :]))
    usual = {i for i, count in uses.items() if count > len(rows) / 4}
    for at, row in enumerate(rows):
        if usual <= filled[at] and len(filled[at]) >= min(2, widest):
            recurs = any(
                row[i] == later[i] for later in rows[at + 1 :] if later != row for i in filled[at] if i < len(later)
            )
            if not recurs and not any(_is_value(row[i]) for i in filled[at]):
                return at
            break
        if len(filled[at]) > max(2, widest // 2) and not str(row[0]).startswith("#"):
            return at
    # Some name is missing or odd. Skip only rows with a lone first cell, and only above three or more columns.
    return next(at for at in range(len(rows)) if len(filled[at]) > 1) if widest > 2 else 0


def _refuse_headless(header: Row, rows: list[Row], number: int) -> None:
    """Refuse a first row that has a number or a date above every column of numbers or dates."""
    above_values = [
        cell
        for i, cell in enumerate(header)
        if (below := [row[i] for row in rows[:10] if i < len(row) and row[i] != ""]) and all(map(_is_value, below))
    ]
    names = [tidy_name(cell) for cell in above_values]
    years = all(re.fullmatch(r"(19|20)\d\d", name) for name in names)
    positions = [tidy_name(cell) for cell in header if cell != ""][:2] in (["0", "1"], ["1", "2"])
    if above_values and all(map(_is_value, above_values)) and not years and not positions:
        raise TableError(
            f"The file seems to have no header: row {number} holds values such as {shown(names[0])}. "
            "Add a first row that names the columns."
        )


def _is_total(row: Row, previous: Row) -> bool:
    """`Total`, then only numbers, and blank where the rows above are not."""
    cells = [row[i] for i in sorted(_filled(row))]
    return (
        bool(_TOTAL.fullmatch(str(cells[0]).strip()))
        and 1 < len(cells) < len(_filled(previous))
        and all(map(_is_value, cells[1:]))
    )
