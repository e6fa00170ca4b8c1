"""What became of a proposed call, for its record's page."""

from typing import NamedTuple

from solvi_engine.guard import history
from solvi_engine.guard.queue_items import CallDetails, details_of
from solvi_engine.guard.records import APPROVAL, APPROVE, CallBody
from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Record
from solvi_engine.review.records import ReviewBody
from solvi_engine.review.view import queue_row

_VERDICTS = {
    "allow": "The guard allowed it.",
    "deny": "The guard denied it.",
    "escalate": "The guard held it for a person.",
}


class CallStory(NamedTuple):
    details: CallDetails
    steps: list[str]  # what has happened to it so far, in order


def approval_of(connection: Connection, call: int) -> ReviewBody | None:
    """The reviewer's answer that stands for a held call."""
    item = queue_row(connection, (call, APPROVAL))
    return fetch(connection, item.review).read(ReviewBody) if item and item.review else None


def call_story(connection: Connection, record: Record) -> CallStory:
    call = record.read(CallBody)
    steps = [_VERDICTS[call.outcome]]
    if call.decision:
        steps.append(f"It repeats the request {call.decision}, which has the reviewer's answer and any result.")
        return CallStory(details_of(connection, call), steps)
    if review := approval_of(connection, record.seq):
        did = "approved" if review.answer == APPROVE else "refused"
        steps.append(f"{review.reviewer} {did} it" + (f": “{review.note}”" if review.note else "."))
        if did == "approved" and history.request_of(connection, record, once=False).state == "lapsed":
            steps.append("The approval has expired.")
    elif queue_row(connection, (record.seq, APPROVAL)):
        steps.append("It waits in the review queue.")
    return CallStory(details_of(connection, call), steps + _run(connection, record.seq, call))


def _run(connection: Connection, seq: int, call: CallBody) -> list[str]:
    state, result = history.state_of_run(connection, seq), history.result_of(connection, seq)
    if state is None:
        only_asked = call.outcome == "allow" and not call.to_run
        return ["The guard was only asked, so it has no record of a run." if only_asked else "It has not been run."]
    if result and result.error:
        steps = [f"It was run, and raised {result.error}."]
    elif result or state == "done":
        steps = ["It was run."]
    else:
        steps = ["It was started, and no result is recorded."]
    if answer := history.reviewers_answer(connection, seq):
        steps.append(f"A reviewer checked: {answer}.")
    return steps + ["A person has allowed it to be made again."] * (state == "waived")
