"""The labelled examples that a text is compared with: by wording (TF-IDF) and by meaning (the encoder)."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from solvi_engine.heads.arrays import Floats, Ints, Matrix, dots, positions_in
from solvi_engine.heads.encoder import Encoder, encoder_with
from solvi_engine.heads.encoder_files import ENGLISH
from solvi_engine.heads.grams import count_grams, word_hashes
from solvi_engine.heads.languages import Languages, prose_of
from solvi_engine.heads.tfidf import smoothed_idf, tf_idf
from solvi_engine.progress import Progress, no_progress

Texts = Sequence[Sequence[str]]  # For each row, its text in each text column. A blank is "".

MEANING_SHARE = 0.7  # The encoder's share of a similarity; wording has the rest. It was chosen on development data.
WORD_SHARE = 0.3  # The share of words in wording; characters have the rest. It was chosen on development data.
UNKNOWN_SHARE = 1 / 3  # With fewer words that no example has, a text is taken to be in their language.
CHUNK = 512  # Texts that are handled at once, which bounds memory.
WEIGHING_ROWS = 1_500  # Columns are weighed on a sample of this size, because all pairs of rows are compared.
DENSE_GRAMS = 256  # In a batch, this many common n-grams are multiplied as a dense matrix, which is far quicker.


@dataclass(frozen=True)
class References:
    """The TF-IDF vectors and the embeddings of the examples that the text model keeps."""

    keys: NDArray[np.uint64]  # Sorted. Each is (text column << 32) + the hash of an n-gram.
    wording: Matrix  # sparse (keys, examples): TF-IDF weights
    meaning: NDArray[np.float32]  # (examples, width); the width is 0 without an encoder
    encoder: str | None  # The identity of the encoder that gave `meaning`.
    importance: Floats  # One value for each text column.
    encoder_name: str = ENGLISH
    whole: bool = True  # Heads from before format 2 read only the start of a text, with its HTML and its quotes.
    languages: Languages | None = None  # Those heads have none either, and take a text in any.

    @classmethod
    def fit(cls, texts: Texts, importance: Floats, encoder: Encoder | None, progress: Progress) -> Self:
        grams, vectors = [], []
        for start in range(0, len(texts), CHUNK):
            progress("Reading the texts", start / len(texts))
            row, key, count = _grams(texts[start : start + CHUNK])
            grams.append((row + start, key, count))
            vectors.append(_meaning(texts[start : start + CHUNK], importance, encoder))
        row, key, count = map(np.concatenate, zip(*grams, strict=True))
        keys, place, frequency = np.unique(key, return_inverse=True, return_counts=True)
        weights = _wording(row, key, count, frequency[place], len(texts), importance)
        places = (place.astype(np.int32), row.astype(np.int32))
        identity, name = (encoder.identity, encoder.name) if encoder else (None, ENGLISH)
        wording = csr_array((_as_stored(weights), places), (len(keys), len(texts)))
        return cls(keys, wording, _as_stored(np.concatenate(vectors)), identity, importance, name)

    def addition(self, texts: Texts) -> Self:
        """Further examples, with their n-grams weighed as among these. `joined` puts the two together."""
        row, key, count = _grams(texts, self.whole)
        keys, place, frequency = np.unique(key, return_inverse=True, return_counts=True)
        known = positions_in(self.keys, keys)
        frequency[known >= 0] += self._frequencies[known[known >= 0]]
        weights = _wording(row, key, count, frequency[place], len(self.meaning) + len(texts), self.importance)
        places = (place.astype(np.int32), row.astype(np.int32))
        wording = csr_array((_as_stored(weights), places), (len(keys), len(texts)))
        meaning = _as_stored(_meaning(texts, self.importance, self._same_encoder(), self.whole))
        return replace(self, keys=keys, wording=wording, meaning=meaning)

    def joined(self, other: Self) -> Self:
        keys, parts = np.union1d(self.keys, other.keys), []
        for each in (self, other):
            cells = each.wording.tocoo()
            rows = keys.searchsorted(each.keys).astype(np.int32)[cells.row]
            parts.append(csr_array((cells.data, (rows, cells.col)), (len(keys), len(each.meaning))))
        return replace(self, keys=keys, wording=hstack(parts, "csr"), meaning=np.vstack([self.meaning, other.meaning]))

    def only(self, examples: Ints) -> Self:
        return replace(self, wording=self.wording[:, examples], meaning=self.meaning[examples])

    def compare(self, texts: Texts) -> tuple[Floats, Floats]:
        """The cosines to the examples by wording and by meaning, each as (texts, examples).

        Without an encoder, both are by wording.
        """
        encoder = self._same_encoder()
        if not texts:
            return (np.zeros((0, len(self.meaning)), np.float32),) * 2
        row, key, count = _grams(texts, self.whole)
        place = positions_in(self.keys, key)
        known = place >= 0
        frequency = np.ones(len(key), int)  # An unknown n-gram weighs as much as the rarest, and matches nothing.
        frequency[known] = self._frequencies[place[known]]
        weights = _wording(row, key, count, frequency, len(self.meaning), self.importance)[known]
        if len(texts) == 1:
            wording = (weights @ self.wording[place[known]])[None]
        else:
            places = (row[known].astype(np.int32), place[known].astype(np.int32))
            wording = self._by_wording(csr_array((weights, places), (len(texts), len(self.keys))))
        return wording, dots(
            _meaning(texts, self.importance, encoder, self.whole), self.meaning
        ) if encoder else wording

    def other_languages(self, texts: Texts) -> NDArray[np.str_]:
        """For each row, the code of its language if the examples lack that, and otherwise ""."""
        if self.languages is None:
            return np.full(len(texts), "")
        prose = list(map(prose_of, texts))
        row, hashes = word_hashes(prose)
        keys = (np.arange(len(self.importance), dtype=np.uint64)[:, None] << 32) + hashes
        unknown = (positions_in(self.keys, keys.ravel()) < 0).reshape(keys.shape).all(axis=0)
        odd = np.bincount(row, unknown, len(texts)) >= UNKNOWN_SHARE * np.bincount(row, None, len(texts)).clip(1)
        return np.array(
            [self.languages.other(text) if asks else "" for text, asks in zip(prose, odd, strict=True)], str
        )

    def compare_own(self, examples: Ints) -> tuple[Floats, Floats]:
        """As `compare`, for some of the examples themselves."""
        wording = self._by_wording(self.wording[:, examples].T.tocsr())
        return wording, self.meaning[examples] @ self.meaning.T if self.encoder else wording

    def to_data(self) -> dict[str, Any]:
        return {
            "keys": self.keys,
            "starts": self.wording.indptr,
            "examples": self.wording.indices.astype(np.uint16),
            "weights": self.wording.data.astype(np.float16),
            "meaning": self.meaning.astype(np.float16),
            "encoder": self.encoder,
            "importance": self.importance,
            "encoder_name": self.encoder_name,
            "whole": self.whole,
            "languages": self.languages and asdict(self.languages),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        parts = (data["weights"].astype(np.float32), data["examples"].astype(np.int32), data["starts"])
        wording = csr_array(parts, (len(data["keys"]), len(data["meaning"])))
        reading = data["encoder"], data["importance"], data.get("encoder_name", ENGLISH), data.get("whole", False)
        languages = Languages(**data["languages"]) if data.get("languages") else None
        return cls(data["keys"], wording, data["meaning"].astype(np.float32), *reading, languages)

    def _same_encoder(self) -> Encoder | None:
        return None if self.encoder is None else encoder_with(self.encoder, self.encoder_name)

    def _by_wording(self, queries: Matrix) -> Floats:
        common, dense, rare = self._split_grams
        cosines: Floats = (queries @ rare).toarray()
        cosines += queries[:, common].toarray() @ dense
        return cosines

    @cached_property
    def _frequencies(self) -> Ints:
        return np.asarray(np.diff(self.wording.indptr))

    @cached_property
    def _split_grams(self) -> tuple[Ints, Floats, Matrix]:
        """The commonest n-grams, their weights as a dense matrix, and the other weights as a sparse one."""
        common = np.argsort(-self._frequencies, kind="stable")[:DENSE_GRAMS]
        rare = self.wording.copy()
        rare.data[np.repeat(np.isin(np.arange(len(self.keys)), common), self._frequencies)] = 0
        rare.eliminate_zeros()
        return common, self.wording[common].toarray(), rare


def weigh_columns(texts: Texts, labels: Ints, units: Ints, rng: np.random.Generator) -> Floats:
    """The importance of each text column: how much more often than chance a text's five nearest share its label."""
    if len(texts[0]) == 1:
        return np.ones(1)
    sample = rng.permutation(len(texts))[:WEIGHING_ROWS]
    agree, others = labels[sample, None] == labels[sample], units[sample, None] != units[sample]
    gains = []
    for column in range(len(texts[0])):
        alone = References.fit([[texts[at][column]] for at in sample], np.ones(1), None, no_progress)
        cosines = alone.compare_own(np.arange(len(sample)))[0] * others
        nearest = np.argsort(-cosines, axis=1, kind="stable")[:, :5]
        gains.append(np.take_along_axis(agree & others, nearest, axis=1).mean() - (agree & others).mean())
    gain = np.maximum(gains, 0) + 0.01
    return np.asarray(gain / gain.max())


