"""Attaching what turned out to be right to stored decisions."""

from collections.abc import Iterable
from typing import get_args

from solvi_engine.core.questions import Answer, Option
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import InputError, NotFound
from solvi_engine.ledger.chain import Ledger, fetch
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.review.records import OutcomeBody, Sample
from solvi_engine.review.reviews import Reviews

COUNTING = (
    "Outcomes count toward the promise only when they are a complete or a random sample of the decisions. Complaints "
    "and corrections are neither: they would make the error look worse than it is."
)


class Outcomes:
    """What turned out to be right. A workspace has one as `outcomes`."""

    def __init__(self, ledger: Ledger, reviews: Reviews) -> None:
        self._ledger = ledger
        self._reviews = reviews

    def attach(
        self,
        decision_id: str,
        answer: Option,
        *,
        by: str,
        sample: Sample = "other",
        question: str | None = None,
        new_labels: bool = False,
    ) -> str:
        """Record the true answer of one decision, and return the record's id. It replaces an earlier outcome.

        Args:
            decision_id: The decision's id.
            answer: The true answer.
            by: Who reports it, for the ledger.
            sample: How the decisions were chosen: "complete", "random" or "other". Relearning uses all three; only the
                first two count toward the measured error.
            question: The question's name, if the system has several.
            new_labels: Whether an answer outside a choice's options is accepted as a new label.
        """
        outcomes = [(decision_id, answer)]
        return self.attach_many(outcomes, by=by, sample=sample, question=question, new_labels=new_labels)[0]

    def attach_many(
        self,
        outcomes: Iterable[tuple[str, Option]],
        *,
        by: str,
        sample: Sample = "other",
        question: str | None = None,
        new_labels: bool = False,
    ) -> list[str]:
        """Record the true answers of several decisions, either all or none, and return the records' ids.

        Args:
            outcomes: Pairs of a decision's id and its true answer.
            by: Who reports it, for the ledger.
            sample: How the decisions were chosen: "complete", "random" or "other". Relearning uses all three; only the
                first two count toward the measured error.
            question: The question's name, if the system has several.
            new_labels: Whether an answer outside a choice's options is accepted as a new label.
        """
        if sample not in get_args(Sample):
            raise InputError(f"sample is one of {listed(get_args(Sample))}; got {shown(sample)}. {COUNTING}")
        if not isinstance(by, str) or not by.strip():
            raise InputError("Say who reports these outcomes (by).")
        options: dict[tuple[str, str], Answer] = {}
        bodies = []
        with self._ledger.database.write() as connection:
            for number, (decision_id, answer) in enumerate(outcomes, 1):
                try:
                    record = fetch(connection, decision_id, DecisionBody.kind)
                    body = record.read(DecisionBody)
                    asked = question or next(iter(body.answers))
                    if asked not in body.answers or (question is None and len(body.answers) > 1):
                        raise InputError(f"Name one of the decision's questions: {listed(body.answers)}.")
                    if (body.version, asked) not in options:
                        options[body.version, asked] = self._reviews.options(body.version, asked)
                    allowed = options[body.version, asked]
                    is_new = new_labels and allowed.kind == "choice" and allowed.find(answer) is None
                    if is_new:
                        allowed = options[body.version, asked] = Answer.choice([*allowed.options, str(answer).strip()])
                    elif new_labels and allowed.kind == "labels":
                        allowed = options[body.version, asked] = allowed.with_tags([answer])
                    label = allowed.require(answer, body.input)
                    bodies.append(OutcomeBody(record.id, asked, label, sample, by.strip()))
                except (InputError, NotFound) as error:
                    raise type(error)(f"Outcome {number}: {error}") from None
            return self._ledger.append(connection, bodies)
