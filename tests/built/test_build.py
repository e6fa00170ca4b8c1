import random
from datetime import date, timedelta

import pandas as pd
import pytest

import solvi_engine as sv
from solvi_engine.systems.files import read_cases
from solvi_workbench.data import refunds, tickets


@pytest.fixture(scope="module")
def examples():
    return refunds.examples(3_000)


@pytest.fixture(scope="module")
def system(examples):
    return sv.build("decision", examples, max_error=0.05)


def fresh(count=2_000):
    frame = refunds.examples(count, first=50_000)
    return frame, list(frame.pop("decision"))


def plain_case():
    return refunds.request(50_000)[0] | {
        "reason": "damaged",
        "amount": 42,
        "days_since_delivery": 1,
        "earlier_refunds": 0,
    }


def test_a_table_is_answered_within_the_promise(system):
    frame, labels = fresh()
    alone = [(d.answer, label) for d, label in zip(system.ask_many(frame), labels, strict=True) if d.by == "s1"]
    assert len(alone) > 0.55 * len(frame)
    assert sum(answer != label for answer, label in alone) <= 0.05 * len(alone)


def test_max_risk_bounds_the_share_of_all_inputs(examples):
    frame, labels = fresh()
    decisions = sv.build("decision", examples, max_risk=0.02).ask_many(frame)
    wrong = sum(d.by == "s1" and d.answer != label for d, label in zip(decisions, labels, strict=True))
    assert 0.005 < wrong / len(frame) < 0.03


def test_the_report_accounts_for_every_example_and_ends_with_what_is_not_covered(system):
    report, text = system.report, system.explain()
    assert sum(report.examples.values()) == 3_000
    assert report.point.rows == report.examples["test"]
    assert report.fit.left_out == {"request_id": "an id"}
    assert "At most 5 in 100 answers given alone are wrong." in text
    last = text.rpartition("\n\n")[2]
    assert last.startswith("Not covered")
    assert "the examples run from 2026-01-01" in last
    assert "values other than" in last


def test_spelling_and_column_order_do_not_change_a_decision(system):
    case = plain_case()
    typed = {name: f" {value} ".upper() for name, value in reversed(case.items())} | {"unrelated": 1}
    first, second = system.preview(case), system.preview(typed)
    assert (first.by, first.answer) == ("s1", "refund")
    assert (second.answer, second.candidates) == (first.answer, first.candidates)
    assert "Weighed most: " in first.why
    assert "reason = damaged" in first.why


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"reason": "aliens"}, "“aliens”, which no example had"),
        ({"amount": 10**9}, "far outside"),
        ({"amount": 10**400}, "amount"),
        ({"amount": -5}, "far outside"),
        ({"amount": None}, "“amount” is blank"),
        ({"amount": "plenty"}, "“amount” cannot be read"),
        ({"amount": float("inf")}, "“amount” cannot be read"),
        ({"received": date(2040, 1, 1)}, "far outside"),
    ],
)
def test_what_is_not_covered_goes_to_a_person(system, change, reason):
    decision = system.preview(plain_case() | change)
    assert decision.by == "human"
    assert reason in decision.why


def test_a_missing_column_is_named(system):
    case = plain_case()
    del case["amount"], case["request_id"]
    assert system.preview(case).why == "The input “amount” is missing."


def test_blanks_that_were_usual_are_covered(examples):
    holed = examples.assign(amount=examples["amount"].where(examples.index % 5 > 0))
    assert sv.build("decision", holed, max_error=0.05).preview(plain_case() | {"amount": None}).by == "s1"


def test_a_stored_system_decides_the_same_after_a_restart(tmp_path, examples):
    frame, _ = fresh(200)
    with sv.Workspace(tmp_path) as workspace:
        built = sv.build(
            "decision", examples, max_error=0.05, name="r", storage=workspace, conditions=refunds.CONDITIONS
        )
        before = [decision.verdicts["decision"] for decision in built.ask_many(frame)]
    with sv.Workspace(tmp_path) as workspace:
        again = workspace.system("r")
        assert [(d.answer, d.why) for d in again.ask_many(frame)] == [(v.answer, v.why) for v in before]
        assert again.explain() == built.explain()
        assert (workspace.replay().ok, workspace.verify().ok) == (True, True)
        assert max(len(record.body) for record in workspace.records.search(sv.Query(kind="decision"))) < 900


