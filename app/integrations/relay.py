"""Passes JSON-RPC messages between an MCP client and a server, and keeps track of the requests that are under way.

Messages are not translated, so the two agree on the protocol's version and their capabilities between themselves.
"""

import asyncio
import secrets
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

Message = dict[str, Any]
CANCELLED = "notifications/cancelled"
STOPPED = "The server behind the guard has stopped."
_USER_SECONDS = 3_600  # how long a call is kept open for a person's answer to the server's question
START_SECONDS = 120  # A server may first have to be downloaded, however short the time-out is.
# The least time for some requests. The last two are meant to stay open.
_PATIENCE = {
    "initialize": START_SECONDS,
    "server/discover": START_SECONDS,
    "subscriptions/listen": inf,
    "tasks/result": inf,
}


class Unanswered(Exception):
    """A request got no result. `error` is what the client is to be told: the server's own, if it sent one."""

    def __init__(self, message: str, code: int = types.INTERNAL_ERROR, servers: Message | None = None) -> None:
        super().__init__(message)
        self.error, self.is_servers = servers or {"code": code, "message": message}, servers is not None


@dataclass
class Exchange:
    """One request of the client's. `news` gets the server's replies, its signs of life (None), or why it is over."""

    request: Message
    news: asyncio.Queue[Message | Unanswered | None] = field(default_factory=asyncio.Queue)
    closed: asyncio.Event = field(default_factory=asyncio.Event)  # once it has been answered or cancelled

    @property
    def params(self) -> Message:
        return self.request.get("params") or {}


Handler = Callable[[Exchange], Coroutine[Any, Any, None]]


class Relay:
    """`client` and `server` are each a stream to read from and one to write to."""

    def __init__(self, client: tuple[Any, Any], server: tuple[Any, Any], timeout: float) -> None:
        self._client, self._server, self._timeout = client, server, timeout
        self._open: dict[object, Exchange] = {}  # by the client's id
        self._sent: dict[object, Exchange] = {}  # by the id under which the server was asked
        self._asked_back: set[object] = set()  # the server's own requests, which a person may be answering
        self._tasks: set[asyncio.Task[None]] = set()
        self._over = asyncio.Future[Any]()

    async def run(self, handle: Handler, notice: Callable[[str], None]) -> bool:
        """Relay until one side leaves, and return whether that was the server.

        `handle` gets each request of the client's, and `notice` the method of each notification of the server's.
        """
        server = asyncio.create_task(self._from_server(notice))
        client = asyncio.create_task(self._from_client(handle))
        done, _ = await asyncio.wait([server, client], return_when=asyncio.FIRST_COMPLETED)
        self._over.set_result(None)
        for task in (server, client):
            task.cancel()
        for exchange in self._open.values():
            exchange.news.put_nowait(Unanswered(STOPPED if server in done else "The client has left."))
        await asyncio.gather(*self._tasks, *done)  # so that the guard records how each call ended
        return server in done

    async def ask(self, exchange: Exchange, params: Message | None = None, method: str | None = None) -> Message:
        """The server's result for the client's request or, with a `method`, for one of our own on its behalf."""
        request = exchange.request | ({} if params is None else {"params": params})
        request |= {"id": f"guard-{secrets.token_hex(8)}", "method": method} if method else {}
        while not exchange.news.empty():
            if isinstance(early := exchange.news.get_nowait(), Unanswered):
                raise early
        self._sent[request["id"]] = exchange
        try:
            await _send(self._server, request)
            reply = await self._reply_to(exchange, max(self._timeout, _PATIENCE.get(str(request["method"]), 0)))
        except Unanswered as why:
            if request["method"] != "initialize":  # The protocol lets nobody cancel that.
                reason = {"requestId": request["id"], "reason": str(why)}
                await _send(self._server, {"method": CANCELLED, "params": reason})
            raise
        finally:
            self._sent.pop(request["id"], None)
        return _result(reply)

    async def answer(self, exchange: Exchange, **reply: Any) -> None:
        """Send the client a `result` or an `error`, unless it has had one or no longer wants one."""
        if not exchange.closed.is_set():
            exchange.closed.set()
            await _send(self._client, {"id": exchange.request["id"], **reply})

    async def unless_over(self, coming: asyncio.Future[Exchange]) -> Exchange:
        """Wait for a request that the client is to send."""
        await asyncio.wait({coming, self._over}, timeout=_USER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if not coming.done():
            raise Unanswered("The server's question was not answered.")
        return coming.result()

    async def _reply_to(self, exchange: Exchange, seconds: float) -> Message:
        while True:
            try:
                news = await asyncio.wait_for(exchange.news.get(), seconds if seconds < inf else None)
            except TimeoutError:
                if self._asked_back:
                    continue
                silent = f"The server behind the guard was silent for {seconds:g} s."
                raise Unanswered(silent, types.REQUEST_TIMEOUT) from None
            if isinstance(news, Unanswered):
                raise news
            if news:
                return news

    async def _from_client(self, handle: Handler) -> None:
        async for message in _messages(self._client):
            method = message.get("method")
            if method is None:
                self._asked_back.discard(message.get("id"))
                await _send(self._server, message)
            elif "id" in message:
                exchange = self._open[message["id"]] = Exchange(message)
                self._tasks.add(task := asyncio.create_task(self._serve(handle, exchange)))
                task.add_done_callback(self._tasks.discard)
                await asyncio.sleep(0)  # It goes out before whatever the client sent after it.
            elif method == CANCELLED:
                params = message.get("params") or {}
                if cancelled := self._open.get(_id_in(params)):
                    cancelled.closed.set()
                    cancelled.news.put_nowait(Unanswered(str(params.get("reason") or "The client cancelled it.")))
            elif method.startswith("notifications/"):  # A call without an id must not pass for a notification.
                await _send(self._server, message)

    async def _serve(self, handle: Handler, exchange: Exchange) -> None:
        try:
            await handle(exchange)
        except Unanswered as why:
            await self.answer(exchange, error=why.error)
        finally:
            if self._open.get(exchange.request["id"]) is exchange:
                del self._open[exchange.request["id"]]

    async def _from_server(self, notice: Callable[[str], None]) -> None:
        async for message in _messages(self._server):
            method, params = message.get("method"), message.get("params") or {}
            if method is None:
                if exchange := self._sent.pop(message.get("id"), None):
                    exchange.news.put_nowait(message)
                continue
            if "id" in message:
                self._asked_back.add(message["id"])
            elif method == CANCELLED:
                self._asked_back.discard(_id_in(params))
            elif method == "notifications/progress":
                for exchange in self._sent.values():
                    if meta_of(exchange.params).get("progressToken") == params.get("progressToken"):
                        exchange.news.put_nowait(None)
            notice(method)
            await _send(self._client, message)


async def open_session(server: tuple[Any, Any]) -> Message:
    """Greet a server as its only client. Returns the parameters that each request must then have."""
    us = {"name": "guard", "version": "1"}
    try:
        await ask_alone(server, "initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": us})
    except Unanswered as why:
        if not why.is_servers:
            raise
        # Later versions of the protocol have no greeting.
        said = {"protocolVersion": "2026-07-28", "clientCapabilities": {}, "clientInfo": us}
        return {"_meta": {f"io.modelcontextprotocol/{name}": value for name, value in said.items()}}
    await _send(server, {"method": "notifications/initialized"})
    return {}


