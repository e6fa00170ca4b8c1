"""Texts as hashed runs of words and of characters. Only the hashes are ever stored."""

import re
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from solvi_engine.heads.arrays import Ints, Matrix

Hashes = NDArray[np.uint64]

SLOTS = 2**20
WORD_GRAM_SIZES = (1, 2)
CHARACTER_GRAM_SIZES = (2, 3, 4, 5)
OPENING, ENDING = 3_000, 1_000  # the characters of a long text that are read for words
SPELLED = 300  # and those that are also read character by character

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han: each character is a word
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+|[^\w\s.,'’]")
_MIX = np.uint64(0x9E3779B97F4A7C15)


def count_grams(texts: Sequence[str]) -> tuple[Ints, NDArray[np.uint32], Ints]:
    """Parallel arrays: the text's position, a hash, and how often it occurs there. The hash of words is even and that
    of characters odd."""
    words = [_WORD.findall(unicodedata.normalize("NFKC", _shortened(text)).casefold()) for text in texts]
    spelled = [f" {' '.join(each)} "[:SPELLED] if each else "" for each in words]
    found = _word_grams(words, WORD_GRAM_SIZES) + _character_grams(spelled, CHARACTER_GRAM_SIZES, 1)
    pairs, counts = np.unique(np.concatenate(found), return_counts=True)
    return (pairs >> 32).astype(np.intp), pairs.astype(np.uint32), counts


def count_words(texts: Sequence[Sequence[str]], sizes: Sequence[int] = (1,)) -> Matrix:
    return _in_slots(_word_grams(texts, sizes), len(texts))


def count_characters(texts: Sequence[str], sizes: Sequence[int]) -> Matrix:
    return _in_slots(_character_grams(texts, sizes, 0), len(texts))


def _in_slots(grams: list[Hashes], texts: int) -> Matrix:
    found = np.concatenate(grams)
    places = ((found >> 32).astype(np.int32), (found >> 1).astype(np.int32) & (SLOTS - 1))
    return csr_array((np.ones(len(found), np.float32), places), shape=(texts, SLOTS))


def _shortened(text: str) -> str:
    return text if len(text) <= OPENING + ENDING else f"{text[:OPENING]} {text[-ENDING:]}"


def _word_grams(texts: Sequence[Sequence[str]], sizes: Sequence[int]) -> list[Hashes]:
    hashes = np.array([zlib.crc32(word.encode(errors="replace")) for words in texts for word in words], np.uint64)
    return _hashed_grams(hashes, texts, sizes, 0)


def _character_grams(texts: Sequence[str], sizes: Sequence[int], kind: int) -> list[Hashes]:
    characters = np.frombuffer("".join(texts).encode("utf-32-le", errors="replace"), np.uint32)
    return _hashed_grams(characters.astype(np.uint64), texts, sizes, kind)


def _hashed_grams(symbols: Hashes, texts: Sequence[Sequence[str]], sizes: Sequence[int], kind: int) -> list[Hashes]:
    """For each size, the runs that stay within a text, as (text << 32) + hash."""
    text = np.repeat(np.arange(len(texts), dtype=np.uint64) << 32, [len(each) for each in texts])
    rolling, found = np.ones(len(symbols) + 1, np.uint64), []
    for size in range(1, max(sizes) + 1):
        rolling = (rolling[:-1] ^ symbols[size - 1 :]) * _MIX
        if size in sizes:
            starts = text[: len(rolling)]
            found.append((starts + (rolling >> 33 << 1) + np.uint64(kind))[starts == text[size - 1 :]])
    return found
