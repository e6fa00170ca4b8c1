"""Commands that search, verify, export, move and erase from the ledger."""

import functools
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import counted, listed
from solvi_workbench.cli.common import (
    FILE,
    Command,
    as_json,
    in_workspace,
    load_code,
    print_result,
    progress_line,
    reads_file,
    say,
    say_notes,
)

if TYPE_CHECKING:
    from solvi_engine.public import Findings

MOST_PRINTED = 50
PENDING = 3  # the exit status while erased bytes may still be in the database's files
TO_FINISH = "A running server finishes it when it can. Otherwise run: solvi-workbench finish-erasures --wait 60"

kept_checkpoint = click.option("--checkpoint", type=FILE, help="A checkpoint that was kept elsewhere.")
trusted_key = click.option("--key", metavar="HEX", help="The public key that you trust to have signed.")
new_file = click.argument("file", type=FILE)

commands = click.Group()


def in_workspace_or_file(*, code: bool = False) -> Callable[[Command], Command]:
    """As `in_workspace`, and with --file, on a temporary copy of an export or a backup."""

    def decorate(command: Command) -> Command:
        in_folder = in_workspace(code=code)(command)

        @click.option("--file", type=FILE, help="An export or a backup, in place of the workspace.")
        @functools.wraps(in_folder)
        def run(file: Path | None, **options: Any) -> None:
            if file is None:
                in_folder(**options)
                return
            del options["workspace"]
            with sv.Workspace.open_copy(file) as copy:
                for target in options.pop("system", ()):
                    load_code(copy, target)
                command(copy, **options)

        return run

    return decorate


@commands.command()
@click.argument("words", nargs=-1)
@click.option("--kind", help="Only this kind of record, such as decision or fact.")
@click.option("--system", "name", metavar="NAME", help="Only this system's decisions.")
@click.option("--before", type=click.IntRange(1, 2**62), help="Only records below this number.")
@click.option("--limit", type=click.IntRange(1), default=MOST_PRINTED, show_default=True)
@as_json
@in_workspace()
def search(
    workspace: "sv.Workspace",
    words: tuple[str, ...],
    kind: str | None,
    name: str | None,
    before: int | None,
    limit: int,
) -> None:
    """List the records that hold all of these whole words, newest first. 'part*' matches part of a word."""
    from solvi_workbench.presentation.summaries import for_programs

    found = workspace.records.search(sv.Query(" ".join(words), kind, name), before=before, limit=limit + 1)
    items = [for_programs(workspace, record) for record in found[:limit]]
    more = items[-1]["seq"] if len(found) > limit else None
    print_result(
        {"items": items, "before": more},
        *(
            f"{one['id']}  {one['kind']}  {one['about']}" + f"  → {one['answer']}" * bool(one["answer"])
            for one in items
        ),
        *["No record matches."] * (not items),
        *[f"For older ones, add --before {more}."] * bool(more),
    )


@commands.command()
@kept_checkpoint
@trusted_key
@as_json
@in_workspace_or_file()
def verify(workspace: "sv.Workspace", checkpoint: Path | None, key: str | None) -> None:
    """Check that no record, view or model was changed."""
    with progress_line() as progress:
        findings = workspace.verify(checkpoint, key=key, progress=progress)
    conclude(findings, "record", "all intact")


@commands.command()
@as_json
@in_workspace_or_file(code=True)
def replay(workspace: "sv.Workspace") -> None:
    """Run every stored decision again, and say which step differs."""
    with progress_line() as progress:
        findings = workspace.replay(progress=progress)
    conclude(findings, "decision", "all came out the same")


@commands.command()
@click.option("--out", type=FILE, help="Write it to this new file too.")
@as_json
@in_workspace()
def checkpoint(workspace: "sv.Workspace", out: Path | None) -> None:
    """Print a signed checkpoint, which is JSON, to keep somewhere else."""
    from solvi_engine.public import write_text

    text = workspace.checkpoint()
    if out:
        write_text(out, text)
    click.echo(text, nl=False)


@commands.command()
@click.option("--rotate", is_flag=True, help="Replace the key. The old one vouches for the new one.")
@click.option("--by", help="Your name, for the ledger. Needed with --rotate.")
@as_json
@in_workspace()
def key(workspace: "sv.Workspace", rotate: bool, by: str | None) -> None:
    """Print the public key that signs the checkpoints."""
    public = workspace.rotate_key(by=by or "") if rotate else workspace.public_key()
    print_result({"key": public}, public)


@commands.command()
@click.argument("record_id")
@click.option("--out", type=FILE, help="A new file: a page to read if it ends in .html, and otherwise JSON.")
@in_workspace()
def receipt(workspace: "sv.Workspace", record_id: str, out: Path | None) -> None:
    """Give the proof of one decision, which anyone can check offline."""
    from solvi_engine.public import write_text

    text = workspace.receipt(record_id, html=out is not None and out.suffix.lower() in (".html", ".htm"))
    if out is None:
        click.echo(text, nl=False)
        return
    write_text(out, text)
    say(f"Wrote the receipt to {out}.")


