"""Wires a catalog to its questions by name, and refuses what cannot work."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter

from solvi_engine.core.catalog import KNOWLEDGE, Step
from solvi_engine.core.conditions import ConditionTable
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import suggestion
from solvi_engine.errors import DefinitionError, InputError


@dataclass(frozen=True, slots=True)
class Flow:
    """Everything that answers one question, in running order."""

    question: Question
    guards: tuple[Step, ...]  # the hard checks and the facts that they and the condition table read
    forces: tuple[tuple[str, Option | None], ...]  # each hard check with the answer it forces; None: a person
    table: ConditionTable | None
    body: tuple[Step, ...]  # the remaining facts and soft checks
    rule: Step | None
    learned: bool  # a fitted model answers; it reads every fact, and the rule's answer as one more


def wire(
    steps: Mapping[str, Step],
    questions: Sequence[Question],
    tables: Mapping[str, ConditionTable],
    learned: str | None,
    inputs: Collection[str] | None,
) -> list[Flow]:
    """The flows, each after those whose answer it reads. `inputs` lists the input names where they are known.

    With `learned`, which names a built system's first question, a model answers all of them.
    """
    asked = {question.name: question for question in questions}
    _check_questions(steps, asked, len(questions))
    forces = {name: _forces(steps.values(), question) for name, question in asked.items()}
    reads = {name: _reads(step) for name, step in steps.items()}
    for name in asked:
        if name not in steps and not learned and not forces[name] and not tables[name].columns:
            raise DefinitionError(f'Nothing answers the question “{name}”: add a @catalog.rule("{name}").')
        tested = [column for column in tables[name].columns if column != name]
        reads[name] = [*reads.get(name, ()), *forces[name], *tested]
    _check_spelling(steps, reads, asked, inputs)
    order = _in_order(reads)
    position = {name: index for index, name in enumerate(order)}

    def upstream(names: Iterable[str]) -> set[str]:
        """The steps behind `names`, stopping at other questions: those have flows of their own."""
        found, waiting = set(), list(names)
        while waiting:
            if (name := waiting.pop()) in steps and name not in asked and name not in found:
                found.add(name)
                waiting += reads[name]
        return found

    def ordered(names: Iterable[str]) -> tuple[Step, ...]:
        return tuple(steps[name] for name in sorted(names, key=position.__getitem__))

    # A soft check that nothing reads is still reported. It runs with the last question, when all facts can be had.
    used = upstream(need for name in asked for need in reads[name])
    idle = [name for name, step in steps.items() if step.role == "soft check" and name not in used]
    last = max(asked, key=position.__getitem__)
    flows = []
    for name in sorted(asked, key=position.__getitem__):
        guards = upstream([*forces[name], *tables[name].columns])
        body = upstream(steps if learned else reads[name] + (idle if name == last else []))
        table = tables[name] if tables[name].columns else None
        forced = tuple(forces[name].items())
        flows.append(
            Flow(asked[name], ordered(guards), forced, table, ordered(body - guards), steps.get(name), bool(learned))
        )
    return flows


def _reads(step: Step) -> list[str]:
    """A rule may read the input that has its question's name; any other step that names itself is a cycle."""
    return [need for need in step.needs if need != KNOWLEDGE and (need != step.name or step.role != "rule")]


def _forces(steps: Iterable[Step], question: Question) -> dict[str, Option | None]:
    forces: dict[str, Option | None] = {}
    for step in steps:
        if step.role == "hard check" and not step.then:
            forces[step.name] = None
        elif question.name in step.then:
            try:
                forces[step.name] = question.answer.require(step.then[question.name])
            except InputError as error:
                raise DefinitionError(f"Hard check “{step.name}” cannot force “{question.name}”: {error}") from None
    return forces


def _check_questions(steps: Mapping[str, Step], asked: Mapping[str, Question], count: int) -> None:
    if not asked or len(asked) < count:
        raise DefinitionError("A system needs at least one question, and each needs a name of its own.")
    for step in steps.values():
        if step.name in asked and step.role != "rule":
            raise DefinitionError(f"“{step.name}” names both a question and a {step.role}; rename one of them.")
        for name in [step.name] if step.role == "rule" else step.then:
            if name not in asked:
                raise DefinitionError(
                    f"The {step.role} “{step.function.__name__}” is for “{name}”, which is not one of the system's "
                    f"questions. {suggestion(name, asked)}"
                )


def _check_spelling(
    steps: Mapping[str, Step], reads: Mapping[str, list[str]], asked: Collection[str], inputs: Collection[str] | None
) -> None:
    """A name that no step sets is an input. Without a list of inputs, a near miss of a step's name gives it away."""
    for reader, needs in reads.items():
        for need in needs:
            if need in reads or (inputs is not None and need in inputs):
                continue
            step = steps.get(reader)
            who = f"“{reader}”" if step and need in step.needs else "A condition"
            if inputs is not None and not (step and need in step.defaults):
                raise DefinitionError(
                    f"{who} reads “{need}”, which is neither an input nor a fact. {suggestion(need, [*inputs, *steps])}"
                )
            others = [name for name in steps if name not in asked and name != reader and name not in needs]
            for name in get_close_matches(need, others, n=1, cutoff=0.8):
                if _is_slip(need, name) and need not in steps[name].needs:
                    raise DefinitionError(
                        f"{who} reads “{need}”, which no step sets. Did you mean “{name}”? "
                        "If it is an input, list the system's inputs with inputs=[...]."
                    )


def _is_slip(typed: str, name: str) -> bool:
    """One letter added, dropped, changed or swapped. Names that differ in a digit differ on purpose."""
    start = next((i for i, (a, b) in enumerate(zip(typed, name, strict=False)) if a != b), min(len(typed), len(name)))
    a, b = typed[start:], name[start:]
    swapped = a[:2] == b[:2][::-1] and a[2:] == b[2:]
    return not (a[:1] + b[:1]).isdigit() and (a[1:] == b or a == b[1:] or a[1:] == b[1:] or swapped)


def _in_order(reads: Mapping[str, list[str]]) -> list[str]:
    try:
        return [name for name in TopologicalSorter(reads).static_order() if name in reads]
    except CycleError as error:
        raise DefinitionError(f"These steps form a cycle: {' → '.join(error.args[1])}.") from None
