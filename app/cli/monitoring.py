"""Watching a system at work, and moving it to its next version."""

from pathlib import Path
from typing import Any

import click

import solvi_engine as sv
from solvi_workbench.cli.common import FILE, as_json, by_whom, in_workspace, print_result, progress_line, reads_file

commands = click.Group()


@commands.command()
@click.argument("name", required=False)
@as_json
@in_workspace()
def status(workspace: "sv.Workspace", name: str | None) -> None:
    """Say whether each promise is holding, what changed, and what to do next."""
    from solvi_engine.public import what_changed
    from solvi_workbench.presentation import wording

    data, lines = [], []
    for system in [name] if name else workspace.systems():
        found = workspace.status(system)
        columns, groups = what_changed(workspace, found)
        changes = [*map(str, columns), *map(wording.group, groups)]
        checked = found.checked
        data.append(
            {
                "name": system,
                "version": found.version.number,
                "health": found.health,
                "answered_by": found.routes,
                "waiting": found.waiting,
                "stance": found.mode,
                "changes": changes,
                "checked": checked and {"count": checked.count, "wrong": checked.wrong, "interval": checked.interval},
                "next": found.next_action[0],
            }
        )
        details = [wording.promise(found), wording.routes(found), wording.checked(found), wording.flag(found), *changes]
        lines += [f"{system}, version {found.version.number}: {wording.HEALTH[found.health][0]}"]
        lines += [f"  {line}" for line in [*details, f"Next: {found.next_action[1]}"] if line]
    print_result(data, *lines or ["There is no system yet. Make one with `build`."])


@commands.command()
@click.argument("file", type=FILE)
@click.option("--column", required=True, help="The column with the true answer. The file also needs decision_id.")
@click.option(
    "--sample",
    type=click.Choice(["complete", "random", "other"]),
    default="other",
    show_default=True,
    help="Only a complete or a random sample of the decisions counts toward the promise.",
)
@click.option("--question", help="Which question they answer, where a system has several.")
@click.option("--new-labels", is_flag=True, help="Accept answers that the system does not have yet.")
@click.option("--by", required=True, help="Who reports them.")
@as_json
@in_workspace()
@reads_file
def outcomes(workspace: "sv.Workspace", file: Path, column: str, reading: dict[str, Any], **settings: Any) -> None:
    """Attach what turned out to be right to stored decisions."""
    from solvi_engine.public import read_outcomes
    from solvi_workbench.presentation import wording

    count = len(workspace.outcomes.attach_many(read_outcomes(file, column, **reading), **settings))
    print_result(
        {"attached": count, "counted": settings["sample"] != "other"}, wording.attached(count, settings["sample"])
    )


@commands.command()
@click.argument("name")
@by_whom
@as_json
@in_workspace(code=True)
def relearn(workspace: "sv.Workspace", name: str, by: str | None) -> None:
    """Build the next version from the reviews, and compare it with the live one."""
    from solvi_workbench.presentation import wording

    with progress_line() as progress:
        result = workspace.relearn(name, by=by, progress=progress)
    data: dict[str, Any] = {"asked": result.asked, "waiting": result.waiting, "version": result.version}
    if result.version is None:
        print_result(data, wording.waiting_for_labels(result), f"Then run `relearn {name}` again.")
        return
    comparison = workspace.compare(name, result.version)
    data |= {
        "promised": comparison.report.promised,
        "old_share": comparison.old_share,
        "new_share": comparison.new_share,
    }
    for kind in ("changed", "now_alone", "now_handed"):
        data[kind] = [case.decision_id for case in getattr(comparison, kind)]
    print_result(
        data,
        f"Version {result.version} is ready.",
        *wording.compared(comparison),
        f"To go live: `promote {name} {result.version}`.",
    )


@commands.command()
@click.argument("name")
@click.argument("version", type=int)
@click.option("--why", help="The reason, for the ledger.")
@by_whom
@as_json
@in_workspace()
def promote(workspace: "sv.Workspace", name: str, version: int, why: str | None, by: str | None) -> None:
    """Make a version the live one. An earlier number rolls back."""
    workspace.promote(name, version, by=by, why=why)
    print_result({"name": name, "version": version}, f"Version {version} of {name} is live.")


@commands.command()
@click.argument("name")
@click.option("--why", required=True, help="What was put right.")
@click.option("--by", required=True, help="Your name, for the ledger.")
@as_json
@in_workspace(code=True)
def resume(workspace: "sv.Workspace", name: str, why: str, by: str) -> None:
    """Answer alone again after faulty inputs were put right at their source."""
    workspace.built(name).resume(by=by, why=why)
    print_result({"name": name}, f"{name} answers alone again, and its monitor starts afresh.")
