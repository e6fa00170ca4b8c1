"""A catalog of plain functions. Argument names are the facts a function reads; its name is the fact it sets."""

import inspect
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import shown
from solvi_engine.errors import DefinitionError

F = TypeVar("F", bound=Callable[..., Any])
Role = Literal["fact", "soft check", "hard check", "rule"]
KNOWLEDGE = "knowledge"  # the argument that gets a read-only view of the knowledge store


@dataclass(frozen=True, slots=True)
class Step:
    name: str  # a rule goes by the name of its question
    role: Role
    function: Callable[..., Any]
    needs: tuple[str, ...]
    defaults: Mapping[str, Any]  # what an argument gets when its input is missing
    types: Mapping[str, type]  # annotated arguments, so that "42" can arrive as 42
    by_keyword: bool
    then: Mapping[str, Option]


@dataclass(frozen=True)
class Lookup:
    """A fact that needs no code: it is looked up in the knowledge store for each case.

    Args:
        column: The input that names the subject, such as "customer".
        relation: What to look up about that subject, such as "tier". Conditions and the model read it by this name.
    """

    column: str
    relation: str


class Catalog:
    """Plain functions that compute facts, check cases and answer questions. Their arguments' names wire them."""

    def __init__(self) -> None:
        self.steps: dict[str, Step] = {}

    def fn(self, function: F) -> F:
        """Add a `function` that computes a fact. Its arguments name what it reads, and its name is the fact's."""
        return self._add(function, "fact")

    @overload
    def check(self, function: F) -> F: ...
    @overload
    def check(self, *, hard: bool = False, then: Mapping[str, Option] | None = None) -> Callable[[F], F]: ...
    def check(
        self, function: F | None = None, *, hard: bool = False, then: Mapping[str, Option] | None = None
    ) -> F | Callable[[F], F]:
        """Add a function that returns True when all is well. A soft check is only reported, and rules may read it.

        Args:
            function: The check, where the decorator is used without arguments.
            hard: Whether failing it settles the case before any rule or model.
            then: The answers that a failed hard check forces, by question. Without it, a person decides.
        """
        if then is not None and not (hard and isinstance(then, Mapping)):
            raise DefinitionError("then= maps a question's name to the answer to force, and needs hard=True.")

        def add(function: F) -> F:
            return self._add(function, "hard check" if hard else "soft check", then=then)

        return add if function is None else add(function)

    def rule(self, question: str) -> Callable[[F], F]:
        """Add the function that answers `question`. Returning None hands the case to a person."""
        if not isinstance(question, str):
            raise DefinitionError('A rule names its question, as in @catalog.rule("approve").')
        return lambda function: self._add(function, "rule", name=question)

    def with_lookups(self, lookups: Sequence[Lookup], inputs: Collection[str]) -> "Catalog":
        """A copy with one more step for each of the `lookups`, whose names may not be among the `inputs`."""
        widened = Catalog()
        widened.steps = dict(self.steps)
        for lookup in lookups:
            if not isinstance(lookup, Lookup):
                raise DefinitionError(f"lookups is a list of Lookup(column, relation); got {shown(lookup)}.")
            if (name := lookup.relation) in widened.steps or name in inputs:
                raise DefinitionError(f"The lookup of “{name}” has the name of a column or of another step.")

            def look(knowledge: Any, subject: object, relation: str = name) -> Any:
                return knowledge.value(subject, relation)

            widened.steps[name] = Step(name, "fact", look, (KNOWLEDGE, lookup.column), {}, {}, False, {})
        return widened

    def _add(self, function: F, role: Role, name: str | None = None, then: Mapping[str, Option] | None = None) -> F:
        name = name or getattr(function, "__name__", "")
        if not callable(function) or not name or name == "<lambda>":
            raise DefinitionError(f"A {role} is a function with a name; got {shown(function)}.")
        if name in self.steps:
            raise DefinitionError(f"The catalog already has a {self.steps[name].role} called “{name}”.")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise DefinitionError(f"“{name}” must be a plain function that returns its value.")
        parameters = inspect.signature(function).parameters.values()
        defaults, types = {}, {}
        for parameter in parameters:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise DefinitionError(f"“{name}” must name each fact that it reads; it takes {parameter}.")
            allowed = _allowed_types(parameter.annotation, function)
            if parameter.default is not parameter.empty:
                defaults[parameter.name] = parameter.default
            elif type(None) in allowed:
                defaults[parameter.name] = None
            if len(real := allowed - {type(None)}) == 1:
                types[parameter.name] = real.pop()
        needs = tuple(parameter.name for parameter in parameters)
        by_keyword = any(parameter.kind is parameter.KEYWORD_ONLY for parameter in parameters)
        self.steps[name] = Step(name, role, function, needs, defaults, types, by_keyword, dict(then or {}))
        return function


def _allowed_types(annotation: object, function: Callable[..., Any]) -> set[type]:
    if isinstance(annotation, str):  # postponed annotations; one that cannot be resolved says nothing
        try:
            annotation = eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
        except Exception:
            return set()
    is_union = typing.get_origin(annotation) in (typing.Union, type(int | str))
    members = typing.get_args(annotation) if is_union else (annotation,)
    return {typing.get_origin(member) or member for member in members} - {inspect.Parameter.empty}
