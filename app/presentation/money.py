"""Costs, value and doubted labels, as words and as JSON."""

from dataclasses import asdict
from math import inf
from typing import Any

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import (
    DoubtedLabel,
    OperatingPoint,
    Order,
    Outlook,
    Recommendation,
    Spec,
    Value,
    percent,
    promise_sentence,
    shown,
    value_sentences,
)

USUAL_CASES = 10_000  # that figures are given for, while nothing says how many arrive
TAB = "Money and capacity"
NO_COSTS = "It has no costs yet."


def cost_lines(costs: sv.Costs | None) -> list[str]:
    if costs is None:
        return [NO_COSTS]
    lines = [f"A review costs {costs.amount(costs.review)}."]
    lines += [f"A missed {shown(label)} costs {costs.amount(cost)}." for label, cost in costs.missed.items()]
    lines += [f"A wrong {shown(label)} costs {costs.amount(cost)}." for label, cost in costs.wrong.items()]
    if costs.mistake is not None:
        lines.append(f"{'Any other' if len(lines) > 1 else 'A'} mistake costs {costs.amount(costs.mistake)}.")
    if costs.cases_a_day is not None:
        lines.append(f"Cases a day: {costs.cases_a_day:,.10g}.")
    if costs.reviews_a_day is not None:
        lines.append(f"Reviews that the team can do in a day: {costs.reviews_a_day:,.10g}.")
    return lines


def value_data(value: Value) -> dict[str, Any]:
    derived = {name: getattr(value, name) for name in ("currency", "by_hand", "review_cost", "net", "net_bounds")}
    return asdict(value) | derived | {"text": " ".join(value_sentences(value))}


def total_value(values: list[Value]) -> tuple[str, str, str]:
    """A tile. Amounts in different currencies are not added up."""
    totals: dict[str, float] = {}
    for value in values:
        totals[value.currency] = totals.get(value.currency, 0) + value.net
    words = {value.currency: value.costs.about(totals[value.currency]) for value in values}
    return "Value so far", " · ".join(words.values()), "reviews spared, less estimated mistakes"


def order_data(order: Order) -> dict[str, Any]:
    return {"order": order.chosen, "in_force": order.in_force, "column": order.column, "text": str(order)}


def state_of(doubt: DoubtedLabel) -> str:
    return {
        "not sent": "Not sent",
        "waiting": "In the queue",
        "confirmed": f"Confirmed by {doubt.reviewer}",
        "corrected": f"Corrected to {shown(doubt.answer)} by {doubt.reviewer}",
        "fixed": "Cannot be sent: an outcome gave it, or its case is closed",
    }[doubt.state]


def recommended(workspace: sv.Workspace, name: str) -> tuple[Recommendation | None, str]:
    """The recommendation for a system with costs, or else why it has none."""
    try:
        return workspace.money.recommend(name) if workspace.money.costs(name) else None, ""
    except InputError as error:
        return None, str(error)


def advice(workspace: sv.Workspace, name: str) -> str:
    """One line, where another promise is recommended than the system's own."""
    found = recommended(workspace, name)[0]
    if not found or found.best == found.current:
        return ""
    cases = found.cases_a_day or USUAL_CASES
    if (gain := cases * (found.best.net - found.current.net)) <= 0:
        return "At its costs, another promise is recommended: one that is surer to be proved, or to be staffed."
    period = "a day" if found.cases_a_day else f"in {cases:,} cases"
    return f"At its costs, another promise would be worth about {found.costs.about(gain)} more {period}."


