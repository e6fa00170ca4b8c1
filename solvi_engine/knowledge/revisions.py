"""A decision's revisions in words: for its record, and for whoever reviews it."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from solvi_engine.core.decision import CAUSES, By, Read, Verdict, to_person
from solvi_engine.core.questions import Option
from solvi_engine.core.wording import shown
from solvi_engine.knowledge.records import FactBody, ImportBody, ReasonBody, RetractionBody
from solvi_engine.knowledge.retractions import corrections_of
from solvi_engine.knowledge.standing import grounds_of, read_of, said, same, value_text
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.versions import standing_of
from solvi_engine.review.item_kinds import DecisionItems, OpenedItem
from solvi_engine.review.records import ReviewBody, Revised
from solvi_engine.review.revisions import FactChange, How, Revision, revisions_of
from solvi_engine.review.team_records import Renames, renames_of
from solvi_engine.review.view import opinion_before, queue_row


def revised_reads(connection: Connection, body: DecisionBody, revised: Revised | None) -> tuple[Read, ...]:
    """What a decision counts as having read after this revision, or without one, what it did read."""
    if revised is None:
        return body.reads
    reads = []
    for read, items in zip(body.reads, revised.items, strict=True):
        if items != read.items:
            key = (read.subject, read.relation)
            grounds = [ground for ground in grounds_of(connection, key) if ground.seq in items]
            read = msgspec.structs.replace(read_of(key, grounds), items=items)  # an erased item leaves no value
        reads.append(read)
    return tuple(reads)


def look_alike(these: Sequence[Read], those: Sequence[Read]) -> bool:
    """Whether the same values were found, whichever items they rest on."""
    return all(
        one.disputed == other.disputed and same(value_text(one.value), value_text(other.value))
        for one, other in zip(these, those, strict=True)
    )


def revisions_in_words(connection: Connection, record: Record) -> list[Revision]:
    """The changes to the values that a decision read, oldest first."""
    if not (stored := revisions_of(connection, record.seq)):
        return []
    body = record.read(DecisionBody)
    system, before, said_before = standing_of(connection, body.version)[0], body.reads, stored[0].revised.answers
    revisions: list[Revision] = []
    for one in stored:
        after = revised_reads(connection, body, one.revised)
        # A fact that it would have looked up besides can change the answer too.
        if one.revised.visible or (revisions and one.revised.answers not in ({}, said_before)):
            facts = tuple(
                FactChange(old.subject, old.relation, _found(old), _found(new))
                for old, new in zip(before, after, strict=True)
                if not look_alike([old], [new])
            )
            answers = {
                question: _verdict(*now, renames_of(connection, system, question))
                for question, now in one.revised.answers.items()
            }
            cause = fetch_seq(connection, one.cause)
            told = (how_of(connection, cause), *who_and_why(connection, one.reason or one.cause))
            revisions.append(Revision(cause.id, cause.time, *told, facts, answers or None))
        before, said_before = after, one.revised.answers
    return revisions


class RevisedDecisions(DecisionItems):
    """Puts a decision to its reviewer with the facts as they are known today."""

    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        opened = super().open(connection, record, question)
        if not (revisions := revisions_in_words(connection, record)):
            return opened
        body, last = record.read(DecisionBody), revisions_of(connection, record.seq)[-1]
        trace, row = opened.trace, queue_row(connection, (record.seq, question))
        assert row
        trace.reads = revised_reads(connection, body, last.revised)
        outdated, verdict = not look_alike(trace.reads, body.reads), trace.answers[question]
        if outdated:
            trace.facts = {}  # they were worked out from the old values
        if row.cause == "changed" and not row.reopen:
            if earlier := opinion_before(connection, (record.seq, question), last.requeue):
                then = f"{earlier.reviewer} answered {shown(msgspec.json.decode(earlier.answer))}"
            elif (answer := body.answers[question].answer) is not None:
                then = f"The answer was {shown(answer)}"
            else:
                then = "It went to a person"
            unknown = "" if last.revised.answers else " The system could not be run again."
            verdict.restate(f"{then}, and what it had looked up has changed since.{unknown}")
        elif outdated and not row.reopen and body.answers[question].by == "human":
            verdict.reason = f"Before the change: {verdict.reason}"
        blind = row.drawn and row.cause != "changed" and body.answers[question].by != "human"
        for place, one in enumerate(revisions):
            now = None if blind or not one.answers else one.answers.get(question)
            revisions[place] = replace(one, answers={question: now} if now else None)
        return opened._replace(revisions=tuple(revisions))


def _found(read: Read) -> str:
    if read.disputed or not read.items:
        return "disputed" if read.disputed else "not known"
    return "erased" if read.value is None else said(value_text(read.value))


def _verdict(by: By, answer: Option | None, cause: str | None, renames: Renames) -> Verdict:
    if cause:
        return to_person(cause, f"The system would now ask a person: {CAUSES.get(cause, cause).lower()}.")
    if answer is None:
        return Verdict(by, "The system would now answer with a quote from the case.")
    answer = renames.get(str(answer), answer)
    return Verdict(by, f"The system would now answer {shown(answer)}.", answer)


def how_of(connection: Connection, cause: Record) -> How:
    if cause.kind == ImportBody.kind and cause.read(ImportBody).corrects:
        return "correction"
    if cause.kind != RetractionBody.kind:
        settles = cause.kind == FactBody.kind and cause.body and cause.read(FactBody).review
        return "settlement" if settles else "update"
    if cause.read(RetractionBody).undoes:
        return "undo"
    return "correction" if corrections_of(connection, cause.seq) else "retraction"


def who_and_why(connection: Connection, seq: int) -> tuple[str | None, str | None]:
    record = fetch_seq(connection, seq)
    match record.body and record.kind:
        case ReasonBody.kind:
            reason = record.read(ReasonBody)
            return reason.by, reason.why
        case ReviewBody.kind:
            review = record.read(ReviewBody)
            return review.reviewer, review.note
        case FactBody.kind:
            return record.read(FactBody).by, None
    return None, None
