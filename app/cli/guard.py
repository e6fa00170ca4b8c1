"""The guard's commands."""

from pathlib import Path
from typing import Any

import click

import solvi_engine as sv
from solvi_workbench.cli.common import FILE, condition_table, in_workspace


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--conditions", type=FILE, help="A condition table as JSON, over `tool` and the arguments.")
@click.option(
    "--otherwise",
    type=click.Choice(["allow", "deny", "escalate"]),
    default="escalate",
    show_default=True,
    help="The verdict when no condition matches.",
)
@click.option(
    "--once", multiple=True, metavar="TOOL", help="A repeat of this tool's call goes to a person. Repeatable."
)
@click.option("--name", default="guard", show_default=True, help="The name of its queue on the Review page.")
@click.option("--approval-seconds", default=86_400.0, show_default=True, help="How long a reviewer's answer holds.")
@in_workspace(create=True)
def guard(
    workspace: "sv.Workspace", command: tuple[str, ...], conditions: Path | None, once: tuple[str, ...], **settings: Any
) -> None:
    """Stand in front of the MCP server that COMMAND starts, and check each tool call.

    The proxy sees no conversation: it checks names, types, conditions and repeats, but not who wrote a value.
    """
    from solvi_workbench.integrations import guard_proxy

    guard_proxy.run(sv.Guard(workspace, conditions=condition_table(conditions) or (), **settings), command, once)


COMMANDS: tuple[click.Command, ...] = (guard,)
