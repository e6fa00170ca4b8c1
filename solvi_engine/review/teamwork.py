"""Leading a queue: guidelines, due times, assignment, reopening, labels, and how the reviewers are doing."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import msgspec

from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import MAX_NOTE, checked_text, listed, shown, suggestion
from solvi_engine.errors import InputError, ReviewConflict
from solvi_engine.ledger.chain import Ledger, fetch, find_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.versions import Versions, require_standing, standing_of
from solvi_engine.review.claims import Item, leave_to_others
from solvi_engine.review.closing import why_closed
from solvi_engine.review.orders import Order, count_past_due, order_in_force, set_order
from solvi_engine.review.queue import PRIORITIES, Filter, count_older, is_open
from solvi_engine.review.records import AskBody, AssignmentBody, ReopenBody
from solvi_engine.review.reviews import Reviews
from solvi_engine.review.stakes import OrderBody, OrderKind
from solvi_engine.review.team_records import (
    MAX_DEFINITION,
    MAX_GUIDELINES,
    PolicyBody,
    RenameBody,
    Renames,
    assign,
    definitions_of,
    policy_of,
    renames_of,
)
from solvi_engine.review.view import last_opinion, queue_row

AskedIn = Callable[[Connection, str], Question | None]  # the question of a labelling job's queue, if it is one


class Standing(NamedTuple):
    reviewer: str
    answers: int
    last_day: int  # answers in the last 24 hours
    an_hour: float  # answers for each clock hour in which they gave any, bulk answers aside
    compared: int  # cases that a colleague answered too, unaware of the other answer
    agreed: int


class Teamwork:
    """What a lead does with the queue. A workspace has one as `teamwork`."""

    def __init__(self, ledger: Ledger, versions: Versions, reviews: Reviews, asked_in: AskedIn) -> None:
        self._asked_in = asked_in
        self._ledger = ledger
        self._database = ledger.database
        self._versions = versions
        self._reviews = reviews

    def policy(self, system: str) -> PolicyBody:
        """A queue's guidelines, due time and share of second opinions.

        Args:
            system: The name of a system, or of another queue.
        """
        return self._ledger.query(policy_of, system)

    def set_policy(
        self,
        system: str,
        *,
        by: str,
        guidelines: str | None = None,
        due_hours: float | None = None,
        second_opinions: float | None = None,
    ) -> None:
        """Change a queue's policy. What is left out stays as it is.

        Args:
            system: The name of a system, or of another queue.
            by: Who does it, for the ledger.
            guidelines: A text that reviewers see beside each item.
            due_hours: How long an item may wait before it is overdue; 0 for no limit.
            second_opinions: The share of items that a second reviewer answers too, from 0 to 1.
        """
        if system not in self._reviews.other_queues() and not self._ledger.query(self._asked_in, system):
            self._versions.of(system)
        given = {"guidelines": guidelines, "due_hours": due_hours, "second_opinions": second_opinions}
        changes: dict[str, object] = {name: value for name, value in given.items() if value is not None}
        changes["by"] = checked_text(by, "A name")
        with self._database.write() as connection:
            try:
                policy = msgspec.convert(msgspec.structs.asdict(policy_of(connection, system)) | changes, PolicyBody)
            except msgspec.ValidationError:
                raise InputError(
                    "second_opinions is a share from 0 to 1, due_hours is a number from 0 to 100,000, "
                    f"and guidelines are a text of at most {MAX_GUIDELINES:,} characters."
                ) from None
            self._ledger.append(connection, [policy])

    def order(self, system: str) -> Order:
        """The order in which a system's waiting cases come to reviewers.

        Args:
            system: The system's name.
        """
        return self._ledger.query(order_in_force, system)

    def set_order(self, system: str, order: OrderKind, *, by: str, column: str | None = None) -> Order:
        """Order a system's queue by what is at stake, the cases that already wait included.

        Args:
            system: The system's name.
            order: "cost" (the expected cost of a wrong answer), "largest" (a column's value), "due" (a column of
                dates, earliest first) or "oldest". "auto" is "cost" where the costs or the promise say which
                mistakes are worse, and otherwise "oldest".
            by: Who does it, for the ledger.
            column: For "largest" and "due". With "cost", a column such as the amount, by which that is multiplied.
        """
        live, by = self._versions.active(system), checked_text(by, "A name")
        with self._database.write() as connection:
            require_standing(connection, live.id, system)
            return set_order(
                self._ledger, connection, self._versions.body(live.id), OrderBody(system, order, column, by)
            )

    def define(self, system: str, label: Option, definition: str, *, by: str, question: str | None = None) -> None:
        """Say what a label means. Reviewers see that under the label.

        Args:
            system: The system's name.
            label: One of the question's answers.
            definition: What it means; "" removes the definition.
            by: Who does it, for the ledger.
            question: The question's name; by default, the first.
        """
        question, options = self._labels(system, question)
        if not (options.is_listed or options.kind in ("labels", "ranking")):
            raise InputError(f"“{question}” is answered with {options.allowed}, so it has no labels to define.")
        if (name := Answer("choice", options.options).find(label)) is None:
            raise InputError(f"{shown(label)} is not one of the answers. {suggestion(label, options.options)}")
        text = "" if not str(definition).strip() else checked_text(definition, "A definition", MAX_DEFINITION)
        with self._database.write() as connection:
            policy = policy_of(connection, system)
            defined = definitions_of(connection, system, question) | {str(name): text}
            policy.definitions = policy.definitions | {question: {key: text for key, text in defined.items() if text}}
            policy.by = checked_text(by, "A name")
            self._ledger.append(connection, [policy])

    def definitions(self, system: str, question: str) -> dict[str, str]:
        """What the labels mean, for those that have a definition.

        Args:
            system: The system's name.
            question: The question's name.
        """
        return self._ledger.query(definitions_of, system, question)

    def renames(self, system: str, question: str) -> Renames:
        """For each label that was renamed or merged, what it is called today.

        Args:
            system: The system's name.
            question: The question's name.
        """
        return self._ledger.query(renames_of, system, question)

    def overdue(self, system: str) -> int:
        """How many items have waited longer than the policy allows, or in a queue by due time, are past theirs.

        Args:
            system: The name of a system, or of another queue.
        """
        if self.order(system).in_force == "due":
            return self._ledger.query(count_past_due, system)
        if not (hours := self.policy(system).due_hours):
            return 0
        cutoff = (datetime.now(UTC) - timedelta(hours=hours)).isoformat()
        return self._ledger.query(count_older, system, cutoff)

    def assign(self, filter: Filter, *, by: str, to: str | None = None, priority: str | None = None) -> int:
        """Give waiting items a reviewer, a priority, or both. Returns their number.

        Args:
            filter: Which items.
            by: Who does it, for the ledger.
            to: The reviewer's name, or "" for anyone.
            priority: "high", "normal" or "low".
        """
        if priority not in (None, *PRIORITIES) or (to is None and priority is None):
            raise InputError(f"Name a reviewer, or one of the priorities {listed(PRIORITIES)}.")
        to, rank = to and checked_text(to, "A reviewer's name"), PRIORITIES.index(priority) if priority else None
        with self._database.write() as connection:
            return assign(self._ledger, connection, filter, AssignmentBody((), checked_text(by, "A name"), to, rank))

    def reopen(self, decision_id: str, *, by: str, why: str, question: str | None = None) -> None:
        """Put a decision into the queue again, whoever answered it. Its earlier answers stay in the ledger.

        It loses its assignment, and goes to others than the reviewer whose answer stood. That reviewer gets it only
        after `unskip`, unless they reopen it themselves.

        Args:
            decision_id: The decision's id.
            by: Who does it, for the ledger.
            why: Their reason, for the ledger.
            question: One question's name; by default, all that are not waiting.
        """
        by, why = checked_text(by, "A name"), checked_text(why, "The reason", MAX_NOTE)
        with self._database.write() as connection:
            reopen(self._ledger, connection, decision_id, by, why, question)

    def rename(self, system: str, old: Option, new: str, *, by: str, question: str | None = None) -> None:
        """Rename a label, or merge it into another. Final answers follow at once, the model after relearning.

        Args:
            system: The system's name.
            old: The label as it is now.
            new: Its new name, or the label to merge it into.
            by: Who does it, for the ledger.
            question: The question's name; by default, the first.
        """
        question, options = self._labels(system, question)
        old, new = options.require(old), checked_text(new, "A label")
        other = options.find(new)
        target = new if other in (None, old) else other
        if options.kind != "choice" or target == old or (other not in (None, old) and len(options.options) < 3):
            raise InputError(
                f"{shown(old)} cannot become {shown(new)}: only a choice can be renamed, and two answers must remain."
            )
        self._ledger.add(RenameBody(system, question, old, target, checked_text(by, "A name")))

    def standings(self, system: str | None = None) -> list[Standing]:
        """For each reviewer: how many answers they gave, how fast, and how often a colleague agreed.

        Args:
            system: Only answers in this queue.
        """
        yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
        rows: Iterable[tuple[str, int, int, int, int, int, int]] = self._database.rows(
            "SELECT reviewer, count(*), count(CASE WHEN time > ? THEN 1 END), count(CASE WHEN bulk = 0 THEN 1 END), "
            "count(DISTINCT CASE WHEN bulk = 0 THEN substr(time, 1, 13) END), count(agreed), "
            f"count(CASE WHEN agreed = 1 THEN 1 END) FROM opinions {'WHERE system = ?' * bool(system)} GROUP BY 1 "
            "ORDER BY 2 DESC, 1",
            (yesterday, system) if system else (yesterday,),
        )
        return [
            Standing(name, count, recent, single / max(hours, 1), *agreement)
            for name, count, recent, single, hours, *agreement in rows
        ]

    def _labels(self, system: str, question: str | None) -> tuple[str, Answer]:
        """The name of the question that is meant, and what a reviewer may answer to it today."""
        if of_job := self._ledger.query(self._asked_in, system):
            return of_job.name, of_job.answer
        live = self._versions.active(system).id
        names = [asked.name for asked in self._versions.body(live).questions]
        if (question := question or names[0]) not in names:
            raise InputError(f"Name one of the system's questions: {listed(names)}.")
        return question, self._reviews.options(live, question)


def reopen(ledger: Ledger, connection: Connection, decision_id: str, by: str, why: str, question: str | None) -> None:
    record, system, questions, closed = _reopenable(connection, decision_id)
    if question is not None and question not in questions:
        raise InputError(f"Name one of the decision's questions: {listed(questions)}.")
    if closed:
        raise ReviewConflict(f"{record.id} cannot be reopened: {closed}.")
    asked = [question] if question else questions
    if not (names := [name for name in asked if not is_open(connection, (record.seq, name))]):
        raise ReviewConflict(f"{record.id} is waiting in the queue already.")
    for name in names:
        if (last := last_opinion(connection, (record.seq, name))) and last.reviewer != by:
            leave_to_others(connection, Item(record.id, name, last.reviewer))
    ledger.append(connection, [ReopenBody(record.id, name, system, by, why) for name in names])


def _reopenable(connection: Connection, id: str) -> tuple[Record, str, list[str], str | None]:
    """A decision or a labelling job's case, with its queue, its questions, and why it is closed if it is."""
    if (found := find_seq(connection, seq_of(id))) and found.kind == AskBody.kind:
        ask = (record := fetch(connection, id)).read(AskBody)
        row = queue_row(connection, (record.seq, ask.question))
        return record, ask.system, [ask.question], None if row and not row.closed else "its job no longer asks for it"
    body = (record := fetch(connection, id, DecisionBody.kind)).read(DecisionBody)
    return record, standing_of(connection, body.version)[0], list(body.answers), why_closed(connection, record.seq)
