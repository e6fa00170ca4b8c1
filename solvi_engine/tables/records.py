"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pandas as pd

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.grid import Grid, counted
from solvi_engine.tables.header import column_names
from solvi_engine.tables.label_studio import with_annotations
from solvi_engine.tables.values import read_text, shown

_SPACE = re.compile(r"[\s\ufeff]*")
_TOO_DEEP = f"The JSON is nested more than {limits.JSON_DEPTH} levels deep, which is the limit."


def read_json(text: str) -> Grid:
    """A list of objects, an object that holds one, or one object after another."""
    documents = _documents(text)
    first = list(islice(documents, 2))
    if not first:
        raise TableError("The file is empty.")
    if len(first) == 2:
        return _grid(chain(first, documents), [])
    records, notes = _records_in(first[0][1])
    return _grid(enumerate(records, 1), notes)


def read_json_lines(text: str) -> Grid:
    return read_json(text) if text.lstrip().startswith("[") else _grid(_documents(text), [])


def _documents(text: str) -> Iterator[tuple[int, Any]]:
    """Each JSON value with its line. The decoder finds where one ends, so U+2028 inside a string splits nothing."""
    decoder = json.JSONDecoder(object_pairs_hook=_object, strict=False)
    line, start, end = 1, 0, 0
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, following)
        start = following
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise TableError(f"Line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from error
        except RecursionError as error:
            raise TableError(_TOO_DEEP) from error
        except ValueError as error:
            raise TableError(f"The JSON at line {line} holds a number with too many digits.") from error
        yield line, document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise TableError(f"Duplicate key: an object has {shown(key)} twice. Rename or remove one.")
    return fields


def _records_in(document: Any) -> tuple[list[Any], list[str]]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document], []
    parts = list(document.values())
    if {"columns", "data"} <= document.keys() <= {"columns", "data", "index"}:  # pandas' "split"
        return _zipped(document["columns"], document["data"]), []
    lists = [key for key, part in document.items() if isinstance(part, list) and part and isinstance(part[0], dict)]
    if len(lists) > 1:
        raise TableError(f"The JSON holds several lists of rows: {', '.join(map(shown, lists))}. Keep only one.")
    if lists:
        return document[lists[0]], [f"Read the rows under {shown(lists[0])}."]
    if parts and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):  # a list for a column
        return _zipped(list(document), [list(row) for row in zip(*parts, strict=True)]), []
    if parts and all(isinstance(part, dict) for part in parts):
        if all(map(str.isdecimal, document)):  # rows by number
            return parts, []
        if all(part.keys() == parts[0].keys() and all(map(str.isdecimal, part)) for part in parts):  # pandas' default
            return [{name: part[row] for name, part in document.items()} for row in parts[0]], []
    return [document], []


def _zipped(names: Any, rows: Any) -> list[Any]:
    try:
        names = column_names(names, [])
        return [row if isinstance(row, dict) else dict(zip(names, row, strict=True)) for row in rows]
    except (TypeError, ValueError) as error:
        raise TableError("Each row under 'data' must have one value for each name under 'columns'.") from error


def _grid(records: Iterable[tuple[int, Any]], notes: list[str]) -> Grid:
    columns: dict[str, list[object]] = {}
    numbers: list[int] = []
    empty = 0
    for number, record in with_annotations(records, notes):
        if not isinstance(record, dict):
            raise TableError(f'Row {number} is {shown(record)}, but each row must be an object: {{"name": "value"}}.')
        if not record:
            empty += 1
            continue
        count = len(numbers)
        for name, value in _flat(record, "", 1):
            cells = columns.get(name)
            if cells is None:
                limits.check_shape(count, len(columns) + 1)
                limits.check_name(name)
                cells = columns[name] = []
            if len(cells) > count:
                raise TableError(f"Duplicate key: row {number} has {shown(name)} both nested and as a dotted name.")
            if len(cells) < count:
                cells += [None] * (count - len(cells))
            cells.append(value)
        numbers.append(number)
        if count % 1000 == 0:
            limits.check_shape(count, len(columns))
    if empty:
        notes.append(f"Dropped {counted(empty, 'empty row')}.")
    for name in [name for name, cells in columns.items() if all(cell is None for cell in cells)]:
        if any(other.startswith(f"{name}.") for other in columns):  # null in some rows, an object in the others
            del columns[name]
    padded = (cells + [None] * (len(numbers) - len(cells)) for cells in columns.values())
    series = (pd.Series(cells, dtype=object) for cells in padded)
    frame = pd.DataFrame(dict(zip(column_names(columns, notes), series, strict=True)))
    return Grid(frame, numbers, notes, decimal_point=True)


def _flat(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, object]]:
    """Nested objects become dotted names; a list stays in its cell, as JSON text."""
    if depth > limits.JSON_DEPTH:
        raise TableError(_TOO_DEEP)
    for key, value in record.items():
        if type(value) is dict:
            yield from _flat(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, read_text(value) if type(value) is list else value
