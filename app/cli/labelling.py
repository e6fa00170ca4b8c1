"""Labelling a file under a promise."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.cli.common import (
    CASES,
    FILE,
    as_json,
    by_whom,
    column_kinds,
    encoder,
    in_workspace,
    kinds_of,
    print_result,
    progress_line,
    reads_cases,
    say,
    say_notes,
)
from solvi_workbench.cli.scores import takes_scores
from solvi_workbench.cli.systems import by_name

if TYPE_CHECKING:
    from solvi_engine.public import JobStatus

commands = click.Group()
job_name = click.argument("name")


def _text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from None


def _lines(status: "JobStatus") -> list[str]:
    counts = (
        f"{status.by_people:,} labelled by people, {status.by_machine:,} by the machine, {status.waiting:,} waiting"
    )
    live = [f"It is live as the system “{status.system}”."] if status.system else []
    return [f"{status.name}: {status.rows:,} rows; {counts}.", status.words, *live]


def _print(status: "JobStatus", *more: str) -> None:
    print_result(status, *_lines(status), *more)


@commands.group()
def label() -> None:
    """Label a file that has no labels yet, under a promise."""


@label.command()
@click.argument("file", type=CASES)
@click.option("--name", required=True, help="The job's name.")
@click.option("--answer", "answers", multiple=True, help="An answer that is known. Repeatable; more can come later.")
@click.option("--max-error", type=float, help="At most this share of the machine's labels is wrong.")
@click.option("--max-risk", type=float, help="At most this share of all rows gets a wrong label from the machine.")
@click.option("--delta", type=float, help="The chance that the promise does not hold; by default 0.1.")
@click.option("--seed", type=int, default=0, help="Sets the choice of cases and the draw of the samples.")
@click.option("--question", help="What reviewers are asked.")
@click.option("--instructions", type=FILE, help="A text file that says how to label, for reviewers and an LLM.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="Do not learn from this column. Repeatable.")
@column_kinds
@encoder
@takes_scores
@by_whom
@as_json
@in_workspace(create=True)
@reads_cases
def start(
    workspace: "sv.Workspace",
    file: Path,
    kind: tuple[str, ...],
    instructions: Path | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Start a job, and queue its first cases. A running server keeps the queue stocked from then on."""
    from solvi_engine.public import load_table

    table, text = load_table(file, kinds=kinds_of(kind), **reading), _text_of(instructions) if instructions else None
    say_notes(table.notes)
    with progress_line() as progress:
        job = workspace.label(table, instructions=text, source=file.name, progress=progress, **options)
    _print(job.status(), "The team labels on the Review page of `solvi-workbench serve`.")


@label.command()
@click.argument("name", required=False)
@as_json
@in_workspace()
def progress(workspace: "sv.Workspace", name: str | None) -> None:
    """How far a job is, with its answers; without a name, how far all are."""
    if name:
        status = workspace.labelling(name).status()
        _print(status, status.promise, *(f"  {count:7,}  {answer}" for answer, count in status.answers.items()))
        return
    names = workspace.labellings() + workspace.labellings(archived=True)
    statuses = [workspace.labelling(each).status() for each in names]
    print_result(statuses, *([line for each in statuses for line in _lines(each)] or ["There is no labelling job."]))


@label.command()
@job_name
@as_json
@in_workspace()
def advance(workspace: "sv.Workspace", name: str) -> None:
    """Learn from the answers so far and queue the next cases, where no server does that."""
    with progress_line() as progress:
        status = workspace.labelling(name).advance(progress=progress)
    _print(status)


@label.command()
@job_name
@click.option("--count", type=int, default=12, show_default=True, help="The most groups.")
@as_json
@in_workspace()
def groups(workspace: "sv.Workspace", name: str, count: int) -> None:
    """Show groups of similar rows, to help name the answers."""
    from solvi_workbench.presentation.cards import gist

    with progress_line() as progress:
        found = workspace.labelling(name).groups(count, progress=progress)
    lines = []
    for group in found:
        lines.append(f"{group.size:,} rows: {', '.join(group.terms)}")
        lines += [f"  {number:7}  {gist(case)}" for number, case in group.examples.items()]
    print_result(found, *lines)


@label.command("add-answer")
@job_name
@click.argument("answer")
@click.option("--definition", default="", help="What it means, for reviewers and an LLM.")
@by_whom
@in_workspace()
def add_answer(workspace: "sv.Workspace", name: str, answer: str, definition: str, by: str | None) -> None:
    """Offer one more answer, or define one."""
    workspace.labelling(name).add_answer(answer, by=by, definition=definition)
    say(f"“{answer.strip()}” is among the answers of “{name}”.")


