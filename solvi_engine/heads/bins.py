"""Turns numbers, categories and dates into small whole numbers (bins), which are all that the trees see."""

import math
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints
from solvi_engine.tables.columns import Kind, Value

FEW_VALUES = 128  # Up to this many distinct numbers, each gets a bin of its own, so no limit is blurred.
MOST_STEPS = 96  # With at most 128 quantile cuts, this keeps a column below 256 bins, which bounds the search.
LABEL_GROUPS = 8  # Classes are merged into this many groups when looking for steps, to keep the count table small.
RARE = 3  # A category with fewer rows says too little, so it shares bin 0 with the unseen ones.
FEW_CATEGORIES = 64  # At most this many categories get a bin of their own, because more would invite overfitting.


def _instant(value: date) -> float:
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


DATE_PARTS: dict[str, Callable[[Any], float]] = {
    "instant": _instant,
    "month": lambda value: value.month,
    "day": lambda value: value.day,
    "weekday": lambda value: value.weekday(),
    "hour": lambda value: getattr(value, "hour", 0),
}


@dataclass(frozen=True, slots=True)
class Feature:
    """One way to put a column's values into bins. Numbers and dates use `edges`, and categories use `categories`."""

    column: int
    size: int
    ordered: bool  # Whether neighbouring bins hold neighbouring values.
    default: int = 0  # The bin of a blank number or an unseen category.
    edges: list[float] | None = None
    date_part: str | None = None
    categories: dict[str, int] | None = None  # A blank is stored as "".

    def binner(self, offset: int = 0) -> Callable[[Any], int]:
        """A function from a value to its bin plus `offset`. It runs for every cell, so it is kept minimal."""
        default, edges, first = self.default + offset, self.edges, offset + 1
        if edges is None:
            known: dict[str | None, int] = {name or None: offset + at for name, at in (self.categories or {}).items()}
            find = known.get
            return lambda value: find(value, default)
        if self.date_part:
            part = DATE_PARTS[self.date_part]
            return lambda value: default if value is None else first + bisect_left(edges, part(value))
        return lambda value: default if value is None or value != value else first + bisect_left(edges, value)


def fit_features(
    column: int, kind: Kind, values: Sequence[Value], labels: Ints, folds: Ints
) -> list[tuple[Feature, Ints]]:
    """The features of one column, each with the bins of the fit rows. A constant column has none."""
    if kind == "category":
        found = _category_features(column, values, labels, folds)
    elif kind == "date":
        found = [
            number_feature(column, np.array([np.nan if v is None else part(v) for v in values], float), labels, name)
            for name, part in DATE_PARTS.items()
        ]
    else:
        found = [number_feature(column, _floats(values), labels)]
    return [(feature, bins.astype(np.uint16)) for feature, bins in found if bins.min() < bins.max()]


