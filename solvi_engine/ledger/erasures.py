"""The record that an erasure leaves, and the view that says what was erased."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body, decoder_of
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
    replaced: dict[int, int] = {}  # a decision or a fact that stays replaced -> the record that had replaced it
    copies: dict[int, int] = {}  # one of `records` that is only redacted -> the record that holds its copy
    retired: tuple[str, ...] = ()  # the versions whose model is among `records`
    values: int = 0  # how many values it looked for; 0 if it was given ids


def erasure_that_took(connection: Connection, seq: int) -> int:
    """The number of the erasure's record, or 0 if record `seq` is not erased."""
    return int(scalar(connection, "SELECT erasure FROM erased WHERE seq = ?", seq) or 0)


def erased_between(connection: Connection, first: int, last: int) -> list[int]:
    return column(connection, "SELECT seq FROM erased WHERE seq BETWEEN ? AND ?", first, last)


def copy_of(connection: Connection, seq: int) -> int:
    """The record that holds the redacted copy of record `seq`, or 0."""
    return int(scalar(connection, "SELECT copy FROM erased WHERE seq = ?", seq) or 0)


def erasures_after(connection: Connection, seq: int) -> list[int]:
    return column(connection, "SELECT DISTINCT erasure FROM erased WHERE erasure > ? ORDER BY erasure", seq)


def last_erasure(connection: Connection) -> int:
    """The number of the last erasure's record, or 0."""
    return scalar(connection, "SELECT max(erasure) FROM erased") or 0


def value_erased_after(connection: Connection, seq: int) -> bool:
    """Whether an erasure after record `seq` looked for a person's value, as opposed to being given ids."""
    bodies = (stored_body(connection, copy_of(connection, each) or each) for each in erasures_after(connection, seq))
    return any(decoder_of(ErasureBody).decode(body).values for body in bodies if body)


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


def note_copies(connection: Connection) -> dict[int, int]:
    """For a rebuild, which meets a redacted record long before the erasure that names its copy. Returns the copies."""
    copies: dict[int, int] = {}
    # Newest first, because a later erasure may have redacted an earlier one.
    for seq in column(connection, "SELECT seq FROM records WHERE kind = 'erasure' ORDER BY seq DESC"):
        with suppress(ValueError, RecursionError):  # The walk names it as damaged.
            body = decoder_of(ErasureBody).decode(stored_body(connection, copies.get(seq, seq)) or b"")
            copies = {each: body.copies[each] for each in body.records if each in body.copies} | copies
    connection.executemany("INSERT INTO erased (seq, copy) VALUES (?, ?) ON CONFLICT DO NOTHING", copies.items())
    return copies


def stored_body(connection: Connection, seq: int) -> bytes | None:
    body: bytes | None = scalar(connection, "SELECT CAST(body AS BLOB) FROM records WHERE seq = ?", seq)
    return body


def _on_erasures(connection: Connection, entries: Sequence[Entry[ErasureBody]]) -> None:
    """Only a redacted record is listed again: when it is redacted once more, or erased. Its newest copy counts."""
    for seq, _, _, body in entries:
        damaged = set(body.damaged)
        connection.executemany(
            "INSERT INTO erased VALUES (?, ?, ?, ?, ?) ON CONFLICT (seq) DO UPDATE SET erasure = excluded.erasure, "
            "damaged = coalesce(nullif(erased.damaged, 0), excluded.damaged), "
            "copy = CASE WHEN excluded.copy > erased.copy THEN excluded.copy ELSE erased.copy END",
            [
                (gone, seq, body.remainders.get(gone), int(gone in damaged), body.copies.get(gone))
                for gone in body.records
            ],
        )


ERASURES = View(
    revision=1,
    tables={"erased": "(seq INTEGER PRIMARY KEY, erasure INTEGER, remainder INTEGER, damaged INTEGER, copy INTEGER)"},
    indexes={
        "erased_by": "ON erased (erasure)",
        "erased_remainders": "ON erased (remainder) WHERE remainder IS NOT NULL",
    },
    on={ErasureBody: _on_erasures},
)
