"""Fits what reads a document: one finder for all its clauses, and a ranker for each field."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Option, Question
from solvi_engine.errors import BuildError
from solvi_engine.heads import Head, kind_of
from solvi_engine.heads.clauses import ABSENT, COLUMNS, ELSEWHERE, FOUND, Finder, Span, fit_finder
from solvi_engine.heads.field_ranker import FieldRanker, fit_ranker
from solvi_engine.progress import Progress, part_of
from solvi_engine.tasks.settings import Settings

FITTING = 0.7  # of a build's progress


class FittedReaders(NamedTuple):
    """The last two are out of fold, as (documents, questions). The trust is NaN where there is no such result."""

    head: Head
    finder: Finder | None
    rankers: dict[str, FieldRanker]
    outcomes: NDArray[np.int64]
    trust: NDArray[np.float64]


def label_outcome(marks: Sequence[Span] | str) -> int:
    return FOUND if marks and marks != NOT_STATED else ABSENT


def field_outcome(question: Question, answer: Option, label: str) -> int:
    """It is that of the label just when the answer is right."""
    if answer == NOT_STATED:
        return ABSENT
    return FOUND if label == NOT_STATED or question.answer.agrees(answer, label) else ELSEWHERE


def fit_readers(
    questions: Sequence[Question],
    texts: Sequence[str],
    gold: Sequence[Sequence[Any]],
    units: NDArray[np.int64],
    settings: Settings,
    progress: Progress,
) -> FittedReaders:
    """`gold[document][question]` is a clause's spans, or a field's label."""
    fields = [at for at, question in enumerate(questions) if question.answer.kind == "field"]
    clauses = [at for at in range(len(questions)) if at not in fields]
    if not any(
        _quotes(*each, text) for text, own in zip(texts, gold, strict=True) for each in zip(questions, own, strict=True)
    ):
        raise BuildError("No document that the model would learn from has a labelled quote, or states its label.")
    if isinstance(settings.head, str) and not clauses:
        raise BuildError(
            "A field's value is ranked among its document's candidates, so a registered head cannot serve."
        )
    shape, step = (len(texts), len(questions)), FITTING / len(questions)
    head, finder, rankers = Head(description="", notes=[], columns=0, bias=np.zeros(0)), None, {}
    outcomes, trust = np.zeros(shape, np.int64), np.full(shape, np.nan)
    for done, at in enumerate(fields):
        question, labels = questions[at], [own[at] for own in gold]
        part = part_of(progress, done * step, (done + 1) * step)
        rankers[question.name], held = fit_ranker(question.answer.notation, texts, labels, units, settings.seed, part)
        outcomes[:, at] = [
            field_outcome(question, each.answer, label) for each, label in zip(held, labels, strict=True)
        ]
        trust[:, at] = [min(each.chance, 1) for each in held]
    if clauses:
        marks, part = [[own[at] for at in clauses] for own in gold], part_of(progress, len(fields) * step, FITTING)
        finder, rows, truths = fit_finder(texts, marks, units, settings.seed, part)
        head = kind_of(settings.head).fit(
            COLUMNS, rows, truths, 3, units=units.repeat(len(clauses)), seed=settings.seed
        )
        assert head.held_out
        tried = head.held_out
        places = tried.positions // len(clauses), np.array(clauses)[tried.positions % len(clauses)]
        missed = (tried.answers != ABSENT) & (truths[tried.positions] == ELSEWHERE)
        outcomes[places] = np.where(missed, ELSEWHERE, np.minimum(tried.answers, FOUND))
        trust[places] = np.where(tried.answers == ELSEWHERE, 1 - tried.trust, tried.trust)
    return FittedReaders(head, finder, rankers, outcomes, trust)


def _quotes(question: Question, label: Any, text: str) -> bool:
    if question.answer.kind != "field":
        return bool(label)
    return label != NOT_STATED and bool(question.answer.notation.places(label, text))
