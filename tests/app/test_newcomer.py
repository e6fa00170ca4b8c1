"""Where a first file leads: a cover sheet, a column from the future, and a promise that cannot be made."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from browsing import choose, go_to, press, sees, type_in, upload
from playwright.sync_api import expect

import solvi_engine as sv
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.leakage import question_about, telling
from solvi_workbench.data import refunds


def calls(count=1_500):
    """Synthetic sales calls. One in eight sells, and only the call's length shows which."""
    draw = np.random.default_rng(0)
    sold = draw.random(count) < 0.125
    return pd.DataFrame(
        {
            "Category": draw.choice(["new", "old"], count),
            "Age": draw.integers(20, 70, count),
            "Accepted?": np.where(sold, "yes", "no"),
            "Minutes": draw.normal(10 + 4 * sold, 2).round(1),
            "Region": draw.choice(["north", "south"], count),
        }
    )


def test_a_column_from_the_future_is_found_and_left_out(serve, visit, workspace, tmp_path):
    with pd.ExcelWriter(tmp_path / "calls.xlsx") as book:
        pd.DataFrame({"Read me": ["Synthetic calls"]}).to_excel(book, sheet_name="Cover", index=False)
        calls().to_excel(book, sheet_name="Calls", index=False)
    calls(20).drop(columns=["Accepted?", "Minutes"]).to_csv(tmp_path / "today.csv", index=False)
    page = visit(f"{serve().url}/build")
    type_in(page, "Your name", "Zoë")
    upload(page, tmp_path / "calls.xlsx")
    sees(page, "“Minutes” says more about the decision than any other column")
    page.get_by_label("What reviewers are asked").fill("Will they buy?")
    press(page, "Build", exact=True)
    sees(page, "No answer is missed in more than 20 in 100 of its cases.")

    page.get_by_role("link", name="Give it cases").click()
    sees(page, "It needs these columns")
    upload(page, tmp_path / "today.csv")
    page.get_by_role("link", name="Leave it out and build again").click()
    choose(page, "Columns to leave out", "Minutes")
    page.keyboard.press("Escape")
    press(page, "Build again")
    sees(page, "These examples cannot support the promise")
    page.get_by_text("I accept that every case will go to a person").click()
    press(page, "Make it live")
    press(page, "Make this the promise")
    press(page, "Make it live")
    sees(page, "This holds with 90% confidence")
    expect(page.get_by_label("Your name")).to_have_value("Zoë")
    system = workspace.system("calls")
    assert system.required == ("Category", "Age", "Region")
    assert (system.questions[0].name, system.questions[0].text) == ("Accepted?", "Will they buy?")
    assert system.report.promise.level > 0.1

    go_to(page, "report?system=gone")
    sees(page, "There is no system “gone” here")


def test_a_column_that_is_blank_for_some_answers_says_most_and_chance_says_nothing():
    labels = ["pay", "refuse", "ask"] * 200
    values = {
        "paid": [date(2026, 1, n % 28 + 1) if label == "pay" else None for n, label in enumerate(labels)],
        "clerk": [f"c{n}" for n in np.random.default_rng(0).integers(0, 150, len(labels))],
        "amount": list(range(len(labels))),
    }
    columns = [Column("amount", "number"), Column("clerk", "category"), Column("paid", "date")]
    shares = telling(columns, values, labels, range(len(labels)))
    assert shares["paid"] > 0.5 and shares["clerk"] < 0.05
    assert question_about(shares, []).startswith("“paid”")
    assert question_about(shares, ["paid"]) is None
    report = sv.build("label", pd.DataFrame(values | {"label": labels}), max_error=0.1).explain()
    assert "“paid” says more about the decision" in report.partition("Not covered")[2]


def test_building_again_keeps_the_conditions_and_cannot_clear_a_flag(workspace):
    options = {"max_error": 0.2, "name": "refunds", "storage": workspace, "conditions": refunds.CONDITIONS}
    first = sv.build("decision", refunds.examples(600), **options)
    workspace.prepare("refunds", exclude=["reason"]).apply(by="Ann")
    second = workspace.system("refunds")
    assert second.conditions == first.conditions and "reason" not in second.report.columns
    second.ask_many(refunds.examples(300, first=9_000).assign(customer_tier="unheard of", amount=20))
    with pytest.raises(sv.SolviError, match="Relearn first"):
        workspace.prepare("refunds", exclude=[])


def test_a_report_whose_newest_examples_break_the_promise_says_so():
    examples = refunds.examples(2_000).assign(received=pd.date_range("2020-01-01", periods=2_000))
    examples.loc[1_900:, "decision"] = examples.loc[1_900:, "decision"].map({"refund": "refuse", "refuse": "refund"})
    assert "Do not rely on this version" in sv.build("decision", examples, max_error=0.1, time="received").explain()
    assert "Look at this first" not in sv.build("decision", examples[:1_900], max_error=0.1, time="received").explain()
