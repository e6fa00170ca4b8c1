import random

import pytest
from hypothesis import given, strategies as st

import solvi_engine as sv
from solvi_engine.core.quotes import Cited, find_quote

TEXT = "😀 The  “Buyer”\u00a0can’t cancel —\r\n ever. It is unlawful to pay in 15 days or 2.5 weeks."
LABELS, RANKING = sv.Answer.labels(["a", "b", 3]), sv.Answer.ranking(["a", "b", "c"])


def test_a_quote_is_found_with_offsets_into_the_original():
    quote = find_quote(TEXT, 'The "Buyer" can\'t cancel - ever.')
    assert quote.text == TEXT[quote.start : quote.end] == "The  “Buyer”\u00a0can’t cancel —\r\n ever."


@pytest.mark.parametrize("quote", ["", " ", "the Buyer", "can cancel", "lawful", "5 days", "5 weeks", "or 2", ".*"])
def test_anything_else_is_not(quote):
    assert find_quote(TEXT, quote) is None


@given(st.lists(st.sampled_from(["it’s", "“a”", "b–c", "d"]), min_size=1), st.sampled_from([" ", "\u00a0", "\n \t"]))
def test_typed_and_plain_forms_find_each_other(words, space):
    typed, plain = space.join(words), " ".join(words).translate(str.maketrans("’“”–", '\'""-'))
    assert find_quote(f"x {typed} y", plain).text == typed and find_quote(f"x {plain} y", typed).text == plain


@pytest.mark.parametrize(
    ("answer", "value", "written", "parts"),
    [
        (LABELS, {3, "A"}, "a; 3", ("a", 3)),
        (LABELS, [], "none", ()),
        (RANKING, "c>a > B", "c > a > b", ("c", "a", "b")),
        (sv.Answer.range(), (-3, 2.5), "-3 to 2.5", (-3, 2.5)),
        (sv.Answer.range(0, 9), "3-5", "3 to 5", (3, 5)),
        (sv.Answer.span(), ["one", "two"], "one […] two", ("one", "two")),
        (RANKING, "Not Stated", "not stated", ()),
        (sv.Answer.yes_no().or_not_stated(), True, "yes", ("yes",)),
    ],
)
def test_each_kind_has_one_written_form(answer, value, written, parts):
    assert (answer.require(value), answer.require(written), answer.parts(written)) == (written, written, parts)


@pytest.mark.parametrize(
    ("answer", "value"),
    [(LABELS, ["z"]), (RANKING, ["a", "b"]), (RANKING, "a > a > b"), (sv.Answer.span(), " "), (sv.Answer.span(), 3)]
    + [(sv.Answer.range(0, 9), value) for value in ((5, 3), (1, 10), "nan", "x", (1, 2, 3))],
)
def test_what_does_not_fit_is_refused_with_what_would(answer, value):
    with pytest.raises(sv.SolviError, match="Give "):
        answer.require(value)


def test_quotes_agree_where_they_overlap():
    span = sv.Answer.span()
    assert span.agrees("It ends on thirty days’ notice", "x y […] on thirty days' notice in writing")
    assert not span.agrees("It ends today", "It starts today") and not span.agrees(
        "not stated", "It is not stated here"
    )


@pytest.mark.parametrize("answer", [sv.Answer.span(), sv.Answer.yes_no()])
def test_an_answer_whose_evidence_fails_is_never_given_alone(answer, workspace):
    catalog = sv.Catalog()

    @catalog.rule("q")
    def model(text):
        said = "can't cancel"
        return said if answer.kind == "span" else Cited("no", said)

    system = sv.System(catalog, [sv.Question("q", "?", answer)], storage=workspace)
    good, bad = system.ask_many([{"text": TEXT}, {"text": "The Buyer can cancel."}])
    assert (good.by, TEXT[good.quote.start : good.quote.end]) == ("s1", "can’t cancel")
    assert (bad.by, bad.answer, bad["q"].cause) == ("human", None, "quote")
    assert workspace.replay().ok


def test_sets_of_labels_are_learned_under_a_promise(workspace):
    draw = random.Random(0)
    cases = [{"x": draw.random(), "y": draw.random()} for _ in range(900)]
    examples = [(case, [name for name in "xy" if case[name] > 0.5]) for case in cases]
    sv.build(sv.Question("high", "?", sv.Answer.labels(["x", "y"])), examples, max_risk=0.05, storage=workspace)
    with sv.Workspace(workspace.folder) as later:
        decisions = later.system("high").ask_many([{"x": 0.9, "y": 0.8}, {"x": 0.1, "y": 0.2}])
        assert [decision.answer for decision in decisions] == ["x; y", "none"] and later.replay().ok
