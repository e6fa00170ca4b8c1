"""Serving MCP tools on standard input and output."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from solvi_engine.errors import SolviError
from solvi_workbench.integrations.targets import NAME

Call = Callable[[types.CallToolRequestParams], Awaitable[types.CallToolResult]]


async def serve_tools(name: str, tools: list[types.Tool], call: Call, instructions: str | None = None) -> None:
    """Serve until the client disconnects. A SolviError is returned as the tool's error."""

    async def list_tools(context: object, request: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            return await call(request)
        except SolviError as error:
            return refusal(str(error))

    server = Server(
        name, version=version(NAME), instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool
    )
    server.middleware.clear()  # the SDK's only one is for OpenTelemetry
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def refusal(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
