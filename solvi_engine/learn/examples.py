"""Labelled examples: taking them from a table or from pairs, and keeping them in the ledger."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from msgspec import Struct, structs

from solvi_engine.core.decision import Case
from solvi_engine.core.inputs import as_case, is_frame
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import counted, listed, shown, suggestion
from solvi_engine.errors import BuildError, InputError
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.values import pack, unpack
from solvi_engine.ledger.versions import intact
from solvi_engine.tables.columns import Column, Kind
from solvi_engine.tables.labels import clean_labels
from solvi_engine.tables.values import is_blank

MOST_CLASSES = 1_000
_RECORD_ROWS, _RECORD_CHARACTERS = 500, 2**19
_PLAIN = frozenset({str, int, bool, type(None)})


class Example(NamedTuple):
    number: int  # its place among the rows that the user gave, from 1; reviewed cases are numbered on from there
    values: tuple[Any, ...]
    label: Option
    origin: str | None = None  # the review or outcome that labelled it


@dataclass
class Examples:
    columns: Sequence[Column]
    rows: list[Example]
    notes: list[str] = field(default_factory=list)
    unlabelled: int = 0

    def case(self, example: Example) -> Case:
        return {column.name: value for column, value in zip(self.columns, example.values, strict=True)}


class ExamplesBody(Body):
    kind = "examples"
    system: str
    columns: tuple[str, ...]
    rows: list[Example]  # with packed values

    def without(self, must_go: Callable[[Any], bool]) -> Self | None:
        rows = [row for row in self.rows if not must_go(row)]
        return structs.replace(self, rows=rows) if rows else None


class Shelf(Struct, array_like=True):
    """One record of examples, and the number of its first."""

    first: int
    record: str


def take_examples(asked: str | Question, given: Any, kinds: Mapping[str, Kind] | None) -> tuple[Question, Examples]:
    """The question and its examples, from a DataFrame, a loaded Table, or (input, answer) pairs."""
    import pandas as pd

    from solvi_engine.tables.reading import Table, label_cells, rows_of, type_frame

    if not isinstance(asked, str | Question):
        raise BuildError(f"The first argument is the label column's name or a Question; got {shown(asked)}.")
    label = asked if isinstance(asked, str) else asked.name
    if isinstance(given, Table) or is_frame(given):
        whole = given.frame if isinstance(given, Table) else given.rename(columns=str)
        if label not in whole.columns:
            raise BuildError(
                f"There is no column “{label}” to take the labels from. {suggestion(label, whole.columns)}"
            )
        answers = label_cells(given, label)
        frame = whole.drop(columns=label)
    else:
        cases, answers = split_pairs(given)
        frame = pd.DataFrame(cases, dtype=object).drop(columns=label, errors="ignore")
    if frame.empty:
        raise BuildError(
            "There are no examples." if not len(frame) else f"There is no column beside “{label}” to learn from."
        )
    table = given if isinstance(given, Table) else type_frame(frame, kinds)

    if isinstance(asked, Question) and not asked.answer.is_listed:  # what cannot be read is refused below
        answers = [None if is_blank(each) else asked.answer.find(each) or str(each) for each in answers]
    labels, notes = clean_labels(answers)
    question = _question(label, labels) if isinstance(asked, str) else asked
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


def classes_of(question: Question, examples: Examples) -> tuple[Option, ...]:
    """Sets of labels, orders and ranges are learned as wholes, so only those that the examples have can be given."""
    if question.answer.is_listed:
        return question.answer.options
    return _question(question.name, [example.label for example in examples.rows]).answer.options


def split_pairs(given: Any, text: str = "text") -> tuple[list[Case], list[object]]:
    expected = "Examples are a DataFrame or a list of (input, answer) pairs"
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise BuildError(f"{expected}; got {shown(given)}. To read a file, use read_table().")
    cases, answers = [], []
    for number, pair in enumerate(given, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise BuildError(f"{expected}; example {number} is {shown(pair)}.")
        try:
            cases.append({text: pair[0]} if isinstance(pair[0], str) else as_case(pair[0]))
        except InputError as error:
            raise BuildError(f"Example {number}: {error}") from None
        answers.append(pair[1])
    return cases, answers


def _question(name: str, labels: Sequence[Option | None]) -> Question:
    given = [label for label in labels if label is not None]
    classes = sorted(set(given))  # all of one type
    if len(classes) < 2:
        found = f"only {shown(classes[0])}" if classes else "no labels at all"
        raise BuildError(f"The column “{name}” has {found}; a decision needs at least two different answers.")
    if len(classes) > MOST_CLASSES or len(classes) > max(20, len(given) / 2):
        raise BuildError(
            f"The column “{name}” has {counted(len(classes), 'different value')} in {counted(len(given), 'row')} "
            f"({listed(classes, 3)}). A label comes from a fixed set of at most {MOST_CLASSES:,} answers that repeat."
        )
    text = name if name.endswith("?") else f"What is the {name}?"
    return Question(name, text, Answer.yes_no() if classes == ["no", "yes"] else Answer.choice(classes))


def store_examples(ledger: Ledger, connection: Connection, system: str, examples: Examples) -> tuple[Shelf, ...]:
    names = tuple(column.name for column in examples.columns)
    shelves = []
    for rows in _records_of(examples):
        shelves.append(Shelf(rows[0].number, ledger.append(connection, [ExamplesBody(system, names, rows)])[0]))
    return tuple(shelves)


def _records_of(examples: Examples) -> Iterator[list[Example]]:
    texts = [place for place, column in enumerate(examples.columns) if column.kind == "text"]
    rows: list[Example] = []
    size = 0
    for example in examples.rows:
        if not _PLAIN.issuperset(map(type, example.values)):
            try:
                example = example._replace(values=tuple(map(pack, example.values)))
            except InputError as error:
                raise BuildError(f"Example {example.number} cannot be recorded: {error}") from None
        rows.append(example)
        for place in texts:
            size += len(str(example.values[place]))
        if len(rows) == _RECORD_ROWS or size > _RECORD_CHARACTERS:
            yield rows
            rows, size = [], 0
    if rows:
        yield rows


def load_examples(ledger: Ledger, shelves: Sequence[Shelf], numbers: Collection[int] | None = None) -> list[Example]:
    """All the stored examples, or those with these numbers. Erased ones are left out."""
    if numbers is not None:
        firsts = [shelf.first for shelf in shelves]
        shelves = [shelves[place] for place in sorted({bisect_right(firsts, number) - 1 for number in numbers})]
    with ledger.database.read() as connection:
        return [
            example
            if _PLAIN.issuperset(map(type, example.values))
            else example._replace(values=tuple(map(unpack, example.values)))
            for shelf in shelves
            for example in _rows_on(connection, shelf)
            if numbers is None or example.number in numbers
        ]


def _rows_on(connection: Connection, shelf: Shelf) -> list[Example]:
    """Each erasure moves the rows that stay to a later record."""
    record = fetch(connection, shelf.record)
    sql = "SELECT remainder FROM erased WHERE seq = ? AND (remainder IS NULL OR remainder > seq)"
    while record.body is None and (erased := connection.execute(sql, (record.seq,)).fetchone()):
        if erased[0] is None:
            return []
        record = fetch_seq(connection, erased[0])
    return intact(record).read(ExamplesBody).rows
