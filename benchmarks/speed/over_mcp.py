"""MCP over stdio with the official client: the median round trip."""

import asyncio
import os
import sys
from collections.abc import Iterator, Mapping
from statistics import median
from time import perf_counter
from typing import Any

from mcp import Client, StdioServerParameters

from benchmarks.speed.bench import LEAVE, LEDGERS, OURS, PEER, TEAMS, Bench
from benchmarks.speed.in_python import LAYER_REQUEST
from benchmarks.speed.leave import CASE
from benchmarks.speed.timing import Figure
from tests.layer.mock_llm import MockLLM

Calls = Mapping[str, tuple[str, dict[str, Any]]]  # the work: its tool and arguments
SHOP = """
from mcp.server import MCPServer

server = MCPServer("shop")

@server.tool()
def refund(order: str, amount: float) -> str:
    return "done"

server.run()
"""


def session(command: list[str], calls: Calls, repeats: int = 300) -> dict[str, float]:
    async def run() -> dict[str, float]:
        start = perf_counter()
        async with Client(StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))) as client:
            await client.list_tools()
            medians = {"Start and list the tools": perf_counter() - start}
            for work, (tool, arguments) in calls.items():
                times = []
                for _ in range(repeats):
                    start = perf_counter()
                    result = await client.call_tool(tool, arguments)
                    times.append(perf_counter() - start)
                    assert not result.is_error, result
                medians[work] = median(times)
        return medians

    return asyncio.run(run())


def measure(bench: Bench) -> Iterator[Figure]:
    program = bench.program(OURS)
    with MockLLM() as mock:
        os.environ.update(mock.environment)
        for size in bench.sizes(LEDGERS):
            folder, store = bench.copies(size)
            ours = session(
                [program, "mcp", "-w", folder, "--system", f"{LEAVE}:{OURS}"],
                {"Ask a rule system": ("ask_system", {"system": "verdict", "state": CASE})},
            )
            theirs = [bench.program(PEER), "serve", f"{LEAVE}:{PEER}", "--mcp", "--store", store]
            peer = session(theirs, {"Ask a rule system": ("verdict", CASE)})
            yield from (Figure(work, f"{size:,} records", ours[work], peer[work]) for work in ours)
        for size in bench.sizes(TEAMS):
            team = bench.team(size)
            calls: Calls = {
                "`evaluate`, reply cached": ("evaluate", LAYER_REQUEST),
                "`list_systems`": ("list_systems", {}),
                "`get_decision`": ("get_decision", {"decision_id": team.decision}),
                "`decision_stats`": ("decision_stats", {}),
            }
            spent = session([program, "mcp", "-w", str(team.folder)], calls, 50)
            yield from (Figure(work, f"{size:,} records", spent[work]) for work in calls)
    shop, refund = [sys.executable, "-c", SHOP], {"call": ("refund", {"order": "A1", "amount": 5})}
    guard = [program, "guard", "-w", str(bench.folder("guarded")), "--otherwise", "allow", "--"]
    yield Figure("A tool call with no guard: the SDK alone", "", session(shop, refund)["call"])
    yield Figure("The same call through `guard`", "", session([*guard, *shop], refund)["call"])
