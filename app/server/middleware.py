"""The middleware that checks the origin, the sender and the size of every request and WebSocket."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

from starlette.datastructures import Headers
from starlette.requests import cookie_parser
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from solvi_engine.errors import StorageError
from solvi_engine.public import SESSION_PREFIX
from solvi_workbench.server.access import COOKIE, AccessPolicy

PUBLIC = frozenset({"/healthz", "/login", "/auth/start", "/auth/callback"})
# A body is read into memory, so it is limited. Routes that take many rows at once get the larger limit.
MAX_BYTES, MAX_BATCH_BYTES = 2**20, 32 * 2**20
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
    def __init__(self, app: ASGIApp, access: AccessPolicy, pages_backend: str) -> None:
        self._pages_backend = pages_backend
        self._app = app
        self._access = access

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
            refusal = self._refusal(scope, headers, secret)
        except StorageError:
            refusal = _json("The database cannot be reached.", 503)
        if refusal:
            await (WebSocketClose(1008) if scope["type"] == "websocket" else refusal)(scope, receive, with_headers)
        elif scope["type"] == "websocket":
            await self._app(scope, self._while_unchanged(scope, secret, receive, send), send)
        else:
            await self._app(scope, receive, with_headers)

    def _refusal(self, scope: Scope, headers: Headers, secret: str | None) -> Response | None:
        path = scope["path"]
        if path != "/healthz" and not self._access.admits(headers.get("host", ""), headers.get("origin")):
            return _json("Requests from other sites, or under another name, are refused.", 403)
        if path not in PUBLIC:
            who = scope["who"] = self._access.who(secret)
            if who is None and path.startswith((*_FOR_PROGRAMS, self._pages_backend)):
                return _json(
                    "Sign in, or send a token as “Authorization: Bearer …”.", 401, {"www-authenticate": "Bearer"}
                )
            if who is None:
                here = path + (f"?{query}" if (query := scope["query_string"].decode("latin-1")) else "")
                return RedirectResponse(f"/login?next={quote(here, safe='')}", 303)
        if scope.get("method") not in (None, "GET", "HEAD") and not path.startswith((self._pages_backend, "/v1/")):
            most = MAX_BATCH_BYTES if path.endswith(("-many", "/outcomes", "/facts")) else MAX_BYTES
            length = headers.get("content-length", "0")
            if "transfer-encoding" in headers or not length.isdecimal() or int(length) > most:
                return _json(f"A request states its length, and this one may hold at most {most:,} bytes.", 413)
        return None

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


def _secret(path: str, headers: Headers) -> str | None:
    """The request's API token or session cookie. Pages take no tokens, as they ignore a token's scopes."""
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and path.startswith(_FOR_PROGRAMS):
        return token.strip()
    cookie = cookie_parser(headers.get("cookie", "")).get(COOKIE, "")
    return cookie if cookie.startswith(SESSION_PREFIX) else None


def _json(detail: str, status: int, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
