"""Checks the origin, the sender and the size of every request and WebSocket, before a route reads it."""

import asyncio
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from urllib.parse import quote

from fastapi import FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.routing import iter_route_contexts
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request, cookie_parser
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from solvi_engine.errors import Forbidden, StorageError
from solvi_engine.public import SESSION_PREFIX
from solvi_workbench.server.access import COOKIE, AccessPolicy
from solvi_workbench.server.api.common import Needs
from solvi_workbench.server.bodies import MAX_BYTES, TOO_MANY, holds_too_many, most_bytes

PUBLIC = frozenset({"/healthz", "/login", "/auth/start", "/auth/callback"})
# A request that waits for the writer's lock holds a thread. Beyond this many, they queue here and hold none.
MOST_WRITERS = 40
RECHECK_SECONDS = 1.0  # How long an idle tab stays connected after its user has lost access.
_FOR_PROGRAMS = ("/api/", "/v1/", "/metrics")
_HEADERS = [
    # Whatever a user's text might smuggle into a page, the page can fetch nothing from elsewhere.
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data: blob:; font-src 'self' data:; style-src 'self' 'unsafe-inline'; "
        b"script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; worker-src 'self' blob:; "
        b"frame-ancestors 'none'; base-uri 'self'; form-action 'self'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


class AccessMiddleware:
    def __init__(self, app: FastAPI, access: AccessPolicy, pages_backend: str) -> None:
        self._pages_backend = pages_backend
        self._app = app
        self._access = access
        self._writers = asyncio.Semaphore(MOST_WRITERS)
        # FastAPI parses a body before it runs a route's dependencies, so the scopes that those need are checked here.
        self._routes = [
            (route, list(_scopes_of(route.dependant)))
            for route in iter_route_contexts(app.routes)
            if getattr(route, "dependant", None) and (route.methods or set()) - {"GET", "HEAD"}
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = [pair for pair in message.get("headers", ()) if pair[0].lower() != b"x-content-type-options"]
                message["headers"] = [*own, *_HEADERS]
            await send(message)

        headers = Headers(scope=scope)
        secret = _secret(scope["path"], headers)
        try:
            refusal = await self._refusal(scope, headers, secret)
        except StorageError:
            refusal = _json("The database cannot be reached.", 503)
        if refusal:
            await (WebSocketClose(1008) if scope["type"] == "websocket" else refusal)(scope, receive, with_headers)
        elif scope["type"] == "websocket":
            await self._app(scope, self._while_unchanged(scope, secret, receive, send), send)
        elif self._is_limited(scope):
            await self._with_body(scope, headers, receive, with_headers)
        else:
            await self._app(scope, receive, with_headers)

    def _is_limited(self, scope: Scope) -> bool:
        """Whether the request has a body to look after. Uploads and the Jev API have their own limits and threads."""
        has_body = scope.get("method") not in (None, "GET", "HEAD")
        return has_body and not scope["path"].startswith((self._pages_backend, "/v1/"))

    async def _with_body(self, scope: Scope, headers: Headers, receive: Receive, send: Send) -> None:
        """Read the body first, so that a slow sender takes no writer's place."""
        most = most_bytes(scope["path"])
        try:
            body = await _body_within(Request(scope, receive), most)
        except ClientDisconnect:
            return
        if body is None:
            await _json(f"This request may hold at most {most:,} bytes.", 413)(scope, receive, send)
            return
        is_json = "json" in headers.get("content-type", "json").lower()
        if is_json and len(body) > MAX_BYTES and await asyncio.to_thread(holds_too_many, body):
            await _json(TOO_MANY, 413)(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        # Single decisions wait together for one commit, without a thread each.
        async with nullcontext() if scope["path"].endswith("/ask") else self._writers:
            await self._app(scope, again, send)

    async def _refusal(self, scope: Scope, headers: Headers, secret: str | None) -> Response | None:
        path = scope["path"]
        host, origin = headers.get("host", ""), headers.get("origin")
        if path != "/healthz" and not self._access.admits(host, origin, direct=path == "/metrics"):
            return _json("Requests from other sites, or under another name, are refused.", 403)
        if path not in PUBLIC:
            who = scope["who"] = await self._access.who_together(secret)
            if who is None and path.startswith((*_FOR_PROGRAMS, self._pages_backend)):
                return _json(
                    "Sign in, or send a token as “Authorization: Bearer …”.", 401, {"www-authenticate": "Bearer"}
                )
            if who is None:
                here = path + (f"?{query}" if (query := scope["query_string"].decode("latin-1")) else "")
                return RedirectResponse(f"/login?next={quote(here, safe='')}", 303)
            try:
                self._require_scopes(scope)
            except Forbidden as error:
                return _json(str(error), 403)
        return None

    def _require_scopes(self, scope: Scope) -> None:
        for route, needed in self._routes:
            if scope.get("method") in (route.methods or ()) and route.path_regex.match(scope["path"]):
                scope["route"] = route.original_route  # for the log, if the request gets no further
                for each in needed:
                    scope["who"].require(each)
                return

    def _while_unchanged(self, scope: Scope, secret: str | None, receive: Receive, send: Send) -> Receive:
        """Wrap `receive` so that the WebSocket closes once its user signs out, is removed or gets another role."""

        async def checked() -> Message:
            coming = asyncio.ensure_future(receive())
            try:
                while True:
                    await asyncio.wait([coming], timeout=RECHECK_SECONDS)
                    with suppress(StorageError):
                        if await asyncio.to_thread(self._access.who, secret) != scope["who"]:
                            break
                        if coming.done():
                            return coming.result()
                    if coming.done():
                        break
            finally:
                coming.cancel()
            with suppress(RuntimeError, OSError):  # the tab may have gone first
                await send({"type": "websocket.close", "code": 1008})
            return {"type": "websocket.disconnect", "code": 1008}

        return checked


async def _body_within(request: Request, most: int) -> bytes | None:
    """None as soon as the body is known to be longer. A chunked one states no length, and is counted as it comes."""
    if (length := request.headers.get("content-length", "")).isdecimal() and int(length) > most:
        return None
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            return None
    return bytes(body)


def _scopes_of(dependant: Dependant) -> Iterator[str]:
    if isinstance(dependant.call, Needs):
        yield dependant.call.scope
    for each in dependant.dependencies:
        yield from _scopes_of(each)


def _secret(path: str, headers: Headers) -> str | None:
    """The request's API token or session cookie. Pages take no tokens, as they ignore a token's scopes."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and path.startswith(_FOR_PROGRAMS):
        return token.strip()
    cookie = cookie_parser(headers.get("cookie", "")).get(COOKIE, "")
    return cookie if cookie.startswith(SESSION_PREFIX) else None


def _json(detail: str, status: int, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
