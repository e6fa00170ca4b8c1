"""Reading the queue: what waits, why, and for whom."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.ledger.blocks import folded
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.search import leaves, matcher
from solvi_engine.ledger.views import column, scalar
from solvi_engine.review.view import FIRST, LEAD, NO_DECISION, SECOND, SPOKEN_FOR, WAITING, Key

PRIORITIES = ("high", "normal", "low")  # the queue stores a priority as its place here
# No claim is given for longer. One that ends further ahead was given before the clock was put back, and has expired.
LONGEST_CLAIM = 3_600
IN_FORCE = f"expires - ? BETWEEN 0 AND {LONGEST_CLAIM}"  # the condition for a claim; its parameter is the time now
NOT_HELD = f"NOT EXISTS (SELECT 1 FROM claims c WHERE c.seq = q.seq AND c.question = q.question AND {IN_FORCE})"
NOT_SKIPPED = "NOT EXISTS (SELECT 1 FROM skips s WHERE s.reviewer = ? AND s.seq = q.seq AND s.question = q.question)"
BY_AGE = "q.drawn DESC, q.rank, q.seq, q.question"
_NEARBY = 1_000  # records on either side: enough to rank the answers, and quick to read


@dataclass(frozen=True)
class Filter:
    """Picks waiting items. Fields that are left out match everything.

    Args:
        system: The name of a system, or of another queue such as a guard's.
        question: The question's name.
        cause: Why the item waits, as a key of `CAUSES`.
        suggestion: The system's likeliest answer.
        text: A text that the input or the case's key holds.
        drawn: Whether it was drawn at random, to measure or to calibrate the system.
        priority: "high", "normal" or "low".
        assignee: The reviewer that it is assigned to.
        up_to: The last record number, so that a bulk answer covers only what was counted.
        disagreed: Whether two reviewers gave different answers, so that it waits for a lead.
    """

    system: str | None = None
    question: str | None = None
    cause: str | None = None
    suggestion: str | None = None
    text: str = ""
    drawn: bool | None = None
    priority: str | None = None
    assignee: str | None = None
    up_to: int | None = None
    disagreed: bool | None = None

    def __post_init__(self) -> None:
        if self.priority not in (None, *PRIORITIES):
            raise InputError(f"There is no priority {shown(self.priority)}. {suggestion(self.priority, PRIORITIES)}")


@dataclass(frozen=True)
class Backlog:
    waiting: int
    held_by_others: int
    held_by_me: int
    skipped: int
    meant_for_others: int  # assigned to someone else, or waiting for a colleague's or a lead's opinion


def waiting(connection: Connection, filter: Filter, *also: tuple[str, object]) -> Iterator[Key]:
    """The matching items, those drawn at random first, then by priority and then oldest first."""
    return matching(connection, filter, also, f"ORDER BY {BY_AGE}")


def matching(
    connection: Connection,
    filter: Filter,
    also: Iterable[tuple[str, object]],
    rest: str,
    columns: str = "q.seq, q.question",
    most: int = -1,
) -> Iterator[Any]:
    """The `columns` of at `most` so many matching items. `rest` follows the conditions, and sets the order."""
    conditions, values = _conditions(filter, *also)
    if not filter.text:
        yield from connection.execute(
            f"SELECT {columns} FROM queue q WHERE {conditions} {rest} LIMIT ?", [*values, most]
        )
        return
    mentions = _matcher(filter.text)
    sql = f"SELECT {columns}, r.body FROM queue q CROSS JOIN records r ON r.seq = q.seq WHERE {conditions} {rest}"
    found = (tuple(row[:-1]) for row in connection.execute(sql, values) if mentions(row[-1]))
    yield from islice(found, None if most < 0 else most)


def longest_waiting(connection: Connection, system: str) -> str | None:
    """Since when the system's oldest item waits."""
    parts = (Filter(system, priority=each, drawn=drawn) for each in PRIORITIES for drawn in (True, False))
    firsts = (matching(connection, part, (), f"ORDER BY {BY_AGE}", "q.time", 1) for part in parts)
    return min((time for rows in firsts for (time,) in rows), default=None)


def open_to(reviewer: str, lead: bool, *, whoever_assigned: bool = False) -> tuple[str, object]:
    """The condition for the items that a reviewer may answer.

    Nobody gives the second opinion on their own answer, and disagreements are for any lead. An assignment that goes
    against these two rules is ignored, since the item would wait for ever.
    """
    stages = f"q.stage = {FIRST} OR (q.stage = {SECOND} AND q.first != ?){f' OR q.stage = {LEAD}' * lead}"
    assigned = f"q.assignee IS NULL OR q.assignee = ? OR q.assignee = coalesce(q.first, '') OR q.stage = {LEAD}"
    return f"({stages})" if whoever_assigned else f"(({assigned}) AND ({stages}))", reviewer


def is_open(connection: Connection, key: Key, *also: tuple[str, object]) -> bool:
    """Whether the item waits, and meets these further conditions, such as `open_to`."""
    conditions, values = _conditions(Filter(question=key[1]), ("q.seq = ?", key[0]), *also)
    return bool(scalar(connection, f"SELECT 1 FROM queue q WHERE {conditions}", *values))


def awaits_answer(connection: Connection, seq: int) -> bool:
    """Whether a decision has yet to get an answer from a person. One that was only drawn at random has the system's."""
    doubted = "(reopen IS NOT NULL OR cause NOT IN ('spot_check', 'label_wanted'))"
    return bool(scalar(connection, f"SELECT 1 FROM queue WHERE seq = ? AND {WAITING} AND {doubted} LIMIT 1", seq))


