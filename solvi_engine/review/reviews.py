"""Working the queue: claim, answer, skip and undo. Every answer is a ledger record."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import msgspec

from solvi_engine.core.decision import Trace, Verdict
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError, NotFound, ReviewConflict
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.versions import Versions
from solvi_engine.review import queue
from solvi_engine.review.matters import Decisions, Matter, Opened
from solvi_engine.review.queue import Backlog, Filter, Key
from solvi_engine.review.records import FIRST, LEAD, LEASES, NoteBody, ReviewBody, UndoBody, opinions_on
from solvi_engine.review.team_records import policy_of, renames_of

CLAIM_SECONDS = 600
MAX_NAME = 200  # characters in a reviewer's name or a new label
MAX_NOTE = 4_000
EVERYTHING = Filter()


@dataclass(frozen=True)
class Item:
    """One question of one decision, in one reviewer's hands."""

    decision_id: str
    question: str
    reviewer: str


@dataclass(frozen=True)
class Claim(Item):
    system: str
    version: str | None  # of the system, where the item is a decision
    asked: Question
    trace: Trace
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


class Reviews:
    def __init__(self, ledger: Ledger, versions: Versions, matters: Mapping[str, Matter]) -> None:
        self._ledger = ledger
        self._database = ledger.database
        self._versions = versions
        self._matters = {DecisionBody.kind: Decisions(versions), **matters}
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
        reviewer = checked_text(reviewer, "A reviewer's name", MAX_NAME)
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

    def answer(
        self,
        claim: Item,
        answer: Any,
        *,
        note: str | None = None,
        new_label: bool = False,
        second_opinion: bool = False,
        lead: bool = True,
    ) -> str:
        """Record the answer and return the record's id. Sending the same answer again changes nothing.

        With `second_opinion`, or for the share that the system's policy sets, a colleague answers it too.
        """
        with self._database.write() as connection:
            record = self._held(connection, claim)
            key, opened = (record.seq, claim.question), self._open(connection, record, claim.question)
            review = self._review(claim, opened, answer, note, new_label)
            given, text = opinions_on(connection, key), msgspec.json.encode(review.answer).decode()
            if not _is_open(connection, claim, lead):
                if repeated := [one.id for one in given if (one.reviewer, one.answer) == (review.reviewer, text)]:
                    return repeated[-1]
                if given and (given[-1].reviewer == review.reviewer or not _is_open(connection, claim, None)):
                    earlier = shown(msgspec.json.decode(given[-1].answer))
                    raise ReviewConflict(f"{given[-1].reviewer} has already answered {earlier} for {record.id}.")
                raise ReviewConflict(f"{record.id} is meant for someone else.")
            if (
                len(given) == LEAD
                and (given[-1].reviewer, given[-1].answer) == (review.reviewer, text)
                and not _holds(connection, claim)
            ):
                return given[-1].id  # a lead's second opinion that was sent twice does not also settle the disagreement
            if record.kind == DecisionBody.kind and not given:
                review.second_opinion = (
                    second_opinion or _draw(record) < policy_of(connection, opened.system).second_opinions
                )
            (review_id,) = self._save(connection, [review])
            self._matters[record.kind].answered(connection, record, review_id, review)
            return review_id

    def answer_all(
        self, reviewer: str, filter: Filter, answer: Option, *, note: str | None = None, new_label: bool = False
    ) -> list[str]:
        """Give one answer to every waiting item of the filter that no one else holds. Returns the records' ids.

        Cases that were drawn at random, and items that are no decisions, are left out: each needs a look of its own.
        """
        reviewer = checked_text(reviewer, "A reviewer's name", MAX_NAME)
        with self._database.write() as connection:
            connection.execute("DELETE FROM claims WHERE reviewer = ?", (reviewer,))
            reviews, first = [], {}
            free = queue.waiting(
                connection,
                replace(filter, drawn=False),
                (queue.NOT_HELD, time.time()),
                queue.open_to(reviewer, False),
                ("q.stage = ?", FIRST),
            )
            for seq, question in list(free):
                record = fetch_seq(connection, seq)
                if record.kind != DecisionBody.kind:
                    continue
                body = record.read(DecisionBody)
                if (body.version, question) not in first:
                    item, opened = Item(record.id, question, reviewer), self._open(connection, record, question)
                    if opened.asked.answer.kind == "span":
                        raise InputError(f"“{question}” takes a quote from each document, so it has no bulk answer.")
                    first[body.version, question] = self._review(item, opened, answer, note, new_label)
                reviews.append(msgspec.structs.replace(first[body.version, question], decision=record.id, bulk=True))
            return self._save(connection, reviews)

    def undo(self, *review_ids: str, reviewer: str) -> None:
        """Take back one's own answers. The cases wait again; the ledger keeps both the answer and the undo."""
        with self._database.write() as connection:
            undos = []
            for id in dict.fromkeys(review_ids):
                review = fetch(connection, id, ReviewBody.kind).read(ReviewBody)
                if review.reviewer != reviewer.strip():
                    raise ReviewConflict(f"Only {review.reviewer} can take back the answer {id}.")
                given = [one.id for one in opinions_on(connection, (seq_of(review.decision), review.question))]
                if id in given[:-1]:
                    raise ReviewConflict(f"A colleague has answered {review.decision} since. A lead can reopen it.")
                if id in given:
                    undos.append(UndoBody(review.decision, review.question, id, review.reviewer))
            self._ledger.append(connection, undos)
            for undo in undos:
                record = fetch(connection, undo.decision)
                self._matters[record.kind].undone(connection, record, undo.review)

    def standing(self, item: Item) -> str | None:
        """The id of the answer that this reviewer gave to the item, if it still stands."""
        with self._database.read() as connection:
            given = opinions_on(connection, (seq_of(item.decision_id), item.question))
        return next((one.id for one in reversed(given) if one.reviewer == item.reviewer), None)

    def skip(self, claim: Item, *, note: str | None = None) -> None:
        """Leave the item to others. It comes back to this reviewer after `unskip`."""
        key = (seq_of(claim.decision_id), claim.question, claim.reviewer)
        with self._database.write() as connection:
            fetch(connection, claim.decision_id)
            connection.execute("DELETE FROM claims WHERE seq = ? AND question = ? AND reviewer = ?", key)
            sql = "INSERT INTO skips (seq, question, reviewer) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
            if connection.execute(sql, key).rowcount and (remark := _note(note)):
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
                if _is_open(connection, item, lead):
                    claims += self._hold(
                        connection, [(seq_of(item.decision_id), item.question)], item.reviewer, seconds
                    )
        return claims

    def release(self, reviewer: str, items: Iterable[Item] | None = None) -> None:
        """Give back these items, or all that the reviewer holds."""
        with self._database.write() as connection:
            if items is None:
                connection.execute("DELETE FROM claims WHERE reviewer = ?", (reviewer,))
            else:
                keys = [(reviewer, seq_of(item.decision_id), item.question) for item in items]
                connection.executemany("DELETE FROM claims WHERE reviewer = ? AND seq = ? AND question = ?", keys)

    def backlog(self, filter: Filter = EVERYTHING, reviewer: str = "", lead: bool = True) -> Backlog:
        with self._database.read() as connection:
            return queue.backlog(connection, filter, reviewer, lead)

    def tally(self, column: str, filter: Filter = EVERYTHING) -> dict[str, int]:
        with self._database.read() as connection:
            return queue.tally(connection, filter, column)

    def other_queues(self) -> list[str]:
        """The queues that belong to no system, such as disputes and guards, whether or not anything waits."""
        return [
            name
            for (name,) in self._database.rows(
                "SELECT DISTINCT system FROM queue WHERE cause IN ('dispute', 'approval', 'unknown_result') "
                "AND system NOT IN (SELECT name FROM systems) ORDER BY 1"
            )
        ]

    def peek(self, filter: Filter = EVERYTHING, limit: int = 5) -> list[Claim]:
        """The oldest waiting items, without holding them."""
        with self._database.read() as connection:
            keys = list(islice(queue.waiting(connection, filter), limit))
            return [self._claim(connection, seq, question, "") for seq, question in keys]

    def options(self, version: str, question: str) -> Answer:
        """What a reviewer may answer: the version's options, the live version's, and reviewers' new labels."""
        body = self._versions.body(version)
        answer = next(asked.answer for asked in body.questions if asked.name == question)
        if answer.kind != "choice":
            return answer
        live = self._versions.body(self._versions.find(body.system).id)
        more = [option for asked in live.questions if asked.name == question for option in asked.answer.options]
        sql = "SELECT DISTINCT answer FROM queue WHERE new_label = 1 AND system = ? AND question = ? ORDER BY 1"
        with self._database.read() as connection:
            more += [msgspec.json.decode(label) for (label,) in connection.execute(sql, (body.system, question))]
            renames = renames_of(connection, body.system, question)
        if not renames and all(answer.find(label) is not None for label in more):
            return answer
        labels: dict[str, Option] = {}
        for label in (renames.get(str(label), label) for label in (*answer.options, *more)):
            labels.setdefault(str(label).casefold(), label)
        return Answer("choice", tuple(labels.values()))

    def options_of(self, item: Claim | Opened) -> Answer:
        return self.options(item.version, item.asked.name) if item.version else item.asked.answer

    def history(self, decision_id: str) -> list[Record]:
        """The reviews, undos and notes of a decision, oldest first."""
        with self._database.read() as connection:
            rows = connection.execute(
                "SELECT seq FROM followups WHERE decision = ? ORDER BY seq", (seq_of(decision_id),)
            )
            return [fetch_seq(connection, seq) for (seq,) in rows.fetchall()]

    def _held(self, connection: Connection, item: Item) -> Record:
        """The item's record. Refuses an item that is not in the queue, or that another holds and this reviewer
        has not answered."""
        if not isinstance(item, Item):
            raise InputError(f"Pass a claim from reviews.claim(), not {shown(item)}.")
        record = fetch(connection, item.decision_id)
        key = (record.seq, item.question)
        if not connection.execute("SELECT 1 FROM queue WHERE seq = ? AND question = ?", key).fetchone():
            raise NotFound(f"“{item.question}” of {record.id} is not in the queue, or no longer.")
        sql = "SELECT reviewer FROM claims WHERE seq = ? AND question = ? AND expires > ? AND reviewer != ?"
        holder = connection.execute(sql, (*key, time.time(), item.reviewer)).fetchone()
        if holder and (
            _is_open(connection, item, True)
            or all(one.reviewer != item.reviewer for one in opinions_on(connection, key))
        ):
            raise ReviewConflict(f"{holder[0]} now holds {record.id}; your claim on it ran out.")
        return record

    def _open(self, connection: Connection, record: Record, question: str) -> Opened:
        return self._matters[record.kind].open(connection, record, question)

    def _claim(self, connection: Connection, seq: int, question: str, reviewer: str) -> Claim:
        record = fetch_seq(connection, seq)
        sql = "SELECT time, rank, stage FROM queue WHERE seq = ? AND question = ?"
        since, rank, stage = connection.execute(sql, (seq, question)).fetchone()
        given = opinions_on(connection, (seq, question)) if stage == LEAD else ()
        disagreement = {one.reviewer: msgspec.json.decode(one.answer) for one in given}
        opened = self._open(connection, record, question)
        return Claim(record.id, question, reviewer, *opened, since, queue.PRIORITIES[rank], disagreement)

    def _review(self, item: Item, opened: Opened, answer: Option, note: str | None, new_label: bool) -> ReviewBody:
        options = self.options_of(opened)
        if options.find(answer) is None:  # the page may have been open since before a label was renamed
            with self._database.read() as connection:
                answer = renames_of(connection, opened.system, item.question).get(str(answer), answer)
        if new_label and options.kind == "choice" and options.find(answer) is None:
            option: Option = checked_text(answer, "A new label", MAX_NAME)
        else:
            option = options.require(answer, opened.trace.input)
        own = opened.asked.answer
        reviewer = checked_text(item.reviewer, "A reviewer's name", MAX_NAME)
        return ReviewBody(item.decision_id, item.question, option, reviewer, _note(note), own.find(option) is None)

    def _save(self, connection: Connection, reviews: Sequence[ReviewBody]) -> list[str]:
        keys = [(seq_of(review.decision), review.question) for review in reviews]
        connection.executemany("DELETE FROM claims WHERE seq = ? AND question = ?", keys)
        return self._ledger.append(connection, reviews)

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


