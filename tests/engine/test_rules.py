from datetime import date
from decimal import Decimal

import leave
import numpy as np
import pandas as pd
import pytest

import solvi_engine as sv

YES_NO = sv.Question("ok", "Is it fine?", sv.Answer.yes_no())


def statuses(decision):
    return [tuple(check) for check in decision.checks]


def test_a_rule_answers_from_wired_facts():
    decision = leave.system().ask(leave.case())
    assert (decision.answer, decision.by, decision.facts) == ("approve", "s1", {"days": 8})
    assert statuses(decision) == [("enough_balance", "passed", True), ("enough_notice", "passed", False)]
    assert "enough_notice = True" in decision.why
    assert leave.system().ask(leave.case(today=date(2026, 5, 19))).answer == "needs_manager"


def test_a_failed_hard_check_forces_the_answer_without_being_read_by_the_rule():
    decision = leave.system().ask(leave.case(balance=3))
    assert (decision.answer, decision.by) == ("reject", "check")
    assert statuses(decision) == [("enough_balance", "failed", True), ("enough_notice", "skipped", False)]
    assert "balance = 3, days = 8" in decision.why


@pytest.mark.parametrize("balance", [None, float("nan"), Decimal("NaN"), np.nan, pd.NA, "", "lots", [1]])
def test_a_hard_check_that_cannot_run_never_passes(balance):
    decision = leave.system().ask(leave.case(balance=balance))
    assert (decision.answer, decision.by) == (None, "human")
    assert decision.checks[0] == ("enough_balance", "error", True)
    assert "enough_balance" in decision.why


def test_a_missing_input_is_named():
    case = leave.case()
    del case["today"]
    decision = leave.system().ask(case)
    assert decision.by == "human"
    assert "“today” is missing" in decision.why


def test_an_input_cannot_stand_in_for_a_check_or_a_fact():
    assert leave.system().ask(leave.case(balance=3, enough_balance=True, days=1, approve="approve")).answer == "reject"


def test_annotated_inputs_may_come_as_text_or_from_numpy():
    answers = [leave.system().ask(leave.case(balance=balance)).answer for balance in ("42", 42, np.int64(42), " 3 ")]
    assert answers == ["approve", "approve", "approve", "reject"]


def test_optional_arguments_accept_a_missing_input():
    catalog = sv.Catalog()

    @catalog.rule("ok")
    def ok(coupon: str | None, *, limit=10):
        return coupon is None and limit == 10

    system = sv.System(catalog, [YES_NO])
    assert [system.ask(case).answer for case in ({}, {"coupon": "x"}, {"limit": 3})] == ["yes", "no", "no"]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: "maybe", "not one of its answers"),
        (lambda x: None, "no answer"),
    ],
)
def test_a_rule_that_gives_no_usable_answer_hands_over(rule, reason):
    catalog = sv.Catalog()
    catalog.rule("ok")(rule)
    decision = sv.System(catalog, [YES_NO]).ask({"x": 1})
    assert decision.by == "human"
    assert reason in decision.why


@pytest.mark.parametrize("value", [None, "no", 1, []])
def test_a_check_must_return_a_boolean(value):
    catalog = sv.Catalog()
    catalog.rule("ok")(lambda: True)

    @catalog.check(hard=True, then={"ok": "no"})
    def sloppy():
        return value

    assert sv.System(catalog, [YES_NO]).ask({}).by == "human"


def two_checks(second_forces):
    catalog = sv.Catalog()
    catalog.rule("ok")(lambda: True)

    @catalog.check(hard=True, then={"ok": "no"})
    def first(a):
        return a > 0

    @catalog.check(hard=True, then=second_forces and {"ok": second_forces})
    def second(b):
        return np.float64(b) > 0

    return sv.System(catalog, [YES_NO])


def test_hard_checks_that_disagree_go_to_a_person():
    decision = two_checks("yes").ask({"a": 0, "b": 0})
    assert (decision.by, decision["ok"].cause) == ("human", "conflict")
    assert "first" in decision.why
    assert "second" in decision.why
    assert two_checks("no").ask({"a": 0, "b": 0}).answer == "no"
    assert two_checks("yes").ask({"a": 0}).by == "human"
    assert two_checks(None).ask({"a": 1, "b": 0}).by == "human"


