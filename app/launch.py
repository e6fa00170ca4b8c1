"""Starts the workbench: puts the pages, the server and the demo together."""

import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import click

import solvi_engine as sv
from solvi_workbench import site, ui
from solvi_workbench.server.access import access_policy
from solvi_workbench.server.running import MountedPages, address_of, listen, run
from solvi_workbench.showcase import demo
from solvi_workbench.ui.streamlit_internals import BACKEND_PATH, streamlit_app


def serve_workbench(
    workspace: sv.Workspace,
    host: str,
    port: int | None,
    public_url: str | None,
    prepare: Callable[[], object],
    *,
    open_browser: bool = False,
    is_demo: bool = False,
) -> None:
    """Open the port, call `prepare`, and serve until the process is interrupted.

    With `is_demo`, a background job finishes filling the workspace.
    """
    access = access_policy(workspace, host, public_url)
    with listen(host, port) as listener:
        prepare()
        address, (host, port) = address_of(listener), listener.getsockname()[:2]
        ui.open_site(workspace, access)
        pages = streamlit_app(site.draw, site.PAGES, host, port, access.public_url or address)
        pages_lifespan = pages.lifespan()

        @asynccontextmanager
        async def lifespan(app: object) -> AsyncIterator[None]:
            async with pages_lifespan(app):
                if is_demo:
                    ui.site().jobs.start(partial(demo.finish, workspace), demo.JOB)
                click.echo(f"The workbench is at {address}  (Ctrl+C stops it)")
                if open_browser:
                    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
                yield
                ui.site().jobs.stop()

        run(workspace, listener, access, MountedPages(pages, lifespan, BACKEND_PATH))
