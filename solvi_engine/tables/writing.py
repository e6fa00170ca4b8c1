"""Writing a table so that a spreadsheet shows users' text as text, and nothing is lost on the way."""

import csv
import io
import json
import math
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from solvi_engine.atomic import overwrite
from solvi_engine.errors import TableError
from solvi_engine.tables.as_typed import TypedNumber
from solvi_engine.tables.cells import python_values
from solvi_engine.tables.dates import day_if_midnight
from solvi_engine.tables.header import distinct_names
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.values import ALREADY_PLAIN, plain, read_text, shown
from solvi_engine.tables.workbooks import LEGEND_SHEET

Columns = dict[str, list[Any]]

_FORMULA_STARTS = tuple("=+-@＝＋－＠")  # A spreadsheet runs a cell that starts with one of these.
# Excel's own limits: rows below the header, columns, characters in a cell, and significant digits.
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_575, 16_384, 32_767, 15


def table_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    """The frame, without its index, as a file of the format that `suffix` names.

    `frame.attrs["legend"]` may say what columns mean. Excel shows that on a second sheet.
    """
    write = _writer(suffix, frame.attrs.get("legend", {}))
    names = distinct_names(frame.columns)
    try:
        return write({name: _values(series) for name, (_, series) in zip(names, frame.items(), strict=True)})
    except UnicodeEncodeError as error:
        raise TableError("A cell holds half of a Unicode character, which no file can store.") from error


def check_writable(path: str | PathLike[str]) -> None:
    """Refuse a path that `write_table` could not write, before any work is spent on it."""
    path = Path(path).expanduser()
    _writer(path.suffix, {})
    try:
        if path.is_dir():
            raise TableError(f"Cannot write {path}: it is a folder.")
        if not path.parent.is_dir():
            raise TableError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise TableError(f"Cannot write {path}: permission denied.")
    except OSError as error:
        raise TableError(f"Cannot write {path}: {error.strerror}.") from error


