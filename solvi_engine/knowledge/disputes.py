"""A disputed fact as an item of the review queue. The reviewer's answer supersedes the claims."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

from solvi_engine.core.decision import DecisionTrace, to_person
from solvi_engine.core.inputs import value_like
from solvi_engine.core.questions import Answer, Question
from solvi_engine.errors import InputError
from solvi_engine.knowledge.index import DISPUTE, DISPUTES
from solvi_engine.knowledge.records import FactBody, ReasonBody, RetractionBody, runs_of
from solvi_engine.knowledge.retractions import flips_of
from solvi_engine.knowledge.standing import Ground, grounds_of, said, same, standing
from solvi_engine.knowledge.telling import checked_fact
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.values import unpack
from solvi_engine.review.item_kinds import OpenedItem
from solvi_engine.review.records import ReviewBody

_WHY = (
    "Until this is settled, every decision that reads it goes to a person. Your answer updates those cases, and sends "
    "back the decisions that another value had changed."
)
# Updates the decisions, from the items that changed, the record that changed them, and the one with the reason.
Follow = Callable[[Connection, Collection[int], int, int], None]


class Disputes:
    def __init__(self, ledger: Ledger, follow: Follow) -> None:
        self._ledger, self._follow = ledger, follow

    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        fact, claims = self._claims(connection, record)
        case = {"subject": fact.subject, "relation": fact.relation}
        for grounds in claims.values():
            case |= {f"{ground.teller} says": said(ground.value) for ground in grounds}
        verdict = to_person(DISPUTE, _WHY)
        asked = Question(DISPUTE, f"What is the {fact.relation} of {fact.subject}?", Answer("choice", tuple(claims)))
        return OpenedItem(DISPUTES, None, asked, DecisionTrace(case, {}, {}, {}, {DISPUTE: verdict}))

    def answered(self, connection: Connection, record: Record, review_id: str, review: ReviewBody) -> None:
        fact, claims = self._claims(connection, record)
        values = {label: fetch_seq(connection, own[0].seq).read(FactBody).value for label, own in claims.items()}
        if (value := values.get(str(review.answer))) is None:
            typed = _read_like(list(map(unpack, values.values())), str(review.answer))
            value = checked_fact((fact.subject, fact.relation, typed))[2]
        settled = FactBody(fact.subject, fact.relation, value, "person", review.reviewer, supersede=True)
        # As with a correction, the claims that lose were wrong from the start.
        settled.review, settled.place = review_id, min(ground.place for own in claims.values() for ground in own)
        seq = seq_of(self._ledger.append(connection, [settled])[0])
        self._follow(connection, [seq], seq, seq_of(review_id))

    def undone(self, connection: Connection, record: Record, review_id: str) -> None:
        settled = [fact.seq for fact in followups_of(connection, seq_of(review_id), FactBody.kind)]
        reviewer = fetch_seq(connection, seq_of(review_id)).read(ReviewBody).reviewer
        (id,) = self._ledger.append(connection, [RetractionBody(runs_of(settled))])
        (reason,) = self._ledger.append(connection, [ReasonBody(id, reviewer, "The settlement was taken back.")])
        self._follow(connection, flips_of(connection, seq_of(id))[0], seq_of(id), seq_of(reason))

    def _claims(self, connection: Connection, record: Record) -> tuple[FactBody, dict[str, list[Ground]]]:
        """The values as they stood when this record raised the dispute, each under a label of its own."""
        fact = record.read(FactBody)
        grounds = grounds_of(connection, (fact.subject, fact.relation))
        claims: dict[str, list[Ground]] = {}
        for ground in standing(ground for ground in grounds if ground.seq <= record.seq):
            label = next((label for label, agreeing in claims.items() if same(agreeing[0].value, ground.value)), None)
            if label is None:
                label = said(ground.value)[:150].strip() or "(empty)"
                if label.casefold() in map(str.casefold, claims):
                    label += f" (as {ground.teller} says)"
            claims.setdefault(label, []).append(ground)
        return fact, claims


def _read_like(claimed: Sequence[Any], typed: str) -> Any:
    """A typed settlement as the claims' kind of value. Where their kinds differ, text comes last."""
    *others, last = sorted(claimed, key=lambda value: isinstance(value, str))
    for value in others:
        with suppress(InputError):
            return value_like(value, typed)
    return value_like(last, typed)
