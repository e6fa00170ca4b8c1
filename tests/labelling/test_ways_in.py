"""The same job from the command line, over HTTP, and on the pages."""

import json
import re
import zipfile

import httpx
import pandas as pd
from browsing import download, press, sees, settle, shown_item, type_in, upload
from labelling_team import ANSWERS, scored, work_until
from layer.mock_llm import MockLLM
from playwright.sync_api import expect

import solvi_engine as sv

# So plain that the job ends the same way, whenever the server happens to refit.
TOPICS = {
    "Delivery": "My parcel has not arrived",
    "Invoice": "Please send the invoice",
    "Login": "I forgot my password",
}


def topic_of(ticket_id):
    return list(TOPICS)[int(ticket_id.removeprefix("T-")) % 3]


def plain_tickets(count, first=0):
    ids = [f"T-{number}" for number in range(first, first + count)]
    return pd.DataFrame({"ticket_id": ids, "text": [f"{TOPICS[topic_of(id)]}, says customer {id[2:]}." for id in ids]})


def test_the_commands(cli, workspace, tmp_path):
    rows, truth = scored()
    rows.assign(amount="1,200.50").to_csv(tmp_path / "rows.csv", index=False)
    assert "label start" in cli("build", "rows.csv", "--label", "owner", "--name", "x", "--max-error", 0.1, status=2)
    options = ["--prediction", "said", "--confidence", "sure", "--max-error", 0.15]
    assert "400 rows" in cli("label", "start", "rows.csv", "--name", "file", *options)
    assert "not done" in cli("label", "download", "file", "--out", "out.csv", status=2)
    work_until(workspace, workspace.labelling("file"), truth)
    certificate = json.loads(cli("label", "download", "file", "--out", "out.csv", "--json"))
    written = pd.read_csv(tmp_path / "out.csv")
    assert (written["answered_by"] == "s1").sum() == certificate["by_machine"] and written["amount"][0] == "1,200.50"
    assert json.loads((tmp_path / "out.csv.certificate.json").read_text())["id"] == certificate["id"]
    said = cli("verify-receipt", "out.csv.certificate.json")
    assert certificate["words"] in said and len(said) < 1_000
    cli("label", "go-live", "file", "--as", "second name")
    assert "live as the system “second name”" in cli("label", "progress", "file")
    assert json.loads(cli("label", "go-live", "file", "--json"))["name"] == "second name"


def test_the_api_hides_the_label_that_a_sample_checks(serve, workspace):
    rows, truth = scored(200, risk=lambda sure: 0)
    with httpx.Client(base_url=f"{serve().url}/api/v1", trust_env=False, timeout=60) as api:
        scores = {"answer": "said", "confidence": "sure"}
        body = {"rows": rows.to_dict("records"), "answers": ANSWERS, "scores": scores, "max_error": 0.2}
        queue = api.post("/labellings/file/start", json=body).json()["queue"]
        assert api.get("/labellings/file/certificate").status_code == 409
        while not api.post("/labellings/file/advance").json()["done"]:
            for item in api.post("/queue/claim", json={"system": queue, "limit": 200}).json()["items"]:
                assert ("said" in item["input"]) == bool(item["candidates"]) == (item["cause"] != "blind_sample")
                answer = {name: item[name] for name in ("decision_id", "question")}
                assert api.post("/queue/answer", json=answer | {"answer": truth[int(item["input"]["n"])]}).is_success
        certificate, result = (api.get(f"/labellings/file/{part}").json() for part in ("certificate", "result"))
        assert sum(row["answered_by"] == "s1" for row in result) == certificate["by_machine"] > 0
        assert [each["done"] for each in api.get("/labellings").json()] == [True]


