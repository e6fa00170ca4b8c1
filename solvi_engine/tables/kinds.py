"""Telling a column's kind from its name and its values."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import chain, takewhile

from solvi_engine.tables.cells import Cells
from solvi_engine.tables.columns import Kind, Notation, word_count, words_of
from solvi_engine.tables.dates import date_readings, serial_date
from solvi_engine.tables.notations import epoch_date, items_of, seconds_of, unlisted
from solvi_engine.tables.numerals import PLAIN_NUMBER, number_readings
from solvi_engine.tables.values import read_text

# These match a name in lower case with its words apart: `customerID` is "customer id".
_ID_NAME = re.compile(r"(.* )?((user|customer|client|order|ticket|case|row)?id|uid|uuid|guid)|id .*")
_SERIAL_NAME = re.compile(r"(.* )?(no|nr|number|ref|reference|key|code|phone|iban|sku)|index|row|column 1|unnamed 0|")
_POSTCODE_NAME = re.compile(r"(.* )?(zip|zip ?code|post ?code|postal code|plz)")
_DATE_NAME = re.compile(r"(.* )?(date|datum|day|dob|opened|closed|created|updated)( at| on)?|date .*|when|timestamp")
_MOMENT_NAME = re.compile(
    r".* (at|on)|(.* )?(date|datetime|timestamp|ts|epoch|unix|utc|created|updated|modified|opened|closed|resolved)"
    r"( .*)?|((start|end|event|create|creation|update|review|order|login|sent|post) )?time( ms)?|when|last (seen|login)"
)
_DURATION_NAME = re.compile(r"\b(duration|elapsed|wait|waiting|spent|runtime|(talk|hold|handle|handling) time)\b")
_TIME_NAME = re.compile(r"\b(time|estimate|age|sla|delay)\b")
_MEASURE_NAME = re.compile(
    r"\b(amount|price|cost|total|sum|value|balance|salary|income|revenue|age|years?|days?|hours?|score|count|qty"
    r"|quantity|size|length|height|width|weight|time|timestamp|x|y)\b"
)
_DIGIT_CODE = re.compile(r"0\d+|\d{16,}|\+\d{10,}|0\d+( \d+)+")
_CODE = re.compile(r"(?=.*[\d@])(?!.*[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{5})(?:\S+|[-+()A-Z\d ]{,40})")
_SECTION = re.compile(r"\d{1,3}(?:\.(?:0|[1-9]\d?))?")
_SURE_DURATION = re.compile(r":\d\d:|^P.*T|\d ?[dhm] ?\d+ ?[hms]|\d ?(?:day|hour|hr|min|sec)")
_LIKELY_DURATION = re.compile(r":\d\d:|^P|\d ?[dhms]")
_LONGEST_LABEL = 80  # A list with a longer item holds quotes or sentences.
_SAMPLE = 500  # This many distinct values show what a column is like, however long it is.
_FEW = 10  # Up to this many distinct values may be a scale or a list of options.


@dataclass(frozen=True)
class Guess:
    kind: Kind
    nearly: Kind | None = None  # most of the values are numbers or dates, but too many are not
    stray: int = 0  # the place of the first that is not


def notation_of(name: str, cells: Cells, asked: Kind | None) -> Notation | None:
    """The notation that the column's cells are written in. `asked` is the kind that the user has set."""
    texts = (cell for cell in cells.distinct if type(cell) is str and cell.startswith(("[", "{")))
    if asked in (None, "category") and (lists := [items for items in map(items_of, texts) if items is not None]):
        return "list" if _are_labels(lists, len(cells.present)) else None
    words, rows = words_of(name), cells.rows_with(cells.present)

    def nearly_all(read: Callable[[str], object]) -> bool:
        def fits(place: int) -> bool:
            return read(read_text(cells.distinct[place]).strip()) is not None

        if not any(map(fits, _sample(cells.present, 50))):
            return False
        strays = cells.rows_with([place for place in cells.present if not fits(place)])
        return strays <= rows / 2 if asked else are_few(strays, rows)

    if (asked == "date" or (asked is None and _MOMENT_NAME.fullmatch(words))) and nearly_all(epoch_date):
        return "epoch"
    if asked is None:
        # `5m` may be metres and `10:05` a time of day; a few that repeat, such as `1 day`, are options.
        sample = [read_text(cells.distinct[place]).strip() for place in _sample(cells.present, 50)]
        sure = _LIKELY_DURATION if _TIME_NAME.search(words) else _SURE_DURATION
        if not (_DURATION_NAME.search(words) or any(map(sure.search, sample))) or len(cells.present) <= min(
            _FEW, 0.7 * rows
        ):
            return None
    return "duration" if asked in (None, "number") and nearly_all(seconds_of) else None


def _are_labels(lists: list[list[str | int]], distinct: int) -> bool:
    """Whether a column's distinct lists hold labels, not quotes, and are more than a `[1]` among its texts."""
    items = list(chain.from_iterable(lists))
    if any(len(str(item)) > _LONGEST_LABEL for item in items):
        return False
    repeat = len(set(items)) <= max(2 * _FEW, len(items) / 2) or max(map(len, lists)) == 1
    return repeat and (str in map(type, items) or len(lists) > distinct / 2)


def are_few(strays: int, rows: int) -> bool:
    return strays <= max(0.1 * rows, min(2, 0.25 * rows))


