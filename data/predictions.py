"""Synthetic results of an invented model that sorts the support tickets. A row follows from its number and version."""

import random
from functools import cache

import pandas as pd

from solvi_workbench.data.tickets import TOPICS, ticket

CHANNELS = ("web", "mail", "chat", "phone")


def result(number: int, version: str = "v1", skill: float = 1.0) -> dict[str, object]:
    """The model is a little too sure of itself, and does not know that it mishears callers."""
    (case, truth), draw = ticket(number), random.Random(f"{number} {version}")
    channel, doubt = draw.choice(CHANNELS), draw.betavariate(0.5, 5)
    is_wrong = draw.random() < (doubt * 0.7 + 0.25 * (channel == "phone")) / skill
    prediction = draw.choice([topic for topic in TOPICS if topic != truth]) if is_wrong else truth
    said = {"prediction": prediction, "confidence": round(1 - doubt / 2, 5), "model_version": version}
    return {"ticket_id": case["ticket_id"], "channel": channel, **said, "truth": truth}


def results(count: int = 2_000, first: int = 1, version: str = "v1", skill: float = 1.0) -> pd.DataFrame:
    return pd.DataFrame([result(number, version, skill) for number in range(first, first + count)])


@cache
def sample_file() -> bytes:
    return results(4_000).to_csv(index=False).encode()
