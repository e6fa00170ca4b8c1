"""Things about the examples that a person should know before trusting the figures."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.questions import Option
from solvi_engine.tables.columns import Column, Value

SAMPLE = 6_000
LEAST_ROWS = 30
_ENGLISH = frozenset("the and to of is my i you for it that with have not on this can what how are was please".split())  # noqa: SIM905


def giveaways(
    columns: Sequence[Column], values: Sequence[Sequence[Value]], labels: NDArray[np.int64], options: Sequence[Option]
) -> dict[str, float]:
    """The columns that alone tell the label almost always, each with the share of rows where it does."""
    rows = np.random.default_rng(0).permutation(len(labels))[:SAMPLE]
    labels = labels[rows]
    guessing = 1 - np.bincount(labels).max() / len(labels)
    found = {}
    for column, cells in zip(columns, values, strict=True) if len(rows) >= LEAST_ROWS else ():
        sample = [cells[row] for row in rows.tolist()]
        if column.kind == "text":
            right = _spells_out(sample, [str(options[label]) for label in labels])
        else:
            right = _tells(column, sample, labels)
        if 1 - right <= min(0.05, 0.15 * guessing):
            found[column.name] = round(right, 3)
    return found


def _tells(column: Column, cells: list[Any], labels: NDArray[np.int64]) -> float:
    """How often the label of the closest value among half of the rows is right for the other half."""
    half = len(cells) // 2
    if column.kind == "category":
        codes = np.unique([str(cell) for cell in cells], return_inverse=True)[1]
    else:
        numbers = [cell.toordinal() if column.kind == "date" and cell else cell for cell in cells]
        ranks = np.unique(np.array(numbers, float), return_inverse=True)[1]  # blanks rank last
        codes = np.searchsorted(np.unique(ranks[:half]), ranks).clip(max=len(np.unique(ranks[:half])) - 1)
    votes = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(votes, (codes[:half], labels[:half]), 1)
    return float(np.mean(votes.argmax(axis=1)[codes[half:]] == labels[half:]))


def _spells_out(texts: list[Value], labels: list[str]) -> float:
    pairs = zip(texts, labels, strict=True)
    return float(np.mean([len(label) > 2 and label.casefold() in str(text).casefold() for text, label in pairs]))


def language_of(name: str, texts: Sequence[Value]) -> str:
    sample = [re.findall(r"\w+", str(text)[:500].lower()) for text in texts[:: len(texts) // 1_000 + 1] if text]
    english = sum(word in _ENGLISH for words in sample for word in words) >= 0.1 * max(1, sum(map(len, sample)))
    lengths = sorted(len(str(text)) for text in texts if text) or [0]
    language = (
        "look English; other languages were not measured" if english else "set the language; others were not measured"
    )
    return f"Language: the texts in {name} {language}. They have {lengths[0]:,} to {lengths[-1]:,} characters."
