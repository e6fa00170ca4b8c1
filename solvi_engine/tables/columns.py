"""What a column is, and the values that it holds once read."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal

from solvi_engine.tables.patterns import on_use

Kind = Literal["number", "category", "text", "date", "id"]
DecimalMark = Literal[".", ","]
Notation = Literal["duration", "epoch", "list"]
Value = str | int | float | date | None  # None is a blank; `date` includes `datetime`
_WORD = on_use(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,2}|[^\s\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]+")


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind
    decimal: DecimalMark | None = None  # how this column's numbers were written, where the values showed it
    day_first: bool | None = None  # likewise for dates such as 13/02/2026
    currency: str | None = None  # the codes that its amounts may be in, such as "JPY CNY", where the values showed it
    notation: Notation | None = None  # its cells are written as `01:30:00`, `1700000000` or `["a", "b"]`


def word_count(text: str) -> int:
    """In scripts that are written without spaces, two characters count as a word."""
    return len(_WORD.findall(text[:500]))


def words_of(name: str) -> str:
    """A column's name in lower case with its words apart: `customerID` is "customer id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