def test_questions_are_answered_apart_and_may_read_each_others_final_answer():
    catalog = sv.Catalog()
    catalog.rule("urgency")(lambda ok: "high" if ok == "no" else "low")
    catalog.rule("ok")(lambda: True)
    catalog.rule("size")(lambda weight: 1 + (weight > 5))

    @catalog.check(hard=True, then={"ok": False})
    def cheap(price):
        return price < 10

    levels = {"urgency": ["low", "high"], "size": [1, 2]}
    urgency, size = (sv.Question(name, name, sv.Answer.score(each)) for name, each in levels.items())
    system = sv.System(catalog, [urgency, YES_NO, size])
    decision = system.ask({"price": 50})
    assert [(name, v.answer, v.by) for name, v in decision.verdicts.items()] == [
        ("urgency", "high", "s1"),
        ("ok", "no", "check"),
        ("size", None, "human"),
    ]
    assert [verdict.answer for verdict in system.ask({"weight": 9}).verdicts.values()] == [None, None, 2]
    with pytest.raises(sv.SolviError, match="pick one"):
        _ = decision.answer


def test_a_soft_check_that_nothing_reads_is_reported_and_changes_nothing():
    catalog = sv.Catalog()
    catalog.rule("ok")(lambda: True)

    @catalog.check
    def tidy(x):
        return x > 0

    decision = sv.System(catalog, [YES_NO]).ask({"x": 0})
    assert (decision.answer, statuses(decision)) == ("yes", [("tidy", "failed", False)])


def test_a_cycle_is_refused():
    catalog = sv.Catalog()
    catalog.rule("ok")(lambda hen: True)

    @catalog.fn
    def hen(egg):
        return egg

    @catalog.fn
    def egg(hen):
        return hen

    with pytest.raises(sv.SolviError, match=r"cycle: (hen → egg → hen|egg → hen → egg)"):
        sv.System(catalog, [YES_NO])


@pytest.mark.parametrize(
    ("then", "message"),
    [({"aprove": "reject"}, "Did you mean “approve”"), ({"approve": "rejct"}, "Did you mean “reject”")],
)
def test_a_misspelt_forced_answer_is_refused(then, message):
    catalog = leave.catalog()

    @catalog.check(hard=True, then=then)
    def extra():
        return True

    with pytest.raises(sv.SolviError, match=message):
        sv.System(catalog, [leave.QUESTION])


def test_a_misspelt_fact_is_refused_unless_it_is_a_listed_input():
    catalog = leave.catalog()

    @catalog.check
    def both(enough_notise):
        return enough_notise

    with pytest.raises(sv.SolviError, match="Did you mean “enough_notice”"):
        sv.System(catalog, [leave.QUESTION])
    system = sv.System(catalog, [leave.QUESTION], inputs=[*leave.case(), "enough_notise"])
    assert system.ask(leave.case(enough_notise=True)).answer == "approve"
    with pytest.raises(sv.SolviError, match="“today”, which is neither"):
        leave.system(inputs=["start", "end", "balance", "toady"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: sv.System(sv.Catalog(), [YES_NO]),
        lambda: sv.System(leave.catalog(), [YES_NO]),
        lambda: sv.System(leave.catalog(), [leave.QUESTION, leave.QUESTION]),
        lambda: sv.System(leave.catalog(), []),
        lambda: leave.system(storage="folder"),
        lambda: leave.catalog().rule("approve")(lambda: 1),
        lambda: sv.Catalog().rule("ok")(lambda **anything: 1),
        lambda: sv.Catalog().check(then={"ok": "no"}),
        lambda: sv.Answer.choice("ab"),
        lambda: sv.Answer.choice(["a", "A "]),
        lambda: sv.Answer.choice(["only"]),
        lambda: leave.system().ask("text"),
        lambda: leave.system().ask_many(leave.case()),
    ],
)
def test_what_cannot_work_is_refused_with_our_error(make):
    with pytest.raises(sv.SolviError):
        make()


def test_a_frame_is_decided_in_order_and_its_blanks_go_to_a_person():
    frame = pd.DataFrame([leave.case(), leave.case(balance=None), leave.case(balance=1)], index=[9, 3, 5])
    assert [decision.by for decision in leave.system().ask_many(frame)] == ["s1", "human", "check"]
