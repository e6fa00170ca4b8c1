"""Answers that are more than one option. Each has one written form, so it is stored, exported and typed as text."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from numbers import Real
from typing import Any

from solvi_engine.core.quotes import Quote, folded

NOT_STATED = "not stated"
NO_LABELS = "none"
SEPARATORS = {"labels": "; ", "ranking": " > ", "range": " to ", "span": " […] "}
LEAST_SHARED = 12  # characters by which the end of one quote must run into the start of another
FAR_LONGER = 10  # A quote of more than so many times the length of its label leaves the reader to find the clause.


def parts_of(kind: str, value: object) -> list[Any] | None:
    """The items of a written form or of a collection."""
    if isinstance(value, str):
        if kind == "labels" and value.strip().casefold() == NO_LABELS:
            return []
        mark = r"\bto\b|\.\.|–|(?<=\d)\s*-" if kind == "range" else re.escape(SEPARATORS[kind].strip())
        return [part.strip() for part in re.split(mark, value)]
    if isinstance(value, set | frozenset):
        return list(value) if kind == "labels" else None
    return list(value) if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes) else [value]


def write_labels(chosen: Sequence[object], options: Sequence[object]) -> str | None:
    return SEPARATORS["labels"].join(str(option) for option in options if option in chosen) or NO_LABELS


def write_ranking(order: Sequence[object], options: Sequence[object]) -> str | None:
    return SEPARATORS["ranking"].join(map(str, order)) if len(order) == len(set(order)) == len(options) else None


def write_range(ends: Sequence[Any], limits: Sequence[Any]) -> str | None:
    if not 1 <= len(ends) <= 2 or any(isinstance(end, bool) for end in ends):
        return None
    try:
        low, high = float(ends[0]), float(ends[-1])
    except (TypeError, ValueError, OverflowError):
        return None
    least, most = limits or (low, high)
    if not (isfinite(low) and isfinite(high) and least <= low <= high <= most):
        return None
    return SEPARATORS["range"].join(repr(end + 0.0).removesuffix(".0") for end in (low, high))


def write_span(quotes: Sequence[object]) -> str | None:
    texts = [quote.text if isinstance(quote, Quote) else quote for quote in quotes]
    if not all(isinstance(text, str) and text.strip() for text in texts):
        return None
    return SEPARATORS["span"].join(str(text).strip() for text in texts) or NOT_STATED


def write_text(value: object) -> str | None:
    if isinstance(value, str | Real):
        return str(value).strip() or None
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: object) -> object:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)


def is_about(length: int, labelled: int) -> bool:
    """Whether a quote of this `length` is short enough for the labelled text that it overlaps."""
    return length <= FAR_LONGER * labelled


def run_together(first: str, second: str) -> bool:
    """Whether two quotes of one document overlap, as far as their words tell."""
    first, second = folded(first), folded(second)
    if first in second or second in first:
        return True
    return any(
        after.startswith(before[found.start() :])
        for before, after in ((first, second), (second, first))
        for found in re.finditer(f"(?={re.escape(after[:LEAST_SHARED])})", before)
    )
