"""Importing facts, looking them up, and taking them back."""

import functools
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import encodable
from solvi_workbench.cli.common import (
    FILE,
    Command,
    as_json,
    column_kinds,
    in_workspace,
    kinds_of,
    print_result,
    reads_file,
    say,
)

if TYPE_CHECKING:
    from solvi_engine.public import Fact, Imported, Retraction

MOST_PRINTED = 30
source = click.option("--source", default="person", show_default=True, help="person, spec or outcome.")
teller = click.option("--by", required=True, help="Who says so. Their new values replace their old ones.")
limit = click.option("--limit", type=click.IntRange(1, 10**9), default=100, show_default=True, help="The most to list.")
out_facts = click.option("--out", type=FILE, help="Write the facts that differ to this table.")
out_diff = click.option("--out", type=FILE, help="Write the diff to this table.")
out_decisions = click.option("--out-decisions", type=FILE, help="Write the decisions that it touches to this table.")

commands = click.Group()


@commands.group()
def knowledge() -> None:
    """Import facts, look them up, and take them back."""


@knowledge.command("import")
@click.argument("file", type=FILE)
@click.option("--key", required=True, help="The column that names each row's subject.")
@click.option("--column", "columns", multiple=True, help="A column of values. Repeatable; default: all the others.")
@click.option("--preview", is_flag=True, help="Only show what it would change.")
@click.option(
    "--gone",
    type=click.Choice(["keep", "end"]),
    default="keep",
    show_default=True,
    help="For facts that this teller's earlier tables gave, and this one lacks.",
)
@click.option(
    "--old",
    type=click.Choice(["outdated", "wrong"]),
    default="outdated",
    show_default=True,
    help="The values that it replaces. Wrong ones send finished decisions to review.",
)
@click.option("--why", default="", help="With --old wrong: the reason, for the ledger.")
@click.option(
    "--bring-back",
    type=click.Choice(["none", "imports", "all"]),
    default="none",
    show_default=True,
    help="Which values that were taken back to import again.",
)
@column_kinds
@out_facts
@out_decisions
@source
@teller
@as_json
@in_workspace(create=True, code=True)
@reads_file
def import_table(
    workspace: "sv.Workspace", file: Path, key: str, columns: tuple[str, ...], reading: dict[str, Any], **options: Any
) -> None:
    """Import a table of facts, and show what is new, changed and gone. Importing again adds no duplicates."""
    from solvi_engine.public import check_writable, load_table

    kinds, outs = kinds_of(options.pop("kind")), (options.pop("out"), options.pop("out_decisions"))
    for out in filter(None, outs):
        check_writable(out)
    table, name = load_table(file, kinds=kinds | {key: "id"}, needed=columns, **reading), encodable(file.name)
    _print_import(
        workspace.knowledge.import_table(table, key, columns or None, name=name, kinds=kinds, **options), *outs
    )


@knowledge.command()
@click.argument("import_id", metavar="IMPORT")
@out_facts
@out_decisions
@as_json
@in_workspace()
def imported(workspace: "sv.Workspace", import_id: str, out: Path | None, out_decisions: Path | None) -> None:
    """Show what an earlier import changed."""
    _print_import(workspace.knowledge.imported(import_id), out, out_decisions)


def _print_import(result: "Imported", out: Path | None, out_decisions: Path | None) -> None:
    for path, table in ((out, result.table), (out_decisions, result.effects.table)):
        if path:
            sv.write_table(table(), path)
    rows = takewhile(lambda row: row.change != "new", result.differences())
    facts = [
        f"{r.subject}: {r.relation} = {' → '.join(dict.fromkeys(filter(None, r[3:])))}  [{r.change}]" for r in rows
    ]
    decisions = [f"{one.decision_id}: {one.why}" for one in result.effects.sent_back]
    title = f"Import {result.id}" if result.id else "Preview"
    print_result(
        result, f"{title}: {result}", *result.lines(), *_some(facts, "--out"), *_some(decisions, "--out-decisions")
    )


def _some(lines: list[str], option: str) -> list[str]:
    more = len(lines) - MOST_PRINTED
    return [*lines[:MOST_PRINTED], *[f"… and {more:,} more. {option} writes them all."] * (more > 0)]


