"""The whole path on the pages, in Chromium."""

import os
from pathlib import Path

import pytest
from browsing import choose, go_to, press, sees, settle, type_in, upload
from playwright.sync_api import expect
from policy import bookings
from policy.drafters import CHEAPER, LATE, rule, scripted
from refunding import answer_all, cases

import solvi_engine as sv
from solvi_workbench.data import refunds

DATA = os.environ.get("SOLVI_TEST_DATA")
MANAGER = "A manager decides on any request of more than $500."


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    settle(page)


def card(page, number):
    return page.locator(f".st-key-rule-{number}")


def click(page, number, name):
    card(page, number).get_by_role("button", name=name).first.click()
    settle(page)


def accept(page, number, despite=False):
    click(page, number, "Accept")
    sees(page, "is outside the promise")
    expect(page.locator("[data-effects]")).to_contain_text("Joins the table")
    if despite:
        expect(page.get_by_role("button", name="Make it live")).to_be_disabled()
        page.get_by_text("I accept the rule despite these concerns").click()
        settle(page)
    press(page, "Make it live")
    expect(card(page, number)).to_contain_text("In force")


def test_from_the_sample_policy_to_a_quoted_decision_and_a_new_edition(serve, visit, workspace, llm):
    answer_all(workspace)
    careless = [rule("refund", ("days_since_delivery", "gt", 90)), rule("refuse", ("days_since_delivery", "gt", 60))]
    llm.usual = scripted({"ninety": [LATE, *careless], "cheaper": [CHEAPER]})
    page = visit(f"{serve(env=llm.environment).url}/policy")
    sees(page, "Add its policy")
    press(page, "Use the sample refund policy")
    press(page, "Draft rules")
    sees(page, "3 new drafts passed the checks, and 1 did not")
    expect(card(page, 2)).to_contain_text("(100%)")
    card(page, 2).get_by_text("Cases to settle").click()
    click(page, 2, "Settle as refuse")
    sees(page, "is settled as “refuse”")
    expect(card(page, 2).get_by_role("button", name="Accept")).to_be_disabled()
    click(page, 2, "Reject")
    bob = visit(page.url, name="Bob")
    click(bob, 1, "Accept")
    sees(bob, "Joins the table")
    click(page, 1, "Reject")
    sees(page, "Rule 1 is rejected.")
    press(bob, "Make it live")
    sees(bob, "Someone rejected rule 1 since you looked")
    click(page, 1, "Make it a draft again")
    sees(page, "Rule 1 is no longer rejected.")
    press(bob, "Work it out again")
    sees(bob, "Joins the table")
    accept(page, 1)
    click(bob, 1, "Reject")
    sees(bob, "Rule 1 is in force. Remove it first.")
    bob.close()
    tab(page, "Not covered")
    sees(page, "The number 60 is not in the rule's sentence.")

    tab(page, "Write a rule")
    choose(page, "Sentence", f"8. {MANAGER}")
    choose(page, "If column", "amount")
    choose(page, "Test", "is more than")
    type_in(page, "Value", "50")
    press(page, "Save as a draft")
    sees(page, "The number 50 is not in the rule's sentence.")
    type_in(page, "Value", "$500")
    press(page, "Save as a draft")
    accept(page, 4)

    decision = workspace.system("refunds").ask(cases(1)[0] | {"amount": 700})
    for address in ("review", f"records?id={decision.id}"):
        go_to(page, address)
        sees(page, f"The policy says: “{MANAGER}”")
    go_to(page, "decide", "One case")
    type_in(page, "amount", "800")
    press(page, "Try it")
    sees(page, f"The policy says: “{MANAGER}”")

    go_to(page, "report?tab=Conditions")
    type_in(page, "Value", "60", place=1)
    sees(page, "It was changed, so it will no longer quote")
    press(page, "Save conditions")
    press(page, "Make it live")
    sees(page, "Version 4 is live.")
    assert [row.sentence for row in workspace.system("refunds").conditions] == [MANAGER, None]

    go_to(page, "policy", "Text and editions")
    type_in(page, "The policy's text", refunds.POLICY.replace("$500", "$900"))
    press(page, "Compare it")
    expect(page.locator("[data-effects]")).to_contain_text(f"Sentence gone: “{MANAGER}”")
    expect(page.locator("[data-effects]")).to_contain_text("a person → “refuse”")
    press(page, "Make it live")
    sees(page, "Edition 2: 0 rules in force")
    assert workspace.verify().ok and workspace.replay().ok


@pytest.mark.skipif(not DATA, reason="SOLVI_TEST_DATA does not name the folder with the public data sets")
def test_the_airline_policy(serve, visit, workspace, llm):
    file = Path(DATA, "tau_bench/airline_policy.md")
    system = sv.build("decision", bookings.examples(1_000), max_error=0.1, name="airline", storage=workspace)
    system.ask_many([bookings.booking(number)[0] for number in range(2_000, 2_200)])
    llm.script, llm.usual = [scripted({})] * 2 + [llm.hang], scripted(bookings.RULES)
    url = f"{serve(env=llm.environment).url}/policy?system=airline"
    page = visit(url)
    upload(page, file)
    press(page, "Add it")
    press(page, "Draft rules")
    sees(page, "Reading sentence 3 of 50")
    page.get_by_role("button", name="Stop").click()
    sees(page, "Stopping")
    llm.closing.set()
    sees(page, "This sends 47 sentences")
    press(page, "Draft rules")
    sees(page, "10 new drafts passed the checks")

    within_a_day, flown = 6, 9
    expect(card(page, within_a_day)).to_contain_text(f"It disagrees with rule {flown}")
    card(page, within_a_day).get_by_text("Cases to settle").click()
    click(page, within_a_day, "Settle as transfer")
    expect(card(page, within_a_day)).to_contain_text("accept the rule that should come before it")
    accept(visit(url, name="Bob"), flown, despite=True)
    page.reload()
    accept(page, within_a_day, despite=True)
    asked = bookings.booking(0)[0] | {"request": "cancel", "hours_since_booking": 2, "segments_flown": 0}
    go_to(page, f"records?id={workspace.system('airline').ask(asked).id}")
    sees(page, "The policy says: “All reservations can be cancelled within 24 hours of booking")
    assert workspace.system("airline").ask(asked | {"segments_flown": 1}).answer == "transfer"

    go_to(page, "policy?system=airline", "Text and editions")
    type_in(page, "The policy's text", file.read_text().replace("24 hours", "12 hours"))
    press(page, "Compare it")
    expect(page.locator("[data-effects]")).to_contain_text("1 rule would lose the sentence")
    press(page, "Make it live")
    sees(page, "Edition 2: 1 rule in force")
