"""The labels of decisions: what reviewers answered and what turned out to be right. An outcome overrules a review."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.changes import AT_ONCE
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.decisions import WITHDRAWN
from solvi_engine.ledger.followups import link
from solvi_engine.ledger.forgetting import refuse_if_named
from solvi_engine.ledger.records import COLUMNS, Record, seq_of
from solvi_engine.ledger.views import Entry, View, column, scalar
from solvi_engine.review.records import OutcomeBody, RequeueBody, SampleBody
from solvi_engine.review.turns import fair_sample
from solvi_engine.review.view import DOUBTED, WAITING

Label = tuple[int, str, str, Option]  # the decision's number, the question, the review's or outcome's id, the answer

_OUTCOME_COLUMNS = "seq INTEGER, question TEXT, outcome TEXT, answer TEXT, counts INTEGER, person TEXT"
# An outcome that is no random sample may be a complaint, so it says nothing about how often the system is wrong.
_TRUTHS = """
SELECT seq, question, answer, 1 AS outcome, 0 AS waits FROM outcomes WHERE counts = 1 AND seq >= :start AND seq < :stop
UNION ALL
SELECT seq, question, CASE WHEN cause = 'changed' THEN NULL ELSE answer END, 0,
    CASE WHEN closed = 0 AND cause = 'spot_check' THEN 1 ELSE 0 END
FROM queue q WHERE system = :system AND seq >= :start AND seq < :stop AND {}
    AND NOT EXISTS (SELECT 1 FROM outcomes o WHERE o.seq = q.seq AND o.question = q.question AND counts = 1)
"""
_JUDGED = (
    "SELECT t.seq, t.question, a.version, r.time, t.answer, t.outcome, t.waits FROM ({}) t "
    "CROSS JOIN answers a ON a.seq = t.seq AND a.question = t.question CROSS JOIN records r ON r.seq = t.seq "
    "WHERE a.system = :system AND a.route IN ({}) ORDER BY 1 DESC, 2"
)
_CHECKS = _JUDGED.format(_TRUTHS.format("drawn = 1 AND cause != 'label_wanted'"), "'s1', 's2'")
_LABELLED = _JUDGED.format(
    _TRUTHS.format("review IS NOT NULL AND cause NOT IN ('changed', 'reopened')"), "'s1', 's2', 'human'"
)
_SAME_ITEM = "q.seq = a.seq AND q.question = a.question"


class Aftermath(NamedTuple):
    """What became of one answer. Each field is None where there is no such thing."""

    cause: str | None  # why it joined the queue
    open: bool | None  # whether the queue may still ask for it
    review: str | None  # the id of the review that stands
    outcome: str | None  # the true answer, in JSON


def standing_labels(connection: Connection, *, system: str | None = None, by: str | None = None) -> Iterator[Label]:
    """The labels of one system's decisions, or those that one person gave. Reviews come first, then outcomes."""
    for source, origin, person in (("queue", "review", "reviewer"), ("outcomes", "outcome", "person")):
        conditions, values = where([("a.system = ?", system), (f"{person} = ?", by), ("a.route != ?", WITHDRAWN)])
        sql = (
            f"SELECT l.seq, l.question, {origin}, l.answer FROM {source} l CROSS JOIN answers a "
            f"ON a.seq = l.seq AND a.question = l.question WHERE {origin} IS NOT NULL AND {conditions}"
        )
        for seq, question, id, answer in connection.execute(sql, values):
            yield seq, question, id, msgspec.json.decode(answer)


class Truth(NamedTuple):
    """What is known of one answer, from a source that did not pick it for being wrong."""

    seq: int
    question: str
    version: int
    time: str  # of the decision; those of a batch share it
    answer: str | None  # in JSON; None for a spot check without an answer
    outcome: int  # whether it is from a random or complete sample of outcomes
    waits: int  # whether the queue would ask for it
    chance: float = 1.0  # that a hand-over like it is in the fair sample of a queue that is worked by what is at stake


