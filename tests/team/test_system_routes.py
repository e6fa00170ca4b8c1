"""A system's life and a case's life, over HTTP."""

import threading
from concurrent.futures import ThreadPoolExecutor

import leave
import pytest
import refunding
from fastapi.encoders import jsonable_encoder
from team.test_idempotency import client_of, post

import solvi_engine as sv
from solvi_engine.systems.requests import DecisionRequest, Requests
from solvi_workbench.data import refunds
from solvi_workbench.integrations import mcp_server
from solvi_workbench.presentation import wording

OPTIONS = {"label": "decision", "max_error": 0.2}


@pytest.fixture
def api(workspace):
    with client_of(workspace) as client:
        client.headers["authorization"] = "Bearer any"
        yield client


def build(api, name="refunds", **options):
    content = refunds.examples(400).to_csv(index=False)
    return api.post(f"/systems/{name}/build-from-file", content=content, params=OPTIONS | options)


def listed(api, workspace):
    """What each list says about the systems."""
    tool = mcp_server.tools(workspace)["list_systems"]
    models = {each["name"]: each["description"] for each in api.get("http://127.0.0.1/v1/models").json()["models"]}
    return {each["name"]: each for each in api.get("/systems").json()}, tool.run(tool.arguments())["status"], models


def test_a_build_replaces_only_the_version_that_the_caller_names(api, workspace):
    built = build(api, key="request_id").json()
    assert (built["version"], built["promised"], built["text"]) == (1, True, workspace.system("refunds").explain())
    assert api.get("/systems/refunds/report").json() == built | {"health": "holding", "flag": None}
    assert "<html" in api.get("/systems/refunds/report.html").text
    assert [build(api, **options).status_code for options in ({}, {"replaces": 2})] == [409, 409]
    assert build(api, "new", replaces=1).status_code == 404
    assert build(api, "new", label="nothing").status_code == 400
    assert build(api, replaces=1, seed=1, live=False).json()["live"] is False
    promotion = {"version": 2, "based_on": 1}
    assert api.post("/systems/refunds/promote", json=promotion).json()["differences"][0]["term"] == "model"
    assert api.get("/systems/refunds/status").json()["version"] == 1
    assert api.post("/systems/refunds/promote", json=promotion | {"confirm": True}).json()["version"] == 2
    assert api.post("/systems/refunds/promote", json=promotion | {"confirm": True}).status_code == 409
    versions = api.get("/systems/refunds/versions").json()
    assert [(each["live"], each["terms"]["key"]) for each in versions] == [(False, "request_id"), (True, "request_id")]


def test_a_build_holds_nobody_up_and_does_not_replace_what_came_meanwhile(api, workspace, monkeypatch):
    fitting, go_on, real = threading.Event(), threading.Event(), sv.build

    def paused(*arguments, **options):
        return real(*arguments, **options, progress=lambda doing, done: fitting.set() or go_on.wait(60))

    monkeypatch.setattr(sv, "build", paused)
    with ThreadPoolExecutor(1) as pool:
        building = pool.submit(build, api, "claims")
        assert fitting.wait(60)
        leave.escalating(workspace).save()
        assert post(api, "/systems/claims/ask", "1", {"input": {"text": "a"}}).status_code == 200
        go_on.set()
    assert (building.result().status_code, len(workspace.versions.of("claims"))) == (409, 1)


def test_terms_are_previewed_and_based_on_a_version(api, workspace):
    refunding.build(workspace, 400, max_error=0.2)

    def change(**body):
        return api.post("/systems/refunds/terms", json={"based_on": 1} | body)

    before, preview = workspace.records.count(), change(conditions=refunding.LARGE_TO_PERSON).json()
    assert (preview["changed"], preview["differences"][0]["term"]) == (False, "conditions")
    assert change(max_error=0.001, confirm=True).status_code == 400 and workspace.records.count() == before
    assert change(conditions=refunding.LARGE_TO_PERSON, confirm=True).json()["version"] == 2
    assert change(max_error=0.3, confirm=True).json()["version"] == 3
    assert change(conditions=[], confirm=True).status_code == 409
    assert workspace.system("refunds").ask(refunding.cases(1)[0] | {"amount": 300}).by == "human"


