"""Synthetic payments, a few of which are fraud."""

import numpy as np
import pandas as pd

import solvi_engine as sv

COSTS = sv.Costs(review=2, missed={"fraud": 200}, mistake=10, currency="EUR")


def payments(count, seed):
    draw = np.random.default_rng(seed)
    frame = pd.DataFrame({"risk": draw.normal(size=count).round(3), "amount": draw.integers(1, 9_000, count)})
    fraud = draw.random(count) < 1 / (1 + np.exp(4 - 2.5 * frame["risk"]))
    frame["payer"] = [f"P-{seed}-{number:05}" for number in range(count)]
    return frame.assign(verdict=np.where(fraud, "fraud", "fine"))


def build(workspace, frame=None, **options):
    frame = payments(2_000, 0) if frame is None else frame
    return sv.build("verdict", frame, name="payments", storage=workspace, kinds={"payer": "id"}, **options)


def work(workspace, count, truth=lambda claim: claim.input["verdict"], **filter):
    """The cases bring their truth along, in a column that no model reads."""
    claims = workspace.reviews.claim("Ann", count, filter=sv.Filter(**filter))
    with workspace.ledger.commits.deferred(lambda: None):
        return claims, [workspace.reviews.answer(claim, truth(claim)) for claim in claims]
