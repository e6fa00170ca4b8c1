"""Tells from a column of labels whether they are classes, sets of tags or numbers, and reads the last two."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from solvi_engine.core.forms import NO_LABELS, NOT_STATED, TAG_MARKS, as_list, split_tags
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.tolerance import NumberTolerance, number_in
from solvi_engine.core.wording import counted, listed, shown
from solvi_engine.errors import BuildError, DefinitionError
from solvi_engine.tables.columns import Kind
from solvi_engine.tables.labels import clean_labels
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.values import is_blank
from solvi_engine.tasks.settings import AnswerKind, Settings

ANSWERS = (*get_args(AnswerKind), "auto")
FEW_NUMBERS = 20  # different ones are classes, such as grades
LEAST_SEVERAL = 0.01  # of the cells must hold several tags
MOST_TAGS = 500
_OR_CLASSES = "To learn each different value as a class, choose the answer “classes”."
_NAMES_CODES = re.compile(
    r"(?:^|[\W_])(?:label|class|code|id|category|intent|topic|type|group|team|queue)s?(?:$|[\W_])"
)
_OF_QUESTIONS: dict[str, AnswerKind] = {"labels": "tags", "number": "number"}


class AnswerChoice(NamedTuple):
    """The arguments `answer` and `tolerance` of `build`."""

    kind: AnswerKind | None = None  # None leaves it to the labels
    tolerance: float | str | None = None

    @classmethod
    def of(cls, answer: Any, tolerance: float | str | None = None) -> "AnswerChoice":
        if answer not in (None, *ANSWERS):
            raise BuildError(f"answer is one of {listed(ANSWERS)}; got {shown(answer)}.")
        return cls(None if answer == "auto" else answer, tolerance)

    @property
    def is_quote(self) -> bool:
        return self.kind in ("fields", "clauses")

    @property
    def column_kind(self) -> Kind:
        """How a file's column of such labels is read. A category keeps them as they were typed."""
        return "number" if self.kind == "number" or self.tolerance is not None else "category"

    def after(
        self, asked: object, before: Sequence[Question], settings: Settings | None, document: str | None = None
    ) -> "AnswerChoice":
        """What is left open is as in the version `before`, if that learned the same column in the same way."""
        first = asked[0] if isinstance(asked, list | tuple) else asked
        old = next((each.answer for each in before if each.name == getattr(first, "name", first)), None)
        if not (old and settings) or self.tolerance is not None:
            return self
        if old.is_quote:
            quotes = not isinstance(first, Question) or first.answer.is_quote
            return AnswerChoice(self.kind or (settings.answer if quotes else None))
        if document or not isinstance(asked, str):
            return self
        kind = self.kind or settings.answer or "classes"
        return AnswerChoice(kind, old.tolerance.written if kind == settings.answer == "number" else None)

    def settled(self, asked: str | Question) -> "AnswerChoice":
        """With the kind that a tolerance or a Question implies. It raises if they disagree."""
        kind, own = self.kind, None if isinstance(asked, str) else asked.answer
        if self.tolerance is not None:
            if kind not in (None, "number") or (own and own.kind != "number"):
                raise BuildError("A tolerance is for an answer that is a number. Leave it out, or ask for a number.")
            try:
                return AnswerChoice("number", NumberTolerance.of(self.tolerance).written)
            except DefinitionError as error:
                raise BuildError(str(error)) from None
        if isinstance(asked, str):
            return self
        implied = learned_as(asked)
        if kind not in (None, implied) and (kind, implied) != ("classes", "tags"):
            raise BuildError(
                f"The question's answer is {asked.answer.allowed}, so it cannot be learned as {shown(kind)}."
            )
        return AnswerChoice(kind or implied, asked.answer.tolerance.written if implied == "number" else None)


RECOGNISED = AnswerChoice()


def learned_as(question: Question) -> AnswerKind:
    return _OF_QUESTIONS.get(question.answer.kind, "classes")


class ReadLabels(NamedTuple):
    answer: Answer
    labels: list[Option | None]  # None for a row without one
    notes: list[str]


