"""How items stood before a change to knowledge sent them back, so that they can stand so again."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.views import column, scalar
from solvi_engine.review.revisions import retractions_of_label, unlabelled_by
from solvi_engine.review.view import SET_ASIDE, Key


class EarlierState(NamedTuple):
    change: int  # the record that ended it
    cause: str | None  # why the item was in the queue, if it was
    answered: bool  # by at least one person
    review: str | None
    reviewer: str | None


def earlier_states(connection: Connection, key: Key) -> list[EarlierState]:
    """Those after which nobody has answered, oldest first."""
    sql = "SELECT retraction, earlier FROM set_aside WHERE seq = ? AND question = ? ORDER BY retraction"
    if not (rows := connection.execute(sql, key).fetchall()):
        return []
    last_answer = scalar(connection, "SELECT max(place) FROM opinions WHERE seq = ? AND question = ?", *key) or 0
    states = []
    for change, earlier in rows:
        row = dict(zip(SET_ASIDE, json.loads(earlier) or (), strict=False))
        if change > last_answer:
            answered = bool(row.get("review") or row.get("stage"))
            states.append(EarlierState(change, row.get("cause"), answered, row.get("review"), row.get("reviewer")))
    return states


def set_aside_by(connection: Connection, change: int) -> set[int]:
    """The decisions that this change sent back, or whose answer it keeps from standing again."""
    sent_back = column(connection, "SELECT DISTINCT seq FROM set_aside WHERE retraction = ?", change)
    return {*sent_back, *unlabelled_by(connection, change)}


def reviews_set_aside(connection: Connection, reviewer: str) -> Iterator[tuple[int, str, str]]:
    """A reviewer's answers that were sent back and may yet stand again: the decision, the question, the review's id."""
    for seq, question in connection.execute("SELECT DISTINCT seq, question FROM set_aside").fetchall():
        for state in earlier_states(connection, (seq, question)):
            own = state.review if state.reviewer == reviewer else None
            if own and not retractions_of_label(connection, seq, seq_of(own)):
                yield seq, question, own
