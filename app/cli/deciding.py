"""Deciding one case or a file, and exporting what was decided."""

import sys
from pathlib import Path
from typing import Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.cli.common import FILE, as_json, in_workspace, print_result, progress_line, reads_file, say
from solvi_workbench.presentation import replies

commands = click.Group()


@commands.command()
@click.argument("name")
@click.argument("case")
@click.option("--preview", is_flag=True, help="Only show the answer: store nothing, and queue nothing.")
@as_json
@in_workspace(code=True)
def ask(workspace: "sv.Workspace", name: str, case: str, preview: bool) -> None:
    """Decide one case, given as a JSON object. With "-", it is read from standard input."""
    import msgspec

    written = sys.stdin.buffer.read() if case == "-" else case.encode(errors="surrogateescape")
    try:
        inputs = msgspec.json.decode(written, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f'The case must be a JSON object, such as {{"amount": 42}}. {error}') from None
    system = workspace.system(name)
    decision = system.preview(inputs) if preview else system.ask(inputs)
    print_result(
        replies.decided(decision),
        *(
            f"{question}: {'for a person' if verdict.answer is None else verdict.answer}. {verdict.why}"
            for question, verdict in decision.verdicts.items()
        ),
        "Nothing was stored." if preview else f"Stored as {decision.id}.",
    )


@commands.command()
@click.argument("name")
@click.argument("file", type=FILE)
@click.option(
    "--out", required=True, type=FILE, help="Where to write the answers: .csv, .tsv, .xlsx, .json, .jsonl or .parquet."
)
@as_json
@in_workspace(code=True)
@reads_file
def decide(workspace: "sv.Workspace", name: str, file: Path, out: Path, reading: dict[str, Any]) -> None:
    """Decide every row of a file, and write the rows with their answers."""
    from solvi_engine.public import check_writable, counted, decide_cases, read_cases

    check_writable(out)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError("--out names the input file. Choose another, so that the input stays as it is.")
    system = workspace.system(name)
    table, cases = read_cases(system, file, **reading)
    for note in table.notes:
        say(note, err=True)
    with progress_line() as progress:
        decided = decide_cases(system, table, cases, file.name, progress)
    batch = workspace.records.batch_of(decided.decisions[0].id)
    try:
        sv.write_table(decided.frame, out)
    except InputError as error:
        raise InputError(
            f"{error} The decisions are stored: `export {name} --batch {batch} --out FILE` writes them."
        ) from None
    routes, flagged = decided.routes, decided.decisions[0].drift
    print_result(
        {
            "rows": len(cases),
            "answered_by": routes,
            "drift": flagged,
            "batch": batch,
            "out": str(out),
            "notes": table.notes,
        },
        f"{counted(len(cases), 'row')}: {routes['s1'] + routes['s2']:,} answered alone, {routes['check']:,} forced by "
        f"a check, {routes['human']:,} waiting for a person. Wrote {out}",
        *[f"A flag is up: see `status {name}`."] * flagged,
    )


@commands.command()
@click.argument("name")
@click.option("--out", required=True, type=FILE, help="Where to write them.")
@click.option("--batch", help="Only the decisions of this batch.")
@as_json
@in_workspace()
def export(workspace: "sv.Workspace", name: str, out: Path, batch: str | None) -> None:
    """Write a system's stored decisions, with the final answer after review."""
    frame = workspace.records.export(name, batch=batch)
    sv.write_table(frame, out)
    print_result({"rows": len(frame), "out": str(out)}, f"Wrote {len(frame):,} decisions to {out}")
