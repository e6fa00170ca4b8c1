"""Starting the workbench."""

import click

import solvi_engine as sv
from solvi_workbench.commands.common import in_workspace, progress_line, say

port = click.option("--port", type=click.IntRange(0, 65535), help="Default: 8501, or any free one if that is taken.")


@click.command()
@port
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
@in_workspace(create=True, default="demo-workspace")
def demo(workspace: "sv.Workspace", port: int | None, no_browser: bool) -> None:
    """Fill a demo workspace with synthetic data, and serve it."""
    from solvi_workbench.demo import fill
    from solvi_workbench.server import listen, run

    with listen("127.0.0.1", port) as listener:
        say(f"Preparing the demo in {workspace.folder}")
        with progress_line() as progress:
            fill(workspace, progress)
        run(workspace, listener, open_browser=not no_browser)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="A loopback address.")
@port
@in_workspace(create=True, code=True)
def serve(workspace: "sv.Workspace", host: str, port: int | None) -> None:
    """Serve the workbench on this machine."""
    from solvi_workbench.server import listen, run

    with listen(host, port) as listener:
        workspace.save_loaded()
        run(workspace, listener)


COMMANDS = (demo, serve)
