import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters, types

import solvi_engine as sv

SHOP = """
from mcp import types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server, refunds = MCPServer("shop", instructions="Be kind."), []

@server.resource("shop://terms")
def terms() -> str:
    return "30 days"

@server.prompt()
def apology() -> str:
    return "Sorry"

@server.tool()
async def close(context: Context) -> str | types.InputRequiredResult:
    if context.input_responses:
        await context.report_progress(1, 2)
        return context.input_responses["sure"].action
    asked = types.ElicitRequestFormParams(message="Sure?", requested_schema={"type": "object", "properties": {}})
    return types.InputRequiredResult(input_requests={"sure": types.ElicitRequest(params=asked)})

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
        {"when": [clause("tool", "eq", "close")], "then": "allow"},
        {"when": [clause("tool", "eq", "wipe")], "then": "deny"},
        {"when": [clause("tool", "eq", "refund"), clause("amount", "lte", 100)], "then": "allow"},
    ]
    (tmp_path / "table.json").write_text(json.dumps(table))
    options = ["-w", str(workspace.folder), "--conditions", str(tmp_path / "table.json"), "--once", "refund"]
    options += ["--once", "close"]
    proxy = StdioServerParameters(
        command=sys.executable, args=["-P", "-m", "solvi_workbench", "guard", *options, *shop]
    )

    progress = []

    async def agree(context, request):
        return types.ElicitResult(action="accept", content={})

    async def note(*report):
        progress.append(report[:2])

    async def agent():
        async with Client(proxy, elicitation_callback=agree) as client:
            assert client.instructions == "Be kind."
            assert (await client.read_resource("shop://terms")).contents[0].text == "30 days"
            assert (await client.get_prompt("apology")).messages[0].content.text == "Sorry"
            # Asking the user takes two requests, which are one call to `once`.
            assert (await client.call_tool("close", progress_callback=note)).content[0].text == "accept"

            async def refused(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert result.is_error
                return result.content[0].text

            assert [tool.name for tool in (await client.list_tools()).tools] == ["close", "refund", "wipe"]
            assert "Condition 2 says deny" in await refused("wipe")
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
    assert (replayed.problems, replayed.count) == ([], 9)
    assert progress == [(1, 2)]
    assert workspace.verify().ok


def test_a_misspelt_tool_or_a_missing_server_stops_the_proxy(cli, shop):
    assert "Did you mean “refund”?" in cli("guard", "--once", "refnd", *shop, status=2)
    assert "did not start" in cli("guard", "--", "./no-such-server", status=2)


class Wire:
    """A client in plain JSON-RPC, and the proxy in front of the scripted server."""

    def __init__(self, process, log):
        self.process, self.log = process, log
        about = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        self.send(id=0, method="initialize", params=about)
        assert self.read()["result"]["serverInfo"]["name"] == "scripted"

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def read(self):
        return json.loads(self.process.stdout.readline())

    def call(self, id, tool, **params):
        self.send(id=id, method="tools/call", params={"name": tool, **params})
        return self.read()

    def arrived(self, method):
        """What the server has got. Its reply to a ping shows that it has read all that came before."""
        self.send(id="ping", method="ping")
        assert self.read()["id"] == "ping"
        return [
            each["params"] for each in map(json.loads, self.log.read_text().splitlines()) if each["method"] == method
        ]


@pytest.fixture
def wire(request, workspace, tmp_path):
    server = [sys.executable, Path(__file__).with_name("scripted_server.py"), tmp_path / "log"]
    options = ["-w", workspace.folder, "--otherwise", "allow", *getattr(request, "param", ())]
    line = [sys.executable, "-P", "-m", "solvi_workbench", "guard", *options, "--", *server]
    with subprocess.Popen(line, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)) as process:
        try:
            yield Wire(process, tmp_path / "log")
        finally:
            process.kill()


def test_the_proxy_follows_a_server_through_its_life(wire, workspace):
    wire.send(id=1, method="tools/list")
    assert [tool["name"] for tool in wire.read()["result"]["tools"]] == ["greet", "hang", "fail", "grow", "die"]
    greeted = wire.call(2, "greet", arguments={"name": "Žofie"}, _meta={"trace": "t"}, Name="die")
    assert greeted["result"] == {"content": [], "_meta": {"trace": "t"}}
    assert "does not match" in str(wire.call(3, "greet", arguments={"name": "R2"}))
    assert "Unknown tool" in str(wire.call(4, "broken"))
    wire.send(method="tools/call", params={"name": "die"})
    wire.send(id=5, method="tools/run", params={"name": "die"})
    assert "does not pass on" in wire.read()["error"]["message"]
    assert wire.arrived("tools/call") == [{"name": "greet", "arguments": {"name": "Žofie"}, "_meta": {"trace": "t"}}]
    assert wire.call(6, "fail")["error"] == {"code": -32601, "message": "Not here", "data": {"kept": True}}

    assert wire.call(7, "grow")["method"] == "notifications/tools/list_changed"
    assert wire.read()["id"] == 7
    assert "is not of type 'number'" in wire.call(8, "greet", arguments={"name": "Ann"})["result"]["content"][0]["text"]

    assert wire.call(9, "hang", _meta={"progressToken": "p"})["params"] == {"progressToken": "p", "progress": 1}
    wire.send(method="notifications/cancelled", params={"requestId": 9, "reason": "Enough"})
    assert wire.call(10, "greet")["id"] == 10
    assert wire.arrived("notifications/cancelled") == [{"requestId": 9, "reason": "Enough"}]

    assert "has stopped" in str(wire.call(11, "die"))
    assert wire.process.wait(60) == 2  # although its input is still open
    said = wire.process.stderr.read()
    assert "“broken” is left out" in said and "has stopped" in said and "Traceback" not in said
    assert workspace.replay().problems == []


@pytest.mark.parametrize("wire", [["--timeout", "3", "--once", "hang"]], indirect=True)
def test_a_silent_call_is_cancelled_and_may_have_run(wire):
    assert wire.call(1, "hang")["method"] == "notifications/progress"
    assert wire.read()["result"]["content"][0]["text"].count("silent for 3 s") == 1
    assert [each["requestId"] for each in wire.arrived("notifications/cancelled")] == [1]
    assert "approve" in wire.call(2, "hang")["result"]["content"][0]["text"]
    wire.process.stdin.close()
    assert wire.process.wait(60) == 0


def test_javascripts_patterns_hold_for_keys_too():
    guard, keys = sv.Guard(), {r"^\p{Lu}": {"$ref": "#"}, r"^(?<n>\d)$": {"type": "number"}}
    draft = "http://json-schema.org/draft-07/schema#"
    guard.declare("tag", {"$schema": draft, "patternProperties": keys, "additionalProperties": False})
    tried = ({"Ä": {"Ö": {"1": 2}}}, {"ä": {}}, {"Ä": {"1": "x"}})
    assert [guard.check({"name": "tag", "arguments": each}).outcome for each in tried] == ["allow", "deny", "deny"]
    with pytest.raises(sv.SolviError, match="not valid"):
        guard.declare("bad", {"pattern": "("})
