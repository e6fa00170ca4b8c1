"""A request that is sent again gets its first reply and changes nothing, on every route that writes."""

import time
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import leave
import pytest
import refunding
from fastapi.encoders import jsonable_encoder
from fastapi.testclient import TestClient
from labelling_team import ANSWERS, answer_all, scored
from layer.mock_llm import MockLLM, first_answers
from policy.drafters import CHEAPER, scripted
from prometheus_client import CollectorRegistry

import solvi_engine as sv
from solvi_engine.errors import StorageError
from solvi_engine.ledger.records import seq_of
from solvi_workbench.data import refunds
from solvi_workbench.server.access import AccessPolicy
from solvi_workbench.server.api.app import create_app
from solvi_workbench.server.middleware import AccessMiddleware

on_both_stores = pytest.mark.parametrize("store_kind", ["sqlite", "postgres"])


def client_of(workspace):
    """The API of one server. Another `Workspace` on the same store makes a second server, or a restarted one."""
    access = AccessPolicy(workspace.accounts)
    app = AccessMiddleware(create_app(workspace, access, CollectorRegistry()), access, "/_stcore")
    return TestClient(app, base_url="http://127.0.0.1/api/v1")


@pytest.fixture
def api(workspace):
    with client_of(workspace) as client:
        yield client


@pytest.fixture
def other(workspace, workspace_location):
    with sv.Workspace(workspace_location) as second, client_of(second) as client:
        yield client


def post(client, path, key, body, **options):
    return client.post(path, json=body, headers={"Idempotency-Key": key}, **options)


def cases(count, first=5_000):
    return jsonable_encoder(refunding.cases(count, first))


def status(value, subject="c1"):
    return {"subject": subject, "relation": "status", "value": value, "source": "person", "supersede": True}


def state(workspace):
    return workspace.records.count(), workspace.ledger.database.rows("SELECT * FROM claims ORDER BY 1, 2")


def every_write(workspace, monkeypatch):
    """A request that succeeds for each route: its path, its parameters and its body. Each gets the last one's reply."""
    name, examples = {"name": "refunds"}, refunds.examples(400)
    options = {"label": "decision", "max_error": 0.2}
    rows = examples.astype(str).to_dict("records")
    yield "/systems/{name}/build", name, {"json": {"rows": rows} | options}
    yield "/systems/{name}/build-from-file", {"name": "b"}, {"content": examples.to_csv(index=False), "params": options}
    yield "/systems/{name}/rename", {"name": "b"}, {"json": {"new": "c"}}
    yield "/systems/{name}/archive", {"name": "c"}, {"json": {}}
    yield "/systems/{name}/unarchive", {"name": "c"}, {"json": {}}
    change = {
        "based_on": 1,
        "conditions": [{"when": [{"column": "amount", "op": "gt", "value": 100}]}],
        "confirm": True,
    }
    yield "/systems/{name}/costs", name, {"json": {"costs": {"review": 2, "mistake": 10}}}
    yield "/systems/{name}/order", name, {"json": {"order": "largest", "column": "amount"}}
    yield "/systems/{name}/doubts", name, {"json": {}}
    yield "/systems/{name}/terms", name, {"json": change}
    asked = yield "/systems/{name}/ask", name, {"json": {"input": cases(1, 4_000)[0] | {"amount": 1}}}
    yield "/decisions/{id}/reopen", asked, {"json": {"why": "a complaint"}}
    batch = yield "/systems/{name}/ask-many", name, {"json": {"inputs": cases(200)}}
    yield "/systems/{name}/ask-file", name, {"content": examples.head(2).to_csv(index=False)}
    (item,) = (yield "/queue/claim", {}, {"json": {"limit": 1}})["items"]
    answer = {"decision_id": item["decision_id"], "answer": refunding.truth(item["input"])}
    yield "/queue/answer", {}, {"json": answer | {"question": "decision"}}
    yield "/outcomes", {}, {"json": {"outcomes": [answer]}}
    yield "/systems/{name}/promote", name, {"json": {"version": 1, "based_on": 2, "confirm": True}}
    yield "/systems/{name}/redecide", name, {"json": {"confirm": True}}
    yield "/systems/{name}/relearn", name, {"json": {}}
    yield "/batches/{id}/withdraw", {"id": batch[0]["batch"]}, {"json": {"why": "the wrong day"}}
    yield from labelling_writes(workspace)
    yield from policy_writes(workspace, monkeypatch)
    workspace.knowledge.tell(("c3", "tier", 1), source="person", by="a careless feed")
    fact = yield "/knowledge/fact", {}, {"json": status("active")}
    yield "/knowledge/{id}/propose-retraction", fact, {"json": {"why": "wrong"}}
    proposal = yield "/knowledge/{id}/propose-correction", fact, {"json": {"why": "wrong", "value": "closed"}}
    yield "/knowledge/proposals/{id}/decline", proposal, {"json": {"why": "it is open"}}
    confirmed = {"why": "wrong", "confirm": True}
    yield "/knowledge/retract-teller", {}, {"json": confirmed | {"teller": "a careless feed"}}
    correction = yield "/knowledge/{id}/correct", fact, {"json": confirmed | {"value": "blocked"}}
    yield "/knowledge/{id}/undo", correction, {"json": confirmed}
    facts = {"facts": [{"subject": "c2", "relation": "tier", "value": 1}], "source": "person"}
    imported = yield "/knowledge/facts", {}, {"json": facts}
    table = {"rows": [{"id": "c3", "tier": 1}], "key": "id", "source": "person", "confirm": True}
    yield "/knowledge/imports", {}, {"json": table}
    yield "/knowledge/{id}/retract", {"id": imported["import"]}, {"json": confirmed}


