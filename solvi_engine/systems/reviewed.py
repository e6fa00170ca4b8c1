"""The examples for a system's next version: those from its file, and every label that stands."""

from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.core.wording import counted
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.values import unpack
from solvi_engine.promise.course import Course
from solvi_engine.review.labels import standing_labels
from solvi_engine.review.team_records import renames_of
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.calibrating import Definition
from solvi_engine.systems.corrections import corrected
from solvi_engine.systems.system import Storage
from solvi_engine.systems.terms import promise_in_labels
from solvi_engine.tasks.examples import Example, Examples
from solvi_engine.tasks.kinds import task_of
from solvi_engine.tasks.task import Task
from solvi_engine.training.stored_examples import load_examples


class Material(NamedTuple):
    """All of it is under today's names of the labels."""

    definition: Definition
    task: Task[Any]
    examples: Examples  # those from the file, then the reviewed ones in the order of their decisions
    places: dict[int, int]  # of each labelled decision among them
    stored: int | None  # the examples up to this number are in the live version's records as they are here


def material_of(storage: Storage, live: BuiltSystem, definition: Definition, course: Course) -> Material:
    """Cases that came in while an input was broken are left out."""
    assert live.spec.parts
    stored = load_examples(storage.ledger, live.spec.parts.examples)
    began = seq_of(storage.versions.of(live.name)[0].id)  # A label from before it is a labelling job's.
    rows, known = [row for row in stored if seq_of(row.origin or "") < began], {row.origin: row for row in stored}
    from_file, required, places = len(rows), live.required, {}
    number = last = max([*(row.number for row in stored), int(live.model.use.numbers.max())])
    with storage.ledger.database.read() as connection:
        renames = renames_of(connection, live.name, live.questions[0].name)
        labels: dict[int, dict[str, Option]] = {}
        origins: dict[int, str] = {}
        for seq, question, origin, answer in standing_labels(connection, system=live.name):
            labels.setdefault(seq, {})[question], origins[seq] = answer, origin
        for seq, given in sorted(labels.items()):
            if course.is_void(seq) or any(question.name not in given for question in live.questions):
                continue
            if (row := known.get(origins[seq])) is None or len(given) > 1:  # one origin does not stand for several
                case = fetch_seq(connection, seq).read(DecisionBody).input
                label = live.model.task.reviewed_label(case, given)
                if label is None or not all(name in case for name in required):
                    continue
                if row is None or row.label != label:
                    values = tuple(unpack(case.get(column.name)) for column in live.columns)
                    row = Example(number := number + 1, values, label, origins[seq])
            places[seq] = len(rows)
            rows.append(row)
    note = f"Relearned from {counted(from_file, 'earlier example')} and {counted(len(places), 'labelled decision')}."
    examples = Examples(live.columns, rows, [note])
    examples = corrected(storage.ledger, live.name, live.questions, examples, new_labels=True)
    questions, settings = live.model.task.relabelled(examples, renames), live.spec.settings
    settings = msgspec.structs.replace(settings, promise=promise_in_labels(questions[0], settings.promise, renames))
    settings = msgspec.structs.replace(settings, renames=renames) if settings.scores else settings
    task = task_of(questions, settings, examples)
    conditions = [
        msgspec.structs.replace(each, then=renames.get(str(each.then), each.then)) if each.then else each
        for each in live.conditions
    ]
    same = number > last and all(
        a.label == b.label for a, b in zip(rows, examples.rows, strict=True) if a.number <= last
    )
    return Material(replace(definition, conditions=conditions), task, examples, places, last if same else None)
