"""Two people on the Build and Overview pages: a name that exists, long work, and systems in trouble."""

import threading

import leave
import pytest
from browsing import choose, go_to, press, sees, settle, upload
from layer.mock_llm import MockLLM
from playwright.sync_api import expect
from refunding import LARGE_TO_PERSON, build, cases, truth

from solvi_engine.systems.terms import Terms
from solvi_workbench.data import refunds


@pytest.fixture
def past(tmp_path):
    refunds.examples(700, first=2_000).to_csv(path := tmp_path / "past.csv", index=False)
    return path


@pytest.fixture
def llm():
    """A model that knows nothing, and answers only while its `gate` is open."""
    with MockLLM() as mock:
        mock.gate, usual = threading.Event(), mock.usual
        mock.usual = lambda request: mock.gate.wait() and usual(request)
        yield mock
        mock.gate.set()


def live(workspace, name="refunds"):
    return workspace.versions.find(name).number


def lacks(page, text):
    expect(page.get_by_text(text)).to_have_count(0)


def test_a_name_that_exists_keeps_its_terms_and_goes_live_only_when_asked(serve, visit, workspace, past, tmp_path):
    choices = {"exclude": ["received"], "kinds": {"earlier_refunds": "category"}, "key": "request_id", "seed": 3}
    first = build(workspace, max_error=0.2, conditions=LARGE_TO_PERSON, spot_checks=0.1, **choices)
    workspace.archive(build(workspace, 60, name="old").name, by="Ann")
    ann = visit(f"{serve().url}/build")
    upload(ann, past)
    sees(ann, "the same “request_id” is decided only once")
    name = ann.get_by_role("textbox", name="Name", exact=True)
    name.fill("old")
    sees(ann, "“old” is archived")
    expect(ann.get_by_role("button", name="Build", exact=True)).to_be_disabled()
    name.fill("refunds")
    sees(ann, "“refunds” exists")
    expect(ann.get_by_label("At most this many in 100")).to_have_value("20")
    settle(ann)
    ann.get_by_role("button", name="Build", exact=True).dblclick()
    sees(ann, "What will differ")
    ann.reload()
    sees(ann, "What will differ")
    assert live(workspace) == 1 and len(workspace.versions.of("refunds")) == 2
    second = workspace.built("refunds", 2)
    assert Terms.of(workspace.versions.body(second.version)) == Terms.of(workspace.versions.body(first.version))
    assert (second.spec.settings.seed, second.spec.settings.spot_checks) == (3, 0.1)
    assert second.spec.settings.kinds["earlier_refunds"] == "category"

    first.revise(max_error=0.25, by="Bob")
    press(ann, "Make it live")
    sees(ann, "Version 3 has gone live since this build began")
    assert live(workspace) == 3
    sees(ann, "What will differ")
    bob = visit(ann.url, "Bob")
    sees(bob, "What will differ")
    press(ann, "Make it live")
    sees(ann, "Version 4 is live.")
    press(bob, "Make it live")
    sees(bob, "It is live.")
    assert live(workspace) == 4 and workspace.built("refunds").report.promise.level == 0.25

    other = refunds.examples(300).drop(columns=["amount"]).assign(decision="refund")
    other.to_csv(tmp_path / "refunds.csv", index=False)
    go_to(bob, "build")
    upload(bob, tmp_path / "refunds.csv")
    press(bob, "Build", exact=True)
    expect(bob.get_by_role("alert").filter(has_text="at least two different answers")).to_be_in_viewport()
    choose(bob, "Decision column", "photo_attached")
    lacks(bob, "at least two different answers")
    bob.get_by_text("Keep its 1 condition").click()
    settle(bob)
    press(bob, "Build", exact=True)
    sees(bob, "This looks like a different system")
    sees(bob, "The new version has no promise")
    expect(bob.get_by_role("button", name="Make it live")).to_be_disabled()
    bob.get_by_text("Replace it all the same").click()
    press(bob, "Make it live")
    expect(bob.locator(".notice.warn", has_text="Version 5 is live. It has no promise")).to_be_visible()
    expect(bob.locator(".notice.good")).to_have_count(0)


def start_build(page, past):
    upload(page, past)
    page.get_by_text("More options").click()
    choose(page, "A second model", "openai")
    page.get_by_role("button", name="Build", exact=True).click()
    sees(page, "System 2 has answered")


def test_long_work_is_listed_stopped_and_known_to_be_cut_off(serve, visit, workspace, past, llm):
    server = serve(env=llm.environment)
    start_build(carl := visit(f"{server.url}/build", "Carl"), past)
    carl.close()
    server.stop()

    url = serve(env=llm.environment).url
    start_build(ann := visit(f"{url}/build"), past)
    bob = visit(url, "Bob")
    sees(bob, "Started by Ann")
    bob.get_by_role("button", name="Stop").last.click()
    sees(ann, "It was stopped by Bob")  # although the model has not replied
    sees(bob, "It was stopped by Bob")
    assert workspace.systems() == []

    ann.get_by_label("Seed", exact=True).fill("1")  # other examples, whose replies are not cached
    ann.get_by_label("Seed", exact=True).press("Enter")
    lacks(ann, "It was stopped by Bob")
    ann.get_by_role("button", name="Build", exact=True).click()
    sees(ann, "System 2 has answered")
    build(workspace, 300, name="past")
    llm.gate.set()
    sees(ann, "Someone else built a system called “past”")
    sees(ann, "What will differ")
    press(ann, "Keep version 1 live")
    sees(ann, "Version 1 stays live")
    assert live(workspace, "past") == 1

    sees(bob, "Cut off")
    bob.reload()
    sees(bob, "Started by Carl")
    press(bob, "Dismiss")
    lacks(bob, "Cut off")


def test_overview_counts_what_is_in_trouble_and_sets_archived_systems_apart(serve, visit, workspace):
    build(workspace, 1_500, max_error=0.05, name="helped", slow=lambda case: (truth(case), 0.9))
    leave.system(workspace).ask(leave.case())
    build(workspace, 60, name="mistake").ask_many(cases(30))
    workspace.archive("mistake", by="Ann")
    workspace.rename("helped", "assisted", by="Ann")
    page = visit(serve().url)
    for text in ("System 2 failing", "Code not loaded", "0 of 1", "2 systems with a warning", "of 1 answer"):
        sees(page, text)
    for text in ("Promise in force", "no warnings"):
        lacks(page, text)
    expect(page.get_by_role("link", name="mistake")).to_have_attribute("href", "/report?system=mistake")
    page.get_by_role("link", name="See the back ends").click()
    sees(page, "A Python function")
    sees(page, "System 2 failing")
    page.get_by_text("Support triage").click()
    choose(page, "Back ends and systems", "assisted")
    sees(page, "are sent to its System 2")
    go_to(page, "decide?system=mistake")
    sees(page, "“mistake” is archived")
    go_to(page, "monitor?system=helped")
    sees(page, "“helped” is now called “assisted”")
