"""What each column looked like among the examples, cut into bins.

The bins serve twice: a value in an odd bin (blank, unseen, far out) is not covered by the promise, and the drift
monitor watches how full each bin is.
"""

import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date
from itertools import accumulate
from operator import call
from typing import Any

import numpy as np
from msgspec import Struct

from solvi_engine.core.wording import listed, shown
from solvi_engine.tables.columns import Column, Value
from solvi_engine.tables.values import category_key, reader

BLANK, OUTSIDE, FIRST = 0, 1, 2  # the two odd bins; ordinary ones follow
OWN_BINS = 20  # categories with a bin of their own; rarer ones share one
MOST_CATEGORIES = 5_000  # they are stored with the version; a rarer one counts as never seen
USUAL_SHARE, USUAL_ROWS = 0.01, 5  # an odd bin this full among the calibration rows is covered after all


class Profile(Struct, omit_defaults=True):
    column: Column
    low: float = 0.0  # numbers and dates (as day numbers): the range seen, and how far beyond it is still covered
    high: float = 0.0
    floor: float = 0.0
    ceiling: float = 0.0
    edges: tuple[float, ...] = ()  # numbers: the top of each ordinary bin but the last
    known: tuple[str, ...] = ()  # categories, commonest first; for text, the scripts seen
    usual: tuple[int, ...] = ()  # odd bins that are covered

    @classmethod
    def of(cls, column: Column, values: Sequence[Value]) -> "Profile":
        present: list[Any] = [value for value in values if value is not None]
        if column.kind == "category":
            spellings: dict[str, str] = {}
            for name, _ in Counter(present).most_common(MOST_CATEGORIES):
                spellings.setdefault(category_key(name), name)
            return cls(column, known=tuple(spellings.values()))
        if column.kind == "text":
            scripts = Counter(filter(None, map(script_of, present)))
            least = min(USUAL_ROWS, USUAL_SHARE * len(present))
            return cls(column, known=tuple(name for name, count in scripts.most_common() if count >= least))
        if not present:
            return cls(column, floor=1.0)  # an empty range: every value is outside it
        numbers = np.array([day.toordinal() for day in present] if column.kind == "date" else present, float)
        low, high = float(numbers.min()), float(numbers.max())
        # A stray 999999 among the examples must not stretch what counts as near.
        start, end = (
            float(np.quantile(numbers, 0.001, method="lower")),
            float(np.quantile(numbers, 0.999, method="higher")),
        )
        if start == end:
            start, end = low, high
        if column.kind == "date":  # new cases are always later than the examples
            margin = max(end - start, 366)
            return cls(column, low, high, start - margin, end + margin)
        margin = (end - start) / 2
        floor = max(start - margin, 0.0) if low >= 0 else start - margin
        return cls(column, low, high, floor, end + margin, _edges(numbers))

    @property
    def size(self) -> int:
        if self.column.kind == "category":
            return FIRST + min(len(self.known), OWN_BINS + 1)
        return FIRST + len(self.edges) + 1

    def reader(self) -> Callable[[object], Value]:
        """Reads a cell, and spells a known category as the examples did."""
        read = reader(self.column)
        if self.column.kind != "category":
            return read
        exact = {name: name for name in self.known}
        loose = {category_key(name): name for name in self.known}

        def category(value: object) -> Value:
            if type(value) is str and value in exact:
                return value
            name = read(value)
            return None if name is None else loose.get(category_key(str(name)), name)

        return category

    def placer(self, offset: int) -> Callable[[Any], int]:
        """Gives the bin of a value that was read, counting from `offset`."""
        blank, outside, first = offset + BLANK, offset + OUTSIDE, offset + FIRST
        floor, ceiling, edges = self.floor, self.ceiling, self.edges
        if self.column.kind == "number":
            return lambda v: blank if v is None else first + bisect_left(edges, v) if floor <= v <= ceiling else outside
        if self.column.kind == "date":
            return lambda v: blank if v is None else first if floor <= v.toordinal() <= ceiling else outside
        if self.column.kind == "text":
            scripts = {None: blank, "": first} | dict.fromkeys(self.known, first)
            return lambda v: blank if v is None else scripts.get(script_of(v), outside)
        bins = {None: blank} | {name: first + min(rank, OWN_BINS) for rank, name in enumerate(self.known)}
        return lambda v: bins.get(v, outside)

    def watched(self) -> list[tuple[int, int, float]]:
        """The ranges of bins that the monitor watches, each with a rise in share that never counts as a change."""
        if self.column.kind == "date":
            return [(BLANK, OUTSIDE, 0.05)]
        if self.column.kind != "number":
            return [(bin, bin + 1, 0.05) for bin in range(self.size)]
        cuts = range(FIRST + 1, self.size)
        ranges = {(bin, bin + 1) for bin in range(OUTSIDE, self.size)}
        ranges |= {(FIRST, cut) for cut in cuts} | {(cut, self.size) for cut in cuts}
        return [(BLANK, OUTSIDE, 0.05), *((start, end, 0.01) for start, end in sorted(ranges))]

    def bin_names(self) -> list[str]:
        kind = self.column.kind
        if kind == "category":
            rest = ["rarer ones"] if len(self.known) > OWN_BINS else []
            return ["blank", "never seen", *self.known[:OWN_BINS], *rest]
        if kind == "text":
            return ["empty", "another script", "ordinary"]
        tops = [self.said(edge) for edge in self.edges]
        return [
            "blank",
            "far out of range",
            *(f"up to {top}" for top in tops),
            f"above {tops[-1]}" if tops else "in range",
        ]

    def oddity(self, value: Value, bin: int) -> str:
        """Why this value is not covered."""
        name, kind = self.column.name, self.column.kind
        if bin == BLANK:
            return f"“{name}” is {'empty' if kind == 'text' else 'blank'}, which was not usual among the examples."
        if kind == "category":
            return f"“{name}” is {shown(value)}, which no example had."
        if kind == "text":
            return f"“{name}” is in {str(script_of(str(value))).title()} script, unlike the examples."
        if self.floor > self.ceiling:
            return f"“{name}” is {shown(value)}; the examples left it blank."
        return (
            f"“{name}” is {shown(value)}, far outside the examples ({self.said(self.low)} to {self.said(self.high)})."
        )

    def not_covered(self) -> str | None:
        """The line of the report that says which values of this column go to a person."""
        kind, odd = self.column.kind, []
        if OUTSIDE not in self.usual:
            if kind == "category":
                odd.append(f"values other than {listed(self.known, 6)}" if self.known else "any value")
            elif kind == "text":
                odd.append(
                    f"scripts other than {listed(name.title() for name in self.known)}" if self.known else "any words"
                )
            elif self.floor > self.ceiling:
                odd.append("any value")
            else:
                seen = f"seen: {self.said(self.low)} to {self.said(self.high)}"
                below, above = ("before", "after") if kind == "date" else ("below", "above")
                odd.append(f"values {below} {self.said(self.floor)} or {above} {self.said(self.ceiling)} ({seen})")
        if BLANK not in self.usual:
            odd.append("empty text" if kind == "text" else "blanks")
        return f"{self.column.name}: {'; '.join(odd)}." if odd else None

    def said(self, number: float) -> str:
        if self.column.kind == "date":
            return str(date.fromordinal(int(min(max(number, 1), date.max.toordinal()))))
        return f"{number:,.0f}" if 1_000 <= abs(number) < 1e15 else f"{number:.4g}"


