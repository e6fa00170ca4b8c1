"""Which items a bulk answer covers, and finding the last bulk answer again."""

import time
from dataclasses import replace
from typing import NamedTuple

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.ledger.database import Connection
from solvi_engine.review import queue
from solvi_engine.review.queue import Filter, open_to
from solvi_engine.review.view import DOUBTED, FIRST, NO_DECISION, Key


class BulkAnswer(NamedTuple):
    time: str
    answer: Option
    reviews: list[str]  # the ids of its answers that can still be taken back
    settled: int  # how many cannot, because a colleague has answered since or the case was sent back


def covered_by_bulk(connection: Connection, reviewer: str, filter: Filter) -> list[Key]:
    """The items of the filter that are free for this reviewer, and that need no look of their own."""
    sql = f"SELECT seq, question FROM claims WHERE reviewer != ? AND {queue.IN_FORCE}"
    held_by_others = {(seq, question) for seq, question in connection.execute(sql, (reviewer, time.time()))}
    reopened_too = filter.cause == "reopened"
    plain = f"q.stage = ? AND NOT {NO_DECISION} AND NOT {DOUBTED}{'' if reopened_too else ' AND q.reopen IS NULL'}"
    keys = queue.waiting(connection, replace(filter, drawn=False), open_to(reviewer, False), (plain, FIRST))
    return [(seq, question) for seq, question in keys if (seq, question) not in held_by_others]


def last_bulk(connection: Connection, reviewer: str, system: str) -> BulkAnswer | None:
    """The answers of one bulk answer share their time, since they are stored together."""
    own = "o.bulk = 1 AND o.system = ? AND o.reviewer = ?"
    sql = f"SELECT time, answer FROM opinions o WHERE {own} ORDER BY place DESC LIMIT 1"
    if not (last := connection.execute(sql, (system, reviewer)).fetchone()):
        return None
    rows = connection.execute(
        "SELECT o.id, (q.review = o.id OR (q.review IS NULL AND q.stage > 0)) AND NOT EXISTS "
        "(SELECT 1 FROM opinions l WHERE l.seq = o.seq AND l.question = o.question AND l.place > o.place) "
        "FROM opinions o CROSS JOIN queue q ON q.seq = o.seq AND q.question = o.question "
        f"WHERE {own} AND o.time = ? ORDER BY o.place",
        (system, reviewer, last[0]),
    ).fetchall()
    ids = [id for id, is_last in rows if is_last]
    return BulkAnswer(last[0], msgspec.json.decode(last[1]), ids, len(rows) - len(ids))