def write_table(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write the whole file or, on any failure, leave what was there. Text never becomes a spreadsheet formula.

    Args:
        frame: The table. Its index is not written.
        path: The file. Its suffix chooses the format: .csv, .tsv, .xlsx, .json, .jsonl or .parquet.
    """
    check_writable(path)
    content = table_bytes(frame, Path(path).suffix)
    try:
        overwrite(Path(path), content)
    except OSError as error:
        raise TableError(f"Cannot write {path}: {error.strerror}.") from error


def _values(series: "pd.Series[Any]") -> list[Any]:
    if series.dtype != object:
        return python_values(series)
    values = series.tolist()
    if ALREADY_PLAIN.issuperset(map(type, values)):
        return values
    return [value if type(value) is TypedNumber else plain(value) for value in values]


def _text(value: object) -> str:
    return value.text if type(value) is TypedNumber else read_text(value)


def _writer(suffix: str, legend: Mapping[str, str]) -> Callable[[Columns], bytes]:
    writers: dict[str, Callable[[Columns], bytes]] = {
        ".csv": lambda columns: _delimited(columns, ","),
        ".tsv": lambda columns: _delimited(columns, "\t"),
        ".xlsx": partial(_excel, legend=legend),
        ".json": lambda columns: ("[\n" + ",\n".join(_json_rows(columns)) + "\n]\n").encode(),
        ".jsonl": lambda columns: "".join(row + "\n" for row in _json_rows(columns)).encode(),
        ".parquet": _parquet,
    }
    if (writer := writers.get("." + suffix.lower().removeprefix("."))) is None:
        raise TableError(f"Cannot write a file that ends in {shown(suffix)}. Use one of {', '.join(writers)}.")
    return writer


def _escape_formula(value: object) -> str:
    """CSV has no types, so text that a spreadsheet would run gets an apostrophe before it. Numbers need none."""
    if not isinstance(value, str):
        return _text(value)
    bare = value.strip()
    if bare.startswith(_FORMULA_STARTS) and bare.strip("-") and not number_readings(bare):
        return "'" + value
    return value


def _escaped(values: list[Any]) -> Iterable[str]:
    """Most columns repeat their cells, so each is worked out once. Across types, equal cells may differ: 1 and True."""
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 or not kinds <= {str, bool, int}:
        return map(_escape_formula, values)
    return map({value: _escape_formula(value) for value in set(values)}.__getitem__, values)


def _delimited(columns: Columns, separator: str) -> bytes:
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator)
    writer.writerow(map(_escape_formula, columns))
    writer.writerows(zip(*map(_escaped, columns.values()), strict=True))
    text = stream.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the byte-order mark for accents.


def _json_rows(columns: Columns) -> list[str]:
    encode = json.JSONEncoder(ensure_ascii=False, default=read_text).encode
    finite = (
        [str(value) if type(value) is float and math.isinf(value) else value for value in values]
        for values in columns.values()
    )
    rows = (encode(dict(zip(columns, row, strict=True))) for row in zip(*finite, strict=True))
    # Many readers of JSON Lines take these three for the end of a line.
    return [row.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") for row in rows]


def _parquet(columns: Columns) -> bytes:
    stream = io.BytesIO()
    pq.write_table(pa.table({name: _arrow(values) for name, values in columns.items()}), stream)
    return stream.getvalue()


def _arrow(values: list[Any]) -> Any:
    """A Parquet column has one type, so a mixed one is written as text."""
    plains = [float(value) if type(value) is TypedNumber else value for value in values]
    types = {(type(value), getattr(value, "tzinfo", None)) for value in plains if value is not None}
    if len(types) == 1 or types == {(int, None), (float, None)}:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(plains)
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _excel(columns: Columns, legend: Mapping[str, str]) -> bytes:
    import xlsxwriter  # It is slow to load.

    rows = len(next(iter(columns.values()), []))
    if rows > _EXCEL_ROWS or len(columns) > _EXCEL_COLUMNS:
        raise TableError(
            f"An Excel sheet holds {_EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns, and this table has "
            f"{rows:,} of {len(columns):,}. Write it as .csv or .parquet."
        )
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        header = workbook.add_format({"bold": True, "num_format": "@"})
        as_text = workbook.add_format({"num_format": "@"})  # stays text when someone edits the cell
        formats: dict[type, Any] = {
            date: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        number_format = cache(lambda code: workbook.add_format({"num_format": code}))
        for column, (name, values) in enumerate(columns.items()):
            sheet.set_column(column, column, min(60, 2 + max(len(_text(v)) for v in [name, *values[:100]])))
            for row, value in enumerate([name, *values]):
                if value is None or value == "":
                    continue
                if type(value) is datetime:
                    value = day_if_midnight(value)
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif type(value) is TypedNumber:
                    sheet.write_number(row, column, float(value), number_format(value.excel_format))
                elif _is_excel_number(value):
                    sheet.write_number(row, column, value)
                elif _is_excel_date(value):
                    sheet.write_datetime(row, column, value, formats[type(value)])
                elif len((text := read_text(value)).encode("utf-16-le")) // 2 <= _EXCEL_CHARACTERS:
                    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take it for its own XML
                        sheet.write_rich_string(row, column, "<", "r", text[2:], as_text if row else header)
                    else:
                        sheet.write_string(row, column, text, as_text if row else header)
                else:
                    raise TableError(
                        f"Column {shown(name)}, row {row + 1}: an Excel cell holds {_EXCEL_CHARACTERS:,} characters, "
                        "and this one has more. Write the table as .csv or .parquet."
                    )
        if explained := [(name, meaning) for name, meaning in legend.items() if name in columns]:
            sheet = workbook.add_worksheet(LEGEND_SHEET)
            sheet.set_column(0, 0, 24, workbook.add_format({"bold": True, "valign": "top"}))
            sheet.set_column(1, 1, 110, workbook.add_format({"text_wrap": True, "valign": "top"}))
            for row, (name, meaning) in enumerate(explained):
                sheet.write_string(row, 0, name)
                sheet.write_string(row, 1, meaning)
    return stream.getvalue()


def _is_excel_number(value: object) -> bool:
    if isinstance(value, Decimal):
        return math.isfinite(value) and len(value.as_tuple().digits) <= _EXCEL_DIGITS
    return (
        math.isfinite(value) if isinstance(value, float) else isinstance(value, int) and abs(value) < 10**_EXCEL_DIGITS
    )


def _is_excel_date(value: Any) -> bool:
    """Excel has no time zones, no microseconds, and a calendar that is right only after 1900."""
    if type(value) is datetime:
        return value.year > 1900 and value.tzinfo is None and value.microsecond % 1000 == 0
    return type(value) is date and value.year > 1900
