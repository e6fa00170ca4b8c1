"""Answering what waits in the queue, and taking an answer back. Every answer is a ledger record."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import msgspec

from solvi_engine.core.questions import Answer, Option
from solvi_engine.core.wording import checked_text, shown
from solvi_engine.errors import InputError, ReviewConflict
from solvi_engine.ledger.chain import fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.versions import standing_of
from solvi_engine.review import queue
from solvi_engine.review.claims import Claim, Claims, Item, checked_note, drop_claims, is_claimed
from solvi_engine.review.item_kinds import OpenedItem
from solvi_engine.review.labels import new_labels
from solvi_engine.review.queue import Filter, is_open, open_to
from solvi_engine.review.records import ReviewBody, UndoBody
from solvi_engine.review.team_records import policy_of, renames_of
from solvi_engine.review.view import FIRST, LEAD, opinions_on


class Reviews(Claims):
    """The queue of items that wait for a person. A workspace has one as `reviews`."""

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
        """Record an answer and return its record's id. Sending the same answer again changes nothing.

        Args:
            claim: The item, as `claim` gave it.
            answer: One of the question's options.
            note: A remark to store with the answer.
            new_label: Whether an answer outside a choice's options is accepted as a new label.
            second_opinion: Whether a colleague answers it too. The system's policy may ask for that anyway.
            lead: Whether the reviewer is a lead, who also settles disagreements between reviewers.
        """
        with self._database.write() as connection:
            record = self._held(connection, claim)
            opened = self._open(connection, record, claim.question)
            review = self._review(claim, opened, answer, note, new_label)
            given, text = opinions_on(connection, claim.key), msgspec.json.encode(review.answer).decode()
            if not is_open(connection, claim.key, open_to(claim.reviewer, lead)):
                if repeated := [one.id for one in given if (one.reviewer, one.answer) == (review.reviewer, text)]:
                    return repeated[-1]
                if given and (given[-1].reviewer == review.reviewer or not is_open(connection, claim.key)):
                    earlier = shown(msgspec.json.decode(given[-1].answer))
                    raise ReviewConflict(f"{given[-1].reviewer} has already answered {earlier} for {record.id}.")
                raise ReviewConflict(f"{record.id} is meant for someone else.")
            is_repeat = len(given) == LEAD and (given[-1].reviewer, given[-1].answer) == (review.reviewer, text)
            if is_repeat and not is_claimed(connection, claim):
                return given[-1].id  # a lead's second opinion that was sent twice does not also settle the disagreement
            if record.kind == DecisionBody.kind and not given:
                share = policy_of(connection, opened.system).second_opinions
                review.second_opinion = bool(second_opinion) or _draw(record) < share
            (review_id,) = self._save(connection, [review])
            self._item_kinds[record.kind].answered(connection, record, review_id, review)
            return review_id

    def answer_all(
        self, reviewer: str, filter: Filter, answer: Option, *, note: str | None = None, new_label: bool = False
    ) -> list[str]:
        """Give one answer to every waiting item of the filter that no one else holds. Returns the records' ids.

        Cases that were drawn at random, and items that are no decisions, are left out: each needs a look of its own.

        Args:
            reviewer: The reviewer's name.
            filter: Which items.
            answer: One of the question's options.
            note: A remark to store with the answer.
            new_label: Whether an answer outside a choice's options is accepted as a new label.
        """
        reviewer = checked_text(reviewer, "A reviewer's name")
        with self._database.write() as connection:
            drop_claims(connection, reviewer)
            reviews, first, policy = [], {}, cache(partial(policy_of, connection))
            free = (queue.NOT_HELD, time.time()), open_to(reviewer, False), ("q.stage = ?", FIRST)
            for seq, question in list(queue.waiting(connection, replace(filter, drawn=False), *free)):
                record = fetch_seq(connection, seq)
                if record.kind != DecisionBody.kind:
                    continue
                body = record.read(DecisionBody)
                if (body.version, question) not in first:
                    item, opened = Item(record.id, question, reviewer), self._open(connection, record, question)
                    if opened.asked.answer.kind == "span":
                        raise InputError(f"“{question}” takes a quote from each document, so it has no bulk answer.")
                    first[body.version, question] = self._review(item, opened, answer, note, new_label)
                review = msgspec.structs.replace(first[body.version, question], decision=record.id, bulk=True)
                review.second_opinion = _draw(record) < policy(standing_of(connection, body.version)[0]).second_opinions
                reviews.append(review)
            return self._save(connection, reviews)

    def undo(self, *review_ids: str, reviewer: str) -> None:
        """Take back one's own answers. The cases wait again; the ledger keeps both the answer and the undo.

        Args:
            *review_ids: The ids that `answer` or `answer_all` returned.
            reviewer: The name of the reviewer who gave them.
        """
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
                self._item_kinds[record.kind].undone(connection, record, undo.review)

    def standing(self, item: Item) -> str | None:
        """The id of the answer that a reviewer gave to an item, if it still stands.

        Args:
            item: The item, which names the reviewer.
        """
        given = self._ledger.query(opinions_on, item.key)
        return next((one.id for one in reversed(given) if one.reviewer == item.reviewer), None)

    def options(self, version: str, question: str) -> Answer:
        """What a reviewer may answer: the version's options, the live version's, and reviewers' new labels.

        Args:
            version: The id of the version that decided.
            question: The question's name.
        """
        body = self._versions.body(version)
        answer = next(asked.answer for asked in body.questions if asked.name == question)
        if answer.kind != "choice":
            return answer
        system = self._versions.name_of(version)
        live = self._versions.body(self._versions.find(system).id)
        more = [option for asked in live.questions if asked.name == question for option in asked.answer.options]
        with self._database.read() as connection:
            more += new_labels(connection, system, question)
            renames = renames_of(connection, system, question)
        if not renames and all(answer.find(label) is not None for label in more):
            return answer
        labels: dict[str, Option] = {}
        for label in (renames.get(str(label), label) for label in (*answer.options, *more)):
            labels.setdefault(str(label).casefold(), label)
        return Answer("choice", tuple(labels.values()))

    def options_of(self, item: Claim | OpenedItem) -> Answer:
        """What a reviewer may answer to an item of any kind.

        Args:
            item: The item, as `claim` or `peek` gave it.
        """
        return self.options(item.version, item.asked.name) if item.version else item.asked.answer

    def history(self, decision_id: str) -> list[Record]:
        """The records about a decision, such as reviews, undos and notes, oldest first.

        Args:
            decision_id: The decision's id.
        """
        return self._ledger.query(followups_of, seq_of(decision_id))

    def _review(self, item: Item, opened: OpenedItem, answer: Option, note: str | None, new_label: bool) -> ReviewBody:
        options = self.options_of(opened)
        if options.find(answer) is None:  # the page may have been open since before a label was renamed
            answer = self._ledger.query(renames_of, opened.system, item.question).get(str(answer), answer)
        if new_label and options.kind == "choice" and options.find(answer) is None:
            option: Option = checked_text(answer, "A new label")
        else:
            option = options.require(answer, opened.trace.input)
        reviewer, is_new = checked_text(item.reviewer, "A reviewer's name"), opened.asked.answer.find(option) is None
        return ReviewBody(item.decision_id, item.question, option, reviewer, checked_note(note), is_new)

    def _save(self, connection: Connection, reviews: Sequence[ReviewBody]) -> list[str]:
        drop_claims(connection, None, [(seq_of(review.decision), review.question) for review in reviews])
        return self._ledger.append(connection, reviews)


def _draw(record: Record) -> float:
    """A random number from 0 to 1 that is always the same for one record, since it comes from its salted hash."""
    return int.from_bytes(record.hash[-4:]) / 2**32
