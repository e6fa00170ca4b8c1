"""Upload, build, report, decide, review, export and verify, in Chromium."""

import sqlite3

import pandas as pd
from browsing import choose, download, go_to, key, open_page, press, sees, settle, shown_item, type_in, upload
from playwright.sync_api import expect

from solvi_workbench.data import refunds, tickets
from solvi_workbench.showcase import demo, story


def test_the_main_job(serve, visit, workspace, tmp_path):
    refunds.examples(1_500).to_csv(tmp_path / "past.csv", sep=";", decimal=",", index=False)
    today = refunds.examples(60, first=9_000).drop(columns="decision").assign(remark="=1+1")
    today.to_excel(
        tmp_path / "today.xlsx",
        index=False,
        engine="xlsxwriter",
        engine_kwargs={"options": {"strings_to_formulas": False}},
    )
    page = visit(serve().url, name=None)
    page.get_by_role("link", name="Build a system").click()
    sees(page, "A table with one past case a row")
    upload(page, tmp_path / "past.csv")
    sees(page, "1,500 rows.")
    choose(page, "Kind of received", "leave out")
    page.get_by_text("It goes live by itself").click()
    settle(page)
    press(page, "Build", exact=True)
    page.reload()

    sees(page, "At most 5 in 100 answers given alone are wrong.")
    sees(page, "received (left out on request)")
    assert workspace.status("past").keep_learning
    reviews = page.locator("[data-out=reviews]").inner_text()
    page.locator("[name=level]").press("End")
    expect(page.locator("[data-out=reviews]")).not_to_have_text(reviews)
    file = visit(download(page, "Download for stakeholders", tmp_path / "report.html").as_uri())
    sees(file, "Not covered")
    expect(file.locator("[data-out=reviews]")).to_have_text(reviews)
    assert "R-00" not in file.content()

    page.get_by_role("tab", name="Conditions").click()
    press(page, "Add a condition")
    choose(page, "If column", "amount")
    choose(page, "Test", "is more than")
    type_in(page, "Value", "lots")
    press(page, "Save conditions")
    sees(page, "is not a number")
    type_in(page, "Value", "300")
    choose(page, "Then", "answer: refuse")
    press(page, "Save conditions")
    press(page, "Make it live")
    sees(page, "Condition 1: if amount is more than “300”, the answer is “refuse”.")

    open_page(page, "Decide")
    upload(page, tmp_path / "today.xlsx")
    press(page, "Decide 60 rows")
    sees(page, "60 rows of today.xlsx decided")
    answers = pd.read_excel(download(page, "Download Excel", tmp_path / "answers.xlsx"), engine="openpyxl")
    assert list(answers["request_id"]) == list(today["request_id"])
    assert set(answers["remark"]) == {"=1+1"}
    assert set(answers.loc[answers["amount"] > 300, "answered_by"]) == {"check"}

    page.get_by_role("link", name="Review the rest").click()
    type_in(page, "Who is reviewing?", "Zoë")
    press(page, "Start reviewing")
    item = shown_item(page)
    key(page, "2")
    sees(page, "1 answered here")
    sees(page, "All saved")

    open_page(page, "Decide")
    page.get_by_role("tab", name="Download decisions").click()
    exported = pd.read_csv(download(page, "Download CSV", tmp_path / "final.csv")).set_index("decision_id")
    assert list(exported.loc[item, ["final_answer", "reviewer"]]) == ["refuse", "Zoë"]

    open_page(page, "Records")
    press(page, "Verify", exact=True)
    sees(page, "all intact")
    press(page, "Replay", exact=True)
    sees(page, "60 decisions checked: all came out the same")
    type_in(page, "Search", exported.loc[item, "request_id"])
    page.get_by_role("link", name=item).click()
    sees(page, "Final answer: refuse, by Zoë")

    database = sqlite3.connect(workspace.folder / "workspace.db", isolation_level=None)
    forge = "UPDATE records SET body = CAST(replace(body, 'R-00', 'R-99') AS BLOB) WHERE seq = ?"
    database.execute(forge, [item.partition("-")[0]])
    database.close()
    open_page(page, "Records")
    press(page, "Verify", exact=True)
    sees(page, "changed after it was stored")


