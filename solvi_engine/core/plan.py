"""Runs the wired steps on one case: hard checks first, then the rule."""

from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from typing import Any

from solvi_engine.core.catalog import KNOWLEDGE, Catalog, Step
from solvi_engine.core.conditions import Comparer, Condition, ConditionTable
from solvi_engine.core.decision import Case, DecisionTrace, Status, Verdict, to_person
from solvi_engine.core.questions import Question
from solvi_engine.core.quotes import Cited, find_in_case
from solvi_engine.core.wiring import Flow, wire
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError

Values = dict[str, Any]
Trouble = dict[str, Verdict]  # for each name that has no value, the hand-over that its readers inherit
# Gives the function that reads an input typed as text, from the input's name and the type that a step annotates.
TextReader = Callable[[str, type | None], Callable[[str], Any] | None]


class Plan:
    def __init__(
        self,
        catalog: Catalog,
        questions: Sequence[Question],
        conditions: Sequence[Condition],
        *,
        comparer: Comparer,
        text_reader: TextReader,
        learned: str | None = None,
        inputs: Collection[str] | None = None,
    ) -> None:
        tables = {question.name: ConditionTable(conditions, question.name, comparer) for question in questions}
        self.flows = wire(catalog.steps, questions, tables, learned, inputs)
        self.steps = {step.name: step for flow in self.flows for step in (*flow.guards, *flow.body, flow.rule) if step}
        self._set_here = {*self.steps, *tables}
        self.question_names = list(tables)
        self._reordered = [flow.question.name for flow in self.flows] != self.question_names
        self._table_names = {name: f"conditions for {name}" if len(tables) > 1 else "conditions" for name in tables}

        self.hardness = {name: step.role == "hard check" for name, step in self.steps.items() if "check" in step.role}
        self.hardness |= {self._table_names[name]: True for name, table in tables.items() if table.columns}

        wanted = [(step, need) for step in self.steps.values() for need in step.needs]
        self.reads_knowledge = any(need == KNOWLEDGE for _, need in wanted)
        wanted = [
            (s, need) for s, need in wanted if need != KNOWLEDGE and (need not in self._set_here or need == s.name)
        ]
        types = {need: step.types[need] for step, need in wanted if need in step.types}
        self._readers = {need: text_reader(need, types.get(need)) for _, need in wanted}
        tested = [column for table in tables.values() for column in table.columns if column not in self._set_here]
        self.inputs = tuple(dict.fromkeys([*self._readers, *tested]))
        self.required = tuple(dict.fromkeys([*(need for step, need in wanted if need not in step.defaults), *tested]))

    def run_all(self, cases: Sequence[Case]) -> list[DecisionTrace]:
        return list(map(self.run, cases))

    def run(self, case: Case, knowledge: object = None) -> DecisionTrace:
        """A learned question that nothing stops is left out of the trace's answers, for the model to fill."""
        trace = DecisionTrace(case, {}, {}, {}, {})
        values: Values = {KNOWLEDGE: knowledge}
        trouble: Trouble = {}
        for name, read in self._readers.items():
            value = case.get(name)
            if read and type(value) is str:
                try:
                    value = read(value)
                except InputError as error:
                    trouble[name] = to_person("missing", f"The input “{name}” cannot be read: {error}")
                    continue
            if value is not None and not (type(value) in (float, Decimal) and value != value):
                values[name] = value
        for flow in self.flows:
            verdict = self._guard(flow, values, trouble, trace) or _answer(flow, values, trouble, trace)
            if verdict:
                name = flow.question.name
                trace.answers[name] = verdict
                if verdict.answer is None:
                    values.pop(name, None)
                    trouble[name] = verdict
                else:
                    values[name] = verdict.answer
        if self._reordered:
            trace.answers = {name: trace.answers[name] for name in self.question_names if name in trace.answers}
        return trace

    def _guard(self, flow: Flow, values: Values, trouble: Trouble, trace: DecisionTrace) -> Verdict | None:
        """The verdict of the hard checks and the condition table, or None when they all pass."""
        _perform(flow.guards, values, trouble, trace)
        verdicts = []
        for name, forced in flow.forces:
            if name in trouble:
                why = f"Hard check {name} could not run. {trouble[name].why}"
                verdicts.append(to_person(trouble[name].cause or "error", why))
            elif not values[name]:
                why = f"Hard check {name} failed{_read(self.steps[name], values, ' with ')}."
                verdicts.append(to_person("check", why) if forced is None else Verdict("check", why, forced))
        if flow.table and (verdict := self._test_table(flow, flow.table, values, trouble, trace)):
            verdicts.append(verdict)
        if len(verdicts) < 2:
            return verdicts[0] if verdicts else None
        whys = " ".join(verdict.why for verdict in verdicts)
        if handed := next((verdict for verdict in verdicts if verdict.by == "human"), None):
            return to_person(handed.cause or "check", whys)
        if len(answers := dict.fromkeys(verdict.answer for verdict in verdicts)) > 1:
            return to_person(
                "conflict", f"Hard checks force different answers ({', '.join(map(shown, answers))}). {whys}"
            )
        return Verdict("check", whys, verdicts[0].answer)

    def _test_table(
        self, flow: Flow, table: ConditionTable, values: Values, trouble: Trouble, trace: DecisionTrace
    ) -> Verdict | None:
        tested = {}
        verdict = None
        for column in table.columns:
            if column not in self._set_here or column == flow.question.name:
                if column in trace.input:
                    tested[column] = trace.input[column]
            elif column in trouble:
                verdict = trouble[column]
            else:
                tested[column] = values[column]
        ran = verdict is None
        if ran and (match := table.first_match(tested)):
            verdict = match.verdict()
        status: Status = "passed" if verdict is None else "failed" if ran and verdict.cause != "missing" else "error"
        trace.checks[self._table_names[flow.question.name]] = status
        return verdict


