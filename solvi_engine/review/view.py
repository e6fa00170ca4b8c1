"""The queue's tables, and everything that writes to them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, is_decision
from solvi_engine.ledger.followups import link
from solvi_engine.ledger.forgetting import refuse_if_named
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import NameBody, renaming
from solvi_engine.ledger.views import CannotForget, Entry, View, dropping, scalar
from solvi_engine.review import records

Key = tuple[int, str]  # the record's number and the question

FIRST, SECOND, LEAD = range(3)  # an item's stage: whose answer it waits for
CLOSED, ARCHIVED = 1, 2  # why an item no longer waits, as closing.py sets it
# The conditions of partial indexes. A query uses such an index only if it repeats the condition word for word.
WAITING = "review IS NULL AND closed = 0"
SPOKEN_FOR = "(stage > 0 OR assignee IS NOT NULL)"
DEALT = f"{WAITING} AND drawn = 0 AND lot != 0"  # it waits in an order of what is at stake; see stakes.py
DOUBTED = "cause = 'doubted'"  # a labelled example, and no decision
NO_DECISION = "cause IN ('dispute', 'approval', 'unknown_result', 'to_label', 'blind_sample')"

_ENQUEUE = "INSERT INTO queue (seq, question, system, time, cause, suggestion, drawn) VALUES (?, ?, ?, ?, ?, ?, ?)"
_NO_REVIEW = "review = NULL, answer = NULL, reviewer = NULL, new_label = 0"
_FIRST_AGAIN = f"{_NO_REVIEW}, stage = {FIRST}, first = NULL"
_UNANSWERED = f"{_FIRST_AGAIN}, wants_second = 0"
_ROW = (
    "seq, question, system, time, cause, suggestion, drawn, review, answer, reviewer, "
    "new_label, stage, first, rank, assignee, reopen, wants_second"
)
SET_ASIDE = _ROW.split(", ")  # what `set_aside.earlier` lists


class QueueRow(NamedTuple):
    """The columns of an item that other modules read."""

    system: str
    time: str  # since when it waits
    cause: str
    suggestion: str | None
    review: str | None  # the id of the review that stands; None while the item waits
    answer: str | None  # that review's answer, in JSON
    stage: int
    rank: int  # its priority's place in PRIORITIES
    closed: int
    drawn: int
    first: str | None  # who gave the first of two opinions
    reopen: int | None  # the record that last reopened it. `cause` stays, so a spot check goes on counting as one.
    wants_second: int  # its first answer asked for a second opinion; an undo of that answer leaves this set
    turn: int  # this and the next are kept by stakes.py
    lot: int


def queue_row(connection: Connection, key: Key) -> QueueRow | None:
    sql = f"SELECT {', '.join(QueueRow._fields)} FROM queue WHERE seq = ? AND question = ?"
    return QueueRow._make(row) if (row := connection.execute(sql, key).fetchone()) else None


def enqueue(connection: Connection, key: Key, system: str, time: str, cause: str) -> None:
    """For handlers: let an item wait. One that is in the queue already loses its answers, and keeps its place."""
    sql = f"{_ENQUEUE} ON CONFLICT (seq, question) DO UPDATE SET {_UNANSWERED}"
    connection.execute(sql, (*key, system, time, cause, None, 0))


def dequeue(connection: Connection, key: Key, *, even_if_answered: bool = False) -> bool:
    """For handlers: take an item out of the queue. Returns whether that happened."""
    sql = f"DELETE FROM queue WHERE seq = ? AND question = ?{'' if even_if_answered else ' AND review IS NULL'}"
    return bool(connection.execute(sql, key).rowcount)


class Opinion(NamedTuple):
    place: int  # the review's record number
    id: str
    reviewer: str
    answer: str  # JSON
    stage: int


def opinions_on(connection: Connection, key: Key) -> list[Opinion]:
    """The answers that count for this item now, oldest first. Those from before it was sent back are not among them."""
    count = row.stage + bool(row.review) if (row := queue_row(connection, key)) else 0
    sql = "SELECT place, id, reviewer, answer, stage FROM opinions WHERE seq = ? AND question = ? ORDER BY place DESC"
    return list(map(Opinion._make, connection.execute(f"{sql} LIMIT ?", (*key, count))))[::-1]


def last_opinion(connection: Connection, key: Key) -> Opinion | None:
    return next(reversed(opinions_on(connection, key)), None)


def opinion_before(connection: Connection, key: Key, place: int) -> Opinion | None:
    """The last answer before record `place` that was not taken back."""
    sql = "SELECT place, id, reviewer, answer, stage FROM opinions WHERE seq = ? AND question = ? AND place < ?"
    row = connection.execute(f"{sql} ORDER BY place DESC LIMIT 1", (*key, place)).fetchone()
    return Opinion._make(row) if row else None


def settled_it(connection: Connection, key: Key, place: int) -> bool:
    """Whether the review in record `place` became the item's answer, as opposed to calling for another opinion."""
    sql = "SELECT settles FROM opinions WHERE seq = ? AND question = ? AND place = ?"
    return bool(scalar(connection, sql, *key, place))


