"""Decides the waiting cases again under the live version, where that answers some which an earlier one handed over."""

from typing import NamedTuple

from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.progress import Progress, part_of
from solvi_engine.review.queue import untouched_hand_overs
from solvi_engine.systems.intake import Intake
from solvi_engine.systems.recording import improves
from solvi_engine.systems.registry import Registry

_AT_ONCE = 5_000  # cases in one transaction, so that other writers wait for a fraction of a second


class Redecided(NamedTuple):
    waiting: int  # cases that an earlier version handed over, and that nobody has worked on
    answered: int  # those of them that the live version answers, or would


def redecide(registry: Registry, name: str, preview: bool, progress: Progress) -> Redecided:
    """A case that would only be handed over again keeps its decision, and so its place in the queue."""
    ledger, live = registry.storage.ledger, registry.storage.versions.active(name)
    system, seqs = registry.system(name, None), ledger.query(untouched_hand_overs, name, live.id)
    answered = 0
    for start in range(0, len(seqs), _AT_ONCE):
        some, step = (
            seqs[start : start + _AT_ONCE],
            part_of(progress, start / len(seqs), min(1, (start + _AT_ONCE) / len(seqs))),
        )
        with ledger.database.read() as connection:
            records = [record for seq in some if (record := fetch_seq(connection, seq)).body is not None]
        bodies = [record.read(DecisionBody) for record in records]
        olds = [body.trace() for body in bodies]
        if preview:
            answered += sum(map(improves, olds, system.try_on(olds)))
        elif olds:
            typed = {place: body.typed for place, body in enumerate(bodies) if body.typed}
            ranks = {place: body.rank for place, body in enumerate(bodies) if body.rank is not None}
            backlog = {place: record.seq for place, record in enumerate(records)}
            intake = Intake([old.input for old in olds], "", typed, ranks, backlog=backlog)
            answered += len(system.take_in(intake, step))
    return Redecided(len(seqs), answered)
