"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.grid import Grid, grid_of_rows
from solvi_engine.tables.header import HEAD_ROWS
from solvi_engine.tables.layout import SEPARATORS, Layout
from solvi_engine.tables.likeness import RowSample, filled, is_value
from solvi_engine.tables.separators import NO_SEPARATOR, find_separator

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # not str.splitlines, which also splits at U+2028
_ESCAPED_FORMULA = re.compile(r"'\s*+[-=+@＝＋－＠]")  # the apostrophe that keeps a spreadsheet from running a text
_WELL_QUOTED_TSV = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|(?!")[^\t\r\n]*+)(?:[\t\r\n]|\Z))*+')
_WELL_QUOTED_LINES = re.compile(r'(?:(?:"(?:[^"\r\n]++|"")*+"|(?!")[^\r\n]*+)(?:[\r\n]|\Z))*+')
_ROW_NAME = re.compile(r".*(id|no|nr|number|index|row|#)\.?", re.IGNORECASE)


def read_delimited(text: str, layout: Layout, *, is_plain: bool) -> Grid:
    """`is_plain` says that the file is named as text, not as a table."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text):  # Excel's own way to name the separator
        text = text[declared.end() :]
    if given := layout.separator or (declared and declared[1]):
        separator = SEPARATORS.get(given, given)
    elif (first := _LINE.match(text)) and first[0].strip() in layout.known:  # one column, whatever commas it holds
        separator = NO_SEPARATOR
    else:
        separator = find_separator(text, is_plain)
    is_list = is_plain and separator == NO_SEPARATOR
    rows = _rows(text, separator, is_list)
    if _ESCAPED_FORMULA.search(text):
        rows = ([cell[1:] if _ESCAPED_FORMULA.match(cell) else cell for cell in row] for row in rows)
    head, notes = list(islice(rows, HEAD_ROWS)), []
    if layout.header_row in (None, 1) and _has_row_names(head, text):
        head[0].insert(0, "row")
        notes.append("Each row starts with a name that the header leaves out, as R writes it. That column is 'row'.")
    name = next((name for name, character in SEPARATORS.items() if character == separator), separator)
    grid = grid_of_rows(chain(head, rows), replace(layout, separator=name), all_text=True, is_list=is_list)
    return replace(grid, notes=notes + grid.notes, decimal_point=separator in ", ")


def _has_row_names(head: list[list[str]], text: str) -> bool:
    """Whether the header has no name for the first column. An unquoted comma in every row must not pass for that."""
    header, *rows = head or [[]]
    rows = list(filter(filled, rows))
    if not header or not rows or any(len(row) != len(header) + 1 for row in rows) or not any(row[-1] for row in rows):
        return False
    firsts = [row[0] for row in rows]
    if len(set(firsts)) < len(rows) or not all(map(str.strip, header)) or any(map(is_value, header)):
        return False
    if all(line[0].startswith('"') for line in islice(_LINE.finditer(text), 2)):
        return len(header) > 1 or firsts[0] == "1"
    sample = RowSample(rows)
    is_running = firsts == [str(number) for number in range(1, len(rows) + 1)] and not _ROW_NAME.fullmatch(header[0])
    is_matrix = not sample.column(0).has_values and all(sample.column(i + 1).has_values for i in range(len(header)))
    return len(header) > 1 and len(rows) > 2 and (is_running or (is_matrix and "\t" in text[:1000]))


def _is_unquoted(tsv: str) -> bool:
    """Databases write TSV with no quoting: each line is a row, and a cell may start with a quote that it keeps."""
    if '"' not in tsv or _WELL_QUOTED_TSV.fullmatch(tsv):
        return False
    return len({line[0].count("\t") for line in _LINE.finditer(tsv.strip("\r\n"))}) == 1


def _rows(text: str, separator: str, is_list: bool) -> Iterator[list[str]]:
    # In `a, "b, c"` the space belongs to the separator, or the quotes would not count.
    spaced = re.match(rf"[^\r\n]*{re.escape(separator)} ", text) is not None or separator == " "
    unquoted = separator == "\t" and not spaced and _is_unquoted(text)
    unquoted |= is_list and '"' in text and not _WELL_QUOTED_LINES.fullmatch(text)
    lines = map(re.Match.group, _LINE.finditer(text))
    rows = csv.reader(
        lines, delimiter=separator, skipinitialspace=spaced, quotechar=None if unquoted else '"', strict=True
    )
    number = 0
    try:
        for row in rows:
            number += 1
            yield row
    except csv.Error as error:
        if "field limit" in str(error):
            raise TableError(
                f"Row {number + 1} has a cell of more than {limits.CELL_CHARACTERS:,} characters, which is the limit. "
                "A double quote that is never closed can cause this."
            ) from error
        raise TableError(
            f"Row {number + 1} has a double quote that is not closed at the end of its cell. "
            'Put the whole cell in quotes and double those inside it: "a ""quoted"" word".'
        ) from error
