"""Two people change one system on the Report and Monitor pages, in Chromium."""

from browsing import choose, choose_last, download, go_to, open_tab, press, sees, settle, type_in
from layer.mock_llm import MockLLM
from playwright.sync_api import expect
from refunding import LARGE_TO_PERSON, build, cases, relearned


def confirm(page, version):
    press(page, "Make it live")
    expect(page.get_by_text(f"Version {version} is live.")).to_be_in_viewport()


def add_condition(page, amount):
    open_tab(page, "Conditions")
    press(page, "Add a condition")
    choose(page, "If column", "amount")
    choose(page, "Test", "is more than")
    type_in(page, "Value", str(amount))


def set_promise(page, in_100):
    open_tab(page, "Change the promise")
    page.get_by_label("At most this many in 100").fill(str(in_100))
    page.keyboard.press("Tab")
    settle(page)


def terms(workspace):
    system = workspace.system("refunds")
    return [float(row.when[0].value) for row in system.conditions], system.report.promise.level


def test_two_people_edit_at_once_and_nothing_is_lost(serve, visit, workspace):
    build(workspace)
    url = f"{serve().url}/report"
    ann, bob = visit(url), visit(url, name="Bob")
    add_condition(ann, 200)
    set_promise(bob, 15)
    press(ann, "Save conditions")
    expect(ann.locator("[data-differences]")).to_contain_text("if amount is more than “200”")
    press(bob, "Use this promise")
    expect(bob.locator("[data-differences]")).to_contain_text("Wrong among those")
    assert len(workspace.versions.of("refunds")) == 1
    address = bob.url
    confirm(bob, 2)
    earlier = visit(address, name="Bob")  # where Back leads
    sees(earlier, "This change was saved, and went live as version 2.")
    earlier.close()

    press(ann, "Make it live")
    sees(ann, "Version 2 went live after this change was worked out, so it was not saved.")
    press(ann, "Work it out again")
    confirm(ann, 3)
    assert terms(workspace) == ([200], 0.15)

    add_condition(bob, 300)  # on a form that was filled before Ann's condition went live
    press(bob, "Save conditions")
    sees(bob, "Someone changed the conditions")
    sees(bob, "This was changed while you were editing it.")
    expect(bob.get_by_role("textbox", name="Value")).to_have_value("300")
    assert terms(workspace) == ([200], 0.15)
    press(bob, "Keep my edit")
    press(bob, "Save conditions")
    confirm(bob, 4)
    assert terms(workspace) == ([300], 0.15)

    open_tab(bob, "Conditions")
    press(bob, "Remove")
    press(bob, "Save conditions")
    confirm(bob, 2)  # the same model under the same terms is the same version
    open_tab(bob, "Conditions")
    sees(bob, "Add a condition")
    expect(bob.get_by_role("textbox", name="Value")).to_have_count(0)
    press(bob, "Save conditions")
    sees(bob, "This changes nothing")
    assert terms(workspace) == ([], 0.15)

    set_promise(bob, 0.01)
    press(bob, "Use this promise")
    sees(bob, "These examples cannot support the promise")
    expect(bob.get_by_role("button", name="Make it live")).to_be_disabled()
    bob.get_by_text("I accept that every case will go to a person").click()
    confirm(bob, 5)
    expect(bob.locator("[data-today]")).to_contain_text("No promise")
    expect(bob.locator(".notice.good, .promise.good")).to_have_count(0)

    go_to(bob, "")  # His refused change is not left on the Overview, as he has seen why it failed.
    sees(bob, "Promises in force")
    expect(bob.get_by_text("Failed", exact=True)).to_have_count(0)

    set_promise(ann, 20)
    press(ann, "Use this promise")
    sees(ann, "Someone changed the promise")
    workspace.archive("refunds", by="Bob")
    ann.reload()
    sees(ann, "“refunds” is archived, so this change was not saved.")


def test_promoting_and_rolling_back_keep_todays_terms(serve, visit, workspace):
    build(workspace, max_error=0.08)
    assert relearned(workspace) == 2
    workspace.system("refunds").ask_many(cases(100, first=8_000))
    url = serve().url
    ann, bob = visit(f"{url}/monitor"), visit(f"{url}/report?version=1", name="Bob")
    sees(ann, "Version 2 against the live one")
    sees(bob, "What would another promise cost?")
    workspace.prepare("refunds", conditions=LARGE_TO_PERSON).apply()
    press(ann, "Promote version 2")
    sees(ann, "Version 3 of “refunds” has gone live since you looked")

    bob.locator("[name=level]").press("End")
    press(bob, "Make this the promise")
    confirm(bob, 4)
    conditions, level = terms(workspace)
    assert conditions == [200] and level > 0.08

    ann.reload()
    press(ann, "Promote version 2")
    expect(ann.get_by_text("What will differ")).to_be_in_viewport()
    sees(ann, "The terms have changed since it was made")
    ann.reload()
    sees(ann, "What will differ")
    confirm(ann, 5)
    assert terms(workspace) == ([200], level)
    found, waiting = workspace.redecide("refunds", preview=True), workspace.status("refunds").waiting
    sees(ann, f"Version 5 would answer {found.answered} of the {found.waiting} waiting cases")
    press(ann, "Decide them again")
    sees(ann, f"{found.answered} are answered now")
    expect(ann.get_by_role("button", name="Decide them again")).to_have_count(0)
    assert workspace.status("refunds").waiting < waiting

    open_tab(ann, "History and versions")
    offered = choose_last(ann, "Go back to version")
    assert [each.partition(" live")[0] for each in offered] == ["4, went", "3, went", "1, went"]
    ann.get_by_text("With its own terms").click()
    press(ann, "Roll back")
    confirm(ann, 1)
    assert terms(workspace) == ([], 0.08)


def test_a_second_model_a_stop_a_new_name_and_the_archive(serve, visit, workspace, tmp_path):
    build(workspace, spot_checks=1.0)
    with MockLLM() as llm:
        page = visit(f"{serve(env=llm.environment).url}/report?tab=Second model")
        choose(page, "Try before a person", "openai")
        sees(page, "sends examples to the second model")
        assert not llm.requests
        press(page, "Use this second model")
        expect(page.locator("[data-differences]")).to_contain_text("mock (openai)")
        sees(page, "so it would never be asked")
        confirm(page, 2)
    assert workspace.built("refunds").spec.slow
    workspace.promote("refunds", 1)

    workspace.system("refunds").ask_many(cases(100))
    for claim in workspace.reviews.claim("Ann", 100):
        workspace.reviews.answer(claim, "refuse")
    go_to(page, "monitor", "History and versions")
    expect(page.get_by_role("cell", name="Stopped", exact=True)).to_be_visible()
    sees(page, "Answered alone now")

    go_to(page, "report")
    file = visit(download(page, "Download for stakeholders", tmp_path / "report.html").as_uri())
    for each in (page, file):
        expect(each.locator("[data-today]")).to_contain_text("Every case goes to a person.")
        expect(each.locator("[data-report] .promise")).to_contain_text("not in force now")

    open_tab(page, "Rename or archive")
    type_in(page, "New name", "returns")
    press(page, "Rename", exact=True)
    sees(page, "“refunds” is now called “returns”.")
    press(page, "Archive", exact=True)
    sees(page, "It is archived, and takes no cases.")
    go_to(page, "report?system=refunds")
    expect(page.get_by_role("tab")).to_have_count(2)
    assert workspace.systems() == []
    press(page, "Unarchive")
    sees(page, "“returns” is back in use.")
    assert workspace.systems() == ["returns"]
