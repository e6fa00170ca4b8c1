"""What a build takes over from the system that it builds again."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import Condition, ConditionsLike, read_conditions
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import BuildError
from solvi_engine.ledger.versions import VersionBody, live_of
from solvi_engine.promise.threshold import Promise
from solvi_engine.review.team_records import renames_of
from solvi_engine.slow.path import SlowPath, as_slow_path, slow_path_from
from solvi_engine.systems.spec import spec_of
from solvi_engine.systems.system import Storage
from solvi_engine.systems.terms import in_labels_of, promise_in_labels
from solvi_engine.tables.columns import Kind
from solvi_engine.tasks.answer_kinds import AnswerChoice
from solvi_engine.tasks.examples import columns_of
from solvi_engine.tasks.promises import promise_of
from solvi_engine.tasks.score_columns import scores_in
from solvi_engine.tasks.scores import OWN_MODEL_HINT, Scores
from solvi_engine.tasks.settings import encoder_named


class Predecessor:
    """The live version under a build's name, if there is one.

    Each method takes arguments of `build`, and returns what is given there. For None it returns this version's choice,
    or else the default.
    """

    def __init__(self, storage: Storage | None, name: str, catalog: Catalog | None) -> None:
        self._storage, self._name, self._body = storage, name, VersionBody(name, ())
        self.version: str | None = None
        if storage and storage.ledger.query(live_of, name):
            self.version = storage.versions.active(name).id
            self._body = storage.versions.body(self.version)
        if self._body.steps and catalog is None:
            raise BuildError(
                f"“{name}” has steps in Python, which this build would drop. Pass its catalog, or choose another name."
            )
        spec = spec_of(self._body)
        self._settings = spec.settings if spec else None
        self._slow = spec.slow if spec else None
        self._columns = {column.name for column in spec.columns} if spec else set()

    @property
    def registered_head(self) -> str | None:
        return self._settings.head if self._settings and isinstance(self._settings.head, str) else None

    def encoder(self, given: object) -> str:
        return self._settings.encoder if given is None and self._settings else encoder_named(given)

    def promise(self, delta: float | None, **parts: Any) -> Promise:
        return promise_of(delta=delta, old=self._settings.promise if self._settings else None, **parts)

    def in_labels(self, promise: Promise, questions: Sequence[Question]) -> Promise:
        return promise_in_labels(questions[0], promise, self._renames(questions))

    def scores(self, given: object, asked: Any, examples: Any) -> Scores | None:
        if given is not None:
            if not isinstance(given, bool | Scores):
                raise BuildError(f'Give scores as in Scores(answer="prediction", confidence="p"); got {shown(given)}.')
            return scores_in(asked, examples) if given is True else given or None
        old = self._settings.scores if self._settings else None
        if old and (missing := [name for name in old.columns if name not in columns_of(examples)]):
            raise BuildError(
                f"“{self._name}” takes its answers from your own model, and the examples lack {listed(missing, 3)}. "
                "Name the new columns of its scores, or turn scores off to have a model learned."
            )
        return old

    def slow_path(self, given: object) -> SlowPath | None:
        if given is not None:
            return None if given is False else as_slow_path(given)
        if not (self._storage and self.version and self._slow):
            return None
        if path := self._storage.registry.slow_path_of(self.version):
            return path
        if self._slow.settings is None:
            raise BuildError(
                "Its slow path is a Python function, which this build would drop. Pass slow=it, or False. "
                + OWN_MODEL_HINT
            )
        return slow_path_from(self._slow.settings)

    def choices(
        self, examples: Any, exclude: Iterable[str] | None, kinds: Mapping[str, Kind] | None, **given: Any
    ) -> dict[str, Any]:
        """Fields of Settings. An earlier choice about a column that the new `examples` lack is dropped."""
        choices: dict[str, Any] = {"key": self._body.key, "kinds": {}}
        if old := self._settings:
            columns = columns_of(examples)
            if old.key in self._columns - columns:
                choices["key"] = None
            choices |= {
                "group": old.group if old.group in columns else None,
                "time": old.time if old.time in columns else None,
                "exclude": tuple(name for name in old.exclude if name in columns),
                "kinds": {name: kind for name, kind in old.kinds.items() if name in columns},
                "spot_checks": old.spot_checks,
                "gate": old.gate,
                "keep_learning": old.keep_learning,
            }
        if exclude is not None:
            choices["exclude"] = (exclude,) if isinstance(exclude, str) else tuple(exclude)
        choices["kinds"] |= dict(kinds or {})
        return choices | {name: None if value == "" else value for name, value in given.items() if value is not None}

    def answer(self, given: object, tolerance: float | str | None, asked: object, document: str | None) -> AnswerChoice:
        choice = AnswerChoice.of(given, tolerance)
        return choice if given == "auto" else choice.after(asked, self._body.questions, self._settings, document)

    def pair_choices(self, pairs: object, **given: bool | None) -> dict[str, bool]:
        old = self._settings.pairs if self._settings and pairs is not False else None
        return {name: bool(getattr(old, name, False) if value is None else value) for name, value in given.items()}

    def conditions(self, given: ConditionsLike | None, questions: Sequence[Question]) -> tuple[Condition, ...]:
        own = in_labels_of(questions[0], self._body.conditions, self._renames(questions))
        return read_conditions(own, questions, None) if given is None else read_conditions(given, questions, own)

    def lookups(self, given: Iterable[Lookup] | None) -> tuple[Lookup, ...]:
        return self._body.lookups if given is None else tuple(given)

    def _renames(self, questions: Sequence[Question]) -> Mapping[str, Any]:
        return self._storage.ledger.query(renames_of, self._name, questions[0].name) if self._storage else {}
