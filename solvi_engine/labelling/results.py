"""What a job has to show: how far it is, the labelled file, and its certificate."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from solvi_engine.audit.downloads import beside
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import counted
from solvi_engine.labelling.advancing import is_finished
from solvi_engine.labelling.certificate import promise_in_words
from solvi_engine.labelling.planning import wanted_by_draft
from solvi_engine.labelling.state import JobState, first_passes, rows_of_job, said_by_llm
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.ledger.versions import standing_of
from solvi_engine.tables.as_typed import as_typed

Stage = Literal["learning", "sampling", "finishing", "done", "archived"]
_MEANINGS = {
    "answer": "The label. Empty where no person has given one and the machine's is not certified.",
    "answered_by": "human: a person. s1: the model that learned from them, or your own. s2: the LLM of the first pass.",
    "reviewer": "Who gave the label, if a person did.",
    "first_pass": "What the LLM said. It is a model's label, whatever the answer is.",
}


@dataclass(frozen=True)
class JobStatus:
    name: str
    queue: str  # the name of its cases' queue
    promise: str  # in words
    stage: Stage
    done: bool
    archived: bool
    rows: int
    by_people: int
    by_machine: int  # certified
    waiting: int  # in the queue
    skipped: int  # of those
    to_come: int | None  # an estimate of the labels that people have yet to give; None before there is one
    attempts: int  # samples that were drawn
    answers: dict[Option, int]  # each with the number of people's labels
    first_pass: int  # rows with an LLM's label
    system: str | None  # the one that went live from it
    words: str


def status_of_job(connection: Connection, state: JobState) -> JobStatus:
    job, done, waiting = state.job, state.done and is_finished(connection, state), len(state.waiting)
    skipped, counts = sum(item.skipped for item in state.waiting.values()), Counter(state.labels.values())
    expected = state.round.expected if state.round else None
    stage: Stage = "learning"
    to_come = (
        None if expected is None else min(max(expected - len(state.labels), waiting), state.size - len(state.labels))
    )
    if done:
        stage, to_come = "done", 0
    elif state.archived:
        stage = "archived"
    elif not state.sample.isdisjoint(state.waiting):
        stage = "sampling"
    elif not state.unasked or (state.draft and (to_come is None or to_come >= waiting + len(wanted_by_draft(state)))):
        stage = "finishing"
    if stage == "finishing":
        needed = (
            [row for row in state.waiting if row not in state.machine]
            if state.as_certified() is None
            else state.waiting
        )
        to_come = len(needed) + (len(wanted_by_draft(state)) if state.draft else 0)
    has_model = expected is not None or job.columns.scores
    first = "the cases that the machine is least sure of" if has_model else "typical cases, for a model to learn from"
    words = {
        "learning": f"People label {first}.",
        "sampling": "The machine's labels are frozen. People label a random sample of them blind.",
        "finishing": "People label the rows that are left to them.",
        "archived": "It is archived, so its cases do not wait.",
        "done": "Every row has its label.",
    }[stage]
    if not done and not state.archived:
        words += " An estimate comes after the first round." if to_come is None else f" About {to_come:,} more to go."
        words += f" {counted(skipped, 'skipped case')} still to answer." * bool(skipped)
    return JobStatus(
        name=job.system,
        queue=job.queue,
        promise=promise_in_words(job),
        stage=stage,
        done=done,
        archived=state.archived,
        rows=state.size,
        by_people=len(state.labels),
        by_machine=len(state.machine),
        waiting=waiting,
        skipped=skipped,
        to_come=to_come,
        attempts=state.draft.attempt if state.draft else 0,
        answers={answer: counts[answer] for answer in state.naming.answers},
        first_pass=len(said_by_llm(first_passes(connection, state.seq)).keys() - state.erased),
        system=standing_of(connection, state.version)[0] if state.version else None,
        words=words,
    )


def result_of(connection: Connection, state: JobState, typed: bool) -> pd.DataFrame:
    rows, said = rows_of_job(connection, state.seq, state.job.count), said_by_llm(first_passes(connection, state.seq))
    cases, columns = [unpack_fields(row.input) for row in rows.values()], {}
    for name in (column.name for column in state.job.columns.all):
        values = [case.get(name) for case in cases]
        columns[name] = as_typed(values, [row.typed.get(name) for row in rows.values()]) if typed else values
    theirs = {row: state.naming(answer) for row, (answer, _) in said.items()}
    routes = {row: "s2" if theirs.get(row) == label else "s1" for row, label in state.machine.items()}
    results: dict[str, Mapping[int, object]] = {
        "answer": state.machine | state.labels,
        "answered_by": routes | dict.fromkeys(state.labels, "human"),
        "reviewer": {row: item.reviewer for row, item in state.items.items()},
        **({"first_pass": theirs} if theirs else {}),
    }
    added = pd.DataFrame({name: [cells.get(row) for row in rows] for name, cells in results.items()}, dtype=object)
    given = pd.DataFrame(columns, dtype=object)
    table = beside(given if typed else given.infer_objects(), added, {name: name for name in results}, _MEANINGS)
    return table.set_axis(pd.Index(list(rows)))