def test_new_conditions_set_the_promise_again_and_outlive_a_rebuild(workspace, examples):
    first = sv.build("decision", examples, max_error=0.05, name="r", storage=workspace)
    old = first.ask(plain_case())
    easy = {"when": [{"column": "reason", "op": "in", "value": ["damaged", "wrong item"]}], "then": "refund"}
    second = first.revise(conditions=[easy])
    assert second.report.forced > 50
    assert second.report.point.routing != first.report.point.routing
    assert workspace.system("r").ask(plain_case()).by == "check"
    assert sv.build("decision", examples, max_error=0.1, name="r", storage=workspace).conditions == second.conditions
    findings = workspace.replay(decision_id=old.id)
    assert findings.ok
    assert "the model has changed since (version 3 is live)" in findings.notes[0]
    with pytest.raises(sv.SolviError, match="Did you mean “amount”"):
        second.revise(conditions=[{"when": [{"column": "amuont", "op": "blank"}]}])


def ratio_catalog(limit=900):
    catalog = sv.Catalog()

    @catalog.fn
    def share(refund, price):
        return refund / price

    @catalog.check(hard=True, then={"ok": "no"})
    def under_cap(refund):
        return refund < limit

    return catalog


def test_a_catalog_feeds_the_model_and_its_code_is_part_of_the_promise(tmp_path):
    draw = random.Random(0)
    cases = [{"refund": draw.uniform(1, 1000), "price": draw.uniform(1, 2000)} for _ in range(800)]
    pairs = [(case, case["refund"] / case["price"] < 0.5) for case in cases]
    question = sv.Question("ok", "Refund?", sv.Answer.yes_no())
    with sv.Workspace(tmp_path) as workspace:
        system = sv.build(question, pairs, max_error=0.05, catalog=ratio_catalog(), storage=workspace)
        decisions = system.ask_many({"refund": r, "price": p} for r, p in (("10", 100), (950, 1999), (5, 0)))
        assert [(d.answer, d.by) for d in decisions] == [("yes", "s1"), ("no", "check"), (None, "human")]
        assert "share = 0.1" in decisions[0].why
    with sv.Workspace(tmp_path) as workspace:
        with pytest.raises(sv.SolviError, match="code is not loaded"):
            workspace.system("ok")
        with pytest.raises(sv.SolviError, match="would drop"):
            sv.build(question, pairs, max_error=0.05, storage=workspace)
        assert workspace.replay(workspace.system("ok", catalog=ratio_catalog())).ok
        changed = workspace.system("ok", catalog=ratio_catalog(500))
        assert "code has changed" in changed.ask({"refund": 10, "price": 100}).why


def test_a_promise_that_cannot_be_made_says_what_would_do():
    system = sv.build("decision", refunds.examples(200), max_error=0.02)
    assert {decision.by for decision in system.ask_many(fresh(50)[0])} == {"human"}
    assert f"a looser promise of {system.report.looser_level * 100:g} in 100" in system.explain()
    assert sv.build("decision", refunds.examples(200), max_error=system.report.looser_level).report.promised


def test_more_examples_are_advised_where_they_would_help():
    def clear(count):
        return pd.DataFrame({"size": [n % 20 for n in range(count)], "big": [n % 20 > 9 for n in range(count)]})

    more = sv.build("big", clear(60), max_error=0.05).report.more_examples
    assert sv.build("big", clear(60 + more), max_error=0.05).ask({"size": 17}).answer is True


def test_three_yes_no_columns_calibrate():
    draw = random.Random(0)
    frame = pd.DataFrame([[draw.choice(["yes", "no"]) for _ in "abc"] for _ in range(600)], columns=list("abc"))
    frame["label"] = ((frame["a"] == "yes") & (frame["b"] == "no")).astype(int)
    assert sv.build("label", frame, max_error=0.05).ask({"a": "yes", "b": "no", "c": "no"}).answer == 1


def test_the_report_names_unlabelled_rows_merged_labels_rare_classes_and_a_giveaway(examples):
    frame = examples.assign(paid_on=examples["received"].where(examples["decision"] == "refund"))
    frame.loc[:6, "decision"] = [None, " ", None, " REFUND", "Refund", "voucher", "voucher"]
    system = sv.build("decision", frame, max_error=0.05)
    text = system.explain()
    assert "3 rows without a label" in text
    assert "Merged labels" in text
    assert "never given alone by the model: voucher" in text
    assert list(system.report.fit.giveaways) == ["paid_on"]
    assert "paid_on" not in sv.build("decision", frame, max_error=0.05, exclude=["paid_on"]).required


def test_a_flipped_label_is_found():
    frame = pd.DataFrame({"size": [n % 50 for n in range(2_000)]})
    frame["label"] = (frame["size"] > 25) ^ (frame.index % 201 == 200)
    suspects = sv.build("label", frame, max_error=0.05).report.suspects
    assert len(suspects) >= 3
    assert all(suspect.number % 201 == 0 for suspect in suspects)


