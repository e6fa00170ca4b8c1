"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

from solvi_engine.errors import TableError
from solvi_engine.tables import limits
from solvi_engine.tables.grid import Grid, grid_of_rows
from solvi_engine.tables.header import HEAD_ROWS

_SEPARATORS = "\t;,|"  # in a tie the first wins: `1,5;2,5` is two cells
_NO_SEPARATOR = "\x1f"  # The csv module needs a delimiter even for one column, and text does not use this one.
_SAMPLE_CHARACTERS = 200_000  # This holds the first HEAD_ROWS rows, at up to 2,000 characters each.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")  # not str.splitlines, which also splits at U+2028
_ESCAPED_FORMULA = re.compile(r"'\s*+[-=+@＝＋－＠]")  # the apostrophe that keeps a spreadsheet from running a text
_WELL_QUOTED_TSV = re.compile(r'(?:(?:"(?:[^"]++|"")*+"|(?!")[^\t\r\n]*+)(?:[\t\r\n]|\Z))*+')


def read_delimited(text: str, known: Collection[str]) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    if declared := re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text):  # Excel's own way to name the separator
        separator, text = declared[1], text[declared.end() :]
    elif (first := _LINE.match(text)) and first[0].strip() in known:  # one column, whatever commas its cells hold
        separator = _NO_SEPARATOR
    else:
        separator = _find_separator(text[:_SAMPLE_CHARACTERS])
    rows = _rows(text, separator)
    if _ESCAPED_FORMULA.search(text):
        rows = ([cell[1:] if _ESCAPED_FORMULA.match(cell) else cell for cell in row] for row in rows)
    grid = grid_of_rows(rows, known, all_text=True)
    return replace(grid, decimal_point=separator == ",")


def _find_separator(sample: str) -> str:
    """The separator that splits the most rows, and splits them into the same number of cells."""

    def fit(separator: str) -> float:
        rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in islice((row for row in rows if any(map(str.strip, row))), HEAD_ROWS)]
        split = Counter(width for width in widths if width > 1)
        if not split:
            return 0
        agreeing = max(split.values())
        if widths[0] == 1 and (agreeing < 2 or agreeing < 0.8 * (len(widths) - widths.index(max(widths)))):
            return 0  # one column of text with some commas in it, not a title above a table
        return (split.total() + agreeing) / len(widths) / (1 if _quotes_fit(sample, separator) else 3)

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    return max(fits, key=fits.__getitem__) if any(fits.values()) else _NO_SEPARATOR


def _quotes_fit(sample: str, separator: str) -> bool:
    """In `"a; b","c; d"` a closing quote is followed by a comma, so the semicolons are no separators."""
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        list(islice(rows, HEAD_ROWS))
    except csv.Error as error:
        return "expected after" not in str(error)  # the sample may end within a cell
    return True


def _is_unquoted(tsv: str) -> bool:
    """Databases write TSV with no quoting: each line is a row, and a cell may start with a quote that it keeps."""
    if '"' not in tsv or _WELL_QUOTED_TSV.fullmatch(tsv):
        return False
    return len({line[0].count("\t") for line in _LINE.finditer(tsv.strip("\r\n"))}) == 1


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    # In `a, "b, c"` the space belongs to the separator, or the quotes would not count.
    spaced = re.match(rf"[^\r\n]*{re.escape(separator)} ", text) is not None
    unquoted = separator == "\t" and not spaced and _is_unquoted(text)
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
