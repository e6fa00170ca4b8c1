"""The first stage of the models of tags and numbers: what the texts of a row say, by ridge regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from solvi_engine.heads.arrays import Floats, Ints
from solvi_engine.heads.head import Rows, Scores, texts_of
from solvi_engine.progress import Progress, part_of
from solvi_engine.tables.columns import Column

if TYPE_CHECKING:  # The text model needs SciPy, which a table model should not wait for.
    from solvi_engine.heads.kernel import TextModel

SIGNALS = [0, 5]  # of those that `interpret` gives: the text's length, and its similarity to the nearest example


class TextReading(NamedTuple):
    scores: Floats  # (rows, outputs); zero without a text
    signals: Floats  # (rows, signals); there are none without a text
    neighbours: Ints | None = None  # as in `Scores`, and so are the next
    similarities: Floats | None = None
    other_languages: NDArray[np.str_] | None = None

    def scored(self, probabilities: Floats, trust: Floats) -> Scores:
        return Scores(probabilities, trust, None, self.neighbours, self.similarities, None, self.other_languages)


@dataclass(frozen=True)
class TextEstimator:
    outputs: int
    columns: Sequence[int] = ()
    model: "TextModel | None" = None

    def read(self, rows: Rows) -> TextReading:
        if self.model is None:
            return TextReading(np.zeros((len(rows), self.outputs)), np.zeros((len(rows), 0)))
        found = self.model.read(texts := texts_of(rows, self.columns))
        neighbours, languages = self.model.positions[found.neighbours], self.model.references.other_languages(texts)
        return TextReading(found.scores, found.signals[:, SIGNALS], neighbours, found.similarities, languages)

    def describe(self, reads_columns: bool) -> str:
        """What the model goes by, for the report."""
        parts = []
        if self.model:
            by = "meaning and wording" if self.model.references.encoder else "wording"
            parts.append(f"compares the text with {len(self.model.positions):,} labelled examples, by {by}")
        if reads_columns:
            parts.append(f"weighs the {'other ' * bool(self.model)}columns")
        return f"It {', and '.join(parts) or 'found nothing in the columns'}."

    def to_data(self) -> dict[str, Any]:
        return vars(self) | {"model": self.model and self.model.to_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        if not data["model"]:
            return cls(data["outputs"])
        from solvi_engine.heads.kernel import TextModel

        return cls(data["outputs"], data["columns"], TextModel.from_data(data["model"]))


class FittedText(NamedTuple):
    estimator: TextEstimator
    positions: Ints  # of the rows that have out-of-fold results
    reading: TextReading  # those results
    notes: list[str]


def fit_text_estimator(
    columns: Sequence[Column],
    rows: Rows,
    targets: Floats,
    groups: Ints,
    units: Ints,
    encoder: str,
    rng: np.random.Generator,
    progress: Progress,
) -> FittedText:
    """`targets` are (rows, outputs). Rows with like targets share one of the `groups`, by which columns are weighed."""
    places = [at for at, column in enumerate(columns) if column.kind == "text" and any(row[at] for row in rows)]
    if not places:
        blank = TextEstimator(targets.shape[1])
        return FittedText(blank, np.arange(len(rows)), blank.read(rows), [])
    from solvi_engine.heads.encoder_choice import encoder_for
    from solvi_engine.heads.ridge import fit_text_to

    texts, mixed = texts_of(rows, places), any(column.kind != "text" for column in columns)
    chosen, notes = encoder_for(encoder, texts, part_of(progress, 0, 0.05))
    model, known = fit_text_to(targets, texts, groups, units, chosen, mixed, rng, part_of(progress, 0.05, 1))
    reading = TextReading(known.scores, known.signals[:, SIGNALS])
    return FittedText(TextEstimator(targets.shape[1], places, model), known.positions, reading, notes)
