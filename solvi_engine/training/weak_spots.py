"""Searches the groups of one and of two columns for those in which a limit of the promise does not hold.

Each group has an exact binomial test against each limit. The tests share `DOUBT` (Bonferroni), single columns one half
and pairs the other. So with probability 95%, no group that is named keeps its limit, however many were tried. All that
follows the tests only leaves findings out.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec import Struct, structs

from solvi_engine.promise.bounds import lower_bound
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.shares import Share
from solvi_engine.tables.grouping import LEAST_CASES
from solvi_engine.training.calibration import Floats, Ints, Mask
from solvi_engine.training.groups import Measured

DOUBT = 0.05
MOST_PAIRED = 24  # columns, so that a wide table is searched in about a second
MOST_NAMED, MOST_LOOKED_AT = 4, 100  # for each limit


class WeakSpot(Struct, frozen=True):
    where: dict[str, str]  # by column: the group
    limit: Limit
    share: Share  # what the limit is about, in this group
    elsewhere: Share | None
    segment: str | None  # the column for `segments`, if the group is one value of one column


class WeakSpots(Struct, frozen=True):
    found: tuple[WeakSpot, ...] = ()  # for each limit, the surest first
    tried: int = 0  # groups, counted for each limit
    examples: int = 0


class _Tested(NamedTuple):
    """The groups of one or two columns, against one limit."""

    columns: tuple[str, ...]
    codes: Ints
    chances: Floats  # the p-values


def weak_spots(measured: Measured, columns: Sequence[str], limits: Sequence[Limit]) -> WeakSpots:
    names = [name for name in columns if len(measured.grouping(name).names) > 1]
    limits = list(dict.fromkeys(structs.replace(each, column=None, value="", proved=True) for each in limits))
    found, tried = list[WeakSpot](), 0
    for limit in limits:
        (among, wrong), spots = measured.subject_to(limit), list[tuple[WeakSpot, Mask]]()
        for sets in (combinations(names, 1), combinations(names[:MOST_PAIRED], 2)):
            tests = list(_tested(measured, among, wrong, limit.level, list(sets)))
            count = sum(len(each.codes) for each in tests)
            doubt, tried = DOUBT / 2 / len(limits) / max(count, 1), tried + count
            passed = sorted(
                (each.chances[at], each.columns, each.codes[at])
                for each in tests
                for at in np.flatnonzero(each.chances <= doubt)
            )
            for _, some, code in passed[:MOST_LOOKED_AT]:
                rows = among & (_codes(measured, some) == code)
                if len(spots) < MOST_NAMED and _is_news(measured, rows, among, wrong, limit.level, spots, doubt):
                    share, elsewhere = measured.share(wrong, rows), measured.share(wrong, among & ~rows)
                    assert share
                    where = {name: _group_at(measured, name, int(rows.argmax())) for name in some}
                    whole = len(some) == 1 and not measured.grouping(some[0]).banded
                    spots.append((WeakSpot(where, limit, share, elsewhere, some[0] if whole else None), rows))
        found += [spot for spot, _ in spots]
    return WeakSpots(tuple(found), tried, len(measured.labels))


def _codes(measured: Measured, columns: Sequence[str]) -> Ints:
    each = [measured.grouping(name) for name in columns]
    return np.asarray(np.ravel_multi_index([one.codes for one in each], [len(one.names) for one in each]))


def _group_at(measured: Measured, column: str, row: int) -> str:
    names, codes, _ = measured.grouping(column)
    return names[int(codes[row])]


def _tested(
    measured: Measured, among: Mask, wrong: Mask, level: float, sets: Sequence[tuple[str, ...]]
) -> Iterator[_Tested]:
    from scipy.special import betainc

    _, unit, sizes = np.unique(measured.units[among], return_inverse=True, return_counts=True)
    wrong, repeats = wrong[among], sizes[unit]
    for columns in sets:
        codes = _codes(measured, columns)[among]
        kept = np.flatnonzero((counts := np.bincount(codes)) >= LEAST_CASES)
        count, hits, squares = counts[kept], np.bincount(codes, wrong)[kept], np.bincount(codes, repeats)[kept]
        worth = count / squares
        yield _Tested(columns, kept, np.where(hits > 0, betainc(hits * worth, (count - hits) * worth + 1, level), 1))


def _is_news(
    measured: Measured,
    rows: Mask,
    among: Mask,
    wrong: Mask,
    level: float,
    named: Sequence[tuple[WeakSpot, Mask]],
    doubt: float,
) -> bool:
    """Whether it stands out from the other cases apart from the `named` groups, or is clearly worse than those."""
    fresh = np.logical_and.reduce([among, *(~theirs for _, theirs in named)])
    own, others = measured.share(wrong, rows & fresh), measured.share(wrong, fresh & ~rows)
    if own and others and own.low > max(level, others.estimate or 0):
        return True
    worst = max((spot.share.estimate or 0 for spot, _ in named), default=1.0)
    return bool(lower_bound((wrong & rows).sum(), rows.sum(), doubt) > worst)
