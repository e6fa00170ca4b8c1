"""Reads examples that bring the results of someone else's model with them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from msgspec import structs

from solvi_engine.core.inputs import is_frame
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.wording import counted, listed, shown, suggestion
from solvi_engine.errors import BuildError, InputError
from solvi_engine.tables.columns import Column, Kind
from solvi_engine.tables.values import plain, read_number
from solvi_engine.tasks.class_labels import take_examples
from solvi_engine.tasks.examples import Examples, columns_of
from solvi_engine.tasks.score_reader import LOWEST, ScoreReader, settled
from solvi_engine.tasks.scores import Scores
from solvi_engine.tasks.settings import Settings


class Tried(NamedTuple):
    """How a file's scores are read."""

    question: Question
    examples: Examples
    scores: Scores  # settled
    right: int
    faults: list[str]  # one for each example whose result cannot be read

    def sentence(self) -> str:
        read = len(self.examples.rows) - len(self.faults)
        return f"It is right in {self.right / read:.1%} of {counted(read, 'example')}. {self.unread()}".strip()

    def unread(self) -> str:
        if not self.faults:
            return ""
        count = f"{len(self.faults):,} of {len(self.examples.rows):,} examples"
        return f"Your model's result cannot be read in {count}; such cases go to a person. {self.faults[0]}"


def take_scored(asked: Any, given: Any, settings: Settings) -> tuple[Question, Examples, Settings]:
    """The question, its examples, and the `settings` with the scale of the scores settled."""
    assert settings.scores
    tried = try_scores(asked, given, settings.scores, settings.kinds)
    tried.examples.notes += [tried.unread()] * bool(tried.faults)
    return tried.question, tried.examples, structs.replace(settings, scores=tried.scores)


def try_scores(asked: Any, given: Any, scores: Scores, corrected: Mapping[str, Kind] | None = None) -> Tried:
    """A BuildError says why nothing can be built on these scores. `corrected` holds kinds by column."""
    if not isinstance(asked, str | Question) or (isinstance(asked, Question) and not asked.answer.is_listed):
        raise BuildError("With scores, the answer is one of a list, and the first argument names its column.")
    label, present = asked if isinstance(asked, str) else asked.name, columns_of(given)
    if label in scores.columns:
        raise BuildError(f"“{label}” is among your model's scores. The label is the column of the right answers.")
    if is_frame(given) and (numbers := [name for name in scores.numbers if name in given]):
        given = given.replace({name: {float("-inf"): LOWEST} for name in numbers})  # the logarithm of 0
    kinds: dict[str, Kind] = {name: "category" for name in (scores.answer, scores.version) if name and name in present}
    question, examples = take_examples(asked, given, {**kinds, **(corrected or {})})
    if scores.version in present and not is_frame(given) and hasattr(given, "raw"):
        _as_typed(examples, scores.version, given.raw[scores.version].tolist())
    cases = list(map(examples.case, examples.rows))
    scores = settled(scores, cases)
    examples.columns = [_with_kind(column, scores) for column in examples.columns]
    if isinstance(asked, str):
        question = _with_answers_of(scores, question)
    _check_probabilities(scores, question)
    reader, right, faults = ScoreReader(scores, question.answer), 0, []
    for example, case in zip(examples.rows, cases, strict=True):
        try:
            reader.version(case)
            right += reader.read(case).answer == example.label
        except InputError as error:
            faults.append(f"In example {example.number}, {error}")
    if len(faults) > len(cases) / 2:
        raise BuildError(
            f"Your model's result cannot be read in {len(faults):,} of {len(cases):,} examples. {faults[0]} "
            f"The answers are {question.answer.allowed}."
        )
    return Tried(question, examples, scores, right, faults)


def _as_typed(examples: Examples, name: str, cells: list[object]) -> None:
    """As a number, version `1.10` would be `1.1`."""
    at = [column.name for column in examples.columns].index(name)
    examples.rows = [
        row._replace(values=(*row.values[:at], plain(cells[row.number - 1]), *row.values[at + 1 :]))
        for row in examples.rows
    ]


def _with_kind(column: Column, scores: Scores) -> Column:
    """Later files are read by these kinds. Equal scores must not pass for a repeated text or id either."""
    if column.name in scores.numbers and not scores.levels:
        return replace(column, kind="number")
    keeps_kind = column.name not in scores.columns or (column.name in scores.numbers and column.kind == "number")
    return column if keeps_kind else Column(column.name, "category")


def _with_answers_of(scores: Scores, question: Question) -> Question:
    """An answer with a column of probabilities is one, even if no example has it."""
    options = question.answer.options
    new = [name for name in scores.probabilities if question.answer.find(name) is None]
    unnamed = set(options) - set(map(question.answer.find, scores.probabilities))
    if not new or unnamed:  # then it is likelier that a name is misspelt
        return question
    with suppress(InputError):
        return replace(
            question, answer=Answer.choice([*options, *(new if isinstance(options[0], str) else map(read_number, new))])
        )
    return question


def _check_probabilities(scores: Scores, question: Question) -> None:
    options = question.answer.options
    is_complete = set(options) <= set(map(question.answer.find, scores.probabilities))
    for name in () if is_complete else scores.probabilities:
        if question.answer.find(name) is None:
            raise BuildError(
                f"There is a column of probabilities for {shown(name)}, which is no answer to “{question.name}”. "
                f"{suggestion(name, options)}"
            )
    if len(scores.probabilities) == 1 and len(options) > 2:
        raise BuildError(f"One column of probabilities is enough only for two answers; there are {listed(options)}.")
