"""Splits the examples into a training set, a calibration set and a test set.

Repeats of one case (the same id, text or group) form a *unit*, which stays on one side and counts as one example.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solvi_engine.tables.columns import Column, Value
from solvi_engine.tasks.task import FEW_UNITS

Ints = NDArray[np.intp]

COMMON_SHARE = 0.02  # a value on more of the rows than this (and on more than COMMON_ROWS) names a kind, not a case
COMMON_ROWS = 10
CHAIN_SHARE = 0.25  # a column is not followed if that would chain this share of the rows into one unit
MOST_CALIBRATION = 50_000  # more hardly sharpens a threshold, and the model can use the rows
MOST_TEST = 20_000  # enough to measure a share to within a point


@dataclass(frozen=True, slots=True)
class Split:
    fit: Ints
    calibration: Ints
    test: Ints
    units: Ints  # one number a row; repeats share it
    notes: list[str] = field(default_factory=list)  # equal values that were not taken for repeats


def split(
    columns: Sequence[Column],
    rows: Sequence[tuple[Value, ...]],
    labels: ArrayLike,
    *,
    groups: Sequence[Hashable] | None = None,
    times: Sequence[Any] | None = None,
    ids: Sequence[Sequence[Hashable]] | None = None,
    seed: int,
    least_share: float | None = 0.0,
    few: int = FEW_UNITS,
) -> Split:
    """Assign whole units at random, or by the time of their newest row: oldest to fit, newest to test.

    `least_share` of them calibrate. None is for a build with a slow path, whose calibration set is taken from the rest.
    Where there are `few`, there is no test set.
    """
    units, notes = _find_units(columns, rows, groups, ids or [])
    count = int(units.max(initial=-1)) + 1
    order = np.random.default_rng(seed).permutation(count)
    if times is not None:
        rank = {time: place for place, time in enumerate(sorted({time for time in times if time is not None}))}
        newest = np.full(count, -1)
        np.maximum.at(newest, units, [rank.get(time, -1) for time in times])
        order = order[np.argsort(newest[order], kind="stable")]
    data_hungry = any(column.kind == "text" for column in columns) or len(np.unique(labels)) > 10
    calibration, test = _sizes(count, data_hungry, least_share, times is not None, few)
    side = np.empty(count, int)
    side[order] = np.repeat([0, 1, 2], [count - calibration - test, calibration, test])
    fit_rows, calibration_rows, test_rows = (np.flatnonzero(side[units] == part) for part in range(3))
    return Split(fit_rows, calibration_rows, test_rows, units, notes)


def _sizes(units: int, data_hungry: bool, least_share: float | None, by_time: bool, few: int) -> tuple[int, int]:
    """Units to calibrate and to test on. Heads for text or many classes keep gaining from more rows; for the others, a
    sharper threshold is worth more. Where rows are short, none is spent on a test set too small to measure anything."""
    scale = np.log10(max(units, 1))
    calibration: float = np.interp(scale, [2, 3, 3.7], [0.5, 0.3, 0.2] if data_hungry else [0.5, 0.35, 0.33])
    test: float = np.interp(scale, [3, 4], [0.1, 0.06])
    if least_share is not None:
        if not data_hungry:
            calibration = np.interp(scale, [3.1, 3.7], [0.5, 0.33])
        if (units < few or least_share > 0.5) and not by_time:  # the newest rows show whether it lasts
            calibration, test = calibration + test, 0.0
        calibration = max(calibration, least_share)
    tested = max(round(units * test), int(units > 2 and test > 0))
    return min(int(units * calibration), MOST_CALIBRATION), min(tested, MOST_TEST)


def _find_units(
    columns: Sequence[Column],
    rows: Sequence[tuple[Value, ...]],
    groups: Sequence[Hashable] | None,
    ids: Sequence[Sequence[Hashable]],
) -> tuple[Ints, list[str]]:
    texts = {c.name: [_plain(row[place]) for row in rows] for place, c in enumerate(columns) if c.kind == "text"}
    units = np.arange(len(rows))
    if groups is not None:
        units = _join(units, _first_rows(groups))
    keys: dict[str, Sequence[Hashable]] = {f"id column {number}": values for number, values in enumerate(ids, 1)}
    if texts and len(texts) == len(columns):  # there is nothing but text, so an equal row is a repeat however common
        units = _join(units, _first_rows(row if any(row) else None for row in zip(*texts.values(), strict=True)))
    if len(columns) > 1:
        keys |= {f"the column {name!r}": values for name, values in texts.items()}

    notes = []
    for name, values in keys.items():
        first = _first_rows(values)
        common = np.bincount(first)[first] > max(COMMON_ROWS, COMMON_SHARE * len(rows))
        joined = _join(units, np.where(common, np.arange(len(rows)), first))
        if _largest(joined) > max(CHAIN_SHARE * len(rows), 2 * _largest(units), COMMON_ROWS):
            notes.append(f"Equal values in {name} were not taken for repeats: they would link too many of the rows.")
            continue
        units = joined
        if common.any():
            notes.append(f"Very common values in {name} ({common.sum():,} rows) were not taken for repeats.")
    return units, notes


def _plain(text: Value) -> str:
    return "" if text is None else "".join(str(text).casefold().split())


def _largest(units: Ints) -> int:
    return int(np.bincount(units).max(initial=0))


def _first_rows(values: Iterable[Hashable]) -> Ints:
    """For each row, the first row with its value. A blank repeats nothing."""
    first: dict[Hashable, int] = {}
    return np.array([row if v is None or v == "" else first.setdefault(v, row) for row, v in enumerate(values)], int)


def _join(units: Ints, partners: Ints) -> Ints:
    """The units, numbered from 0, once each row's unit is merged with that of its partner row."""
    if np.array_equal(units, units[partners]):
        return units
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(units), bool), (units, units[partners])), shape=(units.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][units].astype(np.intp)
