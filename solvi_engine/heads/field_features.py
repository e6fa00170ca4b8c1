"""A document's candidates for one field, each described by hashed features. Nothing here knows a language.

A candidate is a run of tokens. It has features of its own, and shares those of its first and last token with the other
candidates that begin or end there, which keeps the work linear in the document's length. Stored models depend on these
exact features.
"""

import re
import zlib
from collections import Counter
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.fields import Holds, ValueMention, mentions, readings as readings_of, text_key
from solvi_engine.core.quotes import splits_word
from solvi_engine.heads.arrays import Ints

Hashes = NDArray[np.uint32]

NEAR, FAR = 6, 4  # words that are read on each side within the line, and beyond it
MOST_ADDED = 60  # amounts among which sums are looked for; that takes their square
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Here each character counts as a word.
_TOKEN = re.compile(rf"[{_UNSPACED}]|(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])+|\d+|([^\w\s]|_)\1*")
_MIX = np.uint32(0x9E3779B1)


class Candidates(NamedTuple):
    """A hash of 0 stands for no feature."""

    spans: Ints  # (candidates, 2): where each starts and ends in the text
    values: Ints  # the same for candidates with the same value
    own: Hashes  # (candidates, features)
    edges: Hashes  # (tokens, features): of the tokens at which some candidate begins or ends
    ends: Ints  # (candidates, 2): the rows of `edges` for its first and last token
    mentions: list[ValueMention]  # of a number or a date

    def only(self, kept: Ints) -> "Candidates":
        rows, ends = np.unique(self.ends[kept], return_inverse=True)
        chosen = [self.mentions[at] for at in kept] if self.mentions else []
        return Candidates(
            self.spans[kept], self.values[kept], self.own[kept], self.edges[rows], ends.reshape(-1, 2), chosen
        )


