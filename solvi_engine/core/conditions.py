"""The condition table: hard checks without code. Rows are tried in order, and the first match wins."""

import csv
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from solvi_engine.core.decision import Verdict, to_person
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import ERASED, listed, shown, suggestion
from solvi_engine.errors import DefinitionError, InputError

MAX_CONDITIONS = 1_000  # every case tries them in turn

Operator = Literal[
    "eq", "neq", "lt", "lte", "gt", "gte", "in", "not_in", "contains", "not_contains", "blank", "not_blank"
]
OPERATORS: dict[Operator, tuple[str, Callable[[Any, Any], bool]]] = {
    "eq": ("is", operator.eq),
    "neq": ("is not", operator.ne),
    "lt": ("is less than", operator.lt),
    "lte": ("is at most", operator.le),
    "gt": ("is more than", operator.gt),
    "gte": ("is at least", operator.ge),
    "in": ("is one of", lambda value, wanted: value in wanted),
    "not_in": ("is none of", lambda value, wanted: value not in wanted),
    "contains": ("contains", operator.contains),
    "not_contains": ("does not contain", lambda value, wanted: wanted not in value),
    "blank": ("is blank", lambda value, _: value is None),
    "not_blank": ("is not blank", lambda value, _: value is not None),
}
TAKES_NOTHING = ("blank", "not_blank")
TAKES_LIST = ("in", "not_in")


