"""What a built system needs of whatever scores its cases."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.decision import Case, DecisionTrace, Verdict
from solvi_engine.progress import Progress
from solvi_engine.tasks.profile import Profile


@dataclass(frozen=True, slots=True)
class Scored:
    """The cases that reached the scorer. Their verdicts hold candidates, trust and evidence, and await routing."""

    places: list[int]  # of those cases among the traces
    verdicts: list[Verdict]  # for each case, one for each question
    bins: list[tuple[int, ...]]  # for each case, one for each profile
    signal: NDArray[np.floating]  # how familiar each case is; where the scorer cannot tell, how sure it is


class Scorer(Protocol):
    """It proposes answers and says how far to trust them. It knows no threshold and no promise."""

    @property
    def inputs(self) -> Sequence[str]:
        """The names that it reads from a case or its computed facts."""

    @property
    def profiles(self) -> tuple[Profile, ...]:
        """What the monitor watches: one for each input, then any of the scorer's own."""

    def score(self, traces: Sequence[DecisionTrace], progress: Progress = ...) -> Scored:
        """Put a verdict into each trace, for every question that the checks left open."""

    def dump(self) -> tuple[bytes, bytes]:
        """The head, and whatever turns a case into the head's rows. Both are data, never code."""


def features_of(trace: DecisionTrace) -> Case:
    """What a scorer may read: the input, the computed facts, and how each check came out."""
    return {**trace.input, **trace.facts, **trace.checks} if trace.facts or trace.checks else trace.input
