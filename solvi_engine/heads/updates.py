"""A small step on a fitted head: it learns from the latest reviews in a moment, and is stored apart from the head.

A table's trees are averaged with a linear model of the latest rows. A text model gets the reviewed texts as further
examples, and a kernel ridge regression of what it still gets wrong on them. The nearest of its own examples take part
with a correction of 0, so the step leaves them as they were.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints, softmax
from solvi_engine.heads.head import Head, Rows, texts_of, with_confidence
from solvi_engine.heads.linear import Categories, Linear
from solvi_engine.heads.logistic import predict_binary, refit_binary
from solvi_engine.tables.columns import Column

MOST_ROWS = 2_000  # the latest, which bounds the time and the size of a step
ANCHORS, MOST_ANCHORS = 4, 2_000  # of the head's own examples: for each new text, and in all
# The power and the cap for `class_targets`. A class that reviewers have just begun to use is far commoner among today's
# cases than among the examples, so it is lifted more than in a full fit. They were chosen on development data.
NEW_CLASS_LIFT = 0.55, 5.0
TRUST_PENALTY = 6.0  # how firmly the trust keeps its coefficients; chosen likewise

HeadUpdate = dict[str, Any]  # arrays and JSON values


def fit_update(
    head: Head, columns: Sequence[Column], categories: Categories, rows: Rows, labels: Ints, counts: Ints
) -> HeadUpdate:
    """The `rows` come oldest first. For a text model, they are new to it. `counts` are those of all training labels."""
    if head.text is None:
        linear = asdict(Linear.fit(columns, categories, rows, labels, len(counts)))
        del linear["categories"]  # They are users' values, which an erasure finds in the version and not here.
        return {"linear": linear}
    from solvi_engine.heads.kernel import interpret, kernel, lengths_of
    from solvi_engine.heads.ridge import RIDGE, class_targets

    texts, known = texts_of(rows, head.text_columns, head.text.references.whole), len(head.text.weights)
    addition, new = head.text.references.addition(texts), known + np.arange(len(rows))
    references = head.text.references.joined(addition)
    cosines = references.compare_own(new)
    to_known, targets = kernel(*cosines)[:, :known], class_targets(counts, *NEW_CLASS_LIFT)[labels]
    nearest = np.argsort(-to_known, axis=1, kind="stable")[:, :ANCHORS].T.ravel()
    anchors = nearest[np.sort(np.unique(nearest, return_index=True)[1])][:MOST_ANCHORS]
    places = np.append(anchors, new)
    missed = np.zeros((len(places), len(counts)))
    missed[len(anchors) :] = targets
    missed[len(anchors) :, : len(head.bias)] -= to_known @ head.text.weights
    matrix = kernel(*references.only(places).compare_own(np.arange(len(places)))) + RIDGE * np.eye(len(places))
    inverse = np.linalg.inv(matrix)
    change = inverse @ missed
    update = {"addition": addition.to_data(), "places": places, "change": change.astype(np.float16), "counts": counts}
    if head.trust_model is None:
        return update | {"trust": None}
    # Each new text as scored without itself, which the inverse gives in closed form.
    scores = targets - (change / inverse.diagonal()[:, None])[len(anchors) :]
    signals = interpret(scores, *cosines, lengths_of(texts), new[:, None] != np.arange(new[-1] + 1)).signals
    probabilities = softmax(_with_classes(head, counts).logits(rows, scores))
    right = probabilities.argmax(axis=1) == labels
    return update | {"trust": _trust_model(head.trust_model, with_confidence(signals, probabilities), right)}


def updated(head: Head, update: HeadUpdate, categories: Categories, fit_rows: int) -> Head:
    """`fit_rows` is how many rows the head was fitted on; the step's own are numbered on from there."""
    if head.text is None:
        return replace(head, recent=Linear(categories=categories, **update["linear"]))
    from solvi_engine.heads.kernel import TextModel
    from solvi_engine.heads.references import References

    addition, counts = References.from_data(update["addition"]), update["counts"]
    rows, more = len(addition.meaning), len(counts) - len(head.bias)
    weights = np.pad(head.text.weights, ((0, rows), (0, more)))
    weights[update["places"]] += update["change"]
    positions = np.append(head.text.positions, fit_rows + np.arange(rows))
    text = TextModel(head.text.references.joined(addition), positions, weights)
    return replace(_with_classes(head, counts), text=text, trust_model=update["trust"])


def _with_classes(head: Head, counts: Ints) -> Head:
    more = ((0, 0), (0, 0), (0, len(counts) - len(head.bias)))
    forest = head.forest and replace(head.forest, values=np.pad(head.forest.values, more))
    return replace(head, forest=forest, bias=np.where(counts > 0, 0.0, -10.0))


def _trust_model(old: Floats, signals: Floats, right: Floats) -> Floats:
    """The old one doubts whatever is far from the examples, and so every class with few. This moves it toward the
    plain confidence, as far as the new texts bear that out, and then lets them correct each coefficient."""
    confidence, constant = np.eye(len(old))[-2:]

    def moved(move: tuple[float, float]) -> Floats:
        return np.asarray(old + move[0] * (confidence - old) + move[1] * constant)

    def loss(move: tuple[float, float]) -> float:
        chances = predict_binary(moved(move), signals).clip(1e-6, 1 - 1e-6)
        return float(2 * (move[0] ** 2 + move[1] ** 2) - np.log(np.where(right, chances, 1 - chances)).sum())

    start = moved(min(product(np.linspace(0, 0.8, 9), np.linspace(-1, 1.5, 11)), key=loss))
    return refit_binary(start, signals, right, TRUST_PENALTY)
