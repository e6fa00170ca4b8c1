"""Whatever comes in, our parsers give a value that reads back the same, or one of our errors."""

import re
from contextlib import suppress

import pytest
from hypothesis import example, given, settings, strategies as st

import solvi_engine as sv
from solvi_engine.core.conditions import OPERATORS
from solvi_engine.core.quotes import find_quote, folded, splits_word
from solvi_engine.errors import DefinitionError
from solvi_engine.tables.values import read_date, read_number, read_text

QUESTION = sv.Question("route", "Who?", sv.Answer.choice(["pay", "refuse"]))
ODD = [None, True, 1, -1.5, float("nan"), 10**400, "", "a", "1,000", "1e999", "01/02/2024", "2024-01-02", [], [1, "a"]]


def made_of(*pieces, most=10):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@settings(max_examples=300)
@given(made_of(*"019.,-e% $(", "000", "999", "٣", "EUR", most=6))
def test_numbers(text):
    with suppress(sv.SolviError):
        number = read_number(text, ",")
        assert read_number(read_text(number), ".") == number


@given(made_of("2024-03-15", "15.03.24", "31 Dec 9999", "0001-01-01", most=1), made_of(" 23:59", ":60", "pm", "+23:59"))
def test_dates(day, time):
    with suppress(sv.SolviError):
        moment = read_date(day + time)
        assert read_date(read_text(moment)) == moment


@settings(max_examples=300)
@given(made_of("a", "ab", "1", ".", " ", "\n ", "–", "-", most=14), made_of("a", "ab", "1", ".", " ", "-", most=3))
@example(source=" ab a\u2003\n–1 ", quote="a -")
def test_a_quote_is_found_at_its_first_whole_place(source, quote):
    pattern = r"\s+".join(map(re.escape, quote.split()))
    places = [match.span(1) for match in re.finditer(f"(?=({pattern}))", source.replace("–", "-")) if pattern]
    whole = [place for place in places if not any(splits_word(source, end) for end in place)]
    found = find_quote(source, quote)
    assert (found and (found.start, found.end)) == next(iter(whole), None)
    assert found is None or folded(found.text) == folded(quote)


def test_a_quote_in_a_source_that_nearly_says_it_everywhere():
    assert find_quote("a " * 500_000 + "b", "a " * 100_000 + "b").start == 800_000


@pytest.mark.parametrize("op", OPERATORS)
def test_a_condition_is_refused_or_decides_every_case(op):
    routes = set()
    for value in ODD:
        with suppress(DefinitionError):
            row = {"when": [{"column": "a", "op": op, "value": value}], "then": "pay"}
            system = sv.System(None, [QUESTION], conditions=[row])
            routes |= {system.ask({"a": cell}).by for cell in ODD}
    assert routes == {"check", "human"}
