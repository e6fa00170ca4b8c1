"""Where a request's rows hold the results of the caller's own model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

import solvi_engine as sv
from solvi_workbench.server.api.systems import Name

ABOUT = "The columns of your own model, whose answers are then kept. true finds them; false has a model learned."


class ScoresFields(BaseModel):
    """As in `solvi_engine.Scores`."""

    model_config = ConfigDict(extra="forbid")

    answer: Name | None = None
    confidence: Name | None = None
    probabilities: dict[Name, Name] = Field({}, description="For each answer, its column.")
    version: Name | None = None
    scale: Literal["probability", "percent", "log", "logit", "levels"] | None = None
    levels: list[Name | float] = Field([], description="Least sure first.")
    refine: bool = True


def scores_of(given: ScoresFields | bool | None) -> "sv.Scores | bool | None":
    return sv.Scores(**given.model_dump()) if isinstance(given, ScoresFields) else given
