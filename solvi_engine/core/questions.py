"""Typed questions and the answers that they allow."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import inf
from typing import Any, Literal, get_args

from solvi_engine.core import forms
from solvi_engine.core.fields import FieldValue, Holds, Notation
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.quotes import Quote, find_quote
from solvi_engine.core.tolerance import NumberTolerance, number_in
from solvi_engine.core.wording import checked_text, listed, shown, suggestion
from solvi_engine.errors import DefinitionError, InputError

Option = str | int | float | bool


@dataclass(frozen=True)
class Answer:
    """The set of answers to a question. Make one with a class method, such as `choice`.

    Args:
        kind: Which of those methods made it.
        options: The answers to pick from; for a range, its limits; for a number, its tolerance; for a span, its
            source; for a field, its source and its notation.
    """

    kind: Literal["yes_no", "choice", "score", "labels", "ranking", "range", "number", "span", "field", "text"]
    options: tuple[Option, ...]

    @classmethod
    def yes_no(cls) -> "Answer":
        """Answers are "yes" and "no"; a rule may return True or False."""
        return cls("yes_no", ("yes", "no"))

    @classmethod
    def choice(cls, options: Iterable[Option]) -> "Answer":
        """Exactly one of the `options`."""
        return cls("choice", _checked(options))

    @classmethod
    def score(cls, levels: Iterable[Option]) -> "Answer":
        """One of the ordered `levels`, which are given lowest first."""
        return cls("score", _checked(levels))

    @classmethod
    def labels(cls, options: Iterable[Option]) -> "Answer":
        """Any number of the `options`, written "a; b", or "none"."""
        return cls("labels", _separable("labels", options))

    @classmethod
    def ranking(cls, options: Iterable[Option]) -> "Answer":
        """All of the `options` in order, written "b > a > c"."""
        return cls("ranking", _separable("ranking", options))

    @classmethod
    def range(cls, least: float | None = None, most: float | None = None) -> "Answer":
        """Two numbers, written "3 to 5", optionally within the limits `least` and `most`."""
        if least is None and most is None:
            return cls("range", ())
        if not (isinstance(least, int | float) and isinstance(most, int | float) and -inf < least < most < inf):
            raise DefinitionError(f"A range takes no limits, or two numbers, lowest first; got {least} and {most}.")
        return cls("range", (least, most))

    @classmethod
    def number(cls, tolerance: float | str) -> "Answer":
        """A number. It is right within the `tolerance`, which is a number or a share of the truth, such as "5%"."""
        return cls("number", (NumberTolerance.of(tolerance).written,))

    @classmethod
    def span(cls, source: str = "text") -> "Answer":
        """A passage that is literally in the input `source`. Several are written with " […] " between them."""
        if not isinstance(source, str) or not source:
            raise DefinitionError(f"A span names the input that it quotes; got {shown(source)}.")
        return cls("span", (source,))

    @classmethod
    def field(
        cls,
        source: str = "text",
        holds: Holds = "text",
        *,
        decimal: Literal[".", ","] = ".",
        day_first: bool = True,
        standard: bool = True,
    ) -> "Answer":
        """A value that the input `source` states, such as an invoice's total. It is the same however it is written.

        Args:
            source: The input that holds the document.
            holds: "number", "date" or "text".
            decimal: The decimal mark of a number that could have either, such as 1,250.
            day_first: How a date is read that could have either order, such as 01/02/2024.
            standard: Whether answers are written as 1250.00 and 2024-02-01, or else as the document has them.
        """
        if holds not in get_args(Holds) or decimal not in (".", ","):
            raise DefinitionError(
                f"A field holds “number”, “date” or “text”, and its decimal mark is “.” or “,”; got {shown(holds)} "
                f"and {shown(decimal)}."
            )
        return cls("field", (cls.span(source).source, holds, decimal, bool(day_first), bool(standard)))

    @classmethod
    def text(cls) -> "Answer":
        """Anything, such as the result of a search. What is not text is written as JSON."""
        return cls("text", ())

    def or_not_stated(self) -> "Answer":
        """With "not stated" as one more option. The kinds that are not one of a list always allow it."""
        return self if self.find(NOT_STATED) else Answer.choice([*self.options, NOT_STATED])

    def with_tags(self, answers: Iterable[object]) -> "Answer":
        """For `labels`: with the tags of these `answers` as further options. One that cannot be is an InputError."""
        parts = (part for each in answers if self.find(each) is None for part in forms.split_tags(each))
        new = {_spelling(part): part for part in parts if _spelling(part) not in self._members}
        try:
            return Answer.labels([*self.options, *(checked_text(tag, "A new tag") for tag in new.values())])
        except DefinitionError as error:
            raise InputError(str(error)) from None

    @cached_property
    def tolerance(self) -> NumberTolerance:
        """That of a number."""
        return NumberTolerance.of(self.options[0])

    @property
    def is_listed(self) -> bool:
        """Whether an answer is exactly one of `options`."""
        return self.kind in ("yes_no", "choice", "score")

    @property
    def is_quote(self) -> bool:
        """Whether an answer is quoted from the input: a passage, or a field's value."""
        return self.kind in ("span", "field")

    @property
    def source(self) -> str:
        """The input that a span or a field quotes."""
        return str(self.options[0])

    @cached_property
    def notation(self) -> Notation:
        """How a field's values are read and written."""
        parts: Any = self.options[1:]
        return Notation(*parts)

    def value(self, answer: Option | None) -> FieldValue | None:
        """A field's `answer` as a number, a date or a text. None for "not stated"."""
        if self.kind != "field":
            raise DefinitionError("Only the answer to a field has a value.")
        if answer is None or answer == NOT_STATED:
            return None
        return str(answer) if self.notation.holds == "text" else self.notation.read(answer)

    @property
    def allowed(self) -> str:
        """What may be answered, in words."""
        if self.kind == "field":
            return f"a {self.notation.holds}, or “{NOT_STATED}”"
        options = listed(self.options, 20)
        return {
            "labels": f"any of {options}, with “;” between them",
            "ranking": f"all of {options} in order, with “>” between them",
            "range": "two numbers, lowest first, as in “3 to 5”" + (f", within {options}" if options else ""),
            "span": f"a passage of “{options}”, or “{NOT_STATED}”",
            "number": f"a number (right within {options})",
            "text": "any text",
        }.get(self.kind, options)

    def find(self, value: object) -> Option | None:
        """The answer that `value` means, whatever its case or outer spaces, or None."""
        spellings = self._spellings
        if type(value) is str and value in spellings:
            return spellings[value]
        if value is None:
            return None
        return spellings.get(_spelling(value)) if self.is_listed else self._written(value)

    def require(self, value: object, case: Mapping[str, object] | None = None) -> Option:
        """As `find`, but a `value` that is no answer is an InputError. So is a passage that is not in the `case`.

        A field's value need not be: a person may know better than a badly scanned page.
        """
        option = self.find(value)
        if option is None:
            hint = suggestion(value, self.options) if self.is_listed else f"Give {self.allowed}."
            raise InputError(f"{shown(value)} is not one of the answers. {hint}")
        if case is not None and self.kind == "span" and (quotes := self.quotes(option, case)):
            return str(forms.write_span(quotes))
        return option

    def quotes(self, answer: Option, case: Mapping[str, object]) -> list[Quote]:
        """Where the passages of a quoted `answer` stand in the `case`. One that is not there is an InputError."""
        if not self.is_quote or answer == NOT_STATED:
            return []
        text, quotes = case.get(self.source), []
        if self.kind == "field":
            for start, end in self.notation.places(answer, text) if isinstance(text, str) else ():
                return [Quote(str(text)[start:end], start, end, self.source)]
            raise InputError(f"{shown(answer)} is not in “{self.source}”.")
        for part in forms.parts_of("span", answer) or ():
            if not (quote := find_quote(text, part, self.source) if isinstance(text, str) else None):
                raise InputError(f"{shown(part)} is not in “{self.source}”.")
            quotes.append(quote)
        return quotes

    def parts(self, answer: Option) -> tuple[Option, ...]:
        """The labels, the order, the two ends or the passages that a written answer holds."""
        if self.kind not in forms.SEPARATORS:
            return (answer,)
        parts = [] if answer == NOT_STATED else forms.parts_of(self.kind, answer) or []
        if self.kind in ("labels", "ranking"):
            return tuple(self._members[_spelling(part)] for part in parts)
        return tuple(map(float, parts) if self.kind == "range" else parts)

    def agrees(self, given: object, truth: object) -> bool:
        """Whether `given` counts as the `truth`.

        A number must be within the tolerance. A passage must overlap it and not be far longer. A field must have the
        same value, however it is written. Any other answer must be the same.
        """
        if self.kind == "number" and None not in (numbers := (number_in(given), number_in(truth))):
            return bool(self.tolerance.allows(*numbers))
        if self.kind == "labels":
            first, second = ({_spelling(tag) for tag in forms.split_tags(each)} for each in (given, truth))
            return first == second
        if not self.is_quote or NOT_STATED in (given, truth):
            return _spelling(given) == _spelling(truth)
        if self.kind == "field":
            return (value := self.notation.read(given)) is not None and value == self.notation.read(truth)
        quotes, labelled = (list(map(str, self.parts(str(answer)))) for answer in (given, truth))
        return any(
            forms.is_about(len(quote), sum(len(part) for part in labelled if forms.run_together(quote, part)))
            for quote in quotes
        )

    def concurs(self, first: object, second: object) -> bool:
        """Whether two opinions, the `first` and the `second`, are the same, where neither is the truth."""
        return self.agrees(first, second) or self.agrees(second, first)

    def _written(self, value: object) -> Option | None:
        if isinstance(value, str) and _spelling(value) == NOT_STATED:
            return NOT_STATED
        if self.kind == "text":
            return forms.write_text(value)
        if self.kind == "field":
            return self.notation.write(value.text if isinstance(value, Quote) else value)
        if self.kind == "number":
            return number_in(value)
        if (parts := forms.parts_of(self.kind, value)) is None:
            return None
        if self.is_quote:
            return forms.write_span(parts)
        if self.kind == "range":
            return forms.write_range(parts, self.options)
        write = forms.write_labels if self.kind == "labels" else forms.write_ranking
        others = (forms.split_tags(value, mark) for mark in forms.TAG_MARKS[1:] if self.kind == "labels")
        for each in chain([parts], others):
            if None not in (members := [self._members.get(_spelling(part)) for part in each]):
                return write(members, self.options)
        return None

    @cached_property
    def _members(self) -> dict[str, Option]:
        return {_spelling(option): option for option in self.options}

    @cached_property
    def _spellings(self) -> dict[str, Option]:
        if not self.is_listed:
            return {}
        yes_no = self.kind == "yes_no" or self.options == ("yes", "no", NOT_STATED)
        spellings: dict[str, Option] = {"true": "yes", "false": "no"} if yes_no else {}
        return spellings | self._members | {option: option for option in self.options if isinstance(option, str)}


@dataclass(frozen=True)
class Question:
    """What a system answers for each case.

    Args:
        name: Its key in a decision, and the name of its rule or label column.
        text: The question as a reviewer or an LLM reads it.
        answer: What may be answered, such as `Answer.yes_no()`.
    """

    name: str
    text: str
    answer: Answer

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not isinstance(self.text, str):
            raise DefinitionError("A question needs a name and a text, both as strings.")
        if not isinstance(self.answer, Answer):
            raise DefinitionError(f"Question “{self.name}” needs an Answer, such as Answer.yes_no() or .choice(...).")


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


def _separable(kind: str, options: Iterable[Option]) -> tuple[Option, ...]:
    found, mark = _checked(options), forms.SEPARATORS[kind].strip()
    for option in found:
        if mark in str(option) or _spelling(option) in (NOT_STATED, forms.NO_LABELS):
            raise DefinitionError(
                f"{shown(option)} cannot be an option here: “{mark}”, “none” and “not stated” are taken."
            )
    return found