def _update(connection: Connection, key: Key, changes: str, *values: object) -> None:
    connection.execute(f"UPDATE queue SET {changes} WHERE seq = ? AND question = ?", (*values, *key))


def _set_agreed(connection: Connection, key: Key, opinion: Opinion, agreed: int | None) -> None:
    sql = "UPDATE opinions SET agreed = ? WHERE seq = ? AND question = ? AND place = ?"
    connection.execute(sql, (agreed, *key, opinion.place))


def _on_requeues(connection: Connection, entries: Sequence[Entry[records.RequeueBody]]) -> None:
    for _, _, time, body in entries:
        if body.undoes and body.restored is None:
            _restore(connection, body.undoes)
        for seq, question, change in body.restored or ():
            sql = (
                "DELETE FROM set_aside WHERE seq = ? AND question = ? AND retraction >= ? RETURNING retraction, earlier"
            )
            if earlier := dict(connection.execute(sql, (seq, question, change)).fetchall()).get(change):
                _put_back(connection, (seq, question), earlier)
        for seq, question, label in body.labels:
            if (row := queue_row(connection, (seq, question))) and row.review and seq_of(row.review) == label:
                _set_aside(connection, body.retraction, seq, question)
        for seq, question, system, answer in body.changed:
            if is_decision(connection, seq):
                row = queue_row(connection, (seq, question))
                since = row.time if row and not row.review else time  # one that waits already stays as overdue as it is
                _set_aside(connection, body.retraction, seq, question)
                connection.execute(
                    f"{_ENQUEUE} ON CONFLICT (seq, question) DO UPDATE SET cause = excluded.cause, "
                    "suggestion = excluded.suggestion, time = excluded.time, reopen = NULL",
                    (seq, question, system, since, "changed", None if answer is None else str(answer), 0),
                )


def _set_aside(connection: Connection, retraction: int, seq: int, question: str) -> None:
    """Let an item wait again, and keep a copy of its row so that undoing the retraction can restore it."""
    key = (seq, question)
    row = connection.execute(f"SELECT {_ROW} FROM queue WHERE seq = ? AND question = ?", key).fetchone()
    sql = "INSERT INTO set_aside VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
    connection.execute(sql, (retraction, *key, json.dumps(row)))
    _update(connection, key, _UNANSWERED)


def _restore(connection: Connection, retraction: int) -> None:
    """For an undo of format 1: put back the rows that were set aside, except where someone has answered since."""
    sql = "DELETE FROM set_aside WHERE retraction = ? RETURNING seq, question, earlier"
    for seq, question, earlier in connection.execute(sql, (retraction,)).fetchall():
        key = (seq, question)
        sql = "SELECT min(retraction) FROM set_aside WHERE seq = ? AND question = ? AND retraction > ?"
        # If a later retraction sent it back too, it goes on waiting, and that one's undo restores the earlier state.
        if later := scalar(connection, sql, seq, question, retraction):
            sql = "UPDATE set_aside SET earlier = ? WHERE retraction = ? AND seq = ? AND question = ?"
            connection.execute(sql, (earlier, later, seq, question))
        else:
            _put_back(connection, key, earlier)


