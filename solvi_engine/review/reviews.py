"""Answering what waits in the queue, and taking an answer back. Every answer is a ledger record."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import msgspec

from solvi_engine.core.questions import Answer, Option
from solvi_engine.core.wording import checked_text, shown
from solvi_engine.errors import InputError, OutdatedCase, ReviewConflict, SolviError
from solvi_engine.ledger.chain import fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.versions import standing_of
from solvi_engine.review import queue
from solvi_engine.review.bulk import BulkAnswer, covered_by_bulk, last_bulk
from solvi_engine.review.claims import (
    CLAIM_SECONDS,
    Claim,
    Claims,
    Item,
    checked_note,
    drop_claims,
    is_claimed,
    is_outdated,
)
from solvi_engine.review.item_kinds import OpenedItem
from solvi_engine.review.labels import new_labels
from solvi_engine.review.queue import Filter, is_open, open_to
from solvi_engine.review.records import AskBody, ReviewBody, UndoBody
from solvi_engine.review.team_records import policy_of, renames_of
from solvi_engine.review.view import LEAD, SECOND, opinions_on, queue_row


class Reviews(Claims):
    """The queue of items that wait for a person. A workspace has one as `reviews`."""

    def answer(
        self,
        claim: Item,
        answer: Any,
        *,
        note: str | None = None,
        new_label: bool = False,
        second_opinion: bool | None = None,
        lead: bool = True,
    ) -> str:
        """Record an answer and return its record's id. Sending the same answer again changes nothing.

        Args:
            claim: The item, as `claim` gave it.
            answer: One of the question's options.
            note: A remark to store with the answer.
            new_label: Whether an answer outside a choice's options is accepted as a new label.
            second_opinion: Whether a colleague answers it too. The system's policy may ask for that anyway. By
                default, a request that came with an answer which was taken back still holds.
            lead: Whether the reviewer is a lead, who also settles disagreements between reviewers.
        """
        with self._database.write() as connection:
            record = self._held(connection, claim)
            opened = self._open(connection, record, claim.question)
            given = opinions_on(connection, claim.key)
            disputed = [msgspec.json.decode(one.answer) for one in given] if len(given) >= LEAD else []
            review = self._review(claim, self._options_with(opened, disputed), opened, answer, note, new_label)
            text = msgspec.json.encode(review.answer).decode()
            # An assignment that was made while the reviewer had the item does not take it out of their hands.
            allowed = open_to(claim.reviewer, lead, whoever_assigned=is_claimed(connection, claim))
            if not is_open(connection, claim.key, allowed):
                if repeated := [one.id for one in given if (one.reviewer, one.answer) == (review.reviewer, text)]:
                    return repeated[-1]
                if given and (given[-1].reviewer == review.reviewer or not is_open(connection, claim.key)):
                    earlier = shown(msgspec.json.decode(given[-1].answer))
                    raise ReviewConflict(f"{given[-1].reviewer} has already answered {earlier} for {record.id}.")
                raise ReviewConflict(f"{record.id} is meant for someone else.")
            is_repeat = len(given) == LEAD and (given[-1].reviewer, given[-1].answer) == (review.reviewer, text)
            if is_repeat and not is_claimed(connection, claim):
                return given[-1].id  # a lead's second opinion that was sent twice does not also settle the disagreement
            if is_outdated(connection, claim):
                raise OutdatedCase(f"A fact that {record.id} looked up has changed since you got it. Look at it again.")
            if record.kind in (DecisionBody.kind, AskBody.kind) and not given:
                share = policy_of(connection, opened.system).second_opinions
                review.second_opinion = _needs_second(connection, record, claim.question, share, second_opinion)
            elif len(given) == SECOND:
                first = str(msgspec.json.decode(given[0].answer))
                review.agrees = renames_of(connection, opened.system, claim.question).get(first) == review.answer
                asked = opened.asked.answer
                review.agrees |= asked.kind in ("field", "labels", "number") and asked.concurs(first, review.answer)
            (review_id,) = self._save(connection, [review])
            self._item_kinds[record.kind].answered(connection, record, review_id, review)
            return review_id

    def answer_all(
        self, reviewer: str, filter: Filter, answer: Option, *, note: str | None = None, new_label: bool = False
    ) -> list[str]:
        """Give one answer to every waiting item of the filter that no one else holds. Returns the records' ids.

        Each of these needs a look of its own, and is left out: a case that was drawn at random, one that waits for a
        second opinion or a lead, an item that is no decision, and a reopened case unless the filter asks for those.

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
            for seq, question in covered_by_bulk(connection, reviewer, filter):
                record = fetch_seq(connection, seq)
                body = record.read(DecisionBody)
                if (body.version, question) not in first:
                    item, opened = Item(record.id, question, reviewer), self._open(connection, record, question)
                    if opened.asked.answer.is_quote:
                        raise InputError(f"“{question}” takes a quote from each document, so it has no bulk answer.")
                    first[body.version, question] = self._review(
                        item, self.options_of(opened), opened, answer, note, new_label
                    )
                review = msgspec.structs.replace(first[body.version, question], decision=record.id, bulk=True)
                share = policy(standing_of(connection, body.version)[0]).second_opinions
                review.second_opinion = _needs_second(connection, record, question, share)
                reviews.append(review)
            return self._save(connection, reviews)

    def preview_all(self, reviewer: str, filter: Filter, limit: int = 5) -> tuple[int, list[Claim]]:
        """How many items `answer_all` would answer now, and the first of them. Nothing is held.

        Args:
            reviewer: The reviewer's name.
            filter: Which items.
            limit: The most items to return.
        """
        with self._database.read() as connection:
            keys = covered_by_bulk(connection, reviewer, filter)
            return len(keys), [self._claim(connection, *key, "") for key in keys[:limit]]

    def last_bulk(self, reviewer: str, system: str) -> BulkAnswer | None:
        """A reviewer's latest bulk answer that has not been taken back, with the ids to pass to `undo`.

        Args:
            reviewer: The reviewer's name.
            system: The system's name.
        """
        return self._ledger.query(last_bulk, reviewer, system)

    def undo(self, *review_ids: str, reviewer: str, partly: bool = False) -> int:
        """Take back one's own answers, and return how many. The cases wait again; the ledger keeps both steps.

        Args:
            *review_ids: The ids that `answer` or `answer_all` returned.
            reviewer: The name of the reviewer who gave them.
            partly: Pass over the answers that a colleague has followed with their own. Otherwise, one of those is a
                conflict, and nothing is taken back.
        """
        with self._database.write() as connection:
            return self._undo(connection, review_ids, reviewer, partly)

    def take_back(self, item: Item, *, lead: bool = True) -> None:
        """Undo a reviewer's answer or skip, and hold the item for them again. It is a conflict if they cannot have it.

        Args:
            item: The item, which names the reviewer.
            lead: Whether the reviewer is a lead, who also settles disagreements between reviewers.
        """
        with self._database.write() as connection:
            if review := self.standing(item):
                self._undo(connection, [review], item.reviewer, False)
            self._held(connection, item)
            if not is_open(connection, item.key, open_to(item.reviewer, lead, whoever_assigned=True)):
                raise ReviewConflict(f"A colleague has answered {item.decision_id} since.")
            self._hold(connection, [item.key], item.reviewer, CLAIM_SECONDS)

    def is_withheld(self, record: Record, reviewer: str | None) -> bool:
        """Whether this record is a first opinion that a reviewer must not see, because they may give the second.

        Args:
            record: A record of any kind.
            reviewer: The name of the person who would see it, if that is known.
        """
        if record.kind != ReviewBody.kind or record.body is None:
            return False
        try:
            review = record.read(ReviewBody)
        except SolviError:  # a damaged record is shown as it is
            return False
        row = self._ledger.query(queue_row, (seq_of(review.decision), review.question))
        if not row or row.stage != SECOND or row.review or row.closed:
            return False
        return reviewer not in (row.first, review.reviewer) and record.seq > (row.reopen or 0)

    def common_answers(self, claim: Claim) -> list[str]:
        """What the system answered to this question around the time of an item, the most frequent first.

        Args:
            claim: The item, as `claim` or `peek` gave it.
        """
        return self._ledger.query(queue.common_answers, claim.system, claim.question, claim.key[0])

    def standing(self, item: Item) -> str | None:
        """The id of the answer that a reviewer gave to an item, if it still stands.

        Args:
            item: The item, which names the reviewer.
        """
        given = self._ledger.query(opinions_on, item.key)
        return next((one.id for one in reversed(given) if one.reviewer == item.reviewer), None)

    def options(self, version: str, question: str, also: Sequence[Option] = ()) -> Answer:
        """What a reviewer may answer: the version's options, the live version's, and reviewers' new labels.

        Args:
            version: The id of the version that decided.
            question: The question's name.
            also: More labels to offer, if the question is a choice.
        """
        body = self._versions.body(version)
        answer = next(asked.answer for asked in body.questions if asked.name == question)
        if answer.kind not in ("choice", "labels"):
            return answer
        system = self._versions.name_of(version)
        live = self._versions.body(self._versions.find(system).id)
        alike = (asked.answer for asked in live.questions if asked.name == question)
        more = [option for each in alike if each.kind == answer.kind or each.is_listed for option in each.options]
        with self._database.read() as connection:
            more += [*new_labels(connection, system, question), *also]
            renames = renames_of(connection, system, question)
        if answer.kind == "labels":
            return answer.with_tags(more)
        if not renames and all(answer.find(label) is not None for label in more):
            return answer
        labels: dict[str, Option] = {}
        for label in (renames.get(str(label), label) for label in (*answer.options, *more)):
            labels.setdefault(str(label).casefold(), label)
        return Answer("choice", tuple(labels.values()))

    def options_of(self, item: Claim | OpenedItem) -> Answer:
        """What a reviewer may answer to an item of any kind. In a disagreement, both answers are among them.

        Args:
            item: The item, as `claim` or `peek` gave it.
        """
        return self._options_with(item, list(item.disagreement.values()) if isinstance(item, Claim) else [])

    def history(self, decision_id: str) -> list[Record]:
        """The records about a decision, such as reviews, undos and notes, oldest first.

        Args:
            decision_id: The decision's id.
        """
        return self._ledger.query(followups_of, seq_of(decision_id))

    def _options_with(self, item: Claim | OpenedItem, disputed: Sequence[Option]) -> Answer:
        """A new label joins everyone's options only once it is final, but whoever settles the case needs it before."""
        if item.version:
            return self.options(item.version, item.asked.name, disputed)
        answer = item.asked.answer
        new = [label for label in disputed if answer.find(label) is None]
        return Answer("choice", (*answer.options, *new)) if new else answer

    def _review(
        self, item: Item, options: Answer, opened: OpenedItem, answer: Option, note: str | None, new_label: bool
    ) -> ReviewBody:
        if options.find(answer) is None:  # the page may have been open since before a label was renamed
            answer = self._ledger.query(renames_of, opened.system, item.question).get(str(answer), answer)
        options = options.with_tags([answer]) if new_label and options.kind == "labels" else options
        if new_label and options.kind == "choice" and options.find(answer) is None:
            is_number = isinstance(answer, int | float)  # as for a dispute, which reads it as its claims' kind
            option: Option = checked_text(str(answer) if is_number and not opened.version else answer, "A new label")
        else:
            option = options.require(answer, opened.trace.input)
        reviewer, is_new = checked_text(item.reviewer, "A reviewer's name"), opened.asked.answer.find(option) is None
        return ReviewBody(item.decision_id, item.question, option, reviewer, checked_note(note), is_new)

    def _undo(self, connection: Connection, review_ids: Sequence[str], reviewer: str, partly: bool) -> int:
        undos = []
        for id in dict.fromkeys(review_ids):
            if (record := fetch(connection, id, ReviewBody.kind)).body is None:
                continue  # An erasure has taken it back already.
            review = record.read(ReviewBody)
            if review.reviewer != reviewer.strip():
                raise ReviewConflict(f"Only {review.reviewer} can take back the answer {id}.")
            given = [one.id for one in opinions_on(connection, (seq_of(review.decision), review.question))]
            if id in given[:-1] and not partly:
                raise ReviewConflict(f"A colleague has answered {review.decision} since. A lead can reopen it.")
            if id in given[-1:]:
                undos.append(UndoBody(review.decision, review.question, id, review.reviewer))
        self._ledger.append(connection, undos)
        for undo in undos:
            record = fetch(connection, undo.decision)
            self._item_kinds[record.kind].undone(connection, record, undo.review)
        return len(undos)

    def _save(self, connection: Connection, reviews: Sequence[ReviewBody]) -> list[str]:
        drop_claims(connection, None, [(seq_of(review.decision), review.question) for review in reviews])
        return self._ledger.append(connection, reviews)


def _needs_second(
    connection: Connection, record: Record, question: str, share: float, asked: bool | None = None
) -> bool:
    """Whether a first answer gets a second opinion: on request, or as part of the policy's share."""
    if asked is None and (row := queue_row(connection, (record.seq, question))):
        asked = bool(row.wants_second)
    return bool(asked) or _draw(record) < share


def _draw(record: Record) -> float:
    """A random number from 0 to 1 that is always the same for one record, since it comes from its salted hash."""
    return int.from_bytes(record.hash[-4:]) / 2**32
