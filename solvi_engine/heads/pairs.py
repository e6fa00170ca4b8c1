"""Turns a pair of records into numbers for entity matching.

The numbers say how alike each field is, and how the pair compares with its rivals. A record's rivals are the other
records that it could be matched with, among those seen in the examples.
"""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from solvi_engine.heads.arrays import Floats, Ints, Matrix, positions_in
from solvi_engine.heads.grams import SLOTS, count_characters, count_words
from solvi_engine.heads.head import Rows
from solvi_engine.heads.tfidf import smoothed_idf, tf_idf_rows
from solvi_engine.tables.columns import Column, Value

Field = tuple[str, str, int, int]  # The name, the kind, and the positions of the left and right values in a row.
MOST_KNOWN = 20_000  # Records of each side that are kept as rivals. This bounds model size and decision time.
LONGEST = 2_000  # Only this many characters of a field are read, which bounds the time for a pair.
_TOKEN = re.compile(r"[^\W_]+(?:[-/.][^\W_]+)*")
_OF_TEXT = (
    "words",
    "spelling",
    "left words found",
    "right words found",
    "codes found",
    "codes missed",
    "closest code",
    "numbers shared",
)
_OF_RIVALS = ("lead over rivals", "rivals ahead")


class _FieldTexts:
    """One field, or all fields together, of many records."""

    def __init__(self, values: Sequence[Value]) -> None:
        plain = ("" if v is None else unicodedata.normalize("NFKD", str(v)[:LONGEST]).casefold() for v in values)
        tokens = [_TOKEN.findall(re.sub("[\u0300-\u036f]", "", text)) for text in plain]
        self.words = [[re.sub("[-/.]", "", token) for token in each] for each in tokens]
        self.joined = ["".join(words) for words in self.words]

    @cached_property
    def counts(self) -> tuple[Matrix, Matrix]:
        return count_words(self.words), count_characters([" ".join(words) for words in self.words], (3, 4))


@dataclass(frozen=True)
class Comparer:
    """Computes the numeric columns that a head for pairs is fitted on."""

    fields: Sequence[Field]
    idfs: Sequence[dict[str, Any]]  # The results of `_fit_idf` for words and for character n-grams.
    known: Sequence[Sequence[dict[str, Any]]]  # [view][side]: the examples' records as vectors, with keys and uses

    @property
    def columns(self) -> list[Column]:
        names = [
            f"{name}: {part}" for name, kind, *_ in self.fields for part in (_OF_TEXT if kind == "text" else ["gap"])
        ]
        names += [f"all fields: {part}" for part in _OF_TEXT]
        views = ("all fields", "first field")[: len(self.known)]
        names += [
            f"{view}: {part} for the {side}" for view in views for side in ("left", "right") for part in _OF_RIVALS
        ]
        return [Column(name, "number") for name in names]

    @property
    def likeness(self) -> int:
        """The place of the column that best says how alike two records are."""
        return [column.name for column in self.columns].index("all fields: spelling")

    def rows(self, rows: Rows, fitted: bool = False) -> tuple[Rows, list[int]]:
        """Return the pairs as numbers, and for each pair how many of its two records were seen in the examples.

        Set `fitted` if these rows are the examples themselves, so that a row does not count as having seen itself. A
        row's result does not depend on the rest of its batch.
        """
        parts = []
        for _, kind, *places in self.fields:
            left, right = ([row[at] for row in rows] for at in places)
            if kind == "text":
                parts.append(self._alike(_FieldTexts(left), _FieldTexts(right)))
            else:
                parts.append(np.array([[_gap(*pair)] for pair in zip(left, right, strict=True)]))
        views = _views(self.fields, rows)
        parts.append(self._alike(*views[0]))
        seen = [_uses(_keys(views[0][at]), self.known[0][at]) > fitted for at in (0, 1) if self.known]
        for sides, known, matrices in zip(views, self.known, self._by_slot, strict=False):
            vectors = [self._vectors(side) for side in sides]
            own = _cosines(*vectors)
            for at in (0, 1):
                rivals = _rivals(vectors[at], own, _keys(sides[1 - at]), known[1 - at]["keys"], matrices[1 - at])
                parts.append(np.where(seen[at][:, None], rivals, np.nan))  # A new record's rivals are not known.
        table = [tuple(None if v != v else v for v in row) for row in np.hstack(parts).round(4).tolist()]
        return table, sum(seen, np.zeros(len(rows), int)).tolist()

    @cached_property
    def _by_slot(self) -> list[list[Matrix]]:
        return [
            [csr_array((k["data"], k["indices"], k["indptr"]), shape=(len(k["keys"]), SLOTS)).T.tocsr() for k in sides]
            for sides in self.known
        ]

    def to_data(self) -> dict[str, Any]:
        return {"fields": self.fields, "rarities": self.idfs, "known": self.known}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(data["fields"], data["rarities"], data["known"])

    def _vectors(self, texts: _FieldTexts) -> Matrix:
        return _weighed(texts.counts[1], **self.idfs[1])

    def _alike(self, left: _FieldTexts, right: _FieldTexts) -> Floats:
        words = [_weighed(side.counts[0], **self.idfs[0]) for side in (left, right)]
        cosines = [_cosines(*words), _cosines(self._vectors(left), self._vectors(right))]
        found = [_cosines(words[at] * words[at], words[1 - at] > 0) for at in (0, 1)]
        codes = [_codes(*pair) for pair in zip(left.words, left.joined, right.words, right.joined, strict=True)]
        table = np.column_stack([*cosines, *found, np.array(codes)])
        table[[not (a and b) for a, b in zip(left.joined, right.joined, strict=True)]] = np.nan
        return table


