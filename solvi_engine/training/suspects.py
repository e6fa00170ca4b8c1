"""The examples whose labels look wrong."""

import numpy as np

from solvi_engine.tasks.task import Model
from solvi_engine.training.report import Suspect


def suspects_of(model: Model) -> tuple[Suspect, ...]:
    """From the fit rows alone: mending calibration labels where the model disagrees would flatter the next promise."""
    use, options = model.use, model.task.classes
    numbers, labels, confidence = use.numbers[use.held_out], use.labels[use.held_out], use.held_out_confidence
    doubted = np.flatnonzero((use.held_out_answers != labels) & (confidence >= 0.8))
    return tuple(
        Suspect(int(numbers[i]), options[labels[i]], options[use.held_out_answers[i]], round(float(confidence[i]), 3))
        for i in doubted[np.argsort(-confidence[doubted], kind="stable")][:25]
    )
