"""Checking the ledger."""

import sys
from typing import TYPE_CHECKING

import click

import solvi_engine as sv
from solvi_workbench.commands.common import as_json, in_workspace, progress_line, tell

if TYPE_CHECKING:
    from solvi_engine.ledger.verify import Findings

MOST_PRINTED = 50


@click.command()
@as_json
@in_workspace()
def verify(workspace: "sv.Workspace", as_json: bool) -> None:
    """Check that no record was changed."""
    with progress_line() as progress:
        findings = workspace.verify(progress=progress)
    conclude(findings, as_json, "record", "all intact")


@click.command()
@as_json
@in_workspace(code=True)
def replay(workspace: "sv.Workspace", as_json: bool) -> None:
    """Run every stored decision again, and say which step differs."""
    with progress_line() as progress:
        findings = workspace.replay(progress=progress)
    conclude(findings, as_json, "decision", "all came out the same")


def conclude(findings: "Findings", as_json: bool, noun: str, good: str) -> None:
    from solvi_engine.core.wording import counted

    problems = findings.problems
    tell(
        as_json,
        {"ok": findings.ok, "count": findings.count, "problems": problems, "notes": findings.notes},
        f"{counted(findings.count, noun)} checked: {good if findings.ok else counted(len(problems), 'problem')}.",
        *map(str, problems[:MOST_PRINTED]),
        *[f"... and {len(problems) - MOST_PRINTED:,} more; --json lists them all."] * (len(problems) > MOST_PRINTED),
        *findings.notes,
    )
    sys.exit(0 if findings.ok else 1)


COMMANDS = (verify, replay)
