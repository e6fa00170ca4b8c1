"""Gradient boosting (Friedman 2001) of oblivious trees, as in CatBoost (Prokhorenkova et al. 2018).

In an oblivious tree, all nodes of a level use the same split, and here each leaf scores all classes. Such a tree takes
a few array operations to grow and one table look-up to apply. `python -m benchmarks.boosting` compares this module with
LightGBM and scikit-learn, and `docs/models.md` says why it is kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads.arrays import Floats, Ints, log_loss
from solvi_engine.heads.bins import Feature
from solvi_engine.progress import Progress

Bins = NDArray[np.uint16]  # (features, rows)

# The next four values were chosen on development data.
DEPTH = 4  # At most 8, because a leaf's number is stored in one byte.
RATE = 0.2  # The learning rate.
RIDGE = 0.3  # The L2 penalty when splits are compared.
LEAF_RIDGE = 0.25  # The L2 penalty on the values of leaves.
# On few rows the best split is mostly luck, so noise is added to the gains, and the trees differ more (as with
# CatBoost's random strength). A clear limit still wins. By the number of rows; chosen on development data.
NOISE = ((500, 1_000), (3.5, 0.0))
MOST_TREES = 300  # This bounds the time of a fit and of a decision.
PATIENCE = 40  # Trees without a gain before stopping. Held-out loss is noisy, so a short wait would stop too early.
SEARCH_ROWS = 10_000  # For speed, splits are chosen on a sample of about this size. Leaf values use every row.
DIRECTIONS = 3  # Gradients are projected onto this many directions, so that more classes do not slow the search.


@dataclass(frozen=True, slots=True)
class TreeSplit:
    feature: int
    yes: NDArray[np.bool_]  # For each bin of the feature, whether its rows take the second branch.


Tree = list[TreeSplit]


def grow(
    features: Sequence[Feature],
    bins: Bins,
    labels: Ints,
    start: Floats,
    held: NDArray[np.bool_],
    objective: "type[Descent]",
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[list[Tree], Floats]:
    """Add trees to the logits `start` until the loss on the `held` rows, which are not fitted, stops falling.

    Returns the trees up to the best round, and the logits of the held-out rows at that round.
    """
    training, checked = np.ascontiguousarray(bins[:, ~held]), np.ascontiguousarray(bins[:, held])
    descent, held_labels = objective(start[~held], labels[~held]), labels[held]
    logits = best_logits = start[held]
    best_loss, best_count = objective.loss(logits, held_labels), 0
    trees: list[Tree] = []
    searched = min(max(SEARCH_ROWS, training.shape[1] // 16), training.shape[1] * 0.8)
    noise = float(np.interp(len(labels), *NOISE))
    while len(trees) < min(MOST_TREES, best_count + PATIENCE):
        sample, gradient, hessian = descent.sketch(searched, rng)
        tree = _choose_splits(features, training.take(sample, axis=1), gradient, hessian, noise, rng)
        trees.append(tree)
        logits = logits + descent.step(leaves_of(tree, training))[leaves_of(tree, checked)]
        loss = objective.loss(logits, held_labels)
        if loss < best_loss - 2e-5:  # A smaller gain is not worth another tree.
            best_loss, best_count, best_logits = loss, len(trees), logits
        progress("Learning from the columns", len(trees) / MOST_TREES)
    return trees[:best_count], best_logits


def leaves_of(tree: Tree, bins: Bins) -> Ints:
    """The number of each row's leaf. The first split gives the highest bit."""
    leaves = np.zeros(bins.shape[1], np.uint8)
    for split in tree:
        leaves += leaves + split.yes.take(bins[split.feature])
    return leaves.astype(np.intp)


