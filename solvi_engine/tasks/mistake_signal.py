"""Learns from a case's other columns when someone else's model is wrong, where its own confidence does not say.

Two heads compete. One gives a second opinion on the answer. The other learns on which cases the model fails. What the
better of them says is then weighed against the model's own sureness, on rows that it was fitted without.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads import Head, fit_head
from solvi_engine.heads.arrays import Ints
from solvi_engine.heads.head import Rows
from solvi_engine.heads.logistic import fit_binary
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.trust_curve import Floats

LEAST_MISTAKES = 20  # to learn from
LEAST_GAIN, SURE = 0.03, 2.0  # of the log loss, and in standard errors
_ANSWER = Column("answer", "category")


class Signal(NamedTuple):
    """How a head's predictions are weighed."""

    second_opinion: bool  # the head gives an answer of its own; otherwise it says whether the model is right
    weights: list[float]

    def logits(self, head: Head, rows: Rows, answers: Ints, base: Floats) -> Floats:
        """The log-odds of being right. `base` is what the model's sureness alone gives."""
        chances = head.predict(rows if self.second_opinion else _with_answers(rows, answers)).probabilities
        return self.weigh(chances.argmax(axis=1), chances.max(axis=1), answers, base)

    def weigh(self, likeliest: Ints, confidence: Floats, answers: Ints, base: Floats) -> Floats:
        features = _features(likeliest == (answers if self.second_opinion else 1), confidence, base)
        return np.asarray(features @ self.weights[:-1] + self.weights[-1])


class Learned(NamedTuple):
    head: Head
    signal: Signal
    positions: Ints  # of the rows that have out-of-fold results
    logits: Floats
    gain: float  # the share of the log loss that it removes


def learn_signal(
    columns: Sequence[Column],
    rows: Rows,
    labels: Ints,
    answers: Ints,
    base: Floats,
    classes: int,
    units: Ints,
    seed: int,
    encoder: str,
    progress: Progress,
) -> Learned | None:
    """None unless it clearly tells the mistakes better than `base` does."""
    right, found = (labels == answers).astype(np.int64), []
    if min(right.sum(), len(right) - right.sum()) < LEAST_MISTAKES:
        return None
    tries = [(columns, rows, labels, classes), ([*columns, _ANSWER], _with_answers(rows, answers), right, 2)]
    for at, arguments in enumerate(tries):
        head = fit_head(
            *arguments, units=units, seed=seed, encoder=encoder, progress=part_of(progress, at / 2, (at + 1) / 2)
        )
        held, second_opinion = head.held_out, at == 0
        assert held
        own, confidence = held.positions, held.confidence.astype(float)
        features = _features(held.answers == (answers[own] if second_opinion else 1), confidence, base[own])
        signal = Signal(second_opinion, fit_binary(features, right[own], np.ones(len(own))).tolist())
        logits = signal.weigh(held.answers, confidence, answers[own], base[own])
        before, after = (np.logaddexp(0, each) - right[own] * each for each in (base[own], logits))
        saved = (before - after).sum() - len(signal.weights)  # each weight gains about so much by chance
        if saved > max(LEAST_GAIN * before.sum(), SURE * (before - after).std() * len(own) ** 0.5):
            found.append(Learned(head, signal, own, logits, float(saved / before.sum())))
    return max(found, key=lambda each: each.gain, default=None)


def _features(agrees: NDArray[np.bool_], confidence: Floats, base: Floats) -> Floats:
    """Each is the same whichever of two equally likely classes the head puts first, so rounding cannot tip a case."""
    lead = np.log(np.clip(confidence, 0.5, 0.999) / (1 - np.clip(confidence, 0.5, 0.999)))
    return np.column_stack([base, lead * agrees, lead * ~agrees])


def _with_answers(rows: Rows, answers: Ints) -> Rows:
    return [(*row, str(answer)) for row, answer in zip(rows, answers.tolist(), strict=True)]
