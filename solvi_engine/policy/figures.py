"""The numbers and the dates that a sentence states, in digits or in English words."""

import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from solvi_engine.tables.columns import DecimalMark
from solvi_engine.tables.dates import date_readings
from solvi_engine.tables.numerals import number_readings

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL = {word: value for value, word in enumerate(f"{_ONES} seventeen eighteen nineteen".split())}
_SMALL |= {word: 20 + 10 * place for place, word in enumerate(_TENS.split())}
_SCALES = {"hundred": 100, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9, "bn": 10**9}
_COUNTS = {"no": 0, "none": 0, "any": 0, "without": 0, "once": 1, "single": 1, "twice": 2}  # "no earlier refunds"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"\b(?:\d{{4}}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{{4}}|(?:{_DAY} {_MONTH}|{_MONTH} {_DAY}),? \d{{4}})\b", re.IGNORECASE
)
_SMALL_WORD, _SCALE_WORD = "|".join(_SMALL), "|".join(_SCALES)
_BELOW_100 = rf"(?:(?:{_TENS.replace(' ', '|')})[- ](?:{'|'.join(_ONES.split()[1:10])})|{_SMALL_WORD})\b"
_NUMBER = re.compile(
    r"(?:(?P<minus>(?<![^\s(])[-−]|\bminus )?[$€£]?(?<![\d.,:])"
    r"(?P<digits>\d{1,3}(?:[ '’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*)(?![.,:]?\d)"
    rf"(?P<scale>(?: ?(?:{_SCALE_WORD})\b)*)"
    rf"|\b(?P<words>(?:a(?= (?:{_SCALE_WORD})\b)|{_BELOW_100})(?: (?:{_SCALE_WORD})\b(?:(?: and)? {_BELOW_100})?)*)"
    rf"|\b(?P<count>{'|'.join(_COUNTS)})\b(?! (?:more|less|fewer|later|earlier|longer) than))"
    r"(?P<percent> ?(?:%|per ?cent\b))?",
    re.IGNORECASE,
)


class StatedNumber(NamedTuple):
    value: float
    before: str  # the sentence up to it
    after: str


def numbers_in(sentence: str, decimal: DecimalMark | None = None) -> Iterator[StatedNumber]:
    """The digits of dates and times are none. "1,000" is a thousand, unless the `decimal` mark is a comma."""
    text = _DATE.sub("", sentence)
    for found in _NUMBER.finditer(text):
        for value in _values(found, decimal or "."):
            for each in (value, value / 100) if found["percent"] else (value,):
                yield StatedNumber(round(each, 9), text[: found.start()], text[found.end() :])


def dates_in(sentence: str, day_first: bool | None = None) -> Iterator[date]:
    """One that can be read in two ways counts only if `day_first` settles it."""
    for found in _DATE.finditer(sentence):
        readings = date_readings(re.sub(r"(?<=\d)(?:st|nd|rd|th)", "", found[0]))
        days = {day for order, day in readings.items() if day_first in (None, order)} or set(readings.values())
        yield from days if len(days) == 1 else ()


def _values(found: re.Match[str], decimal: DecimalMark) -> list[float]:
    if found["count"]:
        return [_COUNTS[found["count"].casefold()]] if found["count"].isascii() else []
    if found["words"]:
        return [_scaled(0, found["words"])]
    if not (readings := number_readings(found["digits"])):  # a list without spaces: "5,10,15"
        return [float(part) for part in found["digits"].split(",") if part.isdigit()]
    value = readings.get(decimal, next(iter(readings.values())))
    return [_scaled(-value if found["minus"] else value, found["scale"])]


def _scaled(group: float, words: str) -> float:
    """The number that begins with `group` and goes on in `words`."""
    total = 0.0
    for word in re.findall(r"\w+", words.casefold()):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group += _SMALL.get(word, word == "a")
    return total + group
