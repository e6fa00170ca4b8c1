"""Small logistic models that turn a text's signals into trust and familiarity."""

import numpy as np

from solvi_engine.heads.arrays import Floats

PENALTY = 1.0


def fit_judge(signals: Floats, good: Floats, weights: Floats) -> Floats:
    """The coefficients of a logistic regression, the intercept last, by Newton's method."""
    mean, spread = signals.mean(axis=0, dtype=float), signals.std(axis=0, dtype=float) + 0.01
    design = np.column_stack([(signals - mean) / spread, np.ones(len(signals))])
    penalty = np.diag(np.append(np.full(len(mean), PENALTY), 0.1))
    fitted = np.zeros(len(penalty))
    for _ in range(50):
        chance = _sigmoid(design @ fitted)
        curvature = (design.T * (weights * chance * (1 - chance))) @ design + penalty
        step = np.linalg.solve(curvature, design.T @ (weights * (good - chance)) - penalty @ fitted)
        fitted += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    slopes = fitted[:-1] / spread
    return np.append(slopes, fitted[-1] - slopes @ mean)


def judge(coefficients: Floats, signals: Floats) -> Floats:
    return _sigmoid(signals @ coefficients[:-1] + coefficients[-1])


def _sigmoid(logits: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(logits / 2)
