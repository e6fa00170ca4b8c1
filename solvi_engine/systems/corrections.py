"""Reviewers' answers about doubted examples, and the examples as those answers correct them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import msgspec

from solvi_engine.core.forms import NOT_STATED
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import counted
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.values import pack
from solvi_engine.review.labels import doubted_examples
from solvi_engine.review.records import DoubtBody
from solvi_engine.review.team_records import renames_of
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.training.stored_examples import ExamplesPart, load_examples


class Doubt(NamedTuple):
    """An example from a file that was sent to the queue."""

    id: str
    example: Example
    answer: Option | None  # None while it waits
    reviewer: str | None


def example_of(ledger: Ledger, doubt: DoubtBody) -> Example:
    """An erasure that takes the example takes the doubt too."""
    return load_examples(ledger, [ExamplesPart(doubt.number, doubt.examples)], [doubt.number])[0]


def doubts_about(ledger: Ledger, system: str, question: str, rows: Sequence[Example]) -> dict[int, Doubt]:
    """By the number of the row that each is about.

    The rows may be from another file than the one that was doubted. So a row must have the same values and the same
    label in its file, and either the same number or no twin.
    """
    with ledger.database.read() as connection:
        if not (sent := doubted_examples(connection, system, question)):
            return {}
        renames, parts, doubts = renames_of(connection, system, question), dict[str, dict[int, Example]](), []
        for seq, answer, reviewer in sent:
            body = (record := fetch_seq(connection, seq)).read(DoubtBody)
            if body.examples not in parts:
                parts[body.examples] = {
                    row.number: row for row in load_examples(ledger, [ExamplesPart(0, body.examples)])
                }
            doubts.append(Doubt(record.id, parts[body.examples][body.number], answer, reviewer))

    def content(row: Example) -> bytes:
        return msgspec.json.encode([pack(list(row.values), True), str(renames.get(str(row.as_filed), row.as_filed))])

    numbered = {(content(each.example), each.example.number): each for each in doubts}
    anywhere = {key: doubt for (key, _), doubt in numbered.items()}
    alike = [(key, row.number) for row in rows if row.origin is None and (key := content(row)) in anywhere]
    twins = Counter(key for key, _ in alike)
    return {
        number: numbered.get((key, number), anywhere[key])
        for key, number in alike
        if (key, number) in numbered or twins[key] == 1
    }


def corrected(
    ledger: Ledger, system: str, questions: Sequence[Question], examples: Examples, *, new_labels: bool = False
) -> Examples:
    """A correction whose answer no longer stands is taken out again.

    Without `new_labels`, an answer that the question lacks is left for relearning.
    """
    asked, rows = questions[0], []
    doubts = doubts_about(ledger, system, asked.name, examples.rows)
    if not doubts and all(row.filed is None for row in examples.rows):
        return examples
    renames = ledger.query(renames_of, system, asked.name)
    for row in examples.rows:
        answer = doubts[row.number].answer if row.number in doubts else None
        answer = None if is_no_label(asked.answer, answer) else answer
        if answer is not None or row.filed is not None:
            filed = _as_option(asked.answer, row.as_filed, renames, new_labels)
            label = filed if answer is None else _as_option(asked.answer, answer, renames, new_labels)
            if label is not None:
                row = row._replace(label=label, filed=None if label == filed else row.as_filed)
        rows.append(row)
    count = sum(row.filed is not None for row in rows)
    notes = [*examples.notes, *[f"Reviewers corrected {counted(count, 'label')} that looked wrong."] * bool(count)]
    return replace(examples, rows=rows, notes=notes)


def is_no_label(answer: Answer, given: Option | None) -> bool:
    """`not stated` is no set of tags, so it leaves an example's label as it is."""
    return given == NOT_STATED and not answer.is_listed


def _as_option(answer: Answer, label: Option, renames: Mapping[str, Option], may_be_new: bool) -> Option | None:
    """The question may have the label under an earlier or a later name."""
    current = renames.get(str(label), label)
    names = [label, current, *(former for former, now in renames.items() if now == current)]
    return next((found for found in map(answer.find, names) if found is not None), current if may_be_new else None)