def policy_writes(workspace, monkeypatch):
    route, name = "/systems/{name}/policy", {"name": "c"}
    confirmed = {"based_on": 1, "confirm": True}
    yield f"{route}/edition", name, {"json": confirmed | {"text": "Be kind."}}
    yield f"{route}/edition-from-file", name, {"content": refunds.POLICY, "params": confirmed | {"replaces": 1}}
    with MockLLM() as llm, monkeypatch.context() as patch:
        llm.usual = scripted({})
        for variable, value in llm.environment.items():
            patch.setenv(variable, value)
        yield f"{route}/draft", name, {"json": {"limit": 1}}
    rule = name | (yield f"{route}/rules", name, {"json": {"sentence": 6} | CHEAPER})
    case = workspace.policy("c").rules()[0].trial.disputed[0].case.id
    yield f"{route}/settlements", name, {"json": {"case": case, "answer": "refuse"}}
    yield route + "/rules/{rule}/accept", rule, {"json": {"confirm": True, "despite_concerns": True}}
    yield route + "/rules/{rule}/remove", rule, {"json": confirmed | {"based_on": 2}}
    yield route + "/rules/{rule}/reject", rule, {"json": {}}


def labelling_writes(workspace):
    (rows, truth), name = scored(60), {"name": "file"}
    raw = {"content": rows.to_csv(index=False), "params": {"answers": ANSWERS, "max_error": 0.1}}
    yield "/labellings/{name}/start-from-file", {"name": "raw"}, raw
    yield "/labellings/{name}/first-pass", {"name": "raw"}, {"json": {"backend": "encoder", "limit": 1}}
    yield "/labellings/{name}/archive", {"name": "raw"}, {"json": {}}
    scores = {"answer": "said", "confidence": "sure"}
    body = {"rows": rows.to_dict("records"), "scores": scores, "max_error": 0.01}
    queue = sv.Filter((yield "/labellings/{name}/start", name, {"json": body})["queue"])
    answer_all(workspace, truth, filter=queue)
    yield "/labellings/{name}/advance", name, {"json": {}}
    answer_all(workspace, truth, filter=queue)
    workspace.labelling("file").advance()
    yield "/labellings/{name}/go-live", name, {"json": {}}
    yield "/labellings/{name}/add-answer", name, {"json": {"answer": "d", "definition": "None of these."}}
    yield "/labellings/{name}/rename-answer", name, {"json": {"old": "d", "new": "e"}}
    yield "/labellings/{name}/instructions", name, {"json": {"instructions": "Read it twice."}}
    yield "/labellings/{name}/reopen", name, {"json": {"row": 1, "why": "a doubt"}}
    yield "/labellings/{name}/unarchive", {"name": "raw"}, {"json": {}}


