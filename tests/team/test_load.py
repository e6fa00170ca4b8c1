"""Large bodies are refused before they are parsed, and waiting writers hold up no reader."""

import json
import socket
from contextlib import ExitStack, closing
from http.client import HTTPConnection, HTTPResponse

import httpx
import pytest

import solvi_engine as sv
from solvi_workbench.server.bodies import MAX_CONTAINERS, MAX_VALUES, holds_too_many

JSON = {"content-type": "application/json"}


def test_a_busy_server_refuses_early_and_goes_on_reading(serve, workspace):
    question, rule = (
        sv.Question("q", "Q?", sv.Answer.choice(["a", "b"])),
        {"when": [{"column": "n", "op": "not_blank"}], "then": "a"},
    )
    sv.System(None, [question], name="s", storage=workspace, conditions=[rule]).save()
    workspace.accounts.add("Ann", "admin")
    reader, admin = (workspace.accounts.add_token("Ann", "t", scopes) for scopes in (["read"], ["ask", "knowledge"]))
    server = serve()

    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:  # The body is never sent.
        head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {reader}\r\nContent-Length: 31000000"
        connection.sendall(f"POST /api/v1/systems/s/ask-many HTTP/1.1\r\n{head}\r\n\r\n".encode())
        with HTTPResponse(connection) as reply:
            reply.begin()
            assert reply.status == 403 and "lacks the scope" in reply.read().decode()

    headers = JSON | {"authorization": f"Bearer {admin}"}
    with httpx.Client(base_url=server.url, trust_env=False, timeout=60) as client, ExitStack() as stack:
        for value, status in (([{}] * MAX_CONTAINERS, 413), ("{}" * 600_000, 200)):
            reply = client.post("/api/v1/systems/s/ask-many", json={"inputs": [{"x": value}]}, headers=headers)
            assert reply.status_code == status

        writers = [
            stack.enter_context(closing(HTTPConnection("127.0.0.1", server.port, timeout=60))) for _ in range(100)
        ]
        with workspace.ledger.database.write():
            for number, writer in enumerate(writers):
                fact = {"subject": f"c{number}", "relation": "tier", "value": 1, "source": "person"}
                writer.request("POST", "/api/v1/knowledge/fact", json.dumps(fact), headers)
            for path in ("/healthz", "/api/v1/systems", "/api/v1/queue", "/metrics") * 2:
                assert client.get(path, headers={"authorization": f"Bearer {reader}"}).status_code == 200
        assert [writer.getresponse().status for writer in writers] == [200] * 100


@pytest.mark.parametrize(
    ("make", "refused"),
    [
        (lambda: json.dumps([0] * MAX_VALUES + [0]).encode(), True),
        (lambda: json.dumps(["\\", *[[]] * MAX_CONTAINERS]).encode(), True),
        (lambda: json.dumps(["Ģ∀", "∀", "∀", *[[]] * MAX_CONTAINERS], ensure_ascii=False).encode("utf-16"), True),
        (lambda: json.dumps(['"{[', "\\"] * MAX_CONTAINERS).encode(), False),
        (lambda: json.dumps({"facts": [{"subject": "a", "relation": "b", "value": [1]}] * 100_000}).encode(), False),
    ],
    ids=["values", "arrays", "UTF-16", "marks in strings", "the most facts"],
)
def test_only_real_values_count(make, refused):
    assert holds_too_many(make()) == refused
