"""An MCP server that stands in front of another, and passes on only the tool calls that a guard allows."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, types

import solvi_engine as sv
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.public import shown, suggestion
from solvi_workbench.integrations.stdio import refusal, serve_tools

MAX_TOOLS = 1_000
_AGAIN = " Make the same call again once it is approved."


def run(guard: sv.Guard, command: Sequence[str], once: Sequence[str]) -> None:
    """Serve on standard input and output until the client leaves."""
    try:
        anyio.run(_serve, guard, command, once)
    except ExceptionGroup as group:  # the client's task groups wrap whatever passes through them
        raise _first(group) from None


async def _serve(guard: sv.Guard, command: Sequence[str], once: Sequence[str]) -> None:
    started = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(os.environ))
    async with AsyncExitStack() as stack:
        try:
            upstream = await stack.enter_async_context(Client(started))
            tools = await _tools_of(upstream)
        except Exception as error:
            raise InputError(f"{shown(command[0])} did not start as an MCP server: {_first(error)}") from None
        for tool in tools:
            guard.declare(tool.name, tool.input_schema, _forwarder(upstream, tool.name), once=tool.name in once)
        _check_names(guard, once)

        async def call(request: types.CallToolRequestParams) -> types.CallToolResult:
            verdict = await guard.acall({"name": request.name, "arguments": request.arguments})
            if verdict.run == "done":
                return types.CallToolResult.model_validate(verdict.result)
            return refusal(verdict.reply + _AGAIN * (verdict.outcome == "escalate"))

        await serve_tools(guard.name, tools, call)


async def _tools_of(upstream: Client) -> list[types.Tool]:
    page = await upstream.list_tools()
    tools = list(page.tools)
    while page.next_cursor and page.tools and len(tools) <= MAX_TOOLS:
        page = await upstream.list_tools(cursor=page.next_cursor)
        tools += page.tools
    if len(tools) > MAX_TOOLS:
        raise InputError(f"it has more than {MAX_TOOLS:,} tools.")
    return tools


def _forwarder(upstream: Client, name: str) -> Callable[..., Awaitable[dict[str, Any]]]:
    async def forward(**arguments: Any) -> dict[str, Any]:
        result = await upstream.call_tool(name, arguments)
        return result.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta"})

    return forward


def _check_names(guard: sv.Guard, once: Sequence[str]) -> None:
    """Refuse unknown tool and argument names in the settings: a misspelt one would leave its tool unguarded."""
    tools = guard.judge.tools
    columns = {"tool", *(name for tool in tools.values() for name in tool.names)}
    named: list[object] = list(once)
    for clause in (clause for row in guard.judge.conditions for clause in row.when):
        if (column := clause.column.partition(".")[0]) not in columns:
            raise DefinitionError(f"No tool has an argument “{column}”. {suggestion(column, sorted(columns))}")
        if clause.column == "tool" and clause.op in ("eq", "neq", "in", "not_in"):
            named += clause.value if isinstance(clause.value, tuple) else [clause.value]
    for name in named:
        if name not in tools:
            raise DefinitionError(f"The server has no tool “{name}”. {suggestion(name, tools)}")


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
