"""The HTTP API: the median round trip on one connection, and the rate under load from `wrk` on the same machine."""

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from benchmarks.common import served
from benchmarks.speed.bench import LEAVE, LEDGERS, OURS, PEER, TEAMS, Bench
from benchmarks.speed.in_both import bank_calls, labelled
from benchmarks.speed.in_python import LAYER_REQUEST
from benchmarks.speed.leave import CASE
from benchmarks.speed.timing import Figure, typical, wall
from tests.layer.mock_llm import MockLLM

ASK = "/api/v1/systems/verdict/ask"
HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer any"}


class Caller:
    """The standard library's client, which adds little time of its own."""

    def __init__(self, address: str) -> None:
        self._connection = HTTPConnection(address.removeprefix("http://"))

    def __call__(self, path: str, body: object = None) -> Any:
        method, sent = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        self._connection.request(method, path, sent, HEADERS)
        response = self._connection.getresponse()
        reply = response.read()
        assert response.status == 200, (path, reply)
        return json.loads(reply)

    def typical(self, path: str, body: object = None, calls: int = 100) -> float:
        return typical(lambda _: self(path, body), range(calls))


def load(url: str, body: object, connections: int = 16) -> tuple[float, float]:
    """Seconds between replies, and the 99th percentile of a request's time."""
    with NamedTemporaryFile("w") as script:
        script.write('wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\n')
        script.write(f"wrk.body = [==[{json.dumps(body)}]==]\n")
        script.write('done = function(_, latency) io.write("p99 ", latency:percentile(99), "\\n") end\n')
        script.flush()
        command = ["wrk", "-t1", f"-c{connections}", "-d8s", "--timeout", "30s", "-s", script.name, url]
        output = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in output, output
    return 1 / float(re.findall(r"Requests/sec:\s+(\S+)", output)[0]), int(re.findall(r"p99 (\d+)", output)[0]) / 1e6


@contextmanager
def peer_served(bench: Bench, store: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["--store", store, "--host", "127.0.0.1", "--port", str(port), "--log-level", "warning"]
    with subprocess.Popen([bench.program(PEER), "serve", f"{LEAVE}:{PEER}", *options]) as server:
        try:
            while server.poll() is None:
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def measure(bench: Bench) -> Iterator[Figure]:
    for size in bench.sizes(LEDGERS):
        yield from _beside_the_peer(bench, size)
    with MockLLM() as mock:
        os.environ.update(mock.environment)
        for size in bench.sizes(TEAMS):
            yield from (Figure(work, f"{size:,} records", spent) for work, spent in _on_a_team(bench, size))


def _beside_the_peer(bench: Bench, size: int) -> Iterator[Figure]:
    """On copies, since the load adds many records."""
    folder, store = bench.copies(size)
    sides = []
    for server, path, body in (
        (served(folder, "--system", f"{LEAVE}:{OURS}"), ASK, {"input": CASE}),
        (peer_served(bench, store), "/ask", {"state": CASE}),
    ):
        with server as address:
            sides.append([Caller(address).typical(path, body, 500), *load(address + path, body)])
            if path == ASK:
                batched = load(f"{address}{ASK}-many", {"inputs": [CASE] * 1_000}, 2)[0] / 1_000
    works = ["Ask, one connection", "Ask, 16 connections: between replies", "Ask, 16 connections: p99"]
    for work, ours, peer in zip(works, *sides, strict=True):
        yield Figure(work, f"{size:,} records", ours, peer)
    yield Figure("Ask in batches of 1,000: a decision", f"{size:,} records", batched, sides[1][1])


def _on_a_team(bench: Bench, size: int) -> Iterator[tuple[str, float]]:
    team, api = bench.team(size), "/api/v1"
    cases = [case | {"customer": "c1"} for case, _ in bank_calls(bench.data, 100, 2)]
    texts = [case for case, _ in labelled(Path(bench.data, "clinc150", "test.csv"), "label")[::45]]
    with served(str(team.folder)) as address:
        call = Caller(address)

        def ask(case: object) -> None:
            call(f"{api}/systems/calls/ask", {"input": case})

        def review(_: int) -> None:
            (item,) = call(f"{api}/queue/claim", {"limit": 1, "system": "calls"})["items"]
            call(f"{api}/queue/answer", {"decision_id": item["decision_id"], "question": "y", "answer": "no"})

        yield "Ask a table system", typical(ask, cases)
        yield "Ask a text system", typical(lambda case: call(f"{api}/systems/requests/ask", {"input": case}), texts)
        yield "Decision layer, reply cached", call.typical("/v1/systemone", LAYER_REQUEST | {"model": "jev-latest"})
        yield "Claim and answer a case", typical(review, range(20))
        yield "Claim, answer, and ask a table system", typical(lambda case: (review(0), ask(case)), cases[:20])
        outcome = {"outcomes": [{"decision_id": team.decision, "answer": "no"}]}
        fact = {"subject": "c2", "relation": "seen", "value": True, "source": "person", "by": "CRM"}
        routes = {
            "List the systems": ("/systems", None),
            "Fetch a decision": (f"/decisions/{team.decision}", None),
            "List the queue": ("/queue", None),
            "Attach an outcome": ("/outcomes", outcome),
            "Tell a fact": ("/knowledge/fact", fact),
            "Look a fact up": ("/knowledge/facts?subject=c7&relation=tier", None),
            "Preview a retraction": (f"/knowledge/{team.fact}/retract", {}),
            "Checkpoint": ("/checkpoint", None),
            "Receipt": (f"/records/{team.decision}/receipt", None),
        }
        for work, (path, body) in routes.items():
            yield work, call.typical(api + path, body, 9)
        yield "Verify", wall(lambda: call(f"{api}/verify", {}))
