"""Logistic regression with an L2 penalty. scikit-learn fits it; the coefficients are stored and applied as arrays."""

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints, sigmoid

LEAST_SPREAD = 0.01  # Added to each standard deviation, so that a nearly constant signal is not blown up.
INTERCEPT_SCALE = 10**0.5  # A constant column of this size gives the intercept a tenth of the penalty on a slope.


def fit_logistic(design: Floats, labels: Ints, classes: int, weights: Floats) -> Floats:
    """The coefficients, a row for each class or one row for two classes. `design` brings its own intercept column."""
    from sklearn.linear_model import LogisticRegression  # Imported here, so that deciding never waits for it.

    # scikit-learn drops a class that never occurs. A row of zeros for each class keeps it, and cannot move the fit.
    design = np.vstack([design, np.zeros((classes, design.shape[1]))])
    model = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-8)
    return np.asarray(model.fit(design, np.append(labels, range(classes)), np.append(weights, [1] * classes)).coef_)


def fit_binary(signals: Floats, positive: Ints, weights: Floats) -> Floats:
    """The coefficients for `predict_binary`, the intercept last. The penalty applies to standardised signals."""
    mean, spread = signals.mean(axis=0, dtype=float), signals.std(axis=0, dtype=float) + LEAST_SPREAD
    design = np.column_stack([(signals - mean) / spread, np.full(len(signals), INTERCEPT_SCALE)])
    fitted = fit_logistic(design, positive, 2, weights)[0]
    slopes = fitted[:-1] / spread
    return np.append(slopes, fitted[-1] * INTERCEPT_SCALE - slopes @ mean)


def refit_binary(start: Floats, signals: Floats, positive: Floats, penalty: float) -> Floats:
    """As `fit_binary`, but held near the coefficients in `start` and not near 0, which scikit-learn cannot do."""
    from scipy.optimize import minimize

    mean, spread = signals.mean(axis=0, dtype=float), signals.std(axis=0, dtype=float) + LEAST_SPREAD
    design, offset = (
        np.column_stack([(signals - mean) / spread, np.ones(len(signals))]),
        signals @ start[:-1] + start[-1],
    )

    def loss(change: Floats) -> tuple[float, Floats]:
        logits = offset + design @ change
        value = (np.logaddexp(0, logits) - positive * logits).sum() + penalty * change @ change / 2
        return value, design.T @ (0.5 + 0.5 * np.tanh(logits / 2) - positive) + penalty * change

    change = minimize(loss, np.zeros(len(start)), jac=True).x
    slopes = change[:-1] / spread
    return np.asarray(start + np.append(slopes, change[-1] - slopes @ mean))


def predict_binary(coefficients: Floats, signals: Floats) -> Floats:
    """The probability that each row is positive."""
    return sigmoid(signals @ coefficients[:-1] + coefficients[-1])
