"""Fits a ClauseModel to labelled documents, each dealt whole."""

from collections.abc import Sequence

import numpy as np

from solvi_engine.core.questions import Question
from solvi_engine.core.wording import counted
from solvi_engine.documents.clauses import OUTCOMES, ClauseModel, marks_of
from solvi_engine.errors import BuildError
from solvi_engine.heads import kind_of
from solvi_engine.heads.clauses import ABSENT, COLUMNS, ELSEWHERE, FOUND, fit_finder
from solvi_engine.learn.examples import Examples
from solvi_engine.learn.fitting import LEAST_EXAMPLES, Drawn, deal, read_columns
from solvi_engine.learn.leaks import language_of
from solvi_engine.learn.model import FIT, Usage
from solvi_engine.learn.profile import Profile
from solvi_engine.learn.report import Fit
from solvi_engine.learn.settings import Settings
from solvi_engine.progress import Progress, part_of

LIMITS = (
    "A quote is right if it overlaps a labelled one. It is a whole passage, and only one: the document may have more.",
    "“Not stated” is the easy answer where a clause is rare. Look at the clauses found, not only at the share alone.",
)


def fit_clauses(
    questions: Sequence[Question], examples: Examples, settings: Settings, progress: Progress, drawn: Drawn | None
) -> tuple[ClauseModel, Fit]:
    source, width = examples.columns[0], len(questions)
    values = read_columns(examples, settings)[0]
    parts, roles = deal([source], examples.columns, values, np.zeros(len(examples.rows), int), settings, drawn)
    if (units := len(np.unique(parts.units))) < LEAST_EXAMPLES or len(np.unique(parts.units[roles == FIT])) < 2:
        raise BuildError(f"There are only {counted(units, 'different document')}. Building needs {LEAST_EXAMPLES}.")
    gold = [marks_of(example.label) for example in examples.rows]
    fit = np.flatnonzero(roles == FIT)
    if not any(any(gold[at]) for at in fit):
        raise BuildError("No document that the model would learn from has a labelled quote.")
    texts = [examples.rows[at].values[0] for at in fit]
    finder, rows, truths = fit_finder(
        texts, [gold[at] for at in fit], parts.units[fit], settings.seed, part_of(progress, 0, 0.7)
    )
    head = kind_of(settings.head).fit(
        COLUMNS, rows, truths, len(OUTCOMES), units=parts.units[fit].repeat(width), seed=settings.seed
    )
    assert head.held_out
    held = head.held_out
    first = len(OUTCOMES) * np.arange(width)
    labels = (first + np.array([[FOUND if marks else ABSENT for marks in own] for own in gold])).ravel()
    places = (width * fit[:, None] + np.arange(width)).ravel()[held.positions]
    missed = (held.answers != ABSENT) & (truths[held.positions] == ELSEWHERE)
    answers = first[places % width] + np.where(missed, ELSEWHERE, np.minimum(held.answers, FOUND))
    trust = np.where(held.answers == ELSEWHERE, 1 - held.trust, held.trust).astype(float)
    numbers = np.array([example.number for example in examples.rows])
    each = [column.repeat(width) for column in (numbers, roles, parts.units)]
    usage = Usage(each[0], labels, each[1], each[2], places, trust, answers, trust, np.zeros((2, 0)))
    note = (
        f"An example is one of {counted(width, 'question')} about one of {len(gold):,} documents. Each is dealt whole."
    )
    return ClauseModel(questions, Profile.of(source, texts), head, usage, finder), Fit(
        description="The model scores each passage for each question by its wording, then weighs the best one.",
        unlabelled=0,
        left_out={},
        notes=(note, *examples.notes, *parts.notes),
        giveaways={},
        limits=(*LIMITS, language_of(source.name, texts)),
        sample=drawn.sample if drawn else None,
    )
