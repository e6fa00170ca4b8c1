"""A fitted head, which gives rows their probabilities, their trust and the reasons for them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile
from zlib import error as BadStream

import numpy as np
from numpy.typing import NDArray

from solvi_engine.errors import StorageError
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.heads.arrays import Floats, Ints, softmax
from solvi_engine.heads.forest import Forest
from solvi_engine.heads.linear import Linear
from solvi_engine.heads.logistic import predict_binary
from solvi_engine.promise.gate import HeldOutClasses
from solvi_engine.tables.columns import Value
from solvi_engine.tables.messages import own_words

if TYPE_CHECKING:  # The text model needs SciPy, which a table model should not wait for.
    from solvi_engine.heads.kernel import TextModel

Rows = Sequence[tuple[Value, ...]]

FORMAT = 1  # The version of the stored layout.
# How far a row's scores may move with its batch or the processor, through rounding in single precision.
TOLERANCE = 1e-4
RECENT_SAY = 0.75  # The weight of a table's latest reviews beside its trees. It was chosen on development data.
CHUNK = 256  # Rows that are scored at once, which bounds memory.
# Format 1 stores these fields under other names.
_STORED_NAMES = {"trust_model": "trust_judge", "familiarity_model": "familiarity_judge"}


@dataclass(slots=True)
class Scores:
    """What a head predicts for some rows.

    Args:
        probabilities: The probability of each class, as (rows, classes).
        trust: The score from 0 to 1 that the threshold applies to. A higher one means a safer answer.
        familiarity: A score from 0 to 1 that is low for an input of no known class.
        neighbours: The nearest labelled examples as positions among the fit rows, as (rows, 3).
        similarities: The similarity, from 0 to 1, to each of `neighbours`.
        text_scores: The scores from the text alone, as (rows, classes).
        other_languages: The code of each row's language if the examples lack it, and otherwise "".
    """

    probabilities: Floats
    trust: Floats
    familiarity: Floats | None = None
    neighbours: Ints | None = None  # (rows, 3): the nearest labelled examples, as positions among the fit rows
    similarities: Floats | None = None
    text_scores: Floats | None = None
    other_languages: NDArray[np.str_] | None = None


@dataclass(frozen=True, slots=True)
class HeldOut:
    """Out-of-fold predictions: some fit rows, as scored by a head that was fitted without them.

    Args:
        positions: The positions of these rows among the fit rows.
        trust: The trust of each row.
        answers: The likeliest class of each row.
        confidence: The probability of that class.
    """

    positions: Ints
    trust: Floats
    answers: Ints
    confidence: Floats


@dataclass(frozen=True, kw_only=True)
class Head:
    """A fitted model. Its logits are `bias`, plus `sharpness` times the text's scores, plus the output of the trees.

    Get one from `fit_head` or `load_head`. Threads may share it.

    Args:
        description: A sentence for the report on how the model works.
        notes: Sentences for the report on anything that limited the fit.
        columns: The number of values in a row.
        bias: The base logit of each class.
        forest: The boosted trees, if any helped.
        text: The text model, if there is a text column.
        text_columns: The positions of the columns that the text model reads.
        sharpness: The factor that turns text scores into logits.
        shown_classes: The classes whose text scores the trees see as further columns.
        trust_model: The logistic coefficients that give trust. Without them, trust is the top probability.
        familiarity_model: The logistic coefficients that give familiarity, if the head has it.
        held_out: Out-of-fold predictions for fit rows. They are not stored, so a loaded head has None.
        strangers: Scores for rows of held-out classes, if the head has familiarity. They are not stored either.
        recent: For a table, a model of the latest reviews that has most of the say. It is stored apart.
        stages: For a number, the trees that estimate it. An erasure finds their categories here.
    """

    description: str
    notes: list[str]
    columns: int
    bias: Floats
    forest: Forest | None = None
    text: "TextModel | None" = None
    text_columns: Sequence[int] = ()
    sharpness: float = 0.0
    shown_classes: Sequence[int] = ()
    trust_model: Floats | None = None
    familiarity_model: Floats | None = None
    held_out: HeldOut | None = None
    strangers: HeldOutClasses | None = None
    recent: Linear | None = None
    stages: Sequence[Forest | None] = ()

    def predict(self, rows: Rows) -> Scores:
        """Score rows. Whatever batch a row is in, its scores differ by less than `TOLERANCE`.

        Args:
            rows: Tuples of values, in the order of the columns that the head was fitted on.
        """
        if len(rows) <= CHUNK:
            return self._predict(rows)
        with ThreadPoolExecutor(2 if self.text else 1) as pool:  # One part is encoded while another is compared.
            parts = list(pool.map(self._predict, (rows[part] for part in _parts(rows))))
        joined: dict[str, Any] = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(Scores)
            if getattr(parts[0], field.name) is not None
        }
        return Scores(**joined)

    def weights(self, rows: Rows, answers: Sequence[int] | Ints, scores: Scores | None = None) -> Floats | None:
        """How far each column moved the logit of each row's answer, as (rows, columns). None if all columns are text.

        Text columns share the text model's contribution in proportion to their importance.

        Args:
            rows: The rows to explain.
            answers: The class to explain for each row.
            scores: The result of `predict` for these rows. Without it, their texts are read again.
        """
        if len(self.text_columns) == self.columns:
            return None
        answers = np.asarray(answers, np.intp)
        text_scores = (scores or self.predict(rows)).text_scores if self.text else None
        weights = np.zeros((len(rows), self.columns + len(self.shown_classes)))
        if self.forest:
            for part in _parts(rows):
                widened = rows[part] if text_scores is None else self._widened(rows[part], text_scores[part])
                weights[part] = self.forest.weights(widened, answers[part], weights.shape[1])
        if self.text and text_scores is not None:
            push = self.sharpness * (text_scores[np.arange(len(rows)), answers] - text_scores.mean(axis=1))
            push += weights[:, self.columns :].sum(axis=1)
            importance = self.text.references.importance
            weights[:, self.text_columns] = np.outer(push, importance / importance.sum())
        if self.recent:
            return (1 - RECENT_SAY) * weights + RECENT_SAY * self.recent.weights(rows, answers, self.columns)
        return weights[:, : self.columns]

    def logits(self, rows: Rows, text_scores: Floats) -> Floats:
        """The logits of rows whose texts have already been scored, as (rows, classes).

        Args:
            rows: The rows, for the trees to read.
            text_scores: The text model's scores for them, as (rows, classes).
        """
        logits = self.bias + self.sharpness * text_scores
        if self.forest:
            for part in _parts(rows):
                logits[part] += self.forest.logits(self._widened(rows[part], text_scores[part]))
        return logits

    def dump(self) -> bytes:
        """The head as bytes for `load_head`. They hold only JSON and arrays."""
        data = {
            _STORED_NAMES.get(k, k): v for k, v in vars(self).items() if k not in ("held_out", "strangers", "recent")
        }
        models = {name: data[name].to_data() for name in ("forest", "text") if data[name]}
        if stages := data.pop("stages"):
            models["stages"] = [forest and forest.to_data() for forest in stages]
        return pack({"format": FORMAT} | data | models)

    def _predict(self, rows: Rows) -> Scores:
        if self.text is None:
            logits = self.forest.logits(rows) + self.bias if self.forest else np.tile(self.bias, (len(rows), 1))
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            trust = 1 / odds.sum(axis=1)
            if self.recent is None:
                return Scores(odds * trust[:, None], trust)
            blended = (1 - RECENT_SAY) * odds * trust[:, None] + RECENT_SAY * self.recent.probabilities(rows)
            return Scores(blended, blended.max(axis=1))

        texts = texts_of(rows, self.text_columns, self.text.references.whole)
        reading = self.text.read(texts)
        probabilities = softmax(self.logits(rows, reading.scores))
        signals = with_confidence(reading.signals, probabilities)
        return Scores(
            probabilities,
            probabilities.max(axis=1) if self.trust_model is None else predict_binary(self.trust_model, signals),
            None if self.familiarity_model is None else predict_binary(self.familiarity_model, reading.signals),
            self.text.positions[reading.neighbours],
            reading.similarities,
            reading.scores,
            self.text.references.other_languages(texts),
        )

    def _widened(self, rows: Rows, text_scores: Floats) -> Rows:
        return [(*row, *shown) for row, shown in zip(rows, text_scores[:, self.shown_classes].tolist(), strict=True)]


def load_head(stored: bytes) -> Head:
    """Restore a built-in head. Nothing in the bytes is run as code.

    Args:
        stored: The bytes that `Head.dump` returned.

    Raises:
        StorageError: If the bytes are damaged or have an unknown format.
    """
    try:
        data = unpack(stored)
        if (found := data.pop("format")) != FORMAT:
            raise StorageError(f"The stored model has format {found}, and this version reads {FORMAT}. Upgrade it.")
        if data["forest"]:
            data["forest"] = Forest.from_data(data["forest"])
        data["stages"] = tuple(each and Forest.from_data(each) for each in data.get("stages", ()))
        if data["text"]:
            from solvi_engine.heads.kernel import TextModel

            data["text"] = TextModel.from_data(data["text"])
        renamed = {name: data.pop(stored_name) for name, stored_name in _STORED_NAMES.items()}
        return Head(**data, **renamed)
    except (BadZipFile, BadStream, EOFError, KeyError, TypeError, ValueError) as error:
        raise StorageError(f"The stored model is damaged ({error}). Build the system again.") from error


def texts_of(rows: Rows, columns: Sequence[int], whole: bool = True) -> list[list[str]]:
    """Each row's texts as a model reads them. `whole` is that of its `References`."""
    texts = [["" if row[column] is None else str(row[column]).strip() for column in columns] for row in rows]
    return [list(map(own_words, row)) for row in texts] if whole else texts


def with_confidence(signals: Floats, probabilities: Floats) -> Floats:
    """The signals with two more columns: the top probability and its log odds."""
    confidence = probabilities.max(axis=1).clip(1e-3, 1 - 1e-3)
    return np.column_stack([signals, confidence, np.log(confidence / (1 - confidence))])


def _parts(rows: Rows) -> list[slice]:
    return [slice(start, start + CHUNK) for start in range(0, len(rows), CHUNK)]
