"""Answers that are more than one option. Each has one written form, so it is stored, exported and typed as text."""

import json
import re
from ast import literal_eval
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from math import isfinite
from numbers import Real
from typing import Any

from solvi_engine.core.quotes import Quote, folded

NOT_STATED = "not stated"
NO_LABELS = "none"
TAG_MARKS = (";", "|", ",")  # that files put between tags; the first is ours
SEPARATORS = {"labels": "; ", "ranking": " > ", "range": " to ", "span": " […] "}
_LIST = re.compile(r"\s*\[\s*(?:['\"\d-][^\[\]{}()]{0,5000})?\]\s*")  # a flat one
LEAST_SHARED = 12  # characters by which the end of one quote must run into the start of another
FAR_LONGER = 10  # A quote of more than so many times the length of its label leaves the reader to find the clause.


def parts_of(kind: str, value: object) -> list[Any] | None:
    """The items of a written form or of a collection."""
    if kind == "labels":
        return None if isinstance(value, str) and not value.strip() else split_tags(value)
    if isinstance(value, str):
        mark = r"\bto\b|\.\.|–|(?<=\d)\s*-" if kind == "range" else re.escape(SEPARATORS[kind].strip())
        return [part.strip() for part in re.split(mark, value)]
    if isinstance(value, set | frozenset):
        return None
    return list(value) if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes) else [value]


def as_list(value: object) -> list[Any] | None:
    """The items of a collection, or of a text that is a list as JSON or Python writes it."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) and not isinstance(value, Mapping | bytes) else None
    for parse in (json.loads, literal_eval) if _LIST.fullmatch(value) else ():
        with suppress(ValueError, SyntaxError, TypeError):
            return list(parse(value.strip()))
    return None


def split_tags(value: object, mark: str = TAG_MARKS[0]) -> list[Any]:
    """The tags in a list, or in a text that has this `mark` between them."""
    if (items := as_list(value)) is None:
        items = [part.strip() for part in value.split(mark)] if isinstance(value, str) else [value]
    return [item for item in items if not isinstance(item, str) or item.strip().casefold() not in ("", NO_LABELS)]


@lru_cache(2**14, typed=True)
def tags_in(written: object) -> frozenset[str]:
    """The tags of an answer in its written form."""
    return frozenset(() if written in (None, NO_LABELS, NOT_STATED) else str(written).split(SEPARATORS["labels"]))


def write_labels(chosen: Sequence[object], options: Sequence[object]) -> str:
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