def test_known_cases_priorities_and_withdrawal(api, workspace):
    refunding.build(workspace, 400, max_error=0.2, key="request_id", conditions=refunding.LARGE_TO_PERSON)
    cases = [case | {"amount": 300} for case in jsonable_encoder(refunding.cases(4))]
    first = api.post("/systems/refunds/ask", json={"input": cases[1]}).json()
    assert (first["key"], first["repeated"]) == (cases[1]["request_id"], False)
    body = {"inputs": cases[:3], "source": "monday.csv", "priority": "low"}
    batch = post(api, "/systems/refunds/ask-many", "monday", body).json()
    assert ([each["repeated"] for each in batch], batch[1]["id"]) == ([False, True, False], first["id"])
    assert post(api, "/systems/refunds/ask-many", "monday", body).json() == batch
    assert {(each["repeated"], each["batch"]) for each in api.post("/systems/refunds/ask-many", json=body).json()} == {
        (True, None)
    }
    api.post("/systems/refunds/ask", json={"input": cases[3], "priority": "high"})
    assert [claim.priority for claim in workspace.reviews.peek()] == ["high", "normal", "low", "low"]

    def standing(reply):
        stored = api.get(f"/decisions/{reply['id']}").json()
        assert stored["key"] == reply["key"]
        return stored["waiting"], stored["closed"]

    afresh = api.post("/systems/refunds/ask-many", json=body | {"again": True}).json()
    assert (standing(first), standing(afresh[1])) == ((False, "replaced"), (True, None))
    assert [each["id"] for each in api.get("/systems/refunds/batches").json()] == [
        afresh[0]["batch"],
        batch[0]["batch"],
    ]
    assert api.post(f"/batches/{afresh[0]['batch']}/withdraw", json={"why": "twice"}).json() == {"withdrawn": 3}
    assert (standing(first), standing(afresh[1])) == ((True, None), (False, "withdrawn"))


def test_requests_that_share_a_commit_come_out_as_they_would_alone(workspace):
    system = refunding.build(workspace, 400, max_error=0.2, key="request_id")
    known, *new = refunding.cases(3)
    old = system.ask(known)
    system.ask(known | {"amount": 1})
    requests = Requests(workspace)
    back, onward = requests.decide("refunds", [DecisionRequest([case]) for case in (known, known | {"amount": 2})])
    assert back.decisions[0].id != old.id and not onward.decisions[0].repeated
    results = requests.decide("refunds", [DecisionRequest([case]) for case in (new[0], known | {"amount": 2}, new[1])])
    assert [(each.decisions[0].repeated, each.batch) for each in results] == [
        (False, None),
        (True, None),
        (False, None),
    ]
    assert workspace.records.batches() == []
    with pytest.raises(sv.SolviError, match="nobody's batch"):
        workspace.withdraw(workspace.records.batch_of(results[0].decisions[0].id), by="Ann", why="a slip")
    assert workspace.replay().ok


def test_every_list_says_what_ask_does_without_the_encoder(workspace, workspace_location, monkeypatch):
    rows = [({"text": f"please {word} my order number {n}"}, word) for n in range(150) for word in ("ship", "cancel")]
    sv.build("intent", rows, max_error=0.2, kinds={"text": "text"}, storage=workspace)
    monkeypatch.setenv("SOLVI_ENCODER", "off")
    with sv.Workspace(workspace_location) as restarted, client_of(restarted) as api:
        api.headers["authorization"] = "Bearer any"
        flag = wording.flag(restarted.status("intent"))
        systems, tools, models = listed(api, restarted)
        assert tools["intent"] == {"health": "stopped", "flag": flag} and "encoder" in flag
        assert systems["intent"].items() >= tools["intent"].items() and flag in models["intent"]
        assert api.get("/systems/intent/status").json().items() >= systems["intent"].items()
        asked = api.post("/systems/intent/ask", json={"input": {"text": "please ship it"}})
        assert (asked.status_code, asked.json()["answers"]["intent"]["by"]) == (200, "human")


def test_an_archived_or_renamed_system_says_so(api, workspace):
    leave.escalating(workspace).save()
    jev = {"model": "claims", "state": "a", "questions": {"route": {"type": "noul", "instructions": "Pay?"}}}

    def refusals():
        asked = api.post("/systems/claims/ask", json={"input": {}}), api.post("http://127.0.0.1/v1/systemone", json=jev)
        with pytest.raises(sv.SolviError) as refused:
            mcp_server.Layer(workspace).ask_system("claims", {})
        (status,) = {each.status_code for each in (*asked, build(api, "claims"))}
        assert {each.json()["detail"] for each in asked} == {str(refused.value)}
        return status, str(refused.value)

    api.post("/systems/claims/archive", json={"why": "a mistake"})
    assert refusals()[0] == 400 and "is archived" in refusals()[1]
    assert not any("claims" in names for names in listed(api, workspace))
    assert [each["health"] for each in api.get("/systems?archived=true").json()] == ["archived"]
    api.post("/systems/claims/unarchive", json={})
    assert api.post("/systems/claims/rename", json={"new": "a/b"}).json() == {"name": "a/b"}
    assert refusals()[0] == 404 and "renamed “a/b”" in refusals()[1]
    assert "renamed “a/b”" in api.get("/systems/claims/status").json()["detail"]
    assert api.post("/systems/a/b/ask", json={"input": {"text": "a"}}).status_code == 200