def kind_of_answer(name: str, cells: Sequence[object]) -> AnswerKind:
    """What a column of labels looks like."""
    if _tag_mark(cells):
        return "tags"
    numbers = _numbers(cells)
    return "number" if numbers and not _are_codes(name, numbers) else "classes"


def note_on_classes(name: str, cells: Sequence[object]) -> list[str]:
    """For the report, where a column that is learned as classes could be something else."""
    if _tag_mark(cells):
        return [
            f"“{name}” looks like sets of tags, but each set is learned as a class. The answer “tags” changes that."
        ]
    if numbers := _numbers(cells):
        return [
            f"The {len(numbers):,} different numbers in “{name}” are learned as classes, so only the very same number "
            "is right. If they are amounts, give a tolerance."
        ]
    return []


def sole_items(cells: Sequence[object]) -> list[object]:
    """Labelling tools write one label as a list of one."""
    lists = list(map(as_list, cells))
    if any(own and len(own) > 1 for own in lists):
        return list(cells)
    return [cell if own is None else next(iter(own), None) for cell, own in zip(cells, lists, strict=True)]


def read_tags(asked: str | Question, cells: Sequence[object]) -> ReadLabels:
    """A blank means no tags, unless other cells say so in words: then it has no label."""
    name, own = (asked, None) if isinstance(asked, str) else (asked.name, asked.answer)
    texts = [cell for cell in cells if isinstance(cell, str) and as_list(cell) is None]
    mark = _tag_mark(cells) or next((mark for mark in TAG_MARKS if any(mark in text for text in texts)), ";")
    sets = [None if _is_empty(cell) else cell if own else split_tags(cell, mark) for cell in cells]
    notes: list[str] = []
    if own is None:
        parts = [part for each in sets if isinstance(each, list) for part in each if not _is_unknown(part)]
        tags, notes = clean_labels(parts)
        own = _tags_answer(name, [tag for tag in tags if tag is not None], len(cells))
        spelled = dict(zip(map(repr, parts), tags, strict=True))
        sets = [_respelled(each, spelled) if isinstance(each, list) else None for each in sets]
    labels = [None if each is None else _read(own, each, number, name) for number, each in enumerate(sets, 1)]
    if (blanks := labels.count(None)) and NO_LABELS not in labels:
        labels = [NO_LABELS if label is None else label for label in labels]
        notes.append(
            f"In {counted(blanks, 'row')} “{name}” is blank, which was read as no tags. If those have not been "
            "labelled yet, remove them and build again."
        )
    return ReadLabels(own, [None if label == NOT_STATED else label for label in labels], notes)


def read_numbers(name: str, cells: Sequence[object], tolerance: float | str | None) -> ReadLabels:
    readings = [number_readings(cell) for cell in {cell for cell in cells if isinstance(cell, str)}]
    only = Counter(next(iter(each)) for each in readings if len(each) == 1)
    decimal: Literal[".", ","] = "," if only[","] > only["."] else "."
    labels: list[Option | None] = [number_in(cell, decimal) for cell in cells]
    for number, (cell, label) in enumerate(zip(cells, labels, strict=True), 1):
        if label is None and not _is_empty(cell) and not _is_unknown(cell):
            raise BuildError(f"Example {number} is labelled {shown(cell)}, which is not a number. {_OR_CLASSES}")
    if len(different := set(labels) - {None}) < 2:
        raise BuildError(f"The column “{name}” needs at least two different numbers; it has {len(different)}.")
    if tolerance is None:
        raise BuildError(
            f"The column “{name}” holds {counted(len(different), 'different number')}. Give a tolerance, such as 3 or "
            f"“5%”, within which an answer counts as right. {_OR_CLASSES}"
        )
    return ReadLabels(Answer.number(tolerance), labels, [])


def _is_empty(cell: object) -> bool:
    return as_list(cell) is None and is_blank(cell)


def _is_unknown(cell: object) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() == NOT_STATED


