"""What a proposer writes, and how its numbers are said."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field

Scale = Literal["", "thousand", "million", "billion", "trillion"]
POWERS: dict[Scale, int] = {"": 0, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SHORT = {"thousand": "k", "million": "M", "billion": "bn", "trillion": "tn"}
CURRENCIES = ("$", "€", "£", "¥", "₹")
MOST_POINTS, MOST_SERIES = 60, 6
Words = Annotated[str, Field(max_length=120)]


class Point(BaseModel):
    label: Words
    value: Decimal = Field(max_digits=30)
    quote: str = Field(default="", max_length=2_000)  # if given, the number must stand in this passage


class Series(BaseModel):
    name: Words = ""
    points: list[Point] = Field(max_length=MOST_POINTS)


class ChartSpec(BaseModel):
    kind: Literal["bar", "line", "pie"] = "bar"
    title: Words = ""
    unit: Words = ""
    scale: Scale = ""
    series: list[Series] = Field(max_length=MOST_SERIES)

    def said(self, value: Decimal, *, short: bool = False) -> str:
        """`short` abbreviates the scale and leaves out a unit that is a word; the chart's caption has both."""
        sign, digits = "−" * (value < 0), f"{abs(value):,f}"
        number = f"{sign}{self.unit}{digits}" if self.unit in CURRENCIES else sign + digits + "%" * (self.unit == "%")
        word = "" if self.unit in (*CURRENCIES, "%") else self.unit
        if short:
            return number + _SHORT.get(self.scale, "") * bool(value)
        return " ".join(filter(None, (number, self.scale, word)))
