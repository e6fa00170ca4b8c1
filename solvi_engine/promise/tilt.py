"""A warning without labels: the model gives one answer far more often than it usually does.

Either that answer has become commoner, or the boundary has moved and the surplus is wrong. The reviews tell which. The
*tilt* is the part of an answer's *surplus*, in log odds, that is taken off its trust. It never changes an answer.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from solvi_engine.promise.curve import Labelled, log_odds
from solvi_engine.promise.threshold import Floats

MOST_ANSWERS = 8  # with more, a stretch of cases has too few of each
# The next values were chosen on development data.
LATEST, USUAL = 40, 5_000  # cases that each share remembers
MOST_SURPLUS = 3.0
FIRMNESS = 40.0  # of the prior that there is no tilt
LEAST_LABELS = 300


class AnswerMix(NamedTuple):
    """How often the model leans to each answer. It uses only arithmetic, so it replays exactly on every machine."""

    latest: list[float]
    usual: list[float]
    cases: int

    @classmethod
    def start(cls, answers: int) -> "AnswerMix":
        return cls([1 / answers] * answers, [1 / answers] * answers, 0)

    def step(self, counts: Sequence[int]) -> "AnswerMix":
        """After one more case, or a batch as a set."""

        def moved(shares: list[float], memory: int) -> list[float]:
            memory = min(memory, self.cases + 1)
            return [(memory * old + new) / (memory + sum(counts)) for old, new in zip(shares, counts, strict=True)]

        return AnswerMix(moved(self.latest, LATEST), moved(self.usual, USUAL), self.cases + sum(counts))

    def surplus(self, answer: int) -> float:
        now, usual = ((0.01 + shares[answer]) / (1.01 - shares[answer]) for shares in (self.latest, self.usual))
        return round(min(max(math.log(now / usual), -MOST_SURPLUS), MOST_SURPLUS), 2)


def shifted(trust: float, by: float) -> float:
    """With so much added to its log odds."""
    if not by or not 0 < trust < 1:
        return trust
    return trust / (trust + (1 - trust) * math.exp(-by))


def fit_tilt(labelled: Labelled, surplus: Floats) -> float:
    """From 0 to 1, by a logistic regression of "right" on the surplus, beside the log odds of the plain trust."""
    if len(surplus) < LEAST_LABELS:
        return 0.0
    design = np.column_stack([np.ones(len(surplus)), log_odds(labelled.trust), -surplus])
    prior, firmness = np.array([0.0, 1.0, 0.0]), np.diag([1.0, 10.0, FIRMNESS])
    fitted = np.zeros(3)
    for _ in range(8):  # Newton's method
        chances = 0.5 + 0.5 * np.tanh(design @ fitted / 2)
        slope = design.T @ (labelled.weight * (~labelled.wrong - chances)) - firmness @ (fitted - prior)
        fitted += np.linalg.solve((design.T * (labelled.weight * chances * (1 - chances))) @ design + firmness, slope)
    return round(float(np.clip(fitted[2] / max(fitted[1], 0.5), 0, 1)), 1)
