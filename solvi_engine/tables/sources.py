"""Which format a file is in, and its cells. Binary formats are known by their first bytes, whatever the file's name."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.databases import PARQUET, SQLITE, list_tables, read_parquet, read_sqlite
from solvi_engine.tables.decoding import decoded, encoding_note
from solvi_engine.tables.delimited import read_delimited
from solvi_engine.tables.documents.collecting import Collector, surely_documents
from solvi_engine.tables.grid import Grid, chosen
from solvi_engine.tables.layout import Layout
from solvi_engine.tables.markup import is_markup, list_markup_tables, read_markup
from solvi_engine.tables.packed import Members, decompressed, tables_in
from solvi_engine.tables.records import read_json, read_json_lines
from solvi_engine.tables.values import shown
from solvi_engine.tables.workbooks import OLD_EXCEL, ZIP, list_worksheets, read_worksheet

Source = str | PathLike[str] | bytes

_WITH_SHEETS = (".xls", ".xlsx", ".xlsm", ".xlsb", ".ods", ".db", ".sqlite", ".sqlite3")


class _File(NamedTuple):
    content: bytes
    name: str
    path: Path | None = None  # where these very bytes lie


def list_sheets(source: Source, name: str | None = None, encoding: str | None = None) -> list[str]:
    """What there is to choose from: a workbook's sheets, a database's or a web page's tables, or an archive's files."""
    file = _opened(source, name)
    if surely_documents(file.content):
        return []
    if (members := tables_in(file.content)) is None:
        return _sheets(file, encoding)
    if len(members) == 1:
        return _sheets(_member(members, *members), encoding)
    return [choice for choice, _, _ in _choices(members, encoding)]


def grid_of(source: Source, name: str | None, layout: Layout, labels: Source | None = None) -> Grid:
    """With documents, the `layout` is that of the table of file names: `labels`, or one that lies among them."""
    listing = None if labels is None else _opened(labels, None)
    documents = Collector(
        lambda content, title: _table(_File(*decompressed(content, title)), replace(layout, known=())),
        layout.known,
        listing and (Path(listing.name).name or "labels", listing.content),
    )
    if not isinstance(source, bytes) and (folder := Path(source).expanduser()).is_dir():
        return documents.of_folder(folder)
    file = _opened(source, name)
    as_table = not listing and (layout.sheet or layout.separator) and not surely_documents(file.content, layout.sheet)
    if not as_table and (grid := documents.of_file(file.content, Path(file.name).name)):
        return grid
    if listing:
        raise TableError("A table of file names (labels) goes with PDF, Word, .eml or text files, and this is a table.")
    return _table(file, layout)


def _table(file: _File, layout: Layout) -> Grid:
    if (members := tables_in(file.content)) is None:
        return _grid(file, layout)
    if len(members) == 1:
        return _grid(_member(members, *members), replace(layout, sheet=None) if layout.sheet in members else layout)
    choices = {choice: (member, sheet) for choice, member, sheet in _choices(members, layout.encoding)}
    choice = chosen(layout.sheet, list(choices), "table")
    member, sheet = choices[choice]
    grid = _grid(_member(members, member), replace(layout, sheet=sheet))
    return replace(grid, layout=replace(grid.layout, sheet=choice))


def _opened(source: Source, name: str | None) -> _File:
    if isinstance(source, bytes):
        content, path = source, None
    else:
        path = Path(source).expanduser()
        try:
            limits.check_file(path.stat().st_size)
            with path.open("rb") as stream:
                content = stream.read(limits.FILE_BYTES + 1)  # a pipe has no size until it is read
        except OSError as error:
            raise TableError(f"Cannot read {path}: {error.strerror}.") from error
    limits.check_file(len(content))
    unpacked, name = decompressed(content, str(name or path or ""))
    return _File(unpacked, name, path if unpacked is content else None)


def _member(members: Members, name: str) -> _File:
    return _File(*decompressed(members[name](), name))


def _choices(members: Members, encoding: str | None) -> Iterator[tuple[str, str, str | None]]:
    """For each table of an archive: the name to choose it by, its file, and its sheet if that has several."""
    size = 0
    for name in members:
        sheets = []
        if name.lower().endswith(_WITH_SHEETS):
            file = _member(members, name)
            limits.check_unpacked(size := size + len(file.content))
            sheets = _sheets(file, encoding)
        yield from [(f"{name}/{sheet}", name, sheet) for sheet in sheets] if len(sheets) > 1 else [(name, name, None)]


def _sheets(file: _File, encoding: str | None) -> list[str]:
    if file.content.startswith((ZIP, OLD_EXCEL)):
        return list_worksheets(file.content)
    if file.content.startswith(SQLITE):
        return list_tables(file.content, file.path)
    if b"<" not in file.content[:100] or file.content.startswith(PARQUET):
        return []
    text, _ = decoded(file.content, encoding)
    return list_markup_tables(text) if is_markup(text) else []


def _grid(file: _File, layout: Layout) -> Grid:
    if file.content.startswith((ZIP, OLD_EXCEL)):
        grid = read_worksheet(file.content, layout)
    elif file.content.startswith(SQLITE):
        grid = read_sqlite(file.content, file.path, layout.sheet)
    elif file.content.startswith(PARQUET):
        grid = read_parquet(file.content)
    else:
        text, encoding = decoded(file.content, layout.encoding)
        grid = _read_text(text, Path(file.name).suffix.lower(), layout)
        if text.isascii() and len(text) == len(file.content):
            encoding = layout.encoding or "ASCII"
        elif not (layout.encoding or encoding.lower().startswith("utf")):
            grid.notes.append(encoding_note(text, encoding))
        grid = replace(grid, layout=replace(grid.layout, encoding=encoding))
    if layout.sheet is not None and grid.layout.sheet is None:
        raise TableError(f"There is no sheet {shown(layout.sheet)}: this file holds one table and has no sheets.")
    return grid


def _read_text(text: str, suffix: str, layout: Layout) -> Grid:
    text = text.removesuffix("\x1a").replace("\0", "")  # left by old, fixed-width exports
    if text.startswith("```"):  # copied from a chat or from Markdown
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    if layout.separator is None:
        if is_markup(text):
            return read_markup(text, layout)
        if suffix in (".jsonl", ".ndjson"):
            return read_json_lines(text)
        if suffix == ".json" or "".join(text[:1000].split()).startswith(('{"', '[{"')):
            return read_json(text)
    return read_delimited(text, layout, is_plain=suffix in (".txt", ".text"))
