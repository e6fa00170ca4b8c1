"""Starting the workbench."""

import click

import solvi_engine as sv
from solvi_workbench.cli.common import in_workspace, say

port = click.option("--port", type=click.IntRange(0, 65535), help="Default: 8501, or any free one if that is taken.")

commands = click.Group()


@commands.command()
@port
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
@in_workspace(create=True, default="demo-workspace")
def demo(workspace: "sv.Workspace", port: int | None, no_browser: bool) -> None:
    """Fill a demo workspace with synthetic data, and serve it."""
    from solvi_workbench.launch import serve_workbench
    from solvi_workbench.showcase.demo import begin

    def prepare() -> None:
        say(f"Preparing the demo in {workspace.folder}")
        begin(workspace)

    serve_workbench(workspace, "127.0.0.1", port, None, prepare, open_browser=not no_browser, is_demo=True)


@commands.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Any other than loopback needs accounts.")
@click.option("--public-url", envvar="SOLVI_PUBLIC_URL", help="The address that people use, behind a proxy.")
@port
@in_workspace(create=True, code=True)
def serve(workspace: "sv.Workspace", host: str, public_url: str | None, port: int | None) -> None:
    """Serve the workbench and the HTTP API."""
    from solvi_workbench.launch import serve_workbench

    serve_workbench(workspace, host, port, public_url, workspace.registry.save_coded)
