"""Reading a user's file or DataFrame as a typed table."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple
from itertools import repeat
from typing import Any

import pandas as pd

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.cells import python_values
from solvi_engine.tables.columns import Column, DecimalMark, Kind
from solvi_engine.tables.documents.original import ORIGINAL, document_kinds
from solvi_engine.tables.grid import Grid
from solvi_engine.tables.header import distinct_names
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.matching import named_like, with_tags
from solvi_engine.tables.sources import Source, grid_of, list_sheets
from solvi_engine.tables.table import Table, type_grid
from solvi_engine.tables.values import shown

__all__ = ["Table", "label_cells", "list_sheets", "load_table", "read_table", "rows_of", "type_frame"]


def load_table(
    source: Source,
    *,
    name: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    separator: str | None = None,
    kinds: Mapping[str, Kind] | None = None,
    decimal: DecimalMark | None = None,
    day_first: bool | None = None,
    encoding: str | None = None,
    keep_rows: bool | None = None,
    labels: Source | None = None,
    tags: str | None = None,
    like: Sequence[Column] = (),
    needed: Collection[str] = (),
    key: str | None = None,
    keep_strays: bool = False,
    lenient: bool = False,
) -> Table:
    """Read a path, or the bytes of an upload called `name`. `read_table` explains the options, apart from these.

    Args:
        like: The columns of a built system, which keep their kinds. It implies `keep_strays` and `lenient`.
        needed: Further columns to look for.
        key: A column that is read as ids, if it is there.
        keep_strays: A cell that does not fit its column stays as its text, and does not become a blank.
        lenient: A column that cannot be read without an option is read as text.
    """
    kinds, own = kinds or {}, [column.name for column in like]
    expected = dict.fromkeys([*own, *kinds, *needed]).keys()
    grid = grid_of(source, name, Layout(sheet, header_row, separator, encoding, keep_rows, expected), labels)
    if not grid.row_numbers:
        raise TableError("The file has no rows of data.")
    limits.check_shape(*grid.cells.shape)
    grid = with_tags(grid, tags) if tags else grid
    grid = named_like(grid, expected, [name for name in own if name != key])
    if key and key in grid.cells:
        kinds = {**kinds, key: "id"}
    options = {"keep_strays": keep_strays or bool(like), "lenient": lenient or bool(like)}
    usual = document_kinds(grid.cells)
    kinds = {**{name: kind for name, kind in usual.items() if name not in own}, **kinds}
    table = type_grid(grid, kinds, decimal, day_first, like, (), **options)
    if usual:
        table.frame[ORIGINAL] = grid.cells[ORIGINAL]  # These cells carry the files.
    return table


def read_table(path: Source, **options: Any) -> pd.DataFrame:
    """A CSV, TSV, Excel, JSON, JSON Lines, Parquet or SQLite file, packed or not, typed as the workbench types it.

    PDF, Word, .eml and text files, singly or in a folder or a ZIP, give a row each, with `file`, `text` and `original`.
    `frame.attrs["notes"]` says what was skipped, merged or read as blank. An unusable file raises TableError.

    Args:
        path: The file's path, or its bytes.
        **options: Any of the following.
            sheet: The sheet, the table or the file in an archive, where there are several.
            header_row: The number of the row that names the columns, or 0 if none does.
            separator: What parts the cells of a text file: a character, "tab", "space", or "none" for one text a line.
            kinds: For a column's name, its kind: "number", "category", "text", "date" or "id". Others are detected.
            decimal: The decimal mark, "." or ",", for numbers with two readings such as `1,250`.
            day_first: Whether the day comes first in dates with two readings such as `01/02/2024`.
            encoding: A text file's encoding, where it is not detected rightly.
            keep_rows: Keep as cases the rows that look like units under the header, or like a footer.
            labels: For documents, a table with a column of their file names. Its other columns join their rows.
            tags: A name that the header repeats, such as Jira's `Labels`. Its columns become one set of tags.
            name: The file's name, when bytes are given. Its suffix helps to tell JSON from CSV.
    """
    table = load_table(path, **options)
    frame = table.frame
    # One string, because pandas deep-copies attrs in every operation.
    columns = json.dumps([[*astuple(column), str(frame[column.name].dtype)] for column in table.columns])
    frame.attrs = {"solvi_columns": columns, "solvi_merged": json.dumps(table.merged), "notes": table.notes}
    return frame


def type_frame(frame: pd.DataFrame, kinds: Mapping[str, Kind] | None = None) -> Table:
    """Type a DataFrame as a file would be. Rows keep their order, counted from 0; column names become text."""
    names = distinct_names(frame.columns)
    cells = frame.set_axis(names, axis="columns").reset_index(drop=True)
    cells.attrs = {}
    dtypes = dict(zip(names, map(str, frame.dtypes), strict=True))
    remembered = [
        Column(name, *details)
        for name, *details, dtype in json.loads(frame.attrs.get("solvi_columns", "[]"))
        if dtypes.get(name) == dtype  # otherwise the user has since put something else there
    ]
    notes = list(frame.attrs.get("notes", [])) if remembered else []
    grid = Grid(cells, range(1, len(cells) + 1), notes, decimal_point=True)
    given = {str(name): kind for name, kind in (kinds or {}).items()}
    return type_grid(grid, document_kinds(cells) | given, remembered=remembered)


def label_cells(given: Table | pd.DataFrame, name: str, *, numbers: bool = False) -> list[object]:
    """A column's values for use as labels. `2.5` and `2.50` are different ones, unless they are `numbers`."""
    if isinstance(given, Table):
        return python_values((given.raw if not numbers and name in given.merged else given.frame)[name])
    cells = given.iloc[:, distinct_names(given.columns).index(name)]
    if (
        (pair := json.loads(given.attrs.get("solvi_merged", "{}")).get(name))
        and cells.dtype.kind in "if"
        and not numbers
    ):
        raise TableError(
            f"The labels {shown(pair[0])} and {shown(pair[1])} became one number when the file was read. "
            f"Read it with kinds={{{name!r}: 'category'}}."
        )
    return python_values(cells)


def rows_of(frame: pd.DataFrame) -> list[dict[str, object]]:
    """Each row as a dict of plain Python values, with None for a missing one."""
    names = distinct_names(frame.columns)
    if not names:
        return [{} for _ in range(len(frame))]
    columns: list[list[Any]] = [python_values(series) for _, series in frame.items()]
    return list(map(dict, map(zip, repeat(names), zip(*columns, strict=True))))
