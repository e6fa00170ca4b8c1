"""A system: questions, the steps that answer them, and the ledger that keeps each decision."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import compress, repeat
from typing import Any, ClassVar, Protocol

from solvi_engine.audit.records import Records
from solvi_engine.audit.store import check_storage
from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import Condition, ConditionsLike, read_conditions
from solvi_engine.core.decision import Case, Decision, DecisionTrace
from solvi_engine.core.fingerprint import code_fingerprint
from solvi_engine.core.inputs import as_case, as_cases
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import checked_text, listed, outcome, shown
from solvi_engine.errors import DefinitionError, InputError, StorageError
from solvi_engine.knowledge.facts import Facts
from solvi_engine.knowledge.reading import LookUp, as_recorded
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.versions import (
    LiveBody,
    StepSpec,
    Version,
    VersionBody,
    Versions,
)
from solvi_engine.monitor.records import Outages
from solvi_engine.progress import Progress, no_progress
from solvi_engine.review.reviews import Reviews
from solvi_engine.slow.path import SlowPath
from solvi_engine.systems.intake import Intake, ranks_of
from solvi_engine.systems.keeping_current import current_turn
from solvi_engine.systems.recording import Recording, Stale, VersionRedacted
from solvi_engine.systems.runner import Runner
from solvi_engine.tables.columns import Column

MAX_NAME = 100  # characters: a name must fit into pickers, titles and addresses
_ATTEMPTS = 10  # at cases that others keep deciding meanwhile, before the caller is told


class Registrar(Protocol):
    def remember(self, system: "System") -> None: ...
    def at(self, version: str, catalog: Catalog | None = None) -> "System": ...
    def slow_path_of(self, version: str) -> SlowPath | None: ...
    def change(self, name: str, by: str | None, why: str | None, **asked: Any) -> Version: ...


class Storage(Protocol):
    """What systems need of the workspace that they are kept in."""

    ledger: Ledger
    versions: Versions
    records: Records
    reviews: Reviews
    loaded: list[object]

    @property
    def knowledge(self) -> Facts: ...
    @property
    def registry(self) -> Registrar: ...
    def latest_erasure(self) -> int: ...


class System:
    """Answers questions by a catalog's rules, under its hard checks and a condition table.

    Args:
        catalog: The facts, checks and rules in Python, or None where conditions alone answer.
        questions: What it answers for each case.
        name: By default, the first question's.
        storage: The Workspace that stores its versions and decisions. Without one, nothing is written.
        knowledge: The facts that steps and lookups read, where there is no `storage`.
        conditions: Hard checks without code, as Conditions or plain dicts. The first that matches wins.
        lookups: Facts to look up by a column.
        inputs: The names that cases carry. Where given, any other name in a step is refused as misspelt.
        key: The input that holds the caller's own id of a case. A stored case that is asked again under its key gets
            its decision back if it is unchanged, and otherwise a new one that closes the earlier.
    """

    built: ClassVar[bool] = False  # whether it learned from examples; only then has it the next two
    columns: Sequence[Column] = ()
    slow: SlowPath | None = None

    def __init__(
        self,
        catalog: Catalog | None,
        questions: Iterable[Question],
        *,
        name: str | None = None,
        storage: Storage | None = None,
        knowledge: Facts | None = None,
        conditions: ConditionsLike = (),
        lookups: Iterable[Lookup] = (),
        inputs: Collection[str] | None = None,
        key: str | None = None,
    ) -> None:
        self.catalog = Catalog() if catalog is None else catalog
        self.questions = (questions,) if isinstance(questions, Question) else tuple(questions)
        if not isinstance(self.catalog, Catalog) or not all(isinstance(asked, Question) for asked in self.questions):
            raise DefinitionError("A system takes a Catalog and a list of Questions, in that order.")
        self.storage, self.key = storage, checked_text(key, "key, the name of a column,") if key else None
        self.knowledge = knowledge_for(storage, knowledge)
        self.conditions = read_conditions(conditions, self.questions, None if self.built else ())
        self.lookups = tuple(lookups)
        self.plan = Runner(
            self.catalog, self.questions, self.conditions, self.lookups, self.knowledge, self.columns, inputs
        )
        self.name = check_name(self.questions[0].name if name is None else name)
        self.steps = tuple(
            StepSpec(step.name, step.role, step.needs, code_fingerprint(step.function), dict(step.then))
            for step in self.plan.steps.values()
            if step.name in self.catalog.steps
        )
        self._version: str | None = None
        self._inputs = inputs
        self.erasure = 0  # the last erasure that changed its version, as far as this object has taken that over
        self._last_stored = 0  # the record of this object's latest decision
        if storage and not self.built:
            storage.registry.remember(self)

    def ask(self, case: Mapping[str, Any], *, priority: str = "normal") -> Decision:
        """Decide one case, and store the decision if the system has storage. Calls form a stream for the monitor.

        Args:
            case: The inputs by name. A missing or unreadable one sends the case to a person.
            priority: Its place in the queue, should it go there: "high", "normal" or "low".

        Returns:
            The decision. Where its `by` is "human", it has no answer and waits in the review queue.
        """
        cases, ranks = [as_case(case)], {} if priority == "normal" else ranks_of([priority])
        if self.storage is None:
            return self._decide(cases, None, no_progress)[0]
        return self.take_in(Intake(cases, None, {}, ranks))[0]

    def ask_many(
        self,
        rows: Any,
        *,
        source: str | None = None,
        priority: str = "normal",
        again: bool = False,
        progress: Progress = no_progress,
    ) -> list[Decision]:
        """Decide a batch, and return the decisions in its order. All of them are stored, or none.

        Args:
            rows: A DataFrame, or an iterable of mappings.
            source: The name of the file that they came from. A file whose rows were decided before, under any name,
                gets those decisions back.
            priority: As in `ask`.
            again: Decide known cases afresh too, and close their earlier decisions.
            progress: Called with what is happening and the share that is done.
        """
        cases = as_cases(rows)
        return self.take_in(Intake(cases, source or "", {}, ranks_of([priority] * len(cases)), again), progress)

    def take_in(self, intake: Intake, progress: Progress = no_progress) -> list[Decision]:
        """What `ask` and `ask_many` come to: the decisions of an `intake`, with `progress` as there.

        Of a backlog, only the decisions that replace a waiting one are returned.
        """
        if not intake.cases:
            return []
        if self.storage is None:
            return self._decide(intake.cases, None, progress)
        ledger, version = self.storage.ledger, self.save()
        for _ in range(_ATTEMPTS):
            recording = Recording(ledger, self.name, version, self.key, intake)
            recording.follows, recording.erasure = self._last_stored, self.erasure
            try:
                if cases := recording.fresh.cases:
                    decisions = self._decide(cases, recording, progress)
                else:  # all are known, so no model or monitor sees them
                    decisions = []
                    with ledger.database.write() as connection:
                        recording.write(connection, [], None, {})
            except VersionRedacted:
                self.follow_erasures()
                continue
            except Stale:
                continue
            self._last_stored = recording.last
            return recording.with_repeats(decisions, self.plan.hardness)
        raise StorageError("Others kept deciding these cases meanwhile, so nothing was stored. Try again.")

    def try_on(self, decided: Sequence[DecisionTrace]) -> list[DecisionTrace]:
        """What this version would make of cases that were `decided` before. Nothing is stored, and nobody is called."""
        return self.plan.run_all([trace.input for trace in decided])

    def obstacles(self) -> Outages:
        """What keeps this object from answering as its version should, found without deciding a case."""
        return {}

    def preview(self, case: Mapping[str, Any]) -> Decision:
        """What `ask` would answer for this `case` now. Nothing is stored, and the monitor does not see it."""
        return Decision(self.plan.run_all([as_case(case)])[0], self.plan.hardness)

    def retrace(
        self, cases: list[Case], recorded: Sequence[DecisionBody], look_ups: Iterable[LookUp] | None = None
    ) -> list[DecisionTrace]:
        """Decide stored cases again, in the circumstances that their records give.

        Args:
            cases: Their inputs.
            recorded: Their records.
            look_ups: For each case, other knowledge than what it read then.
        """
        return self.plan.run_all(cases, look_ups or (as_recorded(body.reads) for body in recorded))

    @property
    def version(self) -> str | None:
        """The id of this version's record, once it is stored."""
        return self._version

    @property
    def required(self) -> tuple[str, ...]:
        """The inputs that a case must have."""
        return self.plan.required

    def explain(self) -> str:
        """The system in words: its questions, checks and promise, ending with what is not covered."""
        lines = [f"System “{self.name}”"]
        for flow in self.plan.flows:
            question = flow.question
            lines += ["", f"{question.name}: {question.text}", f"  Answers: {question.answer.allowed}"]
            lines += [f"  Its rule reads: {listed(flow.rule.needs) or 'nothing'}"] if flow.rule else []
        if checks := checks_in_words(self.steps, self.conditions):
            lines += ["", "Checks that come first", *(f"  - {line}" for line in checks)]
        lines += ["", f"Inputs: {listed(self.plan.inputs, 50) or 'none'}", "", "Not covered"]
        lines += ["  - Rules carry no promise on their error: nothing here was measured against labelled examples."]
        lines += ["  - A missing input, a step that fails, or hard checks that disagree: these go to a person."]
        return "\n".join(lines)

    def save(self) -> str:
        """Store this version, make it the live one, and return its id. The first decision does so by itself."""
        if self._version is None:
            if self.storage is None:
                raise InputError(f"“{self.name}” has no storage; pass storage=Workspace(...) when you make it.")
            with self.storage.ledger.database.write() as connection:
                version = self.storage.versions.save(
                    connection,
                    VersionBody(self.name, self.questions, self.steps, self.conditions, self.lookups, key=self.key),
                )
                self.storage.versions.make_live(connection, LiveBody(self.name, version))
            self._version = version
        return self._version

    def follow_erasures(self) -> None:
        """Drop what erasures have taken from its stored version since this object was made. Asking does so itself."""
        if (
            self.storage
            and self._version
            and (latest := self.storage.versions.erasure_in(self._version)) > self.erasure
        ):
            self._load_again(self.storage, self._version)
            self.erasure = latest

    def _load_again(self, storage: Storage, version: str) -> None:
        self.conditions = storage.versions.body(version).conditions
        terms = self.catalog, self.questions, self.conditions, self.lookups
        self.plan = Runner(*terms, self.knowledge, self.columns, self._inputs)

    def _decide(self, cases: Sequence[Case], recording: Recording | None, progress: Progress) -> list[Decision]:
        traces, hardness = self.plan.run_all(cases), self.plan.hardness
        if recording is None:
            return [Decision(trace, hardness) for trace in traces]
        progress("Recording the decisions", 0.5)

        def redo(places: list[int], writers_wait: bool) -> None:
            for place, trace in zip(places, self.plan.run_all([cases[place] for place in places]), strict=True):
                traces[place] = trace

        ledger = recording.ledger
        with current_turn(ledger, ledger.database.write, lambda connection: connection, traces, redo) as connection:
            ids = recording.write(connection, traces, None, {})
        return list(compress(map(Decision, traces, repeat(hardness), ids), ids))  # without those that were not kept

    def __repr__(self) -> str:
        return f"<System {self.name!r}: {listed(question.name for question in self.questions)}>"


def checks_in_words(steps: Sequence[StepSpec], conditions: Sequence[Condition]) -> list[str]:
    """The hard checks and the condition table."""
    lines = []
    for step in steps:
        if step.role == "hard check":
            results = [f"for {question} {outcome(forced)}" for question, forced in step.then.items()] or [outcome(None)]
            lines.append(f"If the check {step.name} fails, {', and '.join(results)}.")
    rows = enumerate(conditions, 1)
    return lines + [f"Condition {number}: if {row}, {outcome(row.then)}.{row.citation}" for number, row in rows]


def check_name(name: object) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_NAME or not name.isprintable():
        raise DefinitionError(f"A system's name is one line of 1 to {MAX_NAME} characters; got {shown(name)}.")
    return name.strip()


def knowledge_for(storage: Storage | None, knowledge: Facts | None) -> Facts | None:
    check_storage(storage)
    if knowledge is not None and not isinstance(knowledge, Facts):
        raise DefinitionError(f"knowledge takes a Knowledge; got {shown(knowledge)}.")
    if storage and knowledge and knowledge.location != storage.ledger.database.location:
        raise DefinitionError(
            "Keep the knowledge in the system's own workspace, so that a retraction finds its decisions."
        )
    return storage.knowledge if storage else knowledge
