"""The table model: boosted trees over binned columns, fitted once and then applied by table look-up."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads.arrays import Floats, Ints, assign_folds
from solvi_engine.heads.bins import Feature
from solvi_engine.heads.boosting import Bins, Descent, Tree, grow, leaves_of
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Value

FOLDS = 5  # The usual number for cross-validation: each model trains on 80% of the rows.
MOST_HELD = 30_000  # About this many held-out rows are enough to stop on, so a larger table gets smaller folds.
MOST_CELLS = 10_000_000  # Rows times classes. A larger table is sampled, which bounds time and memory.


@dataclass(frozen=True)
class Forest:
    """Oblivious trees as look-up tables. A row's leaf in each tree is the bitwise OR of the `bits` of its bins."""

    features: list[Feature]
    asked: Ints  # (trees, depth): the feature of each split
    bits: NDArray[np.uint8]  # (the bins of all features, trees): what the bin adds to the number of the leaf
    values: NDArray[np.float32]  # (trees, leaves, classes)
    sizes: NDArray[np.float32]  # (trees, leaves): the number of fit rows in each leaf

    def leaves(self, rows: Sequence[Sequence[Value]]) -> Ints:
        """The leaf that each row reaches in each tree, as (rows, trees). Leaves are numbered across all trees."""
        cells = np.array([to_bin(row[column]) for row in rows for column, to_bin in self._binners], np.intp)
        bits = self.bits.take(cells.reshape(len(rows), len(self.features)), axis=0)
        leaves: Ints = np.bitwise_or.reduce(bits, axis=1) + self._first_leaves
        return leaves

    def logits(self, rows: Sequence[Sequence[Value]]) -> Floats:
        return self._ones @ self._leaf_values.take(self.leaves(rows), axis=0)

    def weights(self, rows: Sequence[Sequence[Value]], answers: Ints, columns: int) -> Floats:
        """How far the splits on each column moved the logit of each row's answer, as (rows, columns).

        Each split on a row's path is credited with the change in the node's mean value, which is known as Saabas's
        method.
        """
        leaves, weights = self.leaves(rows), np.zeros((len(rows), columns))
        column_of = np.array([feature.column for feature in self.features], int)[self.asked].reshape(-1, 1)
        to_columns = (column_of == np.arange(columns)).astype(np.float32)
        for answer in np.unique(answers):
            chosen = answers == answer
            moves = self._moves(int(answer)).take(leaves[chosen], axis=0)
            # Row by row, because one large product would wake BLAS threads, which cost more than they save.
            weights[chosen] = (moves.reshape(len(moves), 1, -1) @ to_columns)[:, 0]
        return weights

    def to_data(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in ("asked", "bits", "sizes")}
        return arrays | {"values": self.values.astype(np.float16), "features": [asdict(f) for f in self.features]}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        features = [Feature(**feature) for feature in data["features"]]
        return cls(features, data["asked"], data["bits"], data["values"].astype(np.float32), data["sizes"])

    def _moves(self, answer: int) -> Floats:
        """The change in the node's mean value at each split on the way to each leaf, as (all leaves, depth)."""
        if answer not in self._known_moves:
            trees, leaves, _ = self.values.shape
            value, size = self.values[:, :, answer] - self.values.mean(axis=2), self.sizes + 1e-3
            means = []
            for level in range(self.asked.shape[1] + 1):
                nodes = (trees, 2**level, leaves >> level)
                mean = (value * size).reshape(nodes).sum(axis=2) / size.reshape(nodes).sum(axis=2)
                means.append(mean.repeat(nodes[2], axis=1).ravel())
            self._known_moves[answer] = np.diff(np.column_stack(means))
        return self._known_moves[answer]

    @cached_property
    def _known_moves(self) -> dict[int, Floats]:
        return {}

    @cached_property
    def _binners(self) -> list[tuple[int, Any]]:
        firsts = _first_bins(self.features)[:-1].tolist()
        return [(feature.column, feature.binner(first)) for feature, first in zip(self.features, firsts, strict=True)]

    @cached_property
    def _first_leaves(self) -> Ints:
        return np.arange(0, self.sizes.size, self.sizes.shape[1])

    @cached_property
    def _leaf_values(self) -> Floats:
        return np.asarray(self.values.reshape(-1, self.values.shape[2]))

    @cached_property
    def _ones(self) -> Floats:
        return np.ones(len(self.values), np.float32)


def fit_forest(
    features: list[Feature],
    bins: Bins,
    labels: Ints,
    start: Floats,
    units: Ints,
    rng: np.random.Generator,
    progress: Progress,
    objective: type[Descent] = Descent,
) -> tuple[Forest | None, Ints, Floats]:
    """Fit trees that improve on the logits `start`.

    Returns the forest, or None if no tree helps; the positions of the held-out rows; and their out-of-fold logits.
    """
    if len(labels) > (most := MOST_CELLS // start.shape[1]):
        some = np.sort(rng.choice(len(labels), most, replace=False))
        sample = bins[:, some], labels[some], start[some], units[some]
        forest, held, logits = fit_forest(features, *sample, rng, progress, objective)
        return forest, some[held], logits
    count = max(FOLDS, len(labels) // MOST_HELD)
    folds = assign_folds(units, count, rng)
    rounds = [
        fold
        for fold in range(count if len(labels) < objective.few_rows else 1)
        if 0 < (folds == fold).sum() < len(folds)
    ]
    if not features or not rounds:
        return None, np.arange(len(labels)), start

    trees: list[Tree] = []
    values, sizes, held_logits = [], [], []
    for fold in rounds:
        report = part_of(progress, fold / len(rounds), (fold + 1) / len(rounds))
        grown, logits = grow(features, bins, labels, start, folds == fold, objective, rng, report)
        held_logits.append(logits)
        descent = objective(start, labels)  # The splits stay, and the leaf values are fitted again on all rows.
        for tree in grown:
            leaves = leaves_of(tree, bins)
            values.append(descent.step(leaves) / len(rounds))
            sizes.append(np.bincount(leaves, minlength=len(values[-1])))
        trees += grown
    held = np.concatenate([np.flatnonzero(folds == fold) for fold in rounds])
    if not trees:
        return None, held, start[held]

    first = _first_bins(features)
    bits = np.zeros((first[-1], len(trees)), np.uint8)
    for number, tree in enumerate(trees):
        for bit, split in enumerate(reversed(tree)):
            bits[first[split.feature] + np.flatnonzero(split.yes), number] |= 1 << bit
    asked = np.array([[split.feature for split in tree] for tree in trees])
    # Rounded as in storage, so a loaded forest scores the same.
    rounded = np.array(values, np.float16).astype(np.float32)
    return Forest(features, asked, bits, rounded, np.array(sizes, np.float32)), held, np.concatenate(held_logits)


def _first_bins(features: Sequence[Feature]) -> Ints:
    return np.cumsum([0] + [feature.size for feature in features])
