from datetime import date, datetime

import leave
import pytest

import solvi_engine as sv

QUESTION = sv.Question("route", "What now?", sv.Answer.choice(["pay", "manager", "refuse"]))


def row(column, op, value=None, then="refuse"):
    return {"when": [{"column": column, "op": op, "value": value}], "then": then}


def system(*rows):
    catalog = sv.Catalog()
    catalog.rule("route")(lambda: "pay")
    return sv.System(catalog, [QUESTION], conditions=rows)


@pytest.mark.parametrize(
    ("op", "value", "matching", "others"),
    [
        ("eq", "Gold", ["gold", " GOLD "], ["golden"]),
        ("eq", 42, ["42", 42.0, "42.00"], [43]),
        ("eq", "00123", ["00123"], [123]),
        ("eq", True, [True, "TRUE"], [False]),
        ("neq", "a", ["b"], ["A"]),
        ("gt", "1000", [1001, "1,000.50", "2000"], [1000, "999"]),
        ("gte", 10, [10], [9.99]),
        ("lt", "2026-03-01", [date(2026, 2, 28), "2026-01-05"], [datetime(2026, 3, 1, 9)]),
        ("lte", 0, [0, -1], [1]),
        ("in", ["de", "fr"], ["DE"], ["nl"]),
        ("not_in", [1, 2], [3], ["2"]),
        ("contains", "my lawyer", ["Calling My  Lawyer now"], ["hello"]),
        ("not_contains", "order", ["hello"], ["Order 5"]),
        ("blank", None, [None, " ", float("nan")], ["x", 0]),
        ("not_blank", None, [0], [""]),
    ],
)
def test_each_operator(op, value, matching, others):
    decisions = system(row("x", op, value)).ask_many({"x": x} for x in matching + others)
    assert [decision.answer for decision in decisions] == ["refuse"] * len(matching) + ["pay"] * len(others)


def test_the_first_match_wins_and_is_named():
    table = system(row("amount", "gt", 1000, None), row("amount", "gt", 100, "manager"))
    high, middle, low = table.ask_many({"amount": amount} for amount in (5000, 500, 5))
    assert [(d.answer, d.by) for d in (high, middle, low)] == [(None, "human"), ("manager", "check"), ("pay", "s1")]
    assert middle.why == "Condition 2 forces this answer: amount is more than 100."
    assert [d.checks[0] for d in (middle, low)] == [("conditions", "failed", True), ("conditions", "passed", True)]


@pytest.mark.parametrize("case", [{}, {"amount": None}, {"amount": "a lot"}, {"amount": "1,000"}])
def test_a_condition_that_cannot_be_tested_goes_to_a_person(case):
    decision = system(row("amount", "gt", 100)).ask(case)
    assert (decision.by, decision.checks[0].status) == ("human", "error")


def test_a_clause_that_is_false_settles_its_row_even_if_another_is_blank():
    both = sv.Condition((sv.Clause("amount", "gt", 100), sv.Clause("amount", "not_blank")), "refuse")
    assert [system(both).ask({"amount": amount}).answer for amount in (None, 500)] == ["pay", "refuse"]


def test_conditions_read_facts_and_cannot_overrule_a_hard_check():
    rules = leave.system(conditions=[row("days", "gt", 7, "needs_manager")])
    assert rules.ask(leave.case()).answer == "needs_manager"
    assert rules.ask(leave.case(balance=0))["approve"].cause == "conflict"


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (row("x", "gt", "soon"), "is not a date"),
        (row("x", "above", 1), "above"),
        (row("x", "in", "a"), "takes a list"),
        (row("x", "eq"), "takes one value"),
        (row("x", "eq", " "), "is blank"),
        (row("x", "eq", 1, "refuze"), "Did you mean “refuse”"),
        ({"when": []}, "nothing to test"),
        (row("x", "eq", 1) | {"question": "rout"}, "Did you mean “route”"),
    ],
)
def test_a_faulty_row_is_refused_with_its_number(bad, message):
    with pytest.raises(sv.SolviError, match=f"Condition 2.*{message}"):
        system(row("x", "blank"), bad)


def test_a_table_alone_is_a_system_that_survives_a_restart(tmp_path):
    with sv.Workspace(tmp_path) as workspace:
        sv.System(None, [QUESTION], name="t", storage=workspace, conditions=[row("x", "gt", 1)]).ask({"x": 0})
    with sv.Workspace(tmp_path) as workspace:
        assert workspace.system("t").ask({"x": 2}).answer == "refuse"
        assert (workspace.replay().ok, len(workspace.versions.of("t"))) == (True, 1)