def count_older(connection: Connection, system: str, moment: str) -> int:
    """How many of a system's items have been waiting since before `moment`."""
    sql = f"SELECT count(*) FROM queue WHERE {WAITING} AND system = ? AND time < ?"
    return int(scalar(connection, sql, system, moment))


def untouched_hand_overs(connection: Connection, system: str, version: str, first: int = 0) -> list[int]:
    """The decisions that another version than this one handed over, and that nobody has answered, holds or asked for.

    Spot checks and drawn samples are left out, since they measure the version that decided them.
    """
    held = f"SELECT 1 FROM claims c WHERE c.seq = o.seq AND {IN_FORCE}"
    touched = f"o.review IS NOT NULL OR o.stage > 0 OR o.drawn = 1 OR o.reopen IS NOT NULL OR EXISTS ({held})"
    sql = (
        "SELECT DISTINCT q.seq FROM queue q CROSS JOIN answers a ON a.seq = q.seq AND a.question = q.question "
        f"WHERE {WAITING} AND q.system = ? AND q.seq >= ? AND a.route = 'human' AND a.version != ? "
        f"AND NOT EXISTS (SELECT 1 FROM queue o WHERE o.seq = q.seq AND ({touched})) ORDER BY 1"
    )
    return column(connection, sql, system, first, seq_of(version), time.time())


def other_queues(connection: Connection) -> set[str]:
    """The names under which items that are no decisions were ever queued, unless they are archived."""
    return set(column(connection, f"SELECT DISTINCT system FROM queue WHERE {NO_DECISION} AND closed = 0"))


def answered_with(connection: Connection, system: str, answer: str) -> set[int]:
    """The items of a queue, other than decisions, that a reviewer gave this answer."""
    sql = f"SELECT seq FROM queue WHERE system = ? AND {NO_DECISION} AND answer = ?"
    return set(column(connection, sql, system, msgspec.json.encode(answer).decode()))


def backlog(connection: Connection, filter: Filter, reviewer: str, lead: bool) -> Backlog:
    conditions, values = _conditions(filter)

    def count(source: str, condition: str = "TRUE", *more: object) -> int:
        # Counting from the small tables keeps this quick on a long queue.
        joined = f"{source} CROSS JOIN queue q ON q.seq = t.seq AND q.question = t.question" if source else "queue q"
        rest = f"WHERE {conditions} AND {condition}"
        if not filter.text:
            return int(connection.execute(f"SELECT count(*) FROM {joined} {rest}", [*values, *more]).fetchone()[0])
        mentions = _matcher(filter.text)
        sql = f"SELECT r.body FROM {joined} CROSS JOIN records r ON r.seq = q.seq {rest}"
        return sum(mentions(body) for (body,) in connection.execute(sql, [*values, *more]))

    now = time.time()
    return Backlog(
        waiting=count(""),
        held_by_others=count("claims t", f"{IN_FORCE} AND t.reviewer != ?", now, reviewer),
        held_by_me=count("claims t", f"{IN_FORCE} AND t.reviewer = ?", now, reviewer),
        skipped=count("skips t", "t.reviewer = ?", reviewer),
        meant_for_others=count("", f"{SPOKEN_FOR} AND NOT {open_to(reviewer, lead)[0]}", reviewer, reviewer),
    )


def tally(connection: Connection, filter: Filter, column: str) -> dict[Any, int]:
    """How many items wait for each system, question, cause or suggestion; largest first."""
    if column not in ("system", "question", "cause", "suggestion"):
        raise ValueError(column)
    conditions, values = _conditions(filter)
    sql = f"SELECT {column}, count(*) FROM queue q WHERE {conditions} AND {column} IS NOT NULL"
    return dict(connection.execute(f"{sql} GROUP BY 1 ORDER BY 2 DESC, 1", values))


def common_answers(connection: Connection, system: str, question: str, around: int) -> list[str]:
    """What a system answered in the records near record `around`, the most frequent first."""
    sql = (
        "SELECT a.answer FROM answers a CROSS JOIN records r ON r.seq = a.seq WHERE a.seq BETWEEN ? AND ? "
        "AND a.system = ? AND a.question = ? AND a.answer IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1"
    )
    return column(connection, sql, around - _NEARBY, around + _NEARBY, system, question)


def _matcher(text: str) -> Callable[[bytes | None], bool]:
    """Tests whether an item's input or key holds the text."""
    anywhere, wanted = matcher(text), folded(text)

    def mentions(body: bytes | None) -> bool:
        if body is None or not anywhere(body):
            return False
        content = msgspec.json.decode(body)
        return any(wanted in folded(str(value)) for value in leaves([content.get("input"), content.get("key")]))

    return mentions


def _conditions(filter: Filter, *also: tuple[str, object]) -> tuple[str, list[object]]:
    conditions, values = where(
        [
            ("q.system = ?", filter.system),
            ("q.question = ?", filter.question),
            ("q.reopen > ?", 0) if filter.cause == "reopened" else ("q.cause = ?", filter.cause),
            (f"q.stage {'=' if filter.disagreed else '!='} ?", None if filter.disagreed is None else LEAD),
            ("q.suggestion = ?", filter.suggestion),
            ("q.drawn = ?", None if filter.drawn is None else int(filter.drawn)),
            ("q.rank = ?", PRIORITIES.index(filter.priority) if filter.priority else None),
            ("q.assignee = ?", filter.assignee),
            ("q.seq <= ?", filter.up_to),
            *also,
        ]
    )
    return f"{WAITING} AND {conditions}", values
