"""How the items of a queue that belongs to no system stand, for whoever keeps that queue stocked."""

import time
from typing import NamedTuple

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.views import column
from solvi_engine.review.queue import IN_FORCE
from solvi_engine.review.view import ARCHIVED, FIRST, NO_DECISION

_ITS = f"FROM queue WHERE system = ? AND {NO_DECISION}"


class ItemState(NamedTuple):
    review: str | None  # the id of the review that stands; None while it waits
    answer: Option | None
    reviewer: str | None
    fresh: bool  # it waits for its first opinion
    held: bool
    skipped: bool  # by anyone

    @property
    def is_free(self) -> bool:
        """Whether the next reviewer could have it."""
        return self.fresh and not (self.held or self.skipped)


def items_in(connection: Connection, queue: str) -> dict[int, ItemState]:
    held = set(column(connection, f"SELECT seq FROM claims WHERE {IN_FORCE}", time.time()))
    skipped = set(column(connection, "SELECT seq FROM skips"))
    rows = connection.execute(f"SELECT seq, review, answer, reviewer, stage {_ITS}", (queue,))
    return {
        seq: ItemState(review, msgspec.json.decode(answer), reviewer, False, False, False)
        if review
        else ItemState(None, None, None, stage == FIRST, seq in held, seq in skipped)
        for seq, review, answer, reviewer, stage in rows
    }


def put_away(connection: Connection, queue: str, archived: bool) -> None:
    """For handlers: its items stop waiting, or wait again as they were."""
    connection.execute(f"UPDATE queue SET closed = ? WHERE system = ? AND {NO_DECISION}", (ARCHIVED * archived, queue))


def answers_in(connection: Connection, queue: str) -> list[Option]:
    """The answers that stand, each once."""
    sql = f"SELECT DISTINCT answer {_ITS} AND answer IS NOT NULL ORDER BY 1"
    return [msgspec.json.decode(answer) for answer in column(connection, sql, queue)]
