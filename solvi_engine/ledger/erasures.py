"""The record that an erasure leaves, and the view that says what was erased."""

from collections.abc import Sequence

from msgspec import Struct

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.views import Entry, View, column, scalar


class Handover(Struct, frozen=True):
    """A retired key, and its signature on the key that followed it."""

    key: str
    signature: str


class ErasureBody(Body):
    kind = "erasure"
    records: tuple[int, ...]  # their numbers
    by: str
    why: str
    remainders: dict[int, int] = {}  # an erased record -> the record that holds the rest of its rows
    versions: tuple[str, ...] = ()  # that were built from erased examples
    damaged: tuple[int, ...] = ()  # those of `records` that no longer matched their digest
    key: str = ""  # who signed it, as in a checkpoint
    signature: str = ""
    earlier: tuple[Handover, ...] = ()
    changed: tuple[int, ...] = ()  # decisions that stay, but lose a review or an outcome
    replaced: dict[int, int] = {}  # a decision that only erased ones had closed -> the decision that replaced it


def erasure_that_took(connection: Connection, seq: int) -> int:
    """The number of the erasure's record, or 0 if record `seq` is not erased."""
    return int(scalar(connection, "SELECT erasure FROM erased WHERE seq = ?", seq) or 0)


def erasures_after(connection: Connection, seq: int) -> list[int]:
    return column(connection, "SELECT DISTINCT erasure FROM erased WHERE erasure > ? ORDER BY erasure", seq)


def last_erasure(connection: Connection) -> int:
    """The number of the last erasure's record, or 0."""
    return scalar(connection, "SELECT max(erasure) FROM erased") or 0


def history_was_erased(connection: Connection, seq: int) -> bool:
    """Whether a record from before record `seq` has been erased since."""
    return bool(scalar(connection, "SELECT 1 FROM erased WHERE seq < ? AND erasure > ? LIMIT 1", seq, seq))


def remainder_of(connection: Connection, seq: int) -> int | None:
    """The record that now holds the rows of record `seq`: itself, a later one after erasures, or None if all went."""
    sql = "SELECT remainder FROM erased WHERE seq = ? AND (remainder IS NULL OR remainder > seq)"
    while seq and (later := column(connection, sql, seq)):
        seq = later[0]
    return seq


def original_of(connection: Connection, seq: int) -> int:
    """The record that first held the rows of record `seq`. Versions point to that one."""
    while earlier := scalar(connection, "SELECT seq FROM erased WHERE remainder = ? AND seq < remainder", seq):
        seq = earlier
    return seq


def _on_erasures(connection: Connection, entries: Sequence[Entry[ErasureBody]]) -> None:
    rows = []
    for seq, _, _, body in entries:
        damaged = set(body.damaged)
        rows += [(gone, seq, body.remainders.get(gone), int(gone in damaged)) for gone in body.records]
    connection.executemany("INSERT INTO erased VALUES (?, ?, ?, ?)", rows)


ERASURES = View(
    revision=1,
    tables={"erased": "(seq INTEGER PRIMARY KEY, erasure INTEGER, remainder INTEGER, damaged INTEGER)"},
    indexes={"erased_by": "ON erased (erasure)"},
    on={ErasureBody: _on_erasures},
)
