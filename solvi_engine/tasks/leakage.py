"""Things about the examples that a person should know before trusting the figures."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.questions import Option
from solvi_engine.tables.columns import Column, Value

SAMPLE = 6_000  # rows that are looked at: enough to measure a share to about a point
LEAST_ROWS = 30  # with fewer, a column tells every label by chance
LEAST_OTHERS = 5  # with fewer, telling them all may be luck
BANDS = 10  # numbers and dates are cut into deciles
NOTABLE = 0.05  # of the label's entropy; a column that removes less is not worth a question
_ENGLISH = frozenset("the and to of is my i you for it that with have not on this can what how are was please".split())  # noqa: SIM905


def giveaways(
    columns: Sequence[Column], values: Sequence[Sequence[Value]], labels: NDArray[np.int64], options: Sequence[Option]
) -> dict[str, float]:
    """The columns that alone tell the label almost always, each with the share of rows where it does."""
    rows = np.random.default_rng(0).permutation(len(labels))[:SAMPLE]
    labels = labels[rows]
    tested = labels[len(labels) // 2 :]
    others = len(tested) - np.bincount(tested).max()  # than the commonest label
    guessing = others / len(tested)
    found = {}
    for column, cells in (
        zip(columns, values, strict=True) if len(rows) >= LEAST_ROWS and others >= LEAST_OTHERS else ()
    ):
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
    codes = _codes(column, cells)
    if column.kind != "category":
        seen = np.unique(codes[:half])
        codes = np.searchsorted(seen, codes).clip(max=len(seen) - 1)
    votes = np.zeros((codes.max() + 1, labels.max() + 1))
    np.add.at(votes, (codes[:half], labels[:half]), 1)
    return float(np.mean(votes.argmax(axis=1)[codes[half:]] == labels[half:]))


def telling(
    columns: Sequence[Column], values: Mapping[str, Sequence[Value]], labels: Sequence[object], rows: Sequence[int]
) -> dict[str, float]:
    """For each column, its mutual information with these rows' labels, as a share of their entropy; highest first."""
    rows = rows[:: len(rows) // SAMPLE + 1]
    classes, answers = np.unique([str(labels[row]) for row in rows], return_inverse=True)
    if len(classes) < 2:
        return {}
    shuffled = np.random.default_rng(0).permutation(answers)  # many values tell something by chance
    shares = {}
    for column in (column for column in columns if column.kind != "id"):
        bands = _bands(column, [values[column.name][row] for row in rows]) * len(classes)
        told = _entropy(bands + shuffled) - _entropy(bands + answers)
        shares[column.name] = round(max(0.0, told / _entropy(answers)), 4)
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def question_about(shares: Mapping[str, float], left_out: Collection[str]) -> str | None:
    """No figure can show when a column was filled in. A late one tends to say most, so a person is asked about that."""
    kept = [(name, share) for name, share in shares.items() if name not in left_out]
    if len(kept) < 2 or kept[0][1] < NOTABLE:
        return None
    return (
        f"“{kept[0][0]}” says more about the decision than any other column. Is it known when you decide? If it is "
        "filled in only afterwards, leave it out, or the report will promise more than the system can do."
    )


def _codes(column: Column, cells: list[Any]) -> NDArray[np.intp]:
    """Equal cells get equal numbers, in the order of their values. Blank numbers and dates come last."""
    if column.kind == "category":
        return np.unique([str(cell)[:100] for cell in cells], return_inverse=True)[1]
    numbers = [cell.toordinal() if column.kind == "date" and cell else cell for cell in cells]
    return np.unique(np.array(numbers, float), return_inverse=True)[1]


def _bands(column: Column, cells: list[Value]) -> NDArray[np.intp]:
    """Of a text, only whether there is one. A blank is a band of its own."""
    blank = np.array([cell is None for cell in cells])
    if column.kind == "text":
        return blank.astype(np.intp)
    codes = _codes(column, cells)
    if column.kind == "category":
        return codes
    return np.where(blank, BANDS, np.searchsorted(np.sort(codes), codes) * BANDS // len(codes))


def _entropy(codes: NDArray[np.intp]) -> float:
    shares = np.unique(codes, return_counts=True)[1] / len(codes)
    return float(-(shares * np.log(shares)).sum())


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
