import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters

SHOP = """
from mcp.server import MCPServer

server, refunds = MCPServer("shop"), []

@server.tool()
def refund(order: str, amount: float) -> int:
    refunds.append(order)
    return len(refunds)

@server.tool()
def wipe() -> str:
    return "wiped"

server.run()
"""


def clause(column, op, value):
    return {"column": column, "op": op, "value": value}


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)
    return ["--", sys.executable, str(tmp_path / "shop.py")]


def test_the_proxy_passes_on_only_what_the_table_or_a_reviewer_allows(workspace, tmp_path, shop):
    table = [
        {"when": [clause("tool", "eq", "wipe")], "then": "deny"},
        {"when": [clause("tool", "eq", "refund"), clause("amount", "lte", 100)], "then": "allow"},
    ]
    (tmp_path / "table.json").write_text(json.dumps(table))
    options = ["-w", str(workspace.folder), "--conditions", str(tmp_path / "table.json"), "--once", "refund"]
    proxy = StdioServerParameters(
        command=sys.executable, args=["-P", "-m", "solvi_workbench", "guard", *options, *shop]
    )

    async def agent():
        async with Client(proxy) as client:

            async def refused(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error
                return result.content[0].text

            assert [tool.name for tool in (await client.list_tools()).tools] == ["refund", "wipe"]
            assert "Condition 1 says deny" in await refused("wipe")
            assert "Unknown tool" in await refused("drop")
            assert "amount" in await refused("refund", order="A", amount="all")
            assert "force" in await refused("refund", order="A", amount=5, force=True)
            assert (await client.call_tool("refund", {"order": "A", "amount": 5})).structured_content == {"result": 1}
            assert "approve" in await refused("refund", order="B", amount=500)
            workspace.reviews.answer(workspace.reviews.claim("Ann")[0], "approve")
            assert (await client.call_tool("refund", {"order": "B", "amount": 500})).structured_content == {"result": 2}
            assert "already made" in await refused("refund", order="A", amount=5)

    asyncio.run(agent())
    replayed = workspace.replay()
    assert (replayed.problems, replayed.count) == ([], 8)
    assert workspace.verify().ok


def test_a_misspelt_tool_or_a_missing_server_stops_the_proxy(cli, shop):
    assert "Did you mean “refund”?" in cli("guard", "--once", "refnd", *shop, status=2)
    assert "did not start" in cli("guard", "--", "./no-such-server", status=2)
