"""Turns the text model's score for each tag into log-odds, with the help of the tag's own name."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from solvi_engine.heads.arrays import Floats, Ints

# The next values were chosen on development data.
KNEES, MIDDLE = (0.3, 0.6), 0.35  # The log-odds bend at these scores, and pass zero at about that one.
STEM = 5  # letters by which a word of a text matches a word of a tag's name
SHARED_SCALE, OWN_SCALES = 10.0, np.array([0.7, 2.0, 1.0])  # the prior sizes of coefficients
MOST_CELLS = 400_000  # rows times tags, that are learned from


@dataclass(frozen=True)
class TagCurve:
    """One logistic curve for all tags, from which each departs as far as its own examples show."""

    names: list[list[int]]  # for each tag, the hashes of its words' stems
    prior: Floats  # each tag's log-odds among the examples
    shared: Floats
    own: Floats  # (tags, 3)

    @classmethod
    def fit(
        cls, tags: Sequence[object], prior: Floats, texts: Sequence[str], scores: Floats, truth: Ints, order: Ints
    ) -> Self:
        """The `scores` are out of fold. Of very many rows, the first in this `order` are used."""
        from scipy.sparse import csr_array, hstack
        from sklearn.linear_model import LogisticRegression  # Imported here, so that deciding never waits for it.

        blank = cls([sorted(_stems(str(tag))) for tag in tags], prior, np.zeros(0), np.zeros(0))
        some = order[: MOST_CELLS // len(tags)]
        shared, own = blank._features([texts[at] for at in some], scores[some])
        cells, width = shared.shape[0] * len(tags), own[0].size
        starts = np.arange(cells + 1) * len(OWN_SCALES)
        by_tag = csr_array((own.ravel(), np.tile(np.arange(width), len(some)), starts), (cells, width))
        design = hstack([csr_array(shared.reshape(cells, -1)), by_tag], "csr")
        model = LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(design, truth[some].ravel())
        return cls(blank.names, prior, model.coef_[0, :-width], model.coef_[0, -width:].reshape(len(tags), -1))

    def logits(self, texts: Sequence[str], scores: Floats) -> Floats:
        parts = []
        for start in range(0, len(texts), step := MOST_CELLS // len(self.names)):
            shared, own = self._features(texts[start : start + step], scores[start : start + step])
            parts.append(shared @ self.shared + (own * self.own).sum(axis=-1))
        return np.concatenate(parts)

    def _features(self, texts: Sequence[str], scores: Floats) -> tuple[Floats, Floats]:
        """Each as (rows, tags, features)."""
        named, ones, (low, high) = np.zeros(scores.shape), np.ones(scores.shape), KNEES
        for row, text in zip(named, texts, strict=True):
            row[[tag for stem in _stems(text) for tag in self._tags_of.get(stem, ())]] = 1
        shared = [ones, scores, scores.clip(0, low), scores.clip(high, 1), ones * self.prior, named]
        return SHARED_SCALE * np.stack(shared, axis=-1), OWN_SCALES * np.stack([ones, scores - MIDDLE, named], axis=-1)

    @cached_property
    def _tags_of(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for tag, stems in enumerate(self.names):
            for stem in stems:
                found.setdefault(stem, []).append(tag)
        return found


def _stems(text: str) -> set[int]:
    return {zlib.crc32(word[:STEM].encode(errors="replace")) for word in re.findall(r"[^\W_]+", text.casefold())}