@label.command("rename-answer")
@job_name
@click.argument("old")
@click.argument("new")
@by_name
@in_workspace()
def rename_answer(workspace: "sv.Workspace", name: str, old: str, new: str, by: str) -> None:
    """Rename an answer, or merge it into another."""
    workspace.teamwork.rename(workspace.labelling(name).queue, old, new, by=by)
    say(f"“{old}” is now “{new.strip()}”.")


@label.command()
@job_name
@click.argument("file", type=FILE)
@by_name
@in_workspace()
def instruct(workspace: "sv.Workspace", name: str, file: Path, by: str) -> None:
    """Replace a job's instructions with the text of a file."""
    workspace.teamwork.set_policy(workspace.labelling(name).queue, by=by, guidelines=_text_of(file))
    say(f"“{name}” has its new instructions.")


@label.command("first-pass")
@job_name
@click.option("--backend", default="openai", show_default=True, help="The back end that labels.")
@click.option("--budget", type=float, help="The most to spend, in the currency of DECISION_PRICE.")
@click.option("--token-budget", type=int, help="The most tokens to use.")
@click.option("--limit", type=int, help="The most rows to send.")
@by_whom
@as_json
@in_workspace()
def first_pass(workspace: "sv.Workspace", name: str, backend: str, by: str | None, **limits: Any) -> None:
    """Have an LLM label the rows from the instructions. Without a limit, it only says what that would take."""
    from solvi_workbench.presentation.labelling import estimate_in_words, first_pass_in_words

    job = workspace.labelling(name)
    estimate = job.estimate_first_pass(backend, limit=limits["limit"])
    if all(limit is None for limit in limits.values()):
        how = "Nothing was sent. To go ahead, give --budget, --token-budget or --limit."
        print_result(estimate._asdict(), estimate_in_words(estimate), how)
        return
    say(estimate_in_words(estimate), err=True)
    with progress_line() as progress:
        done = job.first_pass(backend, by=by, progress=progress, **limits)
    print_result(done._asdict(), first_pass_in_words(done))


@label.command()
@job_name
@click.argument("row", type=int)
@click.option("--why", required=True, help="Your reason, for the reviewer and the ledger.")
@by_name
@in_workspace()
def reopen(workspace: "sv.Workspace", name: str, row: int, why: str, by: str) -> None:
    """Have a person label a row, counted from 1, whoever labelled it before."""
    workspace.labelling(name).reopen(row, by=by, why=why)
    say(f"Row {row:,} waits in the queue.")


@label.command()
@job_name
@click.option("--out", type=FILE, required=True, help="The labelled file. Its certificate is written beside it.")
@click.option("--unfinished", is_flag=True, help="Write the labels so far, though the job is not done.")
@as_json
@in_workspace()
def download(workspace: "sv.Workspace", name: str, out: Path, unfinished: bool) -> None:
    """Write the labelled file, and its certificate as OUT.certificate.json."""
    from solvi_engine.public import write_text
    from solvi_workbench.presentation.labelling import legend_of

    job, beside = workspace.labelling(name), out.with_name(f"{out.name}.certificate.json")
    if unfinished and not (status := job.status()).done:
        if beside.exists():
            raise InputError(f"{beside} would seem to certify an unfinished file. Remove it, or choose another name.")
        sv.write_table(job.result(typed=True), out)
        _print(status, f"Wrote {out}, which has no certificate.")
        return
    rows, certificate = job.certified_result()
    sv.write_table(rows, out)
    write_text(beside, job.signed(certificate))
    check = "`solvi-workbench verify-receipt` checks the certificate."
    print_result(certificate, certificate.words, f"Wrote {out} and {beside}. {check}", *legend_of(rows))


@label.command("go-live")
@job_name
@click.option("--as", "called", metavar="NAME", help="The system's name; by default, the job's.")
@click.option("--keep-learning", is_flag=True, help="Versions learned from the reviews go live by themselves.")
@by_whom
@as_json
@in_workspace()
def go_live(workspace: "sv.Workspace", name: str, called: str | None, keep_learning: bool, by: str | None) -> None:
    """Build a system for new cases from a finished job, and print its report."""
    with progress_line() as progress:
        live = workspace.labelling(name).go_live(called, keep_learning=keep_learning, by=by, progress=progress)
    print_result({"name": live.name, "report": live.report}, live.explain())


@label.command()
@job_name
@click.option("--undo", is_flag=True, help="Bring it back.")
@by_name
@in_workspace()
def archive(workspace: "sv.Workspace", name: str, undo: bool, by: str) -> None:
    """Put a job away. Its cases stop waiting, and its labels stay."""
    workspace.labelling(name).archive(by=by, archived=not undo)
    say(f"“{name}” is {'back' if undo else 'archived'}.")
