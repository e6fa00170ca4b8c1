"""Whether a cell looks like the others in its column. This tells a case from a header, a row of units or a footer."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low
from typing import Any

from solvi_engine.tables.columns import word_count, words_of
from solvi_engine.tables.dates import date_readings
from solvi_engine.tables.notations import seconds_of
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.values import marks_missing, read_text

Row = list[Any]  # an empty cell is ""
# Points for a cell: it is like its column, it may be, nothing tells, it is unlike it, or it is a word among values.
LIKE, MAYBE, UNLIKE, WORD = 3, 1, -3, -1_000
_USUAL_NAME = re.compile(
    r"(.* )?(id|key|name|text|message|body|subject|title|description|comment|content|sentence|review|label|class"
    r"|category|type|status|target|date|code|email|url)s?"
)
_YEAR = re.compile(r"(19|20)\d\d")
_NEARLY_NUMBER = re.compile(r"[-+]?inf(?:inity)?|(?:[<>~≈] ?|[a-z.]+ )\d+[.,]\d+", re.IGNORECASE)
_PROMPT = re.compile(r"^(?:please )?(?:describe|explain|enter|say|tell us|write|specify)\b|:$", re.IGNORECASE)
_HASH = re.compile(r"(?=.*\d)[0-9a-fA-F-]{12,}")


def filled(row: Row) -> set[int]:
    return {i for i, cell in enumerate(row) if str(cell).strip()}


def is_value(cell: object) -> bool:
    """A number, a date or a duration: something that seldom names a column."""
    return _sort_of(cell) is not None


def _sort_of(cell: object) -> str | None:
    text = read_text(cell).strip()
    if number_readings(text):
        return "year" if _YEAR.fullmatch(text) else "number"
    if date_readings(text):
        return "date"
    return "number" if ":" in text and seconds_of(text) is not None else None


def _pattern(text: str) -> str | None:
    """What codes of one series share: `INV-2041` and `INV-7` are both `INV-0`."""
    if len(text) > 200 or " " in text:
        return None
    if "@" in text[1:] or "://" in text or _HASH.fullmatch(text):
        return "address or hash"
    return pattern if "0" in (pattern := re.sub(r"\d+", "0", text)) else None


def _is_usual_name(text: str) -> bool:
    return word_count(text) <= 3 and bool(_USUAL_NAME.fullmatch(words_of(text)))


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split("[;|]", text)]


class ColumnSample:
    """Some cells of one column."""

    def __init__(self, cells: Sequence[object]) -> None:
        texts = [text for cell in cells if (text := read_text(cell).strip()[:500])]
        self._counts = Counter(texts)
        texts = [text for text in texts if not marks_missing(text)]
        self._size = len(texts)
        self._sorts = Counter(filter(None, map(_sort_of, texts)))
        self._patterns = Counter(filter(None, map(_pattern, texts)))
        self._lengths = sorted(map(word_count, texts)) or [0]
        self._items = {item for text in texts for item in _items(text)}
        self._words = {word for text in texts for word in text.split()}
        self._questions = sum(text.endswith("?") for text in texts)
        self.has_values = self._sorts.total() > 0.6 * self._size
        self.has_sentences = not self.has_values and median_low(self._lengths) >= 4

    def has(self, cell: object) -> bool:
        return read_text(cell).strip()[:500] in self._counts

    def could_sum_to(self, cell: object) -> bool:
        """Whether the number is at least as large as all of these together."""
        own = min(number_readings(read_text(cell).strip()).values(), default=0)
        numbers = [min(number_readings(text).values(), default=0) for text in self._counts.elements()]
        return self.has_values and sum(number > 0 for number in numbers) > 2 and own >= 0.999 * sum(map(abs, numbers))

    def points(self, cell: object) -> int:
        text = read_text(cell).strip()[:500]
        if not text or not self._size or marks_missing(text):
            return 0
        if self.has_values:
            return self._among_values(text)
        if self._counts[text] > 1:
            return LIKE
        # Among labels such as `order_status`, only a bare `status` is a name.
        if _is_usual_name(text) and (text.isalpha() or not any(map(_is_usual_name, self._counts))):
            return 2 * UNLIKE
        if len(items := _items(text)) > 1 and sum(item in self._items for item in items) > len(items) / 2:
            return LIKE - 1  # a new mix of the column's tags
        if self.has_sentences:
            return self._among_sentences(text)
        if self._patterns[_pattern(text) or ""] > self._size / 2:
            return LIKE
        if text.casefold() in map(str.casefold, self._counts) or (" " in text and self._words.issuperset(text.split())):
            return LIKE - 1
        once = sum(count == 1 for count in self._counts.values())
        is_closed = self._size >= 6 and once <= self._size / 10  # so a new value is unlikely
        is_short = self._size >= 6 and word_count(text) == 1 < self._lengths[0]
        return UNLIKE if is_closed or is_short or (self._patterns.total() == self._size and not _pattern(text)) else 0

    def _among_values(self, text: str) -> int:
        sort = _sort_of(text)
        if sort is None:
            return 0 if self._counts[text] > 1 else UNLIKE if _NEARLY_NUMBER.fullmatch(text) else WORD
        if sort == "year":  # it may be an amount, or name the column
            return LIKE if self._sorts["year"] > self._size / 2 else 0 if self._sorts["year"] else -MAYBE
        return LIKE if self._sorts[sort] or (sort == "number" and self._sorts["year"]) else UNLIKE

    def _among_sentences(self, text: str) -> int:
        length, short = word_count(text), self._lengths[len(self._lengths) // 10]
        if length < min(short, 4):
            return UNLIKE if length == 1 else -2 * MAYBE
        asks = _PROMPT.search(text) or (text.endswith("?") and self._questions < self._size / 5)  # as a survey does
        return 0 if asks or length < (3 if text[-1] in ".!?。" else 5) else MAYBE


class RowSample:
    """Some rows of a table, to hold another row against."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self._columns: dict[int, ColumnSample] = {}

    def column(self, place: int) -> ColumnSample:
        if place not in self._columns:
            self._columns[place] = ColumnSample([row[place] for row in self.rows if place < len(row)])
        return self._columns[place]

    def points(self, row: Row) -> dict[int, int]:
        """For each filled cell, by its place."""
        return {place: self.column(place).points(row[place]) for place in sorted(filled(row))}