def _put_back(connection: Connection, key: Key, earlier: str) -> None:
    if (now := queue_row(connection, key)) and dequeue(connection, key) and (row := json.loads(earlier)):
        connection.execute(f"INSERT INTO queue ({_ROW}) VALUES ({', '.join('?' * len(row))})", row)
        _update(connection, key, "system = ?, closed = ?, turn = ?, lot = ?", now.system, now.closed, now.turn, now.lot)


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
        connection.executemany(_ENQUEUE, rows)
        if ranks := [(body.rank, seq) for seq, _, _, body in entries if body.rank is not None]:
            connection.executemany("UPDATE queue SET rank = ? WHERE seq = ?", ranks)


def _on_samples(connection: Connection, entries: Sequence[Entry[records.SampleBody]]) -> None:
    for seq, id, time, body in entries:
        connection.execute("INSERT INTO samples VALUES (?, ?, ?, ?)", (seq, id, body.system, body.version))
        kept = [drawn for drawn in body.wanted if is_decision(connection, drawn)]
        rows = [(drawn, body.question, body.system, time, "label_wanted", None, 1) for drawn in kept]
        connection.executemany(_ENQUEUE, rows)
        keys = [(drawn, body.question) for drawn in body.drawn]
        connection.executemany("UPDATE queue SET drawn = 1 WHERE seq = ? AND question = ?", keys)


def _on_doubts(connection: Connection, entries: Sequence[Entry[records.DoubtBody]]) -> None:
    rows = [(seq, body.question, body.system, time, "doubted", None, 0) for seq, _, time, body in entries]
    connection.executemany(_ENQUEUE, rows)


def _on_reviews(connection: Connection, entries: Sequence[Entry[records.ReviewBody]]) -> None:
    for seq, id, time, body in entries:
        key, answer = (seq_of(body.decision), body.question), msgspec.json.encode(body.answer).decode()
        if (row := queue_row(connection, key)) is None:
            continue
        system, stage = row.system, row.stage
        agreed = None
        if stage == SECOND and (first := last_opinion(connection, key)):
            agreed = int(first.answer == answer or body.agrees)
            _set_agreed(connection, key, first, agreed)
        settles = not ((stage == FIRST and body.second_opinion) or agreed == 0)
        opinion = (*key, seq, id, system, body.reviewer, answer, time, int(body.bulk), stage, agreed, int(settles))
        connection.execute("INSERT INTO opinions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", opinion)
        if stage == FIRST and body.second_opinion != bool(row.wants_second):
            _update(connection, key, "wants_second = ?", int(body.second_opinion))
        if not settles:
            _update(connection, key, "stage = ?, assignee = NULL, first = coalesce(first, ?)", stage + 1, body.reviewer)
        else:
            changes = "review = ?, answer = ?, reviewer = ?, new_label = ?"
            _update(connection, key, changes, id, answer, body.reviewer, int(body.new_label))
    link(connection, entries)


def _on_undos(connection: Connection, entries: Sequence[Entry[records.UndoBody]]) -> None:
    for _, _, _, body in entries:
        key = (seq_of(body.decision), body.question)
        sql = "DELETE FROM opinions WHERE seq = ? AND question = ? AND place = ? RETURNING stage"
        for (stage,) in connection.execute(sql, (*key, seq_of(body.review))).fetchall():
            _update(connection, key, _FIRST_AGAIN if stage == FIRST else f"{_NO_REVIEW}, stage = {stage}")
            if stage == SECOND and (first := last_opinion(connection, key)):
                _set_agreed(connection, key, first, None)
    link(connection, entries)


def _on_assignments(connection: Connection, entries: Sequence[Entry[records.AssignmentBody]]) -> None:
    sql = "UPDATE queue SET {} = ? WHERE seq = ? AND question = ?"
    for _, _, _, body in entries:
        if body.to is not None:
            connection.executemany(sql.format("assignee"), [(body.to or None, *item) for item in body.items])
        if body.rank is not None:
            connection.executemany(sql.format("rank"), [(body.rank, *item) for item in body.items])


def _on_reopens(connection: Connection, entries: Sequence[Entry[records.ReopenBody]]) -> None:
    connection.executemany(
        f"{_ENQUEUE} ON CONFLICT (seq, question) DO UPDATE SET {_UNANSWERED}, time = excluded.time",
        [(seq_of(b.decision), b.question, b.system, time, "reopened", None, 0) for _, _, time, b in entries],
    )
    connection.executemany(
        "UPDATE queue SET reopen = ?, assignee = NULL WHERE seq = ? AND question = ?",
        [(seq, seq_of(body.decision), body.question) for seq, _, _, body in entries],
    )
    link(connection, entries)


