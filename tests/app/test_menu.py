"""The menu, and the system that a tab keeps from page to page."""

from browsing import choose, go_to, open_page, sees
from labelling_team import start_scored
from playwright.sync_api import expect

import solvi_engine as sv


def add(workspace, name, asks="Pay?"):
    question = sv.Question("pay", asks, sv.Answer.yes_no())
    always = [{"when": [{"column": "note", "op": "blank"}], "then": "yes"}]
    sv.System(None, [question], name=name, storage=workspace, conditions=always).ask({"note": None})


def is_about(page, title, name):
    open_page(page, title)
    expect(page.get_by_role("combobox", name="System")).to_have_value(name)


def test_each_tab_keeps_its_own_system(serve, visit, workspace):
    for name in ("a", "b", "c"):
        add(workspace, name)
    job, _ = start_scored(workspace, size=40)
    url = serve().url
    first = visit(f"{url}/review")
    choose(first, "System", "b")
    choose(first, "System", job.queue)
    is_about(first, "Monitor", "b")
    is_about(first, "Review", job.queue)

    second = first.context.new_page()
    second.goto(f"{url}/monitor")
    expect(second.get_by_role("combobox", name="System")).to_have_value("b")
    choose(second, "System", "c")

    open_page(first, "Overview")  # Its address names no system.
    workspace.rename("b", "d", by="Bob")
    add(workspace, "b", "Pay now?")
    first.reload()
    is_about(first, "Monitor", "d")
    is_about(second, "Report", "c")

    workspace.archive("c", by="Bob")
    is_about(second, "Monitor", "c")
    go_to(second, "review")
    sees(second, "“c” is archived")
    second.get_by_role("link", name="d", exact=True).click()
    expect(second.get_by_role("combobox", name="System")).to_have_value("d")
