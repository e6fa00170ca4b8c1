"""What a promise comes to in reviews, mistakes and money."""

from dataclasses import dataclass

from solvi_engine.promise.threshold import Promise
from solvi_engine.review.costs import Costs
from solvi_engine.training.report import OperatingPoint


@dataclass(frozen=True)
class Outlook:
    """What a promise is likely to come to. The figures are for one case, on average.

    Args:
        promise: The promise.
        provable: The chance that the examples prove it. Where they do not, every case is reviewed.
        alone: The share of the cases that is answered alone.
        reviews: The hand-overs and the spot checks.
        mistakes: The wrong answers given alone.
        mistake_cost: What those cost.
        net: The reviews spared, less `mistake_cost`.
        measured: Whether it was calibrated and measured as a report's is. If not, it is forecast from training rows.
    """

    promise: Promise
    provable: float
    alone: float
    reviews: float
    mistakes: float
    mistake_cost: float
    net: float
    measured: bool = False


def outlook_of(promise: Promise, point: OperatingPoint, spot_checks: float, costs: Costs) -> Outlook:
    """A mistake whose kind was not stored, as with quotes or by the first release, counts as the dearest."""
    made = sum(costs.of(each.label, each.taken_for) * each.rows for each in point.mistakes)
    made += (point.wrong - sum(each.rows for each in point.mistakes)) * costs.dearest
    spared, cost = point.share * (1 - spot_checks), made / max(point.rows, 1)
    figures = point.share, 1 - spared, point.share * point.error, cost, spared * costs.review - cost
    return Outlook(promise, float(point.promised), *figures, measured=True)
