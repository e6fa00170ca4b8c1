"""The words that belong to one number, and what has been found in them."""

from msgspec import Struct

from solvi_engine.charts.text.numbers import Number
from solvi_engine.charts.text.phrases import Phrase
from solvi_engine.charts.text.words import Words


class NumberClause(Struct):
    number: Number
    earlier: list[Words] = []  # the parts between the last number's clause and this one
    lead: Words = ()  # its own words before the number
    tail: Words = ()  # and after it
    joint: str = ""  # the word or mark that opens it
    attached: bool = False  # it adds to the last number's clause, as in "rose 3% to $4m"
    verbs: Words = ()
    borrowed: bool = False  # its verb is that of an earlier part: "Leeds fell most, at 3%"
    link: str = ""  # the preposition or mark just before the number
    noun: str = ""  # what is counted
    per: str = ""  # as in "a month"
    points_back: bool = False  # its subject is a pronoun
    phrases: list[Phrase] = []
    doubt: str = ""

    def has(self, role: str) -> bool:
        return role in [each.role for each in self.phrases]
