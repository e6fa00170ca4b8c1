"""Runs the API and the pages in one process, on one port."""

import gc
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import uvicorn
from anyio.to_thread import current_default_thread_limiter
from fastapi import FastAPI
from prometheus_client import CollectorRegistry

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.server.access import AccessPolicy
from solvi_workbench.server.api.app import create_app
from solvi_workbench.server.metrics import RequestRecorder
from solvi_workbench.server.middleware import MOST_WRITERS, AccessMiddleware

DEFAULT_PORT = 8501  # Streamlit's usual port.


class MountedPages(NamedTuple):
    """The ASGI app that gets every request that the API does not take."""

    app: Any
    lifespan: Any
    backend_path: str  # Under this path, the pages' own scripts connect and upload files.


def listen(host: str, port: int | None) -> socket.socket:
    """Open the listening socket. Call this first, so that a port in use is reported before any work is done."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return listen(host, 0)
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def run(workspace: sv.Workspace, listener: socket.socket, access: AccessPolicy, pages: MountedPages) -> None:
    """Serve the API and the pages until the process is interrupted."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    stopping, registry = threading.Event(), CollectorRegistry()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with pages.lifespan(app):
            # After Streamlit has sized the pool: the threads that it asked for are left to reads.
            current_default_thread_limiter().total_tokens += MOST_WRITERS
            threading.Thread(target=workspace.webhooks.keep_delivering, args=[stopping], daemon=True).start()
            threading.Thread(target=workspace.keep_finishing_erasures, args=[stopping], daemon=True).start()
            threading.Thread(target=workspace.keep_maintaining, args=[stopping], daemon=True).start()
            threading.Thread(target=workspace.keep_labelling, args=[stopping], daemon=True).start()
            gc.freeze()  # Otherwise each full collection walks every imported module, and holds up all requests.
            gc.set_threshold(2_000)  # The command line collects seldom, but a server's garbage may hold whole tables.
            yield
            stopping.set()

    app = create_app(workspace, access, registry, lifespan)
    app.mount("/", pages.app)
    whole = RequestRecorder(AccessMiddleware(app, access, pages.backend_path), registry)
    config = uvicorn.Config(
        whole, log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=2
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
