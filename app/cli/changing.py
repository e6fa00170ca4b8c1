"""What the commands that change the live version share."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

import solvi_engine as sv
from solvi_workbench.cli.common import say

if TYPE_CHECKING:
    from solvi_engine.public import PreparedChange

only_preview = click.option("--preview", is_flag=True, help="Only show what would differ.")


def go_live(
    workspace: "sv.Workspace",
    change: "PreparedChange",
    preview: bool,
    by: str | None,
    why: str | None,
    notes: Sequence[str] = (),
) -> tuple[dict[str, Any], list[str]]:
    """Apply the change, unless it is a `preview`. Returns what differs and what came of it, as data and as lines.

    Someone at a terminal is asked before a promise that cannot be kept goes live. A script cannot be asked.
    """
    from solvi_workbench.presentation import changes

    name, lines = change.live.system, changes.lines(change)
    data = {"name": name, "version": change.live.number, "applied": False, **changes.as_data(change)}
    if changes.changes_nothing(change):
        return data, lines
    lines += notes
    if preview:
        return data, [*lines, f"Nothing was saved. Version {change.live.number} is still live."]
    if not change.promised and sys.stdin.isatty() and sys.stderr.isatty():
        say("\n".join(lines), err=True)
        click.confirm("Make it live all the same?", abort=True, err=True)
    version = change.apply(by=by, why=why)
    status = workspace.status(name)
    lines.append(changes.went_live(change, status))
    if status.waiting and not status.not_loaded:
        found = workspace.redecide(name, preview=True)
        data["backlog"] = found._asdict()
        if changes.worth_deciding_again(found, status):
            lines.append(f"{changes.backlog(found, status)} To decide them again: `redecide {name}`.")
    return data | {"version": version.number, "applied": True, "health": status.health}, lines
