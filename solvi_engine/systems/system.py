"""A system: questions, the steps that answer them, and the ledger that keeps each decision."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextvars import ContextVar
from itertools import repeat
from typing import Any, ClassVar, Protocol

from solvi_engine.audit.records import Records
from solvi_engine.audit.store import check_storage
from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import Condition, ConditionsLike, read_conditions
from solvi_engine.core.decision import Case, Decision, DecisionTrace
from solvi_engine.core.fingerprint import code_fingerprint
from solvi_engine.core.inputs import as_case, as_cases
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import listed, outcome, shown
from solvi_engine.errors import DefinitionError, InputError, StorageError
from solvi_engine.knowledge.facts import Facts
from solvi_engine.knowledge.reading import LookUp, as_recorded
from solvi_engine.knowledge.standing import grounds_of, standing
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import BatchBody, DecisionBody, OperatingMode
from solvi_engine.ledger.values import pack_fields
from solvi_engine.ledger.versions import LiveBody, StepSpec, VersionBody, Versions
from solvi_engine.progress import Progress, no_progress
from solvi_engine.review.reviews import Reviews
from solvi_engine.slow.path import SlowPath
from solvi_engine.systems.runner import Runner
from solvi_engine.tables.columns import Column

MAX_NAME = 100  # characters: a name must fit into pickers, titles and addresses
_ATTEMPTS = 10  # at deciding on facts that keep changing, before the caller is told
Alongside = Callable[[Connection, list[str]], None]
_alongside: ContextVar[Alongside | None] = ContextVar("alongside", default=None)


class _Stale(Exception):
    """A fact that a case read was changed before its decision could be stored."""


class Registrar(Protocol):
    def remember(self, system: "System") -> None: ...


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
    ) -> None:
        self.catalog = Catalog() if catalog is None else catalog
        self.questions = (questions,) if isinstance(questions, Question) else tuple(questions)
        if not isinstance(self.catalog, Catalog) or not all(isinstance(asked, Question) for asked in self.questions):
            raise DefinitionError("A system takes a Catalog and a list of Questions, in that order.")
        self.storage = storage
        self.knowledge = knowledge_for(storage, knowledge)
        self.conditions = read_conditions(conditions, self.questions)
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
        if storage and not self.built:
            storage.registry.remember(self)

    def ask(self, case: Mapping[str, Any]) -> Decision:
        """Decide one case, and store the decision if the system has storage. Calls form a stream for the monitor.

        Args:
            case: The inputs by name. A missing or unreadable one sends the case to a person.

        Returns:
            The decision. Where its `by` is "human", it has no answer and waits in the review queue.
        """
        return self._decide_afresh([as_case(case)], None)[0]

    def ask_many(self, rows: Any, *, source: str | None = None, progress: Progress = no_progress) -> list[Decision]:
        """Decide a batch, and return the decisions in its order. All of them are stored, or none.

        Args:
            rows: A DataFrame, or an iterable of mappings.
            source: The name of the file that they came from, for the ledger.
            progress: Called with what is happening and the share that is done.
        """
        cases = as_cases(rows)
        return self._decide_afresh(cases, source or "", progress) if cases else []

    def ask_together(self, cases: list[Case], alongside: Alongside, *, batch: bool) -> list[Decision]:
        """For a server: decide several callers' cases in one commit. A monitor sees them as a set.

        Args:
            cases: Plain dicts.
            alongside: Called inside the transaction, with its connection and the decisions' ids.
            batch: Whether to record them as a batch even if there is only one.
        """
        token = _alongside.set(alongside)
        try:
            return self._decide_afresh(cases, "" if batch or (self.built and len(cases) > 1) else None)
        finally:
            _alongside.reset(token)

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
                    connection, VersionBody(self.name, self.questions, self.steps, self.conditions, self.lookups)
                )
                self.storage.versions.make_live(connection, LiveBody(self.name, version))
            self._version = version
        return self._version

    def _decide_afresh(self, cases: list[Case], source: str | None, progress: Progress = no_progress) -> list[Decision]:
        """A decision is never stored on knowledge that was taken back while it ran: no retraction would list it."""
        for _ in range(_ATTEMPTS):
            try:
                return self._decide(cases, source, progress)
            except _Stale:
                continue
        raise StorageError("The facts that these cases read kept changing, so nothing was stored. Try again.")

    def _decide(self, cases: list[Case], source: str | None, progress: Progress) -> list[Decision]:
        """`source` is None for a single case."""
        hardness = self.plan.hardness
        if self.storage is None:
            return [Decision(trace, hardness) for trace in self.plan.run_all(cases)]
        inputs = packed_inputs(cases)  # before the steps run, in case one changes a list in place
        traces = self.plan.run_all(cases)
        progress("Recording the decisions", 0.5)
        version = self.save()
        with self.storage.ledger.database.write() as connection:
            ids = self._record(connection, version, source, inputs, traces)
        return list(map(Decision, traces, repeat(hardness), ids))

    def _record(
        self,
        connection: Connection,
        version: str,
        source: str | None,
        inputs: Sequence[Case],
        traces: Sequence[DecisionTrace],
        mode: OperatingMode | None = None,
        bins: Mapping[int, tuple[int, ...]] = {},
    ) -> list[str]:
        assert self.storage
        if self.plan.reads_knowledge:
            for key, items in {((read.subject, read.relation), read.items) for t in traces for read in t.reads}:
                if items != tuple(ground.seq for ground in standing(grounds_of(connection, key))):
                    raise _Stale
        name, bodies = self.name, []
        for place, (case, trace) in enumerate(zip(inputs, traces, strict=True)):
            steps = (pack_fields(trace.facts, describe=True), trace.checks, trace.errors, trace.reads)
            bodies.append(DecisionBody(name, version, case, trace.answers, *steps, mode, bins.get(place, ())))
        if source is not None:
            self.storage.ledger.append(connection, [BatchBody(name, version, len(bodies), source or None)])
        ids = self.storage.ledger.append(connection, bodies)
        if alongside := _alongside.get():
            alongside(connection, ids)
        return ids

    def __repr__(self) -> str:
        return f"<System {self.name!r}: {listed(question.name for question in self.questions)}>"


def checks_in_words(steps: Sequence[StepSpec], conditions: Sequence[Condition]) -> list[str]:
    """The hard checks and the condition table."""
    lines = []
    for step in steps:
        if step.role == "hard check":
            results = [f"for {question} {outcome(forced)}" for question, forced in step.then.items()] or [outcome(None)]
            lines.append(f"If the check {step.name} fails, {', and '.join(results)}.")
    return lines + [f"Condition {number}: if {row}, {outcome(row.then)}." for number, row in enumerate(conditions, 1)]


def packed_inputs(cases: Sequence[Case]) -> list[Case]:
    packed: list[Case] = []
    try:
        packed.extend(map(pack_fields, cases))
    except InputError as error:
        raise InputError(f"Row {len(packed) + 1}: {error}" if len(cases) > 1 else str(error)) from None
    return packed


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
