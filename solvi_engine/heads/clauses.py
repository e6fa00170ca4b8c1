"""Finds clauses in documents.

A document is cut into passages, and a linear model for each kind of clause scores them. A head then predicts from the
top scores whether the clause is absent, in the best passage, or elsewhere.
"""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import vstack
from scipy.special import logit

from solvi_engine.core.forms import is_about
from solvi_engine.heads.arrays import Floats, Ints, Matrix, assign_folds, softmax
from solvi_engine.heads.grams import count_words
from solvi_engine.heads.head import Head, Rows
from solvi_engine.heads.logistic import fit_logistic
from solvi_engine.heads.tfidf import tf_idf_rows
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Column

Span = tuple[int, int]
ABSENT, FOUND, ELSEWHERE = range(3)  # The clause is not stated, is in the best passage, or is in another passage.
SHORTEST, LONGEST = 250, 900  # Characters in a passage. These and the next were chosen on development data.
SHORTEST_PARAGRAPH = 150  # A passage may be this short if it ends a paragraph.
FOLDS = 5  # The usual number for cross-validation. The models of the folds are averaged.
MOST_SLOTS = 60_000  # Only the commonest n-grams are kept, which bounds the size of the stored model.
LENGTH_SLOPE = 0.3  # Lengths are evened out only in part, so that a clause in a long passage still counts.
# For one kind in one document: the three top scores; the best passage's top score for another kind; the number of
# passages; both rows of `Finder.usual`; the lead of the best passage; its position; and the kinds' mean top score.
SIGNALS = ("best", "second", "third", "rival", "passages", "usual", "sharp", "lead", "place", "shared")
COLUMNS = (Column("kind", "category"), *(Column(name, "number") for name in SIGNALS))

_STORED_NAMES = {"idf": "rarity", "coefficients": "judge"}  # Stored models have other names for these fields.
_END = re.compile(r"\n\s*\n|(?<=[a-z)\"”]{2}[.;])\s+(?=[A-Z(\d\"“])|(?<=[。！？])")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d_]+|\d+|[%$]")


def passages_of(text: str) -> list[Span]:
    """Cut a text into passages: sentences, joined until they can stand alone. A passage never ends inside a word."""
    spans: list[Span] = []
    start = 0
    for stop, ends_paragraph in [*((m.start(), m[0].count("\n") > 1) for m in _END.finditer(text)), (len(text), True)]:
        while stop - start > LONGEST + SHORTEST and (cut := text.rfind(" ", start + SHORTEST, start + LONGEST)) > 0:
            spans.append((start, cut))
            start = cut
        if stop - start >= (SHORTEST_PARAGRAPH if ends_paragraph else SHORTEST) or stop == len(text):
            spans.append((start, stop))
            start = stop
    trimmed = ((end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip())) for start, end in spans)
    return [(start, end) for start, end in trimmed if start < end]


def is_right(quote: Span, marks: Sequence[Span]) -> bool:
    """Whether a quote overlaps labelled ones, and is not far longer than those."""
    return is_about(
        quote[1] - quote[0], sum(end - start for start, end in marks if quote[0] < end and start < quote[1])
    )


def _counts(text: str, spans: Sequence[Span]) -> Matrix:
    """Count the words and word pairs of each passage.

    Words are cut to six characters as crude stemming, and digits become zeros. The first passages get a token for their
    position, because titles, parties and dates come early.
    """
    texts = []
    for place, (start, end) in enumerate(spans):
        words = [
            word[:6] if word.isalpha() else "0" * len(word) + word[0] * (word in "%$")
            for word in _WORD.findall(text[start:end].lower())
        ]
        texts.append(words + [f"#{place.bit_length()}"] * (place < 8) * 2)
    return count_words(texts, (1, 2))


