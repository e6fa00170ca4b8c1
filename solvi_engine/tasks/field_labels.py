"""Labels that are values in a document: telling them from clauses and classes, and finding how they are written."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import Any

from solvi_engine.core.fields import Holds, Notation, as_text, mentions, readings
from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Answer
from solvi_engine.core.wording import counted, listed
from solvi_engine.tables.numerals import number_readings
from solvi_engine.tables.values import is_blank, marks_missing

Labelled = Sequence[tuple[str, Any]]  # documents, each with a label that is not blank

SAMPLE = 200  # labels from which a column is judged
MOST = 0.8  # of those
LONGEST_VALUE = 120  # characters, such as an address has
SHORTEST_DOCUMENT = 20
FEW_VALUES = 20  # a column with no more different values holds classes, wherever they are found


def is_unstated(cell: object) -> bool:
    return is_blank(cell) or (isinstance(cell, str) and cell.strip().casefold() == NOT_STATED)


def sample_of(pairs: Iterable[tuple[object, Any]], most: int = SAMPLE) -> Labelled:
    """Spread over the file, which may be sorted."""
    kept = [(text, cell) for text, cell in pairs if isinstance(text, str) and not is_unstated(cell)]
    return kept[:: len(kept) // most + 1]


def are_values(labels: Sequence[object]) -> bool:
    """As against clauses, which are long or read like sentences."""
    return bool(labels) and 2 * sum(map(_is_prose, map(as_text, labels))) < len(labels)


def _is_prose(label: str) -> bool:
    words = re.findall(r"(?<!\S)[^\W\d_]\S*", label)
    small = sum(word[0].islower() for word in words)
    return len(label) > LONGEST_VALUE or label.endswith("。") or (len(words) >= 5 and 2 * small > len(words))


def field_for(source: str, labelled: Labelled) -> tuple[Answer, Notation]:
    """The field that has these labels, and the notation of the labels themselves."""
    own = notation_of(labelled)
    copies = sum(as_text(cell).strip() in text for text, cell in labelled)
    plain = sum(own._replace(decimal=".").write(cell) == as_text(cell).strip() for _, cell in labelled)
    if own.holds == "text":
        return Answer.field(source), own
    if 2 * plain < len(labelled) < 2 * copies:  # The labels copy their documents, so the answers do too.
        return Answer.field(source, own.holds, decimal=own.decimal, day_first=own.day_first, standard=False), own
    values = ((mentions(own.holds, text), own.read(cell)) for text, cell in labelled)
    theirs = _assuming(own, Counter(each.reading for found, value in values for each in found if each.value == value))
    return Answer.field(source, own.holds, decimal=theirs.decimal, day_first=theirs.day_first), own


def notation_of(labelled: Labelled) -> Notation:
    """Dates or numbers, if most labels are such and are then found about as often as they are as texts."""
    labels = [as_text(cell).strip() for _, cell in labelled if not marks_missing(cell)]
    kinds: dict[Holds, int] = {
        "date": sum(bool(readings("date", label)) for label in labels),
        "number": sum(map(_is_amount, labels)) * (not any(re.match(r"0\d+$", label) for label in labels)),
    }
    for holds, count in kinds.items():
        if count and count >= MOST * len(labels):
            votes = _votes(holds, labels) or _votes_of_documents(holds, labelled)
            notation = _assuming(Notation(holds), votes)
            if share_found(notation, labelled) >= MOST * share_found(Notation("text"), labelled):
                return notation
    return Notation("text")


def _is_amount(label: str) -> bool:
    """Letters beside a whole number make it a code, unless they are a known currency."""
    has_unit = re.search(r"\d[.,]\d", label) or not label.isascii()
    return bool(readings("number", label) and (number_readings(label) or has_unit))


def _votes(holds: Holds, written: Iterable[str]) -> Counter[str]:
    """The readings of those values that have only one."""
    return Counter(reading for each in written if len(found := readings(holds, each)) == 1 for reading in found)


def _votes_of_documents(holds: Holds, labelled: Labelled) -> Counter[str]:
    """Where every label could be read either way: the reading that finds more, or else the documents' own."""
    found = [(text, mentions(holds, text), readings(holds, as_text(cell))) for text, cell in labelled]
    votes = Counter[str]()
    for text, stated, label in found:
        votes.update(2 * [reading for reading, value in label.items() if any(value == each.value for each in stated)])
        votes.update(_votes(holds, (text[each.start : each.end] for each in stated)).keys())
    return votes


