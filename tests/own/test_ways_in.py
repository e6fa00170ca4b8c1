"""Your own model from the command line, over HTTP and in the browser."""

import json
import re
from pathlib import Path

import httpx
import pandas as pd
from browsing import choose, go_to, press, sees, upload
from layer.mock_llm import MockLLM, completion
from playwright.sync_api import expect
from team.test_idempotency import client_of

import solvi_engine as sv
from solvi_workbench.data import predictions, refunds, tickets
from solvi_workbench.presentation.claims import for_desk


def test_the_command_line(cli, workspace, tmp_path):
    predictions.results(700, skill=2).to_csv(tmp_path / "past.csv", index=False)
    new = predictions.results(50, 5_000).drop(columns="truth").astype({"confidence": object})
    new.loc[0, "confidence"], new.loc[1, "model_version"] = "timeout", "v2"
    new.to_csv(tmp_path / "new.csv", index=False)
    build = ("build", "past.csv", "--label", "truth", "--name", "triage", "--max-error", 0.1)
    assert "need --prediction" in cli(*build, "--confidence", "confidence", status=2)
    assert "None was spent on fitting" in cli(*build, "--scores")
    assert "New version of your model (1)" in cli("decide", "triage", "new.csv", "--out", "out.csv")
    out = pd.read_csv(tmp_path / "out.csv")
    alone = out[out["answered_by"] == "s1"]
    assert len(alone) > 30 and (alone["answer"] == alone["prediction"]).all()
    assert "“timeout”" in out["why"][0] and "has not proved itself" in out["why"][1]


def test_spot_checks_hide_the_models_result_from_every_reviewer(workspace):
    past, new = predictions.results(400, skill=4), predictions.results(160, 5_000, skill=4).drop(columns="truth")
    system = sv.build("truth", past, scores=True, max_error=0.1, spot_checks=0.2, storage=workspace)
    system.ask_many(new.assign(confidence=[0.01, *new["confidence"][1:]]))
    workspace.relearn("truth")
    checked = workspace.reviews.claim("Ann", filter=sv.Filter(cause="spot_check"))[0]
    workspace.reviews.answer(checked, checked.input["prediction"], second_opinion=True)
    with client_of(workspace) as api:
        api.headers["authorization"] = "Bearer any"
        items = api.get("/queue", params={"limit": 200}).json()["items"]
    assert checked.decision_id in [item["decision_id"] for item in items]
    assert {"spot_check", "label_wanted", "uncovered"} <= {item["cause"] for item in items}
    for item in items:
        assert ("prediction" in item["input"]) == ("confidence" in item["input"]) == bool(item["candidates"])
    for claim in workspace.reviews.claim("Bob", 200):
        shown = for_desk(workspace, claim, workspace.teamwork.policy("truth"))
        assert ("prediction" in shown["case_html"] + shown["gist"]) == bool(shown["candidates"])


def test_a_function_that_is_not_loaded_points_to_scores(workspace, workspace_location):
    frame = refunds.examples(400)
    truths = dict(zip(frame["request_id"], frame["decision"], strict=True))
    sv.build("decision", frame, max_error=0.1, storage=workspace, slow=lambda case: (truths[case["request_id"]], 0.9))
    with sv.Workspace(workspace_location) as elsewhere:
        assert "scores=sv.Scores(" in elsewhere.system("decision").ask(refunds.request(9_000)[0]).why
        assert "scores=sv.Scores(" in elsewhere.status("decision").slow_trouble


def test_the_recipe_for_a_judge_and_a_file_over_http(workspace):
    page = (Path(__file__).parents[2] / "docs" / "own-model.md").read_text()
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[-1], recipe := {})

    def judge(request):
        number = int(request["messages"][0]["content"].split()[-1])
        doubt = 0.6 if number % 5 == 0 else 0.001 * (1 + number % 7)
        return completion("", tokens={" Yes" if number % 2 or number % 10 == 0 else " No": -doubt})

    labelled = [{"question": "Why?", "reply": f"Reply {n}", "human": "yes" if n % 2 else "no"} for n in range(150)]
    with MockLLM() as mock, httpx.Client(base_url=mock.url) as llm, client_of(workspace) as api:
        mock.usual, api.headers["authorization"] = judge, "Bearer any"
        assert "log-probability" in recipe["build"](api, llm, labelled)
        sure, unsure = (recipe["ask"](api, llm, {"question": "How?", "reply": f"Reply {n}"}) for n in (701, 700))
        assert (sure["answers"]["human"]["answer"], unsure["answers"]["human"]["by"]) == ("yes", "human")

        def build(scores):
            options = {"label": "truth", "max_error": 0.2, "scores": json.dumps(scores)}
            return api.post("/systems/file/build-from-file", content=predictions.results(200).to_csv(), params=options)

        assert [build(scores).status_code for scores in ({"answer": "none"}, {"colour": 1}, True)] == [400, 422, 200]
        assert workspace.built("file").spec.settings.scores.confidence == "confidence"


def test_from_an_empty_workspace_to_a_live_system_and_its_next_model(serve, visit, workspace, tmp_path):
    past = predictions.results(700, skill=4)
    past.assign(confidence=past["confidence"] * 100).to_csv(tmp_path / "triage.csv", index=False)
    page = visit(f"{serve().url}/build?way=unlabelled")
    upload(page, tmp_path / "triage.csv")
    sees(page, "seems to have the right answers already")
    page.get_by_text("Past decisions", exact=True).click()
    sees(page, "seems to hold a model's predictions")
    expect(page.get_by_role("button", name="Build", exact=True)).to_have_count(0)
    press(page, "Keep my model's answers")
    sees(page, "“confidence” is a percentage")
    choose(page, "Its answer", "channel")
    sees(page, "cannot be read in 700 of 700")
    expect(page.get_by_role("button", name="Build", exact=True)).to_be_disabled()
    choose(page, "Its answer", "prediction")
    sees(page, "It is right in")
    press(page, "Build", exact=True)
    sees(page, "It is live, and has decided nothing yet")
    sees(page, "None was spent on fitting")

    new = predictions.results(200, 5_000, "v2", 20).drop(columns="truth")
    workspace.system("triage").ask_many(new.assign(confidence=new["confidence"] * 100))
    go_to(page, "monitor?system=triage")
    sees(page, "Not proved: every case goes to a person")
    for claim in workspace.reviews.claim("Bob", 400):
        workspace.reviews.answer(claim, tickets.true_topic(claim.input["ticket_id"]))
    workspace.maintain()
    while workspace.status("triage").learning:  # the server's own learning came first
        page.wait_for_timeout(50)
    go_to(page, "monitor?system=triage&again=1")
    sees(page, "Proved; trusted once version")
    press(page, "Promote version")
    expect(page.get_by_role("cell", name="Trusted", exact=True)).to_have_count(2)