@dataclass(frozen=True)
class Finder:
    """The linear models that score passages, and a logistic regression on each document's top scores."""

    slots: Ints  # The hashed n-grams that are kept.
    idf: Floats  # For each slot, the square root of its inverse document frequency.
    size: float  # The mean squared length of a passage's vector.
    weights: Floats  # (slots, kinds)
    bias: Floats
    # (2, kinds): the share of documents that state each kind, and of those, the share whose best passage is right
    usual: Floats
    coefficients: Floats  # (3, inputs): those of the logistic regression

    def read(self, text: str) -> tuple[list[Span], Floats]:
        """The passages, and the score of each for each kind."""
        spans = passages_of(text)
        vectors = _vectors(_counts(text, spans), self.slots, self.idf, self.size)
        return spans, (vectors @ self.weights + self.bias).round(5)

    def rows(self, scores: Floats) -> Rows:
        """The head's input for one document: a row of `COLUMNS` for each kind of clause."""
        count, kinds = scores.shape
        top = -np.sort(-np.vstack([scores, np.full((2, kinds), -2.0)]), axis=0)[:3]
        best = scores.argmax(axis=0)
        rival = np.where(np.eye(kinds, dtype=bool), -2.0, scores[best]).max(axis=1)
        size, shared = np.full(kinds, count), np.full(kinds, top[0].mean())
        table = np.vstack([top, rival, size, self.usual, top[0] - top[1], best / count, shared]).T
        return [(str(kind), *row) for kind, row in enumerate(table.tolist())]

    def chances(self, head: Head, rows: Rows) -> Floats:
        """The probabilities of ABSENT, FOUND and ELSEWHERE, as (kinds, 3).

        They are the mean of the head's and those of the logistic regression, which is steadier with few examples.
        """
        return (head.predict(rows).probabilities + softmax(_design(rows, len(self.bias)) @ self.coefficients.T)) / 2

    def to_data(self) -> dict[str, Any]:
        data = {_STORED_NAMES.get(name, name): value for name, value in vars(self).items()}
        return data | {"weights": self.weights.astype(np.float16)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        values = {field.name: data[_STORED_NAMES.get(field.name, field.name)] for field in fields(cls)}
        return cls(**values | {"weights": data["weights"].astype(np.float32)})


def fit_finder(
    texts: Sequence[str], gold: Sequence[Sequence[Sequence[Span]]], units: Ints, seed: int, progress: Progress
) -> tuple[Finder, Rows, Ints]:
    """Fit a finder. `gold[document][kind]` lists the labelled spans.

    Also returns the rows and labels to fit the head on, which come from out-of-fold scores.
    """
    spans, counts = [passages_of(text) for text in texts], []
    for place, text in enumerate(texts):
        progress("Reading the documents", 0.1 * place / len(texts))
        counts.append(_counts(text, spans[place]))
    everything = vstack(counts, format="csr")
    seen = np.bincount(everything.indices, minlength=1)
    slots = np.sort(np.argsort(-seen, kind="stable")[: min(MOST_SLOTS, int((seen >= 3).sum()) or 1)])
    idf = np.sqrt(np.log((everything.shape[0] + 1) / seen[slots].clip(1)))
    size = float(seen[slots] @ idf**2) / everything.shape[0]
    vectors = _vectors(everything, slots, idf, size)
    inside = np.vstack([_overlaps(own, marks) for own, marks in zip(spans, gold, strict=True)])
    document = np.repeat(np.arange(len(texts)), [len(own) for own in spans])

    folds, scores = assign_folds(units, FOLDS, np.random.default_rng(seed))[document], np.zeros(inside.shape)
    weights, bias = np.zeros((len(slots), inside.shape[1])), np.zeros(inside.shape[1])
    for fold in range(FOLDS):
        step = part_of(progress, 0.1 + 0.9 * fold / FOLDS, 0.1 + 0.9 * (fold + 1) / FOLDS)
        slopes, offsets = _fit_linear(vectors[folds != fold], inside[folds != fold], step)
        scores[folds == fold] = vectors[folds == fold] @ slopes + offsets
        weights, bias = weights + slopes / FOLDS, bias + offsets / FOLDS

    cuts, kinds = np.flatnonzero(np.diff(document)) + 1, np.arange(inside.shape[1])
    each = list(zip(np.split(scores, cuts), np.split(inside, cuts), strict=True))
    stated = np.array([marks.any(axis=0) for _, marks in each])
    best = [[own[at] for at in part.argmax(axis=0)] for own, (part, _) in zip(spans, each, strict=True)]
    hit = np.array([list(map(is_right, *pair)) for pair in zip(best, gold, strict=True)])
    usual = np.array([stated.mean(axis=0), (hit.sum(axis=0) + 1) / (stated.sum(axis=0) + 2)])
    finder = Finder(slots, idf, size, weights.astype(np.float16).astype(np.float32), bias, usual, np.zeros(0))
    truths = np.where(hit, FOUND, np.where(stated, ELSEWHERE, ABSENT)).ravel()
    rows = [row for own, _ in each for row in finder.rows(own)]
    coefficients = fit_logistic(_design(rows, len(kinds)), truths, 3, np.ones(len(rows)))
    return replace(finder, coefficients=coefficients), rows, truths


def _vectors(counts: Matrix, slots: Ints, idf: Floats, size: float) -> Matrix:
    """TF-IDF vectors over the kept slots. Only the presence of a term counts, which worked better than its count."""
    present = counts[:, slots].sign()
    return tf_idf_rows(present, idf[present.indices], LENGTH_SLOPE, size)


def _design(rows: Rows, kinds: int) -> Floats:
    """The inputs of the logistic regression, with an intercept and a slope for each kind.

    The factors set how strongly each input is penalised. They were chosen on development data.
    """
    kind, best, second, third, rival, size, usual, sharp, _, _, shared = np.array(rows, float).T
    own, odds = 0.7 * np.eye(kinds)[kind.astype(int)], logit(np.array([usual, sharp]).clip(0.02, 0.98))
    scores = 2 * np.array([best, second, third, rival, shared, np.minimum(best, -0.5), np.maximum(best, 0)])
    return np.column_stack([*scores, *odds, np.log(size), own, own * best[:, None], np.ones(len(rows))])


def _overlaps(passages: Sequence[Span], gold: Sequence[Sequence[Span]]) -> Floats:
    """The overlap with a labelled span as a share of the shorter of the two, as (passages, kinds)."""
    starts, ends = np.array(passages).T
    shares = np.zeros((len(passages), len(gold)))
    for kind, marks in enumerate(gold):
        for start, end in marks:
            shared = np.minimum(ends, end) - np.maximum(starts, start)
            shares[:, kind] = np.maximum(shares[:, kind], shared / np.minimum(ends - starts, end - start))
    return shares


def _fit_linear(vectors: Matrix, inside: Floats, progress: Progress) -> tuple[Floats, Floats]:
    """Fit a linear support vector machine (Cortes and Vapnik 1995) for each kind, and return slopes and offsets.

    A passage is positive if its overlap is at least 0.3. Positives are rare, so they weigh more, and the solver stops
    early to save time. These settings were chosen on development data.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    slopes, offsets = np.zeros((vectors.shape[1], inside.shape[1])), np.full(inside.shape[1], -1.0)
    for kind, shares in enumerate(inside.T):
        progress("Learning the clauses", kind / inside.shape[1])
        if 0 < (shares >= 0.3).sum() < len(shares):
            model = LinearSVC(C=0.1, dual=True, tol=0.3, max_iter=12, class_weight={0: 1, 1: 15}, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(vectors, shares >= 0.3)
            slopes[:, kind], offsets[kind] = model.coef_[0], model.intercept_[0]
    return slopes, offsets