async def ask_alone(server: tuple[Any, Any], method: str, params: Message) -> Message:
    """The result of a request to a server that no relay reads from."""
    await _send(server, {"id": (id := secrets.token_hex(8)), "method": method, "params": params})
    async for message in _messages(server):
        if message.get("id") == id and "method" not in message:
            return _result(message)
    raise Unanswered("It has stopped.")


def _result(reply: Message) -> Message:
    if "error" in reply:
        raise Unanswered(reply["error"]["message"], servers=reply["error"])
    return dict(reply["result"])


def meta_of(params: Message) -> Message:
    return meta if isinstance(meta := params.get("_meta"), dict) else {}


class StandardInput:
    """Its lines. The SDK's own reader cannot be stopped, and would keep the proxy alive after its server has gone."""

    def __init__(self) -> None:
        self._lines = asyncio.Queue[str | None]()
        threading.Thread(target=self._read, args=[asyncio.get_running_loop()], daemon=True).start()

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._lines.get()) is not None:
            yield line

    def close(self) -> None:
        self._lines.put_nowait(None)

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError), open(sys.stdin.fileno(), "rb", closefd=False) as stream:  # The loop may be closed.
            for line in stream:
                loop.call_soon_threadsafe(self._lines.put_nowait, line.decode(errors="replace"))
            loop.call_soon_threadsafe(self.close)


def _id_in(params: Message) -> str | int | None:
    found = params.get("requestId")
    return found if isinstance(found, str | int) else None


async def _messages(side: tuple[Any, Any]) -> AsyncIterator[Message]:
    with suppress(anyio.ClosedResourceError):
        async for received in side[0]:
            if isinstance(received, SessionMessage):  # Otherwise it is a line that is not JSON-RPC.
                yield received.message.model_dump(by_alias=True, exclude_unset=True)


async def _send(side: tuple[Any, Any], message: Message) -> None:
    with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):  # Its reader notices that it has gone.
        await side[1].send(SessionMessage(types.jsonrpc_message_adapter.validate_python(message | {"jsonrpc": "2.0"})))