def checks_within(connection: Connection, system: str, start: int, stop: int) -> list[Truth]:
    """The answers given alone in records `start` to `stop` - 1 that were drawn, or have an outcome. Newest first."""
    return [Truth(*row) for row in connection.execute(_CHECKS, {"system": system, "start": start, "stop": stop})]


def labelled_within(connection: Connection, system: str, start: int, stop: int) -> list[Truth]:
    """As `checks_within`, with the hand-overs too, and only those whose true answer is known.

    Reviews that were picked for what was at stake are left out, unless they are in the fair sample too.
    """
    truths = [Truth(*row) for row in connection.execute(_LABELLED, {"system": system, "start": start, "stop": stop})]
    if not (chances := truths and fair_sample(connection, system, start, stop)):
        return truths
    weighed = (each if each.outcome else each._replace(chance=chances.get(each[:2], 1.0)) for each in truths)
    return [each for each in weighed if each.chance]


class ReviewCost(NamedTuple):
    """The cases that people have answered for a system, by why they were asked."""

    spot_checks: int = 0
    in_stops: int = 0  # handed over because it had stopped
    for_relearning: int = 0  # labels that `relearn` asked for
    hand_overs: int = 0  # all the others
    doubted: int = 0  # examples whose label looked wrong


def review_cost(connection: Connection, system: str, broken: Iterable[tuple[int, int]]) -> ReviewCost:
    """`broken` are stretches of records with inputs in another unit. Their odd values are the cause of that stop."""
    sql = "SELECT cause, count(*) FROM queue WHERE system = ? AND review IS NOT NULL GROUP BY 1"
    counts = dict(connection.execute(sql, (system,)).fetchall())
    causes = "spot_check", "stopped", "label_wanted", "doubted"
    checks, stops, wanted, doubted = (counts.pop(cause, 0) for cause in causes)
    sql = "SELECT count(review) FROM queue WHERE seq >= ? AND seq < ? AND system = ? AND cause = 'uncovered'"
    odd = sum(scalar(connection, sql, *stretch, system) for stretch in broken)
    return ReviewCost(checks, stops + odd, wanted, sum(counts.values()) - odd, doubted)


def handed_over_for(connection: Connection, system: str, cause: str) -> list[tuple[int, str]]:
    """The decision and the question of each item with this cause that waits or has a review. Oldest first."""
    sql = "SELECT seq, question FROM queue WHERE system = ? AND cause = ? AND (closed = 0 OR review IS NOT NULL)"
    return connection.execute(f"{sql} ORDER BY seq", (system, cause)).fetchall()


def count_labels(connection: Connection, system: str, before: int = 2**62) -> int:
    """The reviews and outcomes that stand, of the system's decisions before record `before`."""
    reviews = "SELECT count(*) FROM queue WHERE system = ? AND review IS NOT NULL AND seq < ?"
    outcomes = "SELECT count(*) FROM outcomes o CROSS JOIN answers a ON a.seq = o.seq AND a.question = o.question"
    sql = f"SELECT ({reviews}) + ({outcomes} WHERE a.system = ? AND o.seq < ?)"
    return int(scalar(connection, sql, system, before, system, before))


def decisions_with_reviews(
    connection: Connection, system: str | None, first: int | None, last: int | None
) -> Iterator[tuple[Record, str, Aftermath]]:
    """For each answer, in order: its decision, its question, and what became of it."""
    for row in _answers_with_aftermath(connection, COLUMNS, system, first, last):
        yield Record._make(row[:-5]), row[-5], Aftermath._make(row[-4:])


def aftermaths(connection: Connection, first: int, last: int) -> Iterator[tuple[int, str, str, str, Aftermath]]:
    """As `decisions_with_reviews`, with only the number, the time and the system in place of the decision."""
    for row in _answers_with_aftermath(connection, "a.seq, r.time, a.system", None, first, last):
        yield row[0], row[1], row[2], row[3], Aftermath._make(row[4:])


