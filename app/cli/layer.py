"""The commands that serve agents: the decision layer, its installer, and the guard's proxy."""

import json
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import counted, suggestion
from solvi_workbench.cli.common import (
    FILE,
    Command,
    as_json,
    column_kinds,
    condition_table,
    in_workspace,
    kinds_of,
    print_result,
    progress_line,
    reads_file,
    say_notes,
)
from solvi_workbench.integrations.hook_clients import HOOK_CLIENTS
from solvi_workbench.integrations.targets import NAME, TARGETS

if TYPE_CHECKING:
    from solvi_engine.public import Dataset, Scorecard
    from solvi_workbench.integrations.installer import InstallResult

commands = click.Group()


@commands.command()
@in_workspace(create=True, code=True)
def mcp(workspace: "sv.Workspace") -> None:
    """Serve the decision layer to an MCP client over stdio."""
    from solvi_workbench.integrations.mcp_server import serve

    serve(workspace)


@commands.command("eval")
@click.option("--dataset", type=FILE, required=True, help="A decision-lite fixture, or a table with --label.")
@click.option("--label", help="The table's column with the right answers.")
@click.option("--question", default="", help="What to ask about each row of a table.")
@click.option("--exclude", multiple=True, metavar="COLUMN", help="A column that the model must not see. Repeatable.")
@click.option("--backend", help="A back end, or a system of the workspace.  [default: DECISION_BACKEND, or encoder]")
@click.option("--limit", type=click.IntRange(1), help="Use only the first examples.")
@click.option("--workspace", "-w", default="workspace", envvar="SOLVI_WORKSPACE", help="For a system or a budget.")
@column_kinds
@reads_file
@as_json
def evaluate(backend: str | None, limit: int | None, workspace: str, **source: Any) -> None:
    """Score a back end on labelled examples: accuracy, calibration and speed."""
    import msgspec

    from solvi_engine.public import KINDS, Layer, backend_named, charged, default_name, score

    dataset, name = _dataset(**source).first(limit), backend or default_name()
    exists = "://" in workspace or Path(workspace, "workspace.db").exists()
    if name not in KINDS and not exists:
        raise InputError(f"There is no back end “{name}”, and no workspace at {workspace}. {suggestion(name, KINDS)}")
    with sv.Workspace(workspace, create=False) if exists else nullcontext() as opened, progress_line() as progress:
        model = Layer(opened).model(name) if opened and name not in KINDS else charged(backend_named(name), opened)
        card = score(model, dataset, progress)
    buckets = {"buckets": [bucket.as_json() for bucket in card.buckets]}
    print_result(msgspec.to_builtins(card.overall) | msgspec.structs.asdict(card) | buckets, *_lines(card))
    sys.exit(1 if card.overall.failed else 0)


def _dataset(
    dataset: Path, label: str | None, question: str, exclude: Sequence[str], kind: Sequence[str], reading: Any
) -> "Dataset":
    from solvi_engine.public import read_fixture, table_dataset

    if label:
        from solvi_engine.public import load_table

        table = load_table(dataset, kinds=kinds_of(kind) | {label: "category"}, **reading)
        say_notes(table.notes)
        return table_dataset(table, label, dataset.name, question, exclude)
    try:
        fixture = read_fixture(dataset.read_bytes(), dataset.name)
    except OSError as error:
        raise InputError(f"{dataset} cannot be read ({error.strerror}).") from None
    if fixture is None:
        raise InputError(f"{dataset} is not a JSON fixture with “examples”. For a table, name its --label column.")
    return fixture


def _lines(card: "Scorecard") -> list[str]:
    rows = [("all", card.overall), *card.by_question.items(), *((f"#{tag}", s) for tag, s in card.by_tag.items())]
    width = max(len(name) for name, _ in rows)
    lines = [
        f"{card.model} on {card.dataset}: {counted(card.examples, 'example')}, hash {card.dataset_hash[:16]}",
        f"{'':{width}}  answers  failed  unsure  accuracy    ECE  confidence",
    ]
    for name, s in rows:
        ece, confidence = ("-" if value is None else f"{value:.3f}" for value in (s.ece, s.mean_confidence))
        lines.append(
            f"{name:{width}}{s.answers:9,}{s.failed:8,}{s.unsure:8,}{s.accuracy:10.3f}{ece:>7}{confidence:>12}"
        )
    lines.append("Latency: " + ", ".join(f"{name} {value:,.1f} ms" for name, value in card.latency_ms.items()))
    most = "at most " * bool(card.estimated_tokens)
    lines += [f"Used {most}{counted(card.tokens, 'token')}, at a cost of {most}{card.cost:.4g}."] * bool(card.tokens)
    lines += [f"Of those, {card.estimated_tokens:,} are estimated: the server gave no count."] * bool(most)
    return lines + [f"{counted(times, 'example')} failed: {error}" for error, times in card.errors.items()]


