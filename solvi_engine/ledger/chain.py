"""Appending to the ledger and reading it back."""

import os
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, Concatenate, ParamSpec

import msgspec

from solvi_engine.errors import InputError, NotFound, StorageError
from solvi_engine.ledger import records
from solvi_engine.ledger.blocks import BLOCK, BLOCKS, Sealer, blocks_of_kinds
from solvi_engine.ledger.commits import Commits
from solvi_engine.ledger.database import APPEND, HEAD, Connection, Database, T, marks_for
from solvi_engine.ledger.erasures import ERASURES, ErasureBody
from solvi_engine.ledger.findings import Problem
from solvi_engine.ledger.followups import FOLLOWUPS
from solvi_engine.ledger.kinds import Trait, kinds_with
from solvi_engine.ledger.marks import mark_unscrubbed
from solvi_engine.ledger.rebuild import fill_views
from solvi_engine.ledger.records import (
    COLUMNS,
    STORED_COLUMNS,
    B,
    Body,
    Record,
    Row,
    body_digest,
    chain_hash,
    record_id,
    seq_of,
)
from solvi_engine.ledger.request_keys import forget_replies
from solvi_engine.ledger.views import Entry, View, column, handlers_of, scalar
from solvi_engine.progress import Progress, no_progress

P = ParamSpec("P")
MAX_BODY_BYTES = 16 * 2**20  # a record is always read and hashed whole, in memory
REDACTION = "redaction"  # the kind of a redacted copy
_encode = msgspec.json.Encoder().encode


