"""Who holds which item of the queue. A claim is a lease beside the ledger: it expires, and leaves no record."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from solvi_engine.core.decision import DecisionTrace, Verdict
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import MAX_NOTE, checked_text, shown
from solvi_engine.errors import InputError, NotFound, ReviewConflict
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.private import add_column, private_tables
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.versions import Versions
from solvi_engine.ledger.views import scalar
from solvi_engine.review import queue
from solvi_engine.review.closing import why_closed
from solvi_engine.review.item_kinds import ItemKind, OpenedItem
from solvi_engine.review.orders import due_at
from solvi_engine.review.queue import Backlog, Filter, is_open, open_to
from solvi_engine.review.records import NoteBody, ReviewBody
from solvi_engine.review.revisions import Revision, last_visible
from solvi_engine.review.turns import TURNS, deal
from solvi_engine.review.view import FIRST, LEAD, Key, opinions_on, queue_row

CLAIM_SECONDS = 600  # time enough to read a case, yet an abandoned one soon comes back
EVERYTHING = Filter()
LEASES = {
    "claims": "(seq INTEGER, question TEXT, reviewer TEXT, expires REAL, seen INTEGER, "
    "PRIMARY KEY (seq, question)) WITHOUT ROWID",
    "skips": "(reviewer TEXT, seq INTEGER, question TEXT, PRIMARY KEY (reviewer, seq, question)) WITHOUT ROWID",
}


@dataclass(frozen=True)
class Item:
    """One question of one decision, in one reviewer's hands."""

    decision_id: str
    question: str
    reviewer: str
    # The state of its facts that the reviewer saw, as a claim gives it. By default, that of their lease.
    seen: int | None = field(default=None, kw_only=True)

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
    case_key: str | None  # the caller's own id of the case
    revisions: tuple[Revision, ...]  # the changes to what it looked up; `trace` has the values after them
    hidden: tuple[str, ...]  # in a blind check: the columns of `input` that would give the answer away
    time: str  # since when it waits
    priority: str
    disagreement: dict[str, Any]  # for a lead: what each reviewer answered
    notes: dict[str, str]  # for a lead: the notes that came with those answers
    second_opinion: bool  # an answer that was taken back had asked for one
    due: str | None  # where the queue is ordered by a due time: this case's

    @property
    def input(self) -> dict[str, Any]:
        return self.trace.input

    @property
    def verdict(self) -> Verdict:
        return self.trace.answers[self.question]


