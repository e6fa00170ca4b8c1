"""Finds a field's value in a document.

A linear model scores each candidate, and a softmax over the document makes them probabilities, which add up over the
places that state the same value. It learns from values alone: any place that states the label may be the right one.
Two more candidates say that the field is not stated, and that its value is not in the text.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, vstack

from solvi_engine.core.fields import BESIDE_A_DASH, Notation, mentions, with_brackets
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.heads.arrays import Floats, Ints, Matrix, assign_folds, positions_in, softmax
from solvi_engine.heads.field_features import Candidates, Hashes, text_candidates, tokens_of, value_candidates
from solvi_engine.progress import Progress

FOLDS = 5
PENALTY = 0.3  # On the squared weights. This and the next were chosen on development data.
WITHOUT_IT = 0.1  # The weight of a copy of each document without its value, which teaches that the best may be no good.
MOST_STEPS = 50
MOST_RIVALS = 3_000  # Candidates of a document that are learned from. Of more, a sample stands for all.
MOST_TOKENS = 40  # in a text's value
MOST_SLOTS = 100_000  # Only the commonest features are kept, which bounds the size of the stored model.
OFFERED = 5


class Proposal(NamedTuple):
    answer: str
    chance: float
    span: tuple[int, int] | None = None  # its likeliest place; None for "not stated"
    is_doubtful: bool = False  # It is likelier that no candidate is the value.


@dataclass(frozen=True)
class FieldRanker:
    """The model of one field. Its weights are the mean of those of the folds."""

    longest: int  # of a text's labels, in tokens
    most_breaks: int  # of lines, within those
    takes_stop: bool  # whether most of them take in a full stop that follows, as in "Acme S.A."
    readings: Sequence[str]  # of numbers and dates that can be read in several ways: those that the labels took
    slots: Ints  # the hashed features that are kept
    weights: (
        Floats  # for each slot at a first token, at a last token and of its own; then of the two further candidates
    )

    def candidates(self, notation: Notation, text: str) -> Candidates:
        if notation.holds == "text":
            return text_candidates(text, self.longest, self.most_breaks)
        return value_candidates(text, notation.holds, frozenset(self.readings))

    def propose(self, notation: Notation, text: str, most: int = OFFERED) -> list[Proposal]:
        """The likeliest answers first. "Not stated" is always among them."""
        found = self.candidates(notation, text)
        first, last, own = (np.append(each, 0) for each in self.weights[:-2].reshape(3, -1))
        edges = positions_in(self.slots, found.edges)
        scores = first[edges].sum(axis=1)[found.ends[:, 0]] + last[edges].sum(axis=1)[found.ends[:, 1]]
        scores += own[positions_in(self.slots, found.own)].sum(axis=1)
        chances = softmax(np.append(scores, self.weights[-2:]).astype(float))
        by_value = np.bincount(found.values, chances[:-2]).round(7)
        proposals: dict[object, Proposal] = {}
        for value in np.argsort(-by_value, kind="stable")[:most]:
            best = int(np.where(found.values == value, scores.round(4), -np.inf).argmax())
            span = (int(found.spans[best, 0]), int(found.spans[best, 1]))
            if not found.mentions:
                start, end = with_brackets(text, *span)
                span = start, end + (self.takes_stop and text.startswith(".", end))
            words = text[slice(*span)]
            answer = notation.worded(found.mentions[best].value if found.mentions else words, words)
            earlier = proposals.get(key := notation.read(answer), Proposal(answer, 0.0, span))
            proposals[key] = earlier._replace(chance=earlier.chance + float(by_value[value]))
        offered = [each for each in proposals.values() if each.answer.casefold() != NOT_STATED]
        ranked = sorted([*offered, Proposal(NOT_STATED, float(chances[-2]))], key=lambda each: -each.chance)
        return [each._replace(is_doubtful=bool(each.chance < chances[-1])) for each in ranked]

    def to_data(self) -> dict[str, Any]:
        return vars(self) | {"weights": self.weights.astype(np.float16)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        values = {field.name: data[field.name] for field in fields(cls)}
        return cls(**values | {"weights": data["weights"].astype(np.float32)})


class _Lesson(NamedTuple):
    """What one document teaches."""

    candidates: Candidates
    right: Any  # for each candidate, then for "not stated" and "not in the text"
    offsets: Floats  # for the same: the log of the number of candidates that each stands for


def fit_ranker(
    notation: Notation, texts: Sequence[str], labels: Sequence[str], units: Ints, seed: int, progress: Progress
) -> tuple[FieldRanker, list[Proposal]]:
    """Also returns the best proposal for each document from the fold that did not learn from it."""
    rng, lessons = np.random.default_rng(seed), []
    ranker = _unfitted(notation, texts, labels)
    for at, (text, label) in enumerate(zip(texts, labels, strict=True)):
        progress("Reading the documents", 0.2 * at / len(texts))
        lessons.append(_lesson(notation, text, label, ranker.candidates(notation, text), rng))
    every = [np.union1d(each.candidates.edges, each.candidates.own) for each in lessons]
    hashes, documents = np.unique(np.concatenate(every), return_counts=True)
    documents[hashes == 0] = 0
    slots = np.sort(hashes[np.argsort(-documents, kind="stable")[: min(MOST_SLOTS, int((documents >= 2).sum()))]])
    ranker, objective = replace(ranker, slots=slots), _Objective(lessons, slots)
    folds, weights, held = assign_folds(units, FOLDS, rng), [], dict[int, Proposal]()
    for fold in range(FOLDS):
        progress("Learning the fields", 0.2 + 0.8 * fold / FOLDS)
        weights.append(objective.fit(folds != fold))
        tried = replace(ranker, weights=weights[-1])
        held |= {at: tried.propose(notation, texts[at])[0] for at in np.flatnonzero(folds == fold).tolist()}
    mean = np.mean(weights, axis=0).astype(np.float16).astype(np.float32)
    return replace(ranker, weights=mean), [held[at] for at in range(len(texts))]


def _unfitted(notation: Notation, texts: Sequence[str], labels: Sequence[str]) -> FieldRanker:
    """With the candidates that the labels call for. A few stray labels do not widen those."""
    sizes, breaks, stops = [1], [0], 0
    readings = {order + sign for order in ("", notation.usual) for sign in ("", BESIDE_A_DASH)}
    for text, label in zip(texts, labels, strict=True):
        if label == NOT_STATED:
            continue
        if notation.holds != "text":
            value = notation.read(label)
            taken = {each.reading for each in mentions(notation.holds, text) if each.value == value}
            readings |= taken if readings.isdisjoint(taken) else set()
            continue
        for start, end in notation.places(label, text)[:1]:
            sizes.append(int(np.count_nonzero(tokens_of(text[start:end]).key)))
            breaks.append(len(tokens_of(text[start:end]).line_starts) - 1)
            stops += text.startswith(".", end) * (1 if label.endswith(".") else -1)
    longest, most_breaks = (int(np.quantile(each, 0.99, method="higher")) for each in (sizes, breaks))
    return FieldRanker(
        min(longest + 2, MOST_TOKENS), most_breaks, stops > 0, sorted(readings), np.zeros(0, int), np.zeros(2)
    )


def _lesson(notation: Notation, text: str, label: str, found: Candidates, rng: np.random.Generator) -> _Lesson:
    right = np.zeros(len(found.spans), bool)
    if label != NOT_STATED and found.mentions:
        value = notation.read(label)
        right[:] = [each.value == value for each in found.mentions]
    elif label != NOT_STATED:
        for start, end in notation.places(label, text)[:20]:
            (inside,) = np.nonzero((start <= found.spans[:, 0]) & (found.spans[:, 1] <= end))
            if len(inside):
                longest = inside[np.diff(found.spans[inside]).argmax()]
                right[longest] = notation.read(text[slice(*found.spans[longest])]) == notation.read(label)
    chances = np.ones(len(right))
    if len(right) > MOST_RIVALS:  # in blocks, which share their tokens; the label's neighbours are all kept
        block = np.arange(len(right)) // 100
        chances[~np.isin(block, block[right][:5])] = MOST_RIVALS / len(right)
        kept = np.flatnonzero(rng.random(block[-1] + 1)[block] < chances)
        found, right, chances = found.only(kept), right[kept], chances[kept]
    further = [label == NOT_STATED, label != NOT_STATED and not right.any()]
    return _Lesson(found, np.append(right, further), np.append(-np.log(chances), [0, 0]))


class _Objective:
    """The penalised log loss of the documents' labels. No library fits a softmax whose label is a set of rows."""

    def __init__(self, lessons: Sequence[_Lesson], slots: Ints) -> None:
        found = [each.candidates for each in lessons]
        sizes = np.array([len(each.right) for each in lessons])
        self._starts, self._document = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
        self._right, self._offsets = (np.concatenate([each[at] for each in lessons]) for at in (1, 2))
        self._further = (self._starts + sizes)[:, None] - [2, 1]
        self._real = np.ones(len(self._right), bool)
        self._real[self._further] = False
        self._has_value = np.add.reduceat(self._right & self._real, self._starts) > 0
        self._no_value = ~self._real  # Unless labels often say "not stated", that is no answer to a missing value.
        self._no_value[self._further[:, 0]] = self._right[self._further[:, 0]].sum() >= FOLDS
        before = np.cumsum([0, *(len(each.edges) for each in found)])
        self._ends = np.vstack([each.ends + start for each, start in zip(found, before, strict=False)]).T.copy()
        self._edges = vstack([_matrix(each.edges, slots) for each in found], format="csr")
        self._own = vstack([_matrix(each.own, slots) for each in found], format="csr")

    def fit(self, documents: Any) -> Floats:
        options: Any = {"maxiter": MOST_STEPS, "ftol": 1e-3, "maxcor": 5}
        start = np.zeros(3 * self._own.shape[1] + 2)
        return minimize(self._loss, start, (documents,), "L-BFGS-B", jac=True, options=options).x.astype(np.float32)

    def _loss(self, weights: Floats, documents: Any) -> tuple[float, Floats]:
        first, last, own = weights[:-2].reshape(3, -1).astype(np.float32)
        scores = self._offsets.copy()
        scores[self._real] += (
            (self._edges @ first)[self._ends[0]] + (self._edges @ last)[self._ends[1]] + self._own @ own
        )
        scores[self._further] += weights[-2:]
        odds = np.exp((scores - np.maximum.reduceat(scores, self._starts)[self._document]).clip(-300))
        loss, slopes = PENALTY * float(weights @ weights) / 2, np.zeros(len(odds))
        without = WITHOUT_IT * (documents & self._has_value)
        for among, weight in (
            (True, documents),
            (self._right, -1.0 * documents),
            (~self._right, without),
            (self._no_value, -without),
        ):
            totals = np.add.reduceat(part := odds * among, self._starts)
            loss += float(weight @ np.log(totals))
            slopes += part * (weight / totals)[self._document]
        real = slopes[self._real]
        edges = (np.bincount(end, real, self._edges.shape[0]).astype(np.float32) @ self._edges for end in self._ends)
        gradient = np.concatenate([*edges, real.astype(np.float32) @ self._own, slopes[self._further].sum(axis=0)])
        return loss, gradient + PENALTY * weights


def _matrix(hashes: Hashes, slots: Ints) -> Matrix:
    columns = positions_in(slots, hashes)
    known = columns >= 0
    rows = np.append(0, np.cumsum(known.sum(axis=1))).astype(np.int32)
    entries = np.ones(rows[-1], np.float32), columns[known].astype(np.int32), rows
    return csr_array(entries, shape=(len(hashes), len(slots)))
