"""Texts as hashed runs of words and of characters. Only the hashes are ever stored."""

import re
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads.arrays import Ints

WORD_RUNS = (1, 2)
CHARACTER_RUNS = (2, 3, 4, 5)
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
    hashes = np.array([zlib.crc32(word.encode(errors="replace")) for each in words for word in each], np.uint64)
    characters = np.frombuffer("".join(spelled).encode("utf-32-le", errors="replace"), np.uint32).astype(np.uint64)
    found = runs(hashes, [len(each) for each in words], WORD_RUNS, 0)
    found += runs(characters, [len(each) for each in spelled], CHARACTER_RUNS, 1)
    pairs, counts = np.unique(np.concatenate(found), return_counts=True)
    return (pairs >> 32).astype(np.intp), pairs.astype(np.uint32), counts


def _shortened(text: str) -> str:
    return text if len(text) <= OPENING + ENDING else f"{text[:OPENING]} {text[-ENDING:]}"


def runs(symbols: NDArray[np.uint64], lengths: list[int], sizes: Sequence[int], kind: int) -> list[NDArray[np.uint64]]:
    """For each size, the runs that stay within a text, as (text << 32) + hash."""
    text = np.repeat(np.arange(len(lengths), dtype=np.uint64) << 32, lengths)
    rolling, found = np.ones(len(symbols) + 1, np.uint64), []
    for size in range(1, max(sizes) + 1):
        rolling = (rolling[:-1] ^ symbols[size - 1 :]) * _MIX
        if size in sizes:
            starts = text[: len(rolling)]
            found.append((starts + (rolling >> 33 << 1) + np.uint64(kind))[starts == text[size - 1 :]])
    return found
