"""Who answers a scored case: the model, the slow path or a person.

Calibration calls `route` on arrays of held-out rows and a live system on one case's numbers, so the rule that is
measured is the rule that is run.
"""

from collections.abc import Sequence
from math import inf
from typing import Any

from msgspec import Struct

from solvi_engine.core.decision import Verdict
from solvi_engine.core.scopes import Scopes
from solvi_engine.promise.limits import NEVER

_OPEN_TO_SLOW = ("rare", "no_candidate")


class Thresholds(Struct, frozen=True, omit_defaults=True):
    """The score that an answer needs to be given alone: the highest of those that apply to it."""

    overall: float | None = None  # None means never
    by_limit: tuple[float, ...] = ()  # for each of the limits in `Scopes`

    def needed(self, over: Sequence[int] | None) -> float:
        """For an answer that these limits cover, as `Scopes.over` gives them. Infinite if it is never given alone."""
        if self.overall is None or over is None:
            return inf
        most = max(self.overall, *[self.by_limit[at] for at in over]) if over else self.overall
        return most if most < NEVER else inf


class Routing(Struct, frozen=True, omit_defaults=True):
    """What calibration sets."""

    model: Thresholds = Thresholds()  # on System 1's trust
    slow: Thresholds = Thresholds()  # on the score of System 2's reply
    scopes: Scopes = Scopes()

    @property
    def answers_any(self) -> bool:
        return self.model.overall is not None or self.slow.overall is not None


def eligibility(verdict: Verdict) -> tuple[float, bool]:
    """The first two arguments of `route`, for a verdict that is scored and not yet routed."""
    return -inf if verdict.cause or verdict.trust is None else verdict.trust, verdict.cause in _OPEN_TO_SLOW


def route(
    trust: Any, rare: Any, needs: Any, slow_score: Any = -inf, slow_needs: Any = inf, floor: float = -inf
) -> tuple[Any, Any, Any]:
    """Whether the model answers, whether the case is offered to the slow path, and whether that answers.

    Args:
        trust: The model's score; minus infinity where it may not answer at all.
        rare: Whether it may not only because its answer has too few examples, or it found none. The slow path may
            still answer.
        needs: The calibrated threshold on `trust`.
        slow_score: The score of the slow path's reply; minus infinity where there is none.
        slow_needs: The calibrated threshold on that.
        floor: The trust that the monitor demands just now. A case that fails only this goes to a person, since the
            slow path was not calibrated on such cases.
    """
    offered = ((trust > -inf) & (trust < needs)) | rare
    return (trust >= needs) & (trust >= floor), offered, offered & (slow_score >= slow_needs)