class Tokens:
    """A document's words, numbers and marks, and the lines that they stand in."""

    def __init__(self, text: str) -> None:
        found = list(_TOKEN.finditer(text))
        self.spans = np.fromiter(chain.from_iterable(map(re.Match.span, found)), int).reshape(-1, 2)
        distinct: dict[str, int] = {}
        places = [distinct.setdefault(match[0], len(distinct)) for match in found]
        traits = np.array(list(map(_traits, distinct)), np.uint32).reshape(-1, 5)[places].T
        brackets = np.array([(each[0] == "(") - (each[0] == ")") for each in distinct], int)[places]
        self.depth = np.cumsum(brackets) - brackets  # of the brackets that are open before each token
        self.key, self.word, self.stem, self.shape, is_word = traits
        self.words = np.flatnonzero(is_word)
        breaks = np.array([match.start() for match in re.finditer("\n", text)], int)
        _, self.line_starts, self.line = np.unique(
            np.searchsorted(breaks, self.spans[:, 0]), return_index=True, return_inverse=True
        )
        self.line_ends = np.append(self.line_starts[1:], len(found)) - 1
        self.apart = np.append(True, self.spans[1:, 0] > self.spans[:-1, 1])[: len(found)]  # from the token before
        self.cell = np.cumsum(self.apart)

    def around(self, at: Ints) -> Hashes:
        """The features of these tokens: their neighbours, the words in and around their line, and their place."""
        count, line = len(self.line), self.line[at]
        first, last, lines = self.line_starts[line], self.line_ends[line], len(self.line_starts)

        def token(values: Hashes, step: int) -> Hashes:
            other = at + step
            return np.where((first <= other) & (other <= last), values[other.clip(0, count - 1)], np.uint32(1))

        def words(place: Ints, steps: range, low: Any, high: Any) -> list[Hashes]:
            """The words at these steps from the first one at or after `place`, as far as they lie from low to high."""
            padded, start = np.append(self.words, -1), np.searchsorted(self.words, place)
            others = (padded[np.where(start + step < 0, -1, start + step).clip(max=len(self.words))] for step in steps)
            return [self.stem[other] * ((other >= 0) & (low <= other) & (other <= high)) for other in others]

        above, below = self.line_starts[(line - 1).clip(0)], self.line_ends[(line + 1).clip(max=lines - 1)]
        before, after = words(at, range(-1, -NEAR - 1, -1), first, last), words(at + 1, range(NEAR), first, last)
        nearest, following = words(at, range(-1, -3, -1), 0, count), words(at + 1, range(1), 0, count)[0]
        over, under = words(first, range(-1, -FAR - 1, -1), above, count), words(last + 1, range(FAR), 0, below)
        opening, column = words(above, range(1), 0, first - 1)[0], self.cell[at] - self.cell[first]
        shapes = [token(self.shape, step) for step in range(-2, 3)]
        apart = self.apart[at] + 2 * np.append(self.apart, True)[at + 1]
        bags = (before, after, over, under)
        single = [
            *(token(self.word, step) for step in range(-2, 3)),
            *(_joined(*shapes[1:3], apart), _joined(*shapes[2:4], apart), _joined(*shapes[:2]), _joined(*shapes[3:])),
            *(nearest[0], _joined(*nearest), following, under[0], opening, words(first, range(1), 0, at - 1)[0]),
            _joined(self.stem[at], token(self.stem, -1)),
            _joined(self.stem[at], token(self.stem, 1)),
            words(np.searchsorted(self.cell, self.cell[above] + column), range(1), above, first - 1)[0],  # its heading
            _joined(opening, column),
            _joined(at == first, at == last, apart),
            _joined(at == first, line.clip(max=12)),
            _joined(_size(line)),
            _joined(_size(lines - line)),
            _joined(8 * at // max(count, 1)),
            _joined(_size(last - first), before[0] > 0, after[0] > 0),
        ]
        named = [(name, each) for name, bag in enumerate(bags) for each in bag] + list(enumerate(single, len(bags)))
        return np.column_stack([_joined(each, name) * (each > 0) for name, each in named])


tokens_of = lru_cache(2)(Tokens)  # each field of a document asks in turn


def text_candidates(text: str, longest: int, most_breaks: int) -> Candidates:
    """Every run of up to `longest` tokens that count, which neither begins nor ends inside a word or a number."""
    tokens = tokens_of(text)
    counting = np.flatnonzero(tokens.key)
    first, size = (each.ravel() for each in np.indices((len(counting), longest)))
    first, last = first[fits := first + size < len(counting)], (first + size)[fits]
    breaks = tokens.line[counting[last]] - tokens.line[counting[first]]
    inside, joints = np.zeros(len(text) + 1, bool), tokens.spans[~tokens.apart, 0]
    inside[joints] = [splits_word(text, place) for place in joints.tolist()]
    spans = np.column_stack([tokens.spans[counting[first], 0], tokens.spans[counting[last], 1]])
    kept = (breaks <= most_breaks) & ~inside[spans].any(axis=1)
    first, last, breaks, spans = first[kept], last[kept], breaks[kept], spans[kept]
    powers = np.cumprod(np.full(len(counting), _MIX), dtype=np.uint32)
    inverses = np.cumprod(np.full(len(counting), pow(int(_MIX), -1, 2**32), np.uint32), dtype=np.uint32)

    def run_of(values: Hashes) -> Hashes:
        """A rolling hash, which is the same for the same tokens in the same order."""
        sums = np.append(np.uint32(0), np.cumsum(values[counting] * powers, dtype=np.uint32))
        return np.asarray((sums[last + 1] - sums[first]) * inverses[first])

    keys, start, end = run_of(tokens.key), counting[first], counting[last]
    _, values, repeats = np.unique(keys, return_inverse=True, return_counts=True)
    whole = start == tokens.line_starts[tokens.line[start]], end == tokens.line_ends[tokens.line[end]]
    depth = tokens.depth
    own = [keys, run_of(tokens.shape), last - first, _joined(breaks, *whole), _joined(depth[end] - depth[start])]
    own += [_joined(_size(repeats[values]), _size(last - first)), _joined(tokens.stem[end], breaks)]
    return _candidates(tokens, spans, values, own, np.column_stack([start, end]), [])


def value_candidates(text: str, holds: Holds, readings: frozenset[str] | None) -> Candidates:
    """Every number or date. Of those that can be read in several ways, only these `readings`, if any are given."""
    tokens, every = tokens_of(text), mentions(holds, text)
    found = [each for each in every if readings is None or each.reading in readings]
    spans = np.array([each[:2] for each in found], int).reshape(-1, 2)
    ends = np.column_stack([np.searchsorted(tokens.spans[:, 1], spans[:, 0] + 1), spans[:, 1]])
    ends[:, 1] = np.searchsorted(tokens.spans[:, 0], ends[:, 1]) - 1
    forms = [re.sub(r"[^\W\d]+", "a", re.sub(r"\d", "0", text[start:end])) for start, end in spans.tolist()]
    styles = [re.sub(r"^.*(?=[.,]0\d?$)|^[0.,' ]+$", "", form) if holds == "number" else "" for form in forms]
    alike: dict[str, list[Any]] = {}  # amounts are compared with amounts, and not with telephone numbers
    for style, each in zip(styles, found, strict=True):
        alike.setdefault(style, []).append(each.value)
    ranks = {style: {v: at for at, v in enumerate(sorted(set(each)))} for style, each in alike.items()}
    sums = {style: _sums(each) if style else {} for style, each in alike.items()}
    repeats = Counter(zip(styles, (each.value for each in found), strict=True))
    habit = _habit(holds, text, every)
    seen, numbers, rows = Counter[object](), dict[object, int](), []
    for at, (form, style, each) in enumerate(zip(forms, styles, found, strict=True)):
        rank, times = ranks[style][each.value], repeats[style, each.value]
        seen[style, each.value] += 1
        top, nth = min(len(ranks[style]) - rank, 6), seen[style, each.value]
        traits = (
            form,
            style,
            (style, top),
            (style, min(rank, 3)),
            (style, min(times, 5)),
            (style, min(nth, 3), nth == times),
            (style, sums[style].get(each.value)),
            (style, each.value == 0),
            (each.reading, habit),
            (each.reading, form),
            min(at, 3),
        )
        rows.append([_hash(repr(trait)) for trait in traits])
        numbers.setdefault(each.value, len(numbers))
    own = list(np.array(rows, np.uint32).reshape(-1, 11).T)
    doubtful = np.array([_hash(each.reading) * bool(each.reading) for each in found], np.uint32)
    if doubtful.any():  # The words before it may tell the language, and so the reading.
        own += [_joined(doubtful, word) * (doubtful > 0) for word in tokens.around(ends[:, 0]).T[:2]]
    else:
        own += [doubtful, doubtful]
    return _candidates(tokens, spans, np.array([numbers[each.value] for each in found], int), own, ends, found)


def _candidates(tokens: Tokens, spans: Ints, values: Ints, own: list[Any], ends: Ints, found: Any) -> Candidates:
    used, rows = np.unique(ends, return_inverse=True)
    features = np.column_stack([_joined(each, name) for name, each in enumerate(own, 100)])
    return Candidates(spans, values, features, tokens.around(used), rows.reshape(-1, 2), found)


def _habit(holds: Holds, text: str, found: list[ValueMention]) -> str:
    """The reading that most of the document's other values need."""
    sure = (readings_of(holds, text[each.start : each.end]) for each in found if not each.reading)
    votes = Counter(reading for each in sure if len(each) == 1 for reading in each)
    return max(votes, key=votes.__getitem__, default="")


def _sums(amounts: list[Any]) -> dict[Any, tuple[bool, bool]]:
    """For the largest amounts: whether each is the sum of two others, and whether it is the larger part of a sum."""
    largest = sorted({amount for amount in amounts if amount > 0})[-MOST_ADDED:]
    cents = np.round(np.array(largest, float) * 100)
    adds_up = np.tril(np.isin(cents[:, None] + cents, cents), -1)
    totals = np.isin(cents, (cents[:, None] + cents)[adds_up])
    parts = np.flatnonzero(adds_up.sum(axis=1))
    return {amount: (bool(totals[at]), at in parts) for at, amount in enumerate(largest)}


@lru_cache(100_000)
def _traits(token: str) -> tuple[int, int, int, int, bool]:
    """Hashes of a token as a part of a value, as a neighbour, of its start and of its shape; and if it is a word."""
    key, is_word = text_key(token).strip("-"), token[0].isalpha()
    if token[0].isdigit():
        word = shape = f"0{min(len(token), 9)}"
    else:
        word = key if is_word else token[:2]
        shape = ("A" if token.isupper() else "Aa" if token[0].isupper() else "a") if is_word else word
    return _hash(key) * bool(key), _hash(word), _hash(word[:5]), _hash(shape), is_word


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) | 1


def _joined(*parts: Any) -> Hashes:
    mixed = np.zeros(np.shape(parts[0]), np.uint32)
    for part in parts:
        mixed = (mixed ^ (mixed >> 15) ^ np.asarray(part).astype(np.uint32)) * _MIX + np.uint32(1)
    return mixed


def _size(counts: Ints) -> Ints:
    """0, 1, 2 to 3, 4 to 7 and so on."""
    return np.asarray(np.frexp(counts)[1])