def recommendation_parts(found: Recommendation) -> dict[str, Any]:
    """The arguments of the macro `money.card`."""
    costs, best, cases = found.costs, found.best, found.cases_a_day or USUAL_CASES
    is_own = found.promise == found.current.promise

    def row(title: str, each: Outlook) -> list[str]:
        counts = (_about(cases * count) for count in (each.reviews, each.mistakes))
        amounts = (each.reviews * costs.review, each.mistake_cost, each.net)
        return [title, percent(each.alone), *counts, *(costs.about(cases * amount) for amount in amounts)]

    notes = [
        "A forecast from cross-validation on the training examples. The examples that prove the promise had no say."
    ]
    if found.staffed is False:
        notes.append(
            f"The team can do {_about(costs.reviews_a_day or 0)} reviews a day, and no promise is sure to need so few. "
            "This one needs the fewest; the rest will wait."
        )
    elif found.staffed:
        too_many = cases * found.current.reviews > (costs.reviews_a_day or 0)
        notes.append(f"It fits the team's {_about(costs.reviews_a_day or 0)} reviews a day.")
        notes += ["Its present promise does not."] * too_many
    elif costs.reviews_a_day is not None:
        notes.append("Give the cases a day too. Until then, what the team can do is not taken into account.")
    if best.provable < 1:
        notes.append("The examples may well be too few to prove it.")
    if best.net <= 0:
        notes.append("At these costs it saves nothing against reviewing every case.")
    by_hand = Outlook(found.promise, 1, 0, 1, 1, 0, 0, 0)
    rows = {"Reviewing every case": by_hand, "Its promise": found.current} | ({} if is_own else {"Recommended": best})
    return {
        "title": "Its promise is the recommended one" if is_own else "The recommended promise",
        "promise": promise_sentence(found.promise),
        "notes": notes,
        "headings": [
            _period(found.cases_a_day),
            "Alone",
            "Reviews",
            "Mistakes",
            "Reviews cost",
            "Mistakes cost",
            "Net value",
        ],
        "rows": [row(*each) for each in rows.items()],
    }


def recommendation_lines(found: Recommendation) -> list[str]:
    parts = recommendation_parts(found)
    period, *names = parts["headings"]
    rows = (
        f"  {title}: {'; '.join(f'{name.lower()} {cell}' for name, cell in zip(names, cells, strict=True))}"
        for title, *cells in parts["rows"]
    )
    return [f"{parts['title']}: {parts['promise']}", f"{period}:", *rows, *parts["notes"]]


def recommendation_data(found: Recommendation) -> dict[str, Any]:
    more = {"promise": found.promise, "terms": found.terms, "text": "\n".join(recommendation_lines(found))}
    return {name: getattr(found, name) for name in ("best", "current", "cases_a_day", "staffed")} | more


def priced(spec: Spec, point: OperatingPoint, costs: sv.Costs | None, cases_a_day: float | None) -> dict[str, str]:
    """What one of a report's promises comes to, as it was measured. Without costs, there are only the counts."""
    cases = cases_a_day or USUAL_CASES
    alone = cases * point.share
    reviews = cases - alone * (1 - spec.settings.spot_checks)
    figures = {"reviews": _about(reviews), "mistakes": _about(alone * point.error)}
    figures |= {"period": _period(cases_a_day), "most_mistakes": _about(alone * point.error_bounds[1])}
    if not costs:
        return figures
    # A mistake whose kind was not stored, as with quotes or by the first release, counts as the dearest.
    made = sum(costs.of(each.label, each.taken_for) * each.rows for each in point.mistakes)
    made += (point.wrong - sum(each.rows for each in point.mistakes)) * costs.dearest
    cost = alone * made / max(point.alone, 1)
    worst = cost + alone * (point.error_bounds[1] - point.error) * costs.dearest
    spared, too_many = (
        (cases - reviews) * costs.review,
        cases_a_day and reviews > (inf if costs.reviews_a_day is None else costs.reviews_a_day),
    )
    amounts = {
        "review_cost": reviews * costs.review,
        "mistake_cost": cost,
        "net": spared - cost,
        "least": spared - worst,
    }
    staffing = f"That is more than the team's {_about(costs.reviews_a_day or 0)} reviews a day." if too_many else ""
    return figures | {name: costs.about(amount) for name, amount in amounts.items()} | {"staffing": staffing}


def _period(cases_a_day: float | None) -> str:
    return f"A day of {_about(cases_a_day)} cases" if cases_a_day else f"For {USUAL_CASES:,} cases"


def _about(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
