"""One process and one port: the API, with the Streamlit pages mounted behind it."""

import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import click
import streamlit as st
import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from streamlit.web.bootstrap import load_config_options

import solvi_engine as sv
from solvi_engine.errors import InputError, NotFound, ReviewConflict, StorageError
from solvi_engine.tables.limits import FILE_BYTES
from solvi_workbench import review_api, site, ui
from solvi_workbench.gate import Gate, is_loopback
from solvi_workbench.layer import jev_api

DEFAULT_PORT = 8501
_STATUSES = {NotFound: 404, ReviewConflict: 409, StorageError: 503}
_STREAMLIT = {
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "type",
    "client.showErrorLinks": False,
    "client.disableDataExport": True,  # a table's own download would not keep formulas inert
    "logger.level": "warning",
    "runner.postScriptGC": False,  # it took most of each click's time
    "server.headless": True,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": FILE_BYTES // 10**6,
    "theme.baseRadius": "8px",
    "theme.baseFontSize": 16,
    "theme.showWidgetBorder": True,
    "theme.showSidebarBorder": True,
    "theme.light.primaryColor": "#3d51d4",
    "theme.light.backgroundColor": "#f8f9fc",
    "theme.light.secondaryBackgroundColor": "#ffffff",
    "theme.light.textColor": "#1a2033",
    "theme.light.borderColor": "#dfe3ee",
    "theme.light.sidebar.backgroundColor": "#ffffff",
    "theme.dark.primaryColor": "#5a6be6",
    "theme.dark.backgroundColor": "#0f121c",
    "theme.dark.secondaryBackgroundColor": "#181d2b",
    "theme.dark.textColor": "#e7eaf3",
    "theme.dark.borderColor": "#2c3347",
    "theme.dark.sidebar.backgroundColor": "#141826",
}


def listen(host: str, port: int | None) -> socket.socket:
    """Take the port first, so that a clash is known before any work is done."""
    if not is_loopback(host):
        raise InputError(
            f"The workbench has no login, so it listens on this machine only, not on {host}. Use 127.0.0.1."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return listen(host, 0)
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None


def run(workspace: sv.Workspace, listener: socket.socket, *, open_browser: bool = False) -> None:
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    load_config_options(_STREAMLIT | {"server.address": host, "server.port": port})
    ui.open_site(workspace)
    pages = st.App(site.draw)
    pages_lifespan = pages.lifespan()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with pages_lifespan(app):
            click.echo(f"The workbench is at {address}  (Ctrl+C stops it)")
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.include_router(review_api.router(workspace))
    app.include_router(jev_api.router(workspace))

    @app.exception_handler(sv.SolviError)
    def refuse(request: Request, error: sv.SolviError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, _STATUSES.get(type(error), 400))

    @app.get("/healthz")
    def health() -> dict[str, str]:
        workspace.records.count()
        return {"status": "ok"}

    @app.api_route("/api/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
    def unknown(path: str) -> None:
        raise HTTPException(404, "There is no such API route.")

    app.mount("/", pages)
    config = uvicorn.Config(
        Gate(app), log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=2
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
