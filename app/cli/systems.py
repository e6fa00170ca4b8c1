"""Building a system, reading its report, changing its terms, and renaming or archiving it."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.cli import reports
from solvi_workbench.cli.changing import go_live, only_preview
from solvi_workbench.cli.common import (
    CASES,
    FILE,
    as_json,
    by_whom,
    column_kinds,
    condition_table,
    encoder,
    in_workspace,
    kinds_of,
    print_result,
    progress_line,
    reads_cases,
    say,
)
from solvi_workbench.cli.money import cost_options, costs_with, recommended
from solvi_workbench.cli.promises import given, promise_options
from solvi_workbench.cli.scores import takes_scores

if TYPE_CHECKING:
    from solvi_engine.public import Report, Table, Version, VersionBody

_ONE_LABEL = "Give one --label, the column of past decisions; or --document, to find fields or clauses."


def _lookups(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> "list[sv.Lookup] | None":
    pairs = given(context, option, values)
    return None if pairs is None else [sv.Lookup(*pair.rpartition("=")[::2]) for pair in pairs]


conditions = click.option("--conditions", type=FILE, help="A condition table, as JSON.")
lookups = click.option(
    "--lookup",
    "lookups",
    multiple=True,
    metavar="COLUMN=RELATION",
    callback=_lookups,
    help='Look this fact up in the knowledge, for the subject in that column. Repeatable; "" for none.',
)
exclude = click.option(
    "--exclude",
    multiple=True,
    metavar="COLUMN",
    callback=given,
    help='Do not learn from this column. Repeat it for every such column; "" for none.',
)
key = click.option("--key", metavar="COLUMN", help='The column with your own id of a case; "" for none.')
slow = click.option(
    "--slow", metavar="BACKEND", help="A back end, such as openai, for the cases that the model hands over."
)
no_slow = click.option("--no-slow", is_flag=True, help="Remove the system's slow path.")
keep_learning = click.option(
    "--keep-learning/--no-keep-learning",
    default=None,
    help="Whether versions learned from the reviews go live by themselves; at first they wait for `promote`.",
)
by_name = click.option("--by", required=True, help="Your name, for the ledger.")

commands = click.Group()


@commands.command()
@click.argument("file", type=CASES)
@click.option(
    "--label", multiple=True, help="The column that holds the past decisions; or each column of fields or clauses."
)
@click.option(
    "--answer",
    type=click.Choice(["classes", "tags", "number", "fields", "clauses", "auto"]),
    help="What the labels are; at first auto: as they look.",
)
@click.option("--tolerance", help="For a number: how far off an answer may be and still be right, such as 3 or 5%.")
@click.option(
    "--document",
    metavar="COLUMN",
    help="Find fields or clauses in this column. Labels default to those that it states.",
)
@click.option(
    "--pairs", metavar="LEFT,RIGHT", help="The marks of two records' columns, if they are not found; or “no”."
)
@click.option("--one-counterpart/--many-counterparts", default=None, help="A record's second match goes to a person.")
@click.option("--new-records/--same-records", default=None, help="Later pairs will be of other records than these.")
@click.option("--name", required=True, help="The system's name. An existing one gets a new version.")
@promise_options
@click.option("--delta", type=float, help="The chance that the promise does not hold; at first 0.1.")
@click.option("--seed", type=int, help="Sets how the examples are split; at first 0.")
@click.option("--group", help="Keep rows with the same value in this column on one side of the split.")
@click.option("--time", help="Learn from the oldest rows by this column, and measure on the newest.")
@exclude
@key
@column_kinds
@encoder
@takes_scores
@click.option("--spot-checks", type=float, help="The least share of answers to check; at first 0.03.")
@keep_learning
@slow
@no_slow
@conditions
@lookups
@click.option(
    "--recommend/--no-recommend",
    default=None,
    help="Take the promise with the best net value at the costs. A new system with costs and no promise does.",
)
@by_whom
@as_json
@in_workspace(create=True)
@cost_options
@reads_cases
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
    """Build a system from a labelled file, store it, and print its report.

    Under an existing name, whatever you do not give is kept, and what differs is printed.
    """
    from solvi_engine.public import spec_of

    name, exists = settings["name"], settings["name"] in workspace.systems()
    last = workspace.versions.body(workspace.versions.find(name).id) if exists else None
    spec = last and spec_of(last)
    settings["kinds"] = kinds_of(kind)
    settings["pairs"] = pairs and pairs != "no" and tuple(pairs.split(","))
    settings["slow"] = _slow_path(settings["slow"], settings.pop("no_slow"))
    if settings["seed"] is None:
        settings["seed"] = spec.settings.seed if spec else 0
    asked, table = _read_examples(file, reading, label, last if spec else None, settings)
    settings["conditions"] = condition_table(conditions)
    old_costs = workspace.money.costs(name) if exists else None
    settings["costs"] = costs_with(old_costs, settings["costs"]) if settings["costs"] else None
    with progress_line() as progress:
        system = sv.build(asked, table, storage=workspace, live=not exists, progress=progress, **settings)
        number = workspace.versions.get(system.save()).number
        change = workspace.prepare(name, version=number, progress=progress) if exists else None
    data, lines = go_live(workspace, change, False, settings["by"], "built") if change else ({}, [])
    more, advice = recommended(workspace, name)
    data, lines = data | more, [*advice, *lines]
    _print_report(workspace, workspace.system(name) if change else system, data, lines)


def _read_examples(
    file: Path, reading: dict[str, Any], labels: tuple[str, ...], last: "VersionBody | None", settings: dict[str, Any]
) -> "tuple[Any, Table]":
    """What is asked, and the file. `last` is the built version whose choices apply unless `settings` has others."""
    from solvi_engine.public import AnswerChoice, find_document, load_table, quoting_columns, spec_of, take_examples

    kinds, before = settings["kinds"], last.questions if last else ()
    answer, anew = AnswerChoice.of(settings["answer"], settings["tolerance"]), settings["answer"] == "auto"
    if last and (spec := spec_of(last)) and spec.settings.kinds:
        names = [column.name for column in load_table(file, lenient=True, **reading).columns]
        kinds = {name: kind for name, kind in spec.settings.kinds.items() if name in names} | kinds
    if before and not settings["document"] and set(labels) <= {question.name for question in before}:
        labels = labels or tuple(question.name for question in before)
        to_table = answer != AnswerChoice() and not answer.is_quote
        settings["document"] = before[0].answer.source if before[0].answer.is_quote and not to_table else None
    if (document := settings["document"]) or len(labels) > 1 or (labels and answer.is_quote):
        table = load_table(file, kinds=kinds | dict.fromkeys(filter(None, (document, *labels)), "text"), **reading)
        if not document and not answer.is_quote and not find_document(labels, table, True, settings["exclude"] or ()):
            raise InputError(_ONE_LABEL)
        others = (
            settings["group"],
            settings["time"],
            settings["key"],
            *(settings["exclude"] or ()),
            *(settings["segments"] or ()),
        )
        return list(labels or quoting_columns(table, document, others)), table
    if len(labels) != 1:
        raise InputError(f"{_ONE_LABEL} For a file with no labels yet, use `label start`.")
    old = spec.settings if last and (spec := spec_of(last)) else None
    answer = answer if anew else answer.after(labels[0], before, old)
    answer = (
        answer if answer.kind or not (settings["scores"] or (old and old.scores)) else answer._replace(kind="classes")
    )
    tags = labels[0] if answer.kind == "tags" else None
    table = load_table(file, kinds=kinds | {labels[0]: answer.column_kind}, tags=tags, **reading)
    if not (before and before[0].name == labels[0]) or (anew and find_document(labels, table)):
        return labels[0], table
    settings["answer"] = answer.kind
    return replace(take_examples(labels[0], table, None, answer)[0], text=before[0].text), table


def _slow_path(name: str | None, remove: bool) -> str | bool | None:
    if name and remove:
        raise InputError("Give --slow or --no-slow, not both.")
    return False if remove else name


@commands.command()
@click.argument("name")
@click.option("--version", type=int, help="An earlier version, instead of the live one.")
@click.option("--html", type=FILE, help="Write one self-contained file for stakeholders.")
@click.option("--with-examples", is_flag=True, help="Quote the examples whose label looks wrong in that file.")
@reports.options
@as_json
@in_workspace(code=True)
def report(
    workspace: "sv.Workspace",
    name: str,
    version: int | None,
    html: Path | None,
    with_examples: bool,
    by: tuple[str, ...],
    **period: str | None,
) -> None:
    """Print a system's report, or write it as HTML.

    It is of a version, as measured on its examples. With --from or --to, it is of the cases decided in that period.
    """
    if any(value is not None for value in period.values()):
        reports.of_period(workspace, name, html, by, bool(version is not None or with_examples), **period)
    elif html is None:
        from solvi_workbench.presentation import wording
        from solvi_workbench.presentation.groups import measurable

        shown, status = workspace.versions.find(name, version), workspace.status(name)
        state = f"Version {status.version.number} is the live one: {wording.HEALTH[status.health][0]}."
        more: dict[str, Any] = {"health": status.health}
        lines = [f"{state} {wording.trouble(status)}".strip()]
        if by:
            system = measurable(workspace, shown)
            more |= {"text": system.explain(by), "groups": list(map(system.groups, by))}
        if shown.retired:
            _print_retired(workspace, shown, more, lines)
        else:
            _print_report(workspace, workspace.system(name, version=version), more, lines)
    else:
        from solvi_workbench.presentation.report import report_file

        reports.write(html, report_file(workspace, workspace.versions.find(name, version), with_examples, by=by))


@commands.command()
@click.argument("name")
@promise_options
@conditions
@lookups
@exclude
@key
@keep_learning
@slow
@no_slow
@click.option("--based-on", type=int, metavar="VERSION", help="Refuse if a given term has changed since this version.")
@only_preview
@by_whom
@as_json
@in_workspace(code=True)
def revise(
    workspace: "sv.Workspace", name: str, based_on: int | None, preview: bool, by: str | None, **terms: Any
) -> None:
    """Change the terms that you give, as a new version, and print what differs.

    Setting the promise calls the slow path. So with --slow, a preview only says the most that this can cost.
    """
    from solvi_engine.public import backend_named
    from solvi_workbench.presentation import changes

    terms["slow"] = _slow_path(terms["slow"], terms.pop("no_slow"))
    terms["conditions"] = condition_table(terms["conditions"])
    if all(value is None for value in terms.values()):
        raise InputError(
            "Give --max-error, --max-risk, --max-missed, --max-wrong, --never-alone, --segments, --conditions, "
            "--lookup, --exclude, --key, --keep-learning, --no-keep-learning, --slow or --no-slow."
        )
    if terms["slow"]:
        workspace.versions.active(name)  # refuses an archived system
        cost = changes.most_it_costs(workspace.built(name), backend_named(terms["slow"]))
        if preview:
            print_result({"name": name, "applied": False, "cost": cost}, cost, "Nothing was sent or saved.")
            return
        say(cost, err=True)
    with progress_line() as progress:
        change = workspace.prepare(name, based_on=based_on, progress=progress, **terms)
    data, lines = go_live(workspace, change, preview, by, "revised")
    if preview:
        print_result(data, *lines)
    else:
        _print_report(workspace, workspace.system(name), data, lines)


@commands.command()
@click.argument("name")
@click.option("--why", help="The reason, for the ledger.")
@by_name
@as_json
@in_workspace()
def archive(workspace: "sv.Workspace", name: str, why: str | None, by: str) -> None:
    """Put a system away: it takes no cases, and leaves the lists and the queue. Nothing is deleted."""
    already = workspace.versions.find(name).archived
    workspace.archive(name, by=by, why=why)
    words = "was archived already" if already else "is archived. `unarchive` brings it back, with its waiting cases"
    print_result({"name": name, "archived": True, "changed": not already}, f"{name} {words}.")


@commands.command()
@click.argument("name")
@by_name
@as_json
@in_workspace()
def unarchive(workspace: "sv.Workspace", name: str, by: str) -> None:
    """Bring an archived system back, with its waiting cases."""
    was = workspace.versions.find(name).archived
    workspace.unarchive(name, by=by)
    print_result(
        {"name": name, "archived": False, "changed": was}, f"{name} {'is back in use' if was else 'was not archived'}."
    )


@commands.command()
@click.argument("name")
@click.argument("new")
@by_name
@as_json
@in_workspace()
def rename(workspace: "sv.Workspace", name: str, new: str, by: str) -> None:
    """Give a system a new name. Its versions, decisions and queue follow."""
    workspace.rename(name, new, by=by)
    words = "is its name already" if new == name else f"is now called {new}. Programs that call it must use that name"
    print_result({"name": new, "former": name, "changed": new != name}, f"{name} {words}.")


def _figures(report: "Report") -> dict[str, Any]:
    point = report.point
    return {"promised": report.promised, "share_alone": point.share, "error": point.error, "report": report}


def _print_retired(workspace: "sv.Workspace", version: "Version", more: dict[str, Any], lines: list[str]) -> None:
    """Its decisions stay, so what it promised must stay readable without its model."""
    from solvi_engine.public import checks_in_words, sentences, spec_of

    body = workspace.versions.body(version.id)
    spec = spec_of(body)
    assert spec
    title = f"System “{version.system}”, version {version.number}, whose model was erased"
    text = sentences.as_text(title, spec.report, checks_in_words(body.steps, body.conditions))
    data = {"name": version.system, "version": version.number, "conditions": body.conditions, "text": text}
    print_result(data | _figures(spec.report) | more, text, "", *lines)


def _print_report(workspace: "sv.Workspace", system: "sv.System", more: dict[str, Any], lines: list[str]) -> None:
    """`more` joins the JSON, and the `lines` come last, where they are still on screen."""
    data: dict[str, Any] = {"name": system.name, "version": workspace.versions.get(system.save()).number}
    if isinstance(system, sv.BuiltSystem):
        data |= _figures(system.report) | reports.weak_spots(system)
    text = more.get("text") or system.explain()
    print_result(data | {"conditions": system.conditions, "text": text} | more, text, *[""] * bool(lines), *lines)
