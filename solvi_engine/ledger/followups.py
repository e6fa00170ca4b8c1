"""Which records are about which earlier one, as a review is about its decision. They are erased together with it."""

from collections.abc import Iterable, Sequence
from typing import Any

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import COLUMNS, Record, seq_of
from solvi_engine.ledger.views import Entry, View, column

# It has no handlers: those of the other views fill it.
FOLLOWUPS = View(
    revision=1,
    tables={"followups": "(decision INTEGER, seq INTEGER, PRIMARY KEY (decision, seq)) WITHOUT ROWID"},
    indexes={"followups_by_time": "ON followups (seq)"},
)
_OF_SYSTEM = "FROM followups f CROSS JOIN answers a ON a.seq = f.decision WHERE f.seq > ? AND a.system = ?"


def add_followups(connection: Connection, pairs: Iterable[tuple[int, int]]) -> None:
    """Each pair is a record's number, and the number of a record that is about it."""
    connection.executemany("INSERT INTO followups VALUES (?, ?)", list(pairs))


def link(connection: Connection, entries: Sequence[Entry[Any]]) -> None:
    """A handler for records with a `decision` field: it lists each among that decision's follow-ups."""
    add_followups(connection, ((seq_of(entry.body.decision), entry.seq) for entry in entries))


def drop_followups(connection: Connection, seqs: Sequence[int]) -> None:
    """Remove the pairs that these records added. Of a pair, that is the later one."""
    connection.executemany("DELETE FROM followups WHERE seq = ? AND decision < seq", list(zip(seqs)))
    connection.executemany("DELETE FROM followups WHERE decision = ? AND seq < decision", list(zip(seqs)))


def followups_of(connection: Connection, seq: int, kind: str | None = None) -> list[Record]:
    """The records about record `seq`, oldest first; with `kind`, only those of that kind."""
    sql = f"SELECT {COLUMNS} FROM followups f CROSS JOIN records r ON r.seq = f.seq WHERE f.decision = ? ORDER BY f.seq"
    return [Record._make(row) for row in connection.execute(sql, (seq,)).fetchall() if kind in (None, row[1])]


def spans_followed_up(connection: Connection, system: str, after: int, span: int) -> list[int]:
    """Where a record after `after` followed up one of the system's decisions, as record number // `span`."""
    return column(connection, f"SELECT DISTINCT f.decision / {span} {_OF_SYSTEM}", after, system)


def count_followed_up(connection: Connection, system: str, after: int) -> tuple[int, int]:
    """How often a record after `after` followed up one of the system's answers, and one that it gave alone."""
    sql = f"SELECT count(*), count(CASE WHEN a.route IN ('s1', 's2') THEN 1 END) {_OF_SYSTEM}"
    every, alone = connection.execute(sql, (after, system)).fetchone()
    return every, alone
