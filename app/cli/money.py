"""Costs and value, the order of the queue, and the labels that look wrong."""

import functools
from dataclasses import asdict
from typing import Any

import click

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_workbench.cli.changing import go_live, only_preview
from solvi_workbench.cli.common import Command, as_json, by_whom, in_workspace, print_result, progress_line

_FIELDS = {
    "review_cost": "review",
    "mistake_cost": "mistake",
    "missed_cost": "missed",
    "wrong_cost": "wrong",
    "currency": "currency",
    "reviews_a_day": "reviews_a_day",
    "cases_a_day": "cases_a_day",
}

commands = click.Group()


def _prices(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, float] | None:
    try:
        pairs = (value.rsplit("=", 1) for value in values if value)
        return {answer: float(cost) for answer, cost in pairs} if values else None
    except ValueError:
        raise InputError(f"{option.opts[0]} takes ANSWER=COST, such as fraud=500.") from None


def cost_options(command: Command) -> Command:
    """Adds the options that say what things cost, and passes those that were given as `costs`."""
    per_answer: dict[str, Any] = {"multiple": True, "metavar": "ANSWER=COST", "callback": _prices}

    @click.option("--review-cost", type=float, help="What one review costs.")
    @click.option("--mistake-cost", type=float, help="What a wrong answer costs, unless the next two say otherwise.")
    @click.option("--missed-cost", **per_answer, help='What it costs to miss this answer. Repeatable; "" for none.')
    @click.option("--wrong-cost", **per_answer, help='What it costs to give it wrongly. Repeatable; "" for none.')
    @click.option("--currency", help="Shown beside the amounts, such as EUR.")
    @click.option("--reviews-a-day", type=float, help="How many reviews the team can do.")
    @click.option("--cases-a-day", type=float, help="How many cases arrive.")
    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        given = {field: value for name, field in _FIELDS.items() if (value := options.pop(name)) is not None}
        command(*arguments, costs=given, **options)

    return run


def costs_with(old: "sv.Costs | None", given: dict[str, Any]) -> "sv.Costs | None":
    """What is not given stays as it is."""
    if given and not old and "review" not in given:
        raise InputError("Give --review-cost too.")
    return sv.Costs(**(asdict(old) if old else {}) | given) if given else old


def recommended(workspace: "sv.Workspace", name: str) -> tuple[dict[str, Any], list[str]]:
    """The promise that a system's costs recommend, as data and as lines. There is nothing without costs."""
    from solvi_workbench.presentation import money

    found, why_not = money.recommended(workspace, name)
    if found is None:
        return {}, [why_not] * bool(why_not)
    return {"recommendation": money.recommendation_data(found)}, money.recommendation_lines(found)


@commands.command("costs")
@click.argument("name")
@click.option("--remove", is_flag=True, help="Remove its costs, before any that you give are set.")
@by_whom
@as_json
@in_workspace()
@cost_options
def show_costs(workspace: "sv.Workspace", name: str, costs: dict[str, Any], remove: bool, by: str | None) -> None:
    """Print what a system's mistakes and reviews cost, or change what you give. Its promise stays as it is.

    `recommend` shows the promise that suits them best.
    """
    from solvi_workbench.presentation import money

    now = old = workspace.money.costs(name)
    if costs or remove:
        now = workspace.money.set_costs(name, costs_with(None if remove else old, costs), by=by, instead_of=old)
    order = workspace.teamwork.order(name)
    data = {"name": name, "costs": now, "changed": now != old, "queue": money.order_data(order)}
    print_result(data, *money.cost_lines(now), f"Its queue is worked {order}.")