def _answers_with_aftermath(
    connection: Connection, columns: str, system: str | None, first: int | None, last: int | None
) -> Iterable[Any]:
    conditions, values = where([("a.system = ?", system), ("a.seq >= ?", first), ("a.seq <= ?", last)])
    sql = (
        f"SELECT {columns}, a.question, q.cause, q.closed = 0, q.review, o.answer FROM answers a "
        f"CROSS JOIN records r ON r.seq = a.seq LEFT JOIN queue q ON {_SAME_ITEM} "
        f"LEFT JOIN outcomes o ON o.seq = a.seq AND o.question = a.question WHERE {conditions} ORDER BY a.seq"
    )
    return connection.execute(sql, values)


def answered_with(
    connection: Connection, systems: Collection[str], question: str, labels: Collection[str], after: int, before: int
) -> Iterator[int]:
    """The decisions between two records to which the system, a reviewer or an outcome gave one of these labels."""
    sql = (
        f"SELECT a.seq, a.system, a.answer, q.answer, o.answer FROM answers a LEFT JOIN queue q ON {_SAME_ITEM} "
        "LEFT JOIN outcomes o ON o.seq = a.seq AND o.question = a.question "
        f"WHERE a.seq > ? AND a.seq < ? AND a.question = ? ORDER BY a.seq LIMIT {AT_ONCE}"
    )
    while rows := connection.execute(sql, (after, before, question)).fetchall():
        for seq, system, answer, *later in rows:
            given = [answer, *(str(msgspec.json.decode(label)) for label in later if label)]
            if system in systems and any(label in labels for label in given):
                yield seq
        after = rows[-1][0]


def unanswered(connection: Connection, systems: Collection[str], after: int, before: int) -> Iterator[int]:
    """The items of these systems between two records that joined the queue, and have no review."""
    sql = "SELECT DISTINCT seq, system FROM queue WHERE seq > ? AND seq < ? AND review IS NULL ORDER BY seq LIMIT ?"
    while rows := connection.execute(sql, (after, before, AT_ONCE)).fetchall():
        yield from (seq for seq, system in rows if system in systems)
        after = rows[-1][0]


def decided_as(connection: Connection, system: str, answer: Option, after: int) -> list[int]:
    """The decisions after record `after` with this final answer: the reviewer's, or without one, the system's."""
    sql = (
        f"SELECT a.seq FROM answers a LEFT JOIN queue q ON {_SAME_ITEM} "
        "WHERE a.seq > ? AND a.system = ? AND CASE WHEN q.review IS NULL THEN a.answer = ? ELSE q.answer = ? END"
    )
    return column(connection, sql, after, system, str(answer), msgspec.json.encode(answer).decode())


def labelled_or_waiting(connection: Connection, question: str, first: int) -> set[int]:
    """The decisions from record `first` on that have a label for this question, or wait in the queue for one."""
    sql = " UNION ".join(f"SELECT seq FROM {table} WHERE seq >= ? AND question = ?" for table in ("queue", "outcomes"))
    return set(column(connection, sql, first, question, first, question))


def unlabelled_in(connection: Connection, sample: SampleBody) -> list[int]:
    """The decisions of a calibration sample that still wait for a label."""
    drawn = set(sample.drawn)
    sql = (
        f"SELECT seq FROM queue q WHERE {WAITING} AND system = ? AND seq BETWEEN ? AND ? "
        "AND NOT EXISTS (SELECT 1 FROM outcomes o WHERE o.seq = q.seq AND o.question = q.question)"
    )
    return [seq for seq in column(connection, sql, sample.system, min(drawn), max(drawn)) if seq in drawn]