class Ledger:
    def __init__(self, database: Database, views: Sequence[View]) -> None:
        self.database = database
        self.views = (BLOCKS, ERASURES, FOLLOWUPS, *views)
        self.tables = {name: sql for view in self.views for name, sql in view.tables.items()}
        self.indexes = {name: sql for view in self.views for name, sql in view.indexes.items()}
        self.on_append: Callable[[], None] = lambda: None
        self.caches: dict[object, Any] = {}  # what this process has worked out from the views; a rebuild empties it
        self.handlers = handlers_of(self.views)
        self._commits: Commits | None = None
        try:
            self._open()
        except BaseException:
            self.database.close()
            raise

    @property
    def commits(self) -> Commits:
        """For deferring a commit. It is set up on first use, so a program that never does so pays nothing."""
        self._commits = self._commits or Commits(self.database)
        return self._commits

    def append(
        self,
        connection: Connection,
        bodies: Sequence[B],
        *,
        copies: bool = False,
        first: Callable[[Connection, int], None] | None = None,
    ) -> list[str]:
        """Add records of one kind inside `database.write()`, update the views, and return the ids.

        Redacted `copies` of earlier records may be of any kinds. No view takes them in.
        `first` is called with the last record's number, and may raise: even a rollback leaves bytes in the files.
        """
        if not bodies:
            return []
        if self._commits:
            self._commits.before_append(bodies[0].kind)
        if isinstance(bodies[0], ErasureBody):
            forget_replies(connection)
            mark_unscrubbed(connection, head(connection)[0] + len(bodies))
        seq, previous = head(connection)
        if first:
            first(connection, seq)
        time = now()
        kind, handlers = bodies[0].kind, self.handlers.get(type(bodies[0]), ())
        if copies:
            kind, handlers = REDACTION, ()
        ids: list[str] = []
        if kind != "decision":  # the engine types those itself, and they must be quick
            _check_types(bodies[0])
        while len(ids) < len(bodies):
            chunk = bodies[len(ids) : len(ids) + BLOCK - seq % BLOCK]  # to the end of the block
            salts = os.urandom(records.SALT_BYTES * len(chunk))
            rows: list[Row] = []
            entries = []
            for offset, body in zip(range(0, len(salts), records.SALT_BYTES), chunk, strict=True):
                seq += 1
                salt, stored = salts[offset : offset + records.SALT_BYTES], _encoded(body)
                digest = body_digest(salt, stored)
                previous = chain_hash(previous, digest, seq, time, kind)
                id = record_id(seq, previous)
                ids.append(id)
                rows.append((seq, kind, time, salt, stored, digest, previous))
                entries.append(Entry(seq, id, time, body))
            blob = bytearray  # sqlite3 binds these at once, where for bytes it first looks for an adapter
            connection.executemany(
                APPEND, [(n, k, t, blob(s), blob(b), blob(d), blob(h)) for n, k, t, s, b, d, h in rows]
            )
            for handler in handlers:
                handler(connection, entries)
            if seq % BLOCK == 0:
                sealer = Sealer(connection)
                for page in [rows] if len(rows) == BLOCK else pages(connection, after=seq - BLOCK):
                    sealer.add(page)
        self.on_append()
        return ids

    def add(self, body: Body) -> str:
        """Add one record in a transaction of its own."""
        with self.database.write() as connection:
            return self.append(connection, [body])[0]

    def query(self, function: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Call a function that takes a connection, in a read transaction of its own."""
        with self.database.read() as connection:
            return function(connection, *args, **kwargs)

    def get(self, id: str, kind: str | None = None) -> Record:
        return self.query(fetch, id, kind)

    def count(self) -> int:
        return self.query(head)[0]

    def rebuild_views(self, connection: Connection, progress: Progress = no_progress) -> list[Problem]:
        """Returns what is wrong with the records that had to be left out."""
        connection.lay_out(self.tables, self.indexes)
        return fill_views(connection, self.views, progress).problems

    def _open(self) -> None:
        """Start a new ledger, and lay the views out again when this program's differ from the database's."""
        layout = repr([(view.revision, view.tables, view.indexes) for view in self.views])
        stamp = int.from_bytes(sha256(layout.encode()).digest()[:3]) + 1
        with self.database.read() as connection:
            if connection.layout_stamp() == stamp:
                return
        with self.database.write() as connection:
            if (found := connection.layout_stamp()) != stamp:
                self.rebuild_views(connection)
                connection.layout_stamp(stamp)
                if not found and head(connection)[0] == 0:
                    self.append(connection, [records.LedgerBody(records.FORMAT, str(uuid.uuid4()))])


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")[:-6] + "Z"


def head(connection: Connection) -> tuple[int, bytes]:
    """The number and the hash of the last record."""
    return connection.execute(HEAD).fetchone() or (0, records.BEFORE_FIRST)


def fetch(connection: Connection, id: str, kind: str | None = None) -> Record:
    record = find_seq(connection, seq_of(id))
    if record is None or str(id).strip() != record.id or kind not in (None, record.kind):
        raise NotFound(f"This workspace has no {kind or 'record'} with the id “{id}”.")
    return record


def last_id(connection: Connection) -> str:
    return records.record_id(*head(connection))


def is_undone(connection: Connection, id: str) -> bool:
    """Whether a record that was seen has been rolled back, or lost in a failover. Another may have its number now."""
    seq = seq_of(id)
    return seq > 0 and ((record := find_seq(connection, seq)) is None or record.id != id)


def fetch_seq(connection: Connection, seq: int) -> Record:
    """A record that a view points to."""
    if record := find_seq(connection, seq):
        return record
    raise StorageError(f"Record {seq} is missing from the ledger. Run verify.")


def find_seq(connection: Connection, seq: int, columns: str = COLUMNS) -> Record | None:
    """With STORED_COLUMNS, it needs no view."""
    row = connection.execute(f"SELECT {columns} FROM records r WHERE seq = ?", (seq,)).fetchone()
    return Record._make(row) if row else None


def reason_in(connection: Connection, seq: int) -> str | None:
    """The `why` of a record. Views leave such texts where an erasure can reach them."""
    record = fetch_seq(connection, seq)
    why: str | None = getattr(record.read(records.BODY_TYPES[record.kind]), "why", None)
    return why


def pages(
    connection: Connection,
    kinds: Collection[str] | None = None,
    after: int = 0,
    last: int = 2**62,
    *,
    as_stored: bool = False,
) -> Iterator[list[Record]]:
    """The records in order, a few megabytes at a time. `as_stored`, a redacted record has no body."""
    of_kind = f" AND kind IN ({marks_for(kinds)})" if kinds is not None else ""
    columns = STORED_COLUMNS if as_stored else COLUMNS
    sql = f"SELECT {columns} FROM records r WHERE seq > ? AND seq <= ?{of_kind} ORDER BY seq"
    page: list[Record] = []
    size = 0
    for row in connection.execute(sql, (after, last, *(kinds or ()))):
        page.append(Record._make(row))
        size += 200 + len(row[4] or b"")
        if size > records.PAGE_BYTES:
            yield page
            page, size = [], 0
    if page:
        yield page


def written_since(connection: Connection, seq: int, trait: Trait) -> bool:
    """Whether a record with this trait comes after record `seq`."""
    kinds = "', '".join(kinds_with(trait))
    return bool(column(connection, f"SELECT 1 FROM records WHERE seq > ? AND kind IN ('{kinds}') LIMIT 1", seq))


def rare_records(connection: Connection, kinds: Collection[str], after: int = 0) -> Iterator[Record]:
    """The records of kinds that most blocks lack, in order and without the erased ones."""
    return in_blocks(connection, blocks_of_kinds(connection, after, kinds), after, kinds)


def in_blocks(
    connection: Connection, numbers: Iterable[int], after: int, kinds: Collection[str] | None = None
) -> Iterator[Record]:
    """The records after `after` in these blocks and in the unfinished one, in order and without the erased ones."""
    unfinished = scalar(connection, "SELECT coalesce(max(number) + 1, 0) FROM blocks")
    for number in [*numbers, unfinished]:
        last = (number + 1) * BLOCK if number < unfinished else 2**62
        for page in pages(connection, kinds, max(number * BLOCK, after), last):
            yield from (record for record in page if record.body is not None)


def remove_bodies(connection: Connection, seqs: Iterable[int]) -> None:
    """The hashes stay. Verify fails unless an erasure record accounts for each."""
    connection.executemany("UPDATE records SET salt = NULL, body = NULL WHERE seq = ?", list(zip(seqs)))


def _check_types(body: Body) -> None:
    """A record that could not be read back would fail verify for ever."""
    try:
        records.decoder_of(type(body)).decode(_encoded(body))
    except (TypeError, msgspec.ValidationError) as error:
        raise InputError(f"This {body.kind} cannot be recorded: {error}") from None


def _encoded(body: Body) -> bytes:
    try:
        stored = _encode(body)
    except UnicodeEncodeError as error:
        raise InputError(
            f"A text holds half of a character ({error.object[error.start]!a}), so it cannot be recorded."
        ) from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"A value cannot be recorded: {error}") from None
    if len(stored) > MAX_BODY_BYTES:
        raise InputError(
            f"A record holds at most {MAX_BODY_BYTES >> 20} MB; this one has {len(stored) / 2**20:.0f} MB."
        )
    return stored
