import hmac
import json
import queue
import shutil
import subprocess
import sys
import threading
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

import solvi_engine as sv
from solvi_workbench.data import refunds

QUESTION = sv.Question("lane", "Which lane?", sv.Answer.choice(["priority", "standard"]))
VIP = {"when": [{"column": "tier", "op": "not_blank"}], "then": "priority"}


@pytest.fixture
def lanes(workspace):
    system = sv.System(
        None, [QUESTION], name="lanes", storage=workspace, conditions=[VIP], lookups=[sv.Lookup("customer", "tier")]
    )
    system.save()
    return system


@pytest.fixture
def api(serve, lanes):
    with httpx.Client(base_url=f"{serve().url}/api/v1", trust_env=False, timeout=60) as client:
        yield client


def ask(api, customer, key=None):
    return api.post(
        "/systems/lanes/ask", json={"input": {"customer": customer}}, headers={"Idempotency-Key": key} if key else {}
    )


def test_odd_requests_get_an_answer(api):
    def post(path, body):
        return api.post(path, content=json.dumps(body), headers={"content-type": "application/json"})

    fact = post("/knowledge/fact", {"subject": "c1", "relation": "tier", "value": 1, "source": "person"}).json()
    for path, field in (
        ("/queue/claim", "system"),
        ("/verify", "checkpoint"),
        (f"/knowledge/{fact['id']}/correct", "value"),
    ):
        assert "half of a character" in post(path, {field: "\ud800"}).json()["detail"]
    assert post("/knowledge/facts", dict.fromkeys(map(str, range(50_000)))).status_code == 422


def test_from_a_fact_to_a_final_answer_and_its_receipt(api, workspace, tmp_path):
    fact = api.post(
        "/knowledge/fact", json={"subject": "c1", "relation": "tier", "value": "vip", "source": "person", "by": "crm"}
    ).json()
    first, second = api.post(
        "/systems/lanes/ask-many", json={"inputs": [{"customer": "c1"}, {"customer": "secret person"}]}
    ).json()
    assert [(d["answers"]["lane"]["answer"], d["answers"]["lane"]["by"]) for d in (first, second)] == [
        ("priority", "check"),
        (None, "human"),
    ]
    (item,) = api.post("/queue/claim", json={"reviewer": "Ann"}).json()["items"]
    api.post(
        "/queue/answer",
        json={"decision_id": item["decision_id"], "question": "lane", "answer": "standard", "reviewer": "Ann"},
    )
    assert api.get(f"/decisions/{second['id']}").json()["final"]["lane"] == {
        "answer": "standard",
        "reviewer": "Ann",
        "note": None,
        "waiting": False,
        "from_outcome": False,
    }

    assert (
        api.post(f"/knowledge/{fact['id']}/retract", json={}).json()["answer_changes"][0]["decision_id"] == first["id"]
    )
    assert api.get("/knowledge/facts", params={"subject": "c1", "relation": "tier"}).json()["value"] == "vip"
    api.post(f"/knowledge/{fact['id']}/retract", json={"confirm": True, "why": "wrong"})
    assert [item["cause"] for item in api.get("/queue").json()["items"]] == ["changed"]
    assert (
        api.post("/outcomes", json={"outcomes": [{"decision_id": first["id"], "answer": "standard"}]}).status_code
        == 200
    )
    assert api.post("/verify", json={"checkpoint": api.get("/checkpoint").text}).json()["ok"]
    assert sv.verify_receipt(api.get(f"/records/{first['id']}/receipt").text).ok

    assert 'solvi_waiting{system="lanes"} 1.0' in api.get(api.base_url.join("/metrics")).text
    log = (tmp_path / "server.log").read_text()
    assert "/systems/{name:path}/ask-many" in [json.loads(line)["route"] for line in log.splitlines()]
    assert "secret person" not in log


