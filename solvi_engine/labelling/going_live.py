"""Builds a system for new cases from a finished job. It uses people's labels alone.

Most of those were picked for being hard, so they cannot set a threshold. The certificate's sample can: it is a random
share of the rows that were frozen, and the same share of the other rows makes it one of the whole file. Where that
is most of the labels, the model learns from a random part of it, and the rest is still a random sample.
"""

import random
from dataclasses import replace

import msgspec
import pandas as pd

from solvi_engine.core.questions import Answer, Question
from solvi_engine.errors import Conflict, InputError
from solvi_engine.labelling.advancing import cases_of
from solvi_engine.labelling.records import JobChangeBody
from solvi_engine.labelling.state import JobState
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.versions import LiveBody, live_of
from solvi_engine.progress import Progress
from solvi_engine.review.queue import other_queues
from solvi_engine.review.team_records import definitions_of, policy_of
from solvi_engine.systems.calibrating import Definition
from solvi_engine.systems.fitting import fit_system
from solvi_engine.systems.storing import store_version
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.kinds import read_task
from solvi_engine.tasks.promises import promise_of
from solvi_engine.tasks.settings import Settings
from solvi_engine.training.fitting import CalibrationSample

LEAST_ALLOWED = 6.7  # mistakes that the promise allows among the calibration rows; then it is proved with three of them
NEARLY_PROVED = (
    "The promise is close to proved, and not strictly: some labels that set it also had a part in choosing the rows to "
    "learn from. Spot checks hold it from here, and relearning gives a proved one."
)


def go_live(
    storage: Storage, state: JobState, name: str, keep_learning: bool, by: str | None, progress: Progress
) -> None:
    job, ledger, scores = state.job, storage.ledger, state.job.columns.scores
    ledger.query(_require_free, name)
    if len(set(state.labels.values())) < 2:
        raise InputError("People gave every row the same label, and a system needs at least two different answers.")
    drawn = _random_rows(state) if state.machine else None
    rows = sorted(drawn if scores and drawn is not None else state.labels)
    cases = cases_of(ledger, state)
    frame = pd.DataFrame([cases[row] | {job.question: state.labels[row]} for row in rows], dtype=object)
    theirs = scores.columns if scores else ()
    settings = Settings(
        replace(promise_of(job.level, delta=job.delta), kind=job.promise),
        job.seed,
        exclude=tuple(name for name in job.columns.exclude if name not in theirs),
        kinds={column.name: column.kind for column in job.columns.all if column.name not in theirs},
        keep_learning=keep_learning,
        scores=scores,
        encoder=job.encoder,
        renames=state.naming.renames if scores else {},
    )
    task, examples = read_task(
        Question(job.question, job.text, Answer.choice(state.naming.answers)), frame, settings, None, False
    )
    examples.rows = [each._replace(origin=state.items[rows[each.number - 1]].review) for each in examples.rows]
    sample = None
    if drawn is not None and not scores:
        record = ledger.query(fetch_seq, state.certificate_seq or 0).id
        kept = _to_calibrate(drawn, len(rows), job.level, job.seed)
        sample = CalibrationSample(record, [at for at, row in enumerate(rows) if row in kept])
        examples.notes.append(NEARLY_PROVED)
    system = fit_system(
        Definition(name, None, (), (), None, storage, storage.knowledge), task, examples, progress, sample
    )

    def start(connection: Connection, version: str) -> None:
        _require_free(connection, name)
        storage.versions.make_live(connection, LiveBody(name, version, by, "built from a labelled file"))
        ledger.append(connection, [JobChangeBody(job.queue, state.seq, by, version=version)])
        policy, meanings = policy_of(connection, job.queue), definitions_of(connection, job.queue, job.question)
        if policy.guidelines or meanings:
            policy = msgspec.structs.replace(policy, system=name, by=by or "", definitions={job.question: meanings})
            ledger.append(connection, [policy])

    progress("Storing", 0.97)
    store_version(system, state.stamp[1], start)
    progress("Done", 1.0)


def _require_free(connection: Connection, name: str) -> None:
    if live_of(connection, name) or name in other_queues(connection):
        raise Conflict(f"The name “{name}” is taken. Give the new system another one.")


def _to_calibrate(drawn: set[int], labels: int, level: float, seed: int) -> set[int]:
    """Half of all the labels, as in a small build, or more for a strict promise. No label is looked at."""
    size = min(len(drawn), max(labels // 2, round(LEAST_ALLOWED / level)))
    return set(random.Random(f"calibration {seed}").sample(sorted(drawn), size))


def _random_rows(state: JobState) -> set[int]:
    assert state.draft
    others = sorted(state.labels.keys() - state.draft.order)
    share = len(state.draft.sample) / len(state.draft.order)
    return {
        *(state.sample & state.labels.keys()),
        *random.Random(state.job.seed).sample(others, round(share * len(others))),
    }
