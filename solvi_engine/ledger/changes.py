"""The ledger's queries for the feed of changes: where a time falls, what came after it, and what replaced what."""

from collections.abc import Collection, Iterator

from solvi_engine.ledger.blocks import BLOCK
from solvi_engine.ledger.chain import head
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.records import COLUMNS, Record
from solvi_engine.ledger.views import column, scalar

AT_ONCE = 200  # rows in one query, so that a short page reads little more than it needs


def first_since(connection: Connection, time: str) -> int:
    """The first record whose time is `time` or later, even where the clock has gone back since."""
    block = scalar(connection, "SELECT min(number) FROM blocks WHERE latest >= ?", time)
    last = head(connection)[0]
    sql = "SELECT seq FROM records WHERE seq > ? AND time >= ? ORDER BY seq LIMIT 1"
    return int(scalar(connection, sql, (last // BLOCK if block is None else block) * BLOCK, time) or last + 1)


def last_before(connection: Connection, time: str) -> int:
    """No record after this one has a time before `time`, even where the clock has gone back."""
    last = head(connection)[0]
    sql = "SELECT max(seq) FROM records WHERE seq > ? AND time < ?"
    if unsealed := scalar(connection, sql, last // BLOCK * BLOCK, time):
        return int(unsealed)
    block = scalar(connection, "SELECT max(number) FROM blocks WHERE earliest < ?", time)
    return 0 if block is None else int(block + 1) * BLOCK


def records_from(connection: Connection, first: int, kinds: Collection[str], system: str | None) -> Iterator[Record]:
    """The records of these kinds from `first` on, without erased ones and without other systems' decisions."""
    own, values = where([("(SELECT min(system) FROM answers a WHERE a.seq = r.seq) = ?", system)])
    sql = (
        f"SELECT {COLUMNS} FROM records r WHERE seq >= ? AND kind IN ({', '.join('?' * len(kinds))}) "
        f"AND body IS NOT NULL AND (kind != 'decision' OR {own}) ORDER BY seq LIMIT {AT_ONCE}"
    )
    while rows := connection.execute(sql, (first, *kinds, *values)).fetchall():
        yield from map(Record._make, rows)
        first = rows[-1][0] + 1


def replaced_by(connection: Connection, first: int, last: int) -> list[int]:
    """The decisions that are closed because those from record `first` to `last` replaced them."""
    sql = "SELECT seq FROM closings WHERE how = 'replaced' AND closer BETWEEN ? AND ?"
    return column(connection, sql, first, last)


def system_names(connection: Connection) -> list[str]:
    """Every system's name, archived ones included."""
    return column(connection, "SELECT name FROM systems")
