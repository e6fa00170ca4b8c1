"""Which format a file is in, and its cells. Binary formats are known by their first bytes, whatever the file's name."""

import io
import sqlite3
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook, CellError, PasswordError, SheetVisibleEnum

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.delimited import read_delimited
from solvi_engine.tables.grid import Grid, grid_of_rows
from solvi_engine.tables.header import column_names
from solvi_engine.tables.numerals import whole_if_exact
from solvi_engine.tables.records import read_json, read_json_lines
from solvi_engine.tables.values import shown

Source = str | PathLike[str] | bytes

_ZIP, _OLD_EXCEL, _PARQUET, _SQLITE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1\x15", b"SQLite format 3\x00"
_FORMATS = "CSV, TSV, Excel, JSON, JSON Lines, Parquet or SQLite"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


@dataclass(frozen=True)
class File:
    content: bytes
    suffix: str
    path: Path | None


def open_source(source: Source, name: str | None) -> File:
    if isinstance(source, bytes):
        _check_size(len(source))
        return File(source, Path(name or "").suffix.lower(), None)
    path = Path(source).expanduser()
    try:
        _check_size(path.stat().st_size)
        with path.open("rb") as stream:
            content = stream.read(limits.FILE_BYTES + 1)  # a pipe has no size until it is read
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror}.") from error
    _check_size(len(content))
    return File(content, Path(name or path).suffix.lower(), path)


def sheets_of(file: File) -> list[str]:
    if file.content.startswith((_ZIP, _OLD_EXCEL)):
        with _workbook(file) as book:
            return _filled_sheets(book)
    if file.content.startswith(_SQLITE):
        with _database(file) as database:
            return _filled_tables(database)
    return []


def grid_of(file: File, sheet: str | None, known: Collection[str]) -> Grid:
    if file.content.startswith((_ZIP, _OLD_EXCEL)):
        return _read_sheet(file, sheet, known)
    if file.content.startswith(_SQLITE):
        return _read_sqlite(file, sheet)
    if sheet is not None:
        raise TableError(f"There is no sheet {shown(sheet)}: only Excel and SQLite files have sheets.")
    if file.content.startswith(_PARQUET):
        return _read_parquet(file)

    return _read_text(file, known)


def _read_text(file: File, known: Collection[str]) -> Grid:
    # With no sample to score, the first encoding that fits wins. Scoring takes some valid UTF-8 for cp1252.
    match = from_bytes(file.content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match))[:10]:
        raise TableError(
            f"The file is not {_FORMATS}, or its text is not UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8."
        )
    text = text.removeprefix("\ufeff").removesuffix("\x1a").replace("\0", "")  # left by old, fixed-width exports
    if text.startswith("```"):  # copied from a chat or from Markdown
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    start = "".join(text[:1000].split())
    if start.lower().startswith(("<?xml", "<html", "<!doctype", "<table", "%pdf")):
        raise TableError(f"The file is a document or a web page, not {_FORMATS}.")
    if file.suffix in (".jsonl", ".ndjson"):
        grid = read_json_lines(text)
    elif file.suffix == ".json" or start.startswith(('{"', '[{"')):
        grid = read_json(text)
    else:
        grid = read_delimited(text, known)
    if match.encoding == "cp1252":
        grid.notes.append("Read as Windows-1252 (Western European). If letters look wrong, save the file as CSV UTF-8.")
    return grid


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise TableError(f"The file is larger than {limits.FILE_BYTES // 10**6} MB, which is the limit.")


def _only(names: list[str], noun: str) -> str:
    if not names:
        raise TableError(f"The file has no {noun} with any rows.")
    if len(names) > 1:
        raise TableError(f"The file has several {noun}s: {', '.join(map(shown, names))}. Choose one (sheet).")
    return names[0]


def _named(wanted: str, names: list[str], noun: str) -> str:
    for name in names:
        if name.casefold() == wanted.casefold():
            return name
    raise TableError(f"The file has no {noun} {shown(wanted)}. It has {', '.join(map(shown, names)) or 'none'}.")


