"""What the ledger knows about a call: its conversation, earlier runs, and a reviewer's answer."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import Literal, NamedTuple

from solvi_engine.guard import records
from solvi_engine.guard.messages import Message
from solvi_engine.guard.records import APPROVAL, ERASED, CallBody, MessageBody, ResultBody, chained
from solvi_engine.guard.verdicts import Finding, Outcome
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.records import COLUMNS, Record
from solvi_engine.ledger.views import scalar
from solvi_engine.review.records import ReviewBody
from solvi_engine.review.view import queue_row

RequestState = Literal["waiting", "approved", "refused", "lapsed", "used"]

REPEAT = Finding("once", "escalate", "This call, with these arguments, was already made.")
VARIANT = Finding("once", "escalate", "This request was already carried out; only what the user did not write differs.")
_UNKNOWN = Finding("once", "escalate", "This call was started before, and whether it had its effect is not known.")
_MAYBE = Finding("once", "escalate", "An earlier call of this tool was erased, so this one may be a repeat of it.")
_RUNS = "SELECT seq, state FROM guard_attempts WHERE system = ? AND tool = ? AND {} = ? AND started > ?"
_THREAD = (
    "WITH RECURSIVE thread (seq, earlier) AS (SELECT seq, earlier FROM guard_messages WHERE seq = ? UNION ALL "
    "SELECT m.seq, m.earlier FROM guard_messages m JOIN thread t ON m.seq = t.earlier AND m.seq < t.seq) "
    f"SELECT {COLUMNS} FROM thread t JOIN records r ON r.seq = t.seq ORDER BY r.seq"
)


class ApprovalRequest(NamedTuple):
    """An escalated call. It is `lapsed` once its answer has expired, or the same `once` call has run since."""

    record: Record
    state: RequestState
    finding: Finding


def store_conversation(
    ledger: Ledger, connection: Connection, messages: Sequence[Message], quoted: set[int]
) -> tuple[int, tuple[int, ...]]:
    """Adds the messages that are new. Returns the last one's record, and the records that are this call's own."""
    chains = list(accumulate(messages, chained, initial=""))

    def record_of(count: int) -> int:
        sql = "SELECT min(seq) FROM guard_messages WHERE chain = ?"
        return scalar(connection, sql, chains[count]) or 0 if count else 0

    known = bisect_left(range(1, len(chains)), True, key=lambda count: not record_of(count))
    first = head(connection)[0] + 1
    seqs = [record_of(known), *range(first, first + len(messages) - known)]
    ledger.append(connection, [MessageBody(*each) for each in zip(messages[known:], seqs, strict=False)])
    places = {at: record_of(at + 1) for at in quoted if 0 <= at < known} | dict(enumerate(seqs[1:], known))
    return seqs[-1], tuple(sorted(seq for at, seq in places.items() if messages[at].role != "system"))


def conversation_of(connection: Connection, call: CallBody) -> tuple[list[Message], bool]:
    """The messages back to the last erased one, and whether that is all of them."""
    bodies = [Record._make(row).read(MessageBody) for row in connection.execute(_THREAD, (call.conversation,))]
    return [body.message for body in bodies], not (bodies[0].after if bodies else call.conversation)


def earlier_run(connection: Connection, call: CallBody, since: int = 0) -> Finding | None:
    assert call.keys
    kinds = (("alike", call.keys.alike, REPEAT), ("asked", call.keys.asked, VARIANT), ("alike", ERASED, _MAYBE))
    for name, key, finding in kinds:
        for seq, state in connection.execute(_RUNS.format(name), (call.system, call.tool, key, since)).fetchall():
            if state != "waived" and reviewers_answer(connection, seq) != records.DID_NOT_HAPPEN:
                return finding if state == "done" or key == ERASED else _UNKNOWN
    return None


def latest_request(connection: Connection, key: str) -> Record | None:
    seq = scalar(connection, "SELECT max(seq) FROM guard_calls WHERE request = ?", key)
    return fetch_seq(connection, seq) if seq else None


def request_of(connection: Connection, record: Record, once: bool) -> ApprovalRequest:
    def request(state: RequestState, outcome: Outcome, why: str) -> ApprovalRequest:
        return ApprovalRequest(record, state, Finding(APPROVAL, outcome, why))

    call = record.read(CallBody)
    if state_of_run(connection, record.seq):
        return request("used", "allow", f"{record.id} was approved, and has been run.")
    if once and earlier_run(connection, call, record.seq):
        return request("lapsed", "deny", f"The same call has run since {record.id}.")
    if not (item := queue_row(connection, (record.seq, APPROVAL))) or item.review is None:
        return request("waiting", "escalate", f"It waits for a reviewer as {record.id}.")
    answered = fetch(connection, item.review)
    review = answered.read(ReviewBody)
    if (datetime.now(UTC) - datetime.fromisoformat(answered.time)).total_seconds() > call.seconds:
        return request("lapsed", "deny", f"The answer to {record.id} has expired.")
    note = f": “{review.note}”" if review.note else "."
    if review.answer == records.APPROVE:
        return request("approved", "allow", f"{review.reviewer} approved {record.id}{note}")
    return request("refused", "deny", f"{review.reviewer} refused {record.id}{note}")


def state_of_run(connection: Connection, call: int) -> str | None:
    return scalar(connection, "SELECT state FROM guard_attempts WHERE seq = ?", call) or None


def reviewers_answer(connection: Connection, call: int) -> str | None:
    """What a reviewer answered when asked whether a call without a result had its effect, or None."""
    item = queue_row(connection, (call, records.RESULT))
    return json.loads(item.answer) if item and item.answer else None


def result_of(connection: Connection, call: int) -> ResultBody | None:
    return next((record.read(ResultBody) for record in followups_of(connection, call, ResultBody.kind)), None)
