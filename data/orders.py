"""Synthetic shipping orders, each with handling tags and a price."""

import random
from collections.abc import Mapping
from typing import Any

import pandas as pd

TAGS = ("bulky", "fragile", "rush")


def tags_of(case: Mapping[str, Any]) -> set[str]:
    applies = {"bulky": case["weight"] > 60, "fragile": case["goods"] == "glass", "rush": case["days"] < 3}
    return {tag for tag in TAGS if applies[tag]}


def price_of(case: Mapping[str, Any]) -> float:
    return float(20 + case["weight"]) * (2 if case["goods"] == "glass" else 1)


def orders(count: int, seed: int = 0) -> pd.DataFrame:
    """The tags are in any order. For light wood, "rush" is a matter of chance, and so is the price of paper."""
    draw, rows = random.Random(seed), []
    for _ in range(count):
        goods, weight = draw.choice(["glass", "wood", "paper"]), round(draw.uniform(1, 100), 1)
        case = {"weight": weight, "days": draw.randint(1, 8), "goods": goods}
        tags = sorted(tags_of(case) ^ ({"rush"} if goods == "wood" and weight < 50 and draw.random() < 0.5 else set()))
        price = round(price_of(case) * draw.lognormvariate(0, 0.3 if goods == "paper" else 0.01), 2)
        rows.append(case | {"tags": "; ".join(draw.sample(tags, len(tags))) or None, "price": price})
    return pd.DataFrame(rows)
