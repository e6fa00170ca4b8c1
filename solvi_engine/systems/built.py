"""A system whose questions are answered by a fitted model and a slow path, under a promise and a monitor."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from operator import attrgetter
from typing import Any, Unpack, cast

import numpy as np
from msgspec import structs

from solvi_engine.core.catalog import Lookup
from solvi_engine.core.conditions import ConditionsLike, read_conditions
from solvi_engine.core.decision import Case, Decision, DecisionTrace, Verdict, to_person
from solvi_engine.core.inputs import as_case
from solvi_engine.errors import EncoderError, InputError
from solvi_engine.knowledge.reading import LookUp
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.versions import live_of, require_standing
from solvi_engine.monitor.records import Outages
from solvi_engine.monitor.state import STOPS, Bins, State, draw_spot_checks
from solvi_engine.monitor.watch import MonitorPosition, Watch
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.path import SlowPath
from solvi_engine.systems.calibrating import Definition, calibrated
from solvi_engine.systems.grouped import GroupResults
from solvi_engine.systems.intake import Intake
from solvi_engine.systems.keeping_current import current_turn
from solvi_engine.systems.recording import Recording
from solvi_engine.systems.routing import Router
from solvi_engine.systems.scored_cases import ScoredCases
from solvi_engine.systems.slow_calls import SlowCaller
from solvi_engine.systems.spec import Spec
from solvi_engine.systems.streams import LedgerStream, MemoryStream, Stream
from solvi_engine.systems.system import Storage, System, checks_in_words
from solvi_engine.systems.terms import promise_in_labels
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.promises import PROMISE_TERMS, PromiseTerms, promise_of
from solvi_engine.tasks.scorer import Scored
from solvi_engine.tasks.small_step import SmallStep
from solvi_engine.tasks.task import Model
from solvi_engine.training import sentences
from solvi_engine.training.fitting import check_key
from solvi_engine.training.groups import GroupTable
from solvi_engine.training.report import Report
from solvi_engine.training.stored_examples import load_examples
from solvi_engine.training.weak_spots import WeakSpots

FLAG_IS_UP = "A flag is up for {}, so its old examples prove nothing today. Relearn first, or let the reviews lower it."
CODE_CHANGED = "Its code has changed since the promise was calibrated; build it again."
_connection_of = attrgetter("connection")


class _Superseded(Exception):
    """Another version has gone live."""


class BuiltSystem(System):
    """A system that learned from examples. Get one from `build` or `Workspace.system`.

    It stays on its version, except that with `keep_learning` the live version decides the cases that it is asked.

    Args:
        definition: Its name, checks, slow path and storage.
        model: Its task and fitted scorer.
        spec: Its thresholds, monitor and report.
        examples: What it was built from. They are kept in memory only until the version is stored.
        step: What `model` is made of, if it is a small step on an earlier one.
    """

    built = True

    def __init__(
        self,
        definition: Definition,
        model: Model,
        spec: Spec,
        examples: Examples | None = None,
        step: SmallStep | None = None,
    ) -> None:
        self.step = step
        self.unstored_from = 0  # before it is stored: the first number of the examples that its `spec` lacks
        self._superseded = False
        self.model, self.spec, self.columns, self.slow = model, spec, spec.columns, definition.slow
        super().__init__(
            definition.catalog,
            model.task.questions,
            name=definition.name,
            storage=definition.storage,
            knowledge=definition.knowledge,
            conditions=definition.conditions,
            lookups=definition.lookups,
            key=spec.settings.key,
        )
        self._examples, self.grouped = examples, GroupResults()
        self._router = Router(model.task, spec.routing, spec.slow)
        self._slow_caller = SlowCaller(definition, model, self._router, spec.columns)
        self._counterparts = model.task.counterparts(model.scorer, self.name)
        self._stream: Stream = MemoryStream(spec.monitor.start())
        self._erased: tuple[int, frozenset[int]] = (0, frozenset())  # the latest erasure, and the examples gone by then
        self._void: str | None = None  # why the promise no longer applies to this object
        self._seen: str | None = None  # the version that its last `revise` made, on which the next one is based

    def revise(
        self,
        *,
        conditions: ConditionsLike | None = None,
        lookups: Iterable[Lookup] | None = None,
        keep_learning: bool | None = None,
        by: str | None = None,
        progress: Progress = no_progress,
        **parts: Unpack[PromiseTerms],
    ) -> "BuiltSystem":
        """Change the terms of the live system, calibrate it again, and return that new live version.

        Whatever is not given stays as it is live now, even if this object is an older version. It is a Conflict if
        someone else has changed one of the given terms since this version.

        Args:
            conditions: The new condition table.
            lookups: The new lookups. One that the model reads cannot be dropped.
            keep_learning: As in `build`.
            by: Who does it, for the ledger.
            progress: Called with what is happening and the share that is done.
            **parts: Those of the promise that change, as in `build`: `max_error`, `max_risk`, `max_missed`,
                `max_wrong`, `never_alone` and `segments`.
        """
        if unknown := parts.keys() - set(PROMISE_TERMS):
            raise TypeError(f"revise() got an unexpected keyword argument {min(unknown)!r}")
        terms: dict[str, Any] = {"conditions": conditions, "lookups": lookups, "keep_learning": keep_learning}
        if self.storage and self._version:
            self.storage.ledger.query(require_standing, self._version, self.name)  # another may have its name by now
            registry, seen = self.storage.registry, self.storage.versions.get(self._seen or self._version).number
            terms |= {**parts, "based_on": seen, "progress": progress}
            self._seen = registry.change(self.name, by, "revised", **terms).id
            return cast(BuiltSystem, registry.at(self._seen, self.catalog))
        promise = promise_in_labels(self.questions[0], promise_of(old=self.spec.settings.promise, **parts), {})
        table = self.conditions if conditions is None else read_conditions(conditions, self.questions, self.conditions)
        definition = replace(
            self.definition, conditions=table, lookups=tuple(self.lookups if lookups is None else lookups)
        )
        return self.recalibrated(definition, progress, promise=promise)

    def recalibrated(self, definition: Definition, progress: Progress, **settings: Any) -> "BuiltSystem":
        """The same model under another `definition` and other `settings`, not stored. `progress` is as in `revise`."""
        self.require_current()
        for old in self.lookups:
            if old not in definition.lookups and old.relation in self.model.scorer.inputs:
                raise InputError(f"The model reads the lookup of “{old.relation}”. To drop it, build again.")
        check_key(settings.get("key"), [column.name for column in self.columns])
        model, examples = self.model._replace(task=self.model.task.with_settings(**settings)), self.examples()
        spec = calibrated(definition, model, self.report.fit, examples, progress, self.spec.parts, self.spec)
        return BuiltSystem(definition, model, spec, examples, self.step)

    def learning(self, keep_learning: bool) -> "BuiltSystem":
        """The same in all but `keep_learning`, not stored."""
        if self._void:
            raise InputError(f"“{self.name}” cannot be revised. {self._void}")
        model = self.model._replace(task=self.model.task.with_settings(keep_learning=keep_learning))
        spec = structs.replace(self.spec, settings=model.task.settings)
        system = BuiltSystem(self.definition_with(self.slow), model, spec, step=self.step)
        system.doubt_slow_function(self)
        return system

    def require_current(self) -> None:
        """Raise unless its examples can still calibrate a new version. That would also start a fresh monitor."""
        if self._void:
            raise InputError(f"“{self.name}” cannot be revised. {self._void}")
        if self.mode().flag:
            raise InputError(FLAG_IS_UP.format(f"“{self.name}”"))

    def stored_as(self, version: str, spec: Spec) -> None:
        """From now on it is this `version` of its workspace, with the `spec` that was stored. Its monitor is there."""
        assert self.storage
        ledger = self.storage.ledger
        self._stream = LedgerStream(ledger.database, Watch(ledger, self.name, version, spec.watched))
        self.spec, self._version, self._examples, self.unstored_from = spec, version, None, 0
        self.erasure = self.storage.versions.erasure_in(version)
        if sorted(self.steps, key=str) != sorted(self.storage.versions.body(version).steps, key=str):
            self._void = CODE_CHANGED

    def doubt_slow_function(self, like: "BuiltSystem | None" = None) -> None:
        """Have a slow function checked on stored examples before its use, or as far as it is in a system `like` it."""
        if like:
            return self._slow_caller.take_over(like._slow_caller)
        return self._slow_caller.doubt(self._stored_examples)

    def take_in(self, intake: Intake, progress: Progress = no_progress) -> list[Decision]:
        if self._superseded and (live := self._live()) is not self:
            return live.take_in(intake, progress)
        try:
            return super().take_in(intake, progress)
        except _Superseded:
            self._superseded = True
            return self.take_in(intake, progress)

    def save(self) -> str:
        """The id of this version, which `build`, `revise` and `relearn` have stored."""
        if self._version is None:
            raise InputError(f"“{self.name}” has no storage; pass storage=Workspace(...) when you build it.")
        return self._version

    @property
    def report(self) -> Report:
        """What was measured when this version was calibrated."""
        return self.spec.report

    @property
    def definition(self) -> Definition:
        """All that the next version takes over, apart from the examples and the settings."""
        return self.definition_with(self._slow_caller.path())

    def slow_in_use(self) -> SlowPath | None:
        """The slow path that asking this system may call, if it has one that can be called."""
        called = self.spec.routing.slow.overall is not None and not self._slow_caller.obstacle()
        return self._slow_caller.path() if called else None

    def definition_with(self, slow: SlowPath | None) -> Definition:
        """As `definition`, with another `slow` path or none."""
        return Definition(self.name, self.catalog, self.conditions, self.lookups, slow, self.storage, self.knowledge)

    @property
    def required(self) -> tuple[str, ...]:
        read = [name for name in self.model.scorer.inputs if name not in self.plan.steps]
        return tuple(dict.fromkeys([*read, *self.plan.required, *self.spec.settings.promise.segments]))

    def explain(self, by: str | Iterable[str] = ()) -> str:
        """The report as text, with the weak spots, and the results for each group of the columns named in `by`."""
        title = f"System “{self.name}”: {sentences.asked(self.questions)}"
        groups = self.grouped.sections(self, by)
        return sentences.as_text(title, self.report, checks_in_words(self.steps, self.conditions), groups)

    def groups(self, by: str) -> GroupTable:
        """The results for each group of the examples' column `by`, on those that the model did not learn from."""
        return self.grouped.measured(self).table(by)

    def weak_spots(self) -> WeakSpots:
        """The groups, by one column or two, in which those examples show that a limit of the promise does not hold."""
        return self.grouped.weak_spots(self)

    def examples(self, numbers: Collection[int] | None = None) -> Examples:
        """The labelled examples, or only those with these `numbers`, such as a verdict's `nearest`."""
        if self._examples is None:
            stored = self._stored_examples(numbers)
            if (
                self.report.fit.held_reviews
            ):  # it shares records with earlier versions, whose labels may have been undone
                own = set(self.model.use.numbers.tolist())
                stored.rows = [row for row in stored.rows if row.origin is None or row.number in own]
            return stored
        if numbers is None:
            return self._examples
        return Examples(self.columns, [example for example in self._examples.rows if example.number in numbers])

    def mode(self) -> OperatingMode:
        """The threshold in force just now, and whether a flag is up or the system has stopped."""
        return self.spec.mode(self._stream.position().state, self._void)

    def resume(self, *, by: str, why: str) -> None:
        """Answer alone again after a change in the inputs was put right at its source, such as a wrong unit.

        Args:
            by: Who does it, for the ledger.
            why: What was put right.
        """
        if not by.strip() or not why.strip():
            raise InputError("Say who resumes the system, and why.")
        with self._stream.turn() as turn:
            if turn.connection:
                require_standing(turn.connection, self.save(), self.name)
            if (course := turn.state.course).stop == "mistakes":
                raise InputError(
                    f"{STOPS[course.stop]} Only further reviews, or relearning, can bring “{self.name}” back."
                )
            if course.broken:
                course = structs.replace(course, void=(*course.void, (course.alarm, turn.position.seq)))
            course = structs.replace(course, alarm=0, broken=(), slow=None if course.threshold is None else course.slow)
            turn.state = self.spec.monitor.start()._replace(seen=turn.state.seen, course=course)
            self._stream.record_resumption(turn, by, why)

    def preview(self, case: Mapping[str, Any]) -> Decision:
        if self.storage and self._version and self.spec.settings.keep_learning and (live := self._live()) is not self:
            return live.preview(case)
        state, traces = self._stream.position().state, self.plan.run_all([as_case(case)])
        scored, mode = self._score(traces, no_progress, {}), self.spec.mode(state, self._void)
        self._mark_surplus(scored, self._bins(scored, state), state)
        self._router.route(traces, scored, mode, self._slow_caller.ask(traces, scored, mode, no_progress, {}))
        if self._counterparts:
            with self.storage.ledger.database.read() if self.storage else nullcontext() as connection:
                self._counterparts.enforce(traces, connection, keep=False)
        return Decision(traces[0], self.plan.hardness, None, mode.flag)

    def try_on(self, decided: Sequence[DecisionTrace]) -> list[DecisionTrace]:
        traces = self.plan.run_all([trace.input for trace in decided])
        scored = self._score(traces, no_progress, {})
        olds = [decided[place].answers.get(question.name) for place, question in self._router.asked(scored)]
        self._router.route(traces, scored, self.mode(), {at: v.slow for at, v in enumerate(olds) if v and v.slow})
        return traces

    def retrace(
        self, cases: list[Case], recorded: Sequence[DecisionBody], look_ups: Iterable[LookUp] | None = None
    ) -> list[DecisionTrace]:
        traces = super().retrace(cases, recorded, look_ups)
        for trace, body in zip(traces, recorded, strict=True):  # a model that was not available scored nothing
            trace.answers |= {name: old for name, old in body.answers.items() if old.cause == "unavailable"}
        self._router.route_as_recorded(traces, self.model.scorer.score(traces), recorded, bool(look_ups))
        if self._counterparts:
            self._counterparts.as_recorded(traces, recorded)
        return traces

    def obstacles(self) -> Outages:
        found: Outages = {"model": self._void, "slow path": self._slow_caller.obstacle()}
        if any(profile.column.kind == "text" for profile in self.spec.profiles):  # only those need the encoder
            self._score([DecisionTrace(dict.fromkeys(self.model.scorer.inputs), {}, {}, {}, {})], no_progress, found)
        return found

    def _load_again(self, storage: Storage, version: str) -> None:
        vars(self).update(vars(storage.registry.at(version, self.catalog)), _seen=self._seen)

    def _decide(self, cases: Sequence[Case], recording: Recording | None, progress: Progress) -> list[Decision]:
        found: Outages = {"model": self._void}
        # A backlog is the hard end of a stream that the monitor has seen already, so it is not shown it again.
        watched, hardness = not (recording and recording.fresh.backlog), self.plan.hardness
        pending = self._scored_cases(cases, progress, found, watched)

        def redo(places: list[int], writers_wait: bool) -> None:
            again = self._scored_cases(
                [cases[place] for place in places], no_progress, found, False, calls=not writers_wait
            )
            pending.mend(places, again, len(self.questions))

        traces, take = pending.traces, self._stream.turn
        with current_turn(recording.ledger, take, _connection_of, traces, redo) if recording else take() as turn:
            scored, replies = pending.scored, pending.replies
            bins = self._bins(scored, turn.state) if watched else []
            if self.spec.settings.keep_learning and not turn.position.live and self._live() is not self:
                raise _Superseded
            turn.state, mode = self._stepped(turn.position, bins, found)
            self._mark_surplus(scored, bins, turn.state)
            self._router.route(traces, scored, mode, replies)
            if self._counterparts:
                self._counterparts.enforce(traces, turn.connection, keep=True)
            if recording is None:
                return [Decision(trace, hardness, None, mode.flag) for trace in traces]
            seen, backlog = turn.position.state.seen, recording.fresh.backlog
            places = [-backlog[at] for at in scored.places] if backlog else range(seen, seen + len(bins))
            chance = turn.state.course.chance(self.spec.settings.spot_checks, seen, len(places))
            draw_spot_checks(self.spec.settings.seed, chance, scored, places)
            write = partial(
                recording.write, traces=traces, mode=mode, bins=dict(zip(scored.places, bins, strict=False))
            )
            ids = self._stream.record(turn, write, recording.fresh.source is not None, found)
        return [Decision(trace, hardness, id, mode.flag) for trace, id in zip(traces, ids, strict=True) if id]

    def _scored_cases(
        self, cases: Sequence[Case], progress: Progress, found: Outages, watched: bool, calls: bool = True
    ) -> ScoredCases:
        traces = self.plan.run_all(cases)
        scored, replies = self._score(traces, progress, found), {}
        if self.spec.slow and calls:  # calls are slow, so they come before the turn, in its likely mode
            bins = self.spec.monitor.bins(scored) if watched else []
            likely = self._stepped(self._stream.position(), bins, found)[1]
            replies = self._slow_caller.ask(traces, scored, likely, progress, found)
        return ScoredCases(traces, scored, replies)

    def _stepped(self, position: MonitorPosition, bins: Sequence[Bins], found: Outages) -> tuple[State, OperatingMode]:
        """The monitor's state once it has seen these cases, and the mode in which they are decided."""
        state = self.spec.monitor.step(position.state, bins)
        return state, self.spec.mode(state, found["model"])

    def _bins(self, scored: Scored, state: State) -> list[Bins]:
        return self.spec.monitor.bins(scored, () if state.course.tilt is None else self.model.task.answers)

    def _mark_surplus(self, scored: Scored, bins: Sequence[Bins], state: State) -> None:
        for verdict, own in zip(scored.verdicts, bins if state.mix else (), strict=False):
            verdict.surplus = self.spec.monitor.surplus(state, own)

    def _live(self) -> System:
        """Itself, unless it was live once and another version is now."""
        assert self.storage and self._version
        live = self.storage.ledger.query(live_of, self.name)
        if live in (None, self._version) or not self.storage.versions.get(self._version).was_live:
            self._superseded = False
            return self
        return self.storage.registry.at(live or "", self.catalog)

    def _stored_examples(self, numbers: Collection[int] | None) -> Examples:
        assert self.storage and self.spec.parts
        return Examples(self.columns, load_examples(self.storage.ledger, self.spec.parts.examples, numbers))

    def _score(self, traces: list[DecisionTrace], progress: Progress, found: Outages) -> Scored:
        """Without its encoder, the model hands every case over. No reason names an example that has been erased."""
        try:
            scored = self.model.scorer.score(traces, progress)
        except EncoderError as error:
            found["model"] = str(error)
            for trace, question in product(traces, self.questions):
                trace.answers.setdefault(question.name, to_person("unavailable", f"The model cannot run. {error}"))
            return Scored([], [], [], np.zeros(0))
        if self.storage and self.spec.parts and any(verdict.nearest for verdict in scored.verdicts):
            if (erasure := self.storage.latest_erasure()) != self._erased[0]:
                kept = {example.number for example in self.examples().rows}
                self._erased = erasure, frozenset(self.model.use.numbers.tolist()) - kept
            for verdict in scored.verdicts if self._erased[1] else ():
                _forget(verdict, self._erased[1])
        return scored


def _forget(verdict: Verdict, erased: frozenset[int]) -> None:
    labels = zip(verdict.nearest, verdict.nearest_labels, strict=False)
    verdict.nearest_labels = tuple(label for number, label in labels if number not in erased)
    verdict.nearest = tuple(number for number in verdict.nearest if number not in erased)