def doubted_examples(connection: Connection, system: str, question: str) -> list[tuple[int, Option | None, str | None]]:
    """The records that sent a system's examples to the queue, oldest first, each with any answer and its reviewer."""
    sql = f"SELECT seq, answer, reviewer FROM queue WHERE {DOUBTED} AND system = ? AND question = ? ORDER BY seq"
    rows = connection.execute(sql, (system, question)).fetchall()
    return [(seq, msgspec.json.decode(answer or "null"), reviewer) for seq, answer, reviewer in rows]


def latest_sample(connection: Connection, system: str, after: int) -> str:
    """The id of the system's last calibration sample after record `after`, or "" if there is none."""
    sql = "SELECT id FROM samples WHERE system = ? AND seq > ? ORDER BY seq DESC LIMIT 1"
    return scalar(connection, sql, system, after) or ""


def new_labels(connection: Connection, system: str, question: str | None = None, after: int = 0) -> list[Option]:
    """The answers that reviewers gave outside the options, to decisions after record `after`."""
    conditions, values = where([("system = ?", system), ("question = ?", question), ("seq + 0 > ?", after)])
    sql = f"SELECT DISTINCT answer FROM queue WHERE new_label = 1 AND {conditions} ORDER BY 1"
    return [msgspec.json.decode(label) for label in column(connection, sql, *values)]


def reviewers(connection: Connection) -> list[str]:
    """Everyone with an answer that stands."""
    return column(connection, "SELECT DISTINCT reviewer FROM queue WHERE review IS NOT NULL")


def _on_outcomes(connection: Connection, entries: Sequence[Entry[OutcomeBody]]) -> None:
    connection.executemany(
        "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (seq, question) "
        "DO UPDATE SET outcome = excluded.outcome, answer = excluded.answer, counts = excluded.counts, "
        "person = excluded.person",
        [
            (seq_of(b.decision), b.question, id, msgspec.json.encode(b.answer).decode(), int(b.sample != "other"), b.by)
            for _, id, _, b in entries
        ],
    )
    link(connection, entries)


def _on_requeues(connection: Connection, entries: Sequence[Entry[RequeueBody]]) -> None:
    for _, _, _, body in entries:
        sql = "DELETE FROM retracted_outcomes WHERE retraction = ? RETURNING *"
        restored = [row[1:] for row in connection.execute(sql, (body.undoes,)).fetchall()]
        connection.executemany("INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", restored)
        for seq, question, label in body.labels:
            sql = "DELETE FROM outcomes WHERE seq = ? AND question = ? AND outcome LIKE ? RETURNING *"
            for row in connection.execute(sql, (seq, question, f"{label}-%")).fetchall():
                kept = (body.retraction, *row)
                connection.execute("INSERT INTO retracted_outcomes VALUES (?, ?, ?, ?, ?, ?, ?)", kept)


def _forget_outcomes(connection: Connection, entries: Sequence[Entry[OutcomeBody]]) -> None:
    seqs = {seq_of(entry.body.decision) for entry in entries}
    if staying := {seq for seq in seqs if fetch_seq(connection, seq).body is not None}:
        refuse_if_named(connection, [RequeueBody.kind], staying)
    for table in ("outcomes", "retracted_outcomes"):
        connection.executemany(f"DELETE FROM {table} WHERE seq = ?", list(zip(seqs)))


OUTCOMES = View(
    revision=1,
    tables={
        # `answer` is JSON. `counts` says whether the outcome counts toward the measured error.
        "outcomes": f"({_OUTCOME_COLUMNS}, PRIMARY KEY (seq, question)) WITHOUT ROWID",
        "retracted_outcomes": f"(retraction INTEGER, {_OUTCOME_COLUMNS}, PRIMARY KEY (retraction, seq, question)) "
        "WITHOUT ROWID",
    },
    on={OutcomeBody: _on_outcomes, RequeueBody: _on_requeues},
    forget={OutcomeBody: _forget_outcomes},
    quoting=["outcomes", "retracted_outcomes"],
)