def fit_comparer(fields: Sequence[Field], rows: Rows, rivals: bool = True) -> Comparer:
    """Learn the IDF weights and remember the records as rivals. No label is read, so none can leak."""
    views = _views(fields, rows)
    distinct = _FieldTexts(list(dict.fromkeys(" ".join(words) for side in views[0] for words in side.words)))
    comparer = Comparer(fields, [_fit_idf(counts) for counts in distinct.counts], [])
    known = []
    for sides in views if rivals and any(field[1] == "text" for field in fields) else ():
        kept = []
        for side in sides:
            keys, first, uses = (a[:MOST_KNOWN] for a in np.unique(_keys(side), return_index=True, return_counts=True))
            vectors = comparer._vectors(side)[first]
            kept.append({"keys": keys, "uses": uses} | {n: getattr(vectors, n) for n in ("data", "indices", "indptr")})
        known.append(kept)
    return Comparer(fields, comparer.idfs, known)


def _fit_idf(counts: Matrix) -> dict[str, Any]:
    """The IDF of each slot that occurs. The last entry, which is the largest, serves all slots that never did."""
    slots, frequencies = np.unique(counts.indices, return_counts=True)
    weights = smoothed_idf(np.append(frequencies, 0), counts.shape[0])
    return {"slots": np.append(slots, SLOTS).astype(np.int32), "weights": weights.astype(np.float32)}


def _weighed(counts: Matrix, slots: Ints, weights: Floats) -> Matrix:
    return tf_idf_rows(counts, weights[positions_in(slots, counts.indices)])


def _views(fields: Sequence[Field], rows: Rows) -> list[list[_FieldTexts]]:
    """The left and right records in up to two views: all their text, and their first text field, usually a name."""
    texts = [field for field in fields if field[1] == "text"]
    return [
        [
            _FieldTexts([" ".join(str(row[field[2:][side]] or "") for field in chosen) for row in rows])
            for side in (0, 1)
        ]
        for chosen in ([texts, texts[:1]] if len(texts) > 1 else [texts])
    ]


def _keys(texts: _FieldTexts) -> Ints:
    return np.array([zlib.crc32(text.encode(errors="replace")) for text in texts.joined])


def _uses(keys: Ints, known: dict[str, Any]) -> Ints:
    """How many examples hold each of these records."""
    at = positions_in(known["keys"], keys)
    return np.where(at >= 0, known["uses"][at], 0)


def _cosines(left: Matrix, right: Matrix) -> Floats:
    return np.asarray((left * right).sum(axis=1), float)


def _rivals(vectors: Matrix, own: Floats, partners: Ints, keys: Ints, by_slot: Matrix) -> Floats:
    """How far each pair's cosine is ahead of the best rival's, and how many rivals are ahead of it."""
    parts = []
    for start in range(0, len(own), 256):
        rows = slice(start, start + 256)
        others = np.where(keys == partners[rows, None], 0, (vectors[rows] @ by_slot).toarray())
        parts.append(np.column_stack([own[rows] - others.max(axis=1), (others > own[rows, None] + 1e-4).sum(axis=1)]))
    return np.vstack(parts)


def _gap(left: Any, right: Any) -> float:
    """The difference between two dates in days, or the relative difference between two numbers."""
    if left is None or right is None:
        return np.nan
    if isinstance(left, date):
        return float(abs(left.toordinal() - right.toordinal()))
    return float(abs(left - right) / (max(abs(left), abs(right)) or 1))


def _codes(left: list[str], all_left: str, right: list[str], all_right: str) -> list[float]:
    """Compare codes: words with a digit, such as model numbers, which tell otherwise similar records apart.

    Returns the last four columns of `_OF_TEXT`.
    """
    codes = [{word for word in words if len(word) > 3 and re.search(r"\d", word)} for words in (left, right)]
    sides = list(zip(codes, (all_right, all_left), strict=True))
    tested = [(code, other) for own, other in sides for code in own]
    found = [len(code) for code, other in tested if code in other]
    reach = [next(n for n in range(len(code), -1, -1) if code[:n] in other) / len(code) for code, other in tested]
    numbers = [set(re.findall(r"\d+", " ".join(words))) for words in (left, right)]
    shared = len(numbers[0] & numbers[1]) / min(map(len, numbers)) if all(numbers) else np.nan
    missed = min(sum(code not in other for code in own) for own, other in sides)
    return [max(found, default=0), missed, max(reach, default=np.nan), shared]
