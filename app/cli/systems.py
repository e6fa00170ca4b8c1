"""Building a system, reading its report, and revising it."""

from pathlib import Path
from typing import Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.cli.common import (
    FILE,
    as_json,
    by_whom,
    condition_table,
    in_workspace,
    print_result,
    progress_line,
    reads_file,
)

max_error = click.option("--max-error", type=float, help="At most this share of the answers given alone is wrong.")
max_risk = click.option("--max-risk", type=float, help="At most this share of all cases is answered alone and wrong.")
conditions = click.option("--conditions", type=FILE, help="A condition table, as JSON.")
lookups = click.option(
    "--lookup",
    "lookups",
    multiple=True,
    metavar="COLUMN=RELATION",
    callback=lambda context, option, pairs: [sv.Lookup(*pair.rpartition("=")[::2]) for pair in pairs] or None,
    help="Look this fact up in the knowledge, for the subject in that column. Repeatable.",
)

commands = click.Group()


@commands.command()
@click.argument("file", type=FILE)
@click.option(
    "--label", multiple=True, help="The column that holds the past decisions. With --document: each column of quotes."
)
@click.option(
    "--document", metavar="COLUMN", help="Find clauses in this column. Labels default to those that quote it."
)
@click.option(
    "--pairs", metavar="LEFT,RIGHT", help="The marks of two records' columns, if they are not found; or “no”."
)
@click.option("--one-counterpart", is_flag=True, help="A record's second match goes to a person.")
@click.option("--new-records", is_flag=True, help="Later pairs will be of other records than these.")
@click.option("--name", required=True, help="The system's name. An existing one gets a new version.")
@max_error
@max_risk
@click.option("--delta", type=float, default=0.1, show_default=True, help="The chance that --max-error does not hold.")
@click.option("--seed", type=int, default=0, show_default=True, help="Sets how the examples are split.")
@click.option("--group", help="Keep rows with the same value in this column on one side of the split.")
@click.option("--time", help="Learn from the oldest rows by this column, and measure on the newest.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="Do not learn from this column. Repeatable.")
@click.option("--kind", multiple=True, metavar="COLUMN=KIND", help="number, category, text, date or id. Repeatable.")
@click.option("--spot-checks", type=float, default=0.03, show_default=True, help="The share of answers to check.")
@click.option("--slow", metavar="BACKEND", help="A back end, such as openai, for the cases that the model hands over.")
@conditions
@lookups
@by_whom
@as_json
@in_workspace(create=True)
@reads_file
def build(
    workspace: "sv.Workspace",
    file: Path,
    label: tuple[str, ...],
    pairs: str | None,
    kind: tuple[str, ...],
    conditions: Path | None,
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Build a system from a labelled file, store it, and print its report."""
    from solvi_engine.public import load_table

    if wrong := [pair for pair in kind if "=" not in pair]:
        raise InputError(f"--kind takes COLUMN=KIND, such as postcode=category; got “{wrong[0]}”.")
    kinds: dict[str, Any] = dict(pair.rsplit("=", 1) for pair in kind)
    asked: Any
    if document := settings["document"]:
        from solvi_engine.public import clause_columns

        table = load_table(file, kinds=kinds | dict.fromkeys((document, *label), "text"), **reading)
        asked = list(label) or clause_columns(
            table, document, (settings["group"], settings["time"], *settings["exclude"])
        )
    elif len(label) == 1:
        (asked,) = label
        table = load_table(file, kinds=kinds | {asked: "category"}, **reading)
    else:
        raise InputError("Give one --label, the column of past decisions; or --document, to find clauses.")
    settings["pairs"] = pairs and pairs != "no" and tuple(pairs.split(","))
    with progress_line() as progress:
        system = sv.build(
            asked, table, storage=workspace, conditions=condition_table(conditions), progress=progress, **settings
        )
    _print_report(workspace, system)


@commands.command()
@click.argument("name")
@click.option("--version", type=int, help="An earlier version, instead of the live one.")
@click.option("--html", type=FILE, help="Write one self-contained file for stakeholders.")
@click.option("--with-examples", is_flag=True, help="Quote the examples whose label looks wrong in that file.")
@as_json
@in_workspace(code=True)
def report(workspace: "sv.Workspace", name: str, version: int | None, html: Path | None, with_examples: bool) -> None:
    """Print a system's report, or write it as HTML."""
    if html is None:
        _print_report(workspace, workspace.system(name, version=version))
        return
    from solvi_engine.public import overwrite
    from solvi_workbench.presentation.report import report_file

    page = report_file(workspace, workspace.versions.find(name, version), with_examples)
    try:
        overwrite(html, page.encode())
    except OSError as error:
        raise InputError(f"{html} cannot be written: {error.strerror}.") from None
    print_result({"html": str(html)}, f"Wrote {html}")


@commands.command()
@click.argument("name")
@max_error
@max_risk
@conditions
@lookups
@by_whom
@as_json
@in_workspace(code=True)
def revise(workspace: "sv.Workspace", name: str, conditions: Path | None, **settings: Any) -> None:
    """Change a built system's promise or condition table, as a new version."""
    if not (conditions or settings["lookups"] or settings["max_error"] is not None or settings["max_risk"] is not None):
        raise InputError("Give --max-error, --max-risk, --conditions or --lookup.")
    with progress_line() as progress:
        system = workspace.built(name).revise(conditions=condition_table(conditions), progress=progress, **settings)
    _print_report(workspace, system)


def _print_report(workspace: "sv.Workspace", system: "sv.System") -> None:
    data: dict[str, Any] = {"name": system.name, "version": workspace.versions.get(system.save()).number}
    if isinstance(system, sv.BuiltSystem):
        point = system.report.point
        data |= {
            "promised": system.report.promised,
            "share_alone": point.share,
            "error": point.error,
            "report": system.report,
        }
    print_result(data | {"conditions": system.conditions, "text": system.explain()}, system.explain())
