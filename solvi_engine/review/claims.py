"""Who holds which item of the queue. A claim is a lease beside the ledger: it expires, and leaves no record."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import msgspec

from solvi_engine.core.decision import DecisionTrace, Verdict
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import MAX_NOTE, checked_text, shown
from solvi_engine.errors import InputError, NotFound, ReviewConflict
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.versions import Versions
from solvi_engine.review import queue
from solvi_engine.review.item_kinds import DecisionItems, ItemKind, OpenedItem
from solvi_engine.review.queue import Backlog, Filter, Key
from solvi_engine.review.records import LEAD, NO_DECISION, NoteBody, opinions_on

CLAIM_SECONDS = 600
EVERYTHING = Filter()
LEASES = {
    "claims": "(seq INTEGER, question TEXT, reviewer TEXT, expires REAL, PRIMARY KEY (seq, question)) WITHOUT ROWID",
    "skips": "(reviewer TEXT, seq INTEGER, question TEXT, PRIMARY KEY (reviewer, seq, question)) WITHOUT ROWID",
}


@dataclass(frozen=True)
class Item:
    """One question of one decision, in one reviewer's hands."""

    decision_id: str
    question: str
    reviewer: str

    @property
    def key(self) -> Key:
        return seq_of(self.decision_id), self.question


@dataclass(frozen=True)
class Claim(Item):
    system: str
    version: str | None  # of the system, where the item is a decision
    asked: Question
    trace: DecisionTrace
    exhibit: Any
    time: str  # since when it waits
    priority: str
    disagreement: dict[str, Any]  # for a lead: what each reviewer answered

    @property
    def input(self) -> dict[str, Any]:
        return self.trace.input

    @property
    def verdict(self) -> Verdict:
        return self.trace.answers[self.question]


