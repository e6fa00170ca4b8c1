"""Labelled examples to score a back end on: a decision-lite fixture, or any table with a label column."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.slow.contract import ContractError, RequestQuestion, check_state, option_of, read_questions

if TYPE_CHECKING:
    from solvi_engine.tables.table import Table


class LabelledState(NamedTuple):
    state: Any
    questions: dict[str, RequestQuestion]
    expected: dict[str, Option]
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    name: str
    examples: list[LabelledState]
    source: object  # what the hash covers

    @cached_property
    def hash(self) -> str:
        """Of the content, so the file's name and layout do not count. The order of options does."""
        return sha256(json.dumps([self.source, len(self.examples)], default=str).encode()).hexdigest()

    def first(self, count: int | None) -> "Dataset":
        return replace(self, examples=self.examples[:count])


class _Example(BaseModel):
    state: Any
    expected: dict[str, Any] = Field(min_length=1)
    tags: list[str] = []
    questions: Any = None


class _Fixture(BaseModel):
    name: str | None = None
    questions: Any = None
    examples: list[_Example] = Field(min_length=1)


def read_fixture(data: bytes, name: str) -> Dataset | None:
    """None if the file is no fixture at all, so that it can be tried as a table."""
    try:
        found = json.loads(data)
    except (ValueError, RecursionError) as error:
        if b'"examples"' in data:
            raise InputError(f"{name} is not valid JSON: {error}") from None
        return None
    if not isinstance(found, dict) or "examples" not in found:
        return None
    try:
        fixture = _Fixture.model_validate(found)
    except ValidationError as error:
        raise ContractError.of(error) from None
    shared = None if fixture.questions is None else read_questions(fixture.questions)
    examples = []
    for number, given in enumerate(fixture.examples):
        try:
            check_state(given.state)
            questions = shared if shared and given.questions is None else read_questions(given.questions)
            expected = {id: _expected(questions, id, value) for id, value in given.expected.items()}
        except ContractError as error:
            raise ContractError(("examples", number, *error.place), error.reason) from None
        examples.append(LabelledState(given.state, questions, expected, tuple(given.tags)))
    return Dataset(fixture.name or name, examples, fixture.model_dump(exclude={"name"}))


def _expected(questions: dict[str, RequestQuestion], id: str, value: object) -> Option:
    if id not in questions:
        raise ContractError(("expected", id), f"there is no such question. {suggestion(id, questions)}")
    return option_of(questions[id].ask, value, ("expected", id))


def table_dataset(table: "Table", label: str, name: str, question: str = "", exclude: Collection[str] = ()) -> Dataset:
    """The labels are the options of one choice. Ids are left out of the state, as are rows without a label."""
    from solvi_engine.tables.labels import clean_labels

    names = [column.name for column in table.columns]
    for column in (label, *exclude):
        if column not in names:
            raise InputError(f"The file has no column {shown(column)}. {suggestion(column, names)}")
    inputs = [c.name for c in table.columns if c.name != label and c.name not in exclude and c.kind != "id"]
    if not inputs:
        raise InputError(f"The file has no column to answer from, beside {shown(label)} and ids.")
    labels = [None if each is None else str(each) for each in clean_labels(table.values(label))[0]]
    options = sorted({each for each in labels if each is not None})
    if len(options) < 2:
        raise InputError(f"The column {shown(label)} needs at least two different labels; it has {len(options)}.")
    asked = {"type": "choice", "instructions": question or f"What is its {label}?", "criteria": dict.fromkeys(options)}
    questions = read_questions({label: asked})
    rows = zip(labels, *map(table.values, inputs), strict=True)
    examples = [
        LabelledState(dict(zip(inputs, cells, strict=True)), questions, {label: answer})
        for answer, *cells in rows
        if answer is not None
    ]
    return Dataset(name, examples, [asked, [(example.state, example.expected) for example in examples]])
