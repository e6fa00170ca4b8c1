"""One gate in front of every request and WebSocket: only this machine's own pages may talk to the workbench."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

MAX_API_BYTES = 2**20
_HEADERS = {
    # Whatever a user's text might smuggle into a page, the page can fetch nothing from elsewhere.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; font-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; "
    "worker-src 'self' blob:; frame-ancestors 'none'; base-uri 'self'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Gate:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and (refusal := _refusal(scope)):
            response = WebSocketClose(1008) if scope["type"] == "websocket" else PlainTextResponse(*refusal)
            await response(scope, receive, send)
            return

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._app(scope, receive, with_headers)


def _refusal(scope: Scope) -> tuple[str, int] | None:
    headers = Headers(scope=scope)
    host, origin = headers.get("host", ""), headers.get("origin")
    try:
        name = urlsplit(f"//{host}").hostname
    except ValueError:
        name = None
    if not is_loopback(name) or "@" in host:  # a foreign name that resolves to this machine is DNS rebinding
        return "The workbench answers only at localhost.", 403
    if origin is not None and origin != f"http://{host}":
        return "Requests from other sites are refused.", 403
    if scope["path"].startswith("/api/") and scope.get("method") == "POST":
        length = headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_API_BYTES:
            return f"A request states its length, and holds at most {MAX_API_BYTES:,} bytes.", 413
    return None
