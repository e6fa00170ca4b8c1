"""Everything in Python that relies on more than Streamlit's public API. Check it after upgrading Streamlit.

What depends on Streamlit's markup is in `assets/css/streamlit.css` and `assets/js/streamlit.js`.
"""

from collections.abc import Callable, Iterable
from importlib.resources import files
from typing import Any

import streamlit as st
from starlette.responses import HTMLResponse
from starlette.routing import Route
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.web.bootstrap import load_config_options

from solvi_engine.public import FILE_BYTES

BACKEND_PATH = "/_stcore/"  # Streamlit's WebSocket and uploads.
_OPTIONS = {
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


def drop_fragments() -> None:
    """Before a change of page. A fragment's timer that fires late would otherwise run after it, and blank the page."""
    if context := get_script_run_ctx():
        context.fragment_storage.clear()


def menu_heading(title: str, page: str) -> str:
    """CSS for a heading above a page's entry. Streamlit's own sections break the list for a screen reader."""
    return f'[data-testid="stSidebarNav"] li:has(a[href$="/{page}"])::before {{ content: "{title}"; }}'


def streamlit_app(draw: Callable[[], None], pages: Iterable[str], host: str, port: int, origin: str) -> Any:
    """Configure Streamlit, and return it as an ASGI app that calls `draw` for each run of a page."""
    # Our middleware checks each Origin. Without this list, Streamlit would look up this machine's public address.
    load_config_options(_OPTIONS | {"server.address": host, "server.port": port, "server.corsAllowedOrigins": [origin]})
    # Each page gets Streamlit's index.html with the server's address in it. Otherwise the browser would first look
    # for the server below the page's own path, such as /report/_stcore.
    head = "<head><script>window.__streamlit = { BACKEND_BASE_URL: location.origin }</script>"
    html = (files("streamlit") / "static" / "index.html").read_text(encoding="utf-8").replace("<head>", head)
    routes = [Route(f"/{name}", lambda _: HTMLResponse(html, headers={"cache-control": "no-cache"})) for name in pages]
    return st.App(draw, routes=routes)
