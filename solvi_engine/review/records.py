"""What reviewers and outcomes add to the ledger."""

from typing import Any, Literal

from msgspec import Struct

from solvi_engine.core.decision import By
from solvi_engine.core.questions import Option
from solvi_engine.ledger.records import Body

Sample = Literal["complete", "random", "other"]  # how a set of outcomes was chosen from the decisions


class ReviewBody(Body):
    kind = "review"
    decision: str
    question: str
    answer: Option
    reviewer: str
    note: str | None = None
    new_label: bool = False  # the answer is not among the question's options
    bulk: bool = False  # given to a whole filter, without the case on screen
    second_opinion: bool = False  # a colleague answers too, unaware of this answer
    agrees: bool = False  # as a second opinion, it is the first one's answer under the label's present name


class AskBody(Body):
    """A row of a labelling job joins the queue."""

    kind = "ask"
    system: str  # the job's queue
    question: str
    job: int
    row: int
    input: dict[str, Any]  # packed
    cause: str
    candidates: tuple[tuple[Option, float], ...] = ()
    language: str = ""  # its code, if too few rows are in it for the machine to label them


class UndoBody(Body):
    """Takes a review back; the case waits again."""

    kind = "undo"
    decision: str
    question: str
    review: str
    reviewer: str


class NoteBody(Body):
    """A remark that was left while skipping a case."""

    kind = "note"
    decision: str
    question: str
    reviewer: str
    note: str


class SampleBody(Body):
    """Decisions that were drawn at random to calibrate the next version on. Those without a label join the queue."""

    kind = "sample"
    system: str
    version: str
    question: str
    drawn: tuple[int, ...]  # record numbers
    wanted: tuple[int, ...]  # those of them that had no label yet
    by: str | None = None


class Revised(Struct, array_like=True, gc=False):
    """What a decision would have read and answered, had a change to knowledge been known."""

    decision: int
    visible: bool  # a value differs, and not only the items that it rests on
    items: tuple[tuple[int, ...], ...]  # for each of its reads
    answers: dict[str, tuple[By, Option | None, str | None]]  # with their causes; none if it cannot be run again
    moments: tuple[int, ...] = ()  # for each read that a waiting case caught up on, the record as of which; else 0
    waiting: bool = False  # it had yet to be answered by a person
    # The facts that it would have looked up besides. Each is named by its first item, and has the items that stood.
    further: tuple[tuple[int, tuple[int, ...]], ...] = ()


class RequeueBody(Body):
    """What a change to knowledge does to the queue. It outlasts an erasure, so it holds only numbers and labels."""

    kind = "requeue"
    retraction: int  # or whichever record made the change: an import, or the fact that settled a dispute
    changed: tuple[tuple[int, str, str, Option | None], ...] = ()  # decision, question, system, and the answer now
    labels: tuple[tuple[int, str, int], ...] = ()  # decision, question, and the review or outcome that no longer counts
    undoes: int | None = None  # a retraction that no longer counts
    reason: int | None = None  # the record that says who made the change, and why
    revised: tuple[Revised, ...] = ()
    answered: tuple[tuple[int, str, int], ...] = ()  # those of `changed` that lose a person's answer, with its review
    # The items that go back to how they were before an earlier change, with that change. Format 1 lists none, and
    # means all that `undoes` had sent back.
    restored: tuple[tuple[int, str, int], ...] | None = None


class AssignmentBody(Body):
    kind = "assignment"
    items: tuple[tuple[int, str], ...]
    by: str
    to: str | None = None  # None: as it was; "": anyone
    rank: int | None = None


class ReopenBody(Body):
    kind = "reopen"
    decision: str
    question: str
    system: str
    by: str
    why: str


class DoubtBody(Body):
    """An example whose label looks wrong joins the queue. It names the example, and holds none of its values."""

    kind = "doubt"
    system: str
    version: str
    question: str
    examples: str  # the id of the record that first held it
    number: int
    by: str


class OutcomeBody(Body):
    """What turned out to be right. A later outcome for the same question replaces it."""

    kind = "outcome"
    decision: str
    question: str
    answer: Option
    sample: Sample  # only complete and random samples count toward the promise
    by: str
