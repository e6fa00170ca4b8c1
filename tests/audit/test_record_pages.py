"""Finding a record on the Records page, and what each kind's page says."""

import re

from audit import sample
from browsing import choose, go_to, press, sees, settle, type_in
from playwright.sync_api import expect

import solvi_engine as sv
from solvi_workbench.presentation.summaries import summary_today


def retraction_of_a_read_fact(workspace):
    catalog = sv.Catalog()
    catalog.rule("route")(lambda knowledge, who: "refuse" if knowledge.value(who, "blocked") else "pay")
    question = sv.Question("route", "Pay?", sv.Answer.choice(["pay", "refuse"]))
    system = sv.System(catalog, [question], name="blocking", storage=workspace)
    fact = workspace.knowledge.tell(("C-44", "blocked", True), source="person", by="CRM")
    system.ask({"who": "C-44"})
    return system, workspace.knowledge.retract(fact, by="Bo", why="The <b>wrong</b> customer", systems=[system]).id


def held_call(workspace):
    guard = sv.Guard(workspace, name="payments")

    @guard.tool(ground={"iban": "whole"})
    def pay(iban: str) -> str:
        return "Paid."

    @guard.policy("pay", on_fail="escalate")
    def known_vendor(iban: str) -> bool:
        """A new payee needs a person."""
        return False

    messages = [{"role": "user", "content": "Please pay DE89370400440532013000 today"}]
    guard.check({"name": "pay", "arguments": "[1"}, messages)
    return guard.check({"name": "pay", "arguments": {"iban": "DE89370400440532013000"}}, messages).id


def test_a_search_survives_back_and_pages_say_what_happened(workspace, serve, visit):
    call = held_call(workspace)
    (claim,) = workspace.reviews.claim("Ann")
    system, retraction = retraction_of_a_read_fact(workspace)
    decisions = sample.claims(workspace).ask_many({"amount": 20, "who": f"C-{n} late"} for n in range(150, 190))
    workspace.outcomes.attach(decisions[0].id, "refuse", by="Bo")
    page = visit(f"{serve().url}/records")

    type_in(page, "Search", "late")
    choose(page, "Kind", "Decision")
    press(page, "Older")
    sees(page, "The system said pay")
    for back in (page.go_back, page.get_by_role("link", name="Back to the search").click):
        page.get_by_role("link", name=decisions[0].id).click()
        sees(page, "as reported in an outcome")
        back()
        expect(page.get_by_role("textbox", name="Search")).to_have_value("late")
        expect(page.locator("td a.mono")).to_have_count(10)
    settle(page)
    type_in(page, "Search", "C-17")
    sees(page, "No record matches")

    go_to(page, f"records?id={call}")
    for words in ("It waits in the review queue", "A new payee needs a person", "Please pay"):
        sees(page, words)
    workspace.reviews.answer(claim, "refuse", note="Unknown payee")
    page.reload()
    sees(page, "Ann refused it: “Unknown payee”")

    go_to(page, f"records?id={retraction}")
    for words in ("Bo retracted 1 fact: “The <b>wrong</b> customer”", "C-44, blocked = True", "Waits for a person"):
        sees(page, words)
    sees(page, re.compile("^Sent back to the queue"))
    workspace.knowledge.undo(retraction, by="Cy", why="It was right", systems=[system])
    page.reload()
    page.get_by_role("link", name="See the undo").click()
    sees(page, "Facts that it brought back")
    settle(page)


def test_a_review_that_no_longer_counts_says_so(workspace):
    decision = sample.claims(workspace).ask({"amount": 20, "who": "C-1"})
    reviews = []
    for name in ("Ann", "Bo"):
        workspace.teamwork.reopen(decision.id, by="Cy", why="A complaint")
        workspace.reviews.answer(workspace.reviews.claim(name)[0], "refuse")
        reviews.append(workspace.reviews.history(decision.id)[-1])
    assert [summary_today(workspace, review)["now"] for review in reviews] == ["Sent back", ""]
