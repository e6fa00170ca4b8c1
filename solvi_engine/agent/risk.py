"""What an action model says, and when the agent may act against it."""

from typing import Any, Literal, Protocol, runtime_checkable

from msgspec import Struct

from solvi_engine.agent.environment import Outcome
from solvi_engine.core.wording import shown
from solvi_engine.errors import DefinitionError


class Prediction(Struct, frozen=True, omit_defaults=True):
    verdict: Literal["accept", "refuse", "unknown"]
    risk: float = 1.0  # of a refusal: the chance that the action fails
    support: int = 0  # how many outcomes it rests on
    hard: bool = False  # a hard refusal is never traded
    why: str = ""

    def __post_init__(self) -> None:
        if self.verdict not in ("accept", "refuse", "unknown") or not 0 <= self.risk <= 1:
            raise DefinitionError(
                "A prediction is “accept”, “refuse” or “unknown”, with a risk from 0 to 1; "
                f"got {shown(self.verdict)} and {shown(self.risk)}."
            )


UNKNOWN = Prediction("unknown")


@runtime_checkable
class ActionModel(Protocol):
    def observe(self, state: Any, action: Any, outcome: Outcome, /) -> None: ...

    def predict(self, state: Any, action: Any, /) -> Prediction: ...

    def fingerprint(self) -> str:
        """Changes whenever the predictions may have."""


class RiskBudget(Struct, frozen=True):
    """Lets the agent take an action that is predicted to fail. Gates, hard refusals and the failure memory still hold.

    Args:
        max_risk_per_episode: The most that the risks which it takes in one episode may add up to.
        min_gain_ratio: The gain must be at least this many times the risk.
        min_support: How many outcomes the estimate of the risk must rest on.
    """

    max_risk_per_episode: float = 1.0
    min_gain_ratio: float = 1.0
    min_support: int = 1

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            value = getattr(self, name)
            if not isinstance(value, int | float) or not 0 <= value < float("inf"):
                raise DefinitionError(f"{name} is a finite number from 0 up; got {shown(value)}.")
        if type(self.min_support) is not int:
            raise DefinitionError(f"min_support is a whole number; got {shown(self.min_support)}.")

    def allows(self, prediction: Prediction, gain: float, spent: float) -> bool:
        """Whether the agent may take an action against a prediction.

        Args:
            prediction: What the action model says about the action.
            gain: What the action is worth.
            spent: The sum of the risks already taken in this episode.
        """
        return (
            not prediction.hard
            and prediction.support >= self.min_support
            and spent + prediction.risk <= self.max_risk_per_episode
            and gain > 0
            and gain >= self.min_gain_ratio * prediction.risk
        )
