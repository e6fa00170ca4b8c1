"""An escalated call as an item of the review queue."""

import logging
import threading
from typing import NamedTuple, Protocol
from weakref import WeakValueDictionary

from solvi_engine.core.decision import DecisionTrace, to_person
from solvi_engine.core.questions import Answer, Question
from solvi_engine.errors import InputError, ReviewConflict, SolviError
from solvi_engine.guard import history
from solvi_engine.guard.messages import Message
from solvi_engine.guard.records import APPROVAL, APPROVE, DID_NOT_HAPPEN, HAPPENED, REFUSE, RESULT, CallBody
from solvi_engine.guard.verdicts import Finding, Source, origin_in_words
from solvi_engine.ledger.chain import Ledger, fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.values import unpack
from solvi_engine.review.item_kinds import ItemKind, OpenedItem
from solvi_engine.review.records import ReviewBody


class Resumer(Protocol):
    """A guard, as far as an approval needs it."""

    def resume(self, call_id: str, /) -> object: ...


# The attached guards, which run a call when this process records its approval: by the ledger's id and their name.
RUNNERS: WeakValueDictionary[tuple[int, str], Resumer] = WeakValueDictionary()
_LATEST = 30  # messages that are shown, beside those that are quoted


class Turn(NamedTuple):
    number: int
    message: Message
    pieces: list[tuple[str, Source | None]]  # its text, cut where the values stand


class CallDetails(NamedTuple):
    tool: str
    arguments: dict[str, object]
    sources: list[tuple[Source, str]]  # each with its origin in words
    findings: tuple[Finding, ...]
    turns: list[Turn]
    whole: bool  # no message was erased
    kind: str = "guard"


class Calls:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def open(self, connection: Connection, record: Record, question: str) -> OpenedItem:
        call = record.read(CallBody)
        if question == RESULT:
            asked = Question(RESULT, f"Did {call.tool} have its effect?", Answer.choice([HAPPENED, DID_NOT_HAPPEN]))
            verdict = to_person("unknown_result", self._why_unknown(connection, record))
        else:
            asked = Question(APPROVAL, f"May the agent run {call.tool}?", Answer.choice([APPROVE, REFUSE]))
            verdict = to_person("approval", self._what_follows(connection, record, call))
        details = details_of(connection, call)
        trace = DecisionTrace(
            {"tool": None, **details.arguments} | {"tool": call.tool}, {}, {}, {}, {question: verdict}
        )
        return OpenedItem(call.system, None, asked, trace, details)

    def answered(self, connection: Connection, record: Record, review_id: str, review: ReviewBody) -> None:
        if review.new_label:
            raise InputError("A call takes one of the two answers shown. Put anything else in the note.")
        call = record.read(CallBody)
        if review.answer == APPROVE and call.to_run and (guard := RUNNERS.get((id(self._ledger), call.system))):
            threading.Thread(target=self._run_after_commit, args=(guard, record.id), daemon=False).start()

    def undone(self, connection: Connection, record: Record, review_id: str) -> None:
        question = fetch(connection, review_id).read(ReviewBody).question
        if question == APPROVAL and history.state_of_run(connection, record.seq):
            raise ReviewConflict(f"{record.id} has been run, so its approval cannot be taken back.")

    def _run_after_commit(self, guard: Resumer, call: str) -> None:
        self._ledger.database.wait_for_writer()
        try:
            guard.resume(call)
        except SolviError as error:  # the approval stands, so the agent can still resume it
            logging.getLogger(__name__).warning("%s was approved, but could not be run here: %s", call, error)

    @staticmethod
    def _what_follows(connection: Connection, record: Record, call: CallBody) -> str:
        if history.state_of_run(connection, record.seq):
            return "It has run already, and no answer runs it again."
        if history.earlier_run(connection, call, record.seq):
            return "The same call may have run since this one was proposed."
        return "An approval covers these arguments, for one run. Policies that deny are checked again first."

    @staticmethod
    def _why_unknown(connection: Connection, record: Record) -> str:
        result = history.result_of(connection, record.seq)
        ended = f"It raised {result.error}." if result else "It gave no result: it was cut off, or is still running."
        return f"{ended} Look in the system that it acts on. Your answer runs nothing."


def item_kinds(ledger: Ledger) -> dict[str, ItemKind]:
    return {CallBody.kind: Calls(ledger)}


def details_of(connection: Connection, call: CallBody) -> CallDetails:
    messages, whole = history.conversation_of(connection, call)
    given = unpack(call.input)
    arguments = given if isinstance(given, dict) else {"arguments": given}  # A denied call may have had anything.
    sources = [(source, origin_in_words(source.origin)) for source in call.sources]
    turns = _turns(messages, call.sources if whole else ())
    return CallDetails(call.tool, arguments, sources, call.findings + call.history, turns, whole)


def _turns(messages: list[Message], sources: tuple[Source, ...]) -> list[Turn]:
    quoted = {source.message for source in sources}
    turns = []
    for at, message in enumerate(messages):
        if at in quoted or at >= len(messages) - _LATEST:
            pieces: list[tuple[str, Source | None]] = []
            done = 0
            for source in sorted((s for s in sources if s.message == at), key=lambda source: source.start):
                if source.start >= done:
                    pieces += [(message.text[done : source.start], None)]
                    pieces += [(message.text[source.start : source.end], source)]
                    done = source.end
            turns.append(Turn(at + 1, message, [*pieces, (message.text[done:], None)]))
    return turns
