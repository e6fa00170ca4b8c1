"""Reads examples whose label is a class, a set of tags or a number, from a table or from (input, answer) pairs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from solvi_engine.core.inputs import is_frame
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import counted, listed, shown, suggestion
from solvi_engine.errors import BuildError
from solvi_engine.tables.columns import Kind
from solvi_engine.tables.labels import clean_labels
from solvi_engine.tables.values import is_blank
from solvi_engine.tasks.answer_kinds import (
    AnswerChoice,
    kind_of_answer,
    note_on_classes,
    read_numbers,
    read_tags,
    sole_items,
)
from solvi_engine.tasks.examples import Example, Examples, split_pairs

AS_CLASSES = AnswerChoice("classes")
MOST_CLASSES = 1_000  # a column with more different values is taken for free text or an id
NO_LABELS = "If the cases have no labels yet, start a labelling job: `label start`, or `workspace.label` in Python."


def take_examples(
    asked: str | Question, given: Any, kinds: Mapping[str, Kind] | None, choice: AnswerChoice = AS_CLASSES
) -> tuple[Question, Examples]:
    """The question and its examples, from a DataFrame, a loaded Table, or (input, answer) pairs."""
    import pandas as pd

    from solvi_engine.tables.reading import Table, label_cells, rows_of, type_frame

    label, choice = asked if isinstance(asked, str) else asked.name, choice.settled(asked)
    if isinstance(given, Table) or is_frame(given):
        whole = given.frame if isinstance(given, Table) else given.rename(columns=str)
        if label not in whole.columns:
            raise BuildError(
                f"There is no column “{label}” to take the labels from. {suggestion(label, whole.columns)}"
            )
        answers = label_cells(given, label, numbers=choice.kind == "number")
        frame = whole.drop(columns=label)
    else:
        cases, answers = split_pairs(given)
        frame = pd.DataFrame(cases, dtype=object).drop(columns=label, errors="ignore")
    if frame.empty:
        raise BuildError(
            "There are no examples."
            if not len(frame)
            else f"There is no column beside “{label}” to learn from. {NO_LABELS}"
        )
    table = given if isinstance(given, Table) else type_frame(frame, kinds)

    question, labels, notes = _read_labels(asked, answers, choice)
    options = {found: question.answer.find(found) for found in set(labels)}
    rows = []
    for start in range(0, len(frame), 50_000):
        for number, case in enumerate(rows_of(frame.iloc[start : start + 50_000]), start + 1):
            if (found := labels[number - 1]) is None:
                continue
            if (option := options[found]) is None:
                allowed = question.answer
                hint = suggestion(found, allowed.options) if allowed.is_listed else f"Give {allowed.allowed}."
                raise BuildError(
                    f"Example {number} is labelled {shown(found)}, which is not an answer to “{label}”. {hint}"
                )
            rows.append(Example(number, tuple(case.values()), option))
    columns = [column for column in table.columns if column.name != label]
    return question, Examples(columns, rows, [*table.notes, *notes], len(labels) - len(rows))


def _read_labels(
    asked: str | Question, cells: Sequence[object], choice: AnswerChoice
) -> tuple[Question, list[Option | None], list[str]]:
    name = asked if isinstance(asked, str) else asked.name
    if (kind := choice.kind or kind_of_answer(name, cells)) != "classes":
        read = read_tags(asked, cells) if kind == "tags" else read_numbers(name, cells, choice.tolerance)
        # A tolerance that is given beside a Question replaces its own.
        return (
            _asking(name, read.answer) if isinstance(asked, str) else replace(asked, answer=read.answer),
            read.labels,
            read.notes,
        )
    if isinstance(asked, str):
        labels, notes = clean_labels(sole_items(cells))
        return _question(name, labels), labels, [*notes, *note_on_classes(name, cells)]
    if not asked.answer.is_listed:  # what cannot be read is refused by the caller
        cells = [None if is_blank(each) else asked.answer.find(each) or str(each) for each in cells]
    elif any(asked.answer.find(option) is None for option in sole_items(asked.answer.options)):
        return asked, *clean_labels(cells)  # its options are themselves written as lists
    return asked, *clean_labels(sole_items(cells))


def classes_of(question: Question, examples: Examples) -> tuple[Option, ...]:
    """Sets of labels, orders and ranges are learned as wholes, so only those that the examples have can be given."""
    if question.answer.is_listed:
        return question.answer.options
    return _question(question.name, [example.label for example in examples.rows]).answer.options


def _question(name: str, labels: Sequence[Option | None]) -> Question:
    given = [label for label in labels if label is not None]
    classes = sorted(set(given))  # all of one type
    if len(classes) < 2:
        found = f"only {shown(classes[0])}" if classes else "no labels at all"
        raise BuildError(f"The column “{name}” has {found}; a decision needs at least two different answers.")
    if len(classes) > MOST_CLASSES or len(classes) > max(20, len(given) / 2):
        raise BuildError(
            f"The column “{name}” has {counted(len(classes), 'different value')} in {counted(len(given), 'row')} "
            f"({listed(classes, 3)}). A label comes from a fixed set of at most {MOST_CLASSES:,} answers that repeat. "
            f"{NO_LABELS}"
        )
    return _asking(name, Answer.yes_no() if classes == ["no", "yes"] else Answer.choice(classes))


def _asking(name: str, answer: Answer) -> Question:
    text = f"What is the {name}?"
    if name.endswith("s") and not name.endswith(("ss", "us", "is")):  # a plural
        text = f"Which {name} apply?" if answer.kind == "labels" else f"What is the value of “{name}”?"
    return Question(name, name if name.endswith("?") else text, answer)
