"""Labelled examples, as every task takes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from solvi_engine.core.decision import Case
from solvi_engine.core.inputs import as_case
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import shown
from solvi_engine.errors import BuildError, InputError
from solvi_engine.tables.columns import Column


class Example(NamedTuple):
    number: int  # its place among the rows that the user gave, from 1; reviewed cases are numbered on from there
    values: tuple[Any, ...]
    label: Option
    origin: str | None = None  # the review or outcome that labelled it
    filed: Option | None = None  # the label that its file gave it, where a reviewer has corrected that

    @property
    def as_filed(self) -> Option:
        return self.label if self.filed is None else self.filed


@dataclass
class Examples:
    columns: Sequence[Column]
    rows: list[Example]
    notes: list[str] = field(default_factory=list)
    unlabelled: int = 0

    def case(self, example: Example) -> Case:
        return {column.name: value for column, value in zip(self.columns, example.values, strict=True)}


def columns_of(given: Any) -> set[str]:
    """The names of the columns in a DataFrame, a loaded Table or a list of (input, answer) pairs."""
    if hasattr(given, "columns"):
        return {str(getattr(column, "name", column)) for column in given.columns}
    return {name for case in split_pairs(given)[0] for name in case}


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