def _is_open(connection: Connection, item: Item, lead: bool | None) -> bool:
    """Whether the item waits for this reviewer; with None, for anyone."""
    condition, name = ("TRUE", None) if lead is None else queue.open_to(item.reviewer, lead)
    sql = f"SELECT 1 FROM queue q WHERE seq = ? AND question = ? AND review IS NULL AND {condition}"
    return bool(
        connection.execute(sql, (seq_of(item.decision_id), item.question, *[name] * condition.count("?"))).fetchone()
    )


def _holds(connection: Connection, item: Item) -> bool:
    sql = "SELECT 1 FROM claims WHERE seq = ? AND question = ? AND reviewer = ?"
    return bool(connection.execute(sql, (seq_of(item.decision_id), item.question, item.reviewer)).fetchone())


def _draw(record: Record) -> float:
    """From 0 to 1, fixed by the record's salted hash."""
    return int.from_bytes(record.hash[-4:]) / 2**32


def checked_text(value: object, what: str, most: int) -> str:
    if not isinstance(value, str) or not 0 < len(value.strip()) <= most:
        raise InputError(f"{what} is a text of 1 to {most:,} characters; got {shown(value)}.")
    return value.strip()


def _note(note: str | None) -> str | None:
    return checked_text(note, "A note", MAX_NOTE) if note and str(note).strip() else None
