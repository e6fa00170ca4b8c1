"""Fields: numbers, dates and short texts that a document states, and that stay the same however they are written.

Stored models rank the mentions that are found here, so a change to them shows when old decisions are replayed.
"""

import re
import unicodedata
from collections.abc import Iterator
from datetime import date, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from solvi_engine.core.quotes import folded, splits_word
from solvi_engine.tables.columns import DecimalMark
from solvi_engine.tables.dates import date_readings
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.patterns import on_use

Holds = Literal["number", "date", "text"]
FieldValue = int | float | date | str

BESIDE_A_DASH = "beside a dash"  # the usual reading of a number whose sign is in doubt

_GROUPS = r"[ \u00a0\u202f\u2009]"
_DIGITS = on_use(r"\d+(?:[.,'’٫٬．，]\d+)*")
_SPACED = on_use(rf"(?<![\d.,])\d{{1,3}}(?:{_GROUPS}\d{{3}}){{1,5}}(?:[.,]\d+)?(?!\d)")
_MINUS = on_use(r"(?<![\w\-−–])[-−–][$€£¥₹]?$")
_DASH = on_use(r"(?<=[^\W\d])-$|(?<![\w\-−–])[-−–](?:[^\W\d]{1,3}|[$€£¥₹]) ?$")
_UNIT = on_use(r"^([-−–(]?)(?:[^\d\s().,+\-−–]{1,4}\.? ?)?(.*?\d)(?:[.,]-)?(?: ?[^\d\s()\-−–]{1,5})?([-)]?)$")
_MONTH = r"[^\W\d_]{3,12}\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|er|[.º°])?"
_YEAR = r"(?:\d{4}|\d\d)"
_DATES = [
    on_use(rf"(?<!\d)(?=({form})(?!\d))", re.IGNORECASE)  # a look-ahead, so that a false start hides no date
    for form in (
        r"\d{1,4} ?[-/.] ?\d{1,2} ?[-/.] ?\d{1,4}",
        rf"{_DAY}[-/\s]{{0,2}}(?:day\s)?(?:of\s|de\s)?{_MONTH},?[-/\s]{{0,2}}(?:de\s)?{_YEAR}",
        rf"(?<![^\W\d_]){_MONTH}[-/\s]{_DAY}(?:,\s?|[-/\s]){_YEAR}",
        r"\d{4}[-/][a-z]{3}[-/]\d{1,2}",
        r"\d{4} ?[年년] ?\d{1,2} ?[月월] ?\d{1,2} ?[日일]",
        r"(?:19|20)\d{6}",
    )
]
_NUMERIC_DATE = on_use(r"(\d{1,4}) ?[-/.年년] ?(\d{1,2}) ?[-/.月월] ?(\d{1,4}) ?[日일.]?")
# Spaces and punctuation do not tell two texts apart, except for a mark between two digits, or a closing minus.
_IDLE = on_use(r"""[\s;'"()\[\]{}*_]|(?<!\d)(?:[.,:]|-(?=\s*\w))|(?:[.,:]|-(?=\s*\w))(?!\d)""")


class ValueMention(NamedTuple):
    """A place where a document may state a value. One that can be read in several ways has one for each."""

    start: int
    end: int
    value: FieldValue
    reading: str = ""  # the decimal mark, the order of day and month, or the doubtful sign that the value assumes


class Notation(NamedTuple):
    """What a field holds, and how its values are read where that is in doubt, and written."""

    holds: Holds
    decimal: DecimalMark = "."
    day_first: bool = True
    standard: bool = True  # answers are written as 1234.50 and 2024-12-31, and not as the document has them

    @property
    def usual(self) -> str:
        """The reading of a number or a date that has several."""
        return self.decimal if self.holds == "number" else "day first" if self.day_first else "month first"

    def read(self, given: object) -> FieldValue | None:
        """None if it is no such value."""
        if isinstance(given, bool) or not isinstance(given, str | int | float | date):
            return None
        if self.holds == "text":
            return text_key(as_text(given)) or None
        if self.holds == "number" and isinstance(given, int | float):
            return given if abs(given) < 1e30 else None
        found = readings(self.holds, as_text(given))
        return found.get(self.usual, next(iter(found.values()), None))

    def write(self, given: object) -> str | None:
        """A value as an answer. None if it is no such value."""
        return None if (value := self.read(given)) is None else self.worded(value, given)

    def worded(self, value: FieldValue, given: object) -> str:
        """The answer for a `value` that was read from `given`."""
        words = " ".join(as_text(given).split())
        if isinstance(value, str) or (not self.standard and self.read(words) == value):
            return words
        if isinstance(value, date):
            return value.isoformat()
        cents = re.search(r"\d[.,](\d\d?)(?!\d)\D*$", words)
        plain = f"{value:.{len(cents[1])}f}" if cents else str(value)
        return plain if self.read(plain) == value else f"{plain}0"  # 1.234 would be read as 1234 again

    def places(self, answer: object, text: str) -> list[tuple[int, int]]:
        """Every place where the text states this value."""
        if (value := self.read(answer)) is None:
            return []
        if isinstance(value, str):
            return list(_places_of_text(value, text))
        return list(dict.fromkeys(each[:2] for each in mentions(self.holds, text) if each.value == value))


