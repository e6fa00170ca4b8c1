"""Counts the word and character n-grams of texts by their hashes (feature hashing; Weinberger et al. 2009).

Only hashes are ever stored. Stored models depend on these exact hashes, so they must not change.
"""

import re
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from solvi_engine.heads.arrays import Ints, Matrix

Hashes = NDArray[np.uint64]

SLOTS = 2**20  # The columns of a count matrix. With a million of them, few n-grams collide.
WORD_GRAM_SIZES = (1, 2)  # These sizes and the next were chosen on development data.
CHARACTER_GRAM_SIZES = (2, 3, 4, 5)
OPENING, ENDING = 3_000, 1_000  # The characters of a long text that are read unless it is read whole.
SPELLED = 300  # Character n-grams are numerous, so they cover only this many leading characters.

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # In Thai, Lao, kana and Han, each character counts as a word.
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+|[^\w\s.,'’]")
_MIX = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, the usual multiplier for mixing bits.


def count_grams(texts: Sequence[str], whole: bool = True) -> tuple[Ints, NDArray[np.uint32], Ints]:
    """Return three parallel arrays: the position of a text, the hash of an n-gram, and its count in that text.

    The hash of a word n-gram is even, and that of a character n-gram is odd.
    """
    words = [_words(text if whole else _shortened(text)) for text in texts]
    spelled = [f" {' '.join(each)} "[:SPELLED] if each else "" for each in words]
    found = _word_grams(words, WORD_GRAM_SIZES) + _character_grams(spelled, CHARACTER_GRAM_SIZES, 1)
    pairs, counts = np.unique(np.concatenate(found), return_counts=True)
    return (pairs >> 32).astype(np.intp), pairs.astype(np.uint32), counts


def word_hashes(texts: Sequence[str]) -> tuple[Ints, NDArray[np.uint32]]:
    """As `count_grams`, for each single word without its punctuation."""
    (found,) = _word_grams([[word for word in _words(text) if word[0].isalpha()] for text in texts], (1,))
    return (found >> 32).astype(np.intp), found.astype(np.uint32)


def count_words(texts: Sequence[Sequence[str]], sizes: Sequence[int] = (1,)) -> Matrix:
    """Count the word n-grams of tokenised texts, as a sparse (texts, SLOTS) matrix."""
    return _in_slots(_word_grams(texts, sizes), len(texts))


def count_characters(texts: Sequence[str], sizes: Sequence[int]) -> Matrix:
    """Count the character n-grams of texts, as a sparse (texts, SLOTS) matrix."""
    return _in_slots(_character_grams(texts, sizes, 0), len(texts))


def _in_slots(grams: list[Hashes], texts: int) -> Matrix:
    found = np.concatenate(grams)
    places = ((found >> 32).astype(np.int32), (found >> 1).astype(np.int32) & (SLOTS - 1))
    return csr_array((np.ones(len(found), np.float32), places), shape=(texts, SLOTS))


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _shortened(text: str) -> str:
    return text if len(text) <= OPENING + ENDING else f"{text[:OPENING]} {text[-ENDING:]}"


def _word_grams(texts: Sequence[Sequence[str]], sizes: Sequence[int]) -> list[Hashes]:
    hashes = np.array([zlib.crc32(word.encode(errors="replace")) for words in texts for word in words], np.uint64)
    return _hashed_grams(hashes, texts, sizes, 0)


def _character_grams(texts: Sequence[str], sizes: Sequence[int], kind: int) -> list[Hashes]:
    characters = np.frombuffer("".join(texts).encode("utf-32-le", errors="replace"), np.uint32)
    return _hashed_grams(characters.astype(np.uint64), texts, sizes, kind)


def _hashed_grams(symbols: Hashes, texts: Sequence[Sequence[str]], sizes: Sequence[int], kind: int) -> list[Hashes]:
    """For each size, the n-grams that lie within one text, as (text << 32) + hash. `kind` is the lowest bit."""
    text = np.repeat(np.arange(len(texts), dtype=np.uint64) << 32, [len(each) for each in texts])
    rolling, found = np.ones(len(symbols) + 1, np.uint64), []
    for size in range(1, max(sizes) + 1):
        rolling = (rolling[:-1] ^ symbols[size - 1 :]) * _MIX
        if size in sizes:
            starts = text[: len(rolling)]
            found.append((starts + (rolling >> 33 << 1) + np.uint64(kind))[starts == text[size - 1 :]])
    return found
