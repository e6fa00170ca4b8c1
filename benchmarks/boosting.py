"""Our gradient boosting against LightGBM's and scikit-learn's, on one thread. It needs LightGBM installed.

Every method gets the same rows, the same folds and the same early stopping, and follows the recipe of `fit_forest`: a
small table averages one model for each fold, and a large one stops on one fold and is then refitted on all rows.
Each library runs with its default trees, and with trees of our depth and learning rate and an L2 penalty.

The timing favours the libraries. Ours covers all that lies between Python rows and the finished look-up tables. Theirs
starts from a ready matrix and leaves out the export to look-up tables, which would not change their predictions.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from benchmarks.common import options, shares, table
from solvi_engine.heads.arrays import Floats, Ints, assign_folds, log_loss, softmax
from solvi_engine.heads.bins import fit_features
from solvi_engine.heads.boosting import DEPTH, MOST_TREES, PATIENCE, RATE, Descent
from solvi_engine.heads.forest import FOLDS, fit_forest
from solvi_engine.progress import no_progress
from solvi_engine.promise.threshold import Promise, calibrate

TABLES = {  # The label is the last column of each.
    "adult": "train.csv",
    "bank_marketing": "bank.csv",
    "german_credit": "german.csv",
    "mammography": "mammography.csv",
    "abalone": "abalone.csv",  # The others have two classes, and this one has many.
}
LEAST_CLASS_ROWS = 50  # Rarer classes are left out, because scikit-learn needs every class in every fold.
PROMISE = Promise("max_error", 0.05)


@dataclass(frozen=True)
class Examples:
    rows: list[tuple[Any, ...]]
    matrix: Floats  # The same rows, with each category as a whole number.
    categorical: list[int]
    labels: Ints
    classes: int

    def take(self, positions: Ints) -> "Examples":
        rows = [self.rows[at] for at in positions]
        return Examples(rows, self.matrix[positions], self.categorical, self.labels[positions], self.classes)


Predict = Callable[[Examples], Floats]  # Gives logits.
Fitted = tuple[Predict, Ints, Floats]  # The model, and the positions and logits of the held-out rows.
Library = Callable[[Examples, Examples | None, int], tuple[Predict, int]]


def fit_ours(examples: Examples, seed: int) -> Fitted:
    labels, units, folds = examples.labels, np.arange(len(examples.rows)), folds_of(examples, seed)
    found = [
        pair
        for at, values in enumerate(zip(*examples.rows, strict=True))
        for pair in fit_features(at, "category" if at in examples.categorical else "number", values, labels, folds)
    ]
    features, bins = [feature for feature, _ in found], np.array([bins for _, bins in found], np.uint16)
    prior = np.log(np.bincount(labels) / len(labels))
    start = np.broadcast_to(prior, (len(labels), examples.classes))
    forest, held, logits = fit_forest(features, bins, labels, start, units, np.random.default_rng(seed), no_progress)
    assert forest
    assert len(held) == len(labels) or not folds[held].any(), "The libraries get other folds than ours."
    return lambda new: prior + forest.logits(new.rows), held, logits


def fit_library(library: Library, examples: Examples, seed: int) -> Fitted:
    folds, small = folds_of(examples, seed), len(examples.rows) < Descent.few_rows
    models, positions, logits = [], [], []
    for fold in range(FOLDS if small else 1):
        positions.append(np.flatnonzero(folds == fold))
        held = examples.take(positions[-1])
        model, rounds = library(examples.take(np.flatnonzero(folds != fold)), held, MOST_TREES)
        logits.append(model(held))
        models.append(model if small else library(examples, None, rounds)[0])
    return lambda new: np.mean([model(new) for model in models], axis=0), np.hstack(positions), np.vstack(logits)


def with_lightgbm(train: Examples, held: Examples | None, rounds: int, **settings: float) -> tuple[Predict, int]:
    objective = {"objective": "multiclass", "num_class": train.classes} if train.classes > 2 else {}
    data = lightgbm.Dataset(train.matrix, train.labels, categorical_feature=train.categorical)
    model = lightgbm.train(
        {"objective": "binary", "num_threads": 1, "verbose": -1, "force_col_wise": True} | objective | settings,
        data,
        rounds,
        valid_sets=[data.create_valid(held.matrix, held.labels)] if held else None,
        callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)] if held else None,
    )
    return lambda new: as_logits(model.predict(new.matrix, raw_score=True)), model.best_iteration


def with_scikit_learn(train: Examples, held: Examples | None, rounds: int, **settings: float) -> tuple[Predict, int]:
    model = HistGradientBoostingClassifier(
        max_iter=rounds,
        categorical_features=train.categorical or None,
        early_stopping=held is not None,
        n_iter_no_change=PATIENCE,
        random_state=0,
        **settings,
    )
    model.fit(train.matrix, train.labels, **({"X_val": held.matrix, "y_val": held.labels} if held else {}))
    if held:  # scikit-learn keeps the trees that follow the best round, and has no public way to drop them.
        rounds = max(int(np.argmax(model.validation_score_)), 1)
        del model._predictors[rounds:]
    return lambda new: as_logits(model.decision_function(new.matrix)), rounds


def as_logits(raw: Any) -> Floats:
    return np.column_stack([np.zeros(len(raw)), raw]) if raw.ndim == 1 else np.asarray(raw)


def folds_of(examples: Examples, seed: int) -> Ints:
    """The folds that `fit_forest` draws from this seed."""
    return assign_folds(np.arange(len(examples.rows)), FOLDS, np.random.default_rng(seed))


def read(frame: pd.DataFrame) -> Examples:
    label = frame.columns[-1]
    frame = frame[frame.groupby(label)[label].transform("size") >= LEAST_CLASS_ROWS]
    labels, classes = pd.factorize(frame.pop(label), sort=True)
    names = frame.select_dtypes(exclude="number").columns
    matrix = frame.assign(**{name: pd.factorize(frame[name], use_na_sentinel=False)[0] for name in names})
    rows = list(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None))
    return Examples(rows, matrix.to_numpy(float), frame.columns.get_indexer(names).tolist(), labels, len(classes))


def measure(fit: Callable[[Examples, int], Fitted], examples: Examples, seed: int) -> list[float]:
    """CPU seconds and log loss; then the test rows, those answered alone, and the wrong ones among them."""
    order = np.random.default_rng(seed).permutation(len(examples.rows))
    train, calibration, test = map(examples.take, np.split(order, [len(order) // 2, len(order) * 4 // 5]))
    start = time.process_time()
    predict, held, held_logits = fit(train, seed)
    seconds = time.process_time() - start

    def outcome(logits: Floats, labels: Ints) -> tuple[Floats, Any]:
        return softmax(logits).max(axis=1), logits.argmax(axis=1) != labels

    evidence, units = outcome(predict(calibration), calibration.labels), np.arange(len(calibration.rows))
    threshold = calibrate(PROMISE, *evidence, units, *outcome(held_logits, train.labels[held]))
    logits = predict(test)
    trust, wrong = outcome(logits, test.labels)
    alone = trust >= (np.inf if threshold is None else threshold)
    return [seconds, log_loss(logits, test.labels), len(alone), alone.sum(), wrong[alone].sum()]


def import_seconds(module: str) -> float:
    """The CPU time of an import, in a process that has loaded what every build loads anyway."""
    script = (
        "import time, pandas, scipy.special, solvi_engine.tables.columns; start = time.process_time(); "
        f"import {module}; print(time.process_time() - start)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 0")
    given = parser.parse_args()
    like_ours = {"max_depth": DEPTH, "learning_rate": RATE}
    methods: dict[str, Callable[[Examples, int], Fitted]] = {
        "Ours": fit_ours,
        "LightGBM": partial(fit_library, with_lightgbm),
        "LightGBM, depth 4": partial(fit_library, partial(with_lightgbm, **like_ours, lambda_l2=1)),
        "scikit-learn": partial(fit_library, with_scikit_learn),
        "scikit-learn, depth 4": partial(fit_library, partial(with_scikit_learn, **like_ours, l2_regularization=1)),
    }
    rows = []
    for name, file in TABLES.items():
        examples = read(pd.read_csv(given.data / name / file, sep=None, engine="python"))
        with threadpool_limits(1):
            results = {
                method: np.array([measure(fit, examples, seed) for seed in range(given.seeds)])
                for method, fit in methods.items()
            }
        for method, runs in results.items():
            gap = runs[:, 1] - results["Ours"][:, 1]
            against = f"{gap.mean():+.4f} ± {gap.std(ddof=1) / np.sqrt(len(gap)):.4f}" if gap.any() else ""
            seconds, loss = f"{np.median(runs[:, 0]):.2f}", f"{runs[:, 1].mean():.4f}"
            rows.append([name, method, seconds, loss, against, shares(*runs[:, 2:])])
    table(["Table", "Method", "CPU seconds", "Log loss", "Minus ours", "Alone / wrong"], rows)
    modules = ("solvi_engine.heads", "lightgbm", "sklearn.ensemble")
    table(["Import", "CPU seconds"], [[module, f"{import_seconds(module):.2f}"] for module in modules])


if __name__ == "__main__":
    main()