class Claims:
    def __init__(self, ledger: Ledger, versions: Versions, item_kinds: Mapping[str, ItemKind]) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self._versions = versions
        self._item_kinds = item_kinds
        private_tables(self._database, LEASES | TURNS)
        add_column(self._database, "claims", "seen", "INTEGER")

    def claim(
        self,
        reviewer: str,
        limit: int = 1,
        *,
        filter: Filter = EVERYTHING,
        lead: bool = True,
        seconds: float = CLAIM_SECONDS,
    ) -> list[Claim]:
        """Hold the next free items for a reviewer: spot checks, then by priority, then in the system's order.

        Args:
            reviewer: The reviewer's name.
            limit: The most items to take.
            filter: Which items; by default, all.
            lead: Whether the reviewer is a lead, who also settles disagreements between reviewers.
            seconds: How long nobody else gets them; an hour at most.
        """
        reviewer = checked_text(reviewer, "A reviewer's name")
        if not isinstance(limit, int) or limit < 1:
            raise InputError(f"limit is a whole number from 1 up; got {shown(limit)}.")
        with self._database.write() as connection:
            unheld, unskipped = (queue.NOT_HELD, time.time()), (queue.NOT_SKIPPED, reviewer)
            free = deal(connection, filter, limit, unheld, unskipped, open_to(reviewer, lead), taking=True)
            return self._hold(connection, free, reviewer, seconds)

    def skip(self, claim: Item, *, note: str | None = None) -> None:
        """Leave the item to others. It comes back to this reviewer after `unskip`.

        Args:
            claim: The item, as `claim` gave it.
            note: A remark for whoever gets it next.
        """
        with self._database.write() as connection:
            fetch(connection, claim.decision_id)
            drop_claims(connection, claim.reviewer, [claim.key])
            if leave_to_others(connection, claim) and (remark := checked_note(note)):
                self._ledger.append(connection, [NoteBody(claim.decision_id, claim.question, claim.reviewer, remark)])

    def unskip(self, reviewer: str) -> None:
        """Let the items that a reviewer skipped come to them again.

        Args:
            reviewer: The reviewer's name.
        """
        with self._database.write() as connection:
            connection.execute("DELETE FROM skips WHERE reviewer = ?", (reviewer,))

    def renew(self, items: Iterable[Item], *, lead: bool = True, seconds: float = CLAIM_SECONDS) -> list[Claim]:
        """Hold these items afresh, skipped ones too. Those that are answered or with someone else are left out, as
        are those whose facts have changed since they were claimed.

        Args:
            items: The items, as `claim` gave them.
            lead: Whether the reviewer is a lead, who also settles disagreements between reviewers.
            seconds: How long nobody else gets them; an hour at most.
        """
        claims = []
        with self._database.write() as connection:
            for item in items:
                try:
                    self._held(connection, item)
                except (ReviewConflict, NotFound):
                    continue
                if is_open(connection, item.key, open_to(item.reviewer, lead)) and not is_outdated(connection, item):
                    claims += self._hold(connection, [item.key], item.reviewer, seconds)
        return claims

    def release(self, reviewer: str, items: Iterable[Item] | None = None) -> None:
        """Give items back without an answer.

        Args:
            reviewer: The reviewer's name.
            items: Which ones; by default, all that the reviewer holds.
        """
        with self._database.write() as connection:
            drop_claims(connection, reviewer, None if items is None else [item.key for item in items])

    def backlog(self, filter: Filter = EVERYTHING, reviewer: str = "", lead: bool = True) -> Backlog:
        """How many items wait, and how many of them are held, skipped or meant for others.

        Args:
            filter: Which items; by default, all.
            reviewer: From whose point of view.
            lead: Whether the reviewer is a lead, who also settles disagreements between reviewers.
        """
        return self._ledger.query(queue.backlog, filter, reviewer, lead)

    def tally(self, column: str, filter: Filter = EVERYTHING) -> dict[str, int]:
        """How many items wait for each value of a column, largest first.

        Args:
            column: "system", "question", "cause" or "suggestion".
            filter: Which items; by default, all.
        """
        return self._ledger.query(queue.tally, filter, column)

    def other_queues(self) -> list[str]:
        """The queues that belong to no system, such as disputes and guards, whether or not anything waits."""
        return sorted(self._ledger.query(queue.other_queues).difference(self._versions.names()))

    def peek(self, filter: Filter = EVERYTHING, limit: int = 5) -> list[Claim]:
        """The items that are next in the queue, without holding them.

        Args:
            filter: Which items; by default, all.
            limit: The most items to return.
        """
        with self._database.read() as connection:
            keys = deal(connection, filter, limit)
            return [self._claim(connection, seq, question, "") for seq, question in keys]

    def _held(self, connection: Connection, item: Item) -> Record:
        """The item's record. It raises if the item is not in the queue, or if someone else holds it.

        A reviewer who has already answered gets through, so that sending an answer twice is no error.
        """
        if not isinstance(item, Item):
            raise InputError(f"Pass a claim from reviews.claim(), not {shown(item)}.")
        record = fetch(connection, item.decision_id)
        if record.body is None:
            raise NotFound(f"{record.id} has been erased, so it needs no answer.")
        if not (row := queue_row(connection, item.key)):
            raise NotFound(f"“{item.question}” of {record.id} is not in the queue, or no longer.")
        if row.closed and not row.review:
            why = why_closed(connection, record.seq) or "its labelling job is archived"
            raise ReviewConflict(f"{record.id} no longer waits for an answer: {why}.")
        sql = f"SELECT reviewer FROM claims WHERE seq = ? AND question = ? AND {queue.IN_FORCE} AND reviewer != ?"
        holder = scalar(connection, sql, *item.key, time.time(), item.reviewer)
        answered = holder and item.reviewer in [one.reviewer for one in opinions_on(connection, item.key)]
        if holder and (is_open(connection, item.key, open_to(item.reviewer, True)) or not answered):
            raise ReviewConflict(f"{holder} now holds {record.id}; your claim on it ran out.")
        return record

    def _open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        return self._item_kinds[record.kind].open(connection, record, question)

    def _claim(self, connection: Connection, seq: int, question: str, reviewer: str) -> Claim:
        record = fetch_seq(connection, seq)
        row = queue_row(connection, (seq, question))
        assert row
        given = opinions_on(connection, (seq, question)) if row.stage == LEAD else ()
        disagreement = {one.reviewer: msgspec.json.decode(one.answer) for one in given}
        reviews = (fetch_seq(connection, one.place).read(ReviewBody) for one in given)
        notes = {review.reviewer: review.note for review in reviews if review.note}
        opened, priority = self._open(connection, record, question), queue.PRIORITIES[row.rank]
        wanted = bool(row.wants_second) and row.stage == FIRST
        rest = (row.time, priority, disagreement, notes, wanted, due_at(connection, row))
        return Claim(record.id, question, reviewer, *opened, *rest, seen=last_visible(connection, seq))

    def _hold(self, connection: Connection, keys: Sequence[Key], reviewer: str, seconds: float) -> list[Claim]:
        expires = time.time() + min(seconds, queue.LONGEST_CLAIM)
        connection.executemany(
            "INSERT INTO claims VALUES (?, ?, ?, ?, ?) ON CONFLICT (seq, question) "
            "DO UPDATE SET reviewer = excluded.reviewer, expires = excluded.expires, seen = excluded.seen",
            [(*key, reviewer, expires, last_visible(connection, key[0])) for key in keys],
        )
        sql = "DELETE FROM skips WHERE seq = ? AND question = ? AND reviewer = ?"
        connection.executemany(sql, [(*key, reviewer) for key in keys])
        return [self._claim(connection, seq, question, reviewer) for seq, question in keys]


