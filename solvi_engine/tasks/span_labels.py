"""Documents whose labels are clauses or fields: recognising them, and taking them in from a table or from pairs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec
import pandas as pd

from solvi_engine.core.decision import Case
from solvi_engine.core.fields import Notation
from solvi_engine.core.forms import parts_of
from solvi_engine.core.inputs import is_frame
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.quotes import Quote, find_quote
from solvi_engine.core.wording import counted, listed, shown, suggestion
from solvi_engine.errors import BuildError, InputError
from solvi_engine.tables.columns import Column
from solvi_engine.tables.reading import Table, rows_of, type_frame
from solvi_engine.tasks import field_labels
from solvi_engine.tasks.examples import Example, Examples, split_pairs
from solvi_engine.tasks.field_labels import MOST, Labelled, are_values, is_unstated, sample_of
from solvi_engine.tasks.settings import AnswerKind

Span = tuple[int, int]
JUDGED_ROWS = 2_000  # by which a column is recognised as a field
_HOW = (
    "To find fields or clauses, give their columns' names and the document's column, or Questions whose "
    "Answer.field(...) or Answer.span(...) all have the same source. Any other system is built for one question."
)


@lru_cache(4)
def marks_of(label: Option) -> list[list[Span] | str]:
    """A document's label has an entry for each question: the offsets of a clause's quotes, or a field's answer."""
    return msgspec.json.decode(str(label), type=list[list[Span] | str])


def label_of(text: str, questions: Sequence[Question], answers: Mapping[str, object]) -> str:
    return json.dumps(
        [
            str(answers[each.name]) if each.answer.kind == "field" else _places(text, each.name, answers.get(each.name))
            for each in questions
        ]
    )


def document_of(asked: object, given: Any, surely: bool, exclude: Iterable[str]) -> str | None:
    """The column of the documents for a build that names none. None if it is no build from documents."""
    several = isinstance(asked, list | tuple)
    each: list[Any] = list(asked) if isinstance(asked, list | tuple) else [asked]
    if isinstance(each[0], Question) and each[0].answer.is_quote:
        return str(each[0].answer.source)
    surely, found = surely or several, None
    if all(isinstance(name, str) for name in each):
        found = find_document(each, given, surely, exclude)
    if surely and not found:
        names = listed(getattr(one, "name", one) for one in each)
        raise BuildError(f"No column of texts was found that states the labels of {names}. {_HOW}")
    return found


