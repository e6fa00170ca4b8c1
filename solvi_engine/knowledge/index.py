"""Keeping the knowledge index right: which items are live, and which facts are disputed. It reads no record."""

from collections.abc import Iterable

from solvi_engine.knowledge.standing import Ground, Key, indexed, is_disputed, standing
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.views import column, scalar
from solvi_engine.review.view import dequeue, enqueue

DISPUTES, DISPUTE = "Disputed facts", "dispute"  # the queue, and the question of its items

SAME_CLAIM = "g.subject = a.subject AND g.relation = a.relation AND g.value = a.value"
DEPENDENTS = (
    f"SELECT p.fact FROM facts a CROSS JOIN facts g CROSS JOIN premises p WHERE a.seq = ? AND {SAME_CLAIM} "
    "AND p.premise = g.seq"
)
# A premise holds while it is not retracted and its claim has a live ground, be it the premise itself or another.
_RISE = (
    "UPDATE facts SET live = 1 WHERE seq = ? AND live = 0 AND retracted = 0 AND held = 0 AND NOT EXISTS ("
    "SELECT 1 FROM premises p LEFT JOIN facts a ON a.seq = p.premise WHERE p.fact = facts.seq AND (a.seq IS NULL "
    f"OR a.retracted = 1 OR NOT EXISTS (SELECT 1 FROM facts g WHERE {SAME_CLAIM} AND g.live = 1)))"
)


def keys_at(connection: Connection, seqs: Iterable[int]) -> set[Key]:
    """The facts that these items are about, as the index holds their keys."""
    sql = "SELECT subject, relation FROM facts WHERE seq = ?"
    return {key for seq in seqs if (key := connection.execute(sql, (seq,)).fetchone())}


def hashed_grounds(connection: Connection, key: Key) -> list[Ground]:
    """As `grounds_of`, but the subject, the values and the tellers are hashes."""
    columns = "seq, value, teller, supersede, place, live, replaced"
    sql = f"SELECT {columns} FROM facts WHERE subject = ? AND relation = ? ORDER BY seq"
    return list(map(Ground._make, connection.execute(sql, key).fetchall()))


def reconsider(connection: Connection, seqs: Iterable[int]) -> dict[int, int]:
    """Work out again which of these items, and of those derived from them, are live.

    All are first marked as not live, and then each whose premises hold is raised again. That way, items which only
    support each other stay down. Returns the items that changed, with 1 for live and 0 for not.
    """
    was: dict[int, int] = {}
    due = list(seqs)
    while due:
        if (seq := due.pop()) not in was:
            was[seq] = connection.execute("UPDATE facts SET live = 0 WHERE seq = ? AND live = 1", (seq,)).rowcount
            due += column(connection, DEPENDENTS, seq)
    risen = set()
    due = sorted(was, reverse=True)
    while due:
        if connection.execute(_RISE, (seq := due.pop(),)).rowcount:
            risen.add(seq)
            due += column(connection, DEPENDENTS, seq)
    return {seq: int(seq in risen) for seq in was if was[seq] != (seq in risen)}


def disputed_among(connection: Connection, keys: Iterable[Key]) -> set[Key]:
    if not scalar(connection, "SELECT 1 FROM disputes LIMIT 1"):
        return set()
    sql = "SELECT 1 FROM disputes WHERE subject = ? AND relation = ?"
    return {key for key in keys if scalar(connection, sql, *indexed(key))}


def queue_disputes(connection: Connection, keys: set[Key]) -> None:
    """A disputed fact has one item in the queue, under its newest claim."""
    for key in keys:
        stands = standing(hashed_grounds(connection, key))
        newest = stands[-1].seq if is_disputed(stands) else None
        for old in column(connection, "DELETE FROM disputes WHERE subject = ? AND relation = ? RETURNING seq", *key):
            if old != newest:
                dequeue(connection, (old, DISPUTE))
        if newest:
            connection.execute("INSERT INTO disputes VALUES (?, ?, ?)", (*key, newest))
            time = scalar(connection, "SELECT time FROM facts WHERE seq = ?", newest)
            enqueue(connection, (newest, DISPUTE), DISPUTES, time, DISPUTE)
