"""A system whose question is answered by a fitted model and a slow path, under a promise and a monitor."""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from itertools import repeat
from typing import Any

import msgspec

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import ConditionsLike
from solvi_engine.core.decision import Case, Decision, DecisionTrace, Reply, Verdict
from solvi_engine.core.inputs import as_case
from solvi_engine.documents.counterparts import Counterparts
from solvi_engine.errors import InputError, SolviError
from solvi_engine.knowledge.reading import LookUp
from solvi_engine.learn import sentences
from solvi_engine.learn.dispatch import Dispatch, ask_slow
from solvi_engine.learn.examples import Examples, load_examples, store_examples
from solvi_engine.learn.measuring import make_report
from solvi_engine.learn.model import Model, Scored
from solvi_engine.learn.report import Fit, Report
from solvi_engine.learn.settings import Settings, promise_of
from solvi_engine.learn.trial import run_trial
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, OperatingMode
from solvi_engine.ledger.versions import LiveBody, VersionBody
from solvi_engine.monitor.checked import CheckedAnswersReader
from solvi_engine.monitor.state import Bins, Monitor, State, is_drawn
from solvi_engine.monitor.watch import MonitorPosition, Watch
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.path import SlowPath, charged, slow_path_from
from solvi_engine.systems.models import load_model
from solvi_engine.systems.routing import Router
from solvi_engine.systems.spec import Parts, Spec, spec_of
from solvi_engine.systems.system import Storage, System, checks_in_words, packed_inputs
from solvi_engine.tables.columns import Column

CODE_CHANGED = "Its code has changed since the promise was calibrated; build it again."


