"""Synthetic requests to an airline, decided by a reading of tau-bench's airline policy, with 2% of slips."""

import random

import pandas as pd
from policy.drafters import rule

CANCEL, ECONOMY = ("request", "eq", "cancel"), ("cabin", "in", ["basic economy", "economy"])
# Model-labelled: the rules that the policy's sentences give for these columns, by some words of the sentence.
RULES = {
    "at most five passengers": [rule("deny", ("request", "eq", "book"), ("passengers", "gt", 5))],
    "at most three gift cards": [rule("deny", ("request", "eq", "book"), ("gift_cards", "gt", 3))],
    "cannot be modified": [rule("deny", ("request", "eq", "change flights"), ("cabin", "eq", "basic economy"))],
    "can change cabin": [rule("allow", ("request", "eq", "change cabin"))],
    "cannot add insurance": [rule("deny", ("request", "eq", "add insurance"))],
    "within 24 hours": [
        rule("allow", CANCEL, ("hours_since_booking", "lte", 24)),
        rule("allow", CANCEL, ("airline_cancelled", "eq", "yes")),
    ],
    "can always be cancelled": [rule("allow", CANCEL, ("cabin", "eq", "business"))],
    "already used": [rule("transfer", CANCEL, ("segments_flown", "gt", 0))],
    "Do not compensate": [
        rule("deny", ("request", "eq", "compensation"), ("member", "eq", "regular"), ("insured", "eq", "no"), ECONOMY)
    ],
}


def booking(number):
    draw = random.Random(f"booking {number}")
    case = {
        "request": draw.choice(
            ["book", "cancel", "cancel", "change flights", "change cabin", "add insurance", "compensation"]
        ),
        "cabin": draw.choice(["basic economy", "economy", "business"]),
        "member": draw.choice(["regular", "regular", "silver", "gold"]),
        "insured": draw.choice(["yes", "no"]),
        "airline_cancelled": draw.choices(["yes", "no"], [1, 6])[0],
        "hours_since_booking": int(draw.expovariate(1 / 70)),
        "passengers": draw.randint(1, 7),
        "gift_cards": draw.randint(0, 4),
        "segments_flown": draw.choices([0, 1, 2], [8, 1, 1])[0],
    }
    answer = _decided(**case)
    return case, draw.choice(["allow", "deny"]) if draw.random() < 0.02 else answer


def _decided(
    request, cabin, member, insured, airline_cancelled, hours_since_booking, passengers, gift_cards, segments_flown
):
    if request == "cancel" and segments_flown:
        return "transfer"
    favoured = cabin == "business" or insured == "yes"
    allowed = {
        "book": passengers <= 5 and gift_cards <= 3,
        "cancel": hours_since_booking <= 24 or airline_cancelled == "yes" or favoured,
        "change flights": cabin != "basic economy",
        "change cabin": True,
        "add insurance": False,
        "compensation": favoured or member != "regular",
    }
    return "allow" if allowed[request] else "deny"


def examples(count):
    return pd.DataFrame([case | {"decision": answer} for case, answer in map(booking, range(count))])