@commands.command("verify-receipt")
@click.argument("file", type=FILE)
@trusted_key
@click.option(
    "--workspace", "-w", metavar="FOLDER|URL", help="In place of a key: the workspace that must have the record."
)
@as_json
def verify_receipt(file: Path, key: str | None, workspace: str | None) -> None:
    """Check a receipt or a labelled file's certificate, and print what it proves. It needs no workspace."""
    from solvi_engine.public import Receipt

    if workspace is None:
        given, findings = Receipt.check(file, key)
        record = given.record.record()
    elif key is not None:
        raise click.UsageError("Give either --key or --workspace.")
    else:
        with sv.Workspace(workspace, create=False) as opened:
            record, findings = opened.check_receipt(file)
    if findings.ok and record.kind != "certificate":  # whose findings say it in words
        says = (record.body or b"").decode()
        findings.notes.insert(0, f"Record {record.id}, a {record.kind} of {record.time}, says: {says}")
    conclude(findings, "receipt", "it holds")


@commands.command()
@click.argument("record_ids", nargs=-1)
@click.option(
    "--value", "values", multiple=True, help="Everything that holds this name, address or number. Repeatable."
)
@click.option("--values-from", type=(FILE, str), metavar="FILE COLUMN", help="The values in one column of a table.")
@click.option("--follow", multiple=True, metavar="ID", help="Also this id, of those that a value leads to. Repeatable.")
@click.option("--no-follow", is_flag=True, help="Follow no id but those named with --follow.")
@click.option(
    "--models", is_flag=True, help="Also the models that learned from erased examples. Live ones are refitted."
)
@click.option("--by", default="", help="Your name, for the ledger.")
@click.option("--why", default="", help="The reason, for the ledger.")
@click.option("--yes", is_flag=True, help="Erase for good. Without it, this only shows what would go.")
@reads_file
@as_json
@in_workspace(code=True)
def erase(
    workspace: "sv.Workspace",
    record_ids: Sequence[str],
    values: Sequence[str],
    values_from: tuple[Path, str] | None,
    follow: Sequence[str],
    no_follow: bool,
    models: bool,
    yes: bool,
    reading: dict[str, Any],
    **who: Any,
) -> None:
    """Erase decisions, or everything about some people. The ledger still verifies."""
    by_value = bool(values or values_from)
    if (record_ids and by_value) or not (record_ids or by_value or models):
        raise click.UsageError("Give either records' ids or --value. With --models alone, only models are erased.")
    if follow and not by_value:
        raise click.UsageError("--follow goes with --value.")
    if values_from:
        path, column = values_from
        listed = sv.read_table(path, kinds={column: "id"}, lenient=True, **reading)
        say_notes(listed.attrs["notes"])
        values = [*values, *listed[column].dropna()]
    with progress_line() as progress:
        options = {"preview": not yes, "progress": progress, **who}
        if by_value:
            leads = _to_follow(workspace, values, follow, not no_follow)
            erasure = workspace.erase_value(values, follow=leads, models=models, **options)
        elif record_ids:
            erasure = workspace.erase(record_ids, models=models, **options)
        else:
            erasure = workspace.erase_models(**options)
    include = "erase it with --value" if yes else "add it with --follow"
    next_step = [f"If one that is not included is the same person's, {include}."] * bool(erasure.leads)
    next_step += ["To erase those models, pass --models."] * bool(erasure.learned and not models)
    next_step += ["Nothing was changed. To erase, add --by, --why and --yes."] * (erasure.changes_anything and not yes)
    print_result(erasure, *erasure.lines(), *next_step, *[TO_FINISH] * bool(erasure.pending))
    sys.exit(PENDING if erasure.pending else 0)


def _to_follow(workspace: "sv.Workspace", values: Sequence[str], named: Sequence[str], usual: bool) -> bool | list[str]:
    """The `named` leads, beside the `usual` ones. A mistyped one is refused, as the erasure destroys the link to it."""
    if not named:
        return usual
    leads = [*workspace.erase_value(values, follow=usual, preview=True).followed, *named]
    found = workspace.erase_value(values, follow=leads, preview=True)
    if found.changes_anything and (unknown := [f"“{id}”" for id in named if id not in found.followed]):
        raise InputError(f"The value does not lead to {listed(unknown)}. Copy the id from the preview.")
    return leads


