"""What the ledger knows about a call: its conversation, earlier runs, and a reviewer's answer."""

import json
from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import Literal, NamedTuple

from solvi_engine.guard.messages import Message
from solvi_engine.guard.records import (
    APPROVAL,
    APPROVE,
    DID_NOT_HAPPEN,
    ERASED,
    RESULT,
    CallBody,
    MessageBody,
    ResultBody,
    chained,
)
from solvi_engine.guard.verdicts import Finding
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import COLUMNS, Record
from solvi_engine.review.records import ReviewBody

REPEAT = Finding("once", "escalate", "This call, with these arguments, was already made.")
VARIANT = Finding("once", "escalate", "This request was already carried out; only what the user did not write differs.")
_UNKNOWN = Finding("once", "escalate", "This call was started before, and whether it had its effect is not known.")
_MAYBE = Finding("once", "escalate", "An earlier call of this tool was erased, so this one may be a repeat of it.")
_RUNS = (
    "SELECT a.state FROM guard_attempts a LEFT JOIN queue q ON q.seq = a.seq AND q.question = ? "
    "WHERE a.system = ? AND a.tool = ? AND a.{} = ? AND a.started > ? AND a.state != 'waived' "
    "AND coalesce(q.answer, '') != ? LIMIT 1"
)
_THREAD = (
    "WITH RECURSIVE thread (seq, earlier) AS (SELECT seq, earlier FROM guard_messages WHERE seq = ? UNION ALL "
    "SELECT m.seq, m.earlier FROM guard_messages m JOIN thread t ON m.seq = t.earlier AND m.seq < t.seq) "
    f"SELECT {COLUMNS} FROM thread t JOIN records r ON r.seq = t.seq ORDER BY r.seq"
)


class ApprovalRequest(NamedTuple):
    """An escalated call. It is `lapsed` once its answer has expired, or the same `once` call has run since."""

    record: Record
    state: Literal["waiting", "approved", "refused", "lapsed", "used"]
    finding: Finding


def store_conversation(
    ledger: Ledger, connection: Connection, messages: Sequence[Message], quoted: set[int]
) -> tuple[int, tuple[int, ...]]:
    """Adds the messages that are new. Returns the last one's record, and the records that are this call's own."""
    chains = list(accumulate(messages, chained, initial=""))

    def record_of(count: int) -> int:
        sql = "SELECT min(seq) FROM guard_messages WHERE chain = ?"
        return connection.execute(sql, (chains[count],)).fetchone()[0] or 0 if count else 0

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
    for column, key, finding in kinds:
        values = (RESULT, call.system, call.tool, key, since, json.dumps(DID_NOT_HAPPEN))
        if row := connection.execute(_RUNS.format(column), values).fetchone():
            return finding if row[0] == "done" or key == ERASED else _UNKNOWN
    return None


def latest_request(connection: Connection, key: str) -> Record | None:
    (seq,) = connection.execute("SELECT max(seq) FROM guard_calls WHERE request = ?", (key,)).fetchone()
    return fetch_seq(connection, seq) if seq else None


def request_of(connection: Connection, record: Record, once: bool) -> ApprovalRequest:
    call = record.read(CallBody)
    if state_of_run(connection, record.seq):
        return ApprovalRequest(
            record, "used", Finding(APPROVAL, "allow", f"{record.id} was approved, and has been run.")
        )
    if once and earlier_run(connection, call, record.seq):
        return ApprovalRequest(record, "lapsed", Finding(APPROVAL, "deny", f"The same call has run since {record.id}."))
    sql = "SELECT review FROM queue WHERE seq = ? AND question = ?"
    (review_id,) = connection.execute(sql, (record.seq, APPROVAL)).fetchone()
    if review_id is None:
        return ApprovalRequest(
            record, "waiting", Finding(APPROVAL, "escalate", f"It waits for a reviewer as {record.id}.")
        )
    answered = fetch(connection, review_id)
    review = answered.read(ReviewBody)
    if (datetime.now(UTC) - datetime.fromisoformat(answered.time)).total_seconds() > call.seconds:
        return ApprovalRequest(record, "lapsed", Finding(APPROVAL, "deny", f"The answer to {record.id} has expired."))
    note = f": “{review.note}”" if review.note else "."
    if review.answer == APPROVE:
        return ApprovalRequest(
            record, "approved", Finding(APPROVAL, "allow", f"{review.reviewer} approved {record.id}{note}")
        )
    return ApprovalRequest(record, "refused", Finding(APPROVAL, "deny", f"{review.reviewer} refused {record.id}{note}"))


def state_of_run(connection: Connection, call: int) -> str | None:
    row = connection.execute("SELECT state FROM guard_attempts WHERE seq = ?", (call,)).fetchone()
    return row[0] if row else None


def reviewers_word(connection: Connection, call: int) -> str | None:
    """Whether a call without a result had its effect."""
    row = connection.execute("SELECT answer FROM queue WHERE seq = ? AND question = ?", (call, RESULT)).fetchone()
    return json.loads(row[0]) if row and row[0] else None


def result_of(connection: Connection, call: int) -> ResultBody | None:
    sql = f"SELECT {COLUMNS} FROM followups f JOIN records r ON r.seq = f.seq WHERE f.decision = ? AND r.kind = ?"
    row = connection.execute(sql, (call, ResultBody.kind)).fetchone()
    return Record._make(row).read(ResultBody) if row else None
