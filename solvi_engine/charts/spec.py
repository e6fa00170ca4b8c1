"""The specification of a chart, which a proposer writes, and the formatting of its numbers."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field

Scale = Literal["", "thousand", "lakh", "million", "crore", "billion", "trillion"]
POWERS: dict[Scale, int] = {"": 0, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_SHORT = {"thousand": "k", "million": "M", "billion": "bn", "trillion": "tn", "lakh": " lakh", "crore": " cr"}
CURRENCIES = ("$", "€", "£", "¥", "₹")
# These limits keep a chart readable. There is one dash pattern for each of the six series.
MOST_POINTS, MOST_SERIES = 60, 6
# Titles, labels and units are short, since they must fit in the drawing.
Words = Annotated[str, Field(max_length=120)]


class Point(BaseModel):
    """One number of a chart.

    Args:
        label: What the number belongs to, in the words of the source.
        value: The number, in the chart's scale.
        quote: Optionally, a passage of the source that must contain the number.
    """

    label: Words
    value: Decimal = Field(max_digits=30)
    quote: str = Field(default="", max_length=2_000)


class Series(BaseModel):
    """One series of a chart.

    Args:
        name: Its name in the source. It may be empty if the chart has one series.
        points: Its points, in order.
    """

    name: Words = ""
    points: list[Point] = Field(max_length=MOST_POINTS)


class ChartSpec(BaseModel):
    """A proposed or verified chart.

    Args:
        kind: "bar", "line" or "pie".
        title: A phrase of the source, optionally followed by "by <word>" or "over time".
        unit: The unit of every value: a currency sign, "%", a word, or nothing.
        scale: The scale of every value, such as "million", or nothing.
        series: The series to draw.
    """

    kind: Literal["bar", "line", "pie"] = "bar"
    title: Words = ""
    unit: Words = ""
    scale: Scale = ""
    series: list[Series] = Field(max_length=MOST_SERIES)

    def said(self, value: Decimal, *, short: bool = False) -> str:
        """Format a value with the chart's unit and scale.

        Args:
            value: A number in the chart's scale.
            short: Whether to abbreviate the scale and leave out a unit that is a word. The caption gives both.
        """
        sign, digits = "−" * (value < 0), f"{abs(value):,f}"
        number = f"{sign}{self.unit}{digits}" if self.unit in CURRENCIES else sign + digits + "%" * (self.unit == "%")
        word = "" if self.unit in (*CURRENCIES, "%") else self.unit
        if short:
            return number + _SHORT.get(self.scale, "") * bool(value)
        return " ".join(filter(None, (number, self.scale, word)))