def number_feature(column: int, values: Floats, labels: Ints, date_part: str | None = None) -> tuple[Feature, Ints]:
    """Bin a numeric column. Bin 0 holds the blanks; if no fit row is blank, a blank counts as the median.

    A column with many values gets only a few quantile cuts, which gives the trees few chances to fit noise. Further
    cuts go where the labels change.
    """
    blank, finite = np.isnan(values), np.isfinite(values)
    distinct, place, counts = np.unique(values[finite], return_inverse=True, return_counts=True)
    cuts = np.arange(len(distinct) - 1)
    if len(distinct) > FEW_VALUES:
        even = min(max(len(values) // 1_500, 16), 128)  # One cut for 1,500 rows was chosen on development data.
        # Counts are capped, or one very common value, such as 0, would take all the cuts.
        mass = np.cumsum(np.minimum(counts, counts.sum() / even))
        cuts = np.searchsorted(mass, np.linspace(0, mass[-1], even + 1)[1:-1]).clip(max=cuts[-1])
        cuts = np.union1d(cuts, _label_steps(place, labels[finite]))
    edges = distinct[cuts] / 2 + distinct[cuts + 1] / 2
    bins = np.where(blank, 0, 1 + np.searchsorted(edges, values))
    default = 0 if blank.any() else int(np.median(bins))
    return Feature(column, len(edges) + 2, True, default, edges.tolist(), date_part), bins


def _label_steps(place: Ints, labels: Ints) -> Ints:
    """The places among the sorted values where the mix of labels clearly changes, as at a limit on an amount.

    This is supervised discretisation: each stretch is split at its largest chi-square statistic (Miller and Siegmund
    1982) while that is large. The bar is set high, on development data, because the best of many places is taken.
    """
    groups = min(int(labels.max()) + 1, LABEL_GROUPS)
    table = np.bincount(place * groups + labels % groups, minlength=(place.max() + 1) * groups).reshape(-1, groups)
    stretches, steps = deque([(0, len(table))]), list[int]()
    while stretches and len(steps) < MOST_STEPS:
        start, stop = stretches.popleft()
        if stop - start < 2:
            continue
        below = table[start:stop].cumsum(axis=0)
        total, rows = below[-1], below.sum(axis=1)
        part = rows[:-1] / rows[-1]
        chi_square = (below[:-1] - part[:, None] * total) ** 2 @ (1 / (total + 1)) / (part * (1 - part))
        if chi_square.max() > 14 + 2 * groups:
            steps.append(start + int(chi_square.argmax()))
            stretches += [(start, steps[-1] + 1), (steps[-1] + 1, stop)]
    return np.array(steps, int)


def _floats(values: Sequence[Any]) -> Floats:
    try:
        return np.array(values, float)
    except OverflowError:  # A whole number is too large for a float.
        return np.array([v if v is None or abs(v) < 1e308 else math.inf * (1 if v > 0 else -1) for v in values], float)


def _category_features(column: int, values: Sequence[Value], labels: Ints, folds: Ints) -> list[tuple[Feature, Ints]]:
    """A bin for each common category, and for a column with many categories also two target encodings."""
    counts = Counter(values).most_common()
    names = ["" if value is None else str(value) for value, _ in counts]
    code_of = {value: code for code, (value, _) in enumerate(counts)}
    codes = np.fromiter(map(code_of.__getitem__, values), np.intp, len(values))
    own = min(sum(count >= RARE for _, count in counts), FEW_CATEGORIES)
    common = Feature(column, own + 1, False, categories={name: code + 1 for code, name in enumerate(names[:own])})
    found = [(common, np.where(codes < own, codes + 1, 0))]
    if len(names) <= FEW_CATEGORIES:
        return found

    # Target encoding (Micci-Barreca 2001) describes a category by its labels. Fit rows are encoded out of fold,
    # because a row's own label would make every rare category look decisive.
    usual, strength = _usual_labels(codes, labels, len(names))
    row_usual, row_strength = np.zeros(len(codes), int), np.zeros(len(codes), int)
    for fold in np.unique(folds):
        inside = folds == fold
        fold_usual, fold_strength = _usual_labels(codes[~inside], labels[~inside], len(names))
        row_usual[inside], row_strength[inside] = fold_usual[codes[inside]], fold_strength[codes[inside]]
    for ordered, table, bins in ((False, usual, row_usual), (True, strength, row_strength)):
        size = int(max(table.max(), bins.max())) + 1
        found.append((Feature(column, size, ordered, categories=dict(zip(names, table.tolist(), strict=True))), bins))
    return found


def _usual_labels(codes: Ints, labels: Ints, categories: int) -> tuple[Ints, Ints]:
    """For each category, its commonest label plus 1, and that label's smoothed share on a scale of 0 to 32.

    Both are 0 for a category without rows.
    """
    classes = int(labels.max(initial=0)) + 1
    pairs, counts = np.unique(codes * classes + labels, return_counts=True)
    best = np.zeros(categories, int)
    np.maximum.at(best, pairs // classes, counts * (classes + 1) + pairs % classes + 1)
    top, usual = np.divmod(best, classes + 1)
    return usual, np.ceil(32 * top / (np.bincount(codes, minlength=categories) + 2)).astype(int)
