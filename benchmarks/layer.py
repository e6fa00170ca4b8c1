"""What the decision layer itself adds to a call, and 1,000 slow calls at once. The model is a mock on loopback."""

import asyncio
import http.client
import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from itertools import count
from statistics import quantiles
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

import solvi_engine as sv
from benchmarks.common import options, served, table
from solvi_engine.layer.service import Layer
from solvi_engine.slow.llm import LLM
from tests.layer.mock_llm import MockLLM

QUESTIONS = json.loads((files("solvi_workbench.data") / "layer_triage.json").read_bytes())["questions"]
REQUEST = {"state": "I was charged twice for my March subscription.", "questions": QUESTIONS}
WARM_UP = 50


def spread(seconds: list[float]) -> list[str]:
    """The median and the 95th percentile, in milliseconds."""
    cuts = quantiles(seconds[WARM_UP:], n=20)
    return [f"{cuts[9] * 1000:.2f}", f"{cuts[18] * 1000:.2f}"]


def timed(call: Callable[[], object], calls: int, clock: Callable[[], float] = time.perf_counter) -> list[str]:
    times = []
    for _ in range(WARM_UP + calls):
        started = clock()
        call()
        times.append(clock() - started)
    return spread(times)


def in_process(folder: str, calls: int) -> list[list[str]]:
    with sv.Workspace(folder) as workspace:
        layer, numbers = Layer(workspace), count()
        cached = partial(layer.evaluate, REQUEST["state"], QUESTIONS)
        return [
            ["Python: evaluate", *timed(cached, calls)],
            ["Python: evaluate, processor time only", *timed(cached, calls, time.thread_time)],
            ["Python: evaluate, calling the mock", *timed(lambda: layer.evaluate([next(numbers)], QUESTIONS), calls)],
        ]


def over_http(folder: str, calls: int) -> list[list[str]]:
    with served(folder) as address:
        connection = http.client.HTTPConnection(address.removeprefix("http://"))
        body = json.dumps(REQUEST | {"model": "jev-latest"}).encode()

        def post(key: str, status: int) -> None:
            connection.request("POST", "/v1/systemone", body, {"Authorization": key})
            response = connection.getresponse()
            assert response.read() and response.status == status

        return [
            ["HTTP: /v1/systemone", *timed(lambda: post("Bearer any", 200), calls)],
            ["HTTP: refused at once (transport alone)", *timed(lambda: post("", 401), calls)],
        ]


def over_mcp(folder: str, calls: int) -> list[list[str]]:
    command = ["-m", "solvi_workbench", "mcp", "--workspace", folder]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))

    async def session() -> list[list[str]]:
        async with Client(server) as client:

            async def row(name: str, tool: str, fails: bool) -> list[str]:
                times = []
                for _ in range(WARM_UP + calls):
                    started = time.perf_counter()
                    assert (await client.call_tool(tool, REQUEST)).is_error == fails
                    times.append(time.perf_counter() - started)
                return [name, *spread(times)]

            return [await row("MCP: evaluate", "evaluate", False), await row("MCP: refused (SDK alone)", "none", True)]

    return asyncio.run(session())


def many_slow_calls(limit: int, delay: float = 0.1) -> list[object]:
    question = sv.Question("team", "Which team?", sv.Answer.choice(["billing", "technical"]))
    with MockLLM(delay) as mock:
        llm, started = LLM("mock", base_url=mock.url, concurrency=limit), time.perf_counter()
        answers = llm.answer_many(question, [{"text": f"case {number}"} for number in range(1000)])
        seconds, answered = time.perf_counter() - started, sum(answer.error is None for answer in answers)
        return [limit, mock.most_active, answered, f"{seconds:.1f}", f"{1000 * delay / limit:.1f}"]


if __name__ == "__main__":
    parser = options(__doc__, data=False)
    parser.add_argument("--calls", type=int, default=1000)
    calls = parser.parse_args().calls
    with MockLLM() as mock, TemporaryDirectory() as folder:
        for name in [name for name in os.environ if name.startswith("DECISION_")]:
            del os.environ[name]
        os.environ.update(mock.environment)
        print("Three questions a call, each call on disk. The model's reply is cached, so the time is all ours.\n")
        rows = [row for measure in (in_process, over_http, over_mcp) for row in measure(folder, calls)]
    table(["Round trip", "Median ms", "p95 ms"], rows)
    print("1,000 cases, and a model that takes 0.1 s for each.\n")
    table(["Limit", "Most at once", "Answered", "Seconds", "At best"], [many_slow_calls(limit) for limit in (8, 32)])
