"""A system: questions, the steps that answer them, and the ledger that keeps each decision."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import copy
from itertools import count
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
from solvi_engine.knowledge.standing import grounds_of, standing
from solvi_engine.ledger.chain import Ledger, fetch_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import BatchBody, DecisionBody, OperatingMode
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.values import pack_fields
from solvi_engine.ledger.versions import (
    LiveBody,
    StepSpec,
    Version,
    VersionBody,
    Versions,
    require_standing,
)
from solvi_engine.monitor.records import Outages
from solvi_engine.progress import Progress, no_progress
from solvi_engine.review.queue import untouched_hand_overs
from solvi_engine.review.reviews import Reviews
from solvi_engine.slow.path import SlowPath
from solvi_engine.systems.intake import Admission, Intake, admit, key_of, ranks_of
from solvi_engine.systems.runner import Runner
from solvi_engine.tables.columns import Column

MAX_NAME = 100  # characters: a name must fit into pickers, titles and addresses
_ATTEMPTS = 10  # at deciding on facts that keep changing, before the caller is told
_ALL_NEW = Admission({}, {})


Traces = Sequence[DecisionTrace]
Bins = Mapping[int, tuple[int, ...]]  # what the monitor saw, by the case's place
Recorder = Callable[[Connection, Traces, OperatingMode | None, Bins], list[str | None]]  # gives the decisions' ids


class _Stale(Exception):
    """Before the decisions could be stored, a fact that they read changed, or someone else decided a case."""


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

    def ask(self, case: Mapping[str, Any], *, priority: str = "normal") -> Decision:
        """Decide one case, and store the decision if the system has storage. Calls form a stream for the monitor.

        Args:
            case: The inputs by name. A missing or unreadable one sends the case to a person.
            priority: Its place in the queue, should it go there: "high", "normal" or "low".

        Returns:
            The decision. Where its `by` is "human", it has no answer and waits in the review queue.
        """
        return self.take_in(Intake([as_case(case)], priorities=ranks_of([priority])))[0]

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
        for _ in range(_ATTEMPTS) if intake.cases else ():
            try:
                return self._take_in(intake, progress)
            except _Stale:
                continue
        if intake.cases:
            raise StorageError("The facts that these cases read kept changing, so nothing was stored. Try again.")
        return []

    def try_on(self, decided: Sequence[DecisionTrace]) -> list[DecisionTrace]:
        """What this version would make of cases that were `decided` before. Nothing is stored, and nobody is called."""
        return self.plan.run_all([trace.input for trace in decided])

    @staticmethod
    def improves(old: DecisionTrace, new: DecisionTrace) -> bool:
        """Whether the `new` decision of a case leaves people fewer of the `old` one's questions."""
        before, after = (sum(verdict.by == "human" for verdict in each.answers.values()) for each in (old, new))
        return after < before and old.answers.keys() == new.answers.keys()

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

    def _take_in(self, intake: Intake, progress: Progress) -> list[Decision]:
        if self.storage is None:
            return self._decide(intake, None, progress)
        version, ledger = self.save(), self.storage.ledger
        looks_back = bool(self.key or intake.source or intake.backlog)
        seen, admission = 0, _ALL_NEW
        if looks_back:
            with ledger.database.read() as connection:
                seen, admission = head(connection)[0], admit(connection, self.name, self.key, intake)
        places = [place for place in range(len(intake.cases)) if place not in admission.repeats]
        fresh, found = intake.only(places), {}
        inputs = packed_inputs(fresh.cases)  # before the steps run, in case one changes a list in place

        def record(connection: Connection, traces: Traces, mode: OperatingMode | None, bins: Bins) -> list[str | None]:
            self._check_standing(connection, version, traces)
            moved = looks_back and not intake.backlog and head(connection)[0] != seen
            if moved and admit(connection, self.name, self.key, intake) != admission:
                raise _Stale
            kept = self._improving(connection, intake, traces) if intake.backlog else range(len(traces))
            if kept and intake.source is not None:
                ledger.append(connection, [BatchBody(self.name, version, len(kept), intake.source or None)])
            seqs = dict(zip((places[at] for at in kept), count(head(connection)[0] + 1))) if admission.replaces else {}
            bodies = []
            for at in kept:
                trace, earlier = traces[at], admission.replaces.get(places[at])
                steps = (pack_fields(trace.facts, describe=True), trace.checks, trace.errors, trace.reads)
                body = DecisionBody(self.name, version, inputs[at], trace.answers, *steps, mode, bins.get(at, ()))
                if looks_back or fresh.priorities:
                    body.key, body.rank = key_of(fresh.cases[at], self.key), fresh.priorities.get(at)
                    body.typed = fresh.typed.get(at, {})
                    body.replaces = earlier and (earlier.seq or seqs[earlier.place or 0])
                bodies.append(body)
            ids = dict(zip(kept, ledger.append(connection, bodies), strict=True))
            found.update({p: fetch_seq(connection, each.seq) for p, each in admission.repeats.items() if each.seq})
            if intake.alongside:
                new = dict(zip(places, ids.values(), strict=True))
                new |= {place: record.id for place, record in found.items()}
                new |= {place: new[each.place] for place, each in admission.repeats.items() if each.place is not None}
                intake.alongside(connection, [new[place] for place in range(len(intake.cases))])
            return [ids.get(at) for at in range(len(traces))]

        if not places:
            with ledger.database.write() as connection:
                record(connection, [], None, {})
        decisions = self._decide(fresh, record, progress) if places else []
        if not admission.repeats:
            return decisions
        known = dict(zip(places, decisions, strict=True))
        for place, earlier in admission.repeats.items():
            known[place] = self._as_decided(found[place]) if earlier.seq else copy(known[earlier.place or 0])
            known[place].repeated = True
        return [known[place] for place in range(len(intake.cases))]

    def _decide(self, intake: Intake, record: Recorder | None, progress: Progress) -> list[Decision]:
        traces = self.plan.run_all(intake.cases)
        if not (record and self.storage):
            return [Decision(trace, self.plan.hardness) for trace in traces]
        progress("Recording the decisions", 0.5)
        with self.storage.ledger.database.write() as connection:
            ids = record(connection, traces, None, {})
        return [Decision(trace, self.plan.hardness, id) for trace, id in zip(traces, ids, strict=True) if id]

    def _check_standing(self, connection: Connection, version: str, traces: Traces) -> None:
        """A decision is never stored on knowledge that was taken back while it ran: no retraction would list it."""
        require_standing(connection, version, self.name)
        if self.plan.reads_knowledge:
            for key, items in {((read.subject, read.relation), read.items) for t in traces for read in t.reads}:
                if items != tuple(ground.seq for ground in standing(grounds_of(connection, key))):
                    raise _Stale

    def _improving(self, connection: Connection, intake: Intake, traces: Traces) -> list[int]:
        """The places of a backlog's cases whose new decision is worth keeping, and that nobody took up meanwhile."""
        free = set(untouched_hand_overs(connection, self.name, self.save(), intake.backlog[0]))
        olds = {at: fetch_seq(connection, seq) for at, seq in intake.backlog.items() if seq in free}
        return [at for at, old in olds.items() if self.improves(old.read(DecisionBody).trace(), traces[at])]

    def _as_decided(self, record: Record) -> Decision:
        body = record.read(DecisionBody)
        return Decision(body.trace(), self.plan.hardness, record.id, bool(body.mode and body.mode.flag))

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