def find_document(names: Sequence[str], given: Any, surely: bool = False, exclude: Iterable[str] = ()) -> str | None:
    """The column of texts that states the labels of the first of these columns, if they are values and not classes."""
    if isinstance(given, Table) or is_frame(given):
        frame = given.raw if isinstance(given, Table) else given.rename(columns=str)
        if names[0] not in frame.columns:
            return None
        given = frame.iloc[:: len(frame) // JUDGED_ROWS + 1]
    elif isinstance(given, Sequence) and not isinstance(given, str):
        given = given[:: len(given) // JUDGED_ROWS + 1]
    try:
        cases, answers = _cases_of(given, "text", names)
    except BuildError:  # The build says so, with the right number of the example.
        return None
    labels = [answer.get(names[0]) if isinstance(answer, Mapping) else None for answer in answers]
    others = [name for name in (cases[0] if cases else ()) if name not in (*names, *exclude)]
    return field_labels.source_of(labels, {name: [case.get(name) for case in cases] for name in others}, surely)


def quoting_columns(table: Table, document: str, others: Iterable[str | None] = ()) -> dict[str, Answer]:
    """The columns that the document states, as far as a sample shows, each with its kind of answer."""
    rows, found = rows_of(table.raw.iloc[:: len(table.raw) // JUDGED_ROWS + 1]), {}
    for name in (column.name for column in table.columns if column.name not in (document, *others)):
        labelled = sample_of(((row.get(document), row[name]) for row in rows), 40)
        if values := _as_values(labelled):
            if field_labels.share_stated(values) >= 0.5:
                found[name] = field_labels.field_for(document, values)[0]
            continue
        quoting = 0
        for text, cell in labelled:
            with suppress(InputError):
                quoting += bool(_places(text, name, cell))
        if labelled and 2 * quoting >= len(labelled):
            found[name] = Answer.span(document)
    if not found:
        raise BuildError(
            f"No column quotes “{document}”. Each field or kind of clause needs one, with its value, its passage or a "
            "blank."
        )
    return found


def take_documents(
    asked: object, document: str, given: Any, keep: Iterable[str | None], kind: AnswerKind | None
) -> tuple[list[Question], Examples]:
    """One row a document, with a column for each question; or pairs of (document, {question: label}).

    A question whose labels are values becomes a field. A `kind` makes all of them fields, or clauses.
    """
    questions = _questions(asked, document)
    source, names = questions[0].answer.source, [question.name for question in questions]
    cases, answers = _cases_of(given, source, names)
    if not cases:
        raise BuildError("There are no examples.")
    others = [name for name in dict.fromkeys(keep) if name and name != source]
    for name in (source, *(names if answers[0] is cases[0] else ()), *others):
        if name not in cases[0] or source in names:
            raise BuildError(f"The examples need a column “{name}” of its own. {suggestion(name, cases[0])}")
    texts, cells, empty = dict[int, str](), dict[int, dict[str, Any]](), []
    for number, (case, answer) in enumerate(zip(cases, answers, strict=True), 1):
        if not isinstance(answer, Mapping):
            raise BuildError(f"Example {number}: its answer maps each question to its label; got {shown(answer)}.")
        if answer is not case and (unknown := [name for name in answer if name not in names]):
            raise BuildError(f"Example {number} answers {shown(unknown[0])}. {suggestion(unknown[0], names)}")
        if isinstance(text := case.get(source), str) and text.strip():
            texts[number], cells[number] = text, {name: answer.get(name) for name in names}
        else:
            empty.append(number)
    if 2 * len(empty) > len(cases):
        raise BuildError(f"Example {empty[0]} has no text in “{source}”, and neither have most.")
    notes = [f"{counted(len(empty), 'example')} without a text cannot be used: {listed(empty, 10)}."] * bool(empty)
    for at, question in enumerate(questions):
        labelled = sample_of((texts[number], each[question.name]) for number, each in cells.items())
        answer, own = _answer_for(question.answer, labelled, kind)
        words = question.text or (
            f"What is the {question.name}?" if own else f"What does the document say on “{question.name}”?"
        )
        questions[at] = replace(question, text=words, answer=answer)
        notes += _read_field(questions[at], own, texts, cells) if own else []
    rows = []
    for number, text in texts.items():
        try:
            label = label_of(text, questions, cells[number])
        except InputError as error:
            raise BuildError(f"Example {number}: {error}") from None
        rows.append(Example(number, (text, *map(cases[number - 1].get, others)), label))
    typed = type_frame(pd.DataFrame([row.values[1:] for row in rows], columns=others, dtype=object)) if others else None
    return questions, Examples([Column(source, "text"), *(typed.columns if typed else ())], rows, notes)


def _questions(asked: object, document: str) -> list[Question]:
    given: list[Any] = list(asked) if isinstance(asked, list | tuple) else [asked]
    questions = [Question(each, "", Answer.span(document)) if isinstance(each, str) else each for each in given]
    sources = {
        each.answer.source if isinstance(each, Question) and each.answer.is_quote else None for each in questions
    }
    if len(sources) != 1 or None in sources:
        raise BuildError(_HOW)
    return questions


def _cases_of(given: Any, source: str, names: Sequence[str]) -> tuple[list[Case], list[Any]]:
    """Each case, and its labels by question. A table's row is both."""
    if isinstance(given, Table) or is_frame(given):
        cases = rows_of(given.raw if isinstance(given, Table) else given.rename(columns=str))
        return cases, list(cases)
    cases, answers = split_pairs(given, source)
    return cases, [{names[0]: each} if len(names) == 1 and not isinstance(each, Mapping) else each for each in answers]


def _answer_for(asked: Answer, labelled: Labelled, kind: AnswerKind | None) -> tuple[Answer, Notation | None]:
    """For a field, also the notation of its labels."""
    if asked.kind == "field":
        own = field_labels.notation_of([(text, _value_in(text, cell)) for text, cell in labelled])
        return asked, own if own.holds == asked.notation.holds and asked.notation.standard else asked.notation
    fields = kind == "fields"
    values = [(text, _value_in(text, cell)) for text, cell in labelled] if fields else _as_values(labelled)
    if fields or (values and kind is None):
        answer, own = field_labels.field_for(asked.source, values)
        if fields or field_labels.share_found(own, values):
            return answer, own
    return asked, None


def _read_field(
    question: Question, own: Notation, texts: Mapping[int, str], cells: Mapping[int, dict[str, Any]]
) -> list[str]:
    """Turn its labels among the `cells` into answers, and return notes on them."""
    name, documents = question.name, []
    for number, text in texts.items():
        cell = _value_in(text, cells[number][name])
        cells[number][name] = field_labels.field_label(question.answer, own, cell)
        documents.append((number, text, cell, cells[number][name]))
    return field_labels.notes_on(name, question.answer, documents)


def _as_values(labelled: Labelled) -> Labelled:
    """Empty unless they are values: short, and mostly one to a document."""
    counts = [len(_quotes_in(cell)) for _, cell in labelled]
    values = [(text, _value_in(text, cell)) for (text, cell), count in zip(labelled, counts, strict=True) if count]
    return values if counts.count(1) >= MOST * len(values) and are_values([cell for _, cell in values]) else []


def _value_in(text: str, cell: Any) -> object:
    """A field's label may be given as a clause's is, such as by its offsets."""
    first = next(iter(_quotes_in(cell)), None)
    if isinstance(first, Mapping | Quote | list | tuple):
        with suppress(InputError):
            return text[slice(*_place(text, "", first))]
        return str(first.get("text", first) if isinstance(first, Mapping) else first)
    return first


def _places(text: str, name: str, cell: Any) -> list[Span]:
    return [_place(text, name, quote) for quote in _quotes_in(cell)]


def _quotes_in(cell: Any) -> list[Any]:
    if isinstance(cell, str) and cell.startswith(('["', "[{", "[[", "[]")):  # a list, as a file holds it
        with suppress(ValueError):
            cell = json.loads(cell)
    if isinstance(cell, Mapping | Quote) or (isinstance(cell, tuple) and list(map(type, cell)) == [int, int]):
        return [cell]
    return [] if is_unstated(cell) else parts_of("span", cell) or []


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
