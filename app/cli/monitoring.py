"""Watching a system at work, and moving it to its next version."""

import sys
from pathlib import Path
from typing import Any

import click

import solvi_engine as sv
from solvi_engine.errors import EncoderError
from solvi_workbench.cli.changing import go_live, only_preview
from solvi_workbench.cli.common import (
    FILE,
    as_json,
    by_whom,
    in_workspace,
    print_result,
    progress_line,
    reads_file,
    say_notes,
)

commands = click.Group()


@commands.command()
@click.argument("name", required=False)
@click.option("--archived", is_flag=True, help="List the archived systems instead of those in use.")
@click.option("--check", is_flag=True, help="Exit with 1 if a system has a warning, or the one named is archived.")
@as_json
@in_workspace(code=True)
def status(workspace: "sv.Workspace", name: str | None, archived: bool, check: bool) -> None:
    """Say whether each promise is holding, what changed, and what to do next."""
    from solvi_engine.public import events_of, standings_of, what_changed
    from solvi_workbench.presentation import limits, watching, wording
    from solvi_workbench.presentation.wording import trouble

    data, lines, failed = [], [], False
    for system in [name] if name else workspace.systems(archived=archived):
        found = workspace.status(system)
        failed |= bool(trouble(found)) and not (archived and found.version.archived)
        try:
            columns, groups = what_changed(workspace, found)
        except EncoderError:  # the status itself says that the encoder is missing
            columns, groups = [], []
        changes = [*map(str, columns), *map(wording.group, groups)]
        checked, standings = found.checked, standings_of(workspace, found)
        data.append(
            {
                "name": system,
                "version": found.version.number,
                "health": found.health,
                "warning": trouble(found) or None,
                "answered_by": found.routes,
                "waiting": found.waiting,
                "stance": found.mode,
                "changes": changes,
                "checked": checked and {"count": checked.count, "wrong": checked.wrong, "interval": checked.interval},
                "next": found.next_action[0],
                "limits": limits.as_data(found, standings),
                **watching.as_data(found),
            }
        )
        details = [trouble(found), wording.promise(found), watching.basis(found), wording.routes(found)]
        details += [*(f"{how}: {words}" for how, words in watching.certainties(found)), *changes]
        if found.spec:
            events = events_of(workspace, system)
            details += map(" ".join, limits.rows(found, standings))
            details += [*watching.causes(found, events), *watching.measures(found, events)]
            details += [watching.cost_in_words(found), watching.learning(found)]
        lines += [f"{system}, version {found.version.number}: {wording.HEALTH[found.health][0]}"]
        lines += [f"  {line}" for line in [*details, f"Next: {found.next_action[1]}"] if line]
    if not (name or archived) and (away := workspace.systems(archived=True)):
        lines.append(f"Archived: {len(away):,}. `status --archived` lists them.")
    print_result(
        data, *lines or ["No system is archived." if archived else "There is no system yet. Make one with `build`."]
    )
    if failed and check:
        sys.exit(1)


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

    pairs, notes = read_outcomes(file, column, **reading)
    say_notes(notes)
    count = len(workspace.outcomes.attach_many(pairs, **settings))
    print_result(
        {"attached": count, "counted": settings["sample"] != "other"}, wording.attached(count, settings["sample"])
    )


@commands.command()
@as_json
@in_workspace(code=True)
def maintain(workspace: "sv.Workspace") -> None:
    """Learn new versions from the reviews where that is due. A running server does this by itself.

    Exits with 1 if learning failed for a system.
    """
    from solvi_workbench.presentation import watching

    with progress_line() as progress:
        done = workspace.maintain(progress=progress)
    print_result([each._asdict() for each in done], *map(watching.maintained, done) if done else ["Nothing is due."])
    if any(each.result == "failed" for each in done):
        sys.exit(1)


@commands.command()
@click.argument("name")
@by_whom
@as_json
@in_workspace(code=True)
def relearn(workspace: "sv.Workspace", name: str, by: str | None) -> None:
    """Build a version with a proved threshold, on a new random sample, and compare it."""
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
@click.option("--restore-terms", is_flag=True, help="With its own conditions, promise and other terms, not today's.")
@only_preview
@click.option("--why", help="The reason, for the ledger.")
@by_whom
@as_json
@in_workspace(code=True)
def promote(workspace: "sv.Workspace", name: str, preview: bool, why: str | None, by: str | None, **asked: Any) -> None:
    """Make a version's model the live one, under today's terms. An earlier number rolls back."""
    with progress_line() as progress:
        change = workspace.prepare(name, progress=progress, **asked)
    data, lines = go_live(workspace, change, preview, by, why)
    print_result(data, *lines)


@commands.command()
@click.argument("name")
@click.option("--preview", is_flag=True, help="Only count them.")
@as_json
@in_workspace(code=True)
def redecide(workspace: "sv.Workspace", name: str, preview: bool) -> None:
    """Let the live version decide the waiting cases that other versions handed over."""
    from solvi_workbench.presentation import changes

    with progress_line() as progress:
        found = workspace.redecide(name, preview=preview, progress=progress)
    done = found.waiting and not preview
    print_result(
        {"name": name, "applied": not preview, **found._asdict()},
        changes.decided_again(found) if done else changes.backlog(found, workspace.status(name)),
    )


@commands.command()
@click.argument("name")
@click.option("--why", required=True, help="What was put right.")
@click.option("--by", required=True, help="Your name, for the ledger.")
@as_json
@in_workspace(code=True)
def resume(workspace: "sv.Workspace", name: str, why: str, by: str) -> None:
    """Answer alone again after faulty inputs were put right at their source."""
    from solvi_workbench.presentation.wording import trouble

    workspace.versions.active(name)  # refuses an archived system
    workspace.built(name).resume(by=by, why=why)
    found = workspace.status(name)
    words = f"The monitor of {name} starts afresh. {trouble(found) or 'It answers alone again.'}"
    print_result({"name": name, "health": found.health}, words)