@commands.command("finish-erasures")
@click.option("--wait", type=click.FloatRange(0), default=0, metavar="SECONDS", help="Go on trying for this long.")
@as_json
@in_workspace()
def finish_erasures(workspace: "sv.Workspace", wait: float) -> None:
    """Clear the erased bytes that a reader or a standby has held in the database's files."""
    pending = workspace.finish_erasures(wait=wait)
    print_result({"pending": pending}, f"Not finished. {pending}" if pending else "No erasure is pending.")
    sys.exit(PENDING if pending else 0)


@commands.command("export-ledger")
@new_file
@as_json
@in_workspace()
def export_ledger(workspace: "sv.Workspace", file: Path) -> None:
    """Write every record to a new JSON Lines file, under a checkpoint."""
    with progress_line() as progress:
        count = workspace.export_ledger(file, progress=progress)
    print_result({"file": file, "count": count}, f"Wrote {counted(count, 'record')} to {file}.")


@commands.command()
@new_file
@as_json
@in_workspace()
def backup(workspace: "sv.Workspace", file: Path) -> None:
    """Copy the database to a new file, while it is in use."""
    workspace.backup(file)
    print_result({"file": file}, f"Wrote the backup to {file}. The signing key is not in it.")


@commands.command()
@click.argument("file", type=FILE)
@click.option(
    "--workspace", "-w", required=True, envvar="SOLVI_WORKSPACE", metavar="FOLDER|URL", help="One that has none yet."
)
@kept_checkpoint
@click.option("--even-if-damaged", is_flag=True, help="Restore it although it fails to verify.")
@as_json
def restore(file: Path, workspace: str, **options: Any) -> None:
    """Make a workspace from a backup or an export, after verifying it."""
    with progress_line() as progress, sv.Workspace.restore(file, workspace, progress=progress, **options) as restored:
        count, folder, paused = restored.records.count(), restored.folder, len(restored.webhooks.all())
        key_file = restored.key_file
    signing = (
        f"It signs with the key that is in {key_file} already."
        if key_file.exists()
        else (
            "No backup or export holds the signing key, so this workspace will make a new one. Earlier receipts and "
            "checkpoints stay valid with the old public key, but new ones will not match it. To go on with the old "
            f"key, copy the original's private/signing.key to {key_file} before you use this workspace."
        )
    )
    resume = "Once the original is out of use, run: solvi-workbench team resume --all"
    print_result(
        {
            "workspace": str(folder),
            "count": count,
            "paused_webhooks": paused,
            "key_file": key_file,
            "new_key": not key_file.exists(),
        },
        f"Restored {counted(count, 'record')} into {folder}.",
        signing,
        *[f"{counted(paused, 'webhook is', 'webhooks are')} paused. {resume}"] * bool(paused),
    )


@commands.command()
@click.argument("target", metavar="URL", envvar="SOLVI_MOVE_TO", required=False)
@click.option("--undo", is_flag=True, help="Let a workspace that was moved take writes again. Nothing is copied back.")
@as_json
@in_workspace()
def move(workspace: "sv.Workspace", target: str | None, undo: bool) -> None:
    """Move the workspace into an empty PostgreSQL database or schema, with its hashes unchanged."""
    if undo:
        went = workspace.undo_move()
        again = f"takes writes again. It has nothing that was added in {went}; stop using that copy."
        print_result({"moved_to": went}, f"{workspace.folder} {again if went else 'was not moved.'}")
        return
    if target is None:
        raise click.UsageError("Give the URL to move to.")
    with progress_line() as progress, workspace.move_to(target, progress=progress) as moved:
        count, place, home = moved.records.count(), str(moved.folder), moved.ledger.database.home
    print_result(
        {"workspace": place, "count": count, "home": home},
        f"Moved {counted(count, 'record')} to {place}, and verified them there.",
        f"Its signing key, unless SOLVI_KEY_FILE names it, and its latest checkpoint are in {home}.",
        f"{workspace.folder} now refuses writes. Delete it once you have switched: erasures will not reach it.",
    )


@commands.command("rebuild-views")
@as_json
@in_workspace()
def rebuild_views(workspace: "sv.Workspace") -> None:
    """Work the queue and the indexes out again from the records."""
    with progress_line() as progress:
        findings = workspace.rebuild_views(progress=progress)
    findings.notes.append(f"The views were rebuilt{'' if findings.ok else ', without the damaged records'}.")
    conclude(findings, "record", "none is damaged")


def conclude(findings: "Findings", noun: str, good: str) -> None:
    problems = findings.problems
    print_result(
        {"ok": findings.ok, "count": findings.count, "problems": problems, "notes": findings.notes},
        f"{counted(findings.count, noun)} checked: {good if findings.ok else counted(len(problems), 'problem')}.",
        *map(str, problems[:MOST_PRINTED]),
        *[f"... and {len(problems) - MOST_PRINTED:,} more; --json lists them all."] * (len(problems) > MOST_PRINTED),
        *findings.notes,
    )
    sys.exit(0 if findings.ok else 1)