@on_both_stores
def test_every_route_that_writes(api, other, workspace, monkeypatch):
    paths = api.get("/openapi.json").json()["paths"]
    writes = {
        path.removeprefix("/api/v1"): operation
        for path, operations in paths.items()
        for method, operation in operations.items()
        if method != "get" and not path.startswith("/api/v1/verify")
    }
    requests, reply, resends = every_write(workspace, monkeypatch), None, []
    while writes:
        try:
            route, parameters, options = requests.send(reply)
        except StopIteration:
            pytest.fail(f"Add a request to every_write for {list(writes)}.")
        assert "idempotency-key" in [each["name"] for each in writes.pop(route)["parameters"]]
        path, options["headers"], before = route.format(**parameters), {"Idempotency-Key": route}, state(workspace)

        def send(client, path=path, options=options):
            return client.post(path, **options)

        with monkeypatch.context() as patch:  # The server fails at the last moment before its commit.
            patch.setattr("solvi_engine.ledger.request_keys.RequestKeys._sweep", fail)
            assert (send(api).status_code, state(workspace)) == (503, before), route
        with ThreadPoolExecutor(2) as pool:
            first, twin = pool.map(send, [api, other])
        assert (first.status_code, twin.content) == (200, first.content), (route, first.text, twin.text)
        assert state(workspace) != before, route
        elsewhere = "/queue/claim" if route != "/queue/claim" else "/systems/refunds/relearn"
        assert post(api, elsewhere, route, {}).status_code == 409, route
        assert (
            api.post(path, **options | {"params": options.get("params", {}) | {"filename": "b.csv"}}).status_code == 409
        ), route
        reply = first.json()
        resends.append((send, first.content))
    before = state(workspace)
    for send, content in resends:
        assert send(api).content == send(other).content == content
    assert state(workspace) == before
    assert workspace.reviews.backlog(reviewer="the API").held_by_me == 0
    assert workspace.verify().ok and workspace.replay().ok


def fail(*arguments):
    raise StorageError("The disk is full.")


def test_an_old_request_does_not_undo_a_newer_one(api, workspace, workspace_location):
    first = post(api, "/knowledge/fact", "1", status("active"))
    post(api, "/knowledge/fact", "2", status("blocked"))
    with sv.Workspace(workspace_location) as restarted, client_of(restarted) as client:
        reordered = dict(reversed(status("active").items()))
        assert post(client, "/knowledge/fact", '"1"', reordered).json() == first.json()
        assert post(client, "/knowledge/fact", "1", status("closed")).status_code == 409
    assert workspace.knowledge.value("c1", "status") == "blocked"


def test_a_resent_import_is_stored_once_and_retracted_whole(api, workspace):
    body = {"facts": [{"subject": f"c{n}", "relation": "tier", "value": n} for n in range(3_000)], "source": "person"}
    first, again = (post(api, "/knowledge/facts", "import", body).json() for _ in range(2))
    assert first == again
    assert post(api, f"/knowledge/{again['import']}/retract", "preview", {}).json()["count"] == 3_000
    assert workspace.knowledge.value("c1", "tier") == 1
    assert api.post(f"/knowledge/{again['import']}/retract", json={"confirm": True, "why": "old"}).status_code == 200
    assert post(api, "/knowledge/facts", "import", body).json() == first
    assert [workspace.knowledge.value(f"c{n}", "tier") for n in (0, 2_999)] == [None, None]


def test_keys_are_per_caller_and_a_failure_does_not_use_one_up(api, workspace):
    assert post(api, "/knowledge/fact", "1", status("active") | {"source": "a rumour"}).status_code == 400
    assert post(api, "/knowledge/fact", "1", status("active")).status_code == 200
    assert [post(api, "/knowledge/fact", key, status("a")).status_code for key in ('""', "k" * 201)] == [400, 400]
    ids = set()
    for name in ("Ann", "Bob"):
        workspace.accounts.add(name, "admin")
        api.headers["authorization"] = f"Bearer {workspace.accounts.add_token(name, 'crm', ['knowledge'])}"
        ids.add(post(api, "/knowledge/fact", "1", status("active", name)).json()["id"])
    assert len(ids) == 2
    api.headers["authorization"] = f"Bearer {workspace.accounts.add_token('Bob', 'reports', ['read'])}"
    assert post(api, "/knowledge/fact", "1", status("active", "Bob")).status_code == 403


