"""What a past retraction or import did, for its record's page."""

from dataclasses import dataclass, field
from typing import NamedTuple

from solvi_engine.core.questions import Option
from solvi_engine.knowledge.past_effects import requeues_of
from solvi_engine.knowledge.records import ImportBody, ReasonBody
from solvi_engine.knowledge.retractions import corrections_of
from solvi_engine.ledger.chain import fetch_seq, find_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.views import column


class SentBack(NamedTuple):
    decision: int
    question: str
    answer: Option | None  # what the system would have said instead
    lost: int | None  # the person's review or outcome that no longer counted


@dataclass
class QueueEffects:
    """What a change to knowledge did to stored decisions, by their records' numbers."""

    sent_back: list[SentBack] = field(default_factory=list)
    restored: list[int] = field(default_factory=list)  # as they were before an earlier change
    others: list[int] = field(default_factory=list)  # They read a changed value, and were not sent back.


@dataclass
class RetractionStory:
    reason: ReasonBody | None  # None where it was erased
    undoes: int | None
    undone: int | None
    taken: list[int]  # the items that fell, with those that derived from them
    brought_back: list[int]
    instead: list[int]  # the correction, or the import that put new values in their place


def retraction_story(connection: Connection, seq: int) -> RetractionStory:
    sql = "SELECT reason, undoes, undone FROM retractions WHERE seq = ?"
    reason, undoes, undone = connection.execute(sql, (seq,)).fetchone() or (None, None, None)
    sql = "SELECT fact FROM flips WHERE retraction = ? AND live = ? ORDER BY fact"
    instead = corrections_of(connection, seq)
    after = find_seq(connection, (reason or seq + 1) + 1)  # An import that corrects values follows their reason.
    if after and after.kind == ImportBody.kind and after.body and after.read(ImportBody).corrects == seq:
        instead.append(after.seq)
    said = fetch_seq(connection, reason).read(ReasonBody) if reason else None
    return RetractionStory(
        said, undoes, undone, column(connection, sql, seq, 0), column(connection, sql, seq, 1), instead
    )


def effects_of(connection: Connection, cause: Record) -> QueueEffects:
    """`cause` is a retraction or an import."""
    told = cause.read(ImportBody).count if cause.kind == ImportBody.kind else len(corrections_of(connection, cause.seq))
    bodies = list(requeues_of(connection, cause.seq, cause.seq + told))
    lost = {(seq, question): label for body in bodies for seq, question, label in (*body.labels, *body.answered)}
    answers = {(seq, question): answer for body in bodies for seq, question, _, answer in body.changed}
    sent_back = [SentBack(*item, answers.get(item), lost.get(item)) for item in sorted(answers.keys() | lost.keys())]
    restored = {seq for body in bodies for seq, _, _ in body.restored or ()}
    read = {one.decision for body in bodies for one in body.revised if one.visible}
    return QueueEffects(sent_back, sorted(restored), sorted(read - restored - {one.decision for one in sent_back}))
