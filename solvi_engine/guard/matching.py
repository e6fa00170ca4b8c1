"""Finds a value in a text as people type it, and never as a part of a longer number or id."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from solvi_engine.tables.columns import DecimalMark
from solvi_engine.tables.dates import date_readings
from solvi_engine.tables.numerals import Number, number_readings

_UNSPACED = r"\u0e00-\u0eff\u2e80-\ud7ff"  # scripts that join words without a space
_WORD = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u00ad\u200b-\u200d\u2060])"
_JOINED_BEFORE = re.compile(rf"(?:{_WORD}[-–./@+'\\]?|\d[,:])\Z")
_JOINED_AFTER = re.compile(rf"[-–./@+\\]?{_WORD}|(?<=\d)[,:']\d")
_GROUP_BEFORE = re.compile(r"(?<![\w.,:/-])(?=[a-z]{0,4}\d)[a-z\d]{1,5} \Z")
_GROUP_AFTER = re.compile(r" \d{1,5}(?!\w|[.,:/-]\d)")
_DIGITS = re.compile(r"(?=\d)(?:(?<![\w.,])[1-9]\d{0,2}(?: \d{3}(?!\d))+|\d+)(?:[.,'٫٬]\d+)*")
_GLUE = rf"[^\s,;:!?\"'`*=~|<>()\[\]{{}}“”„«»—…，：；！？（）{_UNSPACED}]"
_GLUED_BEFORE = re.compile(rf"(?:\d:)?{_GLUE}*\Z")
_GLUED_AFTER = re.compile(rf"{_GLUE}*(?::\d)?")
_PER_PERIOD = re.compile(r"(?:/(?:day|night|week|month|mo|year))?\.*\Z")
_SCALE = re.compile(r" (?:k|m|bn|hundred|thousand|grand|million|billion|cents?|pence|percent|%)(?!\w)")
_MONEY_AFTER = re.compile(r" (?:[$€£¥]|(?:usd|eur|gbp|chf|dollar|euro|pound)s?\b)")
_MONEY_BEFORE = re.compile(r"(?:[$€£¥]|\b(?:usd|eur|gbp|chf)) \Z")
_SHOWS_MARK = re.compile(r"[.,]\d\d\Z|[.,]\d{3}[.,]")
_IBAN = re.compile(r"[a-z]{2}\d\d[a-z\d]{11,30}", re.ASCII)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DATE = re.compile(
    r"\b(?:\d{1,4}[-./]\d\d?[-./]\d{1,4}|\d\d?(?:st|nd|rd|th|\.)? [a-z]{3,9}\.?,? \d{4}"
    r"|[a-z]{3,9}\.? \d\d?(?:st|nd|rd|th)?,? \d{4})\b"
)
_REACH = 24  # characters beside a match that can show it to be a part of something
_LONG_ID = 8  # characters from which an id may be typed in groups


class Span(NamedTuple):
    start: int
    end: int
    doubt: str | None = None  # why this may not be the value


class Numeral(NamedTuple):
    start: int
    end: int
    readings: dict[DecimalMark, Number]
    money: bool  # it has a currency
    tagged: bool  # it follows a #
    doubt: str | None


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        character = chr(code)
        lower = character.lower()
        if character.isspace() and not character.isascii():
            return self.setdefault(code, " ")
        # A look-alike such as the Kelvin sign lowers to a plain letter, and must not pass for it.
        return self.setdefault(code, lower if len(lower) == 1 and lower.upper() == character else character)


_FOLDING = _Folding({ord("’"): "'", ord("‑"): "-"})


def fold(text: str) -> str:
    """In lower case with plain spaces, and of the same length, so that a place in one is a place in the other."""
    return text.lower() if text.isascii() else text.translate(_FOLDING)


def spelling(text: str) -> str:
    """Equal for texts that match each other."""
    words = fold(text).split()
    return squeezed if _is_id(squeezed := "".join(words)) else " ".join(words)


def _is_id(text: str) -> bool:
    """Long, and at least half digits."""
    return (
        len(text) >= _LONG_ID and text.isalnum() and 2 * len(text.encode().translate(None, b"0123456789")) <= len(text)
    )


class Numerals(dict[str, list[Numeral]]):
    """The numbers in each text, read once for all the values of a call."""

    def __init__(self, decimal: DecimalMark | None) -> None:
        self.decimal = decimal

    def __missing__(self, text: str) -> list[Numeral]:
        return self.setdefault(text, list(_numerals(text)))


class Sought:
    """One value, ready to be looked for in many texts. With `tag`, a number may follow a #."""

    def __init__(self, value: object, numerals: Numerals, exact: bool, tag: bool) -> None:
        self.value, self.numerals = value, numerals
        self.is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
        self._exact, self._tag = exact, tag
        self._found: dict[str, list[Span]] = {}
        if self.is_number:
            self._number = Decimal(str(value))
            self._clue = "".join(map(str, self._number.as_tuple().digits)).strip("0").encode()
        else:
            self.text = str(value) if exact else spelling(str(value))
            self.is_id = not exact and " " not in self.text and _is_id(self.text)
            self._first = self.text[:1] if self.is_id else self.text.partition(" ")[0]
            dated = not exact and (isinstance(value, date) or _ISO_DAY.fullmatch(self.text))
            self._day = date_readings(str(value)).get(True) if dated else None

    def spans(self, text: str) -> list[Span]:
        if spans := self._found.get(text) or self._search(text):
            self._found[text] = spans
        return spans

    def _search(self, text: str) -> list[Span]:
        if self.is_number:
            if text.isascii() and self._clue not in text.encode().translate(None, b" .,'"):
                return []
            return self._as_number(text)
        folded = fold(text)
        if self._exact:
            found = [Span(at, at + len(self.text)) for at in _places(self.text, text)]
        elif self._day:
            found = self._as_date(folded)
        elif self.text in folded.replace(" ", "") if self.is_id else self._first in folded:
            found = [span for at in _places(self._first, folded) if (span := self._typed_at(folded, at))]
        else:
            return []
        return [span for span in found if self._stands_alone(folded, span)]

    def _typed_at(self, folded: str, start: int) -> Span | None:
        if folded.startswith(self.text, start):
            return Span(start, start + len(self.text))
        if self.is_id:
            if not folded[start : start + 2 * len(self.text)].replace(" ", "").startswith(self.text):
                return None
            end = start + len(self.text)
            while missing := len(self.text) - (end - start - folded.count(" ", start, end)):
                end += missing
            return Span(start, end)
        end = start
        for word in self.text.split(" "):
            at = folded.find(word, end, end + len(word) + _REACH)
            if at < 0 or (end > start and not folded[end:at].isspace()):
                return None
            end = at + len(word)
        return Span(start, end)

    def _stands_alone(self, folded: str, span: Span) -> bool:
        start, end, _ = span
        before = _JOINED_BEFORE.search(folded, max(0, start - 2), start)
        if (before and (before[0][-1] not in ",:" or folded[start].isdigit())) or _JOINED_AFTER.match(folded, end):
            return False
        groups = folded[start:end].split() or [""]
        goes_on = (_is_group(groups[0]) and _GROUP_BEFORE.search(folded, max(0, start - 7), start)) or (
            _is_group(groups[-1]) and _GROUP_AFTER.match(folded, end)
        )
        return not goes_on or _is_whole_iban(self.text)

    def _as_number(self, text: str) -> list[Span]:
        spans, found, decimal = [], self.numerals[text], self.numerals.decimal
        shown = None
        for start, end, readings, _, tagged, doubt in found:
            marks = [mark for mark, reading in readings.items() if Decimal(str(reading)) == self._number]
            if not marks or (tagged and not self._tag):
                continue
            if len(marks) < len(readings):
                if decimal and decimal not in marks:
                    continue
                shown = _marks_shown(text, found) if shown is None else shown
                if not decimal and shown != set(marks):
                    doubt = f"“{text[start:end]}” can be read as {readings['.']} or as {readings[',']}"
            spans.append(Span(start, end, doubt))
        return spans

    def _as_date(self, folded: str) -> list[Span]:
        spans = [Span(at, at + len(self.text)) for at in _places(self.text, folded)]
        for match in () if spans else _DATE.finditer(folded):
            if self._day in (days := set(date_readings(match[0]).values())):
                spans.append(Span(*match.span(), f"“{match[0]}” can be read as two dates" if len(days) > 1 else None))
        return spans