def _say_if_cut(is_cut: bool) -> None:
    """On standard error, so that it is seen beside JSON too."""
    if is_cut:
        say("There are more than these. Raise --limit to list them.", err=True)


@knowledge.command("tell")
@click.argument("subject")
@click.argument("relation")
@click.argument("value")
@click.option("--derived-from", multiple=True, metavar="ID", help="An item that it rests on. Repeatable.")
@click.option("--supersede", is_flag=True, help="Replace what anyone said before.")
@source
@teller
@as_json
@in_workspace(create=True)
def tell_one(workspace: "sv.Workspace", subject: str, relation: str, value: str, **options: Any) -> None:
    """Record one fact."""
    store = workspace.knowledge
    fact = store.item(store.tell((subject, relation, store.read_value(subject, relation, value)), **options))
    print_result(fact, _line(fact))


@knowledge.command()
@click.argument("text", default="")
@limit
@as_json
@in_workspace()
def search(workspace: "sv.Workspace", text: str, limit: int) -> None:
    """List the items about a subject, or the newest that mention a text."""
    facts = workspace.knowledge.search(text, limit + 1)
    print_result(facts[:limit], *map(_line, facts[:limit]), *["No item matches."] * (not facts))
    _say_if_cut(len(facts) > limit)


@knowledge.command()
@click.argument("item")
@limit
@as_json
@in_workspace()
def show(workspace: "sv.Workspace", item: str, limit: int) -> None:
    """Show an item's history, what derives from it, and which decisions read it."""
    store = workspace.knowledge
    fact, derived, read_by = store.item(item), store.derived(item, limit + 1), store.readers(item, limit + 1)
    parts = {
        "history": store.history(fact.subject, fact.relation),
        "premises": store.premises(fact),
        "derived": derived[:limit],
    }
    readers = [record.id for record in read_by[:limit]]
    lines = [_line(fact)]
    for title, facts in parts.items():
        if facts:
            lines += [f"{title.capitalize()}:", *(f"  {_line(each)}" for each in facts)]
    print_result({"item": fact, "read_by": readers} | parts, *lines, f"Read by: {', '.join(readers) or 'no decision'}")
    _say_if_cut(max(len(derived), len(read_by)) > limit)


@knowledge.command("status")
@limit
@as_json
@in_workspace()
def overview(workspace: "sv.Workspace", limit: int) -> None:
    """List the imports, the disputes and the retractions, with the store's fingerprint."""
    store = workspace.knowledge
    imports, disputes, retractions = store.imports(limit), store.disputes(limit), store.retractions(limit)
    fingerprint, totals = store.fingerprint(), store.totals()
    print_result(
        {
            "fingerprint": fingerprint,
            "totals": totals._asdict(),
            "imports": [i._asdict() for i in imports],
            "disputes": disputes,
            "retractions": [r._asdict() for r in retractions],
        },
        f"Fingerprint {fingerprint}",
        ", ".join(f"{name}: {count:,}" for name, count in totals._asdict().items()).capitalize(),
        *(f"Import {i.id}: {i.name or 'a list'}, {i.told:,} facts{', retracted' * i.retracted}" for i in imports),
        *(f"Disputed: {_line(fact)}" for claims in disputes for fact in claims),
        *(
            f"{'Undo' if r.is_undo else 'Retraction'} {r.id} by {r.by}: {r.why}{' (undone)' * r.undone}"
            for r in retractions
        ),
    )
    _say_if_cut(max(totals[1:]) > limit)


@knowledge.command()
@click.argument("retraction")
@out_diff
@as_json
@in_workspace()
def retracted(workspace: "sv.Workspace", retraction: str, out: Path | None) -> None:
    """Show what an earlier retraction, correction or undo changed."""
    _print_retraction(workspace.knowledge.retracted(retraction), out)


def _print_retraction(result: "Retraction", out: Path | None) -> None:
    if out:
        sv.write_table(result.table(), out)
    changes = [f"{one.decision_id}: {one.why}" for one in result.sent_back]
    closing = f"Recorded as {result.id}." if result.id else "A preview. To do it, add --confirm --by NAME --why REASON."
    print_result(result, *result.lines(), *_some(changes, "--out"), closing)


