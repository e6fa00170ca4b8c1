"""From the rows of a sheet or a CSV file to named columns, without the rows that are not data."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, dropwhile, islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from solvi_engine.errors import OptionNeeded, TableError
from solvi_engine.tables import limits
from solvi_engine.tables.header import HEAD_ROWS, column_names, find_start, has_names, is_case
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.likeness import Row, filled
from solvi_engine.tables.margins import footer_length, under_header
from solvi_engine.tables.values import is_blank, read_text, shown

Numbered = tuple[int, Row]
_TO_KEEP = "If that is wrong, keep all rows (keep_rows)."
_BATCH_CELLS = 100_000  # This bounds how many cells are held as Python strings at once.


@dataclass(frozen=True)
class Grid:
    """Cells as the file holds them, before any column has a kind."""

    cells: pd.DataFrame
    row_numbers: Sequence[int]  # where a person finds each row in the file
    notes: list[str] = field(default_factory=list)
    decimal_point: bool = False  # whether the format makes 1.234 a fraction, when nothing else tells
    layout: Layout = field(default_factory=Layout)  # as it was found


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def chosen(wanted: str | None, names: list[str], noun: str) -> str:
    """The sheet or table with this name, or else the only one."""
    found = [name for name in names if wanted is None or name.casefold() == wanted.casefold()]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(map(shown, names))
    if found:
        raise OptionNeeded(f"The file has several {noun}s: {listed}.", "Choose one (sheet).")
    if wanted is None:
        raise TableError(f"The file has no {noun} with any rows.")
    raise TableError(f"The file has no {noun} {shown(wanted)}. It has {listed or 'none'}.")


def grid_of_rows(rows: Iterable[Row], layout: Layout, *, all_text: bool, is_list: bool = False) -> Grid:
    """`is_list` says that the rows are the lines of a plain text file, which seldom has a header."""
    numbered = (each for each in enumerate(rows, 1) if (each[1] and str(each[1][0]).strip()) or filled(each[1]))
    notes: list[str] = []
    header_number, header, head = _top(numbered, layout, is_list, notes)
    if under := under_header(header, [row for _, row in head]) if header_number and not layout.keep_rows else 0:
        notes.append(f"Dropped {_listed(head[:under], 'under the header')}. {_TO_KEEP}")
    names = column_names(header, notes)

    numbers: list[int] = []
    footer: list[str] = []
    below = chain(head[under:], numbered)
    cases = below if layout.keep_rows else _above_footer(below, len(header), footer)
    body = _body(cases, header, header_number, numbers, notes)
    frame = _text_frame(body, names) if all_text else pd.DataFrame(list(body), columns=names, dtype=object)
    for cell, name in zip(header, names, strict=True):
        if is_blank(cell):
            if all(map(is_blank, frame[name].unique())):
                del frame[name]
            elif header_number:
                notes.append(f"A column has no header and was named {shown(name)}.")
    kept = False if under or footer else layout.keep_rows
    return Grid(frame, numbers, notes + footer, layout=replace(layout, header_row=header_number, keep_rows=kept))


def _top(rows: Iterator[Numbered], layout: Layout, is_list: bool, notes: list[str]) -> tuple[int, Row, list[Numbered]]:
    """The header's number (0 if there is none), its cells, and the first rows below it."""
    wanted = layout.header_row
    head = list(islice(dropwhile(lambda each: each[0] < (wanted or 0), rows), HEAD_ROWS))
    if wanted and (not head or head[0][0] != wanted):
        raise TableError(f"Row {wanted} is empty, so it cannot be the header. Set another header row (header_row).")
    if not head:
        raise TableError("The file is empty.")
    limits.check_shape(0, max(len(row) for _, row in head))
    at = find_start(head, layout.known) if wanted is None else 0
    (number, first), below = head[at], [row for _, row in head[at + 1 :]]

    if wanted is None and not has_names(first, layout.known) and is_case(first, below, is_list=is_list):
        wanted = 0
        notes.append(
            f"Row {number} looks like a case, so the file is read as having no header, and the columns are named by "
            "position."
        )
    if wanted == 0:
        notes += [f"Skipped {counted(at, 'title row')} above row {number}."] * bool(at)
        width, _ = Counter(len(row) for _, row in head[at:]).most_common(1)[0]
        return 0, [""] * max(width, len(first)), head[at:]
    notes += [f"Skipped {counted(at, 'title row')} above the header, which is row {number}."] * bool(at)
    return number, first, head[at + 1 :]


def _above_footer(rows: Iterator[Numbered], width: int, notes: list[str]) -> Iterator[Numbered]:
    tail = deque(islice(rows, HEAD_ROWS))
    for row in rows:
        tail.append(row)
        yield tail.popleft()
    last = list(tail)
    if last and (length := footer_length(last, width)):
        notes.append(f"Dropped {_listed(last[-length:], 'below the table')}. {_TO_KEEP}")
        del last[-length:]
    yield from last


def _listed(rows: list[Numbered], where: str) -> str:
    texts = (shown(", ".join(read_text(row[i]).strip() for i in sorted(filled(row)))) for _, row in rows)
    listed = ", ".join(f"row {number} ({text})" for (number, _), text in zip(rows, texts, strict=True))
    return f"{counted(len(rows), 'row')} {where}: {listed}"


def _body(
    rows: Iterable[Numbered], header: Row, header_number: int, numbers: list[int], notes: list[str]
) -> Iterator[Row]:
    """The rows of data, each as wide as the header. Adds their numbers to `numbers` and what it did to `notes`."""
    width = len(header)
    most = min(limits.ROWS, limits.CELLS // width)
    short, repeats = [], []
    for number, row in rows:
        if len(row) != width:
            if filled(row[width:]):
                others = f"the header (row {header_number}) has" if header_number else "most rows have"
                raise OptionNeeded(
                    f"Row {number} has {len(row)} cells, but {others} {width}. A cell that holds the separator needs "
                    "double quotes around it.",
                    "Or set the separator (separator) or the header row (header_row).",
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
    if numbers and (empty := numbers[-1] - numbers[0] + 1 - len(numbers) - sum(n < numbers[-1] for n in repeats)) > 0:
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
