"""Costs, value and doubted labels, as words and as JSON."""

from dataclasses import asdict
from typing import Any

import solvi_engine as sv
from solvi_engine.public import DoubtedLabel, Order, Value, shown, value_sentences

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
    words = {value.currency: value.costs.amount(round(totals[value.currency])) for value in values}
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
