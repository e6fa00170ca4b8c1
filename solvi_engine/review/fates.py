"""What people made of the answers that a system gave or handed over."""

from typing import Literal, NamedTuple

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import WITHDRAWN, is_decision
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.review.records import ReviewBody
from solvi_engine.review.view import SECOND, Key, opinion_before, opinions_on


class Queued(NamedTuple):
    cause: str
    closed: int
    answer: str | None  # of the review that stands, in JSON
    decision: bytes | None  # its record's body, if it was drawn


class Reported(NamedTuple):
    """An outcome."""

    id: str
    answer: str  # in JSON
    counts: int  # it is from a random or a complete sample


class Reviewing(NamedTuple):
    reviewers: int
    answers: int  # second opinions included
    in_bulk: int
    compared: int  # cases that two people answered, each unaware of the other's answer
    agreed: int


def why_void(connection: Connection, review: Record) -> Literal["taken back", "sent back"] | None:
    """Why a review of a decision no longer counts: its author undid it, or the case was put to people again."""
    body = review.read(ReviewBody)
    key = (seq_of(body.decision), body.question)
    if not is_decision(connection, key[0]) or review.id in (each.id for each in opinions_on(connection, key)):
        return None
    own = opinion_before(connection, key, review.seq + 1)
    return "sent back" if own and own.id == review.id else "taken back"


def queued_between(connection: Connection, system: str, first: int, last: int) -> dict[Key, Queued]:
    sql = (
        "SELECT q.seq, q.question, q.cause, q.closed, q.answer, CAST(r.body AS BLOB) FROM queue q "
        "LEFT JOIN records r ON r.seq = CASE WHEN q.drawn = 1 THEN q.seq END "
        "WHERE q.seq BETWEEN ? AND ? AND q.system = ?"
    )
    return {row[:2]: Queued._make(row[2:]) for row in connection.execute(sql, (first, last, system)).fetchall()}


def reported_between(connection: Connection, first: int, last: int) -> dict[Key, Reported]:
    sql = "SELECT seq, question, outcome, answer, counts FROM outcomes WHERE seq BETWEEN ? AND ?"
    return {row[:2]: Reported._make(row[2:]) for row in connection.execute(sql, (first, last)).fetchall()}


def reviewing_of(connection: Connection, system: str, first: int, last: int, start: str, end: str) -> Reviewing:
    """Of the decisions in these records that were made from the time `start` until `end`, whenever it was done."""
    sql = (
        "SELECT count(DISTINCT o.reviewer), count(*), count(CASE WHEN o.bulk = 1 THEN 1 END), "
        f"count(CASE WHEN o.stage = {SECOND} THEN o.agreed END), "
        f"count(CASE WHEN o.stage = {SECOND} AND o.agreed = 1 THEN 1 END) FROM opinions o "
        "CROSS JOIN answers a ON a.seq = o.seq AND a.question = o.question CROSS JOIN records r ON r.seq = o.seq "
        "WHERE o.seq BETWEEN ? AND ? AND o.system = ? AND a.route != ? AND r.time >= ? AND r.time < ?"
    )
    return Reviewing._make(connection.execute(sql, (first, last, system, WITHDRAWN, start, end)).fetchone())
