import httpx
import leave
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect


def test_only_this_machines_own_pages_are_served(serve, workspace):
    decision = leave.escalating(workspace).ask({"text": "a"})
    server = serve()
    answer = {"decision_id": decision.id, "question": "route", "reviewer": "Ann", "answer": "pay"}
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        assert client.get("/healthz").json() == {"status": "ok"}
        assert "img-src 'self' data: blob:" in client.get("/").headers["content-security-policy"]
        for headers in (
            {"Host": "evil.example"},
            {"Origin": "http://evil.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
        ):
            assert client.get("/", headers=headers).status_code == 403
            assert client.post("/api/review/answer", json=answer, headers=headers).status_code == 403
        assert client.post("/api/review/answer", json=answer | {"note": "x" * 2_000_000}).status_code == 413
        assert client.post("/api/review/answer", json=answer | {"answer": "no"}).status_code == 400
        assert client.post("/api/review/answer", json=answer | {"decision_id": "1-0"}).status_code == 404
        assert client.get("/metrics", headers={"Host": "evil.example"}).status_code == 403
        for chunks, status in (([b'{"count"', b": 1}"], 422), ([b" " * 2**19] * 3, 413)):
            sent = client.post("/api/review/answer", content=iter(chunks), headers={"content-type": "application/json"})
            assert (sent.request.headers["transfer-encoding"], sent.status_code) == ("chunked", status)
        assert client.get("/api/nothing").json() == {"detail": "There is no such API route."}
        assert workspace.reviews.backlog().waiting == 1
        assert client.post("/api/review/answer", json=answer, headers={"Origin": server.url}).status_code == 200
    with pytest.raises(InvalidStatus):
        connect(f"ws://127.0.0.1:{server.port}/_stcore/stream", origin="http://evil.example", proxy=None)


def test_a_taken_port_and_an_open_address_are_refused(serve, cli):
    assert "Choose another with --port" in cli("serve", "--port", serve().port, status=2)
    assert "this machine only" in cli("serve", "--host", "0.0.0.0", status=2)
