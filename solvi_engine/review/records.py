"""What reviewers add to the ledger, and the queue that follows from it."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.views import Entry, View

ENQUEUE = "INSERT INTO queue (seq, question, system, time, cause, suggestion, drawn) VALUES (?, ?, ?, ?, ?, ?, ?)"
FIRST, SECOND, LEAD = range(3)  # an item's stage: whose answer it waits for
_NO_REVIEW = "review = NULL, answer = NULL, reviewer = NULL, new_label = 0"
UNANSWERED = f"{_NO_REVIEW}, stage = {FIRST}, first = NULL"
SPOKEN_FOR = "(stage > 0 OR assignee IS NOT NULL)"
NO_DECISION = "cause IN ('dispute', 'approval', 'unknown_result')"  # word for word, a query uses its index
_ROW = (
    "seq, question, system, time, cause, suggestion, drawn, review, answer, reviewer, "
    "new_label, stage, first, rank, assignee"
)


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
    for seq, id, time, body in entries:
        key, answer = (seq_of(body.decision), body.question), msgspec.json.encode(body.answer).decode()
        row = connection.execute("SELECT system, stage FROM queue WHERE seq = ? AND question = ?", key).fetchone()
        if row is None:
            continue
        system, stage = row
        agreed = None
        if stage == SECOND and (first := last_opinion(connection, key)):
            agreed = int(first.answer == answer)
            connection.execute(
                "UPDATE opinions SET agreed = ? WHERE seq = ? AND question = ? AND place = ?",
                (agreed, *key, first.place),
            )
        opinion = (*key, seq, id, system, body.reviewer, answer, time, int(body.bulk), stage, agreed)
        connection.execute("INSERT INTO opinions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", opinion)
        if (stage == FIRST and body.second_opinion) or agreed == 0:
            sql = (
                "UPDATE queue SET stage = ?, assignee = NULL, first = coalesce(first, ?) WHERE seq = ? AND question = ?"
            )
            connection.execute(sql, (stage + 1, body.reviewer, *key))
        else:
            sql = "UPDATE queue SET review = ?, answer = ?, reviewer = ?, new_label = ? WHERE seq = ? AND question = ?"
            connection.execute(sql, (id, answer, body.reviewer, int(body.new_label), *key))
    link(connection, entries)


def _on_undos(connection: Connection, entries: Sequence[Entry[UndoBody]]) -> None:
    for _, _, _, body in entries:
        key = (seq_of(body.decision), body.question)
        sql = "DELETE FROM opinions WHERE seq = ? AND question = ? AND place = ? RETURNING stage"
        for (stage,) in connection.execute(sql, (*key, seq_of(body.review))).fetchall():
            as_before = UNANSWERED if stage == FIRST else f"{_NO_REVIEW}, stage = {stage}"
            connection.execute(f"UPDATE queue SET {as_before} WHERE seq = ? AND question = ?", key)
            if stage == SECOND and (first := last_opinion(connection, key)):
                connection.execute(
                    "UPDATE opinions SET agreed = NULL WHERE seq = ? AND question = ? AND place = ?",
                    (*key, first.place),
                )
    link(connection, entries)


class Opinion(NamedTuple):
    place: int  # the review's record number
    id: str
    reviewer: str
    answer: str  # JSON
    stage: int


def opinions_on(connection: Connection, key: tuple[int, str]) -> list[Opinion]:
    """The answers that count for this item now, oldest first. Those from before it was sent back are not among them."""
    row = connection.execute("SELECT stage, review FROM queue WHERE seq = ? AND question = ?", key).fetchone()
    sql = (
        "SELECT place, id, reviewer, answer, stage FROM opinions WHERE seq = ? AND question = ? "
        "ORDER BY place DESC LIMIT ?"
    )
    return list(map(Opinion._make, connection.execute(sql, (*key, row[0] + bool(row[1]) if row else 0))))[::-1]


def last_opinion(connection: Connection, key: tuple[int, str]) -> Opinion | None:
    return next(reversed(opinions_on(connection, key)), None)


def link(connection: Connection, entries: Sequence[Entry[Any]]) -> None:
    """List these records in the history of the decision that each is about."""
    connection.executemany("INSERT INTO followups VALUES (?, ?)", [(seq_of(e.body.decision), e.seq) for e in entries])


QUEUE = View(
    tables={
        # `answer` is JSON, so that 1 and "1" stay apart. A row waits while `review` is NULL.
        "queue": "(seq INTEGER, question TEXT, system TEXT, time TEXT, cause TEXT, suggestion TEXT, drawn INTEGER, "
        "review TEXT, answer TEXT, reviewer TEXT, new_label INTEGER DEFAULT 0, stage INTEGER DEFAULT 0, "
        "first TEXT, rank INTEGER DEFAULT 1, assignee TEXT, PRIMARY KEY (seq, question)) WITHOUT ROWID",
        "opinions": "(seq INTEGER, question TEXT, place INTEGER, id TEXT, system TEXT, reviewer TEXT, answer TEXT, "
        "time TEXT, bulk INTEGER, stage INTEGER, agreed INTEGER, PRIMARY KEY (seq, question, place)) WITHOUT ROWID",
        "samples": "(seq INTEGER PRIMARY KEY, id TEXT, system TEXT, version TEXT)",
        "set_aside": "(retraction INTEGER, seq INTEGER, question TEXT, earlier TEXT, "
        "PRIMARY KEY (seq, question, retraction)) WITHOUT ROWID",
        "followups": "(decision INTEGER, seq INTEGER, PRIMARY KEY (decision, seq)) WITHOUT ROWID",
    },
    indexes={
        "followups_by_time": "ON followups (seq)",
        "queue_waiting": "ON queue (rank, seq, question, system, cause, suggestion, drawn, stage, first, assignee, "
        "review) WHERE review IS NULL",
        "queue_spot_checks": "ON queue (system, seq) WHERE cause = 'spot_check'",
        "queue_spoken_for": f"ON queue (system) WHERE review IS NULL AND {SPOKEN_FOR}",
        "queue_others": f"ON queue (system) WHERE {NO_DECISION}",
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
