"""An MCP server that stands in front of another, and passes on only the tool calls that a guard allows."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import anyio
from mcp import StdioServerParameters, stdio_client, types
from mcp.server.stdio import stdio_server

import solvi_engine as sv
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.public import shown, suggestion
from solvi_workbench.integrations.relay import (
    START_SECONDS,
    STOPPED,
    Exchange,
    Message,
    Relay,
    StandardInput,
    Unanswered,
    ask_alone,
    meta_of,
    open_session,
)

MAX_TOOLS = MAX_PAGES = 1_000
_AGAIN = " Make the same call again once it is approved."
# Requests that run no tool. Any other is refused, since the guard cannot know what it would do.
_PASSED = ("initialize", "server/discover", "ping")
_PASSED_GROUPS = ("resources/", "prompts/", "completion/", "logging/", "subscriptions/", "tasks/")
# Other fields are dropped: a server that ignores case would take "Name" for a name that the guard never saw.
_CALL_FIELDS = ("name", "arguments", "_meta", "task", "inputResponses", "requestState")


@dataclass
class _ToolCall:
    exchange: Exchange  # the latest, as a call that asks the user something takes several
    failure: Unanswered | None = None


_call: ContextVar[_ToolCall] = ContextVar("call")


def run(new_guard: Callable[[], sv.Guard], command: Sequence[str], once: Sequence[str], timeout: float) -> None:
    """Serve on standard input and output until the client leaves. It raises if the server leaves first."""
    try:
        anyio.run(_serve, new_guard, command, once, timeout)
    except ExceptionGroup as group:  # the SDK's task groups wrap whatever passes through them
        raise _first(group) from None


async def _serve(new_guard: Callable[[], sv.Guard], command: Sequence[str], once: Sequence[str], limit: float) -> None:
    started, guard = (
        StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(os.environ)),
        new_guard(),
    )
    async with AsyncExitStack() as stack:
        try:
            tools = await _tools_at_start(started, max(limit, START_SECONDS)) if once or guard.judge.conditions else []
            server = await stack.enter_async_context(stdio_client(started))
        except Exception as error:
            why = "it does not reply." if isinstance(_first(error), TimeoutError) else _first(error)
            raise InputError(f"{shown(command[0])} did not start as an MCP server: {why}") from None
        _check_names(guard, tools, once)
        lines: Any = StandardInput()
        client = await stack.enter_async_context(stdio_server(lines))
        for close in (client[0].close, client[1].close, lines.close):
            stack.callback(close)
        relay = Relay(client, server, limit)
        proxy = GuardProxy(relay, new_guard, once)
        server_left = await relay.run(proxy.handle, proxy.notice)
    if server_left:
        raise InputError(STOPPED)


class GuardProxy:
    """Answers for the tools, with a guard that is made anew whenever they change, and passes on the rest."""

    def __init__(self, relay: Relay, new_guard: Callable[[], sv.Guard], once: Sequence[str]) -> None:
        self._relay, self._new_guard, self._once = relay, new_guard, once
        self._guard: sv.Guard | None = None
        self._tools: list[Message] = []  # as the server last listed them
        self._changes, self._listed_at = 0, -1  # how often it has announced a change; how often before that listing
        self._paused: dict[str, list[asyncio.Future[Exchange]]] = {}  # calls that wait for the user's input

    def notice(self, method: str) -> None:
        self._changes += method == "notifications/tools/list_changed"

    async def handle(self, exchange: Exchange) -> None:
        method = exchange.request["method"]
        if method == "tools/call":
            await self._call_tool(exchange)
        elif method == "tools/list":
            await self._relay.answer(exchange, result=(await self._list_tools(exchange))[0])
        elif method in _PASSED or method.startswith(_PASSED_GROUPS):
            await self._relay.answer(exchange, result=await self._relay.ask(exchange))
        else:
            raise Unanswered(f"The guard does not pass on {shown(method)}.", types.METHOD_NOT_FOUND)

    async def _list_tools(self, exchange: Exchange) -> tuple[Message, sv.Guard]:
        """Every page as one, with just the tools that the guard can check."""
        meta, changes = meta_of(exchange.params), self._changes
        common = {"_meta": {key: value for key, value in meta.items() if key != "progressToken"}} if meta else {}
        listing = await _all_pages(lambda page: self._relay.ask(exchange, common | page, "tools/list"))
        if self._guard is None or listing["tools"] != self._tools:
            self._guard, self._tools = self._guard_for(listing["tools"]), listing["tools"]
        self._listed_at, known = changes, self._guard.schemas()
        offered = [tool for tool in self._tools if known.get(tool["name"], ()) == tool.get("inputSchema")]
        return listing | {"tools": offered}, self._guard

    def _guard_for(self, tools: Sequence[Message]) -> sv.Guard:
        guard = self._new_guard()
        for tool in tools:
            try:
                guard.declare(tool["name"], tool["inputSchema"], self._forward, once=tool["name"] in self._once)
            except (DefinitionError, KeyError, TypeError, ValueError) as error:
                print(f"The tool {shown(tool['name'])} is left out. {error}", file=sys.stderr)
        return guard

    async def _call_tool(self, exchange: Exchange) -> None:
        params, guard = exchange.params, self._guard
        name, arguments = params.get("name"), params.get("arguments")
        if not isinstance(name, str) or not isinstance(arguments, dict | None):
            raise Unanswered("A call has a name, and an object of arguments.", types.INVALID_PARAMS)
        goes_on = params.get("inputResponses") or params.get("requestState") is not None
        if goes_on and (paused := self._paused.get(_round(params, params.get("requestState")))):
            paused.pop(0).set_result(exchange)
            await exchange.closed.wait()
            return
        if guard is None or self._listed_at != self._changes or name not in guard.judge.tools:
            _, guard = await self._list_tools(exchange)
        _call.set(call := _ToolCall(exchange))
        try:
            verdict = await guard.acall({"name": name, "arguments": arguments})
        except sv.SolviError as error:
            await self._refuse(call.exchange, str(error))
            return
        if verdict.run == "done":
            await self._relay.answer(call.exchange, result=verdict.result)
        elif call.failure and call.failure.is_servers:
            await self._relay.answer(call.exchange, error=call.failure.error)
        else:
            await self._refuse(call.exchange, verdict.reply + _AGAIN * (verdict.outcome == "escalate"))

    async def _refuse(self, exchange: Exchange, text: str) -> None:
        result = {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}
        await self._relay.answer(exchange, result=result)

    async def _forward(self, /, **arguments: Any) -> Message:
        """Run the call that was allowed. However often the server asks the user something, it stays one call."""
        call = _call.get()
        try:
            while True:
                params = {name: value for name, value in call.exchange.params.items() if name in _CALL_FIELDS}
                result = await self._relay.ask(call.exchange, params | {"arguments": arguments})
                if result.get("resultType") != "input_required":
                    return result
                call.exchange = await self._next_round(call.exchange, result)
        except Unanswered as why:
            call.failure = why
            raise

    async def _next_round(self, exchange: Exchange, question: Message) -> Exchange:
        key, coming = _round(exchange.params, question.get("requestState")), asyncio.Future[Exchange]()
        self._paused.setdefault(key, []).append(coming)
        await self._relay.answer(exchange, result=question)
        try:
            return await self._relay.unless_over(coming)
        finally:
            with suppress(ValueError):
                self._paused.get(key, []).remove(coming)
            if not self._paused.get(key):
                self._paused.pop(key, None)


def _round(params: Message, state: object) -> str:
    return json.dumps([params.get("name"), params.get("arguments") or {}, state], sort_keys=True)


async def _tools_at_start(started: StdioServerParameters, seconds: float) -> list[Message]:
    """From a run of its own, since the client has to open the one that it will use."""
    with anyio.fail_after(seconds):
        async with stdio_client(started) as server:
            common = await open_session(server)
            return list((await _all_pages(lambda page: ask_alone(server, "tools/list", common | page)))["tools"])


async def _all_pages(page_at: Callable[[Message], Awaitable[Message]]) -> Message:
    """A page may be empty; only a missing cursor ends the list."""
    tools: list[Message] = []
    params: Message = {}
    for _ in range(MAX_PAGES):
        page = await page_at(params)
        tools += [each for each in page.get("tools") or () if isinstance(each, dict) and type(each.get("name")) is str]
        if len(tools) > MAX_TOOLS:
            break
        if not (cursor := page.pop("nextCursor", None)):
            return page | {"tools": tools}
        params = {"cursor": cursor}
    raise Unanswered(f"The server lists more than {MAX_TOOLS:,} tools, or pages of them.")


def _check_names(guard: sv.Guard, tools: Sequence[Message], once: Sequence[str]) -> None:
    """Refuse unknown tool and argument names in the settings: a misspelt one would leave its tool unguarded."""
    names = [tool["name"] for tool in tools]
    columns = {"tool", *(name for tool in tools for name in _argument_names(tool))}
    named: list[object] = list(once)
    for clause in (clause for row in guard.judge.conditions for clause in row.when):
        if (column := clause.column.partition(".")[0]) not in columns:
            raise DefinitionError(f"No tool has an argument “{column}”. {suggestion(column, sorted(columns))}")
        if clause.column == "tool" and clause.op in ("eq", "neq", "in", "not_in"):
            named += clause.value if isinstance(clause.value, tuple) else [clause.value]
    for name in named:
        if name not in names:
            raise DefinitionError(f"The server has no tool “{name}”. {suggestion(name, names)}")


def _argument_names(tool: Message) -> list[str]:
    with suppress(KeyError, TypeError):
        return list(tool["inputSchema"]["properties"])
    return []


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
