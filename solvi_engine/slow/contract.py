"""Reads and validates a request's typed questions: `noul` (yes or no), `choice` and `score`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import isfinite, prod
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from solvi_engine.core.conditions import MAX_CONDITIONS, TAKES_LIST, Clause
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import encodable, shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.slow.backend import Ask
from solvi_engine.slow.conditions import MAX_COMBINATIONS, AnswerPolicy, Rule
from solvi_engine.tables.values import read_text

# Requests are checked recursively, so their nesting must stay well within Python's recursion limit.
MAX_DEPTH = 64
# The keys and indexes that lead from the top of a request to one field.
Place = tuple[str | int, ...]


class Limits(NamedTuple):
    """How many options a choice, and how many levels a score, may have."""

    fewest: int = 2
    most_options: int = 4_096
    most_levels: int = 4_096


USUAL = Limits()
# The Jev protocol allows a question with one option, so recorded requests may hold one.
WIDEST = Limits(fewest=1)


class ContractError(InputError):
    """A field of a request is invalid.

    Args:
        place: The keys and indexes that lead from the top of the request to the field.
        reason: What is wrong with it.
        kind: The error's type in pydantic's terms, for an HTTP reply.
    """

    def __init__(self, place: Place, reason: str, kind: str = "value_error") -> None:
        super().__init__(f"{'.'.join(map(str, place)) or 'The request'}: {reason}")
        self.place, self.reason, self.kind = place, reason, kind

    @classmethod
    def of(cls, error: ValidationError, place: Place = ()) -> "ContractError":
        first = error.errors()[0]
        reason = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        return cls((*place, *first["loc"]), f"{reason}.", first["type"])


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class FactSpec(Closed):
    type: Literal["noul", "choice", "score"] = Field(description="noul is yes or no; score is a level on a scale.")
    instructions: Any = Field(None, description="The question, in words.")
    criteria: Any = Field(
        None,
        description='noul: {"true": description, "false": description}. choice: {option: description}. '
        "score: [description of the lowest level, ..., of the highest].",
    )


class ClauseSpec(Closed):
    fact: str
    op: Literal["eq", "neq", "in", "not_in", "lt", "lte", "gt", "gte"]
    value: Any = Field(description="One of the fact's options, or a list of them for in and not_in.")


class RuleSpec(Closed):
    id: str | None = None
    when: list[ClauseSpec] = Field(min_length=1, max_length=100, description="All must hold.")
    then: Any = Field(description="One of the question's options.")


class ConditionsSpec(Closed):
    version: Literal[1]
    facts: dict[str, FactSpec] = Field(min_length=1, description="What the model is asked instead of the question.")
    rules: list[RuleSpec] = Field(min_length=1, max_length=MAX_CONDITIONS, description="The first match wins.")
    default: Any = Field(description="The option when no rule matches, or a fact is unknown.")


class QuestionSpec(FactSpec):
    conditions: ConditionsSpec | None = None


QuestionSpecs = Annotated[dict[str, QuestionSpec], Field(min_length=1)]
_SPECS: TypeAdapter[dict[str, QuestionSpec]] = TypeAdapter(QuestionSpecs)


@dataclass(frozen=True)
class RequestQuestion:
    """One question of a request."""

    ask: Ask
    legend: tuple[Any, ...] = ()  # a score's levels, as they were given
    policy: AnswerPolicy | None = None

    @property
    def asks(self) -> tuple[Ask, ...]:
        """What the back end is asked: the facts if the question has conditions, and otherwise the question itself."""
        return self.policy.facts if self.policy else (self.ask,)


def check_json(value: object, place: Place = (), depth: int = 1) -> None:
    """Refuse what JSON cannot carry, or nests too deeply."""
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise ContractError(place, f"it is nested more than {MAX_DEPTH} levels deep.")
        for item in _inside(value, place):
            check_json(item, place, depth + 1)
    elif isinstance(value, str):
        if encodable(value) != value:
            raise ContractError(place, "a text in it holds half of a character.")
    elif not isinstance(value, int | None) and not (isinstance(value, float) and isfinite(value)):
        raise ContractError(place, f"it holds {shown(value)}, which JSON cannot carry.")


def _inside(value: dict[Any, Any] | list[Any], place: Place) -> Iterator[object]:
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            raise ContractError(place, "the keys of an object must be texts.")
        yield from value.values()
    yield from value


def check_state(state: object) -> None:
    if not isinstance(state, str | dict | list):
        raise ContractError(("state",), f"it must be a text, an object or an array; got {shown(state)}.")
    check_json(state, ("state",))


def read_questions(questions: object, limits: Limits = USUAL) -> dict[str, RequestQuestion]:
    """Validate the `questions` of a request, and return them by id. Raises ContractError."""
    check_json(questions, ("questions",))
    return _read(msgspec.json.encode(questions), limits)


@lru_cache(128)  # callers ask the same questions of one state after another
def _read(text: bytes, limits: Limits) -> dict[str, RequestQuestion]:
    try:
        specs = _SPECS.validate_python(msgspec.json.decode(text))
    except ValidationError as error:
        raise ContractError.of(error, ("questions",)) from None
    posed, taken = {}, set(specs)
    for name, spec in specs.items():
        place = ("questions", name)
        ask = _ask(name, spec, place, limits)
        policy = _policy(ask, spec.conditions, (*place, "conditions"), limits, taken) if spec.conditions else None
        posed[name] = RequestQuestion(ask, tuple(spec.criteria) if spec.type == "score" else (), policy)
    return posed


def _ask(name: str, spec: FactSpec, place: Place, limits: Limits) -> Ask:
    if not str(place[-1]).strip():
        raise ContractError(place, "a name cannot be blank.")
    if not isinstance(spec.instructions, str | dict | list | None):
        raise ContractError((*place, "instructions"), "they must be a text, an object or an array.")
    place, criteria = (*place, "criteria"), spec.criteria
    described: dict[Any, Any]
    if spec.type == "noul":
        if not isinstance(criteria, dict | None) or set(criteria or ()) - {"true", "false"}:
            raise ContractError(place, "a noul takes an object with descriptions under “true” and “false”.")
        answer, described = Answer.yes_no(), {key: (criteria or {}).get(key) for key in ("true", "false")}
    else:
        scored = spec.type == "score"
        noun, most = ("levels", limits.most_levels) if scored else ("options", limits.most_options)
        if not isinstance(criteria, list if scored else dict):
            reason = f"a {spec.type} takes an {'array' if scored else 'object'} of {noun}."
            raise ContractError(place, reason, "missing" if criteria is None else "value_error")
        described = dict(enumerate(criteria) if scored else criteria)
        if not limits.fewest <= len(described) <= most:
            raise ContractError(place, f"a {spec.type} has {limits.fewest} to {most:,} {noun}; got {len(described):,}.")
        answer = Answer(spec.type, tuple(described))
    for key, description in described.items():
        if not str(key).strip():
            raise ContractError(place, "an option's name cannot be blank.")
        if not isinstance(description, str | dict | list) and (description is not None or spec.type == "score"):
            raise ContractError((*place, key), "a description is a text, an object or an array.")
    return Ask(Question(name, read_text(spec.instructions), answer), tuple(map(read_text, described.values())))


def _policy(ask: Ask, spec: ConditionsSpec, place: Place, limits: Limits, taken: set[str]) -> AnswerPolicy:
    facts = {}
    for name, fact in spec.facts.items():
        id = f"{ask.question.name}.{name}"  # the back end sees the facts of all questions together
        while id in taken:
            id += "_"
        taken.add(id)
        facts[name] = _ask(id, fact, (*place, "facts", name), limits)
    if prod(len(fact.options) for fact in facts.values()) > MAX_COMBINATIONS:
        raise ContractError((*place, "facts"), f"their options make more than {MAX_COMBINATIONS:,} combinations.")
    rules: dict[str, Rule] = {}
    for number, rule in enumerate(spec.rules):
        at, id = (*place, "rules", number), rule.id or f"rule-{number + 1}"
        if id in rules:
            raise ContractError((*at, "id"), f"{shown(id)} is used twice.")
        when = tuple(_clause(clause, facts, (*at, "when", n)) for n, clause in enumerate(rule.when))
        rules[id] = Rule(when, option_of(ask, rule.then, (*at, "then")))
    return AnswerPolicy(ask, facts, rules, option_of(ask, spec.default, (*place, "default")))


def _clause(spec: ClauseSpec, facts: dict[str, Ask], place: Place) -> Clause:
    if spec.fact not in facts:
        raise ContractError((*place, "fact"), f"there is no fact {shown(spec.fact)}. {suggestion(spec.fact, facts)}")
    fact, value, at = facts[spec.fact], spec.value, (*place, "value")
    if spec.op in TAKES_LIST:
        if not isinstance(value, list) or not value:
            raise ContractError(at, f"{spec.op} takes an array of options.")
        return Clause(spec.fact, spec.op, tuple(option_of(fact, item, at) for item in value))
    if spec.op in ("eq", "neq"):
        return Clause(spec.fact, spec.op, option_of(fact, value, at))
    if fact.question.answer.kind != "score":
        raise ContractError((*place, "op"), f"{spec.op} compares levels, and {shown(spec.fact)} is not a score.")
    return Clause(spec.fact, spec.op, value if type(value) in (int, float) else option_of(fact, value, at))


def option_of(ask: Ask, value: object, place: Place) -> Option:
    option = ask.question.answer.find(value)
    if option is None:
        raise ContractError(place, f"{shown(value)} is not an option. {suggestion(value, ask.keys)}")
    return option
