"""SQLite and Parquet files, whose columns have names and types of their own."""

import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.grid import Grid, chosen
from solvi_engine.tables.header import column_names
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.values import shown

if TYPE_CHECKING:  # It is slow to load, and most files are not SQLite's.
    from sqlite_utils.db import Database

PARQUET, SQLITE = b"PAR1\x15", b"SQLite format 3\x00"  # the first bytes of each format
_COUNT_VALUES = """
import json, sys, pyarrow as pa, pyarrow.parquet as pq
about = pq.read_metadata(pa.BufferReader(sys.stdin.buffer.read()))
groups = [about.row_group(group) for group in range(about.num_row_groups)]
print(json.dumps([sum(group.column(place).num_values for group in groups) for place in range(about.num_columns)]))
"""


def list_tables(content: bytes, path: Path | None) -> list[str]:
    with _database(content, path) as database:
        return _filled_tables(database)


def read_sqlite(content: bytes, path: Path | None, wanted: str | None) -> Grid:
    from sqlite_utils.db import quote_identifier

    with _database(content, path) as database:
        name = chosen(wanted, _filled_tables(database) if wanted is None else _tables(database), "table")
        cursor = database.execute(f"select * from {quote_identifier(name)}")
        notes: list[str] = []
        names = column_names((column[0] for column in cursor.description), notes)
        limits.check_shape(database[name].count, len(names))
        rows, size = [], 0
        for row in cursor:  # a default or a computed column takes no room in the file
            limits.check_unpacked(size := size + sum(len(cell) for cell in row if type(cell) in (str, bytes)))
            rows.append(row)
    cells = pd.DataFrame(rows, columns=names, dtype=object)
    return Grid(cells, range(1, len(rows) + 1), notes, decimal_point=True, layout=Layout(sheet=name))


@contextmanager
def _database(content: bytes, path: Path | None) -> Iterator["Database"]:
    from sqlite_utils.db import Database

    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro" if path else ":memory:", uri=True)) as opened:
            if path is None:  # bytes 18 and 19 may ask for a write-ahead log, which memory cannot have
                opened.deserialize(content[:18] + b"\x01\x01" + content[20:])
            opened.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 4 * limits.CELL_CHARACTERS)  # in bytes
            yield Database(opened, execute_plugins=False, recursive_triggers=False)
    except (sqlite3.Error, UnicodeError) as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_TOOBIG":
            raise TableError(
                f"A cell has more than {limits.CELL_CHARACTERS:,} characters, which is the limit."
            ) from error
        raise TableError(f"The SQLite file cannot be read: {error}.") from error


def _tables(database: "Database") -> list[str]:
    query = "select cast(name as text) from sqlite_master where type = 'table' and name not glob 'sqlite_*'"
    return [name for (name,) in database.execute(query)]


def _filled_tables(database: "Database") -> list[str]:
    return [name for name in _tables(database) if any(database[name].rows_where(select="1", limit=1))]


def read_parquet(content: bytes) -> Grid:
    notes: list[str] = []
    try:
        parquet = pq.ParquetFile(pa.BufferReader(content))
        _check_size(content, parquet.metadata)
        table = parquet.read()
        table.validate(full=True)
        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
        table = table.rename_columns(column_names(table.column_names, notes))
        cells = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
        raise TableError(f"The Parquet file is damaged: {error}") from error
    return Grid(cells, range(1, len(cells) + 1), notes, decimal_point=True)


def _check_size(content: bytes, about: Any) -> None:
    """A text that repeats is stored once, so a file unpacks to more than it states."""
    limits.check_shape(about.num_rows, about.num_columns)
    groups = range(about.num_row_groups)
    limits.check_unpacked(sum(about.row_group(group).total_byte_size for group in groups))
    _check_lists(content, about)
    packed, size = pq.ParquetFile(pa.BufferReader(content), read_dictionary=list(range(about.num_columns))), 0
    for batch in (batch for group in groups for batch in packed.iter_batches(row_groups=[group])):
        limits.check_unpacked(size := size + sum(map(_unpacked, batch.columns)))


def _check_lists(content: bytes, about: Any) -> None:
    """A few bytes can stand for a list of millions, and pyarrow unpacks no less than a whole row."""
    lists = [place for place in range(about.num_columns) if about.schema.column(place).max_repetition_level]
    if not lists:
        return
    # In a process of its own, because pyarrow crashes when asked for a column's damaged metadata.
    footer = content[-about.serialized_size - 8 :]
    counted = subprocess.run([sys.executable, "-P", "-c", _COUNT_VALUES], input=footer, capture_output=True)
    if counted.returncode:
        raise ValueError("its columns' sizes cannot be read.")
    counts = json.loads(counted.stdout)
    if (items := sum(max(counts[place], 0) for place in lists)) > limits.LIST_ITEMS:
        name = about.schema.column(max(lists, key=counts.__getitem__)).path.partition(".list.")[0]
        raise TableError(
            f"The file's lists hold {items:,} items, most of them in the column {shown(name)}. "
            f"The limit is {limits.LIST_ITEMS:,}. Save the file without that column."
        )


def _unpacked(array: Any) -> int:
    if pa.types.is_dictionary(array.type) and any(word in str(array.type.value_type) for word in ("string", "binary")):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if pa.types.is_struct(array.type):
        return sum(map(_unpacked, array.flatten()))
    if hasattr(array, "values"):  # lists
        return _unpacked(array.values)
    return int(array.nbytes)
