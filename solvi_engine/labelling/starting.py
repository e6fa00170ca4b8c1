"""Checks a file and a promise, and stores them as a new job."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from solvi_engine.core.decision import Case
from solvi_engine.core.inputs import as_case, is_frame
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import MAX_NAME, checked_text, shown, suggestion
from solvi_engine.errors import BuildError, Conflict, InputError
from solvi_engine.labelling.advancing import Advancer
from solvi_engine.labelling.guessing import guesser_for
from solvi_engine.labelling.records import FileColumns, LabellingBody, RowBody, job_numbers
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.originals import store_originals
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.values import pack_fields
from solvi_engine.ledger.versions import live_of
from solvi_engine.progress import Progress, part_of
from solvi_engine.review.team_records import MAX_GUIDELINES, PolicyBody
from solvi_engine.systems.system import check_name
from solvi_engine.tables.columns import Kind
from solvi_engine.tables.documents.original import FOLDER, original_in
from solvi_engine.tables.labels import clean_labels
from solvi_engine.tables.reading import Table, rows_of, type_frame
from solvi_engine.tasks.class_labels import MOST_CLASSES
from solvi_engine.tasks.promises import promise_of
from solvi_engine.tasks.score_columns import find_scores_alone
from solvi_engine.tasks.score_reader import ScoreReader, settled
from solvi_engine.tasks.scores import Scores
from solvi_engine.tasks.settings import Settings, encoder_named

MOST_ROWS = 100_000  # The vectors of all texts stay in memory, and a draft lists every row in one record.


def start_job(
    ledger: Ledger,
    given: Any,
    progress: Progress,
    *,
    name: str,
    answers: Iterable[Option] | None = None,
    max_error: float | None = None,
    max_risk: float | None = None,
    delta: float | None = None,
    scores: Scores | bool | None = None,
    seed: int = 0,
    question: str | None = None,
    instructions: str | None = None,
    exclude: Iterable[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    encoder: str | PathLike[str] | None = None,
    source: str | None = None,
    by: str | None = None,
) -> tuple[str, Advancer]:
    """Returns the id of its record too. `Workspace.label` explains the arguments."""
    name, by = check_name(name), checked_text(by, "A name") if by else None
    if (max_error is None) == (max_risk is None):
        raise InputError(
            "Give one promise: max_error (the wrong share of the machine's labels) or max_risk (that of all rows), "
            "such as 0.05."
        )
    promise = Settings(promise_of(max_error, max_risk, delta), seed).promise
    table, cases = _read(given, kinds)
    if scores is True and not (scores := find_scores_alone(table)):
        raise InputError("No columns with a model's labels were found. Name them.")
    columns, named = _columns(table, cases, exclude, scores or None), _named(answers)
    if columns.scores:
        named = _with_theirs(named, columns.scores, cases)
    label = "label"
    while label in table.frame.columns:
        label += "_"
    text = checked_text(question, "The question") if question else "What is the right label?"
    kind: Any = promise.kind
    terms = (kind, promise.level, promise.delta, seed, columns, len(cases), source, by, encoder_named(encoder))
    job, rows = LabellingBody(name, label, text, named, *terms), _rows(table, cases)
    guidelines = checked_text(instructions, "The instructions", MAX_GUIDELINES) if instructions else ""
    ledger.query(_require_free, job)
    guesser = guesser_for(job, cases, part_of(progress, 0, 0.9))
    progress("Storing the rows", 0.9)  # the last chance to stop
    with ledger.database.write() as connection:
        _require_free(connection, job)
        ledger.append(connection, [PolicyBody(job.queue, by or "", guidelines)] if guidelines else [])
        (id,) = ledger.append(connection, [job])
        ledger.append(connection, rows)
        store_originals(ledger, connection, cases)
    return id, Advancer(ledger, seq_of(id), guesser)


def _require_free(connection: Connection, job: LabellingBody) -> None:
    if job.system in job_numbers(connection):
        raise Conflict(f"There is a labelling job “{job.system}” already. Go on with it, or choose another name.")
    if live_of(connection, job.queue):
        raise Conflict(f"A system is called “{job.queue}”, as this job's queue would be. Choose another name.")


def _read(given: Any, kinds: Mapping[str, Kind] | None) -> tuple[Table, list[Case]]:
    if isinstance(given, Table):
        table, frame = given, given.frame
    else:
        if not is_frame(given):
            if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
                raise InputError(
                    f"The rows are a DataFrame, or a list of mappings or texts; got {shown(given)}. "
                    "To read a file, use read_table()."
                )
            given = pd.DataFrame(
                [{"text": row} if isinstance(row, str) else as_case(row) for row in given], dtype=object
            )
        if given.empty:
            raise InputError("There are no rows to label.")
        table, frame = type_frame(given, kinds), given
    if len(frame) > MOST_ROWS:
        raise InputError(f"A job takes at most {MOST_ROWS:,} rows; this file has {len(frame):,}. Split it.")
    cases = rows_of(frame)
    for column in table.columns if isinstance(given, Table) else ():
        if column.kind == "date":  # a DataFrame would turn a day into its midnight
            for case, day in zip(cases, table.values(column.name), strict=True):
                case[column.name] = day
    return table, cases


def _rows(table: Table, cases: Sequence[Case]) -> list[RowBody]:
    rows = []
    for number, case in enumerate(cases, 1):
        try:
            rows.append(RowBody(pack_fields(case), {}))
        except InputError as error:
            raise InputError(f"Row {number}: {error}") from None
    for column in table.columns:
        for row, text in zip(rows, table.spellings(column.name, cases), strict=True):
            if text is not None:
                row.typed[column.name] = text
    return rows


def _columns(table: Table, cases: Sequence[Case], exclude: Iterable[str], scores: object) -> FileColumns:
    names, exclude = [column.name for column in table.columns], [exclude] if isinstance(exclude, str) else [*exclude]
    if missing := [name for name in exclude if name not in names]:
        raise InputError(f"The rows have no column {shown(missing[0])}. {suggestion(missing[0], names)}")
    if FOLDER in names and FOLDER not in exclude and original_in(cases[0]):
        exclude.append(FOLDER)  # Later files will lie elsewhere.
    if not isinstance(scores, Scores | None):
        raise InputError(f"scores takes a Scores, which names the columns of your model; got {shown(scores)}.")
    columns = FileColumns(tuple(table.columns), tuple(exclude), scores and settled(scores, cases))
    if not scores and not columns.read:
        raise InputError("No column is left to learn from. If a text was taken for an id, correct its kind.")
    return columns


def _named(answers: Iterable[Option] | None) -> tuple[Option, ...]:
    """There may be fewer than two, since others can come later."""
    if isinstance(answers, Answer | Question):
        raise InputError(f"Give the answers as a list, not as {shown(answers)}.")
    if isinstance(answers, Iterable) and not isinstance(answers, str | set | frozenset):
        answers = list(answers)
    if answers is None or (isinstance(answers, list) and len(answers) < 2):
        return tuple(map(checked_answer, answers or ()))
    return tuple(map(checked_answer, Answer.choice(answers).options))


def checked_answer(answer: object) -> Option:
    return (
        answer if isinstance(answer, int | float) and answer == answer else checked_text(answer, "An answer", MAX_NAME)
    )


def _with_theirs(named: tuple[Option, ...], scores: Scores, cases: Sequence[Case]) -> tuple[Option, ...]:
    """Unless the answers are named, they are those that the other model gives."""
    if len(named) < 2:
        given = clean_labels([case.get(scores.answer) for case in cases])[0] if scores.answer else []
        found: dict[str, Option] = {}
        for label in (*named, *scores.probabilities, *sorted({label for label in given if label is not None})):
            found.setdefault(str(label).casefold(), label)
        if not 2 <= len(found) <= MOST_CLASSES:
            raise BuildError(f"Your model gives {len(found):,} different answers here. Name the answers: two or more.")
        named = tuple(found.values())
    reader = ScoreReader(scores, Answer("choice", named))
    if not any(map(reader.or_none, cases)):
        reader.read(cases[0])  # It says why.
    return named
