"""The Jev protocol over HTTP: the vendor's routes, shapes, limits and errors."""

import json
import secrets
from collections.abc import Callable
from functools import partial
from typing import Any

import anyio
import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

import solvi_engine as sv
from solvi_engine.errors import BackendError, Conflict, NotFound, StorageError
from solvi_engine.public import (
    BYTES_A_TOKEN,
    KINDS,
    ContractError,
    Layer,
    Limits,
    Throttled,
    as_jev,
    check_json,
    default_name,
)
from solvi_workbench.integrations.retries import FirstAttempts
from solvi_workbench.presentation import wording

MAX_BYTES = 32 * 2**20
MAX_TOKENS = 64_000
MAX_TOKENS_A_QUESTION = 32_000  # with the state
LIMITS = Limits(fewest=1, most_options=255, most_levels=10)
RELEASED = "2027-01-02"  # the protocol wants a date for each model; this is when the routes were added
REQUEST_ID = "x-typesafe-request-id"
_STATUSES = ((Throttled, 429), (BackendError, 529), (StorageError, 503), (NotFound, 404), (Conflict, 409))
Respond = Callable[[Request, bytes, Callable[[], Response]], Response]  # runs the work, unless the request is a resend


class Asked(BaseModel):
    model: str
    state: Any
    questions: Any


class Refusal(Exception):
    def __init__(self, status: int, detail: object) -> None:
        self.status, self.detail = status, detail


def router(workspace: sv.Workspace, respond: Respond = lambda request, body, work: work()) -> APIRouter:
    routes, layer, attempts = APIRouter(prefix="/v1"), Layer(workspace), FirstAttempts()
    threads = anyio.CapacityLimiter(256)  # its own, so that a slow model cannot hold up the reviewers
    if default_name() in KINDS:
        layer.warm_up()

    @routes.post("/systemone")
    async def system_one(request: Request) -> Response:
        try:
            _check_key(request)
            encoding = request.headers.get("content-encoding", "").strip().lower()
            body = await _body(request)

            def work() -> Response:
                workspace.ledger.commits.long_work()
                try:
                    return _evaluate(layer, body, encoding)
                except BackendError as error:  # It is returned, so that the record of the fault is committed.
                    return _refused(error)

            in_thread = partial(anyio.to_thread.run_sync, respond, request, body, work, limiter=threads)
            response = await attempts.reply(request, body, in_thread)
        except (Refusal, sv.SolviError) as error:
            return _refused(error)
        if REQUEST_ID not in response.headers:  # A stored reply comes without its headers.
            response.headers[REQUEST_ID] = json.loads(bytes(response.body))["decision_id"]
        return response

    @routes.get("/models")
    def models(request: Request) -> Response:
        try:
            _check_key(request)
        except Refusal as error:
            return _refused(error)
        listed = [("jev-latest", f"This server's default, “{default_name()}”. It is not TypeSafe's model.", RELEASED)]
        for name in layer.models():
            if name in KINDS:
                listed.append((name, KINDS[name].description, RELEASED))
            else:
                status = workspace.status(name)
                text = f"A system of this workspace. {wording.HEALTH[status.health][0]}. {wording.flag(status)}"
                listed.append((name, text.strip(), status.version.time[:10]))
        return _json({"models": [{"name": n, "description": text, "release_date": day} for n, text, day in listed]})

    @routes.api_route("/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def unknown(path: str) -> Response:
        detail = "The routes are POST /v1/systemone and GET /v1/models."
        return _refused(Refusal(405 if path in ("systemone", "models") else 404, detail))

    return routes


def _check_key(request: Request) -> None:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Refusal(401, "Send the header Authorization: Bearer KEY. Without accounts, any key will do.")


async def _body(request: Request) -> bytes:
    received = bytearray()
    try:
        async for chunk in request.stream():
            received += chunk
            _check_size(received)
    except ClientDisconnect:
        raise Refusal(400, "The request ended early.") from None
    return bytes(received)


def _check_size(body: bytes | bytearray) -> None:
    if len(body) > MAX_BYTES:
        raise Refusal(413, f"A request holds at most {MAX_BYTES >> 20} MiB, also once it is decompressed.")


def _evaluate(layer: Layer, body: bytes, encoding: str) -> Response:
    asked = _read(body if encoding in ("", "identity") else _decompressed(body, encoding))
    evaluation = layer.evaluate(asked.state, asked.questions, asked.model, LIMITS)
    found = evaluation.body
    reply = {
        "model": found.model,
        "answers": {name: as_jev(answer) for name, answer in found.answers.items()},
        "usage": {"input_tokens": found.input_tokens, "output_tokens": found.output_tokens}
        | ({"estimated": True} if found.estimated_tokens else {}),
        "decision_id": evaluation.id,
    }
    return _json(reply, id=evaluation.id)


def _decompressed(body: bytes, encoding: str) -> bytes:
    import pyarrow as pa  # it has both codecs, and stops where it is told to

    if encoding not in ("gzip", "zstd"):
        raise Refusal(415, "The body may be compressed with gzip or zstd only.")
    try:
        with pa.CompressedInputStream(pa.BufferReader(body), encoding) as stream:
            plain: bytes = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError):
        raise Refusal(400, f"The body is not valid {encoding}.") from None
    _check_size(plain)
    return plain


def _read(body: bytes) -> Asked:
    try:
        found = json.loads(body.decode())
    except json.JSONDecodeError as error:
        raise ContractError((error.pos,), f"JSON decode error: {error.msg}.", "json_invalid") from None
    except (ValueError, RecursionError):
        raise Refusal(400, "The body is not UTF-8, is nested too deeply, or holds a number that is too long.") from None
    try:
        check_json(found)
    except ContractError as error:
        raise Refusal(400, str(error)) from None
    try:
        asked = Asked.model_validate(found)
    except ValidationError as error:
        raise ContractError.of(error) from None
    if len(body) > MAX_TOKENS_A_QUESTION and isinstance(asked.questions, dict):
        state, *questions = (
            len(msgspec.json.encode(p)) // BYTES_A_TOKEN for p in (asked.state, *asked.questions.values())
        )
        if state + sum(questions) > MAX_TOKENS or state + max(questions, default=0) > MAX_TOKENS_A_QUESTION:
            message = (
                f"A request holds {MAX_TOKENS:,} tokens, and the state with one question {MAX_TOKENS_A_QUESTION:,}."
            )
            raise Refusal(400, {"error_type": "max_tokens_exceeded", "message": message})
    return asked


def _refused(error: Exception) -> Response:
    if isinstance(error, Refusal):
        return _json({"detail": error.detail}, error.status)
    if isinstance(error, ContractError):
        return _json({"detail": [{"loc": ["body", *error.place], "msg": error.reason, "type": error.kind}]}, 422)
    return _json({"detail": str(error)}, next((status for kind, status in _STATUSES if isinstance(error, kind)), 400))


def _json(content: object, status: int = 200, id: str | None = None) -> Response:
    headers = {REQUEST_ID: id or secrets.token_hex(8)}
    return Response(msgspec.json.encode(content), status, headers, "application/json")
