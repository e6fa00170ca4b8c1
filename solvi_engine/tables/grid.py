"""From the rows of a sheet or a CSV file to named columns, without the rows that are not data."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.header import HEAD_ROWS, Row, column_names, filled, find_header, is_value, refuse_headless
from solvi_engine.tables.values import is_blank, shown

_BATCH_CELLS = 100_000  # This bounds how many cells are held as Python strings at once.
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


def chosen(wanted: str | None, names: list[str], noun: str) -> str:
    """The sheet or table with this name, or else the only one."""
    found = [name for name in names if wanted is None or name.casefold() == wanted.casefold()]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(map(shown, names))
    if found:
        raise TableError(f"The file has several {noun}s: {listed}. Choose one (sheet).")
    if wanted is None:
        raise TableError(f"The file has no {noun} with any rows.")
    raise TableError(f"The file has no {noun} {shown(wanted)}. It has {listed or 'none'}.")


def grid_of_rows(rows: Iterable[Row], known: Collection[str], *, all_text: bool) -> Grid:
    """`known` holds the column names that the caller expects; they help to find the header."""
    numbered = enumerate(rows, 1)
    head = list(islice(((number, row) for number, row in numbered if filled(row)), HEAD_ROWS))
    if not head:
        raise TableError("The file is empty.")
    limits.check_shape(0, max(len(row) for _, row in head))
    at = find_header(head, known)
    header_number, header = head[at]
    refuse_headless(header, [row for _, row in head[at + 1 :]], header_number)
    names = column_names(header)
    notes = [f"Skipped {counted(at, 'title row')} above the header, which is row {header_number}."] if at else []

    numbers: list[int] = []
    body = _body(chain(head[at + 1 :], numbered), header, header_number, numbers, notes)
    frame = _text_frame(body, names) if all_text else pd.DataFrame(list(body), columns=names, dtype=object)
    if len(frame) > 1 and _is_total(frame.iloc[-1].tolist(), frame.iloc[-2].tolist()):
        notes.append(f"Dropped row {numbers.pop()}, which is a total.")
        frame = frame.iloc[:-1]
    for cell, name in zip(header, names, strict=True):
        if is_blank(cell):
            if all(map(is_blank, frame[name].unique())):
                del frame[name]
            else:
                notes.append(f"A column has no header and was named {shown(name)}.")
    return Grid(frame, numbers, notes)


def _body(
    rows: Iterable[tuple[int, Row]], header: Row, header_number: int, numbers: list[int], notes: list[str]
) -> Iterator[Row]:
    """The rows of data, each as wide as the header. Adds their numbers to `numbers` and what it did to `notes`."""
    width = len(header)
    most = min(limits.ROWS, limits.CELLS // width)
    short, repeats = [], []
    for number, row in rows:
        if not (row and str(row[0]).strip()) and not filled(row):
            continue
        if len(row) != width:
            if filled(row[width:]):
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
        numbers.append(number)
        if len(numbers) > most:
            limits.check_shape(len(numbers), width)
        yield row
    if empty := max(numbers[-1:] + repeats, default=header_number) - header_number - len(numbers) - len(repeats):
        notes.append(f"Dropped {counted(empty, 'empty row')}.")
    if repeats:
        notes.append(f"Dropped {counted(len(repeats), 'repeat')} of the header, the first in row {repeats[0]}.")
    if short:
        notes.append(f"Filled {counted(len(short), 'short row')} with blanks; the first is row {short[0]}.")


def _text_frame(rows: Iterator[Row], names: list[str]) -> pd.DataFrame:
    """Moves the text into Arrow a batch at a time, as Python strings would take five times the memory."""
    width = len(names)
    columns: list[list[Any]] = [[] for _ in names]
    while cells := list(chain.from_iterable(islice(rows, _BATCH_CELLS // width))):
        batch = pa.array(cells, pa.large_string())
        for i, chunks in enumerate(columns):
            chunks.append(batch.take(np.arange(i, len(batch), width)))
    table = pa.table([pa.chunked_array(chunks, pa.large_string()) for chunks in columns], names=names)
    frame: pd.DataFrame = table.to_pandas()
    return frame


def _is_total(row: Row, previous: Row) -> bool:
    """Whether the row has a word such as `Total`, then only values, and fewer filled cells than the row above."""
    cells = [row[i] for i in sorted(filled(row))]
    return (
        bool(_TOTAL.fullmatch(str(cells[0]).strip()))
        and 1 < len(cells) < len(filled(previous))
        and all(map(is_value, cells[1:]))
    )
