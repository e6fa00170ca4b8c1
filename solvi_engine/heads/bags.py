"""Whole texts as sparse TF-IDF vectors over hashed runs of words or characters. No text is kept."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from solvi_engine.heads.arrays import Floats, Ints
from solvi_engine.heads.grams import runs

SLOTS = 2**20
Matrix = Any  # a csr_array with a row for each text


def count_words(texts: Sequence[Sequence[str]], sizes: Sequence[int] = (1,)) -> Matrix:
    hashes = np.array([zlib.crc32(word.encode(errors="replace")) for words in texts for word in words], np.uint64)
    return _counted(hashes, texts, sizes)


def count_characters(texts: Sequence[str], sizes: Sequence[int]) -> Matrix:
    letters = np.frombuffer("".join(texts).encode("utf-32-le", errors="replace"), np.uint32)
    return _counted(letters.astype(np.uint64), texts, sizes)


def _counted(symbols: Any, texts: Sequence[Sequence[str]], sizes: Sequence[int]) -> Matrix:
    found = np.concatenate(runs(symbols, [len(text) for text in texts], sizes, 0))
    places = ((found >> 32).astype(np.int32), (found >> 1).astype(np.int32) & (SLOTS - 1))
    return csr_array((np.ones(len(found), np.float32), places), shape=(len(texts), SLOTS))


@dataclass(frozen=True)
class Rarity:
    """How much each slot counts. One that was never seen counts most."""

    slots: Ints
    weights: Floats  # of `slots`, and last, of any other

    @classmethod
    def of(cls, counts: Matrix) -> Self:
        slots, texts = np.unique(counts.indices, return_counts=True)
        weights = 1 + np.log((1 + counts.shape[0]) / (1 + np.append(texts, 0)))
        return cls(np.append(slots, SLOTS).astype(np.int32), weights.astype(np.float32))

    def weigh(self, counts: Matrix) -> Matrix:
        """Rows of length 1, or 0 for an empty text."""
        at = np.searchsorted(self.slots, counts.indices)
        values = (1 + np.log(counts.data)) * self.weights[np.where(self.slots[at] == counts.indices, at, -1)]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return csr_array((values, counts.indices, counts.indptr), shape=counts.shape)
