"""Which format a file is in, and its cells. Binary formats are known by their first bytes, whatever the file's name."""

import re
from collections.abc import Collection
from os import PathLike
from pathlib import Path

from charset_normalizer import from_bytes

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.databases import PARQUET, SQLITE, list_tables, read_parquet, read_sqlite
from solvi_engine.tables.delimited import read_delimited
from solvi_engine.tables.grid import Grid
from solvi_engine.tables.records import read_json, read_json_lines
from solvi_engine.tables.values import shown
from solvi_engine.tables.workbooks import OLD_EXCEL, ZIP, list_worksheets, read_worksheet

Source = str | PathLike[str] | bytes

_FORMATS = "CSV, TSV, Excel, JSON, JSON Lines, Parquet or SQLite"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAY_WHICH = "Save it as CSV UTF-8, or name its encoding (encoding), such as cp1250 or cp1251."
# No Western word has four accented letters in a row, or a sign for a letter.
_GARBLED = re.compile(r"[À-ÿ]{4}|[a-z][£¥¯¾¿Ÿ][a-z]|[a-z][³¹][a-z¹êó]|[a-z]{3}[a-ln-z][³¹]|[ÂÃ][¡-¿]")


def list_sheets(source: Source, name: str | None = None) -> list[str]:
    """The sheets of a workbook or the tables of a SQLite file to choose from; none for other formats."""
    content, path = _opened(source)
    if content.startswith((ZIP, OLD_EXCEL)):
        return list_worksheets(content)
    return list_tables(content, path) if content.startswith(SQLITE) else []


def grid_of(source: Source, name: str | None, sheet: str | None, encoding: str | None, known: Collection[str]) -> Grid:
    content, path = _opened(source)
    if content.startswith((ZIP, OLD_EXCEL)):
        return read_worksheet(content, sheet, known)
    if content.startswith(SQLITE):
        return read_sqlite(content, path, sheet)
    if sheet is not None:
        raise TableError(f"There is no sheet {shown(sheet)}: only Excel and SQLite files have sheets.")
    if content.startswith(PARQUET):
        return read_parquet(content)
    text, notes = _decoded(content, encoding)
    grid = _read_text(text, Path(name or path or "").suffix.lower(), known)
    grid.notes.extend(notes)
    return grid


def _opened(source: Source) -> tuple[bytes, Path | None]:
    if isinstance(source, bytes):
        limits.check_file(len(source))
        return source, None
    path = Path(source).expanduser()
    try:
        limits.check_file(path.stat().st_size)
        with path.open("rb") as stream:
            content = stream.read(limits.FILE_BYTES + 1)  # a pipe has no size until it is read
    except OSError as error:
        raise TableError(f"Cannot read {path}: {error.strerror}.") from error
    limits.check_file(len(content))
    return content, path


def _decoded(content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    # With no sample to score, the first encoding that fits wins. Scoring takes some valid UTF-8 for cp1252.
    among = [encoding] if encoding else _ENCODINGS
    match = from_bytes(content, steps=1, chunk_size=0, cp_isolation=among, preemptive_behaviour=False).best()
    if match is None or "\0" in (text := str(match))[:10]:
        tried = shown(encoding) if encoding else "UTF-8, UTF-16 or Windows-1252"
        raise TableError(f"The file is not {_FORMATS}, or its text is not {tried}. {_SAY_WHICH}")
    if encoding or match.encoding != "cp1252":
        return text, []
    if odd := _GARBLED.search(text):
        line, around = text.count("\n", 0, odd.start()) + 1, text[max(odd.start() - 8, 0) : odd.end() + 8]
        raise TableError(f"The file is not UTF-8, and as Windows-1252 line {line} reads {shown(around)}. {_SAY_WHICH}")
    return text, ["Read as Windows-1252 (Western European). If letters look wrong, save the file as CSV UTF-8."]


def _read_text(text: str, suffix: str, known: Collection[str]) -> Grid:
    text = text.removeprefix("\ufeff").removesuffix("\x1a").replace("\0", "")  # left by old, fixed-width exports
    if text.startswith("```"):  # copied from a chat or from Markdown
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    start = "".join(text[:1000].split())
    if start.lower().startswith(("<?xml", "<html", "<!doctype", "<table", "%pdf")):
        raise TableError(f"The file is a document or a web page, not {_FORMATS}.")
    if suffix in (".jsonl", ".ndjson"):
        return read_json_lines(text)
    return read_json(text) if suffix == ".json" or start.startswith(('{"', '[{"')) else read_delimited(text, known)
