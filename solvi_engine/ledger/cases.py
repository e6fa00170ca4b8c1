"""Finds a case again: by the caller's key, or by the file that it came in. Also knows which decisions are closed.

A decision is *closed* once a later one has replaced it, or its batch has been withdrawn. It stays in the ledger and
replays, but nobody is asked about it any more.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal, NamedTuple

from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, WithdrawalBody
from solvi_engine.ledger.erasures import ErasureBody
from solvi_engine.ledger.versions import NameBody, renaming
from solvi_engine.ledger.views import Entry, View, column


class Closing(NamedTuple):
    how: Literal["replaced", "withdrawn"]
    by: int  # the record that closed it: the later decision, or the withdrawal


def decided_under(connection: Connection, system: str, key: str, most: int = -1) -> list[int]:
    """The latest decisions of the case with this key, oldest first. Withdrawn ones are forgotten."""
    sql = "SELECT seq FROM case_keys WHERE system = ? AND hash = ? ORDER BY seq DESC LIMIT ?"
    return column(connection, sql, system, _hash(key), most)[::-1]


def closings(connection: Connection, first: int = 0, last: int | None = None) -> dict[int, Closing]:
    """The closed decisions from record `first` to `last`."""
    sql = "SELECT seq, how, closer FROM closings WHERE seq BETWEEN ? AND ?"
    return {seq: Closing(*rest) for seq, *rest in connection.execute(sql, (first, 2**62 if last is None else last))}


def closing_of(connection: Connection, seq: int) -> Closing | None:
    return closings(connection, seq, seq).get(seq)


def closed_by(connection: Connection, first: int, last: int) -> dict[int, int]:
    """The decisions that the records `first` to `last` closed, each with the record that did."""
    return dict(connection.execute("SELECT seq, closer FROM closings WHERE closer BETWEEN ? AND ?", (first, last)))


def _hash(key: str) -> str:
    """A key may be personal data, so the view does not hold it."""
    return sha256(key.encode()).hexdigest()[:32]


def _close(connection: Connection, rows: Sequence[tuple[int, str, int]]) -> None:
    sql = "INSERT INTO closings VALUES (?, ?, ?) ON CONFLICT (seq) DO UPDATE SET how = excluded.how, "
    connection.executemany(f"{sql}closer = excluded.closer", rows)


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    keys, replaced = [], []
    for seq, _, _, body in entries:
        if body.key is not None:
            keys.append((body.system, _hash(body.key), seq))
        if body.replaces:
            replaced.append((body.replaces, "replaced", seq))
    if keys:
        connection.executemany("INSERT INTO case_keys VALUES (?, ?, ?)", keys)
    if replaced:
        _close(connection, replaced)


def _on_withdrawals(connection: Connection, entries: Sequence[Entry[WithdrawalBody]]) -> None:
    """What the batch had replaced stands again, unless the case has moved on once more since."""
    for seq, _, _, body in entries:
        within = closings(connection, *body.span)
        for earlier, closer in closed_by(connection, *body.span).items():
            if earlier in within:
                continue
            while closer in within:
                closer = within[closer].by
            if closer <= body.span[1]:
                connection.execute("DELETE FROM closings WHERE seq = ?", (earlier,))
            else:
                _close(connection, [(earlier, "replaced", closer)])
        _close(connection, [(each, "withdrawn", seq) for each in range(body.span[0], body.span[1] + 1)])
        connection.execute("DELETE FROM case_keys WHERE system = ? AND seq BETWEEN ? AND ?", (body.system, *body.span))


def _on_erasures(connection: Connection, entries: Sequence[Entry[ErasureBody]]) -> None:
    pairs = (pair for entry in entries for pair in entry.body.replaced.items())
    _close(connection, [(seq, "replaced", by) for seq, by in pairs if fetch_seq(connection, by).kind == "decision"])


def _forget_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> dict[int, int]:
    """What they closed stays closed, also where a withdrawal has passed that on to a later decision."""
    earlier: set[int] = set()
    for seq, _, _, body in entries:
        if body.key is not None:
            sql = "DELETE FROM case_keys WHERE system IN (SELECT name FROM systems) AND hash = ? AND seq = ?"
            connection.execute(sql, (_hash(body.key), seq))
        earlier.update(closed_by(connection, seq, seq))
        before = body.replaces
        while before and before not in earlier:
            earlier.add(before)
            record = fetch_seq(connection, before)
            before = record.read(DecisionBody).replaces if record.body else None
    return {seq: by.by for seq in sorted(earlier) if (by := closing_of(connection, seq)) and by.how == "replaced"}


CASES = View(
    revision=1,
    tables={
        "case_keys": "(system TEXT, hash TEXT, seq INTEGER, PRIMARY KEY (system, hash, seq)) WITHOUT ROWID",
        "closings": "(seq INTEGER PRIMARY KEY, how TEXT, closer INTEGER)",
    },
    indexes={"closings_by_closer": "ON closings (closer)"},
    on={
        DecisionBody: _on_decisions,
        WithdrawalBody: _on_withdrawals,
        ErasureBody: _on_erasures,
        NameBody: renaming("case_keys"),
    },
    forget={DecisionBody: _forget_decisions},
)