def retraction_command(choose: Callable[..., Callable[..., "Retraction"]]) -> Command:
    """Makes a command that previews, and acts only with --confirm."""

    @click.option("--confirm", is_flag=True, help="Do it. Without this, nothing changes.")
    @click.option("--why", default="", help="The reason, for the ledger.")
    @click.option("--by", default="", help="Your name, for the ledger.")
    @out_diff
    @as_json
    @in_workspace(code=True)
    @functools.wraps(choose)
    def run(workspace: "sv.Workspace", confirm: bool, why: str, by: str, out: Path | None, **what: Any) -> None:
        if out:
            from solvi_engine.public import check_writable

            check_writable(out)
        result = choose(workspace.knowledge, **what)(why=why, by=by, preview=not confirm)
        _print_retraction(result, out)

    return run


@knowledge.command()
@click.argument("item", required=False)
@click.option("--said-by", help="Instead of an item: everything that this teller or reviewer said.")
@click.option("--since", metavar="DAY", help="With --said-by: from this day on.")
@click.option("--until", metavar="DAY", help="With --said-by: up to and including this day.")
@retraction_command
def retract(store: "sv.Knowledge", item: str | None, said_by: str | None, **period: Any) -> Any:
    """Take back an item, an import or a source, and list the decisions that change."""
    if bool(item) == bool(said_by) or (item and any(period.values())):
        raise InputError("Name an item or an import by its id, or else a source with --said-by and a period.")
    if item:
        return functools.partial(store.retract, item)
    return functools.partial(store.retract_teller, said_by or "", **period)


@knowledge.command()
@click.argument("item")
@click.argument("value")
@retraction_command
def correct(store: "sv.Knowledge", item: str, value: str) -> Any:
    """Replace a wrong value, and list the decisions that change."""
    from solvi_engine.public import value_like

    return functools.partial(store.correct, item, value_like(store.item(item).value, value))


@knowledge.command()
@click.argument("retraction")
@retraction_command
def undo(store: "sv.Knowledge", retraction: str) -> Any:
    """Undo a retraction or a correction."""
    return functools.partial(store.undo, retraction)


@knowledge.command()
@click.argument("item")
@click.option("--value", help="The right value. Without it, this proposes a retraction.")
@click.option("--why", required=True, help="The reason.")
@click.option("--by", required=True, help="Your name.")
@as_json
@in_workspace()
def propose(workspace: "sv.Workspace", item: str, value: str | None, why: str, by: str) -> None:
    """Ask an admin to retract or correct an item."""
    from solvi_engine.public import value_like

    right = None if value is None else value_like(workspace.knowledge.item(item).value, value)
    if value is not None and right is None:
        raise InputError("--value is blank. Leave it out to propose a retraction.")
    id = workspace.proposals.add(item, by=by, why=why, value=right)
    print_result({"id": id}, f"Proposed as {id}.")


@knowledge.command()
@as_json
@in_workspace()
def proposals(workspace: "sv.Workspace") -> None:
    """List the open proposals. To accept one, retract or correct its item."""
    found = workspace.proposals.open()
    lines = [
        f"{one.id}  {one.by}: {'retract' if one.value is None else 'correct'} {one.item} ({one.about})"
        f"{'' if one.value is None else f' to {one.value}'}: {one.why}"
        for one in found
    ]
    print_result([one._asdict() for one in found], *lines or ["No proposal is open."])


@knowledge.command()
@click.argument("proposal")
@click.option("--why", required=True, help="The reason, for the ledger.")
@click.option("--by", required=True, help="Your name, for the ledger.")
@as_json
@in_workspace()
def decline(workspace: "sv.Workspace", proposal: str, why: str, by: str) -> None:
    """Turn a proposal down."""
    id = workspace.proposals.decline(proposal, by=by, why=why)
    print_result({"id": id}, f"Declined. Recorded as {id}.")


def _line(fact: "Fact") -> str:
    return f"{fact.id}  {fact}  [{fact.state}; {fact.by}, {fact.source}]"
