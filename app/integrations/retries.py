"""Gives a Jev client's retry the reply to its first attempt.

TypeSafe's SDK waits 10 s and then sends the request again, with a count of its retries but no idempotency key.
"""

import asyncio
from collections.abc import Callable, Coroutine
from hashlib import sha256
from typing import Any

from fastapi import Request, Response

RETRY_COUNT = "x-typesafe-retry-count"
KEPT_SECONDS = 60  # after the reply is ready: longer than the SDK waits between two attempts


class FirstAttempts:
    """The requests that are under way or just answered, in this process. It is used on the event loop only."""

    def __init__(self) -> None:
        self._replies: dict[bytes, asyncio.Task[Response]] = {}

    async def reply(self, request: Request, body: bytes, work: Callable[[], Coroutine[Any, Any, Response]]) -> Response:
        sender = [request.headers.get(name) for name in ("authorization", "content-encoding", "idempotency-key")]
        key = sha256(repr(sender).encode() + body).digest()
        if RETRY_COUNT not in request.headers or key not in self._replies:
            self._replies[key] = asyncio.create_task(work())
            self._replies[key].add_done_callback(lambda task: self._ended(key, task))
        return await asyncio.shield(self._replies[key])

    def _ended(self, key: bytes, task: asyncio.Task[Response]) -> None:
        def forget() -> None:
            if self._replies.get(key) is task:
                del self._replies[key]

        if task.cancelled() or task.exception() or task.result().status_code != 200:
            forget()  # A retry after a failure is meant to try again.
        else:
            task.get_loop().call_later(KEPT_SECONDS, forget)