@on_both_stores
def test_an_erasure_takes_the_replies_and_leaves_the_keys(api, workspace, store_kind):
    leave.escalating(workspace).save()
    asks = {text: {"input": {"text": text}} for text in ("Zebediah Quill", "someone else")}
    first = [post(api, "/systems/claims/ask", text[0], body).json() for text, body in asks.items()]
    assert "Zebediah" in post(api, "/queue/claim", "claim", {"limit": 1}).text
    workspace.erase_value("Zebediah Quill", by="Ann", why="he asked")
    before = state(workspace)
    for again in (
        post(api, "/queue/claim", "claim", {"limit": 1}),
        post(api, "/systems/claims/ask", "Z", asks["Zebediah Quill"]),
    ):
        assert again.status_code == 409 and "eras" in again.text
    assert post(api, "/systems/claims/ask", "s", asks["someone else"]).json() == first[1]
    assert post(api, "/systems/claims/ask", "s", {"input": {"text": "a third"}}).status_code == 409
    assert state(workspace) == before and workspace.ledger.database.rows("SELECT * FROM request_replies") == []
    if store_kind == "sqlite":
        assert not any(b"Zebediah" in file.read_bytes() for file in workspace.folder.glob("*.db*"))


def test_the_keys_of_the_first_release_are_honoured(api, workspace):
    inputs = [{"text": "a"}, {"text": "b"}]
    ids = [decision.id for decision in leave.escalating(workspace).ask_many(inputs)]
    with workspace.ledger.database.write() as connection:
        row = (sha256(b"claims\nNone\nold").hexdigest(), seq_of(ids[0]), 2, time.time())
        connection.execute("INSERT INTO requests VALUES (?, ?, ?, ?)", row)
    assert [each["id"] for each in post(api, "/systems/claims/ask-many", "old", {"inputs": inputs}).json()] == ids
    assert post(api, "/systems/claims/ask-many", "old", {"inputs": inputs[:1]}).status_code == 409


def test_the_jev_route_and_the_desk_honour_keys_too(api, workspace):
    system = leave.escalating(workspace, ["pay", "refuse"])
    system.save()
    api.headers["authorization"] = "Bearer any"
    question = {"type": "choice", "instructions": "Which?", "criteria": {"pay": "", "refuse": ""}}
    body = {"model": "claims", "state": {"text": "a"}, "questions": {"route": question}}
    first, again = (post(api, "http://127.0.0.1/v1/systemone", "jev", body) for _ in range(2))
    assert first.status_code == 200 and first.json() == again.json()
    assert first.headers["x-typesafe-request-id"] == again.headers["x-typesafe-request-id"]
    system.ask({"text": "b"})
    body = {"reviewer": "Ann", "filter": {}, "limit": 1}
    first, again = (post(api, "http://127.0.0.1/api/review/claim", "desk", body).json() for _ in range(2))
    assert first == again and workspace.reviews.backlog(reviewer="Ann").held_by_me == 1


def test_nobody_waits_for_a_keyed_request_that_calls_an_llm_under_a_budget(workspace, monkeypatch):
    def after_a_write_by_someone_else(request):
        workspace.knowledge.tell(("c1", "tier", "vip"), source="person", by="crm")
        return first_answers(request)

    with MockLLM() as llm:
        llm.usual = after_a_write_by_someone_else
        for name, value in (llm.environment | {"DECISION_TOKEN_BUDGET": "100000", "DECISION_TIMEOUT": "20"}).items():
            monkeypatch.setenv(name, value)
        with client_of(workspace) as api:
            api.headers["authorization"] = "Bearer any"
            body = {"model": "openai", "state": "a", "questions": {"pay": {"type": "noul", "instructions": "Pay?"}}}
            first, again = (post(api, "http://127.0.0.1/v1/systemone", "1", body) for _ in range(2))
        assert (first.status_code, again.json(), len(llm.requests)) == (200, first.json(), 1)


@on_both_stores
def test_a_failed_write_is_undone_whole_although_one_within_it_failed_first(workspace):
    def tell(customer):
        workspace.knowledge.tell((customer, "tier", "vip"), source="person", by="crm")

    database = workspace.ledger.database
    with workspace.ledger.commits.deferred(lambda: None):
        tell("kept")
        with pytest.raises(ValueError, match="inner"), database.write():
            tell("undone")
            with database.write():
                raise ValueError("inner")
    (fact,) = workspace.records.search(sv.Query(kind="fact"))
    assert b"kept" in fact.body and workspace.verify().ok
