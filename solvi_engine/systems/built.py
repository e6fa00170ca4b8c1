"""A system whose questions are answered by a fitted model and a slow path, under a promise and a monitor."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import product, repeat
from typing import Any, cast

import msgspec
import numpy as np

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import ConditionsLike, read_conditions
from solvi_engine.core.decision import Case, Decision, DecisionTrace, Reply, Verdict, to_person
from solvi_engine.core.inputs import as_case
from solvi_engine.errors import EncoderError, InputError, SolviError
from solvi_engine.heads import kind_of
from solvi_engine.knowledge.reading import LookUp
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.monitor.checked import CheckedAnswersReader
from solvi_engine.monitor.records import Outages
from solvi_engine.monitor.state import State, draw_spot_checks
from solvi_engine.monitor.watch import MonitorPosition, Watch
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.path import SlowPath, charged, slow_path_from
from solvi_engine.systems.calibrating import Definition, calibrated
from solvi_engine.systems.intake import Intake
from solvi_engine.systems.routing import Router
from solvi_engine.systems.spec import Parts, Spec, spec_of
from solvi_engine.systems.streams import LedgerStream, MemoryStream, Stream
from solvi_engine.systems.system import Recorder, Storage, System, checks_in_words
from solvi_engine.tasks.example_use import ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.kinds import task_of
from solvi_engine.tasks.scorer import Scored
from solvi_engine.tasks.settings import promise_of
from solvi_engine.tasks.task import Model
from solvi_engine.training import sentences
from solvi_engine.training.report import Report
from solvi_engine.training.slow_path import ask_slow
from solvi_engine.training.stored_examples import load_examples, store_examples

FAILURES_IN_A_ROW = 3  # of the slow path, before it counts as failing: one or two may be bad luck
CODE_CHANGED = "Its code has changed since the promise was calibrated; build it again."


class BuiltSystem(System):
    """A system that learned from examples. Get one from `build` or `Workspace.system`; it stays on its version.

    Args:
        definition: Its name, checks, slow path and storage.
        model: Its task and fitted scorer.
        spec: Its thresholds, monitor and report.
        examples: What it was built from. They are kept in memory only until the version is stored.
    """

    built = True

    def __init__(self, definition: Definition, model: Model, spec: Spec, examples: Examples | None = None) -> None:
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
        self._examples = examples
        self._router = Router(model.task, spec.routing, spec.slow)
        self._counterparts = model.task.counterparts(model.scorer, self.name)
        self._stream: Stream = MemoryStream(spec.monitor.start())
        self._erased: tuple[int, frozenset[int]] = (0, frozenset())  # the latest erasure, and the examples gone by then
        self._void: str | None = None  # why the promise no longer applies to this object
        self._seen: str | None = None  # the version that its last `revise` made, on which the next one is based
        self._failures: int | None = None  # of the slow path, since it last replied; None if it has never been called

    def revise(
        self,
        *,
        conditions: ConditionsLike | None = None,
        lookups: Iterable[Lookup] | None = None,
        max_error: float | None = None,
        max_risk: float | None = None,
        by: str | None = None,
        progress: Progress = no_progress,
    ) -> "BuiltSystem":
        """Change the terms of the live system, calibrate it again, and return that new live version.

        Whatever is not given stays as it is live now, even if this object is an older version. It is a Conflict if
        someone else has changed one of the given terms since this version.

        Args:
            conditions: The new condition table.
            lookups: The new lookups. One that the model reads cannot be dropped.
            max_error: A new promise, as in `build`.
            max_risk: The same, for the other kind of promise.
            by: Who does it, for the ledger.
            progress: Called with what is happening and the share that is done.
        """
        terms: dict[str, Any] = {"conditions": conditions, "lookups": lookups}
        if self.storage and self._version:
            registry, seen = self.storage.registry, self.storage.versions.get(self._seen or self._version).number
            terms |= {"max_error": max_error, "max_risk": max_risk, "based_on": seen, "progress": progress}
            self._seen = registry.change(self.name, by, "revised", **terms).id
            return cast(BuiltSystem, registry.at(self._seen, self.catalog))
        promise = self.spec.settings.promise
        if max_error is not None or max_risk is not None:
            promise = promise_of(max_error, max_risk, promise.delta)
        table = self.conditions if conditions is None else read_conditions(conditions, self.questions)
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
        model, examples = self.model._replace(task=self.model.task.with_settings(**settings)), self.examples()
        spec = calibrated(definition, model, self.report.fit, examples, progress, self.spec.parts)
        return BuiltSystem(definition, model, spec, examples)

    def require_current(self) -> None:
        """Raise unless its examples can still calibrate a new version. That would also start a fresh monitor."""
        if self._void:
            raise InputError(f"“{self.name}” cannot be revised. {self._void}")
        if self.mode().flag:
            raise InputError(f"A flag is up for “{self.name}”, so its old examples prove nothing today. Relearn first.")

    def store(self, then: Callable[[Connection, str], None], based_on: str | None = None) -> str:
        """Store this version, and return its id.

        Args:
            then: Called in the same transaction with that id, as to make it live. If it raises, nothing is stored.
            based_on: For a version that does not go live at once: the live one that it was made from.
        """
        assert self.storage
        versions, parts = self.storage.versions, self.spec.parts
        blobs = None if parts and parts.head else (*self.model.scorer.dump(), self.model.use.dump())
        with self.storage.ledger.database.write() as connection:
            if blobs:
                ledger = self.storage.ledger
                examples = parts.examples if parts else store_examples(ledger, connection, self.name, self.examples())
                head, reader, use = (versions.save_parts(connection, blob) for blob in blobs)
                parts = Parts(head, use, examples, reader)
            spec = msgspec.structs.replace(self.spec, parts=parts)
            terms = (self.steps, self.conditions, self.lookups, msgspec.Raw(msgspec.json.encode(spec)), self.key)
            version = versions.save(connection, VersionBody(self.name, self.questions, *terms, based_on))
            then(connection, version)
        self.spec = spec
        self._stored_as(self.storage, version)
        self.storage.registry.remember(self)
        return version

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
        return self.definition_with(self._slow_path())

    def definition_with(self, slow: SlowPath | None) -> Definition:
        """As `definition`, with another `slow` path or none."""
        return Definition(self.name, self.catalog, self.conditions, self.lookups, slow, self.storage, self.knowledge)

    @property
    def required(self) -> tuple[str, ...]:
        read = [name for name in self.model.scorer.inputs if name not in self.plan.steps]
        return tuple(dict.fromkeys([*read, *self.plan.required]))

    def explain(self) -> str:
        title = f"System “{self.name}”: {sentences.asked(self.questions)}"
        return sentences.as_text(title, self.report, checks_in_words(self.steps, self.conditions))

    def examples(self, numbers: Collection[int] | None = None) -> Examples:
        """The labelled examples, or only those with these `numbers`, such as a verdict's `nearest`."""
        if self._examples is None:
            assert self.storage and self.spec.parts
            return Examples(self.columns, load_examples(self.storage.ledger, self.spec.parts.examples, numbers))
        if numbers is None:
            return self._examples
        return Examples(self.columns, [example for example in self._examples.rows if example.number in numbers])

    def mode(self) -> OperatingMode:
        """The threshold in force just now, and whether a flag is up or the system has stopped."""
        position = self._stream.position()
        return self.spec.mode(position.state, self._void or position.broken)

    def resume(self, *, by: str, why: str) -> None:
        """Answer alone again after a change in the inputs was put right at its source, such as a wrong unit.

        Args:
            by: Who does it, for the ledger.
            why: What was put right.
        """
        if not by.strip() or not why.strip():
            raise InputError("Say who resumes the system, and why.")
        with self._stream.turn() as turn:
            if turn.position.broken:
                raise InputError(f"{turn.position.broken} Only relearning can bring “{self.name}” back.")
            turn.state = self.spec.monitor.start()._replace(seen=turn.state.seen)
            self._stream.record_resumption(turn, by, why)

    def preview(self, case: Mapping[str, Any]) -> Decision:
        mode, traces = self.mode(), self.plan.run_all([as_case(case)])
        scored = self._score(traces, no_progress, {})
        self._router.route(traces, scored, mode, self._ask_slow(traces, scored, mode, no_progress, {}))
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
        found: Outages = {"model": self._void, "slow path": None}
        try:
            if any(profile.column.kind == "text" for profile in self.spec.profiles):  # only those need the encoder
                self.model.scorer.score([DecisionTrace(dict.fromkeys(self.model.scorer.inputs), {}, {}, {}, {})])
        except EncoderError as error:
            found["model"] = str(error)
        try:
            if self.spec.routing.slow.overall is not None:
                self._calibrated_slow_path()
        except SolviError as error:
            found["slow path"] = str(error)
        return found

    def _decide(self, intake: Intake, record: Recorder | None, progress: Progress) -> list[Decision]:
        traces = self.plan.run_all(intake.cases)
        found: Outages = {"model": self._void}
        scored, replies = self._score(traces, progress, found), {}
        # A backlog is the hard end of a stream that the monitor has seen already, so it is not shown it again.
        bins = [] if intake.backlog else self.spec.monitor.bins(scored)

        def stepped(position: MonitorPosition) -> tuple[State, OperatingMode]:
            state = self.spec.monitor.step(position.state, bins)
            return state, self.spec.mode(state, found["model"] or position.broken)

        def write(connection: Connection) -> list[str | None]:
            assert record
            seen = turn.position.state.seen
            places = [-intake.backlog[at] for at in scored.places] if intake.backlog else range(seen, seen + len(bins))
            draw_spot_checks(self.spec.settings, scored, places)
            return record(connection, traces, mode, dict(zip(scored.places, bins, strict=False)))

        if self.spec.slow:  # calls are slow, so they come before the turn, in the mode that it will probably find
            replies = self._ask_slow(traces, scored, stepped(self._stream.position())[1], progress, found)
        with self._stream.turn() as turn:
            turn.state, mode = stepped(turn.position)
            self._router.route(traces, scored, mode, replies)
            if self._counterparts:
                self._counterparts.enforce(traces, turn.connection, keep=True)
            self._stream.record(turn, write, intake.source is not None, found)
        decided = zip(traces, turn.ids or repeat(None), strict=False)
        return [Decision(trace, self.plan.hardness, id, mode.flag) for trace, id in decided if id or not record]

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

    def _ask_slow(
        self, traces: list[DecisionTrace], scored: Scored, mode: OperatingMode, progress: Progress, found: Outages
    ) -> dict[int, Reply]:
        """The replies by the verdict's place. Whether the slow path works is added to what was `found`."""
        wanted = {
            at: (traces[place], question)
            for at, (place, question) in enumerate(self._router.asked(scored))
            if self._router.wants_slow(scored.verdicts[at], traces[place].input, mode)
        }
        if not wanted:
            return {}
        try:
            slow, found["slow path"] = charged(self._calibrated_slow_path(), self.storage), None
        except SolviError as error:
            found["slow path"] = str(error)
            return dict.fromkeys(wanted, Reply(error=str(error)))
        replies = ask_slow(slow, self.model, [*wanted.values()], self.columns, progress)
        for reply in replies:
            failure = self._router.failure_of(reply)
            before = FAILURES_IN_A_ROW if self._failures is None else self._failures
            self._failures = before + 1 if failure else 0
        if not failure or (self._failures or 0) >= FAILURES_IN_A_ROW:
            found["calls"] = failure
        return dict(zip(wanted, replies, strict=True))

    def _calibrated_slow_path(self) -> SlowPath:
        slow = self._slow_path()
        if not (slow and self.spec.slow) or slow.identity != self.spec.slow.identity:
            raise InputError("Its model or prompt has changed since the promise was calibrated; build again.")
        return slow

    def _slow_path(self) -> SlowPath | None:
        """The one that was passed, or else the stored one made again."""
        if self.spec.slow and self.slow is None:
            if self.spec.slow.settings is None:
                raise InputError("The slow path is a Python function, and it is not loaded. Pass it as slow=.")
            self.slow = slow_path_from(self.spec.slow.settings)
        return self.slow

    def _stored_as(self, storage: Storage, version: str) -> None:
        checks = CheckedAnswersReader(storage.ledger, self.name, version, self.spec.settings.promise)
        watch = Watch(storage.ledger, self.name, version, self.spec.monitor, checks)
        self._version, self._examples, self._stream = version, None, LedgerStream(storage.ledger.database, watch)


def load_version(storage: Storage, version: str, catalog: Catalog | None, slow: SlowPath | None) -> BuiltSystem:
    body, read = storage.versions.body(version), storage.versions.load_parts
    spec = spec_of(body)
    assert spec and spec.parts
    task = task_of(body.questions, spec.settings, spec.classes or body.questions[0].answer.options)
    head, use = kind_of(spec.settings.head).load(read(spec.parts.head)), ExampleUse.load(read(spec.parts.usage))
    model = Model(task, task.load(spec.profiles, head, read(spec.parts.reader), use), use)
    slow = slow if spec.slow else None
    system = BuiltSystem(
        Definition(storage.versions.name_of(version), catalog, body.conditions, body.lookups, slow, storage, None),
        model,
        spec,
    )
    system._stored_as(storage, version)
    if sorted(system.steps, key=str) != sorted(body.steps, key=str):
        system._void = CODE_CHANGED
    return system


def _forget(verdict: Verdict, erased: frozenset[int]) -> None:
    labels = zip(verdict.nearest, verdict.nearest_labels, strict=False)
    verdict.nearest_labels = tuple(label for number, label in labels if number not in erased)
    verdict.nearest = tuple(number for number in verdict.nearest if number not in erased)
