"""Costs, value and doubted labels, as words and as JSON."""

from collections.abc import Sequence
from dataclasses import asdict
from math import inf
from typing import Any

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import (
    DoubtedLabel,
    Money,
    OperatingPoint,
    Order,
    Outlook,
    PreparedChange,
    Recommendation,
    Report,
    Spec,
    Value,
    percent,
    promise_sentence,
    shown,
    value_sentences,
    valued,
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
    gain = (
        f"At its costs, another promise would be worth about {_worth(found, found.best.net - found.current.net)} more."
    )
    return " ".join(_cautions(found) + [gain] * (found.best.net > found.current.net))


def _worth(found: Recommendation, amount: float) -> str:
    period = "a day" if found.cases_a_day else f"in {USUAL_CASES:,} cases"
    return f"{found.costs.about((found.cases_a_day or USUAL_CASES) * amount)} {period}"


def _cautions(found: Recommendation) -> list[str]:
    """What must be read before the recommended promise is."""
    best, lines = found.best, []
    subject = "Its promise" if best == found.current else "The recommended promise"
    if best.net < 0:
        lines.append(f"{subject} loses about {_worth(found, -best.net)} against reviewing every case.")
    elif not best.net:
        lines.append(f"{subject} saves nothing against reviewing every case.")
    if (loss := found.current.net - best.net) > 0:
        lines.append(
            f"{subject} is worth about {_worth(found, loss)} less than the present one, which the team cannot staff."
        )
    if found.staffed is False:
        lines.append(f"{subject} needs {_beyond_the_team(found, best)}. Without them, cases will wait.")
    return lines


def _beyond_the_team(found: Recommendation, outlook: Outlook) -> str:
    needed, team = (found.cases_a_day or 0) * outlook.reviews, found.costs.reviews_a_day or 0
    return f"about {_about(needed)} reviews a day, {_about(needed - team)} more than the team's {_about(team)}"


def _staffing(found: Recommendation) -> list[str]:
    best, other, team = found.best, found.other, found.costs.reviews_a_day
    if found.staffed is None:
        return ["Give the cases a day too. Until then, what the team can do is not taken into account."] * (
            team is not None
        )
    if found.staffed:
        fits = f"It fits the team's {_about(team or 0)} reviews a day."
        if not other:
            return [fits]
        gain = _worth(found, other.net - best.net)
        return [fits, f"More reviews would pay: it could be worth {gain} more with {_beyond_the_team(found, other)}."]
    if not other:
        return ["No promise was found that the team can staff."]
    if other.net >= best.net:
        return []
    return [
        f"More reviews pay: the best promise found without them is worth {_worth(found, best.net - other.net)} less."
    ]


def recommendation_parts(found: Recommendation) -> dict[str, Any]:
    """The arguments of the macro `money.card`."""
    costs, best, cases = found.costs, found.best, found.cases_a_day or USUAL_CASES
    is_own = found.promise == found.current.promise

    def row(title: str, each: Outlook) -> list[str]:
        counts = (_about(cases * count) for count in (each.reviews, each.mistakes))
        amounts = (each.reviews * costs.review, each.mistake_cost, each.net)
        title += " (forecast)" * (not each.measured)
        return [title, percent(each.alone), *counts, *(costs.about(cases * amount) for amount in amounts)]

    rows = {"Reviewing every case": Outlook(found.promise, 1, 0, 1, 0, 0, 0, True), "Its promise": found.current}
    rows |= {} if is_own else {"Recommended": best}
    notes = _staffing(found) + ["The examples may well be too few to prove it."] * (best.provable < 1)
    if found.other and found.other != found.current:
        rows[title := "With more reviews" if found.staffed else "With the team's reviews"] = found.other
        notes.append(f"{title}, the promise would be: {promise_sentence(found.other.promise)}")
    notes.append(
        "Promises are chosen on the training examples, and measured on those that the model did not learn from."
    )
    if not all(each.measured for each in rows.values()):
        notes.append("A forecast rests on the training examples alone, and can be far off where an answer is rare.")
    return {
        "title": "Its promise is the recommended one" if is_own else "The recommended promise",
        "cautions": _cautions(found),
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
    return [*parts["cautions"], f"{parts['title']}: {parts['promise']}", f"{period}:", *rows, *parts["notes"]]


def recommendation_data(found: Recommendation) -> dict[str, Any]:
    more = {"promise": found.promise, "terms": found.terms, "text": "\n".join(recommendation_lines(found))}
    return {name: getattr(found, name) for name in ("best", "current", "other", "cases_a_day", "staffed")} | more


def priced(
    spec: Spec, point: OperatingPoint, outlook: Outlook | None, costs: sv.Costs | None, cases_a_day: float | None
) -> dict[str, str]:
    """What one of a report's promises comes to, as it was measured. Without costs, there are only the counts."""
    cases = cases_a_day or USUAL_CASES
    alone = cases * point.share
    reviews = cases - alone * (1 - spec.settings.spot_checks)
    figures = {"reviews": _about(reviews), "mistakes": _about(alone * point.error)}
    figures |= {"period": _period(cases_a_day), "most_mistakes": _about(alone * point.error_bounds[1])}
    if not (costs and outlook):
        return figures
    cost = cases * outlook.mistake_cost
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


def change_rows(change: PreparedChange, reports: Sequence[Report | None]) -> list[tuple[str, list[str], list[str]]]:
    """The reviews and the money before and after a change, where the system has costs."""
    name, money = change.live.system, Money(change.storage)
    if not (costs := money.costs(name)):
        return []
    cases = (cases_a_day := money.cases_a_day(name)) or USUAL_CASES
    period = "a day" if cases_a_day else f"in {cases:,} cases"

    def cells(report: Report | None) -> list[str]:
        if not (each := report and valued(change.storage, name, report, report.point)):
            return ["not measured"] * 3
        return [_about(cases * each.reviews), costs.about(cases * each.mistake_cost), costs.about(cases * each.net)]

    rows = zip(("Reviews", "Cost of mistakes", "Net value"), *map(cells, reports), strict=True)
    return [(f"{title} {period}", [before], [after]) for title, before, after in rows]


def _period(cases_a_day: float | None) -> str:
    return f"A day of {_about(cases_a_day)} cases" if cases_a_day else f"For {USUAL_CASES:,} cases"


def _about(count: float) -> str:
    return f"{count:,.0f}" if count >= 10 else f"{count:.2g}"
