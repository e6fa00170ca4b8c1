"""Promises by answer and segment from the command line, over HTTP and on the pages."""

import json

from browsing import go_to, press, sees, settle
from built.test_promises import payments
from team.test_idempotency import client_of

import solvi_engine as sv


def test_the_command_line(cli, workspace, tmp_path):
    payments(1_500, 0).to_csv(tmp_path / "past.csv", index=False)
    build = ("build", "past.csv", "--label", "verdict", "--name", "payments")
    assert "such as fraud=0.02" in cli(*build, "--max-missed", "fraud", status=2)
    assert "20 in 100 cases of “fraud”" in cli(*build, "--max-error", 0.05, "--max-missed", "fraud=0.2")
    cli("revise", "payments", "--max-error", "none", "--max-missed", "", "--max-wrong", "fine=0.04")
    (status,) = json.loads(cli("status", "--json"))
    assert [(each["kind"], each["answer"], each["level"]) for each in status["limits"]] == [("max_wrong", "fine", 0.04)]


def test_over_http(workspace):
    with client_of(workspace) as api:
        options = {"label": "verdict", "max_missed": "fraud=0.2", "never_alone": "fraud"}
        built = api.post("/systems/payments/build-from-file", content=payments(1_500, 0).to_csv(), params=options)
        assert built.json()["report"]["promise"]["missed"] == [["fraud", 0.2]]
        terms = {"based_on": 1, "confirm": True, "max_error": 0.05, "max_missed": "default", "segments": ["region"]}
        assert api.post("/systems/payments/terms", json=terms).status_code == 200
        limits = api.get("/systems/payments/status").json()["limits"]
        assert {(each["kind"], each["column"]) for each in limits} == {
            ("max_error", "region"),
            ("max_missed", "region"),
        }
        assert api.post("/systems/payments/terms", json={"based_on": 2, "max_wrong": {"x": 0.1}}).status_code == 400


def test_a_lead_changes_the_promise_on_the_page(serve, visit, workspace):
    sv.build("verdict", payments(3_000, 0), max_error=0.05, name="payments", storage=workspace)
    page = visit(f"{serve().url}/report?tab=Change+the+promise")
    page.get_by_role("combobox", name="Wrongly giving the answer").click()
    page.get_by_role("option", name="fine", exact=True).click()
    sees(page, "2 in 100 “fine” answers given alone may be wrong.")
    page.keyboard.press("Escape")
    settle(page)
    press(page, "Use this promise")
    sees(page, "No answer is missed in more than 20 in 100")
    press(page, "Make it live")
    sees(page, "Limits by answer and segment")
    assert workspace.system("payments").report.promise.wrong == (("fine", 0.02),)
    go_to(page, "monitor")
    sees(page, "No answer that it covers has been checked lately.")

    workspace.system("payments").revise(max_missed={"fraud": 0.2})
    cases = payments(600, 1)
    workspace.system("payments").ask_many(cases.drop(columns="verdict"))
    checks = workspace.reviews.claim("Ann", 600, filter=sv.Filter(drawn=True))
    for claim in checks:
        workspace.reviews.answer(claim, "fraud" if claim is checks[0] else "fine")
    go_to(page, "")
    sees(page, "Missed cases of “fraud”: 1 such mistake in")
