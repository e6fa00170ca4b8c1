"""The examples whose labels look wrong, each judged against its own class.

A model doubts a rare label by default, so its doubt counts only as far as it exceeds that: the odds against a label are
divided by the odds that the sizes of the two classes give. As in confident learning (Northcutt, Jiang and Chuang 2021),
the model must also be as sure of the other answer as it usually is where that one is the label. The classes then take
turns in the list, each with its most doubtful example first.
"""

from collections import Counter

import numpy as np

from solvi_engine.tasks.task import Model
from solvi_engine.training.report import Suspect

MOST_SUSPECTS = 25
LEAST_ODDS = 4
MOST_OF_A_CLASS = 0.03  # A class with more that look wrong is only a hard one, and mending them would hollow it out.


def suspects_of(model: Model) -> tuple[Suspect, ...]:
    """From the fit rows alone: mending calibration labels where the model disagrees would flatter the next promise."""
    use, legend = model.use, model.task.legend(model.use)
    options = legend.written
    numbers, labels, answers = use.numbers[use.held_out], use.labels[use.held_out], use.held_out_answers
    answers = np.where(answers == len(options), labels, answers)  # no class is likelier then
    confidence, right = use.held_out_confidence, answers == labels
    sizes = np.bincount(labels, minlength=len(options))
    usual = np.bincount(labels, np.where(right, confidence, 1 - confidence), len(options)) / np.maximum(sizes, 1)
    odds = confidence / np.maximum(1 - confidence, 1e-4) * sizes[labels] / np.maximum(sizes[answers], 1)
    doubted = np.flatnonzero(~right & (odds >= LEAST_ODDS) & (confidence >= np.clip(usual[answers], 0.6, 0.9)))
    ranked, listed = [], Counter[int]()
    for at in doubted[np.argsort(-odds[doubted], kind="stable")]:
        if listed[labels[at]] < MOST_OF_A_CLASS * sizes[labels[at]]:
            listed[labels[at]] += 1
            ranked.append((listed[labels[at]], -odds[at], at))
    return tuple(
        Suspect(int(numbers[at]), *legend.doubt(labels[at], answers[at]), round(float(confidence[at]), 3))
        for _, _, at in sorted(ranked)[:MOST_SUSPECTS]
    )
