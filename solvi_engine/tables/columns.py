"""What a column is, and the values that it holds once read."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

Kind = Literal["number", "category", "text", "date", "id"]
DecimalMark = Literal[".", ","]
Value = str | int | float | date | None  # None is a blank; `date` includes `datetime`


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind
    decimal: DecimalMark | None = None  # how this column's numbers were written, where the values showed it
    day_first: bool | None = None  # likewise for dates such as 13/02/2026
    currency: str | None = None  # the codes that its amounts may be in, such as "JPY CNY", where the values showed it
