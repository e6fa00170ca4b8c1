"""A built system's results by group. Its examples are scored once, and again only after an erasure."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

from solvi_engine.core.plan import Plan
from solvi_engine.errors import EncoderError, InputError, StorageError
from solvi_engine.progress import no_progress
from solvi_engine.systems.spec import Spec
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.task import Model
from solvi_engine.training import group_sentences
from solvi_engine.training.calibration import HoldoutResults
from solvi_engine.training.groups import Measured
from solvi_engine.training.holdout import Holdout
from solvi_engine.training.weak_spots import WeakSpots, weak_spots

SLOW_ALONE = "Only System 2 answers here, and its replies to the examples are not kept. A period report has its groups."


class Measurable(Protocol):
    model: Model
    spec: Spec
    storage: Storage | None

    @property
    def plan(self) -> Plan: ...
    def examples(self) -> Examples: ...


def can_search(spec: Spec) -> bool:
    """Whether a version can have weak spots. It tells without the model, which may be dear to load."""
    return bool(spec.routing.model.overall is not None and _searchable(spec))


class GroupResults:
    def __init__(self) -> None:
        self._measured: tuple[int, Measured] | None = None  # with the latest erasure
        self._searched: tuple[Measured, WeakSpots] | None = None

    def measured(self, system: Measurable) -> Measured:
        if not system.spec.settings.head:
            raise InputError(SLOW_ALONE)
        if known := self._measured:
            with suppress(StorageError):  # A system outlives its closed workspace, and can still explain itself.
                known = known if known[0] == _erasure(system) else None
        if not known:
            erasure, results = (
                _erasure(system),
                Holdout(system.plan, system.model, system.examples()).run(None, no_progress),
            )
            known = self._measured = (
                erasure,
                Measured.of(results, system.model, system.spec.columns, system.spec.routing),
            )
        return known[1]

    def start_from(self, system: Measurable, results: HoldoutResults) -> None:
        """A build has just scored the examples."""
        if can_search(system.spec):
            self._measured = (
                _erasure(system),
                Measured.of(results, system.model, system.spec.columns, system.spec.routing),
            )

    def weak_spots(self, system: Measurable) -> WeakSpots:
        if not can_search(system.spec):
            return WeakSpots()
        measured = self.measured(system)
        if not self._searched or self._searched[0] is not measured:
            self._searched = measured, weak_spots(measured, _searchable(system.spec), system.spec.limits)
        return self._searched[1]

    def sections(self, system: Measurable, by: str | Iterable[str]) -> dict[str, list[str]]:
        """For the report's text."""
        tables = [self.measured(system).table(column) for column in ([by] if isinstance(by, str) else by)]
        try:
            spots = group_sentences.weak_spot_lines(self.weak_spots(system))
        except (EncoderError, StorageError) as error:
            spots = [f"They could not be searched for. {error}"]
        sections = {"Weak spots": spots} | {
            group_sentences.table_title(t): group_sentences.table_lines(t) for t in tables
        }
        if filled := [title for title, lines in sections.items() if lines]:
            sections[filled[-1]].append(group_basis(system.spec))
        return sections


def _searchable(spec: Spec) -> list[str]:
    """Not another model's own scores: that its less sure answers are wrong more often is no finding."""
    scores = spec.settings.scores.columns if spec.settings.scores else ()
    return [
        each.name for each in spec.columns if each.kind in ("category", "number", "date") and each.name not in scores
    ]


def _erasure(system: Measurable) -> int:
    return system.storage.latest_erasure() if system.storage else 0


def group_basis(spec: Spec) -> str:
    slow = " Only the model's own answers count: a period report has System 2's too." if spec.slow else ""
    return f"Groups are counted on every example that the model did not learn from. Ranges are 95% intervals.{slow}"
