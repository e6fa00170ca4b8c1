"""Relearning on request: a version whose threshold is proved on a random sample of today's cases.

Escalations alone cannot calibrate, because they are not a random sample. So the sample is drawn first, from all recent
decisions, and reviewers are asked for the labels that it lacks.
"""

import random
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from solvi_engine.errors import BuildError
from solvi_engine.ledger.cases import closed_by, closings
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import backlog_batches, latest_answers, start_of_batch
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import built_from, require_standing
from solvi_engine.progress import Progress
from solvi_engine.review.labels import labelled_or_waiting
from solvi_engine.review.records import SampleBody
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.fitting import fit_system
from solvi_engine.systems.registry import Registry
from solvi_engine.systems.reviewed import material_of
from solvi_engine.systems.status import is_learned, live_since, relearning_state, status_of, unlabelled, watch_of
from solvi_engine.systems.storing import ErasedMeanwhile, store_version
from solvi_engine.systems.system import Storage
from solvi_engine.training.fitting import CalibrationSample

LEAST_RECENT, MOST_RECENT = 150, 2_000  # decisions that stand for today's inputs: fewer cannot prove a promise
LEAST_DRAWN, MOST_DRAWN = 100, 800  # half of them calibrate; the reviewed ones among the rest are learned from


class _Duplicate(Exception):
    """Someone relearned from the same sample meanwhile; theirs serves as well."""


@dataclass(frozen=True)
class Relearning:
    asked: int  # labels that the sample needed beyond the queue
    waiting: int  # cases of the sample that still wait for a person
    version: int | None = None  # the new version's number, once nothing waits
    system: BuiltSystem | None = None


def relearn(registry: Registry, name: str, by: str | None, progress: Progress) -> Relearning:
    """If something is erased during the fit, it starts again without that."""
    for _ in range(2):
        with suppress(ErasedMeanwhile):
            return _relearn(registry, name, by, progress)
    return _relearn(registry, name, by, progress)


def _relearn(registry: Registry, name: str, by: str | None, progress: Progress) -> Relearning:
    erasure = registry.storage.latest_erasure()
    storage, live = registry.storage, registry.built(name, registry.storage.versions.active(name).number)
    sample_id, candidate = relearning_state(storage, name)
    if (
        candidate and not is_learned(storage, candidate) and not storage.records.latest(name, 1, seq_of(candidate.id))
    ):  # nothing new has come in since
        return Relearning(0, 0, candidate.number, registry.built(name, candidate.number))
    sample_id = sample_id or _draw(storage, live, by)
    sample = storage.records.get(sample_id).read(SampleBody)
    if waiting := unlabelled(storage, sample):
        return Relearning(len(sample.wanted), len(waiting))

    progress("Collecting the reviews", 0.0)
    course = storage.ledger.query(watch_of(storage, storage.versions.get(live.save()), live.spec).catch_up).state.course
    course = msgspec.structs.replace(course, broken=())  # whoever relearns from such inputs takes them to be right
    definition, task, examples, places, _ = material_of(storage, live, live.definition, course)
    drawn = CalibrationSample(sample_id, [places[seq] for seq in sample.drawn if seq in places])
    system = fit_system(definition, task, examples, progress, drawn)

    def only_one(connection: Connection, version: str) -> None:
        if built_from(connection, sample_id) != version:
            raise _Duplicate

    with suppress(_Duplicate):
        store_version(system, erasure, only_one, live.version)
    version = storage.versions.get(storage.ledger.query(built_from, sample_id) or "")
    progress("Done", 1.0)
    return Relearning(len(sample.wanted), 0, version.number, registry.built(name, version.number))


def _draw(storage: Storage, live: BuiltSystem, by: str | None) -> str:
    """Returns the id of the sample. If a colleague has drawn one meanwhile, that is shared."""
    name, question, since = live.name, live.questions[0].name, status_of(storage, live.name).since
    model_since = live_since(storage, name)
    with storage.ledger.database.write() as connection:
        require_standing(connection, live.save(), name)
        if theirs := relearning_state(storage, name)[0]:
            return theirs

        older = _from_older_backlog(connection, name, since or model_since)

        def decisions(first: int, most: int = -1) -> list[int]:
            closed = closings(connection, first).keys() | older
            return [seq for seq, _ in latest_answers(connection, name, most, first, question) if seq not in closed]

        recent = decisions(since or model_since, MOST_RECENT)
        if len(recent) < LEAST_RECENT:
            raise BuildError(
                f"Relearning needs {LEAST_RECENT} decisions that show today's inputs; there have been "
                f"{len(recent)} since {'the change' if since else 'this model went live'}. Let more come in: "
                "whatever it cannot answer goes to a person meanwhile."
            )
        size = len(recent)
        recent = decisions(start_of_batch(connection, recent[-1]))  # never a part of a batch
        draw = random.Random(f"{live.spec.settings.seed} {len(recent)}")
        drawn = draw.sample(recent, min(max(size // 2, LEAST_DRAWN), MOST_DRAWN))
        bodies = []
        for asked in live.questions:
            covered = labelled_or_waiting(connection, asked.name, recent[-1])
            bodies.append(
                SampleBody(name, live.save(), asked.name, tuple(drawn), tuple(sorted(set(drawn) - covered)), by)
            )
        return storage.ledger.append(connection, bodies)[-1]


def _from_older_backlog(connection: Connection, name: str, first: int) -> set[int]:
    """The decisions of cases that arrived before record `first`. Only easier ones are decided again: no fair sample."""
    older: set[int] = set()
    for _, seqs in backlog_batches(connection, name, first - 2):  # a batch's record is right before its decisions
        older |= {new for old, new in closed_by(connection, seqs[0], seqs[-1]).items() if old < first or old in older}
    return older
