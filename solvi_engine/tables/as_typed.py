"""Giving cells back as they were typed, although decisions store the values that were read from them."""

import re
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Self

from solvi_engine.tables.values import read_text

# Digits with separators, and perhaps a currency sign. A cell with a percent sign, an exponent or a leading zero is no
# amount. Nor is `2024.0050`, a year with a serial number: amounts of that size are not padded beyond the cents.
_AMOUNT = re.compile(r"(?!0\d|\d{4,}\.\d{2,}0$)[-+]?(?P<before>[$€£¥] ?)?-?\d(?:[\d., \xa0']*\d)?(?P<after> ?[$€£¥])?")


class TypedNumber(float):
    """A number that prints as it was typed, such as `1,200.50`, and that a spreadsheet can still add up."""

    text: str

    def __new__(cls, value: float, text: str = "") -> Self:
        number = super().__new__(cls, value)
        number.text = text
        return number

    def __repr__(self) -> str:
        return self.text

    @property
    def excel_format(self) -> str:
        """The number format that shows the same digits and currency sign, with the reader's own separators."""
        signs = _AMOUNT.fullmatch(self.text.strip())
        assert signs
        groups = re.findall(r"\d+", self.text)
        decimals = max(len("".join(groups)) - len(str(abs(int(self)))), 0)
        digits = ("#,##0" if len(groups) > 1 + bool(decimals) else "0") + ("." + "0" * decimals if decimals else "")
        before, after = (f'"{sign}"' if sign else "" for sign in signs.group("before", "after"))
        return before + digits + after


def spelling(cell: object, value: object) -> str | None:
    """The cell's text, if that is not how the value that was read from it prints."""
    if type(cell) is type(value) and cell == value:
        return None
    text = str(cell) if isinstance(cell, Decimal) else read_text(cell)
    return None if text == read_text(value) else text


def as_typed(values: Sequence[Any], spellings: Sequence[str | None]) -> list[Any]:
    """One column for a download. Amounts stay numbers. One code among them, such as `12E3`, makes all of it text."""
    if spellings.count(None) == len(values):
        return list(values)
    pairs = list(zip(values, spellings, strict=True))
    respelled = {text: value for value, text in pairs if text is not None}
    if any(isinstance(value, int | float | date) and not _is_amount(value, text) for text, value in respelled.items()):
        return [text if text is not None or value is None else read_text(value) for value, text in pairs]
    cells = {text: TypedNumber(value, text) if _is_amount(value, text) else text for text, value in respelled.items()}
    return [value if text is None else cells[text] for value, text in pairs]


def _is_amount(value: Any, text: str) -> bool:
    """A float holds 15 digits exactly."""
    return type(value) in (int, float) and abs(value) < 1e15 and bool(_AMOUNT.fullmatch(text.strip()))
