"""Deciding one case or a file, exporting what was decided, and withdrawing a wrong batch."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.cli.common import (
    CASES,
    FILE,
    as_json,
    by_whom,
    column_kinds,
    in_workspace,
    kinds_of,
    print_result,
    progress_line,
    reads_cases,
    say_notes,
)
from solvi_workbench.presentation import replies

commands = click.Group()
_priority = click.option(
    "--priority",
    type=click.Choice(["high", "normal", "low"]),
    default="normal",
    help="The place in the review queue of what goes there.",
)
_again = click.option("--again", is_flag=True, help="Decide known cases afresh, in place of their earlier decisions.")


@commands.command()
@click.argument("name")
@click.argument("case")
@click.option("--preview", is_flag=True, help="Only show the answer: store nothing, and queue nothing.")
@_priority
@_again
@as_json
@in_workspace(code=True)
def ask(workspace: "sv.Workspace", name: str, case: str, preview: bool, priority: str, again: bool) -> None:
    """Decide one case, given as a JSON object. With "-", it is read from standard input."""
    import msgspec

    from solvi_engine.public import Intake, ranks_of

    written = sys.stdin.buffer.read() if case == "-" else case.encode(errors="surrogateescape")
    try:
        inputs = msgspec.json.decode(written, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f'The case must be a JSON object, such as {{"amount": 42}}. {error}') from None
    system = workspace.system(name)
    if preview:
        decision, stored = system.preview(inputs), "Nothing was stored."
    else:
        (decision,) = system.take_in(Intake([inputs], priorities=ranks_of([priority]), again=again))
        stored = f"Stored as {decision.id}."
        if decision.repeated:
            stored = f"It was decided before, as {decision.id}, so nothing was stored. --again decides it afresh."
    print_result(
        replies.decided(decision) | {"repeated": decision.repeated},
        *(
            f"{question}: {'for a person' if verdict.answer is None else verdict.answer}. {verdict.why}"
            for question, verdict in decision.verdicts.items()
        ),
        stored,
    )


@commands.command()
@click.argument("name")
@click.argument("file", type=CASES)
@click.option(
    "--out", required=True, type=FILE, help="Where to write the answers: .csv, .tsv, .xlsx, .json, .jsonl or .parquet."
)
@_priority
@_again
@as_json
@in_workspace(code=True)
@column_kinds
@reads_cases
def decide(
    workspace: "sv.Workspace",
    name: str,
    file: Path,
    out: Path,
    priority: str,
    again: bool,
    kind: tuple[str, ...],
    reading: dict[str, Any],
) -> None:
    """Decide every row of a file, and write the rows with their answers."""
    from solvi_engine.public import check_writable, decide_cases, read_cases

    check_writable(out)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError("--out names the input file. Choose another, so that the input stays as it is.")
    system = workspace.system(name)
    if system.version:
        workspace.versions.active(name)  # refuses an archived system before its file is read
    table, cases = read_cases(system, file, kinds=kinds_of(kind), **reading)
    say_notes(table.notes)
    with progress_line() as progress:
        decided = decide_cases(system, table, cases, file.name, progress, priority=priority, again=again)
    try:
        sv.write_table(decided.frame(), out)
    except InputError as error:
        how = f"`export {name} --batch {decided.batch} --out FILE`" if decided.batch else "another --out"
        raise InputError(f"{error} The decisions are stored: {how} writes them.") from None
    routes, flagged = decided.routes, any(each.drift for each in decided.decisions if not each.repeated)
    print_result(
        {
            "rows": len(cases),
            **asdict(decided.counts),
            "answered_by": routes,
            "drift": flagged,
            "batch": decided.batch,
            "out": str(out),
            "notes": table.notes,
        },
        decided.counts.sentence(),
        *["Known rows were not recorded or queued again. --again decides them afresh."] * bool(decided.counts.known),
        f"{routes['s1'] + routes['s2']:,} answered alone, {routes['check']:,} forced by a check, "
        f"{routes['human']:,} sent to a person. Wrote {out}",
        *filter(None, [decided.reasons()]),
        *[f"A flag is up: see `status {name}`."] * flagged,
    )


@commands.command()
@click.argument("name")
@click.option("--out", required=True, type=FILE, help="Where to write them.")
@click.option("--batch", help="Only the rows of this batch's file.")
@click.option(
    "--since", metavar="CURSOR|TIME", help="Only what was decided or changed after this cursor or time (UTC)."
)
@as_json
@in_workspace()
def export(workspace: "sv.Workspace", name: str, out: Path, batch: str | None, since: str | None) -> None:
    """Write a system's stored decisions, with the final answer after review."""
    frame = workspace.records.export(name, batch=batch, since=since)
    sv.write_table(frame, out)
    cursor = None if batch else frame.attrs["cursor"]
    print_result(
        {"rows": len(frame), "out": str(out), "cursor": cursor},
        f"Wrote {len(frame):,} decisions to {out}",
        *[f"For what changes from now on: --since {cursor}"] * (not batch),
    )


@commands.command()
@click.argument("name", required=False)
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="The most to list.")
@as_json
@in_workspace()
def batches(workspace: "sv.Workspace", name: str | None, limit: int) -> None:
    """List the files and lists that were decided, newest first."""
    from solvi_engine.public import counted

    if name:
        workspace.versions.of(name)  # refuses an unknown name
    found = workspace.records.batches(name, limit)
    lines = [
        f"{each.id}  {each.time[:10]} {each.time[11:16]} UTC  {each.system}  {each.source or 'a list'}: "
        f"{counted(each.count, 'decision')}{', withdrawn' * each.withdrawn}"
        for each in found
    ]
    print_result(found, *(lines or ["No batch has been decided yet."]))


@commands.command()
@click.argument("batch")
@click.option("--confirm", is_flag=True, help="Do it. Without this, the command only says what would happen.")
@click.option("--why", help="The reason, for the ledger.")
@by_whom
@as_json
@in_workspace()
def withdraw(workspace: "sv.Workspace", batch: str, confirm: bool, why: str | None, by: str | None) -> None:
    """Take a wrong batch out of the queue, the counts and relearning. `batches` lists the ids."""
    from solvi_engine.public import counted, withdrawal_effects

    if not confirm:
        effects = withdrawal_effects(workspace, batch)
        hint = ["Nothing has changed yet. To do it, add --confirm, --by and --why."] * bool(effects.decisions)
        print_result(asdict(effects) | {"withdrawn": 0}, *effects.lines(), *hint)
        return
    if not (by and why):
        raise InputError("A withdrawal is recorded with a name and a reason. Give --by and --why.")
    count = workspace.withdraw(batch, by=by, why=why)
    done = f"Withdrew {counted(count, 'decision')}." if count else "This batch was already withdrawn."
    print_result({"withdrawn": count}, done)
