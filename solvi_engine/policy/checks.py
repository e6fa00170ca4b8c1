"""What every rule must pass, whoever wrote it: a whole sentence, the system's columns, and the sentence's numbers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from msgspec import structs

from solvi_engine.core.conditions import Clause, Condition, ConditionTable, read_conditions
from solvi_engine.core.inputs import Readers
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import DefinitionError, InputError, NotFound
from solvi_engine.policy.figures import dates_in, numbers_in
from solvi_engine.policy.sentences import Sentence, sentence_key
from solvi_engine.tables.columns import Column

MOST_IN_SENTENCE = 2_000  # characters: every decision that a rule forces stores its sentence
MOST_CLAUSES, MOST_VALUES, MOST_IN_VALUE = 12, 100, 200  # of a rule; of a list; characters
# By how a sentence words a limit: the tests that draw the line in the same place.
_LIMITS = {
    ("gt", "lte"): (
        "(?:more|greater|higher|longer|later|older) than|over|above|exceed\\w*|at most|up to|within",
        "less",
    ),
    ("gte", "lt"): ("(?:less|fewer|lower|shorter|younger) than|under|below|at least", "more"),
}


@dataclass(frozen=True)
class RuleFrame:
    """What a system's rules can speak of."""

    question: Question
    columns: Sequence[Column]
    facts: Sequence[str]  # what its lookups and steps work out
    switches: frozenset[str]  # the columns whose 0 and 1 mean no and yes

    @property
    def names(self) -> list[str]:
        return [*(column.name for column in self.columns), *self.facts]

    def column(self, name: str) -> Column:
        return next((each for each in self.columns if each.name == name), Column(name, "category"))

    def reader(self, clause: Clause) -> Any:
        return Readers(self.columns).for_clause(clause)

    def table(self, *rows: Condition) -> ConditionTable:
        return ConditionTable(rows, self.question.name, Readers(self.columns).for_clause)


def whole_sentence(sentences: Sequence[Sentence], given: object) -> Sentence:
    """The sentence with this number, or with exactly these words."""
    if type(given) is int:
        if not 0 < given <= len(sentences):
            raise NotFound(f"The policy has no sentence {given}; it has {len(sentences):,}.")
        return sentences[given - 1]
    if not isinstance(given, str) or not (key := sentence_key(given)):
        raise InputError(f"A sentence is given by its number or its words; got {shown(given)}.")
    around = [sentence for sentence in sentences if key in sentence_key(sentence.text)]
    if whole := next((sentence for sentence in around if key == sentence_key(sentence.text)), None):
        return whole
    if around:
        raise InputError(f"{shown(given)} is only a part of sentence {around[0].number}. A rule quotes all of it.")
    raise InputError(f"{shown(given)} is not a sentence of the policy.")


def checked_rule(frame: RuleFrame, sentence: str, when: object, then: object) -> Condition:
    """The rule as a condition that carries its sentence, or an InputError that says which check it fails."""
    if len(sentence) > MOST_IN_SENTENCE:
        raise InputError(f"A rule's sentence has at most {MOST_IN_SENTENCE:,} characters; this has {len(sentence):,}.")
    try:
        (rule,) = read_conditions([{"when": when, "then": then}], [frame.question])
        _check_size(rule)
        for clause in rule.when:
            if clause.column not in frame.names:
                raise InputError(f"There is no column {shown(clause.column)}. {suggestion(clause.column, frame.names)}")
        frame.table(rule)
    except DefinitionError as error:
        raise InputError(f"The rule cannot be used{str(error).removeprefix('Condition 1')}") from None
    when = tuple(dict.fromkeys(_stated(frame, clause, sentence) for clause in rule.when))
    if rule.then is not None and not frame.question.answer.is_listed:
        _require_numbers(rule.then, sentence, Column("", "text"))
    return structs.replace(rule, when=when, sentence=sentence)


def misplaced_limits(frame: RuleFrame, rule: Condition) -> Iterator[Clause]:
    """The clauses that put the limit itself on the wrong side, as "at least 30" does for "more than 30"."""
    for clause in (each for each in rule.when if each.op in ("lt", "lte", "gt", "gte")):
        fitting = {
            test
            for number in numbers_in(rule.sentence or "", frame.column(clause.column).decimal)
            for tests, (before, after) in _LIMITS.items()
            if number.value == clause.value
            and (
                re.search(rf"\b(?:{before}) \W?$", number.before, re.IGNORECASE)
                or re.match(rf"(?: \w+)? or {after}\b", number.after)
            )
            for test in tests
        }
        if fitting and clause.op not in fitting:
            yield clause


def values_of(clause: Clause) -> tuple[Option, ...]:
    return () if clause.value is None else clause.value if isinstance(clause.value, tuple) else (clause.value,)


def _check_size(rule: Condition) -> None:
    lists = [values_of(clause) for clause in rule.when]
    too_long = any(len(str(value)) > MOST_IN_VALUE for values in lists for value in values)
    if len(lists) > MOST_CLAUSES or max(map(len, lists)) > MOST_VALUES or too_long:
        raise InputError(
            f"A rule has at most {MOST_CLAUSES} tests, {MOST_VALUES} values in a list, and {MOST_IN_VALUE} characters "
            "in a value."
        )


def _stated(frame: RuleFrame, clause: Clause, sentence: str) -> Clause:
    """The clause with one spelling for each number and date, all of which must be in the sentence."""
    read, column, values = frame.reader(clause), frame.column(clause.column), list[Option]()
    for given in values_of(clause):
        if isinstance(value := read(given), date):
            if value not in dates_in(sentence, column.day_first):
                raise InputError(f"The date {value} is not in the rule's sentence.")
            value = value.isoformat()
        elif not (column.name in frame.switches and value in (0, 1, "0", "1")):
            _require_numbers(value, sentence, column)
        values.append(given if isinstance(read(given), str) else value)
    return structs.replace(clause, value=tuple(values) if isinstance(clause.value, tuple) else next(iter(values), None))


def _require_numbers(value: object, sentence: str, column: Column) -> None:
    """A text, such as "tier 2", is held to its digits."""
    stated = {number.value for number in numbers_in(sentence, column.decimal)}
    if isinstance(value, int | float):
        missing = [value] if round(value, 9) not in stated else []
    else:
        runs = set(re.findall(r"\d+", sentence))
        missing = [run for run in re.findall(r"\d+", str(value)) if run not in runs and float(run) not in stated]
    if missing:
        raise InputError(f"The number {shown(missing[0]).strip('“”')} is not in the rule's sentence.")
