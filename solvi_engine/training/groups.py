"""A version's results within the groups of any column, on the examples that it did not learn from.

They are worked out from the stored examples whenever they are asked for. So no value of a column is stored for them,
erased examples drop out, and a version of any release has them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from msgspec import Struct

from solvi_engine.core.routing import Routing
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.shares import Share
from solvi_engine.tables.columns import Column
from solvi_engine.tables.grouping import Grouping, grouping
from solvi_engine.tasks.legend import Legend
from solvi_engine.tasks.task import Model
from solvi_engine.training.calibration import HoldoutResults, Ints, Mask

EVERYONE = "All"


class GroupResult(Struct, frozen=True):
    """A share is None where no case could count toward it."""

    name: str
    cases: int
    alone: Share | None  # of the cases
    error: Share | None  # of the answers given alone
    missed: dict[str, Share]  # by true answer: the share of its cases that got another answer alone


class GroupTable(Struct, frozen=True):
    column: str
    read: bool  # by the model
    groups: tuple[GroupResult, ...]
    overall: GroupResult


@dataclass(frozen=True)
class Measured:
    """How the model did on each example that it did not learn from, and that no check settled."""

    read: frozenset[str]  # the columns that the model reads
    legend: Legend
    groupings: Mapping[str, Grouping]  # of every column
    units: Ints  # repeats share one
    labels: Ints
    given: Ints
    alone: Mask

    @classmethod
    def of(cls, results: HoldoutResults, model: Model, columns: Sequence[Column], routing: Routing) -> Self:
        """A slow path cannot be asked again later, so its cases count as handed over."""
        results = replace(results, slow=None)
        rows, (alone, _, given) = np.flatnonzero(~results.forced), results.answered(routing)
        cases = [results.cases[row] for row in rows.tolist()]
        return cls(
            frozenset(model.scorer.inputs),
            results.legend,
            {column.name: grouping(column, [case.get(column.name) for case in cases]) for column in columns},
            results.units[rows],
            results.labels[rows],
            given[rows],
            alone[rows],
        )

    @property
    def wrong(self) -> Mask:
        return np.asarray(self.alone & (self.given != self.labels))

    def subject_to(self, limit: Limit) -> tuple[Mask, Mask]:
        """The rows of which the limit is a share, and the mistakes that count against it."""
        if limit.answer is None:
            return self.alone if limit.kind == "max_error" else np.ones(len(self.alone), bool), self.wrong
        names = list(map(str, self.legend.classes))
        place = names.index(str(limit.answer)) if str(limit.answer) in names else -2
        true, given = (self.legend.holds(each, place) for each in (self.labels, self.given))
        return (true, self.alone & ~given) if limit.kind == "max_missed" else (self.alone & given, self.alone & ~true)

    def grouping(self, name: str) -> Grouping:
        if name not in self.groupings:
            raise InputError(f"The examples have no column {shown(name)}. {suggestion(name, self.groupings)}")
        return self.groupings[name]

    def share(self, hits: Mask, among: Mask) -> Share | None:
        """Repeats are taken to be wholly alike, so they add no certainty."""
        count, sizes = int(among.sum()), np.unique(self.units[among], return_counts=True)[1]
        return Share.of(int((hits & among).sum()), count, count / max(int(sizes @ sizes), 1))

    def table(self, name: str) -> GroupTable:
        names, codes, _ = self.grouping(name)
        groups = tuple(self._result(group, codes == place) for place, group in enumerate(names))
        return GroupTable(name, name in self.read, groups, self._result(EVERYONE, np.ones(len(codes), bool)))

    def _result(self, name: str, rows: Mask) -> GroupResult:
        wrong = self.wrong
        holds, present = self.legend.holds, np.flatnonzero(self.legend.counts(self.labels[rows])).tolist()
        shares = (
            (at, self.share(self.alone & ~holds(self.given, at), rows & holds(self.labels, at))) for at in present
        )
        missed = {str(self.legend.classes[at]): share for at, share in shares if share}
        alone, error = self.share(self.alone, rows), self.share(wrong, rows & self.alone)
        return GroupResult(name, int(rows.sum()), alone, error, missed)
