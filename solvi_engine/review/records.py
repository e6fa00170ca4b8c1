"""What reviewers add to the ledger, and the queue that follows from it."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.views import Entry, View

ENQUEUE = "INSERT INTO queue (seq, question, system, time, cause, suggestion, drawn) VALUES (?, ?, ?, ?, ?, ?, ?)"
UNANSWERED = "review = NULL, answer = NULL, reviewer = NULL, new_label = 0"
_ROW = "seq, question, system, time, cause, suggestion, drawn, review, answer, reviewer, new_label"


class ReviewBody(Body):
    kind = "review"
    decision: str
    question: str
    answer: Option
    reviewer: str
    note: str | None = None
    new_label: bool = False  # the answer is not among the question's options
    bulk: bool = False  # given to a whole filter, without the case on screen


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


class RequeueBody(Body):
    """What a retraction sends back to the queue."""

    kind = "requeue"
    retraction: int
    changed: tuple[tuple[int, str, str, Option | None], ...] = ()  # decision, question, system, and the answer now
    labels: tuple[tuple[int, str, int], ...] = ()  # decision, question, and the review or outcome that no longer counts
    undoes: int | None = None  # a retraction whose cases go back to how they were, where nobody has answered since


def _on_requeues(connection: Connection, entries: Sequence[Entry[RequeueBody]]) -> None:
    for _, _, time, body in entries:
        if body.undoes:
            _restore(connection, body.undoes)
        for seq, question, label in body.labels:
            found = connection.execute(
                "SELECT review FROM queue WHERE seq = ? AND question = ?", (seq, question)
            ).fetchone()
            if found and found[0] and seq_of(found[0]) == label:
                _set_aside(connection, body.retraction, seq, question)
        for seq, question, system, answer in body.changed:
            if connection.execute("SELECT 1 FROM answers WHERE seq = ?", (seq,)).fetchone():  # unless it was erased
                _set_aside(connection, body.retraction, seq, question)
                connection.execute(
                    f"{ENQUEUE} ON CONFLICT (seq, question) DO UPDATE SET cause = excluded.cause, "
                    "suggestion = excluded.suggestion, time = excluded.time",
                    (seq, question, system, time, "changed", None if answer is None else str(answer), 0),
                )


def _set_aside(connection: Connection, retraction: int, seq: int, question: str) -> None:
    """Keep the item as it was, for an undo, and let it wait."""
    key = (seq, question)
    row = connection.execute(f"SELECT {_ROW} FROM queue WHERE seq = ? AND question = ?", key).fetchone()
    connection.execute(
        "INSERT INTO set_aside VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", (retraction, *key, json.dumps(row))
    )
    connection.execute(f"UPDATE queue SET {UNANSWERED} WHERE seq = ? AND question = ?", key)


def _restore(connection: Connection, retraction: int) -> None:
    sql = "DELETE FROM set_aside WHERE retraction = ? RETURNING seq, question, earlier"
    for seq, question, earlier in connection.execute(sql, (retraction,)).fetchall():
        sql = "SELECT min(retraction) FROM set_aside WHERE seq = ? AND question = ? AND retraction > ?"
        (later,) = connection.execute(sql, (seq, question, retraction)).fetchone()
        if later:  # it waits for that one's sake too, whose undo now has further to go back
            sql = "UPDATE set_aside SET earlier = ? WHERE retraction = ? AND seq = ? AND question = ?"
            connection.execute(sql, (earlier, later, seq, question))
            continue
        sql = "DELETE FROM queue WHERE seq = ? AND question = ? AND review IS NULL"
        if connection.execute(sql, (seq, question)).rowcount and (row := json.loads(earlier)):
            connection.execute(f"INSERT INTO queue ({_ROW}) VALUES ({', '.join('?' * len(row))})", row)


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    rows = []
    for seq, _, time, body in entries:
        for question, verdict in body.answers.items():
            if verdict.cause:
                suggestion = str(verdict.candidates[0][0]) if verdict.candidates else None
                rows.append((seq, question, body.system, time, verdict.cause, suggestion, 0))
            elif verdict.spot_check:
                rows.append((seq, question, body.system, time, "spot_check", None, 1))
    if rows:
        connection.executemany(ENQUEUE, rows)


def _on_samples(connection: Connection, entries: Sequence[Entry[SampleBody]]) -> None:
    for seq, id, time, body in entries:
        connection.execute("INSERT INTO samples VALUES (?, ?, ?, ?)", (seq, id, body.system, body.version))
        sql = "SELECT 1 FROM answers WHERE seq = ?"
        kept = [drawn for drawn in body.wanted if connection.execute(sql, (drawn,)).fetchone()]  # not erased since
        rows = [(drawn, body.question, body.system, time, "label_wanted", None, 1) for drawn in kept]
        connection.executemany(ENQUEUE, rows)
        keys = [(drawn, body.question) for drawn in body.drawn]
        connection.executemany("UPDATE queue SET drawn = 1 WHERE seq = ? AND question = ?", keys)


def _on_reviews(connection: Connection, entries: Sequence[Entry[ReviewBody]]) -> None:
    connection.executemany(
        "UPDATE queue SET review = ?, answer = ?, reviewer = ?, new_label = ? WHERE seq = ? AND question = ?",
        [
            (id, msgspec.json.encode(b.answer).decode(), b.reviewer, int(b.new_label), seq_of(b.decision), b.question)
            for _, id, _, b in entries
        ],
    )
    link(connection, entries)


def _on_undos(connection: Connection, entries: Sequence[Entry[UndoBody]]) -> None:
    connection.executemany(
        f"UPDATE queue SET {UNANSWERED} WHERE seq = ? AND question = ?",
        [(seq_of(entry.body.decision), entry.body.question) for entry in entries],
    )
    link(connection, entries)


def link(connection: Connection, entries: Sequence[Entry[Any]]) -> None:
    """List these records in the history of the decision that each is about."""
    connection.executemany("INSERT INTO followups VALUES (?, ?)", [(seq_of(e.body.decision), e.seq) for e in entries])


QUEUE = View(
    tables={
        # `answer` is JSON, so that 1 and "1" stay apart. A row waits while `review` is NULL.
        "queue": "(seq INTEGER, question TEXT, system TEXT, time TEXT, cause TEXT, suggestion TEXT, drawn INTEGER, "
        "review TEXT, answer TEXT, reviewer TEXT, new_label INTEGER DEFAULT 0, PRIMARY KEY (seq, question)) "
        "WITHOUT ROWID",
        "samples": "(seq INTEGER PRIMARY KEY, id TEXT, system TEXT, version TEXT)",
        "set_aside": "(retraction INTEGER, seq INTEGER, question TEXT, earlier TEXT, "
        "PRIMARY KEY (seq, question, retraction)) WITHOUT ROWID",
        "followups": "(decision INTEGER, seq INTEGER, PRIMARY KEY (decision, seq)) WITHOUT ROWID",
    },
    indexes={
        "queue_waiting": "ON queue (seq, question, system, cause, suggestion, drawn, review) WHERE review IS NULL",
        "queue_spot_checks": "ON queue (system, seq) WHERE cause = 'spot_check'",
        "queue_others": "ON queue (system) WHERE cause IN ('dispute', 'approval', 'unknown_result')",
        "queue_new_labels": "ON queue (system, question) WHERE new_label = 1",
    },
    on={
        DecisionBody: _on_decisions,
        ReviewBody: _on_reviews,
        UndoBody: _on_undos,
        NoteBody: link,
        SampleBody: _on_samples,
        RequeueBody: _on_requeues,
    },
)

# Who holds or has skipped an item is not history: it expires, and it is not in the ledger.
LEASES = (
    "CREATE TABLE IF NOT EXISTS claims (seq INTEGER, question TEXT, reviewer TEXT, expires REAL, "
    "PRIMARY KEY (seq, question)) WITHOUT ROWID",
    "CREATE TABLE IF NOT EXISTS skips (reviewer TEXT, seq INTEGER, question TEXT, "
    "PRIMARY KEY (reviewer, seq, question)) WITHOUT ROWID",
)
