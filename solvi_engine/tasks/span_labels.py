"""Documents with labelled spans: taking them in from a table or from pairs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from solvi_engine.core.forms import NOT_STATED, parts_of
from solvi_engine.core.inputs import is_frame
from solvi_engine.core.questions import Answer, Question
from solvi_engine.core.quotes import Quote, find_quote
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import BuildError, InputError
from solvi_engine.heads.clauses import Span
from solvi_engine.tables.columns import Column
from solvi_engine.tables.reading import Table, rows_of, type_frame
from solvi_engine.tables.values import is_blank
from solvi_engine.tasks.examples import Example, Examples, split_pairs


def span_questions(asked: object, document: str | None) -> list[Question]:
    given: list[Any] = list(asked) if isinstance(asked, list | tuple) else [asked]
    questions = [
        Question(each, f"What does the document say on “{each}”?", Answer.span(document))
        if isinstance(each, str) and document
        else each
        for each in given
    ]
    answers = {each.answer if isinstance(each, Question) else None for each in questions}
    if len(answers) != 1 or not (answer := answers.pop()) or not answer.is_quote:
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