def test_a_request_sent_again_decides_once_even_through_two_servers(api, serve, workspace):
    with (
        httpx.Client(base_url=f"{serve().url}/api/v1", trust_env=False, timeout=60) as other,
        ThreadPoolExecutor(16) as pool,
    ):
        replies = list(
            pool.map(lambda n: ask([api, other][n % 2], f"c{n // 4}", f"key {n // 4}").json()["id"], range(120))
        )
    assert [len(set(replies[start : start + 4])) for start in range(0, 120, 4)] == [1] * 30
    assert {d.id: d.trace.input["customer"] for d in workspace.records.decisions()} == {
        id: f"c{n}" for n, id in enumerate(replies[::4])
    }
    assert ask(api, "someone else", "key 0").status_code == 409


def test_one_bad_request_does_not_fail_those_that_share_its_commit(api, workspace):
    deep = json.loads("[" * 40 + "]" * 40)
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda n: ask(api, deep if n % 5 == 0 else "c").status_code, range(100)))
    assert statuses == [400 if n % 5 == 0 else 200 for n in range(100)]
    assert sum(workspace.records.routes("lanes").values()) == 80
    assert api.post("/systems/lane/ask", json={"input": {}}).status_code == 404
    assert api.post("/systems/lanes/ask", json={"inptu": {}}).json()["detail"][0]["loc"] == ["body", "input"]


@pytest.fixture
def endpoint():
    """Refuses every event once, as an endpoint with a hiccup would."""
    events, refused = queue.Queue(), set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, id = self.rfile.read(int(self.headers["content-length"])), self.headers["webhook-id"]
            self.send_response(200 if id in refused else 503)
            self.end_headers()
            events.put((self.headers, body)) if id in refused else refused.add(id)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", events
        server.shutdown()


def test_webhooks_are_signed_retried_and_wait_for_a_server(serve, workspace, lanes, endpoint):
    url, events = endpoint
    _, secret = workspace.webhooks.add(url)
    fact = workspace.knowledge.tell(("c1", "tier", "vip"), source="person", by="crm")
    changed, reviewed = lanes.ask_many([{"customer": "c1"}, {"customer": "secret person"}])
    workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "standard")
    workspace.knowledge.retract(fact, by="Ann", why="wrong")
    built = sv.build("decision", refunds.examples(600), max_error=0.1, storage=workspace)
    built.ask_many(refunds.examples(300).assign(amount=0.01))
    serve()
    received = []
    for _ in range(4):
        headers, body = events.get(timeout=60)
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == "v1," + b64encode(hmac.digest(b64decode(secret[6:]), signed, "sha256")).decode()
        )
        assert b"secret person" not in body
        received.append(json.loads(body))
    assert [(event["type"], event["data"].get("decision_id")) for event in received] == [
        ("review.answered", reviewed.id),
        ("decision.changed", changed.id),
        ("version.live", None),
        ("flag.raised", None),
    ]
    for address in ("file:///etc/hosts", "example.com", "http://"):
        with pytest.raises(sv.SolviError, match="starts with"):
            workspace.webhooks.add(address)
    assert workspace.verify().ok


def test_schemathesis_finds_no_server_error(api, lanes, tmp_path):
    decision = lanes.ask({"customer": "c"})
    fact = lanes.knowledge.tell(("c", "colour", "red"), source="person", by="crm")
    tool = shutil.which("schemathesis", path=sys.exec_prefix + "/bin")
    last = "/(archive|rename)$"  # After these, the system would refuse every other request.
    for id, paths in ((decision.id, f"--exclude-path-regex={last}"), (fact, f"--include-path-regex=[{{]id[}}]|{last}")):
        (tmp_path / "schemathesis.toml").write_text(f'[parameters]\n"path.name" = "lanes"\n"path.id" = "{id}"\n')
        options = [
            paths,
            "--checks",
            "not_a_server_error",
            "--phases",
            "fuzzing",
            "--max-examples",
            "12",
            "--seed",
            "1",
            "--generation-database",
            "none",
        ]
        done = subprocess.run(
            [tool, "run", str(api.base_url.join("openapi.json")), *options],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout
        assert "passed" in done.stdout
