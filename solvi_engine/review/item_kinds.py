"""What can wait in the queue. Each kind of record says how it is put to a reviewer, and what follows an answer."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple, Protocol

import msgspec

from solvi_engine.core.decision import DecisionTrace, Verdict, to_person
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import shown
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.versions import VersionBody, Versions
from solvi_engine.review.records import ReopenBody, ReviewBody
from solvi_engine.review.revisions import Revision
from solvi_engine.review.team_records import renames_of
from solvi_engine.review.view import Key, QueueRow, opinion_before, queue_row

BLIND = "This case was drawn at random to measure the system, so its answer stays hidden until you have given yours."


class OpenedItem(NamedTuple):
    system: str
    version: str | None
    asked: Question
    trace: DecisionTrace  # with one verdict for the question, which says why it waits
    exhibit: object = None  # more for the reviewer to see; its `kind` names the template that shows it
    case_key: str | None = None  # the caller's own id of the case
    revisions: tuple[Revision, ...] = ()
    hidden: tuple[str, ...] = ()  # the columns that would give away the answer which is being checked blind


class ItemKind(Protocol):
    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem: ...

    def answered(self, connection: Connection, record: Record, review_id: str, review: ReviewBody) -> None:
        """Runs in the review's transaction; raising refuses the answer."""
        return

    def undone(self, connection: Connection, record: Record, review_id: str) -> None:
        """Runs in the undo's transaction; raising refuses the undo."""
        return


class DecisionItems(ItemKind):
    """Nothing follows from an answer to a decision, or from its undo. `telling` names the columns with the answer."""

    def __init__(self, versions: Versions, telling: Callable[[VersionBody], tuple[str, ...]]) -> None:
        self._versions = versions
        self._telling = cache(lambda version: telling(versions.body(version)))

    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        body = record.read(DecisionBody)
        trace = body.trace()
        row = queue_row(connection, (record.seq, question))
        assert row
        asked = next(asked for asked in self._versions.body(body.version).questions if asked.name == question)
        verdict = trace.answers[question]
        blind = verdict.by != "human" and bool(row.drawn if row.reopen else row.cause != "changed")
        if row.reopen:
            trace.answers[question] = reopened(connection, (record.seq, question), row, verdict)
        elif row.cause == "changed":
            trace.answers[question] = _changed(verdict, asked, row.suggestion)
        elif blind:  # the reviewer must not be led by the system's answer
            trace.answers[question] = to_person(row.cause, BLIND)
        if blind:
            trace.facts.pop(question, None)
        if renames := renames_of(connection, row.system, question):
            merged: dict[Option, float] = {}
            for label, chance in trace.answers[question].candidates:
                label = renames.get(str(label), label)
                merged[label] = merged.get(label, 0.0) + chance
            trace.answers[question].candidates = tuple(merged.items())
        hidden = (*self._telling(body.version), *_named_like(question, trace.input)) if blind else ()
        return OpenedItem(row.system, body.version, asked, trace, case_key=body.key, hidden=hidden)


def _named_like(question: str, columns: Iterable[str]) -> list[str]:
    """A file that is decided may still have its column of labels."""
    from solvi_engine.tables.header import name_key

    return [column for column in columns if name_key(column) == name_key(question)]


def reopened(connection: Connection, key: Key, row: QueueRow, old: Verdict) -> Verdict:
    """Says who reopened it and why, and which answer stood. A spot check goes on hiding the system's answer."""
    assert row.reopen
    reopen, blind = fetch_seq(connection, row.reopen).read(ReopenBody), row.drawn and old.by != "human"
    why = f"{reopen.by} sent it back: “{reopen.why}”"
    if earlier := opinion_before(connection, key, row.reopen):
        why += f" {earlier.reviewer} had answered {shown(msgspec.json.decode(earlier.answer))}."
    elif old.answer is not None and not blind:
        why += f" The system had answered {shown(old.answer)}. {old.why}"
    verdict = to_person("reopened", why)
    verdict.candidates = () if blind else old.candidates
    return verdict


def _changed(old: Verdict, asked: Question, suggestion: str | None) -> Verdict:
    new = asked.answer.find(suggestion)
    then = "It went to a person" if old.answer is None else f"The answer was {shown(old.answer)}"
    now = "the system has no answer of its own" if new is None else f"it would be {shown(new)}"
    verdict = to_person("changed", f"{then}. What it rested on has changed, and now {now}.")
    verdict.candidates = () if new is None else ((new, 1.0),)
    return verdict