def detect(name: str, cells: Cells, notation: Notation | None = None) -> Guess:
    """A number or date column may still hold a few strays; reading it will name them."""
    if notation == "list":
        joined = Cells(list(map(unlisted, cells.distinct)), cells.codes)
        return Guess("text" if detect(name, joined).kind == "text" else "category")
    if notation:
        return Guess("date" if notation == "epoch" else "number")
    present = cells.present
    if not present:
        return Guess("category")
    words = words_of(name)
    rows = cells.rows_with(present)
    variety = len(present) / rows
    sample = [read_text(cells.distinct[place]).strip() for place in _sample(present)]
    length = sum(map(word_count, sample)) / len(sample)
    code_share = sum(bool(_CODE.fullmatch(text)) for text in sample) / len(sample)
    code = Guess("id" if variety > 0.5 else "category")

    if _POSTCODE_NAME.fullmatch(words):
        return Guess("category")
    if _ID_NAME.fullmatch(words) and length < 3:
        return code
    if _DATE_NAME.fullmatch(words) and all(date_readings(text) or serial_date(text) for text in sample):
        return Guess("date")  # only the name tells 20240115 and 45306 from numbers
    if _SERIAL_NAME.fullmatch(words) and variety > 0.95 and code_share == 1 and "." not in "".join(sample):
        return code

    nearly: Guess | None = None
    tests: dict[Kind, Callable[[object], bool]] = {"number": _is_number, "date": _is_date}
    for kind, fits in tests.items():
        if not any(fits(cells.distinct[place]) for place in _sample(present, 50)):
            continue
        if kind == "number" and code_share > 0.5 and _has_digit_codes(cells, words):
            return code
        strays = [place for place in present if not fits(cells.distinct[place])]
        if not strays:
            return Guess(_kind_of_numbers(words, cells) if kind == "number" else kind)
        stray_rows, fitting = cells.rows_with(strays), len(present) - len(strays)
        varied = kind == "date" or fitting > _FEW or fitting > 0.7 * rows
        if varied and are_few(stray_rows, rows):
            return Guess(kind)
        if stray_rows < rows / 2:
            nearly = Guess("category", kind, strays[0])

    if variety > 0.5 and code_share >= 0.9 and not nearly:
        return code if variety > 0.9 or any("@" in text or len(text) > 15 for text in sample) else Guess("category")
    is_text = (
        length >= 6
        or (length >= 3 and (variety > 0.5 or len(present) > 200))
        or (length >= 4 and len(present) > _FEW)
        or (len(present) > _FEW and variety > (0.5 if length >= 1.5 else 0.9))
    )
    return Guess("text") if is_text and not nearly else nearly or Guess("category")


def _sample(places: list[int], size: int = _SAMPLE) -> list[int]:
    return places[:: len(places) // size + 1]


def _is_number(value: object) -> bool:
    if isinstance(value, str):
        return bool(PLAIN_NUMBER.fullmatch(value) or number_readings(value))
    return type(value) in (int, float, Decimal)


def _is_date(value: object) -> bool:
    return bool(date_readings(value)) if isinstance(value, str) else isinstance(value, date)


def _has_digit_codes(cells: Cells, words: str) -> bool:
    """Whether reading the digits as numbers would lose something: a leading zero, a plus, or the last of 16 digits."""
    values = [cells.distinct[place] for place in cells.present]
    if float in set(map(type, values)) or (_MEASURE_NAME.search(words) and len(values) > _FEW):
        return False
    texts = [str(value).strip() for value in values]
    return not any("." in text or "," in text for text in texts) and any(map(_DIGIT_CODE.fullmatch, texts))


def _are_sections(words: str, cells: Cells) -> bool:
    """Whether these are section or version numbers: amounts are not written as `1.10` beside `1.9`."""
    written = (cells.distinct[place] for place in cells.present)
    texts = list(takewhile(_SECTION.fullmatch, (cell.strip() if type(cell) is str else "" for cell in written)))
    parts = {text.partition(".")[2] for text in texts}
    counting = "10" in parts and any(len(part) == 1 for part in parts) and not parts & {"50", "75", "95", "99"}
    return counting and len(texts) == len(cells.present) and not _MEASURE_NAME.search(words)


def _kind_of_numbers(words: str, cells: Cells) -> Kind:
    texts = (read_text(cells.distinct[place]).strip() for place in cells.present)
    rows, distinct = cells.rows_with(cells.present), len(cells.present)
    if _are_sections(words, cells):
        return "category"
    if distinct <= _FEW and any(cells.distinct[place].strip()[0].isalpha() for place in cells.markers):
        # In 0/1/NA the word may be an answer of its own.
        digits = [text.removeprefix("-") for text in texts]
        if all(map(str.isdecimal, digits)) and (rows >= 2 * distinct or max(map(len, digits)) == 1):
            return "category"
    elif distinct == rows >= _FEW and not _MEASURE_NAME.search(words):
        serials = list(takewhile(lambda text: text.isdecimal() and len(text) < 20, texts))
        if len(serials) == rows:
            numbers = list(map(int, serials))
            span = max(numbers) - min(numbers) + 1
            running = span == rows or (span <= 1.25 * rows and numbers == sorted(numbers))
            if (running and not 1 < min(numbers) < 100) or (len(serials[0]) >= 9 and len(set(map(len, serials))) == 1):
                return "id"
    return "number"