@commands.command()
@click.argument("name")
@click.option("--adopt", is_flag=True, help="Make it the promise, as a new version.")
@only_preview
@by_whom
@as_json
@in_workspace(code=True)
def recommend(workspace: "sv.Workspace", name: str, adopt: bool, preview: bool, by: str | None) -> None:
    """Print the promise with the best net value at a system's costs, among those that the team can staff."""
    from solvi_workbench.presentation import money

    seen, found = workspace.versions.find(name).number, workspace.money.recommend(name)
    data, lines = {"name": name} | money.recommendation_data(found), money.recommendation_lines(found)
    if adopt or preview:
        with progress_line() as progress:
            change = workspace.prepare(name, based_on=seen, progress=progress, **found.terms)
        more, said = go_live(workspace, change, preview, by, "recommended for its costs")
        data, lines = data | more, [*lines, "", *said]
    print_result(data, *lines)


@commands.command()
@click.argument("name")
@click.option("--from", "start", metavar="DATE", help="Only decisions from this day or time on, in UTC.")
@click.option("--before", "end", metavar="DATE", help="Only decisions before this day or time.")
@as_json
@in_workspace()
def value(workspace: "sv.Workspace", name: str, start: str | None, end: str | None) -> None:
    """Print what a system has saved against reviewing every case, with its estimated mistakes priced in."""
    from solvi_engine.public import value_sentences
    from solvi_workbench.presentation import money

    if (found := workspace.money.value(name, start, end)) is None:
        raise InputError(f"“{name}” has no costs yet. Give them with the command `costs`.")
    print_result({"name": name} | money.value_data(found), *value_sentences(found))


@commands.command("order")
@click.argument("name")
@click.argument("order", required=False, type=click.Choice(["auto", "cost", "largest", "due", "oldest"]))
@click.option("--column", help="For largest and due. With cost, a column such as the amount, which multiplies it.")
@by_whom
@as_json
@in_workspace()
def order_queue(workspace: "sv.Workspace", name: str, order: Any, column: str | None, by: str | None) -> None:
    """Print the order of a system's queue, or set it: by expected cost, a column's value or a due time."""
    from solvi_workbench.presentation import money

    workspace.versions.find(name)
    if order and not by:
        raise InputError("Give --by, your name for the ledger.")
    if column and not order:
        raise InputError("Give the order that the column is for: cost, largest or due.")
    now = workspace.teamwork.set_order(name, order, by=by, column=column) if by and order else None
    now = now or workspace.teamwork.order(name)
    print_result({"name": name} | money.order_data(now), f"The queue of {name} is worked {now}.")


@commands.command()
@click.argument("name")
@click.option("--send", is_flag=True, help="Put them into the queue. One that was sent before is not sent again.")
@click.option("--example", type=int, multiple=True, help="With --send: only the example with this number. Repeatable.")
@click.option("--fit", is_flag=True, help="Fit the model again with the corrections, as a new live version.")
@only_preview
@by_whom
@as_json
@in_workspace(code=True)
def doubts(
    workspace: "sv.Workspace", name: str, send: bool, example: tuple[int, ...], fit: bool, preview: bool, by: str | None
) -> None:
    """List the examples whose label looks wrong, send them to reviewers, or learn from the corrections."""
    from solvi_engine.public import counted
    from solvi_workbench.presentation import money

    if (example and not send) or (preview and not fit) or (send and fit):
        raise InputError("--example goes with --send, and --preview with --fit. Send or fit, one at a time.")
    if fit:
        with progress_line() as progress:
            change = workspace.prepare(name, corrections=True, progress=progress)
        data, lines = go_live(workspace, change, preview, by, "fitted on corrected labels")
        print_result(data, *lines)
        return
    if send and not by:
        raise InputError("Give --by, your name for the ledger.")
    sent = workspace.doubts.send(name, list(example) or None, by=by) if by and send else 0
    found, unlearned = workspace.doubts.of(name), workspace.doubts.unlearned(name)
    lines = [f"#{one.number} is labelled {one.label}; likelier {one.likelier}. {money.state_of(one)}." for one in found]
    lines = lines or ["No label stands out."]
    lines += [f"Sent {counted(sent, 'example')} to the queue."] * send
    lines += [f"The next version will have {counted(unlearned, 'label')} changed; --fit makes it now."] * bool(
        unlearned
    )
    print_result({"name": name, "labels": found, "sent": sent, "unlearned": unlearned}, *lines)
