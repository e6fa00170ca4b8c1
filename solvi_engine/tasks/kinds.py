"""Which task a build or a stored version has. A new kind of answer is added here, and nowhere above."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from msgspec import structs

from solvi_engine.core.questions import Option, Question
from solvi_engine.errors import BuildError
from solvi_engine.tasks.answer_kinds import RECOGNISED, AnswerChoice, learned_as
from solvi_engine.tasks.class_labels import AS_CLASSES, classes_of, take_examples
from solvi_engine.tasks.classes import ClassTask
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.own_examples import take_scored
from solvi_engine.tasks.pair_columns import as_pairs, find_pairs
from solvi_engine.tasks.settings import Settings
from solvi_engine.tasks.task import Task


def task_of(questions: Sequence[Question], settings: Settings, known: Examples | Sequence[Option]) -> Task[Any]:
    """`known` is the examples, or a stored version's classes. Spans and pairs need SciPy, so they load on demand."""
    if questions[0].answer.is_quote:
        from solvi_engine.tasks.spans import SpanTask

        return SpanTask.about(questions, settings)
    if settings.answer == "tags":
        from solvi_engine.tasks.tags import TagTask

        return TagTask(tuple(questions), settings, tuple(map(str, questions[0].answer.options)))
    if settings.answer == "number":
        from solvi_engine.tasks.numbers import NumberTask, bands_of

        return NumberTask(tuple(questions), settings, bands_of(known) if isinstance(known, Examples) else tuple(known))
    classes = classes_of(questions[0], known) if isinstance(known, Examples) else tuple(known)
    if settings.scores:
        from solvi_engine.tasks.own_model import OwnModelTask

        return OwnModelTask(tuple(questions), settings, classes)
    if settings.pairs:
        from solvi_engine.tasks.pairs import PairTask

        return PairTask(tuple(questions), settings, classes)
    return ClassTask(tuple(questions), settings, classes)


def read_task(
    asked: Any,
    given: Any,
    settings: Settings,
    document: str | None = None,
    pairs: object = None,
    answer: AnswerChoice = RECOGNISED,
    **pair_choices: bool,
) -> tuple[Task[Any], Examples]:
    """Recognise the task from the arguments of `build`, and read its examples."""
    first = asked[0] if isinstance(asked, list | tuple) else asked
    own = first.answer if isinstance(first, Question) else None
    quoted = answer.is_quote or document is not None or first is not asked or bool(own and own.is_quote)
    if quoted or settings.scores or pairs:
        if answer.kind in ("tags", "number") or answer.tolerance is not None or (own and own.kind == "number"):
            raise BuildError(
                "Tags and numbers are learned from one column of a plain table, so scores, document and pairs do not "
                "apply."
            )
        if quoted and answer.kind == "classes":
            raise BuildError("What is quoted from a document is fields or clauses. For classes, give just one label.")
        answer = answer if quoted else AS_CLASSES
    if settings.scores:
        if document is not None or pairs or answer.is_quote:
            raise BuildError(
                "With scores, your model has read the case already, so document, fields and pairs do not apply."
            )
        question, examples, settings = take_scored(asked, given, settings)
        return task_of([question], settings, examples), examples
    from solvi_engine.tasks.span_labels import document_of, take_documents

    if not document and (quoted or answer == RECOGNISED):
        document = document_of(asked, given, answer.is_quote, settings.exclude)
    if document:
        kept = (settings.group, settings.time, *settings.promise.segments)
        questions, examples = take_documents(asked, document, given, kept, answer.kind)
        find_pairs(examples.columns, pairs, 0, **pair_choices)  # refuses the options that are for pairs
        return task_of(questions, structs.replace(settings, answer=answer.kind), examples), examples
    question, examples = take_examples(asked, given, settings.kinds or None, answer)
    settings = structs.replace(settings, answer=answer.kind or learned_as(question))
    if settings.answer != "classes":
        return task_of([question], settings, examples), examples
    classes = classes_of(question, examples)
    if sides := find_pairs(examples.columns, pairs, len(classes), **pair_choices):
        examples, settings = as_pairs(examples, sides), structs.replace(settings, pairs=sides)
        question = replace(question, text=f"Are these two the same? ({asked})") if isinstance(asked, str) else question
    return task_of([question], settings, classes), examples
