"""A model for a table with two records a row: its head reads how alike they are."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import listed
from solvi_engine.errors import BuildError
from solvi_engine.heads import Head
from solvi_engine.heads.archive import pack
from solvi_engine.heads.head import Rows
from solvi_engine.heads.pairs import Comparer, fit_comparer
from solvi_engine.learn.fitting import Fitting, Reading
from solvi_engine.learn.model import Model, Usage
from solvi_engine.learn.profile import Profile
from solvi_engine.tables.columns import Column

RECORDS = Column("records of the pair", "category")
SEEN = ("both new", "one seen among the examples", "both seen among the examples")


class PairReader:
    """Turns the rows of the columns into the rows that the head reads."""

    def __init__(self, comparer: Comparer, columns: Sequence[Column], match: int) -> None:
        self.comparer, self.match = comparer, match  # the class that says "the same"
        paired = {at for field in comparer.fields for at in field[2:]}
        self._others = [at for at in range(len(columns)) if at not in paired]
        self.columns = [*comparer.columns, *(columns[at] for at in self._others)]

    def read(self, rows: Rows, fitted: bool = False) -> tuple[Rows, list[str]]:
        compared, known = self.comparer.rows(rows, fitted)
        read = [(*own, *(row[at] for at in self._others)) for own, row in zip(compared, rows, strict=True)]
        return read, [SEEN[count] for count in known]

    @classmethod
    def from_data(cls, data: Mapping[str, Any], columns: Sequence[Column]) -> "PairReader":
        return cls(Comparer.from_data(data["comparer"]), columns, data["match"])


class PairModel(Model):
    """Its last profile is no input: it watches whether records are new, which hides their rivals from the head."""

    def __init__(
        self,
        question: Question,
        profiles: Sequence[Profile],
        head: Head,
        usage: Usage,
        classes: Sequence[Option],
        reader: PairReader,
    ) -> None:
        super().__init__(question, profiles, head, usage, classes, inputs=len(profiles) - 1)
        self.reader, self.match = reader, self.classes[reader.match]
        self._weighed = [column.name for column in reader.columns]

    def dump_reader(self) -> bytes:
        return pack({"comparer": self.reader.comparer.to_data(), "match": self.reader.match})

    def _derive(self, rows: Rows) -> tuple[Rows, Rows]:
        read, seen = self.reader.read(rows)
        return [(*row, records) for row, records in zip(rows, seen, strict=True)], read


def fit_pairs(fitting: Fitting) -> Reading:
    pairs, columns, labels = fitting.settings.pairs, fitting.columns, fitting.labels
    assert pairs
    at = {column.name: place for place, column in enumerate(columns)}
    fields = [(name, columns[at[a]].kind, at[a], at[b]) for name, a, b in pairs.fields if a in at and b in at]
    if not fields:
        raise BuildError("No field is left that both records of a pair have.")
    reader = PairReader(fit_comparer(fields, fitting.rows, rivals=not pairs.new_records), columns, 0)
    rows, seen = reader.read(fitting.rows, fitted=True)
    likeness = np.nan_to_num(np.array([row[reader.comparer.likeness] for row in rows], float))
    reader.match = int(likeness[labels == 1].mean() > likeness[labels == 0].mean())

    def model(
        question: Question, profiles: Sequence[Profile], head: Head, usage: Usage, classes: Sequence[Option]
    ) -> Model:
        return PairModel(question, [*profiles, Profile.of(RECORDS, seen)], head, usage, classes, reader)

    limits = []
    if (share := 1 - seen.count(SEEN[0]) / len(seen)) > 0.05:
        limits.append(
            f"New records: {share:.0%} of the pairs share a record with another example, and the model weighs such "
            "rivals. The promise is for more pairs of the same records; for fresh ones, build with “new records”."
        )
    if pairs.one_counterpart:
        limits.append("One counterpart each: a second match goes to a person. The figures are from before this rule.")
    note = f"Each row is a pair of records, compared field by field: {listed(field[0] for field in fields)}."
    return Reading(reader.columns, rows, model, (note,), tuple(limits))