def test_a_split_by_group_does_not_mistake_memory_for_skill():
    draw = random.Random(0)
    rows = [
        {"customer": f"c{n}", "height": h, "label": label}
        for n in range(150)
        for h, label in [(draw.random(), draw.choice("ab"))]
        for _ in range(20)
    ]
    frame = pd.DataFrame(rows)
    assert not sv.build("label", frame, max_error=0.1, group="customer").report.promised


def test_a_split_by_time_sees_a_policy_that_changed():
    days = [date(2026, 1, 1) + timedelta(n // 5) for n in range(1_500)]
    frame = pd.DataFrame({"day": days, "size": [n % 7 for n in range(1_500)]})
    frame["label"] = (frame["size"] > 3) ^ (frame.index >= 900)
    assert not sv.build("label", frame, max_error=0.1, time="day").report.promised


@pytest.mark.parametrize("encoder", ["", "off"])
def test_text_is_answered_with_its_nearest_examples(workspace, monkeypatch, encoder):
    monkeypatch.setenv("SOLVI_ENCODER", encoder)
    system = sv.build("topic", tickets.examples(900), max_error=0.1, storage=workspace)
    decision = system.ask({"message": "I forgot my password"})
    assert (decision.answer, decision.by) == ("Login", "s1")
    nearest = system.examples(decision["topic"].nearest).rows
    assert all("password" in example.values[1] and f"#{example.number}" in decision.why for example in nearest)
    assert ("words alone" in system.explain()) == (encoder == "off")
    assert "look English" in system.explain()
    for text, reason in (("", "empty"), ("?!", "empty"), ("Я забыл пароль", "Cyrillic")):
        assert reason in system.ask({"message": text}).why
    assert workspace.replay().ok


@pytest.mark.parametrize(
    ("label", "rows", "options", "message"),
    [
        ("decison", 99, {"max_error": 0.1}, "Did you mean “decision”"),
        ("decision", 99, {}, "Give one promise"),
        ("decision", 99, {"max_error": 0.1, "max_risk": 0.1}, "Give one promise"),
        ("decision", 99, {"max_error": 5}, "between 0 and 1"),
        ("decision", 6, {"max_error": 0.1}, "only 6 labelled"),
        ("amount", 99, {"max_error": 0.1}, "Give a tolerance"),
        ("amount", 99, {"max_error": 0.1, "answer": "classes"}, "fixed set"),
        ("decision", 99, {"max_error": 0.1, "group": "who"}, "no column “who”"),
        ("decision", 99, {"max_error": 0.1, "time": "reason"}, "dates or numbers"),
        ("decision", 99, {"max_error": 0.1, "group": "reason"}, "count as one example"),
        (sv.Question("decision", "?", sv.Answer.yes_no()), 99, {"max_error": 0.1}, "Example 1 is labelled"),
    ],
)
def test_unusable_examples_are_refused_and_nothing_is_stored(workspace, label, rows, options, message):
    with pytest.raises(sv.SolviError, match=message):
        sv.build(label, refunds.examples(rows), storage=workspace, **options)
    assert workspace.records.count() == 1


def test_a_case_in_another_currency_than_the_examples_goes_to_a_person(workspace, tmp_path):
    past = refunds.examples(1_000)
    past.assign(amount=[f"€{amount:.2f}" for amount in past["amount"]]).to_csv(tmp_path / "past.csv", index=False)
    sv.build("decision", sv.read_table(tmp_path / "past.csv"), max_error=0.2, name="refunds", storage=workspace)
    system, case = workspace.system("refunds"), refunds.request(9_000)[0]
    amounts = [20, "20 EUR", "€20.00", "¥20"]
    pd.DataFrame([case | {"amount": amount} for amount in amounts]).to_csv(tmp_path / "new.csv", index=False)
    for cases in ([case | {"amount": amount} for amount in amounts], read_cases(system, tmp_path / "new.csv")[1]):
        *same, other = system.ask_many(cases)
        assert len({decision.candidates for decision in same}) == 1 and same[0].candidates
        assert other.by == "human" and "another currency" in other.why


def test_a_reason_never_names_an_erased_example(workspace):
    past = tickets.examples(300)
    system = sv.build("topic", past, max_error=0.2, name="tickets", storage=workspace)
    case = tickets.ticket(9_000)[0]
    number, *others = system.preview(case)["topic"].nearest
    workspace.erase_value(past["ticket_id"][number - 1], by="Ann", why="Asked")
    verdict = system.ask(case)["topic"]
    assert verdict.nearest == tuple(others) and f"#{number} " not in verdict.why
    assert workspace.replay().ok