@contextmanager
def _workbook(file: File) -> Iterator[CalamineWorkbook]:
    try:
        if file.content.startswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
                limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
        with CalamineWorkbook.from_filelike(io.BytesIO(file.content)) as book:
            yield book
    except PasswordError as error:
        raise TableError("The workbook is protected by a password. Save a copy without one.") from error
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TableError(f"The file cannot be read as an Excel workbook: {error}.") from error


def _filled_sheets(book: CalamineWorkbook) -> list[str]:
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return visible
    return [name for name in visible if book.get_sheet_by_name(name, load_merged_cells=False).height]


def _read_sheet(file: File, wanted: str | None, known: Collection[str]) -> Grid:
    with _workbook(file) as book:
        name = _only(_filled_sheets(book), "sheet") if wanted is None else _named(wanted, book.sheet_names, "sheet")
        has_merges = b"opendocument" not in file.content[:100]
        sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
        limits.check_shape(sheet.total_height, sheet.total_width)
        rows = [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
        for (top, left), (bottom, right) in sheet.merged_cell_ranges if has_merges else []:
            if left == right and top < len(rows) and left < len(rows[top]):  # one value shown for several rows
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
    return grid_of_rows(rows, known, all_text=False)


def _cell(cell: object) -> object:
    if type(cell) is float:
        return whole_if_exact(cell)
    return cell.value if isinstance(cell, CellError) else cell


@contextmanager
def _database(file: File) -> Iterator[sqlite3.Connection]:
    try:
        address = f"{file.path.resolve().as_uri()}?mode=ro" if file.path else ":memory:"
        with closing(sqlite3.connect(address, uri=True)) as database:
            if file.path is None:  # bytes 18 and 19 may ask for a write-ahead log, which memory cannot have
                database.deserialize(file.content[:18] + b"\x01\x01" + file.content[20:])
            yield database
    except sqlite3.Error as error:
        raise TableError(f"The SQLite file cannot be read: {error}.") from error


def _tables(database: sqlite3.Connection) -> list[str]:
    query = "select name from sqlite_master where type = 'table' and name not glob 'sqlite_*'"
    return [name for (name,) in database.execute(query)]


def _from(table: str) -> str:
    return 'from "{}"'.format(table.replace('"', '""'))


def _filled_tables(database: sqlite3.Connection) -> list[str]:
    return [name for name in _tables(database) if database.execute(f"select 1 {_from(name)} limit 1").fetchone()]


def _read_sqlite(file: File, wanted: str | None) -> Grid:
    with _database(file) as database:
        name = (
            _only(_filled_tables(database), "table") if wanted is None else _named(wanted, _tables(database), "table")
        )
        (count,) = database.execute(f"select count(*) {_from(name)}").fetchone()
        cursor = database.execute(f"select * {_from(name)}")
        names = column_names(column[0] for column in cursor.description)
        limits.check_shape(count, len(names))
        cells = pd.DataFrame(cursor.fetchall(), columns=names, dtype=object)
    return Grid(cells, range(1, len(cells) + 1), decimal_point=True)


def _read_parquet(file: File) -> Grid:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(file.content))
        about = parquet.metadata
        limits.check_shape(about.num_rows, about.num_columns)
        limits.check_unpacked(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        batches, size = [], 0
        for batch in parquet.iter_batches(batch_size=2048):  # repeated values unpack to more than the file states
            limits.check_unpacked(size := size + batch.nbytes)
            batches.append(batch)
        table = pa.Table.from_batches(batches, parquet.schema_arrow)
        while any(pa.types.is_struct(field.type) for field in table.schema):
            table = table.flatten()
        table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
        table = table.rename_columns(column_names(table.column_names))
        cells = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise TableError(f"The Parquet file is damaged: {error}") from error
    return Grid(cells, range(1, len(cells) + 1), decimal_point=True)