def _numerals(text: str) -> Iterator[Numeral]:
    """Each number that stands by itself. What is glued to the digits goes to the number reader with them."""
    folded = fold(text)
    for digits in _DIGITS.finditer(folded):
        start, end = digits.span()
        if end - start > _LONG_ID and folded[start - 1 : start].isalpha() and digits[0].isdigit():
            continue  # an account number
        before = _GLUED_BEFORE.search(folded[max(0, start - _REACH) : start].rpartition(" ")[2])
        after = _GLUED_AFTER.match(folded, end, end + _REACH)
        assert before and after
        tagged = before[0].endswith("#")
        start -= 0 if tagged else len(before[0])
        end += len(after[0] and _PER_PERIOD.sub("", after[0]))
        padded = digits[0][0] == "0" and digits[0][1:2].isdigit() and not before[0].endswith((".", ","))
        if padded or not (readings := number_readings(text[start:end])):
            continue
        near = max(0, start - 7)
        money = bool(
            text[start:end].replace(digits[0], "").strip("-+.%")
            or _MONEY_AFTER.match(folded, end)
            or _MONEY_BEFORE.search(folded, near, start)
        )
        doubt = None
        if (start == digits.start() and _GROUP_BEFORE.search(folded, near, start)) or (
            end == digits.end() and _GROUP_AFTER.match(folded, end)
        ):
            if not money:  # a group of a card, phone or account number
                continue
            doubt = f"“{text[start:end]}” may be a part of a longer number"
        if scale := _SCALE.match(folded, end):
            doubt = f"“{text[start : scale.end()]}” may be another amount"
        yield Numeral(start, end, readings, money, tagged, doubt)


def _marks_shown(text: str, found: list[Numeral]) -> set[DecimalMark]:
    """The decimal marks that the text's other amounts leave no doubt about."""
    clear = (each for each in found if len(each.readings) == 1 and each.money)
    typed = ((each, _DIGITS.search(text, each.start)) for each in clear)
    return {mark for each, digits in typed if digits and _SHOWS_MARK.search(digits[0]) for mark in each.readings}


def _places(part: str, text: str) -> Iterator[int]:
    at = text.find(part) if part else -1
    while at >= 0:
        yield at
        at = text.find(part, at + 1)


def _is_group(word: str) -> bool:
    return len(word) <= 5 and word.isalnum() and not word.isalpha()


def _is_whole_iban(text: str) -> bool:
    return bool(_IBAN.fullmatch(text)) and int("".join(str(int(c, 36)) for c in text[4:] + text[:4])) % 97 == 1
