"""The task for a table with two records a row: are they the same? Its head reads how alike their fields are."""

from collections.abc import Sequence

import numpy as np

from solvi_engine.core.wording import listed
from solvi_engine.errors import BuildError
from solvi_engine.heads import Head
from solvi_engine.heads.archive import pack, unpack
from solvi_engine.heads.head import Rows
from solvi_engine.heads.pairs import Comparer, fit_comparer
from solvi_engine.progress import Progress
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.class_scorer import ClassScorer
from solvi_engine.tasks.classes import ClassTask
from solvi_engine.tasks.counterparts import Counterparts
from solvi_engine.tasks.example_use import FIT, ExampleUse
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.task import FitSummary, RepeatKeys, TrainingData, Values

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


class PairScorer(ClassScorer):
    """Its last profile is no input. It watches whether records are new, since the head knows no rivals of those."""

    def __init__(
        self, task: "PairTask", profiles: Sequence[Profile], head: Head, use: ExampleUse, reader: PairReader
    ) -> None:
        super().__init__(task.questions[0].name, task.classes, task.rare(use), profiles, head, use, len(profiles) - 1)
        self.reader = reader
        self._weighed = [column.name for column in reader.columns]

    def dump(self) -> tuple[bytes, bytes]:
        return self.head.dump(), pack({"comparer": self.reader.comparer.to_data(), "match": self.reader.match})

    def _derive(self, rows: Rows) -> tuple[Rows, Rows]:
        read, seen = self.reader.read(rows)
        return [(*row, records) for row, records in zip(rows, seen, strict=True)], read


class PairTask(ClassTask):
    def repeat_keys(self, read: Sequence[Column], columns: Sequence[Column], values: Values) -> RepeatKeys:
        """A record is in many pairs, so only a whole pair is a repeat."""
        pairs, groups = self.settings.pairs, super().repeat_keys(read, columns, values).groups
        assert pairs
        lefts, rights = (list(zip(*(values[field[side]] for field in pairs.fields), strict=True)) for side in (1, 2))
        by_left = groups is None and pairs.new_records
        return RepeatKeys([], [list(zip(lefts, rights, strict=True))], lefts if by_left else groups)

    def load(self, profiles: Sequence[Profile], head: Head, reader: bytes, use: ExampleUse) -> PairScorer:
        data, columns = unpack(reader), [profile.column for profile in profiles[:-1]]
        return PairScorer(
            self, profiles, head, use, PairReader(Comparer.from_data(data["comparer"]), columns, data["match"])
        )

    def counterparts(self, scorer: ClassScorer, system: str) -> Counterparts | None:
        pairs = self.settings.pairs
        assert pairs and isinstance(scorer, PairScorer)
        match = self.classes[scorer.reader.match]
        return Counterparts(system, self.questions[0].name, pairs, match) if pairs.one_counterpart else None

    def _fit_rows(
        self, data: TrainingData, profiles: list[Profile], rows: Rows, progress: Progress
    ) -> tuple[ClassScorer, ExampleUse, FitSummary]:
        pairs, columns, labels = self.settings.pairs, data.columns, data.labels[data.roles == FIT]
        assert pairs
        at = {column.name: place for place, column in enumerate(columns)}
        fields = [(name, columns[at[a]].kind, at[a], at[b]) for name, a, b in pairs.fields if a in at and b in at]
        if not fields:
            raise BuildError("No field is left that both records of a pair have.")
        reader = PairReader(fit_comparer(fields, rows, rivals=not pairs.new_records), columns, 0)
        rows, seen = reader.read(rows, fitted=True)
        likeness = np.nan_to_num(np.array([row[reader.comparer.likeness] for row in rows], float))
        reader.match = int(likeness[labels == 1].mean() > likeness[labels == 0].mean())
        limits = []
        if (share := 1 - seen.count(SEEN[0]) / len(seen)) > 0.05:
            limits.append(
                f"New records: {share:.0%} of the pairs share a record with another example, and the model weighs "
                "such rivals. The promise is for more pairs of the same records; for fresh ones, build with "
                "“new records”."
            )
        if pairs.one_counterpart:
            limits.append(
                "One counterpart each: a second match goes to a person. The figures are from before this rule."
            )
        note = f"Each row is a pair of records, compared field by field: {listed(field[0] for field in fields)}."
        head, use = self._fit_head(data, reader.columns, rows, progress)
        scorer = PairScorer(self, [*profiles, Profile.of(RECORDS, seen)], head, use, reader)
        return scorer, use, FitSummary(head.description, (note, *head.notes), tuple(limits))
