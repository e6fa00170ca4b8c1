import numpy as np
import pytest

from solvi_engine.heads.arrays import softmax
from solvi_engine.heads.logistic import fit_binary, fit_logistic, predict_binary


def test_the_true_coefficients_are_recovered_from_unscaled_signals():
    rng, true = np.random.default_rng(0), np.array([0.1, -2.0, -4.0])
    signals = rng.normal([50, 0], [10, 1], (20_000, 2))
    positive = rng.random(20_000) < predict_binary(true, signals)
    assert fit_binary(signals, positive, np.ones(20_000)) == pytest.approx(true, rel=0.1)


def test_a_class_that_never_occurs_keeps_its_place_and_is_unlikely():
    design, labels = np.tile([[1.0, 1], [-1, 1]], (100, 1)), np.tile([0, 2], 100)
    probabilities = softmax(design[:2] @ fit_logistic(design, labels, 3, np.ones(200)).T)
    assert probabilities == pytest.approx(np.eye(3)[[0, 2]], abs=0.05)
