"""The `Idempotency-Key` header, for every route that writes. A route needs no code of its own for it.

It follows the IETF draft "The Idempotency-Key HTTP Header Field"; docs/api.md says where it differs.
"""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from hashlib import sha256
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request
from fastapi.encoders import jsonable_encoder
from fastapi.responses import Response
from fastapi.routing import APIRoute

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import RequestKey, RequestKeys
from solvi_workbench.server.api.common import Json, Reader

MAX_KEY = 200  # characters: room for a UUID with any prefix
PARAMETER = "idempotency_key"  # A route that has this parameter passes its key to the engine itself.
KeyHeader = Annotated[
    str | None, Header(description="Sent again within a week, the request gets its first reply and changes nothing.")
]


async def sent(request: Request) -> object:
    """The body of a request with a key: as data if it is JSON, so that spacing and the order of fields do not count."""
    if "idempotency-key" not in request.headers:
        return None
    if "json" in request.headers.get("content-type", ""):
        with suppress(ValueError, RecursionError):
            return await request.json()  # It was parsed for the route already.
    return await request.body()


def request_key(request: Request, body: object) -> RequestKey | None:
    if (header := request.headers.get("idempotency-key")) is None:
        return None
    quoted = len(header) > 1 and header[0] == header[-1] == '"'  # The draft quotes a key; most clients do not.
    key = header[1:-1] if quoted else header
    if not key.strip() or len(key) > MAX_KEY:
        raise InputError(f"The Idempotency-Key header holds 1 to {MAX_KEY} characters.")
    route = request.method, request.scope["path"], request.query_params.multi_items()
    fingerprint = sha256(json.dumps(route).encode())
    try:
        fingerprint.update(body if isinstance(body, bytes) else json.dumps(body, sort_keys=True).encode())
    except RecursionError:
        raise InputError("The body is nested too deeply.") from None
    return RequestKey(request.scope["who"].name, key, fingerprint.hexdigest())


async def _keyed(request: Request, idempotency_key: KeyHeader = None) -> Callable[[], RequestKey | None]:
    """The route's own thread works the key out, since a large body would hold up the event loop."""
    return partial(request_key, request, await sent(request))


Keyed = Annotated[Callable[[], RequestKey | None], Depends(_keyed)]


class Idempotency:
    def __init__(self, workspace: sv.Workspace) -> None:
        self._keys = RequestKeys(workspace.ledger.database, workspace.ledger.commits)

    def applied_to(self, router: APIRouter) -> APIRouter:
        """Call it before the router is included. A route for readers changes nothing, and is left as it is."""
        for route in router.routes:
            if isinstance(route, APIRoute) and set(route.methods or ()) - {"GET", "HEAD"}:
                parameters = inspect.signature(route.endpoint).parameters
                if PARAMETER not in parameters and all(each.annotation != Reader for each in parameters.values()):
                    route.endpoint = self._wrapped(route.endpoint)
        return router

    def respond(self, request: Request, body: bytes, work: Callable[[], Response]) -> Response:
        """For a route that reads its body itself."""
        key = request_key(request, body)
        return self._once(key, work) if key else work()

    def _wrapped(self, endpoint: Callable[..., Any]) -> Callable[..., Any]:
        if inspect.iscoroutinefunction(endpoint):
            raise TypeError(f"{endpoint.__name__} writes, so define it without async: a transaction has one thread.")

        @wraps(endpoint)
        def wrapped(idempotency_key: Keyed, **arguments: Any) -> Any:
            key, work = idempotency_key(), partial(endpoint, **arguments)
            return self._once(key, work) if key else work()

        signature = inspect.signature(endpoint)
        added = inspect.Parameter(PARAMETER, inspect.Parameter.KEYWORD_ONLY, annotation=Keyed)
        vars(wrapped)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), added])
        return wrapped

    def _once(self, key: RequestKey, work: Callable[[], Any]) -> Response:
        """Only a 200 is kept. Its status and its type, JSON, are then the same for every resend."""
        own: Response | None = None

        def reply() -> bytes | None:
            nonlocal own
            own = result if isinstance(result := work(), Response) else Json(jsonable_encoder(result))
            return bytes(own.body) if own.status_code == 200 else None

        first = self._keys.once(key, reply)
        return own if own and first in (None, own.body) else Response(first, media_type=Json.media_type)
