"""One process and one port: the API, with the Streamlit pages mounted behind it."""

import gc
import re
import socket
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import click
import streamlit as st
import uvicorn
from fastapi import FastAPI
from prometheus_client import CollectorRegistry
from streamlit.web.bootstrap import load_config_options

import solvi_engine as sv
from solvi_engine.errors import InputError, StorageError
from solvi_engine.public import FILE_BYTES
from solvi_workbench import demo, site, ui
from solvi_workbench.api.app import create_app
from solvi_workbench.gate import Door, RequestGate, is_loopback
from solvi_workbench.observing import Observer

DEFAULT_PORT = 8501
_STREAMLIT = {
    "browser.gatherUsageStats": False,
    "client.toolbarMode": "viewer",
    "client.showErrorDetails": "type",
    "client.showErrorLinks": False,
    "client.disableDataExport": True,  # a table's own download would not keep formulas inert
    "logger.enableRich": False,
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
    "theme.dark.primaryColor": "#5465e0",
    "theme.dark.backgroundColor": "#0f121c",
    "theme.dark.secondaryBackgroundColor": "#181d2b",
    "theme.dark.textColor": "#e7eaf3",
    "theme.dark.borderColor": "#2c3347",
    "theme.dark.sidebar.backgroundColor": "#141826",
}


def listen(host: str, port: int | None) -> socket.socket:
    """Take the port first, so that a clash is known before any work is done."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return listen(host, 0)
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None


def door_for(workspace: sv.Workspace, host: str, public_url: str | None = None) -> Door:
    exposed = bool(public_url) or not is_loopback(host)
    if public_url and not re.fullmatch(r"https?://[^/@\s]+/?", public_url):
        raise InputError(
            f"--public-url is an address without a path, such as https://solvi.example.com; got {public_url}."
        )
    if exposed and not workspace.accounts.exist():
        raise InputError(
            "Without a login the workbench listens on this machine only. "
            "Add an admin first: solvi-workbench team add NAME --role admin"
        )
    return Door(workspace.accounts, exposed, public_url)


def run(
    workspace: sv.Workspace, listener: socket.socket, door: Door, *, open_browser: bool = False, is_demo: bool = False
) -> None:
    host, port = listener.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # The gate checks each Origin. Streamlit's own check would look up this machine's public address.
    load_config_options(
        _STREAMLIT
        | {"server.address": host, "server.port": port, "server.corsAllowedOrigins": [door.public_url or address]}
    )
    ui.open_site(workspace, door)
    pages = st.App(site.draw, routes=site.entrances())
    pages_lifespan, stopping = pages.lifespan(), threading.Event()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        async with pages_lifespan(app):
            threading.Thread(target=_deliver_webhooks, args=[workspace, stopping], daemon=True).start()
            if is_demo:
                ui.site().jobs.start(partial(demo.finish, workspace), demo.JOB)
            gc.freeze()  # or each full collection walks every imported module, and holds up all requests
            click.echo(f"The workbench is at {address}  (Ctrl+C stops it)")
            if open_browser:
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            yield
            stopping.set()
            ui.site().jobs.stop()

    registry = CollectorRegistry()
    app = create_app(workspace, door, registry, lifespan)
    app.mount("/", pages)
    whole = Observer(RequestGate(app, door), registry)
    config = uvicorn.Config(
        whole, log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=2
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def _deliver_webhooks(workspace: sv.Workspace, stopping: threading.Event) -> None:
    while not stopping.wait(0.5):
        with suppress(StorageError):  # the database is away; the events keep
            while workspace.webhooks.deliver() and not stopping.is_set():
                pass
