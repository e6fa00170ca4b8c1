import json

import pandas as pd
from browsing import choose, download, key, open_page, press, sees, shown_item, type_in, upload

import solvi_engine as sv
from solvi_workbench.data import refunds


def prepare(workspace, folder):
    examples = refunds.examples(900)
    sv.build(
        "decision",
        examples.assign(customer_id=examples["request_id"]),
        max_error=0.1,
        name="refunds",
        storage=workspace,
    )
    today = refunds.examples(40, first=9_000).drop(columns="decision")
    today.assign(
        customer_id=[f"C-{n % 10}" for n in range(40)],
        reason="damaged",
        days_since_delivery=1,
        earlier_refunds=0,
        amount=20,
    ).to_csv(folder / "today.csv", index=False)
    pd.DataFrame({"customer": ["C-1", "C-2"], "account": ["blocked", "blocked"]}).to_csv(
        folder / "blocked.csv", index=False
    )


def test_import_decide_preview_confirm_and_answer_the_changed_cases(serve, visit, workspace, tmp_path):
    prepare(workspace, tmp_path)
    page = visit(f"{serve().url}/knowledge")
    upload(page, tmp_path / "blocked.csv")
    sees(page, "This would add: 2 new facts")
    press(page, "Import", exact=True)
    sees(page, "Imported: 2 new facts")

    open_page(page, "Report")
    page.get_by_role("tab", name="Conditions").click()
    choose(page, "Look up facts by", "customer_id")
    choose(page, "Facts to look up", "account")
    page.keyboard.press("Escape")
    press(page, "Add a condition")
    choose(page, "If column", "account")
    choose(page, "Test", "is not blank")
    choose(page, "Then", "answer: refuse")
    press(page, "Save conditions")
    press(page, "Make it live")
    sees(page, "Condition 1: if account is not blank")
    open_page(page, "Decide")
    upload(page, tmp_path / "today.csv")
    press(page, "Decide 40 rows")
    sees(page, "Forced by a check 8")

    open_page(page, "Knowledge")
    page.get_by_role("link", name="C-1").click()
    sees(page, "What hangs on it")
    page.get_by_role("link", name="Preview retracting it").click()
    sees(page, "It read C-1: account = blocked; now C-1: account is not known.")
    diff = pd.read_csv(download(page, "Download CSV", tmp_path / "diff.csv"))
    assert list(zip(diff["before"], diff["after"], strict=True)) == [("refuse", "refund")] * 4
    assert workspace.knowledge.value("C-1", "account") == "blocked"
    type_in(page, "Why?", "the wrong customer")
    press(page, "Confirm")
    sees(page, "Done.")
    page.reload()
    sees(page, "It read C-1: account as blocked; now not known.")
    page.get_by_role("link", name="Review the changed cases").click()
    answered = []
    for _ in range(4):
        answered.append(shown_item(page))
        key(page, "1")
    sees(page, "Nothing is waiting")
    assert answered == list(diff["decision_id"])
    assert {workspace.records.decision(id).final["decision"].answer for id in answered} == {"refund"}

    workspace.knowledge.tell(("C-2", "account", "fine"), source="person", by="Bob")
    open_page(page, "Overview")
    page.locator(".notice", has_text="Disputed facts").get_by_role("link").click()
    sees(page, "What is the account of C-2?")
    key(page, "2")
    sees(page, "Nothing is waiting")
    assert (workspace.knowledge.value("C-2", "account"), workspace.verify().ok) == ("fine", True)


def test_the_same_from_the_command_line(cli, workspace, tmp_path):
    prepare(workspace, tmp_path)
    load = ["knowledge", "import", "blocked.csv", "--key", "customer", "--by", "fraud desk", "--json"]
    imported = json.loads(cli(*load))["id"]
    (tmp_path / "table.json").write_text(
        json.dumps([{"when": [{"column": "account", "op": "not_blank"}], "then": "refuse"}])
    )
    cli("revise", "refunds", "--lookup", "customer_id=account", "--conditions", "table.json")
    cli("decide", "refunds", "today.csv", "--out", "out.csv")
    (item,) = json.loads(cli("knowledge", "search", "C-1", "--json"))
    assert len(json.loads(cli("knowledge", "show", item["id"], "--json"))["read_by"]) == 4
    assert "only the justification in 4" in cli("knowledge", "correct", item["id"], "frozen")
    assert "the answer changes in 8" in cli("knowledge", "retract", "--said-by", "fraud desk")
    assert "who takes it back" in cli("knowledge", "retract", imported, "--confirm", status=2)
    signed = ["--confirm", "--by", "Ann", "--why", "wrong file", "--json"]
    done = json.loads(cli("knowledge", "retract", imported, "--out", "diff.csv", *signed))
    assert len(pd.read_csv(tmp_path / "diff.csv")) == workspace.reviews.backlog(sv.Filter(cause="changed")).waiting == 8
    cli("knowledge", "undo", done["id"], *signed)
    assert json.loads(cli(*load))["unchanged"] == 2
    assert "[disputed" in cli("knowledge", "tell", "C-1", "account", "fine", "--by", "Bob")
    assert "Disputed: " in cli("knowledge", "status")
