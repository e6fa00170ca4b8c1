"""What an earlier change to knowledge did to the decisions, read back from the ledger."""

from collections.abc import Iterator
from itertools import count

from solvi_engine.core.wording import shown
from solvi_engine.knowledge.effects import Affected, Answered, Retraction
from solvi_engine.knowledge.revisions import revisions_in_words
from solvi_engine.ledger.cases import closing_of
from solvi_engine.ledger.chain import fetch_seq, find_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.ledger.versions import standing_of
from solvi_engine.review.records import RequeueBody, ReviewBody


def past_effects(connection: Connection, cause: Record, last: int) -> Retraction:
    """`cause` is the record that made the change, and `last` the number of the last fact that came with it."""
    effects, requeues = Retraction(cause.id), list(requeues_of(connection, cause.seq, last))
    effects.label_ids = [fetch_seq(connection, row[2]).id for requeue in requeues for row in requeue.labels]
    effects.labels = len(effects.label_ids)
    restored = (row[0] for requeue in requeues for row in requeue.restored or ())
    effects.restored_answers = sum(not closing_of(connection, seq) for seq in restored)
    sent_back = {row[:2] for requeue in requeues for row in requeue.changed}
    answered: dict[int, dict[str, Answered]] = {}
    for seq, question, place in (row for requeue in requeues for row in requeue.answered):
        if (record := fetch_seq(connection, place)).body:
            review = record.read(ReviewBody)
            answered.setdefault(seq, {})[question] = Answered(record.id, review.reviewer, review.answer)
    for revised in (one for requeue in requeues for one in requeue.revised):
        if not (record := fetch_seq(connection, revised.decision)).body:
            continue
        body, people = record.read(DecisionBody), answered.get(record.seq, {})
        revision = next((one for one in revisions_in_words(connection, record) if one.id == cause.id), None)
        after = revision.answers if revision else body.answers
        words = (
            [f"It read {c.subject}: {c.relation} as {c.before}; now {c.after}." for c in revision.facts]
            if revision
            else []
        )
        words += [f"{one.reviewer} answered {shown(one.answer)} on that." for one in people.values()]
        differing = (q for q, old in body.answers.items() if q in people or not after or after[q].answer != old.answer)
        changed = [question for question in differing if (record.seq, question) in sent_back]
        known = (record.id, standing_of(connection, body.version)[0], unpack_fields(body.input), body.answers)
        why = " ".join(words) or "What it read now rests on another item."
        effects.add(Affected(*known, after, None, why, changed, people, revised.waiting))
    return effects


def requeues_of(connection: Connection, cause: int, last: int) -> Iterator[RequeueBody]:
    """They follow the change at once, or after its reason."""
    for seq in count(last + 1):
        record = find_seq(connection, seq)
        if record and record.kind == RequeueBody.kind and (body := record.read(RequeueBody)).retraction == cause:
            yield body
        elif seq > last + 1:
            return
