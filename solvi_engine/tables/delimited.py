"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, takewhile

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.grid import Grid, grid_of_rows
from solvi_engine.tables.header import HEAD_ROWS, is_case
from solvi_engine.tables.layout import SEPARATORS, Layout
from solvi_engine.tables.likeness import RowSample, filled, is_value
from solvi_engine.tables.separators import NO_SEPARATOR, find_separator

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # not str.splitlines, which also splits at U+2028
_ESCAPED_FORMULA = re.compile(r"'\s*+[-=+@＝＋－＠]")  # the apostrophe that keeps a spreadsheet from running a text
_WELL_QUOTED_TSV = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|(?!")[^\t\r\n]*+)(?:[\t\r\n]|\Z))*+')
_WELL_QUOTED_LINES = re.compile(r'(?:(?:"(?:[^"\r\n]++|"")*+"|(?!")[^\r\n]*+)(?:[\r\n]|\Z))*+')
_START_CHARACTERS = 50_000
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
    if (header := _header_without_row_names(head, text)) is not None:
        header.insert(0, "row")
        notes.append("Each row starts with a name that the header leaves out, as R writes it. That column is 'row'.")
    name = next((name for name, character in SEPARATORS.items() if character == separator), separator)
    grid = grid_of_rows(chain(head, rows), replace(layout, separator=name), all_text=True, is_list=is_list)
    return replace(grid, notes=notes + grid.notes, decimal_point=separator in ", ")


def _header_without_row_names(head: list[list[str]], text: str) -> list[str] | None:
    """The header, if it has no name for the first column. An unquoted comma in every row must not pass for that."""
    filled_rows = list(filter(filled, head))
    width = len(filled_rows[-1]) if filled_rows else 0
    above = list(takewhile(lambda row: len(row) < width, filled_rows))
    rows = filled_rows[len(above) :]
    if not above or len(above[-1]) != width - 1 or any(len(row) != width for row in rows):
        return None
    names = above[-1] if above[-1][-1] else above[-1][:-1]  # each line may end in a separator
    firsts = [row[0] for row in rows]
    if not any(row[len(names)] for row in rows) or len(set(firsts)) < len(rows):
        return None
    if not all(map(str.strip, names)) or any(map(is_value, names)):
        return None
    start, sample = "\n" + text[:_START_CHARACTERS].replace("\r", "\n"), RowSample(rows)
    is_quoted = all(f'\n"{cell}"' in start for cell in (names[0], firsts[0]))
    is_running = firsts == [str(number) for number in range(1, len(rows) + 1)] and not _ROW_NAME.fullmatch(names[0])
    has_values = [sample.column(place).has_values for place in range(len(names) + 1)]
    is_matrix = "\t" in start and not has_values[0] and all(has_values[1:])
    if len(names) == 1:  # or it is a title
        return above[-1] if is_quoted and is_running else None
    is_plain = len(rows) > 2 and (is_running or is_matrix)
    is_title = len(rows) > 1 and not is_running and not is_case(rows[0], rows[1:])  # and the header comes next
    return above[-1] if (is_quoted or is_plain) and not is_title else None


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