def drop_claims(connection: Connection, reviewer: str | None, keys: Sequence[Key] | None = None) -> None:
    """End a reviewer's claims on these items. Without `keys`, on all items; without `reviewer`, anyone's."""
    if keys is None:
        connection.execute("DELETE FROM claims WHERE reviewer = ?", (reviewer,))
    else:
        sql = "DELETE FROM claims WHERE seq = ? AND question = ? AND reviewer = coalesce(?, reviewer)"
        connection.executemany(sql, [(*key, reviewer) for key in keys])


def expire_claims(connection: Connection, seqs: Iterable[int]) -> None:
    """Let these decisions be claimed afresh. Their leases stay, to tell what their holders had seen."""
    connection.executemany("UPDATE claims SET expires = 0 WHERE seq = ?", [(seq,) for seq in seqs])


def leave_to_others(connection: Connection, item: Item) -> bool:
    """Keep the item from its reviewer until they ask for it. Returns False if that was so already."""
    sql = "INSERT INTO skips (seq, question, reviewer) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    return bool(connection.execute(sql, (*item.key, item.reviewer)).rowcount)


def is_claimed(connection: Connection, item: Item) -> bool:
    """Whether the item's own reviewer has a claim on it, even one that has expired."""
    sql = "SELECT 1 FROM claims WHERE seq = ? AND question = ? AND reviewer = ?"
    return bool(scalar(connection, sql, *item.key, item.reviewer))


def is_outdated(connection: Connection, item: Item) -> bool:
    """Whether a value that the case looked up has changed since its reviewer got it."""
    if not (latest := last_visible(connection, item.key[0])):
        return False
    sql = "SELECT seen FROM claims WHERE seq = ? AND question = ? AND reviewer = ?"
    return (scalar(connection, sql, *item.key, item.reviewer) if item.seen is None else item.seen) not in (None, latest)


def checked_note(note: str | None) -> str | None:
    return checked_text(note, "A note", MAX_NOTE) if note and str(note).strip() else None
