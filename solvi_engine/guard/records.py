"""What the guard adds to the ledger."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any, Literal

import msgspec

from solvi_engine.guard.messages import Message
from solvi_engine.guard.verdicts import Finding, Keys, Outcome, Source
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import add_followups, link
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.views import Entry, View, column, dropping, scalar
from solvi_engine.review.view import dequeue, drop_items, enqueue

APPROVAL, APPROVE, REFUSE = "approval", "approve", "refuse"  # a question of the queue, and its answers
RESULT, HAPPENED, DID_NOT_HAPPEN = "result", "it happened", "it did not happen"
ERASED = ""  # in place of the key of a `once` call whose record is gone

_encode = msgspec.json.Encoder().encode


class MessageBody(Body):
    """One message, stored once. It holds no hash of the earlier ones, which would outlive their erasure."""

    kind = "message"
    message: Message
    after: int = 0  # the record of the message before it


class CallBody(Body):
    """A proposed call, with the guard's verdict on it."""

    kind = "call"
    system: str
    tool: str
    input: Any  # the arguments as they were proposed
    outcome: Outcome
    findings: tuple[Finding, ...] = ()  # from the call and its conversation; replay works these out again
    history: tuple[Finding, ...] = ()  # from the ledger: earlier runs, and a reviewer's answer
    sources: tuple[Source, ...] = ()
    facts: dict[str, Any] = {}
    conversation: int = 0  # the record of its last message
    messages: tuple[int, ...] = ()  # the records that are erased with this one
    keys: Keys | None = None
    to_run: bool = False  # it came through `call`, not `check`
    seconds: float = 0  # for which a reviewer's answer holds
    decision: str | None = None  # the earlier escalation that this call is covered by, or waits with
    rulebook: int = 0  # the record of the guard's rules, where they are data alone


class AttemptBody(Body):
    """A tool's start or end. It holds nothing of the arguments and is never erased, so no erasure undoes a run."""

    kind = "attempt"
    system: str
    tool: str
    call: int  # the record of the call, or of the escalation that was approved
    state: Literal["started", "done", "waived"]
    once: bool = False
    watched: bool = False  # until it is done, it stands in the queue
    by: str | None = None  # who waived it


class ResultBody(Body):
    kind = "result"
    system: str
    decision: str
    value: Any = None
    error: str | None = None


class RulebookBody(Body):
    """The whole definition of a guard that has no Python code, so that its verdicts replay from the ledger alone."""

    kind = "rulebook"
    system: str
    settings: dict[str, Any]
    tools: dict[str, dict[str, Any]]


def chained(before: str, message: Message) -> str:
    """A hash of a conversation up to this message. Only the view holds it, so an erasure removes it too."""
    return sha256(before.encode() + _encode(message)).hexdigest()[:32]


def digest_of(rulebook: RulebookBody) -> str:
    return sha256(_encode(rulebook)).hexdigest()


def _on_messages(connection: Connection, entries: Sequence[Entry[MessageBody]]) -> None:
    chains: dict[int, str | None] = {0: ""}
    rows = []
    for seq, _, _, body in entries:
        if body.after not in chains:
            chains[body.after] = scalar(connection, "SELECT chain FROM guard_messages WHERE seq = ?", body.after)
        before = chains[body.after]
        chains[seq] = None if before is None else chained(before, body.message)
        rows.append((seq, body.after, chains[seq]))
    connection.executemany("INSERT INTO guard_messages VALUES (?, ?, ?)", rows)


def _on_calls(connection: Connection, entries: Sequence[Entry[CallBody]]) -> None:
    for entry in entries:
        seq, _, time, body = entry
        add_followups(connection, ((seq, message) for message in body.messages))
        if body.decision:
            link(connection, [entry])
        elif body.keys and body.outcome != "deny":
            asks = body.outcome == "escalate"
            row = (seq, body.keys.exact if asks else None, body.keys.alike, body.keys.asked)
            connection.execute("INSERT INTO guard_calls VALUES (?, ?, ?, ?)", row)
            if asks:
                enqueue(connection, (seq, APPROVAL), body.system, time, "approval")


def _on_attempts(connection: Connection, entries: Sequence[Entry[AttemptBody]]) -> None:
    for seq, _, time, body in entries:
        if body.state == "started":
            call = connection.execute("SELECT alike, asked FROM guard_calls WHERE seq = ?", (body.call,)).fetchone()
            keys = call or (ERASED if body.once else None, None)
            row = (body.call, seq, body.system, body.tool, *keys, body.state)
            connection.execute("INSERT INTO guard_attempts VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            if call and body.watched:
                enqueue(connection, (body.call, RESULT), body.system, time, "unknown_result")
        else:
            connection.execute("UPDATE guard_attempts SET state = ? WHERE seq = ?", (body.state, body.call))
            dequeue(connection, (body.call, RESULT), even_if_answered=True)


def _on_rulebooks(connection: Connection, entries: Sequence[Entry[RulebookBody]]) -> None:
    rows = [(digest_of(entry.body), entry.seq) for entry in entries]
    connection.executemany("INSERT INTO guard_rulebooks VALUES (?, ?) ON CONFLICT DO NOTHING", rows)


def _forget_messages(connection: Connection, entries: Sequence[Entry[MessageBody]]) -> None:
    """The later messages of their conversations lose the hash that covered them."""
    dropping("guard_messages")(connection, entries)
    due = [entry.seq for entry in entries]
    while due:
        sql = "UPDATE guard_messages SET chain = NULL WHERE earlier = ? AND chain IS NOT NULL RETURNING seq"
        due += column(connection, sql, due.pop())


def _forget_calls(connection: Connection, entries: Sequence[Entry[CallBody]]) -> None:
    dropping("guard_calls")(connection, entries)
    drop_items(connection, entries)
    for entry in entries:
        if started := scalar(connection, "SELECT started FROM guard_attempts WHERE seq = ?", entry.seq):
            alike = ERASED if fetch_seq(connection, started).read(AttemptBody).once else None
            connection.execute("UPDATE guard_attempts SET alike = ?, asked = NULL WHERE seq = ?", (alike, entry.seq))


GUARD = View(
    revision=1,
    tables={
        "guard_messages": "(seq INTEGER PRIMARY KEY, earlier INTEGER, chain TEXT)",
        "guard_calls": "(seq INTEGER PRIMARY KEY, request TEXT, alike TEXT, asked TEXT)",
        # `seq` is the call's, so a call cannot start twice.
        "guard_attempts": "(seq INTEGER PRIMARY KEY, started INTEGER, system TEXT, tool TEXT, alike TEXT, "
        "asked TEXT, state TEXT)",
        "guard_rulebooks": "(digest TEXT PRIMARY KEY, seq INTEGER)",
    },
    indexes={
        "guard_messages_chain": "ON guard_messages (chain)",
        "guard_messages_earlier": "ON guard_messages (earlier)",
        "guard_calls_request": "ON guard_calls (request, seq) WHERE request IS NOT NULL",
        "guard_attempts_alike": "ON guard_attempts (system, tool, alike)",
        "guard_attempts_asked": "ON guard_attempts (asked)",
    },
    on={
        MessageBody: _on_messages,
        CallBody: _on_calls,
        AttemptBody: _on_attempts,
        ResultBody: link,
        RulebookBody: _on_rulebooks,
    },
    forget={MessageBody: _forget_messages, CallBody: _forget_calls, ResultBody: dropping()},
)