def blend(wording: Floats, meaning: Floats) -> Floats:
    return (1 - MEANING_SHARE) * wording + MEANING_SHARE * meaning


def _as_stored(values: Floats) -> NDArray[np.float32]:
    """Round to the stored precision, so that a loaded model scores exactly as the fitted one did."""
    return values.astype(np.float16).astype(np.float32)


def _grams(texts: Texts, whole: bool = True) -> tuple[Ints, NDArray[np.uint64], Ints]:
    position, hashes, counts = count_grams([text for row in texts for text in row], whole)
    row, column = np.divmod(position, len(texts[0]))
    return row, (column.astype(np.uint64) << 32) + hashes, counts


def _wording(
    row: Ints, key: NDArray[np.uint64], count: Ints, frequency: Ints, examples: int, importance: Floats
) -> NDArray[np.float32]:
    """TF-IDF weights of length 1 for each row.

    The words and the characters of each column are normalised apart and then mixed, so a column counts by its
    importance, however long its text is.
    """
    column, spelled = (key >> 32).astype(np.intp), (key & 1).astype(np.intp)
    weights = tf_idf(count, smoothed_idf(frequency, examples), (row * len(importance) + column) * 2 + spelled)
    weights *= np.sqrt(importance[column] * np.where(spelled, 1 - WORD_SHARE, WORD_SHARE))
    return np.asarray(weights / np.sqrt(np.bincount(row, weights**2)[row]), np.float32)


def _meaning(texts: Texts, importance: Floats, encoder: Encoder | None, whole: bool = True) -> Floats:
    if encoder is None:
        return np.zeros((len(texts), 0), np.float32)
    vectors = encoder.encode([text for row in texts for text in row], whole).reshape(len(texts), -1)
    vectors *= np.sqrt(importance).repeat(encoder.width)
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6))
