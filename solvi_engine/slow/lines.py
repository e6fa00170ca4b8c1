"""The connections to one endpoint. Each call has one to itself, so that a stop can cut that call alone."""

import socket
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, LifoQueue
from typing import Any

import httpx

from solvi_engine.errors import BackendError
from solvi_engine.slow.waiting import TICK_SECONDS, aborted_by, check_wanted

# Far more than any answer needs; the limit keeps a faulty server from filling the memory.
MAX_RESPONSE_BYTES = 4 * 2**20


class Line:
    def __init__(self, url: httpx.URL, options: dict[str, Any]) -> None:
        self._url, self._timeout = url, options["timeout"]
        self._client = httpx.Client(**options)
        self._socket: socket.socket | None = None
        weakref.finalize(self, self._client.close)

    def post(self, content: bytes) -> httpx.Response:
        deadline, received = time.monotonic() + self._timeout, bytearray()
        with (
            aborted_by(self._cut),
            self._client.stream("POST", self._url, content=content, extensions={"trace": self._follow}) as response,
        ):
            for chunk in response.iter_bytes():
                received += chunk
                if time.monotonic() > deadline:  # httpx's own time-out starts again with each chunk
                    raise httpx.ReadTimeout("too slow")
                if len(received) > MAX_RESPONSE_BYTES:
                    raise BackendError(f"The model's server sent more than {MAX_RESPONSE_BYTES >> 20} MB.")
        waits = [(name, value) for name, value in response.headers.raw if name.lower().startswith(b"retry-after")]
        return httpx.Response(response.status_code, headers=waits, content=bytes(received))

    def _follow(self, event: str, details: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
        elif event.endswith("send_request_headers.started"):  # A stop may have come while it was connecting.
            check_wanted()

    def _cut(self) -> None:
        """This wakes the thread that waits on it, and tells the server that it need not go on."""
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # TLS's own method is not for other threads.


class Lines:
    """At most `count` calls are under way at once."""

    def __init__(self, url: httpx.URL, key: str, timeout: float, count: int) -> None:
        remote = url.host not in ("localhost", "127.0.0.1", "::1")  # no proxy for this machine
        self._url = url
        self._options = {
            "headers": {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            "timeout": timeout,
            "trust_env": remote,
            "verify": httpx.create_ssl_context(trust_env=remote),  # once, as it is slow to make
        }
        self._free: LifoQueue[Line | None] = LifoQueue()
        for _ in range(count):
            self._free.put(None)  # It is made when it is needed.

    @contextmanager
    def one(self) -> Iterator[Line]:
        while True:
            check_wanted()
            with suppress(Empty):
                line = self._free.get(timeout=TICK_SECONDS)
                break
        try:
            line = line or Line(self._url, self._options)
            yield line
        finally:
            self._free.put(line)