def label_on_screen(page):
    """Type the right answer, which is new the first time, and pick it."""
    before = shown_item(page)
    topic = topic_of(re.search(r"T-\d+", page.locator("[data-ref=case]").inner_text())[0])
    page.get_by_role("combobox", name="Find an answer").fill(topic)
    page.locator("[data-ref=choices] button").filter(has_text=topic).first.evaluate(
        "one => setTimeout(() => one.click(), 300)"
    )
    expect(page.locator("[data-ref=work]")).not_to_have_attribute("data-item", before)
    return before


def test_two_reviewers_go_from_an_empty_workspace_to_a_live_system(serve, visit, workspace, tmp_path):
    rows = plain_tickets(240)
    rows.to_csv(tmp_path / "tickets.csv", index=False)
    with MockLLM() as llm:
        url = serve(env=llm.environment | {"DECISION_PRICE": "2"}).url
        lead = visit(f"{url}/build?way=model", "Lead")
        upload(lead, tmp_path / "tickets.csv")
        sees(lead, "No column of this file looks like a decision")
        press(lead, "Label them first")
        type_in(lead, "Instructions", "Go by what the customer <b>wants</b>.")
        lead.get_by_role("spinbutton", name="At most this many").fill("15")
        lead.keyboard.press("Tab")
        settle(lead)
        press(lead, "Start labelling")
        expect(lead.locator(".sv h1")).to_have_text("Labelling")
        for place, topic in enumerate(list(TOPICS)[:2], 1):
            lead.get_by_role("textbox", name=f"Name of group {place}").fill(topic)
            lead.keyboard.press("Enter")
            sees(lead, f"“{topic}” is among the answers")
            settle(lead)
        lead.get_by_role("tab", name="Instructions").click()
        sees(lead, "A first pass takes 240 calls")
        lead.get_by_role("spinbutton", name="Spend at most").fill("0.002")
        press(lead, "Start the first pass")
        sees(lead, "The budget is used up")
        assert 0 < len(llm.requests) < 20

    job = workspace.labelling("tickets")
    desks, seen = [visit(f"{url}/review", name) for name in ("Ann", "Ben")], []
    for desk in desks * 2:
        seen.append(label_on_screen(desk))
        sees(desk, "All saved")
    sees(desks[0], "Go by what the customer <b>wants</b>.")
    assert len(set(seen)) == 4 and {each.reviewer for each in workspace.teamwork.standings()} == {"Ann", "Ben"}
    for desk in desks:
        desk.close()

    def work_on(stage):
        """The rest of their work, faster than by keys. Only the server advances the job."""
        while (status := job.status()).stage not in (stage, "done"):
            for name in ("Ann", "Ben"):
                workspace.reviews.release(name)
                for claim in workspace.reviews.claim(
                    name, 20, filter=sv.Filter(cause=None if stage == "done" else "to_label")
                ):
                    workspace.reviews.answer(claim, topic_of(claim.input["ticket_id"]), new_label=True)
            lead.wait_for_timeout(100)
        return status

    work_on("sampling")
    desk = visit(f"{url}/review", "Ben")
    while shown_item(desk) and "Blind sample" not in desk.locator("[data-ref=reason]").inner_text():
        label_on_screen(desk)
    assert "%" not in desk.locator("[data-ref=choices]").inner_text()
    label_on_screen(desk)
    sees(desk, "All saved")
    desk.close()
    status = work_on("done")

    sees(lead, f"and the machine {status.by_machine:,}")
    settle(lead)
    with zipfile.ZipFile(download(lead, "Download CSV with certificate", tmp_path / "labelled.zip")) as both:
        result, certificate = (
            pd.read_csv(both.open("tickets.csv")),
            json.load(both.open("tickets.csv.certificate.json")),
        )
    assert result["answer"].tolist() == list(map(topic_of, rows["ticket_id"]))
    assert certificate["most_wrong"] <= 0.15 * status.by_machine
    press(lead, "Go live")
    expect(lead.locator(".sv h1")).to_have_text("Report")
    decisions = workspace.system("tickets").ask_many(plain_tickets(3, 900))
    assert [each.candidates[0][0] for each in decisions] == list(TOPICS) and workspace.verify().ok