def _targets(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
    names = [name.strip() for group in given for name in group.split(",")]
    known = HOOK_CLIENTS if context.params["hook"] else TARGETS
    for name in names:
        if name not in (*known, "all"):
            if context.params["hook"]:
                raise InputError(f"There is no hook for “{name}”. It serves {', '.join(known)}.")
            raise InputError(f"There is no target “{name}”. {suggestion(name, TARGETS)} See list-targets.")
    return list(known if "all" in names else dict.fromkeys(names))


def _for_targets(command: Command) -> Command:
    for option in (
        as_json,
        click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
        click.option("--hook", is_flag=True, is_eager=True, help="The hook that checks tool calls, not the server."),
        click.option("--scope", type=click.Choice(["project", "user"]), help="[default: project, where it exists]"),
        click.option("--target", multiple=True, required=True, callback=_targets, help="Names with commas, or all."),
    ):
        command = option(command)
    return command


@commands.command()
@_for_targets
@click.option("--workspace", "-w", envvar="SOLVI_WORKSPACE", help="The folder that the server or the hook will use.")
def install(target: list[str], scope: str | None, hook: bool, dry_run: bool, workspace: str | None) -> None:
    """Register the MCP server, or the hook, with coding agents and other clients."""
    from solvi_workbench.integrations.installer import HookInstaller, Installer

    if workspace and "://" in workspace:
        raise InputError(
            "A database's URL may hold a password, so it is never written into a client's settings. Name a folder."
        )
    installer = (HookInstaller if hook else Installer)(scope, Path(workspace) if workspace else None, dry_run=dry_run)
    reports = [installer.install(name) for name in target]
    by_hand = [report.target for report in reports if report.status in ("manual", "left alone") and not hook]
    entry = installer.registration(scope or next(iter(TARGETS[by_hand[0]].places))) if by_hand else None
    _conclude(reports, dry_run, entry and {"mcpServers": {NAME: entry}})


@commands.command()
@_for_targets
@click.option("--purge-config", is_flag=True, help="With --target all: remove the shared plugin too. Workspaces stay.")
def uninstall(target: list[str], scope: str | None, hook: bool, dry_run: bool, purge_config: bool) -> None:
    """Take the MCP server, or the hook, out of clients again."""
    from solvi_workbench.integrations.installer import HookInstaller, Installer, uninstall_all

    if purge_config and hook:
        raise InputError("--purge-config is about the server's plugin. The hook has none.")
    if purge_config and (len(target) < len(TARGETS) or scope == "project"):
        raise InputError("--purge-config needs --target all, and the user scope: other clients may use the plugin.")
    installer = (HookInstaller if hook else Installer)(scope, dry_run=dry_run)
    _conclude(uninstall_all(installer, target, purge=purge_config), dry_run, None)


def _conclude(reports: Sequence["InstallResult"], dry_run: bool, registration: object) -> None:
    lines = ["Dry run: nothing was changed."] * dry_run
    for report in reports:
        lines.append(f"{report.target}: {report.status}")
        lines += [f"  {line}" for line in (*report.files, *(f"backup: {b}" for b in report.backups), *report.notes)]
    if registration:
        lines += ["", "To register the server by hand:", json.dumps(registration, indent=2)]
    print_result({"dry_run": dry_run, "targets": reports, "registration": registration}, *lines)
    statuses = {report.status for report in reports}
    sys.exit(1 if "left alone" in statuses or statuses == {"skipped"} else 0)


@commands.command("list-targets")
@as_json
def list_targets() -> None:
    """List the clients that install knows."""
    rows = [{"id": id, "title": t.title, "kind": t.kind, "scopes": list(t.places)} for id, t in TARGETS.items()]
    print_result(rows, *(f"{id:15}{t.kind:8}{', '.join(t.places):15}{t.title}" for id, t in TARGETS.items()))


@commands.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--conditions", type=FILE, help="A condition table as JSON, over `tool` and the arguments.")
@click.option(
    "--otherwise",
    type=click.Choice(["allow", "deny", "escalate"]),
    default="escalate",
    show_default=True,
    help="The verdict when no condition matches.",
)
@click.option(
    "--once", multiple=True, metavar="TOOL", help="A repeat of this tool's call goes to a person. Repeatable."
)
@click.option("--name", default="guard", show_default=True, help="The name of its queue on the Review page.")
@click.option("--approval-seconds", default=86_400.0, show_default=True, help="How long a reviewer's answer holds.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=300,
    show_default=True,
    help="The seconds that the server may stay silent on a request. A report of progress starts them again.",
)
@in_workspace(create=True)
def guard(
    workspace: "sv.Workspace",
    command: tuple[str, ...],
    conditions: Path | None,
    once: tuple[str, ...],
    timeout: float,
    **settings: Any,
) -> None:
    """Stand in front of the MCP server that COMMAND starts, and check each tool call.

    The proxy sees no conversation: it checks names, types, conditions and repeats, but not who wrote a value.
    """
    from solvi_workbench.integrations import guard_proxy

    new_guard = partial(sv.Guard, workspace, conditions=condition_table(conditions) or (), **settings)
    guard_proxy.run(new_guard, command, once, timeout)