def _answer(flow: Flow, values: Values, trouble: Trouble, trace: DecisionTrace) -> Verdict | None:
    _perform(flow.body, values, trouble, trace)
    if trouble:
        for step in flow.body:
            if step.name in trouble:
                return trouble[step.name]
    rule = flow.rule
    if rule is None:
        return None if flow.learned else to_person("unsure", "No check applies, and this question has no rule.")
    value = _call(rule, values, trouble, trace)
    if type(value) is Verdict:
        return value
    evidence = None
    if type(value) is Cited:
        value, evidence = value.answer, str(value.evidence or "")
    answer = flow.question.answer.find(value)
    if answer is None and value is not None:
        return _failed(rule, trace, f"Rule {rule.name} returned {shown(value)}, which is not one of its answers.")
    if flow.learned:
        trace.facts[rule.name] = answer
        return None
    if answer is None:
        return to_person("unsure", f"Rule {rule.name} gave no answer{_read(rule, values, ' for ')}.")
    verdict = Verdict("s1", f"Rule {rule.name} answered{_read(rule, values, ' from ')}.", answer)
    if evidence is None and not flow.question.answer.is_quote:
        return verdict
    return _quote_checked(verdict, flow.question, evidence, trace)


def _quote_checked(verdict: Verdict, question: Question, evidence: str | None, trace: DecisionTrace) -> Verdict:
    """Only the input counts as a source: a computed fact may be a model's own words."""
    try:
        verdict.answer = question.answer.require(verdict.answer, trace.input)
        verdict.quote = next(iter(question.answer.quotes(verdict.answer, trace.input)), None)
        if evidence is not None:
            if not (cited := find_in_case(trace.input, evidence)):
                raise InputError(f"{shown(evidence)} is not in the input.")
            verdict.quote = verdict.quote or cited
    except InputError as error:
        return to_person(
            "quote", f"Rule {question.name} answered {shown(verdict.answer)}, but its quote fails: {error}"
        )
    return verdict


def _perform(steps: tuple[Step, ...], values: Values, trouble: Trouble, trace: DecisionTrace) -> None:
    for step in steps:
        name = step.name
        if name in values or name in trouble:
            continue
        value = _call(step, values, trouble, trace)
        if step.role != "fact" and type(value) is not bool and type(value) is not Verdict:
            if type(value).__name__ in ("bool", "bool_"):  # numpy's
                value = bool(value)
            else:
                value = _failed(step, trace, f"Check {name} returned {shown(value)}, not True or False.")
        if type(value) is Verdict:
            trouble[name] = value
            if step.role != "fact":
                trace.checks[name] = "error"
        elif step.role == "fact":
            values[name] = trace.facts[name] = value
        else:
            values[name] = value
            trace.checks[name] = "passed" if value else "failed"


def _call(step: Step, values: Values, trouble: Trouble, trace: DecisionTrace) -> Any:
    """The step's value, or the hand-over to a person when it cannot give one."""
    arguments = []
    for need in step.needs:
        if need in values:
            arguments.append(values[need])
        elif need in trouble:
            return trouble[need]
        elif need in step.defaults:
            arguments.append(step.defaults[need])
        else:
            state = "blank" if need in trace.input else "missing"
            return to_person("missing", f"The input “{need}” is {state}; {step.name} needs it.")
    try:
        if step.by_keyword:
            return step.function(**dict(zip(step.needs, arguments, strict=True)))
        return step.function(*arguments)
    except Exception as error:
        return _failed(step, trace, f"{step.name} raised {type(error).__name__}: {shown(error, 200)}.")


def _failed(step: Step, trace: DecisionTrace, why: str) -> Verdict:
    trace.errors[step.name] = why
    return to_person("error", why)


def _read(step: Step, values: Mapping[str, Any], lead: str) -> str:
    read = [f"{need} = {shown(values[need])}" for need in step.needs if need in values]
    return lead + ", ".join(read) if read else ""
