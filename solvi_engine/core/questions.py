"""Typed questions and the answers that they allow."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import DefinitionError, InputError

Option = str | int | float | bool


@dataclass(frozen=True)
class Answer:
    """The set of answers to a question. Make one with `yes_no`, `choice` or `score`."""

    kind: Literal["yes_no", "choice", "score"]
    options: tuple[Option, ...]

    @classmethod
    def yes_no(cls) -> "Answer":
        """Answers are "yes" and "no"; a rule may return True or False."""
        return cls("yes_no", ("yes", "no"))

    @classmethod
    def choice(cls, options: Iterable[Option]) -> "Answer":
        return cls("choice", _checked(options))

    @classmethod
    def score(cls, levels: Iterable[Option]) -> "Answer":
        """Ordered levels, lowest first."""
        return cls("score", _checked(levels))

    def find(self, value: object) -> Option | None:
        """The option that `value` means, whatever its case or outer spaces, or None."""
        spellings = self._spellings
        if type(value) is str and value in spellings:
            return spellings[value]
        return None if value is None else spellings.get(_spelling(value))

    def require(self, value: object) -> Option:
        option = self.find(value)
        if option is None:
            raise InputError(f"{shown(value)} is not one of the answers. {suggestion(value, self.options)}")
        return option

    @cached_property
    def _spellings(self) -> dict[str, Option]:
        spellings: dict[str, Option] = {"true": "yes", "false": "no"} if self.kind == "yes_no" else {}
        spellings |= {_spelling(option): option for option in self.options}
        return spellings | {option: option for option in self.options if isinstance(option, str)}


@dataclass(frozen=True)
class Question:
    name: str
    text: str
    answer: Answer

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not isinstance(self.text, str):
            raise DefinitionError("A question needs a name and a text, both as strings.")
        if not isinstance(self.answer, Answer):
            raise DefinitionError(f"Question “{self.name}” needs Answer.yes_no(), .choice(...) or .score(...).")


def _spelling(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip().casefold()


def _checked(options: Iterable[Option]) -> tuple[Option, ...]:
    if isinstance(options, str) or not isinstance(options, Iterable):
        raise DefinitionError(f"Give the answers as a list, not as {shown(options)}.")
    # A set has no order of its own, and numpy's scalars unwrap with `item`.
    ordered = sorted(options, key=str) if isinstance(options, set | frozenset) else options
    found = tuple(option.item() if hasattr(option, "item") else option for option in ordered)
    seen: set[str] = set()
    for option in found:
        if not isinstance(option, Option) or option != option or not _spelling(option):
            raise DefinitionError(f"An answer is a text, a number, True or False; got {shown(option)}.")
        if _spelling(option) in seen:
            raise DefinitionError(f"The answer {shown(option)} is listed twice.")
        seen.add(_spelling(option))
    if len(found) < 2:
        raise DefinitionError(f"A question needs at least two answers; got {len(found)}.")
    return found
