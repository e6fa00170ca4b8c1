"""A row of a job as an item of the review queue, and the answers that it may be given."""

from typing import NamedTuple

from solvi_engine.core.decision import DecisionTrace, to_person
from solvi_engine.core.language_names import language_name
from solvi_engine.core.questions import Answer, Option, Question
from solvi_engine.core.wording import ERASED
from solvi_engine.labelling.records import BLIND_SAMPLE, JobChangeBody, LabellingBody, job_numbers, steps_of
from solvi_engine.ledger.chain import fetch_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.values import unpack_fields
from solvi_engine.review.item_kinds import ItemKind, OpenedItem, reopened
from solvi_engine.review.other_items import answers_in
from solvi_engine.review.records import AskBody
from solvi_engine.review.team_records import Renames, renames_of
from solvi_engine.review.view import queue_row
from solvi_engine.tables.documents.original import why_unreadable

_BLIND = "This case was drawn at random to certify the machine's labels, so it comes with no suggestion."
_UNSURE = "The machine is not sure of this case."
_STRAY = "The text seems to be in {}. The machine has too few such rows to learn from, so people label them."
_TYPICAL = "This case stands for many like it."


class Naming:
    """Gives a label the name and the spelling that it has today."""

    def __init__(self, renames: Renames, *known: Option) -> None:
        self.renames = renames
        self._spellings: dict[str, Option] = {}
        self.answers = tuple(label for label in dict.fromkeys(map(self, known)) if ERASED not in str(label))

    def __call__(self, label: Option) -> Option:
        label = self.renames.get(str(label), label)
        return self._spellings.setdefault(str(label).casefold(), label)


def changes_of(connection: Connection, job: int) -> list[JobChangeBody]:
    return [fetch_seq(connection, seq).read(JobChangeBody) for seq in steps_of(connection, job, JobChangeBody.kind)]


def is_put_away(changes: list[JobChangeBody]) -> bool:
    return next((change.archived for change in reversed(changes) if change.archived is not None), False)


def naming_of(connection: Connection, job: int, body: LabellingBody) -> Naming:
    """The answers are those that the lead has named, and then those that reviewers' answers have brought in."""
    added = (change.answer for change in changes_of(connection, job) if change.answer is not None)
    renames = renames_of(connection, body.queue, body.question)
    return Naming(renames, *body.answers, *added, *answers_in(connection, body.queue))


class RowDetails(NamedTuple):
    job: str
    number: int  # of the row, from 1
    kind: str = "labelling"


class RowItems(ItemKind):
    def __init__(self) -> None:
        # For each job: its body and its naming, as of the ledger's head. One claim opens many items.
        self._known: dict[int, tuple[tuple[int, bytes], LabellingBody, Naming]] = {}

    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        ask = record.read(AskBody)
        (job, naming), blind = self._job(connection, ask.job), ask.cause == BLIND_SAMPLE
        stray = ask.language and _STRAY.format(language_name(ask.language))
        usual = _BLIND if blind else _UNSURE if ask.candidates else _TYPICAL
        verdict = to_person(ask.cause, why_unreadable(ask.input) or stray or usual)
        chances: dict[Option, float] = {}
        for label, chance in ask.candidates:
            if naming(label) in naming.answers:
                chances[naming(label)] = chances.get(naming(label), 0.0) + chance
        verdict.candidates = tuple(chances.items())
        if (row := queue_row(connection, (record.seq, question))) and row.reopen:
            verdict = reopened(connection, (record.seq, question), row, verdict)
        trace = DecisionTrace(unpack_fields(ask.input), {}, {}, {}, {question: verdict})
        hidden = job.columns.scores.columns if blind and job.columns.scores else ()
        return OpenedItem(
            job.queue, None, _question(job, naming), trace, RowDetails(job.system, ask.row + 1), hidden=hidden
        )

    def question_of(self, connection: Connection, queue: str) -> Question | None:
        jobs = (self._job(connection, seq) for seq in job_numbers(connection).values())
        return next((_question(job, naming) for job, naming in jobs if job.queue == queue), None)

    def _job(self, connection: Connection, seq: int) -> tuple[LabellingBody, Naming]:
        now, known = head(connection), self._known.get(seq)
        if known is None or known[0] != now:
            body = fetch_seq(connection, seq).read(LabellingBody)
            known = self._known[seq] = now, body, naming_of(connection, seq, body)
        return known[1:]


def _question(job: LabellingBody, naming: Naming) -> Question:
    return Question(job.question, job.text, Answer("choice", naming.answers))