class Binner:
    """Numbers the bins of several profiles one after another."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        *starts, self.size = accumulate((profile.size for profile in profiles), initial=0)
        self.columns = list(zip(profiles, starts, strict=True))  # each profile with the number of its first bin
        self._placers = [profile.placer(start) for profile, start in self.columns]
        self._uncovered = {start + odd for p, start in self.columns for odd in (BLANK, OUTSIDE) if odd not in p.usual}

    def bins(self, row: Sequence[Value]) -> tuple[int, ...]:
        return tuple(map(call, self._placers, row))

    def oddities(self, row: Sequence[Value], bins: tuple[int, ...]) -> str | None:
        """Why the promise does not cover this row, if it does not."""
        if self._uncovered.isdisjoint(bins):
            return None
        cells = zip(self.columns, row, bins, strict=True)
        return " ".join(
            [p.oddity(value, bin - start) for (p, start), value, bin in cells if bin in self._uncovered][:3]
        )


def script_of(text: str) -> str | None:
    """The script of most of the text's letters: "" where there are only digits, None where there are neither."""
    start = text.lstrip()[:200]
    if start.isascii() and start.lower() != start.upper():
        return "LATIN"
    scripts = Counter(unicodedata.name(letter, "?").partition(" ")[0] for letter in start if letter.isalpha())
    if scripts:
        return scripts.most_common(1)[0][0]
    return "" if any(map(str.isalnum, text)) else None


def _edges(numbers: np.ndarray[Any, np.dtype[np.float64]]) -> tuple[float, ...]:
    """Deciles and both tails. Where one value fills much of the column, such as 0, the others are cut up too."""
    edges = set(np.quantile(numbers, [0.01, *np.arange(0.1, 0.95, 0.1), 0.99], method="lower").tolist())
    values, counts = np.unique(numbers, return_counts=True)
    rest = numbers[numbers != values[counts.argmax()]]
    if len(rest) and counts.max() > 0.3 * len(numbers):
        edges |= set(np.quantile(rest, [0.02, 0.25, 0.5, 0.75, 0.98], method="lower").tolist())
        edges.add(float(values[counts.argmax()]))
    return tuple(sorted(edges))


def categories_of(profiles: Sequence[Profile]) -> list[tuple[int, str]]:
    """The common values of the category columns, each with its column's place."""
    categories = ((at, each) for at, each in enumerate(profiles) if each.column.kind == "category")
    return [(at, name) for at, each in categories for name in each.known[:OWN_BINS]]
