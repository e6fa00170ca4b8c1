"""A figure of a text, with all that the words establish about it."""

from decimal import Decimal

from msgspec import Struct

from solvi_engine.charts.text.numbers import Number
from solvi_engine.charts.text.phrases import Phrase
from solvi_engine.charts.text.signs import Sense


class Figure(Struct, eq=False):
    number: Number
    sense: Sense
    sentence: int
    size: Decimal  # signed, with its scale multiplied out
    unit: str  # a currency, % or a unit of measurement, in one spelling
    noun: str  # what it counts, if it has no unit
    per: str
    own: list[Phrase]  # the phrases that may label it
    shared: list[Phrase] = []  # those that it takes over from the words before it
    measure: str = ""  # what it measures, such as "revenue"
    total: bool = False
    itemised: bool = False  # it opens a list of the parts of the figure before it
    doubt: str = ""  # why it cannot be drawn
