"""An escalated call as an item of the review queue."""

from solvi_engine.ledger.chain import Ledger
from solvi_engine.review.matters import Matter


def matters(ledger: Ledger) -> dict[str, Matter]:
    return {}