def _respelled(parts: list[object], spelled: dict[str, Option | None]) -> object:
    if any(map(_is_unknown, parts)):
        return NOT_STATED
    return [tag for part in parts if (tag := spelled[repr(part)]) is not None]


def _read(answer: Answer, cell: object, number: int, name: str) -> Option:
    if (found := answer.find(cell)) is None:
        raise BuildError(
            f"Example {number} is labelled {shown(cell)}, which is not an answer to “{name}”. Give {answer.allowed}."
        )
    return found


def _tags_answer(name: str, tags: Sequence[Option], rows: int) -> Answer:
    different = sorted(set(tags))  # all of one type
    if not 2 <= len(different) <= min(MOST_TAGS, max(20, rows / 2)):
        raise BuildError(
            f"The column “{name}” has {counted(len(different), 'different tag')} in {counted(rows, 'row')}. Tags come "
            f"from a fixed set of 2 to {MOST_TAGS} that repeat. {_OR_CLASSES}"
        )
    try:
        return Answer.labels(different)
    except DefinitionError as error:
        raise BuildError(f"The column “{name}” cannot be read as tags. {error}") from None


def _tag_mark(cells: Sequence[object]) -> str | None:
    """What stands between the tags, if these are sets of them. Lists need none, and get the usual one."""
    if any(len(as_list(cell) or ()) > 1 for cell in cells):
        return TAG_MARKS[0]
    texts = Counter(cell.casefold() for cell in cells if isinstance(cell, str) and cell.strip())
    if all(map(number_readings, texts)):
        return None
    return next((mark for mark in TAG_MARKS if _recombine(texts, mark)), None)


def _recombine(texts: Counter[str], mark: str) -> bool:
    """Tags come in any place and company. In "Paris, France" or "Hardware|Laptop", each part keeps its place."""
    parts = {text: tuple(split_tags(text, mark)) for text in texts}
    several = {own for own in parts.values() if len(own) > 1}
    if sum(texts[text] for text, own in parts.items() if len(own) > 1) < max(2, LEAST_SEVERAL * texts.total()):
        return False
    firsts, every = {own[0] for own in parts.values() if own}, {part for own in parts.values() for part in own}
    moving = sum(not firsts.isdisjoint(own[1:]) for own in several) >= len(several) / 2
    if len(every) > max(20, texts.total() / 2):  # sentences
        return False
    if mark == ",":
        return moving and len(several) > 2 and len(set(parts.values())) > len(every)
    return moving or len(several) > max(20, 1.5 * len(every))


def _numbers(cells: Sequence[object]) -> Counter[float] | None:
    """How often each occurs, if nearly all cells are numbers, and they are too many to be grades."""
    given = Counter(cell for cell in cells if isinstance(cell, str | Real | Decimal) and not is_blank(cell))
    found = Counter[float]()
    for cell, count in given.items():
        if (number := number_in(cell)) is not None and not re.match(r"0\d", str(cell)):
            found[number] += count
    return found if len(found) > FEW_NUMBERS and found.total() >= 0.98 * given.total() else None


def _are_codes(name: str, numbers: Counter[float]) -> bool:
    """Whole numbers that repeat, and that are named as codes, count through a list, or all have one length.

    Neighbouring amounts are about as common as each other, and thin out toward an end. Codes do not.
    """
    values = sorted(numbers)
    counts = np.array([numbers[value] for value in values], float)
    if not all(isinstance(value, int) for value in values) or len(values) > min(1_000, counts.sum() / 2):
        return False
    if _NAMES_CODES.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", name).casefold()):
        return True
    sizes, span = np.log(counts) - np.log(counts).mean(), values[-1] - values[0] + 1
    if sizes.std() > 0.7 and sizes[1:] @ sizes[:-1] > 0.5 * (sizes @ sizes):
        return False
    if values[0] in (0, 1) and span == len(values):
        return True
    return len(str(values[0])) == len(str(values[-1])) > 2 and span > 3 * len(values) and bool(np.median(counts) >= 5)