class BuiltSystem(System):
    """Made by `build` or loaded by `Workspace.system`. One object stays on one version."""

    built = True
    spec: Spec
    _state: State  # the monitor's, while there is no ledger to keep it

    def __init__(
        self, model: Model, columns: Iterable[Column], catalog: Catalog | None, slow: SlowPath | None, **options: Any
    ) -> None:
        self.model = model
        self.columns = tuple(columns)
        self.slow = slow
        super().__init__(catalog, model.questions, **options)
        self._counterparts: Counterparts | None = None
        self._examples: Examples | None = None  # kept in memory only while there is no ledger to read them from
        self._erasure = 0  # the latest one that the model knows of
        self._void: str | None = None
        self._watch: Watch | None = None
        self._lock = threading.Lock()

    @classmethod
    def load(cls, storage: Storage, version: str, catalog: Catalog | None, slow: SlowPath | None) -> "BuiltSystem":
        body = storage.versions.body(version)
        spec = spec_of(body)
        assert spec and spec.parts
        system = cls(
            load_model(body.questions, spec, storage.versions),
            spec.columns,
            catalog,
            slow if spec.dispatch else None,
            name=body.system,
            storage=storage,
            conditions=body.conditions,
            lookups=body.lookups,
        )
        system._adopt(spec, version)
        if sorted(system.steps, key=str) != sorted(body.steps, key=str):
            system._void = CODE_CHANGED
        return system

    def calibrate(
        self, fit: Fit, examples: Examples, settings: Settings, progress: Progress, parts: Parts | None = None
    ) -> None:
        """Set the thresholds, the monitor and the report from the rows that the head never saw."""
        trial = run_trial(
            self.plan.run_all,
            self.model,
            examples,
            settings,
            charged(self.slow, self.storage),
            progress,
        )
        progress("Setting the promise", 0.95)
        report = make_report(self.model, fit, trial, settings)
        point, dispatch = report.point, None
        if self.slow and trial.second:
            models = tuple(sorted({reply.model for reply in trial.second.replies if reply.answer is not None}))
            dispatch = Dispatch(
                self.slow.identity,
                self.slow.settings(),
                models,
                point.threshold,
                point.slow_threshold,
                not settings.head,
            )
        monitor = Monitor.fit(self.model, trial, point.threshold, settings)
        self._examples = examples
        classes = () if self.model.question.answer.is_listed else self.model.classes
        self._adopt(
            Spec(tuple(self.columns), settings, self.model.profiles, monitor, report, dispatch, parts, classes), None
        )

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
        """A new live version with other conditions or another promise. The head stays; the promise is set again,
        because conditions change which cases reach it."""
        if self._void:
            raise InputError(f"“{self.name}” cannot be revised. {self._void}")
        if self.mode().flag:
            raise InputError(f"A flag is up for “{self.name}”, so its old examples prove nothing today. Relearn first.")
        settings = self.spec.settings
        if max_error is not None or max_risk is not None:
            settings = msgspec.structs.replace(
                settings, promise=promise_of(max_error, max_risk, settings.promise.delta)
            )
        lookups = self.lookups if lookups is None else tuple(lookups)
        if dropped := [old.relation for old in self.lookups if old not in lookups and old.relation in self.model.names]:
            raise InputError(f"The model reads the lookup of “{dropped[0]}”. To drop it, build again.")
        revised = BuiltSystem(
            self.model,
            self.columns,
            self.catalog,
            self.slow_path(),
            name=self.name,
            storage=self.storage,
            knowledge=self.knowledge,
            conditions=self.conditions if conditions is None else conditions,
            lookups=lookups,
        )
        revised.calibrate(self.report.fit, self.examples(), settings, progress, self.spec.parts)
        if self.storage:
            revised.save(by=by, why="revised")
        return revised

    def save(self, *, live: bool = True, by: str | None = None, why: str | None = None) -> str:
        if self._version is None and self.storage:
            versions, spec = self.storage.versions, self.spec
            blobs = None if spec.parts else (self.model.head.dump(), self.model.usage.dump(), self.model.dump_reader())
            with self.storage.ledger.database.write() as connection:
                if blobs:
                    shelves = store_examples(self.storage.ledger, connection, self.name, self.examples())
                    head, usage, reader = (versions.save_parts(connection, blob) for blob in blobs)
                    spec = msgspec.structs.replace(spec, parts=Parts(head, usage, shelves, reader))
                model = msgspec.Raw(msgspec.json.encode(spec))
                body = VersionBody(self.name, self.questions, self.steps, self.conditions, self.lookups, model)
                version = versions.save(connection, body)
                if live:
                    versions.make_live(connection, LiveBody(self.name, version, by, why))
            self._examples = None
            self._adopt(spec, version)
            self.storage.registry.remember(self)
        return super().save()

    @property
    def report(self) -> Report:
        return self.spec.report

    @property
    def required(self) -> tuple[str, ...]:
        read = [name for name in self.model.names if name not in self.plan.steps]
        return tuple(dict.fromkeys([*read, *self.plan.required]))

    def explain(self) -> str:
        title = f"System “{self.name}”: {sentences.asked(self.questions)}"
        return sentences.as_text(title, self.report, checks_in_words(self.steps, self.conditions))

    def examples(self, numbers: Collection[int] | None = None) -> Examples:
        """The labelled examples, or those with these numbers, such as a verdict's `nearest`."""
        if self._examples is None:
            assert self.storage and self.spec.parts
            return Examples(self.columns, load_examples(self.storage.ledger, self.spec.parts.examples, numbers))
        if numbers is None:
            return self._examples
        return Examples(self.columns, [example for example in self._examples.rows if example.number in numbers])

    def slow_path(self) -> SlowPath | None:
        """The one that was passed, or else the stored one made again."""
        dispatch = self.spec.dispatch
        if dispatch and self.slow is None:
            if dispatch.settings is None:
                raise InputError("The slow path is a Python function, and it is not loaded. Pass it as slow=.")
            self.slow = slow_path_from(dispatch.settings)
        return self.slow

    def mode(self) -> OperatingMode:
        """How far the system trusts its inputs right now."""
        position = self._position()
        return self.spec.monitor.mode(position.state, self._void or position.broken)

    def resume(self, *, by: str, why: str) -> None:
        """Answer alone again after a change in the inputs was put right at its source, such as a wrong unit."""
        if not by.strip() or not why.strip():
            raise InputError("Say who resumes the system, and why.")
        fresh = self.spec.monitor.start()
        if not (self._watch and self.storage):
            self._state = fresh._replace(seen=self._state.seen)
            return
        with self.storage.ledger.database.write() as connection:
            position = self._watch.catch_up(connection)
            if position.broken:
                raise InputError(f"{position.broken} Only relearning can bring “{self.name}” back.")
            self._watch.store(connection, fresh._replace(seen=position.state.seen), "resumed", by=by, why=why)

    def preview(self, case: Mapping[str, Any]) -> Decision:
        mode = self.mode()
        return Decision(self.trace_under(mode, [as_case(case)])[0], self.plan.hardness, None, mode.flag)

    def trace_under(
        self, mode: OperatingMode, cases: list[Case], earlier: Sequence[Mapping[str, Verdict]] | None = None
    ) -> list[DecisionTrace]:
        """Decide under a given stance, unseen by the ledger and the monitor. With `earlier`, the verdicts that these
        cases once had, System 2 is not called."""
        traces = self.plan.run_all(cases)
        scored = self._score(traces, no_progress)
        if earlier is None:
            self._router.route(traces, scored, mode, self._ask_slow(traces, scored, mode, no_progress))
            if self._counterparts:
                with self.storage.ledger.database.read() if self.storage else nullcontext() as connection:
                    self._one_counterpart(traces, connection)
        else:
            olds = [earlier[place].get(question.name) for place, question in self._router.asked(scored)]
            replies = {at: old.slow for at, old in enumerate(olds) if old and old.slow}
            self._router.route(traces, scored, mode, replies)
        return traces

    def retrace(
        self, cases: list[Case], recorded: Sequence[DecisionBody], look_ups: Iterable[LookUp] | None = None
    ) -> list[DecisionTrace]:
        traces = super().retrace(cases, recorded, look_ups)
        self._router.route_as_recorded(traces, self.model.score(traces), recorded, other_knowledge=bool(look_ups))
        return traces

    def _score(self, traces: list[DecisionTrace], progress: Progress) -> Scored:
        names_examples = self.spec.parts and any(column.kind == "text" for column in self.columns)
        if names_examples and self.storage and (erasure := self.storage.latest_erasure()) != self._erasure:
            kept = {example.number for example in self.examples().rows}
            self.model.erased, self._erasure = frozenset(self.model.usage.numbers.tolist()) - kept, erasure
        return self.model.score(traces, progress)

    def _one_counterpart(self, traces: list[DecisionTrace], connection: Connection | None, note: bool = False) -> None:
        assert self._counterparts
        with self._lock:
            if connection:
                self._counterparts.catch_up(connection)
            self._counterparts.enforce(traces)
            if note:
                self._counterparts.note(traces)

    def _adopt(self, spec: Spec, version: str | None) -> None:
        self.spec, self._version = spec, version
        self._state = spec.monitor.start()
        if (pairs := spec.settings.pairs) and pairs.one_counterpart and self.model.match is not None:
            self._counterparts = Counterparts(self.name, self.model.question.name, pairs, self.model.match)
        self._router = Router(self.model, spec.dispatch, bool(self._counterparts))
        if version and self.storage:
            checks = CheckedAnswersReader(self.storage.ledger, self.name, version, spec.settings.promise)
            self._watch = Watch(self.storage.ledger, self.name, version, spec.monitor, checks)

    def _position(self) -> MonitorPosition:
        if self._watch and self.storage:
            with self.storage.ledger.database.read() as connection:
                self._watch.position = self._watch.catch_up(connection)
            return self._watch.position
        return MonitorPosition(0, self._state)

    def _decide(self, cases: list[Case], source: str | None, progress: Progress) -> list[Decision]:
        monitor, hardness = self.spec.monitor, self.plan.hardness
        inputs = packed_inputs(cases) if self.storage else []
        traces = self.plan.run_all(cases)
        scored = self._score(traces, progress)
        bins, replies = monitor.bins(scored), {}
        if self.spec.dispatch:  # calls are slow, so they precede the transaction, on the stance it will likely find
            likely = self._position()
            mode = monitor.mode(monitor.step(likely.state, bins), self._void or likely.broken)
            replies = self._ask_slow(traces, scored, mode, progress)
        if self.storage is None:
            with self._lock:
                state = self._state = monitor.step(self._state, bins)
            mode = monitor.mode(state, self._void)
            self._router.route(traces, scored, mode, replies)
            if self._counterparts:
                self._one_counterpart(traces, None, note=True)
            return [Decision(trace, hardness, None, mode.flag) for trace in traces]

        version, watch = self.save(), self._watch
        assert watch
        with self.storage.ledger.database.write() as connection:
            before = watch.catch_up(connection)
            state = monitor.step(before.state, bins)
            mode = monitor.mode(state, self._void or before.broken)
            self._router.route(traces, scored, mode, replies)
            if self._counterparts:
                self._one_counterpart(traces, connection)
            width = len(self.questions)  # a drawn document is checked whole
            for at, verdict in enumerate(scored.verdicts, before.state.seen * width):
                if not verdict.cause and is_drawn(self.spec.settings, at // width):
                    verdict.spot_check = self.spec.settings.spot_checks
            seen: list[Bins] = [()] * len(traces)
            for place, case_bins in zip(scored.places, bins, strict=True):
                seen[place] = case_bins
            ids = self._record(connection, version, source, inputs, traces, mode, seen)
            after = watch.advance(connection, before, state, ids[-1], batch=source is not None)
        watch.position = after
        return list(map(Decision, traces, repeat(hardness), ids, repeat(mode.flag)))

    def _ask_slow(
        self, traces: list[DecisionTrace], scored: Scored, mode: OperatingMode, progress: Progress
    ) -> dict[int, Reply]:
        dispatch = self.spec.dispatch
        wanted = [at for at, verdict in enumerate(scored.verdicts) if self._router.wants_slow(verdict, mode)]
        if not (dispatch and wanted):
            return {}
        try:
            slow = charged(self.slow_path(), self.storage)
            if slow is None or slow.identity != dispatch.identity:
                raise InputError("Its model or prompt has changed since the promise was calibrated; build again.")
        except SolviError as error:
            return dict.fromkeys(wanted, Reply(error=str(error)))
        asked = self._router.asked(scored)
        put = [(traces[asked[at][0]], asked[at][1]) for at in wanted]
        return dict(
            zip(wanted, ask_slow(slow, self.model, put, self.columns, self.spec.settings, progress), strict=True)
        )
