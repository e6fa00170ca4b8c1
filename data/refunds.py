"""Synthetic refund requests: numbers, categories and a date, decided by a noisy policy."""

import random
from datetime import date, timedelta
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd

_REASONS = {"damaged": 3.5, "never arrived": 2.5, "wrong item": 3.0, "changed mind": -0.5, "found cheaper": -3.0}
_TIERS = {"new": -0.8, "regular": 0.0, "gold": 1.5}
CONDITIONS: list[dict[str, Any]] = [
    {"when": [{"column": "amount", "op": "gt", "value": 600}]},
    {"when": [{"column": "days_since_delivery", "op": "gt", "value": 90}], "then": "refuse"},
]


POLICY = (files(__package__) / "refund_policy.md").read_text(encoding="utf-8")


def request(number: int) -> tuple[dict[str, Any], str]:
    """A case and the decision that was made on it."""
    draw = random.Random(f"refund {number}")
    case: dict[str, Any] = {
        "request_id": f"R-{number:06}",
        "received": date(2026, 1, 1) + timedelta(draw.randrange(330)),
        "amount": round(draw.lognormvariate(4.2, 0.95), 2),
        "reason": draw.choice(list(_REASONS)),
        "customer_tier": draw.choices(list(_TIERS), [3, 5, 2])[0],
        "days_since_delivery": int(draw.expovariate(1 / 22)),
        "earlier_refunds": int(draw.expovariate(0.9)),
        "photo_attached": draw.choice(["yes", "no"]),
    }
    merit = 1.5 + _REASONS[case["reason"]] + _TIERS[case["customer_tier"]] + (case["photo_attached"] == "yes")
    merit -= case["days_since_delivery"] / 14 + 0.9 * case["earlier_refunds"] + case["amount"] / 250
    return case, "refund" if merit + draw.gauss(0, 1.3) > 0 and case["days_since_delivery"] <= 90 else "refuse"


def examples(count: int = 4_000, first: int = 1) -> pd.DataFrame:
    return pd.DataFrame([case | {"decision": made} for case, made in map(request, range(first, first + count))])


@cache
def sample_file() -> bytes:
    return examples().to_csv(index=False).encode()