def _forget_answers(connection: Connection, entries: Sequence[Entry[Any]]) -> None:
    """An item that stays loses all its answers; the erasure then takes those in again that are not erased."""
    keys = {(seq_of(entry.body.decision), entry.body.question) for entry in entries}
    keys = {key for key in keys if fetch_seq(connection, key[0]).body is not None}
    if not keys:
        return
    seqs = {seq for seq, _ in keys}
    refuse_if_named(connection, [records.RequeueBody.kind, records.AssignmentBody.kind], seqs)
    reopenings = (e.seq for e in entries if isinstance(e.body, records.ReopenBody) and seq_of(e.body.decision) in seqs)
    comes_and_goes = any(question != "approval" and not is_decision(connection, seq) for seq, question in keys)
    if comes_and_goes or any(fetch_seq(connection, seq).body is None for seq in reopenings):
        raise CannotForget
    for key in keys:
        connection.execute("DELETE FROM opinions WHERE seq = ? AND question = ?", key)
        _update(connection, key, _UNANSWERED)


drop_items = dropping("queue", "opinions", "set_aside")  # for the forgetter of any kind of record that is queued

QUEUE = View(
    revision=1,
    tables={
        # `answer` is JSON, so that 1 and "1" stay apart. A row waits while `review` is NULL.
        "queue": "(seq INTEGER, question TEXT, system TEXT, time TEXT, cause TEXT, suggestion TEXT, drawn INTEGER, "
        "review TEXT, answer TEXT, reviewer TEXT, new_label INTEGER DEFAULT 0, stage INTEGER DEFAULT 0, "
        "first TEXT, rank INTEGER DEFAULT 1, assignee TEXT, closed INTEGER DEFAULT 0, reopen INTEGER, "
        "wants_second INTEGER DEFAULT 0, turn INTEGER DEFAULT 0, lot INTEGER DEFAULT 0, "
        "PRIMARY KEY (seq, question)) WITHOUT ROWID",
        "opinions": "(seq INTEGER, question TEXT, place INTEGER, id TEXT, system TEXT, reviewer TEXT, answer TEXT, "
        "time TEXT, bulk INTEGER, stage INTEGER, agreed INTEGER, settles INTEGER, "
        "PRIMARY KEY (seq, question, place)) WITHOUT ROWID",
        "samples": "(seq INTEGER PRIMARY KEY, id TEXT, system TEXT, version TEXT)",
        "set_aside": "(retraction INTEGER, seq INTEGER, question TEXT, earlier TEXT, "
        "PRIMARY KEY (seq, question, retraction)) WITHOUT ROWID",
    },
    indexes={
        "queue_waiting": "ON queue (drawn DESC, rank, seq, question, system, cause, suggestion, stage, first, "
        f"assignee, review, closed, reopen, lot) WHERE {WAITING}",
        "queue_spoken_for": f"ON queue (system) WHERE {WAITING} AND {SPOKEN_FOR}",
        "queue_others": f"ON queue (system) WHERE {NO_DECISION}",
        "queue_doubted": f"ON queue (system) WHERE {DOUBTED}",
        "queue_new_labels": "ON queue (system, question) WHERE new_label = 1",
        "opinions_in_bulk": "ON opinions (system, reviewer, place) WHERE bulk = 1",
    },
    on={
        DecisionBody: _on_decisions,
        records.ReviewBody: _on_reviews,
        records.UndoBody: _on_undos,
        records.NoteBody: link,
        records.SampleBody: _on_samples,
        records.DoubtBody: _on_doubts,
        records.RequeueBody: _on_requeues,
        records.AssignmentBody: _on_assignments,
        records.ReopenBody: _on_reopens,
        NameBody: renaming("queue", "opinions", "samples"),
    },
    forget={
        DecisionBody: drop_items,
        records.DoubtBody: drop_items,
        records.NoteBody: dropping(),
        **dict.fromkeys([records.ReviewBody, records.UndoBody, records.ReopenBody], _forget_answers),
    },
    quoting=["queue", "opinions", "set_aside"],
)