class Claims:
    def __init__(self, ledger: Ledger, versions: Versions, matters: Mapping[str, ItemKind]) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self._versions = versions
        self._matters = {DecisionBody.kind: DecisionItems(versions), **matters}
        private_tables(self._database, LEASES)

    def claim(
        self,
        reviewer: str,
        limit: int = 1,
        *,
        filter: Filter = EVERYTHING,
        lead: bool = True,
        seconds: float = CLAIM_SECONDS,
    ) -> list[Claim]:
        """Take the oldest free items. Nobody else gets them for `seconds`. A `lead` also gets disagreements."""
        reviewer = checked_text(reviewer, "A reviewer's name")
        if not isinstance(limit, int) or limit < 1:
            raise InputError(f"limit is a whole number from 1 up; got {shown(limit)}.")
        with self._database.write() as connection:
            free = queue.waiting(
                connection,
                filter,
                (queue.NOT_HELD, time.time()),
                (queue.NOT_SKIPPED, reviewer),
                queue.open_to(reviewer, lead),
            )
            return self._hold(connection, list(islice(free, limit)), reviewer, seconds)

    def skip(self, claim: Item, *, note: str | None = None) -> None:
        """Leave the item to others. It comes back to this reviewer after `unskip`."""
        key = (*claim.key, claim.reviewer)
        with self._database.write() as connection:
            fetch(connection, claim.decision_id)
            connection.execute("DELETE FROM claims WHERE seq = ? AND question = ? AND reviewer = ?", key)
            sql = "INSERT INTO skips (seq, question, reviewer) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            if connection.execute(sql, key).rowcount and (remark := checked_note(note)):
                self._ledger.append(connection, [NoteBody(claim.decision_id, claim.question, claim.reviewer, remark)])

    def unskip(self, reviewer: str) -> None:
        with self._database.write() as connection:
            connection.execute("DELETE FROM skips WHERE reviewer = ?", (reviewer,))

    def renew(self, items: Iterable[Item], *, lead: bool = True, seconds: float = CLAIM_SECONDS) -> list[Claim]:
        """Hold these items afresh, skipped ones too. Those that are answered or with someone else are left out."""
        claims = []
        with self._database.write() as connection:
            for item in items:
                try:
                    self._held(connection, item)
                except (ReviewConflict, NotFound):
                    continue
                if is_open(connection, item, lead):
                    claims += self._hold(connection, [item.key], item.reviewer, seconds)
        return claims

    def release(self, reviewer: str, items: Iterable[Item] | None = None) -> None:
        """Give back these items, or all that the reviewer holds."""
        with self._database.write() as connection:
            if items is None:
                connection.execute("DELETE FROM claims WHERE reviewer = ?", (reviewer,))
            else:
                keys = [(reviewer, *item.key) for item in items]
                connection.executemany("DELETE FROM claims WHERE reviewer = ? AND seq = ? AND question = ?", keys)

    def backlog(self, filter: Filter = EVERYTHING, reviewer: str = "", lead: bool = True) -> Backlog:
        with self._database.read() as connection:
            return queue.backlog(connection, filter, reviewer, lead)

    def tally(self, column: str, filter: Filter = EVERYTHING) -> dict[str, int]:
        with self._database.read() as connection:
            return queue.tally(connection, filter, column)

    def other_queues(self) -> list[str]:
        """The queues that belong to no system, such as disputes and guards, whether or not anything waits."""
        sql = f"SELECT DISTINCT system FROM queue WHERE {NO_DECISION} AND system NOT IN (SELECT name FROM systems)"
        return sorted(name for (name,) in self._database.rows(sql))

    def peek(self, filter: Filter = EVERYTHING, limit: int = 5) -> list[Claim]:
        """The oldest waiting items, without holding them."""
        with self._database.read() as connection:
            keys = list(islice(queue.waiting(connection, filter), limit))
            return [self._claim(connection, seq, question, "") for seq, question in keys]

    def _held(self, connection: Connection, item: Item) -> Record:
        """The item's record. Refuses an item that is not in the queue, or that another holds and this reviewer
        has not answered."""
        if not isinstance(item, Item):
            raise InputError(f"Pass a claim from reviews.claim(), not {shown(item)}.")
        record = fetch(connection, item.decision_id)
        if not connection.execute("SELECT 1 FROM queue WHERE seq = ? AND question = ?", item.key).fetchone():
            raise NotFound(f"“{item.question}” of {record.id} is not in the queue, or no longer.")
        sql = "SELECT reviewer FROM claims WHERE seq = ? AND question = ? AND expires > ? AND reviewer != ?"
        holder = connection.execute(sql, (*item.key, time.time(), item.reviewer)).fetchone()
        answered = holder and item.reviewer in [one.reviewer for one in opinions_on(connection, item.key)]
        if holder and (is_open(connection, item, True) or not answered):
            raise ReviewConflict(f"{holder[0]} now holds {record.id}; your claim on it ran out.")
        return record

    def _open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        return self._matters[record.kind].open(connection, record, question)

    def _claim(self, connection: Connection, seq: int, question: str, reviewer: str) -> Claim:
        record = fetch_seq(connection, seq)
        sql = "SELECT time, rank, stage FROM queue WHERE seq = ? AND question = ?"
        since, rank, stage = connection.execute(sql, (seq, question)).fetchone()
        given = opinions_on(connection, (seq, question)) if stage == LEAD else ()
        disagreement = {one.reviewer: msgspec.json.decode(one.answer) for one in given}
        opened = self._open(connection, record, question)
        return Claim(record.id, question, reviewer, *opened, since, queue.PRIORITIES[rank], disagreement)

    def _hold(self, connection: Connection, keys: Sequence[Key], reviewer: str, seconds: float) -> list[Claim]:
        connection.executemany(
            "INSERT INTO claims VALUES (?, ?, ?, ?) "
            "ON CONFLICT (seq, question) DO UPDATE SET reviewer = excluded.reviewer, expires = excluded.expires",
            [(*key, reviewer, time.time() + seconds) for key in keys],
        )
        connection.executemany(
            "DELETE FROM skips WHERE seq = ? AND question = ? AND reviewer = ?", [(*key, reviewer) for key in keys]
        )
        return [self._claim(connection, seq, question, reviewer) for seq, question in keys]


def is_open(connection: Connection, item: Item, lead: bool | None) -> bool:
    """Whether the item waits for this reviewer; with None, for anyone."""
    condition, name = ("TRUE", None) if lead is None else queue.open_to(item.reviewer, lead)
    sql = f"SELECT 1 FROM queue q WHERE seq = ? AND question = ? AND review IS NULL AND {condition}"
    return bool(connection.execute(sql, (*item.key, *[name] * condition.count("?"))).fetchone())


def checked_note(note: str | None) -> str | None:
    return checked_text(note, "A note", MAX_NOTE) if note and str(note).strip() else None