def _assuming(notation: Notation, votes: Mapping[str, int]) -> Notation:
    """With the reading that has the most votes. A tie leaves it as it is."""
    comma, month = votes.get(",", 0) - votes.get(".", 0), votes.get("month first", 0) - votes.get("day first", 0)
    decimal = "," if comma > 0 else "." if comma else notation.decimal
    return notation._replace(decimal=decimal, day_first=month < 0 if month else notation.day_first)


def share_found(notation: Notation, labelled: Labelled) -> float:
    return sum(bool(notation.places(cell, text)) for text, cell in labelled) / max(len(labelled), 1)


def share_stated(labelled: Labelled) -> float:
    """Of the labels that their documents state. It is 0 where any document would do as well, as for a small count."""
    notation = notation_of(labelled)
    if (own := share_found(notation, labelled)) < 0.5:
        return own
    half = len(labelled) // 2
    others = [(text, labelled[at - half][1]) for at, (text, _) in enumerate(labelled)]
    return own if own - share_found(notation, others) >= 0.25 else 0.0


def source_of(labels: Sequence[object], columns: Mapping[str, Sequence[object]], surely: bool) -> str | None:
    """The column of texts that states these labels, if there is one.

    Unless they are `surely` fields, labels that repeat like classes must nearly all be found, and a few never count.
    """
    filled = [as_text(label) for label in labels if not is_unstated(label)]
    different = len(set(filled))
    if not surely and (different <= min(FEW_VALUES, len(filled) / 2) or not are_values(filled[:SAMPLE])):
        return None
    shares = {}
    for name, cells in columns.items():
        labelled = sample_of(zip(cells, labels, strict=True), SAMPLE // 4)
        sizes = [(len(text), len(as_text(cell))) for text, cell in labelled]
        if sizes and median(text - max(SHORTEST_DOCUMENT, 2 * label) for text, label in sizes) >= 0:
            shares[name] = share_stated(labelled)
    least = 0.01 if surely else 0.5 if different > len(filled) / 5 else 0.9
    return max((name for name in shares if shares[name] >= least), key=shares.__getitem__, default=None)


def field_label(answer: Answer, own: Notation, cell: object) -> str:
    """A label in the notation `own`, as an answer. One that is no such value is kept, and no answer agrees with it."""
    if is_unstated(cell) or (own.holds != "text" and marks_missing(cell)):
        return NOT_STATED
    value = own.read(cell)
    return as_text(cell) if value is None else answer.notation.worded(value, cell)


def notes_on(name: str, answer: Answer, documents: Iterable[tuple[int, str, object, str]]) -> list[str]:
    """Sentences on a field's labels. They give numbers, and quote nobody's data.

    Each of the `documents` is an example's number, its text, its label as given, and that as an answer.
    """
    notation, stated = answer.notation, 0
    otherwise, absent = list[int](), list[int]()
    for number, text, cell, label in documents:
        if label != NOT_STATED:
            stated += 1
            if not (places := notation.places(label, text)):
                absent.append(number)
            elif isinstance(cell, str) and not any(_is_copy(cell, text[start:end]) for start, end in places):
                otherwise.append(number)
    how = {"number": "as in 1234.50", "date": "as in 2024-12-31"}.get(notation.holds) if notation.standard else None
    notes = [f"“{name}” is a field that holds a {notation.holds}, answered {how or 'as the document writes it'}."]
    for numbers, what, so in (
        (otherwise, "written otherwise in the document", "The same value counts as right."),
        (absent, "not in the document", "Whatever is answered there counts as wrong."),
    ):
        if numbers:
            notes.append(
                f"Of {counted(stated, 'label')} for “{name}”, {len(numbers):,} {'is' if len(numbers) == 1 else 'are'} "
                f"{what} ({'example' if len(numbers) == 1 else 'examples'} {listed(numbers, 10)}). {so}"
            )
    return notes


def _is_copy(label: str, quote: str) -> bool:
    """A label may have more than its quote, such as a currency."""
    return " ".join(quote.split()) in " ".join(label.split())
