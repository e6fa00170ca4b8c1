import re

import leave
import pytest
from browsing import choose, key, press, sees, settle, shown_item, type_in
from playwright.sync_api import expect

MANY = [f"topic {number} of {word}" for number, word in enumerate(["cards", "cash", "rates"] * 50)]


def queue(workspace, count, options=("pay", "refuse", "ask")):
    return [d.id for d in leave.escalating(workspace, options).ask_many({"text": f"case {n}"} for n in range(count))]


def answers(workspace):
    return {d.id: d.final["route"].answer for d in workspace.records.decisions() if d.final["route"].reviewer}


@pytest.mark.parametrize("delay", [0, 100])
def test_thirty_quick_keys_save_thirty_answers_each_on_the_item_shown(serve, visit, workspace, delay):
    queue(workspace, 200)
    page = visit(f"{serve().url}/review")
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    network.send(
        "Network.emulateNetworkConditions",
        {"offline": False, "latency": delay, "downloadThroughput": -1, "uploadThroughput": -1},
    )
    meant = {}
    for number in range(30):
        meant[shown_item(page)] = ["pay", "refuse", "ask"][number % 3]
        page.keyboard.press(str(number % 3 + 1))
        page.wait_for_timeout(100)
    sees(page, "30 answered here")
    sees(page, "All saved")
    assert answers(workspace) == meant


def test_a_held_key_and_a_double_tap_each_answer_one_item(serve, visit, workspace):
    ids = queue(workspace, 30)
    page = visit(f"{serve().url}/review")
    shown_item(page)
    page.wait_for_timeout(300)
    for _ in range(10):
        page.keyboard.down("1")
    page.keyboard.up("1")
    page.wait_for_timeout(300)
    page.evaluate(
        "for (const _ of 'aa') document.body.dispatchEvent(new KeyboardEvent('keydown', {key: '2', bubbles: true}))"
    )
    expect(page.locator("[data-ref=work]")).to_have_attribute("data-item", ids[2])
    sees(page, "2 answered here")
    assert answers(workspace) == {ids[0]: "pay", ids[1]: "refuse"}


def test_a_colleagues_new_answer_reaches_the_case_on_screen(serve, visit, workspace):
    queue(workspace, 30)
    page = visit(f"{serve().url}/review")
    before = shown_item(page)
    workspace.reviews.answer(workspace.reviews.claim("Bob")[0], "fraud", new_label=True)
    expect(page.get_by_role("option", name="fraud")).to_be_visible(timeout=30_000)
    sees(page, "29 waiting")
    assert shown_item(page) == before


def test_type_ahead_new_label_note_skip_and_undo_by_keyboard(serve, visit, workspace):
    ids = queue(workspace, 5, MANY)
    page = visit(f"{serve().url}/review")
    shown_item(page)
    expect(page.get_by_role("option")).to_have_count(150)
    page.keyboard.type("rates 149\n")
    page.keyboard.type(".looks odd\n")
    page.keyboard.type("fraud\n")
    assert shown_item(page) == ids[1]  # Enter alone makes no label
    sees(page, "Press Enter to add it")
    key(page, "Enter")
    key(page, "ArrowRight")
    page.keyboard.type("fra\n")
    key(page, "ArrowLeft")
    assert shown_item(page) == ids[3]
    page.keyboard.type("topic 1 of cash\n")
    page.keyboard.type("fra\n")
    press(page, "Show the 1 that you skipped")
    assert shown_item(page) == ids[2]
    assert answers(workspace) == {ids[0]: MANY[149], ids[1]: "fraud", ids[3]: MANY[1], ids[4]: "fraud"}
    assert workspace.records.decision(ids[1]).final["route"].note == "looks odd"


def test_unsaved_answers_are_shown_and_retried_across_a_restart(serve, visit, workspace):
    ids = queue(workspace, 30)
    server = serve()
    page = visit(f"{server.url}/review")
    shown_item(page)
    server.stop()
    key(page, "1")
    key(page, "2")
    sees(page, "2 not saved yet. Retrying")
    assert answers(workspace) == {}
    serve(port=server.port)
    sees(page, "All saved")
    assert answers(workspace) == {ids[0]: "pay", ids[1]: "refuse"}


def test_two_reviewers_get_different_items_and_a_lost_item_is_reported(serve, visit, workspace):
    queue(workspace, 40)
    url = f"{serve().url}/review"
    ann, bob = visit(url), visit(url, name="Bob")
    assert shown_item(ann) != shown_item(bob)
    workspace.reviews.release("Ann")
    for claim in workspace.reviews.claim("Cy", 40):
        workspace.reviews.answer(claim, "ask")
    key(ann, "1")
    sees(ann, "Cy has already answered “ask”")


def test_a_bulk_answer_over_a_filter_and_its_undo(serve, visit, workspace):
    queue(workspace, 30)
    page = visit(f"{serve().url}/review")
    press(page, "Filter")
    type_in(page, "Containing", "case 2")
    page.keyboard.press("Escape")
    sees(page, "Containing “case 2”")
    page.get_by_text("Answer many at once").click()
    settle(page)
    choose(page, "Answer for all", "refuse")
    press(page, "Answer 11 cases")
    sees(page, "Nothing is waiting")
    assert list(answers(workspace).values()) == ["refuse"] * 11
    press(page, "Undo the last bulk answer")
    sees(page, "11 waiting")
    assert answers(workspace) == {}


def test_a_screen_reader_keeps_its_place_and_hears_each_case(serve, visit, workspace):
    ids = queue(workspace, 3)
    page = visit(f"{serve().url}/review")
    choices, spoken = page.get_by_role("listbox"), page.locator("[data-desk]").get_by_role("status")
    expect(choices).to_be_focused()
    expect(spoken).to_have_text(re.compile(r"case 0\..* 1: pay\. 2: refuse\. 3: ask\.$"))
    for name in ("Enter", "ArrowDown", "ArrowDown", "Enter"):  # the first has nothing to choose
        key(page, name)
    expect(spoken).to_have_text(re.compile(r"^Answered refuse\..*case 1\."))
    expect(choices).to_be_focused()
    for name in ("Tab", "Tab", "Enter"):  # past Undo to Skip
        key(page, name)
    expect(spoken).to_have_text(re.compile(r"^Skipped\..*case 2\."))
    key(page, "1")
    expect(spoken).to_contain_text("Nothing new is waiting.")
    expect(page.locator("[data-ref=idle]")).to_be_focused()
    assert answers(workspace) == {ids[0]: "refuse", ids[2]: "pay"}
