"""What is known today about the facts that a stored decision read, and which of its answers that sends back.

A *revision* is one change to those facts. Reviewers see a case with its facts as last revised, so a person's answer
holds only for as long as the values do that were on the screen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from solvi_engine.core.decision import Verdict
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, is_decision
from solvi_engine.ledger.views import Entry, View, column, dropping, scalar
from solvi_engine.review.records import RequeueBody, Revised

How = Literal["retraction", "correction", "undo", "settlement", "update"]


class FactChange(NamedTuple):
    subject: str
    relation: str
    before: str  # in words: the value, "not known", "disputed" or "erased"
    after: str


@dataclass(frozen=True)
class Revision:
    """One change to the values that a decision read, as people read it."""

    id: str  # of the record that made the change
    time: str
    how: How
    by: str | None  # None, like `why`, where that was erased
    why: str | None
    facts: tuple[FactChange, ...]
    answers: dict[str, Verdict] | None  # what the system would say after it; None where that is not known or hidden


class StoredRevision(NamedTuple):
    requeue: int
    cause: int
    reason: int | None
    revised: Revised


def revisions_of(connection: Connection, seq: int) -> list[StoredRevision]:
    """Oldest first."""
    sql = "SELECT requeue, cause, reason, revised FROM revisions WHERE seq = ? ORDER BY requeue"
    rows = connection.execute(sql, (seq,)).fetchall()
    return [StoredRevision._make((*row, msgspec.json.decode(revised, type=Revised))) for *row, revised in rows]


def reading_further(connection: Connection) -> list[Revised]:
    """The latest revisions by which a decision would have looked up facts that its record does not name."""
    sql = (
        "SELECT revised FROM revisions r WHERE further = 1 "
        "AND NOT EXISTS (SELECT 1 FROM revisions l WHERE l.seq = r.seq AND l.requeue > r.requeue)"
    )
    return [msgspec.json.decode(revised, type=Revised) for revised in column(connection, sql)]


def last_visible(connection: Connection, seq: int) -> int:
    """The number of the record that last changed a value which this decision read, or 0."""
    return scalar(connection, "SELECT max(requeue) FROM revisions WHERE seq = ? AND visible = 1", seq) or 0


def retractions_of_label(connection: Connection, seq: int, label: int) -> list[int]:
    """The retractions in force that take this review or outcome of a decision back."""
    return column(connection, "SELECT retraction FROM retracted_labels WHERE seq = ? AND label = ?", seq, label)


def unlabelled_by(connection: Connection, retraction: int) -> list[int]:
    """The decisions that lost a review or an outcome to this retraction, while it is in force."""
    return column(connection, "SELECT DISTINCT seq FROM retracted_labels WHERE retraction = ?", retraction)


def _columns(revised: Revised) -> tuple[int, int, str]:
    return int(revised.visible), int(bool(revised.further)), msgspec.json.encode(revised).decode()


def _on_requeues(connection: Connection, entries: Sequence[Entry[RequeueBody]]) -> None:
    for seq, _, _, body in entries:
        rows = [
            (one.decision, seq, body.retraction, body.reason, *_columns(one))
            for one in body.revised
            if is_decision(connection, one.decision)
        ]
        connection.executemany("INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        if body.undoes:
            connection.execute("DELETE FROM retracted_labels WHERE retraction = ?", (body.undoes,))
        labels = [(of, label, body.retraction) for of, _, label in body.labels if is_decision(connection, of)]
        connection.executemany("INSERT INTO retracted_labels VALUES (?, ?, ?)", labels)


REVISIONS = View(
    revision=1,
    tables={
        # `revised` is JSON that holds only record numbers and labels.
        "revisions": "(seq INTEGER, requeue INTEGER, cause INTEGER, reason INTEGER, visible INTEGER, "
        "further INTEGER, revised TEXT, PRIMARY KEY (seq, requeue)) WITHOUT ROWID",
        "retracted_labels": "(seq INTEGER, label INTEGER, retraction INTEGER, PRIMARY KEY (seq, label, retraction)) "
        "WITHOUT ROWID",
    },
    indexes={"revisions_further": "ON revisions (seq) WHERE further = 1"},
    on={RequeueBody: _on_requeues},
    forget={DecisionBody: dropping("revisions", "retracted_labels")},
    quoting=["revisions"],
)