class Descent:
    """The logits of the training rows, which each tree moves by one Newton step (Chen and Guestrin 2016).

    Arrays have the shape (classes, rows). Gradients are negated, so they point toward a lower loss.
    """

    # With fewer rows, one fold is too noisy a guide, so a model is grown for each fold and all are averaged. With more,
    # only one fold is held out, which is quicker.
    few_rows = 4_000
    _unit = 1.0  # of the gradients

    @staticmethod
    def loss(logits: Floats, labels: Ints) -> float:
        return log_loss(logits, labels)

    def __init__(self, start: Floats, labels: Ints) -> None:
        self._logits = np.array(start.T, np.float32, order="C")
        self._truth = self._truth_of(labels)
        self._differentiate()

    def step(self, leaves: Ints) -> Floats:
        """Fit the values (leaves, classes) of a tree that sends the rows to `leaves`, and add them."""
        gradient, hessian = (
            np.array([np.bincount(leaves, row, 2**DEPTH) for row in each]) for each in self._derivatives
        )
        # Nearly pure leaves would take huge steps, so steps are clipped.
        values = (self._unit * (RATE * gradient / (hessian + LEAF_RIDGE)).clip(-1.5, 1.5)).astype(np.float32)
        if len(values) == 1:
            values = np.concatenate([-values, values]) / 2
        self._logits += values.take(leaves, axis=1)
        self._differentiate()
        return np.asarray(values.T)

    def sketch(self, size: float, rng: np.random.Generator) -> tuple[Ints, Floats, Floats]:
        """Sample about `size` rows for choosing splits, and return their positions, gradients and Hessians.

        Rows with large gradients are favoured and then weighted down to match (importance sampling). With many classes,
        the gradients are projected onto a few random directions (Iosipoi and Vakhrushev 2022).
        """
        need = np.abs(self._derivatives[0]).sum(axis=0) + 1e-3
        chance = np.minimum(need * (size / need.sum()), 1)
        chance = np.minimum(chance * (size / chance.sum()), 1)
        sample = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
        gradient, hessian = (each.take(sample, axis=1) / chance[sample] for each in self._derivatives)
        if len(gradient) > DIRECTIONS:
            gradient = rng.standard_normal((DIRECTIONS, len(gradient)), np.float32) @ gradient
        return sample, gradient.astype(float), hessian.sum(axis=0, dtype=float)

    def _truth_of(self, labels: Ints) -> NDArray[Any]:
        return np.asarray(labels == np.arange(len(self._logits))[:, None])

    def _differentiate(self) -> None:
        chance = np.exp(self._logits - self._logits.max(axis=0))
        chance /= chance.sum(axis=0)
        free = slice(1 if len(chance) == 2 else 0, None)  # With two classes, one mirrors the other.
        self._derivatives = self._truth[free] - chance[free], chance[free] * (1 - chance[free])


def _choose_splits(
    features: Sequence[Feature], bins: Bins, gradient: Floats, hessian: Floats, noise: float, rng: np.random.Generator
) -> Tree:
    """Grow one tree. Each level takes the split of one feature's bins with the largest gain over all its nodes."""
    sizes = np.array([feature.size for feature in features])
    ends = np.cumsum(sizes)
    owner = np.repeat(np.arange(len(features)), sizes)
    unordered = np.repeat([not feature.ordered for feature in features], sizes)
    cells = bins + (ends - sizes)[:, None]  # The bins of all features are numbered side by side.
    stats = np.vstack([gradient, hessian])
    sums = _histogram(cells, stats, np.zeros(bins.shape[1], int), 1, ends[-1])  # (statistics, nodes, cells)
    node = np.zeros(bins.shape[1], int)
    tree = []
    for level in range(DEPTH):
        # Categories are sorted by their mean gradient relative to their nodes, so they can be split like numbers.
        total = sums[:, :, : ends[0]].sum(axis=2, keepdims=True)
        lead = level % len(gradient)
        away = (sums[lead] - sums[-1] * total[lead] / (total[-1] + RIDGE)).sum(axis=0) / (sums[-1].sum(axis=0) + RIDGE)
        order = np.lexsort((away * unordered, owner))
        # Subtracting the total restarts the running sum at each feature.
        left = sums.take(order, axis=2).cumsum(axis=2) - total * owner
        gain = sum(((side[:-1] ** 2).sum(axis=0) / (side[-1] + RIDGE)).sum(axis=0) for side in (left, total - left))
        cut = int(np.argmax(gain + rng.gumbel(0, noise, len(owner)) if noise else gain))
        feature = owner[cut]
        yes = np.zeros(ends[-1], bool)
        yes[order[cut + 1 :]] = True
        tree.append(TreeSplit(int(feature), yes[ends[feature] - sizes[feature] : ends[feature]]))
        if level < DEPTH - 1:  # Only the smaller side is counted; the other is the remainder.
            side = yes.take(cells[feature])
            fewer = np.flatnonzero(side if 2 * side.sum() < len(side) else ~side)
            part = _histogram(cells.take(fewer, axis=1), stats.take(fewer, axis=1), node[fewer], 2**level, ends[-1])
            sums = np.concatenate([sums - part, part], axis=1)
            node[fewer] += 2**level
    return tree


def _histogram(cells: Ints, stats: Floats, node: Ints, nodes: int, width: int) -> Floats:
    """The sum of each statistic over the rows in each node and bin."""
    places = (cells + node * width).ravel()
    sums = [np.bincount(places, np.tile(stat, len(cells)), nodes * width) for stat in stats]
    return np.array(sums, float).reshape(len(stats), nodes, width)
