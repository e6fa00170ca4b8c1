"""A system: questions, the steps that answer them, and the ledger that keeps each decision."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

from solvi_engine.core.catalog import Catalog
from solvi_engine.core.conditions import Condition, ConditionsLike, read_conditions
from solvi_engine.core.decision import Case, Decision, Trace
from solvi_engine.core.fingerprint import code_fingerprint
from solvi_engine.core.plan import Plan
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import listed, outcome, shown
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.inputs import Readers, as_case, as_cases
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import BatchBody, DecisionBody, Stance
from solvi_engine.ledger.values import pack_fields
from solvi_engine.ledger.verify import Progress, no_progress
from solvi_engine.ledger.versions import LiveBody, StepSpec, VersionBody
from solvi_engine.tables.columns import Column

if TYPE_CHECKING:
    from solvi_engine.workspace import Workspace

MAX_NAME = 100


class System:
    """Answers `questions` from the catalog's rules, under its hard checks and the condition table.

    `inputs`, where given, lists the names that cases carry, so that any other name in a step is refused as misspelt.
    """

    columns: Sequence[Column] = ()  # a built system knows the kinds of its inputs
    _learned: str | None = None

    def __init__(
        self,
        catalog: Catalog | None,
        questions: Iterable[Question],
        *,
        name: str | None = None,
        storage: "Workspace | None" = None,
        knowledge: None = None,
        conditions: ConditionsLike = (),
        inputs: Collection[str] | None = None,
    ) -> None:
        self.catalog = Catalog() if catalog is None else catalog
        self.questions = (questions,) if isinstance(questions, Question) else tuple(questions)
        if not isinstance(self.catalog, Catalog) or not all(isinstance(asked, Question) for asked in self.questions):
            raise DefinitionError("A system takes a Catalog and a list of Questions, in that order.")
        check_storage(storage)
        self.storage = storage
        self.conditions = read_conditions(conditions, self.questions)
        readers = Readers(self.columns)
        self.plan = Plan(
            self.catalog,
            self.questions,
            self.conditions,
            comparer=readers.for_clause,
            text_reader=readers.for_step,
            learned=self._learned,
            inputs=inputs,
        )
        self.name = check_name(self.questions[0].name if name is None else name)
        self.steps = tuple(
            StepSpec(step.name, step.role, step.needs, code_fingerprint(step.function), dict(step.then))
            for step in self.plan.steps.values()
        )
        self._version: str | None = None
        if storage and not self._learned:
            storage.remember(self)

    def ask(self, case: Mapping[str, Any]) -> Decision:
        return self._decide([as_case(case)], None)[0]

    def ask_many(self, rows: Any, *, source: str | None = None, progress: Progress = no_progress) -> list[Decision]:
        """Decide a DataFrame or an iterable of mappings. All of them are stored, or none. `source` names the file."""
        cases = as_cases(rows)
        return self._decide(cases, source or "", progress) if cases else []

    def preview(self, case: Mapping[str, Any]) -> Decision:
        """What `ask` would answer now. Nothing is stored, and the monitor does not see it."""
        return Decision(self.plan.run(as_case(case)), self.plan.hardness)

    def retrace(self, cases: list[Case], recorded: Sequence[DecisionBody]) -> list[Trace]:
        """Decide stored cases again, in the circumstances that their records give."""
        return list(map(self.plan.run, cases))

    @property
    def version(self) -> str | None:
        """The id of this version's record, once it is stored."""
        return self._version

    @property
    def required(self) -> tuple[str, ...]:
        """The inputs that a case must have."""
        return self.plan.required

    def explain(self) -> str:
        lines = [f"System “{self.name}”"]
        for flow in self.plan.flows:
            question = flow.question
            lines += ["", f"{question.name}: {question.text}", f"  Answers: {listed(question.answer.options, 20)}"]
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
                    connection, VersionBody(self.name, self.questions, self.steps, self.conditions)
                )
                self.storage.versions.make_live(connection, LiveBody(self.name, version))
            self._version = version
        return self._version

    def _decide(self, cases: list[Case], source: str | None, progress: Progress = no_progress) -> list[Decision]:
        """`source` is None for a single case."""
        run, hardness = self.plan.run, self.plan.hardness
        if self.storage is None:
            return [Decision(run(case), hardness) for case in cases]
        inputs = packed_inputs(cases)  # before the steps run, in case one changes a list in place
        traces = list(map(run, cases))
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
        traces: Sequence[Trace],
        stance: Stance | None = None,
        bins: Iterable[tuple[int, ...]] | None = None,
    ) -> list[str]:
        assert self.storage
        name = self.name
        bodies = [
            DecisionBody(
                name, version, input, t.answers, pack_fields(t.facts, describe=True), t.checks, t.errors, stance, seen
            )
            for input, t, seen in zip(inputs, traces, bins or repeat(()), strict=False)
        ]
        if source is not None:
            self.storage.ledger.append(connection, [BatchBody(name, version, len(bodies), source or None)])
        return self.storage.ledger.append(connection, bodies)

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


def check_storage(storage: object) -> None:
    if storage is not None and not hasattr(storage, "ledger"):
        raise DefinitionError(f"storage takes a Workspace, as in storage=Workspace(folder); got {shown(storage)}.")
