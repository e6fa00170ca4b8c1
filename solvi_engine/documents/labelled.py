"""Documents with labelled spans: taking them in, splitting them by document, and fitting a ClauseModel."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from solvi_engine.core.forms import NOT_STATED, parts_of
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.quotes import Quote, find_quote
from solvi_engine.core.wording import counted, shown, suggestion
from solvi_engine.documents.clauses import OUTCOMES, ClauseModel, marks_of
from solvi_engine.errors import BuildError, InputError
from solvi_engine.heads import kind_of
from solvi_engine.heads.arrays import part_of
from solvi_engine.heads.clauses import ABSENT, COLUMNS, ELSEWHERE, FOUND, Span, fit_finder
from solvi_engine.inputs import is_frame
from solvi_engine.learn.examples import Example, Examples, split_pairs
from solvi_engine.learn.fitting import LEAST_EXAMPLES, Drawn, deal, read_columns
from solvi_engine.learn.leaks import language_of
from solvi_engine.learn.model import FIT, Usage
from solvi_engine.learn.profile import Profile
from solvi_engine.learn.report import Fit
from solvi_engine.learn.settings import Settings
from solvi_engine.ledger.verify import Progress
from solvi_engine.tables.columns import Column
from solvi_engine.tables.reading import Table, rows_of, type_frame
from solvi_engine.tables.values import is_blank

LIMITS = (
    "A quote is right if it overlaps a labelled one. It is a whole passage, and only one: the document may have more.",
    "“Not stated” is the easy answer where a clause is rare. Look at the clauses found, not only at the share alone.",
)


def span_questions(asked: object, document: str | None) -> list[Question]:
    given: list[Any] = list(asked) if isinstance(asked, list | tuple) else [asked]
    questions = [
        Question(each, f"What does the document say on “{each}”?", Answer.span(document))
        if isinstance(each, str) and document
        else each
        for each in given
    ]
    answers = {each.answer if isinstance(each, Question) else None for each in questions}
    if len(answers) != 1 or not (answer := answers.pop()) or answer.kind != "span":
        raise BuildError(
            "To find clauses, give their columns' names with document= the column of the text, or Questions that all "
            "have the same Answer.span(...). Any other system is built for one question."
        )
    return questions


def clause_columns(table: Table, document: str, others: Iterable[str | None] = (), least: int = 1) -> list[str]:
    """The columns that quote the document, as far as most of their first filled cells show.

    A quote has `least` characters or more.
    """
    rows, found = rows_of(table.raw), []
    for name in (column.name for column in table.columns if column.name not in (document, *others)):
        filled = [row for row in rows if not is_blank(row[name])][:20]
        quoting = 0
        for row in filled:
            with suppress(InputError):
                quoting += len(str(row[name])) >= least and bool(label_of(str(row.get(document)), [name], row))
        if filled and 2 * quoting >= len(filled):
            found.append(name)
    if not found:
        raise BuildError(f"No column quotes “{document}”. Each kind of clause needs one, with its passage or a blank.")
    return found


def take_documents(questions: Sequence[Question], given: Any, keep: Iterable[str | None]) -> Examples:
    """One row a document, with a column of quotes for each question; or pairs of (document, {question: quotes})."""
    source, names = questions[0].answer.source, [question.name for question in questions]
    if isinstance(given, Table) or is_frame(given):
        cases = rows_of(given.raw if isinstance(given, Table) else given.rename(columns=str))
        answers: list[Any] = list(cases)
        wanted = [source, *names]
    else:
        cases, answers = split_pairs(given, source)
        answers = [{names[0]: each} if len(names) == 1 and not isinstance(each, Mapping) else each for each in answers]
        wanted = [source]
    if not cases:
        raise BuildError("There are no examples.")
    others = [name for name in dict.fromkeys(keep) if name and name != source]
    for name in (*wanted, *others):
        if name not in cases[0] or source in names:
            raise BuildError(f"The examples need a column “{name}” of its own. {suggestion(name, cases[0])}")
    rows = []
    for number, (case, answer) in enumerate(zip(cases, answers, strict=True), 1):
        if not isinstance(text := case.get(source), str) or not text.strip():
            raise BuildError(f"Example {number} has no text in “{source}”.")
        if not isinstance(answer, Mapping):
            raise BuildError(f"Example {number}: its answer maps each question to its quotes; got {shown(answer)}.")
        if answer is not case and (unknown := [name for name in answer if name not in names]):
            raise BuildError(f"Example {number} answers {shown(unknown[0])}. {suggestion(unknown[0], names)}")
        try:
            rows.append(Example(number, (text, *map(case.get, others)), label_of(text, names, answer)))
        except InputError as error:
            raise BuildError(f"Example {number}: {error}") from None
    typed = type_frame(pd.DataFrame([row.values[1:] for row in rows], columns=others, dtype=object)) if others else None
    return Examples([Column(source, "text"), *(typed.columns if typed else ())], rows)


def label_of(text: str, names: Sequence[str], answers: Mapping[str, object]) -> str:
    return json.dumps([[_place(text, name, quote) for quote in _quotes_in(answers.get(name))] for name in names])


def _quotes_in(cell: Any) -> list[Any]:
    if isinstance(cell, str) and cell.startswith(('["', "[{", "[[", "[]")):  # a list, as a file holds it
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, Mapping | Quote) or (isinstance(cell, tuple) and list(map(type, cell)) == [int, int]):
        return [cell]
    if is_blank(cell) or (isinstance(cell, str) and cell.strip().casefold() == NOT_STATED):
        return []
    return parts_of("span", cell) or []


def _place(text: str, name: str, quote: Any) -> Span:
    """From a quote's words, from (start, end), or from a mapping or a Quote with `start` and `end`."""
    if isinstance(quote, Quote):
        quote = quote.start, quote.end
    elif isinstance(quote, Mapping):
        quote = (quote["start"], quote["end"]) if {"start", "end"} <= quote.keys() else quote.get("text")
    if isinstance(quote, list | tuple):
        if list(map(type, quote)) == [int, int] and 0 <= quote[0] < quote[1] <= len(text):
            return quote[0], quote[1]
        raise InputError(f"“{name}” has the offsets {shown(quote)}, and the document has {len(text):,} characters.")
    words = str(quote)
    if found := find_quote(text, words):
        return found.start, found.end
    if words and words in text:  # a person's label may stop inside a word
        return text.index(words), text.index(words) + len(words)
    raise InputError(f"the quote {shown(words)} for “{name}” is not in its document.")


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