def as_text(given: object) -> str:
    if isinstance(given, datetime):
        return given.date().isoformat()
    return str(int(given) if isinstance(given, float) and given.is_integer() else given)


def text_key(text: str) -> str:
    """What is left of a text without its case, its spaces and its punctuation."""
    return _IDLE.sub("", folded(unicodedata.normalize("NFKC", text)).casefold())


@lru_cache(20_000)
def readings(holds: Holds, text: str) -> dict[str, FieldValue]:
    """What a number or a date means, by the decimal mark or the order assumed. A unit or a time of day is dropped."""
    text = " ".join(unicodedata.normalize("NFKC", text[:100]).split())
    text = text if text.isascii() else re.sub(r"\d", lambda digit: str(int(digit[0])), text)
    if holds == "number":
        return {mark: value for mark, value in number_readings(_UNIT.sub(r"\1\2\3", text)).items() if abs(value) < 1e30}
    text = re.sub(r"(?i)(?<=\d)[º°]|\bday (?=of )", "", text.strip("()[]").replace("İ", "i"))
    text = "/".join(parts.groups()) if (parts := _NUMERIC_DATE.fullmatch(text)) else text
    return {
        "day first" if order else "month first": day.date() if isinstance(day, datetime) else day
        for order, day in date_readings(text).items()
    }


@lru_cache(8)
def mentions(holds: Holds, text: str) -> list[ValueMention]:
    """Every number or every date in a document, in the order of the text."""
    found = []
    if holds == "number":
        spans = {match.span() for pattern in (_DIGITS, _SPACED) for match in pattern.finditer(text)}
    else:
        spans = {match.span(1) for pattern in _DATES for match in pattern.finditer(text)}
    for start, end in sorted(spans):
        values = readings(holds, text[start:end])
        for reading, value in values.items() if len({*values.values()}) > 1 else [("", v) for v in {*values.values()}]:
            mention = ValueMention(start, end, value, reading)
            found += _signed(mention, text) if holds == "number" else [mention]
    return found


def _signed(mention: ValueMention, text: str) -> list[ValueMention]:
    """A minus before a number is its sign, though labels may drop it. Other dashes, and brackets, may be one."""
    start, end, value, reading = mention
    assert isinstance(value, int | float)
    before, after = text[max(start - 8, 0) : start], text[end : end + 2]
    if value and (minus := _MINUS.search(before)):
        return [
            ValueMention(start - len(minus[0]), end, -value, reading),
            mention._replace(reading=f"{reading}without its sign"),
        ]
    if value and before[-1:] == "(" and after[:1] == ")":
        start, end = start - 1, end + 1
    elif value and after.rstrip() == "-":
        end += 1
    elif value and (dash := _DASH.search(before)):
        start -= len(dash[0])
    else:
        return [mention]
    return [
        mention._replace(reading=reading + BESIDE_A_DASH),
        ValueMention(start, end, -value, f"{reading}with a dash as its sign"),
    ]


def _places_of_text(key: str, text: str) -> Iterator[tuple[int, int]]:
    letters, places = _letters(text)
    wanted = "".join(letter for letter in key if letter not in ".,:-")
    at = letters.find(wanted) if wanted else -1
    while at >= 0:
        start, end = places[at], places[at + len(wanted) - 1] + 1
        end += key.endswith("-") and text[end : end + 1] == "-"
        if not (splits_word(text, start) or splits_word(text, end)) and text_key(text[start:end]) == key:
            yield with_brackets(text, start, end)
        at = letters.find(wanted, at + len(wanted))


@lru_cache(4)
def _letters(text: str) -> tuple[str, list[int]]:
    """The characters that always count in a key, and where each comes from."""
    keys = {letter: text_key(letter).strip("-") for letter in set(text)}
    return "".join(map(keys.__getitem__, text)), [at for at, letter in enumerate(text) for _ in keys[letter]]


def with_brackets(text: str, start: int, end: int) -> tuple[int, int]:
    """A text that ends or begins inside a pair of brackets takes the other one in."""
    balance = text.count("(", start, end) - text.count(")", start, end)
    return start - (balance < 0 and text[start - 1 : start] == "("), end + (balance > 0 and text[end : end + 1] == ")")
