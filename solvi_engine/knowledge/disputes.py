"""A disputed fact as an item of the review queue. The reviewer's answer supersedes the claims."""

from solvi_engine.core.decision import DecisionTrace, to_person
from solvi_engine.core.questions import Answer, Question
from solvi_engine.knowledge.index import DISPUTE, DISPUTES
from solvi_engine.knowledge.records import FactBody, RetractionBody, runs_of
from solvi_engine.knowledge.standing import Ground, grounds_of, said, same, standing
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.review.item_kinds import OpenedItem
from solvi_engine.review.records import ReviewBody


class Disputes:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        fact, claims = self._claims(connection, record)
        case = {"subject": fact.subject, "relation": fact.relation}
        for grounds in claims.values():
            case |= {f"{ground.teller} says": said(ground.value) for ground in grounds}
        verdict = to_person(DISPUTE, "Until this is settled, every decision that reads it goes to a person.")
        asked = Question(DISPUTE, f"What is the {fact.relation} of {fact.subject}?", Answer("choice", tuple(claims)))
        return OpenedItem(DISPUTES, None, asked, DecisionTrace(case, {}, {}, {}, {DISPUTE: verdict}))

    def answered(self, connection: Connection, record: Record, review_id: str, review: ReviewBody) -> None:
        fact, claims = self._claims(connection, record)
        chosen = claims.get(str(review.answer))
        value = fetch_seq(connection, chosen[0].seq).read(FactBody).value if chosen else review.answer
        claim = (fact.subject, fact.relation, value)
        settled = FactBody(*claim, "person", review.reviewer, supersede=True, review=review_id)
        self._ledger.append(connection, [settled])

    def undone(self, connection: Connection, record: Record, review_id: str) -> None:
        settled = [fact.seq for fact in followups_of(connection, seq_of(review_id), FactBody.kind)]
        self._ledger.append(connection, [RetractionBody(runs_of(settled))])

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
