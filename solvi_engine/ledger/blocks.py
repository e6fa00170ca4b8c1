"""A summary of each full block of records: its Merkle root for proofs, and its kinds, times and words for search."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from solvi_engine.core.wording import ERASED
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.kinds import BULKY_KINDS
from solvi_engine.ledger.merkle import path_of, root_of
from solvi_engine.ledger.records import Row
from solvi_engine.ledger.views import View, column, scalar
from solvi_engine.tables.normalization import composed

BLOCK = 512  # a power of two, so that a block is a subtree
MOST_WORD_BYTES = 2**21  # a block with more has NULL for its words, and is always searched

BLOCKS = View(
    revision=1,
    tables={  # Spaces at the end of `words` do not count; see `reseal`.
        "blocks": "(number INTEGER PRIMARY KEY, root BLOB, kinds TEXT, earliest TEXT, latest TEXT, "
        "words TEXT COLLATE RTRIM)"
    },
)

_BETWEEN_VALUES = bytes.maketrans(b",{}[]", b"     ")
_BETWEEN_WORDS = bytes.maketrans(b',{}[]":', b"       ")
_ERASED = ERASED.encode()  # It is left out, so that a redaction adds no word.
_KEY = re.compile(rb' "[^ "\\]*+":')


class Sealer:
    """Takes the records in order, and stores each block's summary when the block ends."""

    _pieces: set[bytes] | None

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._start(0)

    def add(self, rows: Sequence[Row]) -> None:
        """`rows` lie in one block."""
        seqs, kinds, times, _, bodies, _, hashes = zip(*rows, strict=True)
        if block_of(seqs[0]) != self._number:
            self._seal()  # only if its last record is missing
            self._start(block_of(seqs[0]))
        self._hashes += hashes
        self._kinds.update(kinds)
        self._times += min(times), max(times)
        if self._pieces is not None:
            wanted = [body for kind, body in zip(kinds, bodies, strict=True) if body and kind not in BULKY_KINDS]
            # Most parts, such as "key":value, repeat. So the costly steps wait until the repeats are gone.
            parts = set(b",".join(wanted).split(b","))
            self._pieces.update(b" ".join(parts).replace(_ERASED, b" ").translate(_BETWEEN_VALUES).split())
            if sum(map(len, self._pieces)) > MOST_WORD_BYTES:
                self._pieces = None
        if seqs[-1] % BLOCK == 0:
            self._seal()
            self._start(self._number + 1)

    def _start(self, number: int) -> None:
        self._number = number
        self._hashes: list[bytes] = []
        self._kinds: set[str] = set()
        self._times: list[str] = []
        self._pieces = set()

    def _seal(self) -> None:
        if not self._hashes:
            return
        words = None
        if self._pieces is not None:
            values = _KEY.sub(b" ", b" ".join([b"", *self._pieces]))
            words = folded(b" ".join(sorted(set(words_in(values)))).decode(errors="replace"))
        kinds = " ".join(["", *sorted(self._kinds), ""])
        row = (self._number, root_of(self._hashes), kinds, min(self._times), max(self._times), words)
        self._store(row)

    def _store(self, row: tuple[Any, ...]) -> None:
        self._connection.execute("INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", row)


class Resealer(Sealer):
    """Works the words of sealed blocks out again, after an erasure.

    They are padded to their old length. So no row moves, which could leave a stale copy of its words in a page.
    """

    grew = False  # some block's words did not fit, so rows may have moved

    def _store(self, row: tuple[Any, ...]) -> None:
        number, words = row[0], row[-1]
        if words is not None:
            old = scalar(self._connection, "SELECT words FROM blocks WHERE number = ?", number) or ""
            spare = len(old.encode()) - len(words.encode())
            self.grew |= spare < 0
            words += " " * spare
        self._connection.execute("UPDATE blocks SET words = ? WHERE number = ?", (words, number))


def block_of(seq: int) -> int:
    return (seq - 1) // BLOCK


def blocks_of_kinds(connection: Connection, after: int, kinds: Collection[str]) -> list[int]:
    """The sealed blocks with such a record, from the one that follows record `after` on."""
    tests = " OR ".join(["kinds LIKE ?"] * len(kinds))
    sql = f"SELECT number FROM blocks WHERE number >= ? AND ({tests}) ORDER BY number"
    return column(connection, sql, after // BLOCK, *(f"% {kind} %" for kind in kinds))


def words_of_blocks(connection: Connection, after: int) -> Iterable[tuple[int, str | None]]:
    """The number and the words of each sealed block, from that one on. None where they are too many to be listed."""
    return connection.execute("SELECT number, words FROM blocks WHERE number >= ? ORDER BY number", (after // BLOCK,))


def words_in(json: bytes) -> list[bytes]:
    return json.translate(_BETWEEN_WORDS).split()


def folded(text: str) -> str:
    return composed(text).casefold()


def root_at(connection: Connection, size: int) -> bytes:
    """The Merkle root of the first `size` records."""
    return root_of(_block_roots(connection, size))


def proof_at(connection: Connection, seq: int, size: int) -> list[bytes]:
    """The proof that record `seq` is among the first `size`."""
    number = block_of(seq)
    within = path_of(_hashes(connection, number, size), (seq - 1) % BLOCK)
    return within + path_of(_block_roots(connection, size), number)


def _block_roots(connection: Connection, size: int) -> list[bytes]:
    sql = "SELECT CAST(root AS BLOB) FROM blocks WHERE number < ? ORDER BY number"
    roots = [root or b"" for (root,) in connection.execute(sql, (size // BLOCK,))]
    return [*roots, root_of(_hashes(connection, size // BLOCK, size))] if size % BLOCK else roots


def _hashes(connection: Connection, number: int, size: int) -> list[bytes]:
    sql = "SELECT CAST(hash AS BLOB) FROM records WHERE seq > ? AND seq <= ? ORDER BY seq"
    return [hash for (hash,) in connection.execute(sql, (number * BLOCK, min((number + 1) * BLOCK, size)))]