def test_a_file_is_shown_as_read_and_can_be_corrected_on_the_page(serve, visit, tmp_path):
    rows = [
        f"0{n % 9 + 1}/02/2024;{'ask Bob' if n == 7 else n * 7};{'přišlo' if n % 2 else 'zboží'}" for n in range(60)
    ]
    lines = ["Claims", "Exported:;2024-03-01", "day;amount;label", *rows, "Source: the desk"]
    (tmp_path / "past.csv").write_bytes("\n".join(lines).encode("cp1250"))
    page = visit(f"{serve().url}/build")
    upload(page, tmp_path / "past.csv")
    preview = page.locator(".first-rows")
    expect(preview).to_contain_text("60 rows. Read as 3 columns, header in row 3, separator: semicolon")
    expect(preview).to_contain_text("row 11: 'ask Bob' is not a number. Read 1 such cell as blank")
    expect(preview).to_contain_text("přišlo")
    sees(page, "Set the date order")
    choose(page, "Date order", "Day first: 31/12")
    expect(preview).to_contain_text("2024-02-09")
    choose(page, "Units and footer", "Keep all rows")
    expect(preview).to_contain_text("61 rows")
    choose(page, "Kind of amount", "category")
    expect(preview.get_by_role("cell", name="ask Bob")).to_have_count(1)
    choose(page, "Encoding", "Unicode (UTF-8)")
    sees(page, "Line 4 is not utf-8 text")
    choose(page, "Encoding", "Western European")
    expect(preview).to_contain_text("pøišlo")
    choose(page, "Separator", "None: one text a line")
    choose(page, "Header row", "No header")
    expect(preview).to_contain_text("64 rows. Read as 1 column, no header")


def test_the_demos_story(serve, visit, workspace):
    page = visit(serve("--no-browser", command="demo").url)
    sees(page, "Refunds (demo)")
    page.get_by_role("link", name="See the labelling").wait_for(timeout=120_000)
    for stop, words in (
        ("See what it promises", "This holds with 90% confidence"),
        ("See when to trust it", "The answers are your own model's"),
        ("See the labelling", "Every row has its label"),
    ):
        page.get_by_role("link", name=stop).click()
        sees(page, words)
        open_page(page, "Overview")
    assert workspace.records.routes(demo.OWN_MODEL)["s1"] > 100
    assert workspace.labelling(demo.RAW_FILE).status().by_machine > 750
    count = workspace.records.count()
    demo.finish(workspace, lambda *_: None)  # as after a restart
    assert workspace.records.count() == count

    page.get_by_role("link", name="Play the two-minute story").click()
    press(page, "Let the new tickets in")
    sees(page, "Answering less")
    sees(page, "It noticed that the tickets had changed")
    sees(page, "What changed")
    press(page, "Let the reviewers answer")
    sees(page, "the system learned version 2, which went live by itself")
    press(page, "Let more tickets in")
    sees(page, "Of the last 300 tickets")
    last = workspace.records.latest(demo.TICKETS, 300)
    alone = [each for each in last if each.verdicts["topic"].by != "human"]
    wrong = sum(each.verdicts["topic"].answer != tickets.true_topic(each.trace.input["ticket_id"]) for each in alone)
    assert len(alone) > 240
    sees(page, f"it answered {len(alone) / 300:.0%} alone")
    sees(page, f"{wrong} of its {len(alone)} answers were wrong")
    sees(page, "Promise in force")

    go_to(page, f"report?system={demo.TICKETS}", "Columns")
    sees(page, "What a text says is not measured here.")

    open_page(page, "Decide")
    page.get_by_role("tab", name="One case").click()
    page.get_by_role("textbox", name="message").fill("How do I redeem a gift card?")
    press(page, "Try it")
    expect(page.locator(".tile .value")).to_have_text("Gift card")
    sees(page, "Nearest labelled examples")

    # The story claims no recovery that the ledger does not show.
    workspace.promote(demo.TICKETS, 1)
    demo.arrive(workspace, tickets.NEW_FROM, 300, lambda *_: None)
    alone = sum(each.verdicts["topic"].by != "human" for each in workspace.records.latest(demo.TICKETS, 300))
    words = story.told(workspace, workspace.status(demo.TICKETS))[1]
    assert alone < 200 and f"Of the last 300 tickets it answered {alone / 300:.0%} alone" in words
