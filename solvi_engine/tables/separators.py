"""Finding what parts the cells of a text file, if anything does."""

import csv
import io
import re
from collections import Counter
from itertools import chain, dropwhile, islice

from solvi_engine.tables.columns import word_count
from solvi_engine.tables.header import HEAD_ROWS, is_case
from solvi_engine.tables.layout import SEPARATORS
from solvi_engine.tables.likeness import RowSample

NO_SEPARATOR = SEPARATORS["none"]
_USUAL = "\t;,|"  # in a tie the first wins: `1,5;2,5` is two cells
_SAMPLE_CHARACTERS = 200_000  # This holds the first HEAD_ROWS rows, at up to 2,000 characters each.
_QUOTED_NAMES = re.compile(r'"[^"\r\n]*"(?: "[^"\r\n]*")++[\r\n]')
_BARE_NUMBER = re.compile(r"-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?|NA|\?")


def find_separator(text: str, is_plain: bool) -> str:
    """The separator that splits the most rows, and splits them into the same number of cells."""
    sample = text[:_SAMPLE_CHARACTERS]

    def fit(separator: str) -> float:
        widths = list(map(len, _first_rows(sample, separator)))
        split = Counter(width for width in widths if width > 1)
        if not split or _is_prose(sample, separator, is_plain):
            return 0
        agreeing = max(split.values())
        if widths[0] == 1 and (agreeing < 2 or agreeing < 0.8 * (len(widths) - widths.index(max(widths)))):
            return 0  # one column of text with some commas in it, not a title above a table
        return (split.total() + agreeing) / len(widths) / (1 if _quotes_fit(sample, separator) else 3)

    fits = {separator: fit(separator) for separator in _USUAL}
    best = max(fits, key=fits.__getitem__)
    if _is_spaced_out(sample) and (not fits[best] or not _quotes_fit(sample, best)):
        return " "
    return best if fits[best] else NO_SEPARATOR


def _first_rows(sample: str, separator: str, *, trimmed: bool = True) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=trimmed)
    return list(islice((row for row in rows if any(map(str.strip, row))), HEAD_ROWS))


def _is_prose(sample: str, separator: str, is_plain: bool) -> bool:
    """Whether the lines are texts, and the character is only their punctuation."""
    rows = _first_rows(sample, separator, trimmed=False)
    rows = list(dropwhile(lambda row: len(row) == 1, rows))  # they may be titles
    if not rows or any(cell.lstrip().startswith('"') for row in rows[:2] for cell in row[1:]):
        return False
    width, agreeing = Counter(map(len, rows)).most_common(1)[0]
    could_be_names = all(word_count(cell) <= 3 for cell in rows[0])
    later = [cell for row in rows for cell in row[1:]]
    if separator == "\t" or sum(cell.startswith(" ") for cell in later) < 0.8 * len(later):
        return width == 1 and not could_be_names and is_plain
    if could_be_names and all(len(row) >= len(rows[0]) for row in rows) and not is_case(rows[0], rows[1:]):
        return False
    columns = RowSample(rows)
    return width == 1 or agreeing < 0.8 * len(rows) or (is_plain and _are_clauses(columns, width))


def _are_clauses(sample: RowSample, width: int) -> bool:
    """Whether the pieces are parts of sentences: some are long, and none is a value or a label of one word."""
    columns = [sample.column(place) for place in range(width)]
    is_word = (all(word_count(row[place]) <= 1 for row in sample.rows if place < len(row)) for place in range(width))
    return (
        any(each.has_sentences for each in columns)
        and not any(each.has_values for each in columns)
        and not any(is_word)
    )


def _is_spaced_out(sample: str) -> bool:
    """Whether spaces part the cells, as in R's files and in tables of measurements."""
    rows = [list(filter(None, row)) for row in _first_rows(sample, " ")]
    body = rows[1:-1] or rows[1:]  # the sample may end within a row
    if len(set(map(len, body))) != 1 or len(body[0]) - len(rows[0]) not in (0, 1):
        return False
    if _QUOTED_NAMES.match(sample):
        return True
    cells = list(chain.from_iterable(body))
    numbers = [cell for cell in cells if _BARE_NUMBER.fullmatch(cell)]
    return len(body[0]) > 2 and len(numbers) > len(cells) / 2 and not any(re.match(r"0\d", cell) for cell in numbers)


def _quotes_fit(sample: str, separator: str) -> bool:
    """In `"a; b","c; d"` a closing quote is followed by a comma, so the semicolons are no separators."""
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        list(islice(rows, HEAD_ROWS))
    except csv.Error as error:
        return "expected after" not in str(error)  # the sample may end within a cell
    return True