class Clause(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One test of one input or fact.

    Args:
        column: Its name.
        op: How to compare it, such as "gt", "in" or "blank".
        value: What to compare it with: one value, a list for "in" and "not_in", or nothing for the tests of blanks.
    """

    column: str
    op: Operator
    value: Option | tuple[Option, ...] | None = None

    def __str__(self) -> str:
        values = () if self.value is None else self.value if isinstance(self.value, tuple) else (self.value,)
        return f"{self.column} {OPERATORS[self.op][0]} {listed(map(shown, values), 20)}".rstrip()


def typed_clause(column: str, op: Any, text: str) -> Clause:
    """A clause whose value was typed into one field, where commas part a list."""
    items = tuple(item.strip() for item in next(csv.reader(text.splitlines(), skipinitialspace=True), []))
    return Clause(column, op, None if op in TAKES_NOTHING else items if op in TAKES_LIST else text.strip())


class Condition(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One row of a condition table.

    Args:
        when: The clauses, all of which must hold.
        then: The answer that is then forced, or None to send the case to a person.
        question: The question that it is about; by default, every one.
        sentence: That of the policy which it comes from. Only accepting a rule of a `WrittenPolicy` sets it.
    """

    when: tuple[Clause, ...]
    then: Option | None = None
    question: str | None = None  # None: every question
    sentence: str | None = None

    def __str__(self) -> str:
        return " and ".join(map(str, self.when))

    @property
    def citation(self) -> str:
        """What follows our own sentence about it."""
        return f" The policy says: “{self.sentence}”" if self.sentence else ""


ConditionsLike = Iterable[Condition | Mapping[str, Any]]
# Gives the function that makes a clause's values comparable: None for a blank, InputError for what it cannot read.
Comparer = Callable[[Clause], Callable[[object], Any]]
_LongTexts = dict[tuple[str, object], Any]  # by column and reader: each is read once, however many rows test it


def read_conditions(
    rows: ConditionsLike, questions: Sequence[Question], accepted: Collection[Condition] | None = ()
) -> tuple[Condition, ...]:
    """Validate a table given as Conditions or as plain dicts.

    A row may quote a sentence only if it is one of the `accepted` rules, unchanged. None is for a table that was read
    so before.
    """
    conditions = []
    for number, row in enumerate(rows, 1):
        if number > MAX_CONDITIONS:
            raise DefinitionError(f"A condition table has at most {MAX_CONDITIONS:,} rows.")
        try:
            conditions.append(_checked(msgspec.convert(msgspec.to_builtins(row), Condition), questions))
            if conditions[-1].sentence is not None and accepted is not None and conditions[-1] not in accepted:
                raise InputError(
                    "it quotes a sentence, but is no accepted rule of the system's policy, or was changed since. "
                    "Leave its sentence out, or write it as a rule of the policy and accept that."
                )
        except (msgspec.ValidationError, TypeError, InputError) as error:
            raise DefinitionError(f"Condition {number}: {error}") from None
    return tuple(conditions)


def _checked(condition: Condition, questions: Sequence[Question]) -> Condition:
    if not condition.when:
        raise InputError("it has nothing to test.")
    for clause in condition.when:
        takes = "no value" if clause.op in TAKES_NOTHING else "a list" if clause.op in TAKES_LIST else "one value"
        given = "no value" if clause.value is None else "a list" if type(clause.value) is tuple else "one value"
        if clause.value == ():
            given = "an empty list"
        if takes != given:
            raise InputError(f"“{OPERATORS[clause.op][0]}” takes {takes}; it has {given}.")
    asked = [question for question in questions if condition.question in (None, question.name)]
    if not asked:
        names = [question.name for question in questions]
        raise InputError(f"there is no question “{condition.question}”. {suggestion(condition.question, names)}")
    if condition.then is None:
        return condition
    if len(asked) > 1:
        raise InputError("it forces an answer, so it must name its question.")
    return Condition(condition.when, asked[0].answer.require(condition.then), asked[0].name, condition.sentence)


class Match(NamedTuple):
    number: int
    condition: Condition
    doubt: str | None  # why the row could not be tested

    def verdict(self) -> Verdict:
        number, condition, doubt = self
        if doubt:
            return to_person("missing", f"Condition {number} ({condition}) could not be tested: {doubt}")
        if condition.then is None:
            return to_person("check", f"Condition {number} asks for a person: {condition}.{condition.citation}")
        why = f"Condition {number} forces this answer: {condition}.{condition.citation}"
        return Verdict("check", why, condition.then)


class ConditionTable:
    """The rows that concern one question, ready to run."""

    def __init__(self, conditions: Sequence[Condition], question: str, comparer: Comparer) -> None:
        self._rows = [
            (number, condition, [_compiled(number, clause, comparer) for clause in condition.when])
            for number, condition in enumerate(conditions, 1)
            if condition.question in (None, question)
        ]
        self.columns = tuple(dict.fromkeys(clause.column for _, row, _ in self._rows for clause in row.when))

    def first_match(self, values: Mapping[str, Any]) -> Match | None:
        """The first row that matches, or that cannot be told either way."""
        long_texts: _LongTexts = {}
        for number, condition, tests in self._rows:
            doubt = None
            for test in tests:
                try:
                    if not test(values, long_texts):
                        break
                except InputError as error:
                    doubt = doubt or str(error)
            else:
                return Match(number, condition, doubt)
        return None


def _compiled(number: int, clause: Clause, comparer: Comparer) -> Callable[[Mapping[str, Any], _LongTexts], bool]:
    column, holds, about_blanks = clause.column, OPERATORS[clause.op][1], clause.op in TAKES_NOTHING
    try:
        read = comparer(clause)
        values = clause.value if isinstance(clause.value, tuple) else [clause.value]
        given = [value if value == ERASED else read(value) for value in values]  # an erased one is nobody's value
        if not about_blanks and None in given:
            raise InputError("the value is blank; use “is blank” to test for that.")
    except InputError as error:
        raise DefinitionError(f"Condition {number} ({clause}): {error}") from None
    wanted = frozenset(given) if clause.op in TAKES_LIST else given[0]

    def test(values: Mapping[str, Any], long_texts: _LongTexts) -> bool:
        if column not in values:
            raise InputError(f"the input “{column}” is missing.")
        if type(value := values[column]) is not str or len(value) < 200:
            value = read(value)
        elif (value := long_texts.get((column, read))) is None:
            value = long_texts[column, read] = read(values[column])
        if value is None and not about_blanks:
            raise InputError(f"“{column}” is blank.")
        return holds(value, wanted)

    return test
