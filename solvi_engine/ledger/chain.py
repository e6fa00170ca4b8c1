"""Appending to the ledger and reading it back."""

import os
import uuid
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from solvi_engine.errors import InputError, NotFound, StorageError
from solvi_engine.ledger.database import Connection, Database
from solvi_engine.ledger.records import (
    BEFORE_FIRST,
    COLUMNS,
    FORMAT,
    SALT_BYTES,
    B,
    Body,
    LedgerBody,
    Record,
    body_digest,
    chain_hash,
    record_id,
    seq_of,
)
from solvi_engine.ledger.views import Entry, View

MAX_BODY_BYTES = 16 * 2**20
_CHUNK = 2_000
_encode = msgspec.json.Encoder().encode


class Ledger:
    def __init__(self, path: Path, views: Sequence[View]) -> None:
        self.database = Database(path)
        self.views = views
        self._handlers: dict[type[Body], list[Callable[[Connection, Sequence[Entry[Any]]], None]]] = {}
        for view in views:
            for body_type, handler in view.on.items():
                self._handlers.setdefault(body_type, []).append(handler)
        try:
            self._open()
        except BaseException:
            self.database.close()
            raise

    def append(self, connection: Connection, bodies: Sequence[B]) -> list[str]:
        """Add records of one kind inside `database.write()`, update the views, and return the ids."""
        if not bodies:
            return []
        seq, previous = head(connection)
        time = datetime.now(UTC).isoformat(timespec="microseconds")[:-6] + "Z"
        kind, handlers = bodies[0].kind, self._handlers.get(type(bodies[0]), ())
        ids = []
        for start in range(0, len(bodies), _CHUNK):
            chunk = bodies[start : start + _CHUNK]
            salts = os.urandom(SALT_BYTES * len(chunk))
            rows, entries = [], []
            for offset, body in zip(range(0, len(salts), SALT_BYTES), chunk, strict=True):
                seq += 1
                salt, stored = salts[offset : offset + SALT_BYTES], _encoded(body)
                digest = body_digest(salt, stored)
                previous = chain_hash(previous, digest, seq, time, kind)
                id = record_id(seq, previous)
                ids.append(id)
                rows.append((seq, kind, time, digest, previous, salt, stored))
                entries.append(Entry(seq, id, time, body))
            connection.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            for handler in handlers:
                handler(connection, entries)
        return ids

    def add(self, body: Body) -> str:
        """Add one record in a transaction of its own."""
        with self.database.write() as connection:
            return self.append(connection, [body])[0]

    def get(self, id: str, kind: str | None = None) -> Record:
        with self.database.read() as connection:
            return fetch(connection, id, kind)

    def count(self) -> int:
        with self.database.read() as connection:
            return head(connection)[0]

    def rebuild_views(self, connection: Connection) -> None:
        for view in self.views:
            view.drop(connection)
            view.create(connection)
        types = {body_type.kind: body_type for body_type in self._handlers}
        for page in pages(connection, types):
            for kind, records in groupby(page, key=lambda record: record.kind):
                entries = [Entry(r.seq, r.id, r.time, r.read(types[kind])) for r in records if r.body is not None]
                for handler in self._handlers[types[kind]]:
                    handler(connection, entries)

    def _open(self) -> None:
        """Start a new ledger, and lay the views out again when this program's differ from the file's."""
        layout = repr([(view.tables, view.indexes) for view in self.views])
        stamp = int.from_bytes(sha256(layout.encode()).digest()[:3]) + 1
        if self.database.rows("PRAGMA application_id") == [(stamp,)]:
            return
        with self.database.write() as connection:
            if connection.execute("PRAGMA application_id").fetchone() != (stamp,):
                self.rebuild_views(connection)
                connection.execute(f"PRAGMA application_id={stamp}")
                if head(connection)[0] == 0:
                    self.append(connection, [LedgerBody(FORMAT, str(uuid.uuid4()))])


def head(connection: Connection) -> tuple[int, bytes]:
    """The number and the hash of the last record."""
    last = connection.execute("SELECT seq, CAST(hash AS BLOB) FROM records ORDER BY seq DESC LIMIT 1").fetchone()
    return last or (0, BEFORE_FIRST)


def fetch(connection: Connection, id: str, kind: str | None = None) -> Record:
    record = find_seq(connection, seq_of(id))
    if record is None or str(id).strip() != record.id or kind not in (None, record.kind):
        raise NotFound(f"This workspace has no {kind or 'record'} with the id “{id}”.")
    return record


def fetch_seq(connection: Connection, seq: int) -> Record:
    """A record that a view points to."""
    if record := find_seq(connection, seq):
        return record
    raise StorageError(f"Record {seq} is missing from the ledger. Run verify.")


def find_seq(connection: Connection, seq: int) -> Record | None:
    row = connection.execute(f"SELECT {COLUMNS} FROM records r WHERE seq = ?", (seq,)).fetchone()
    return Record._make(row) if row else None


def first_at(connection: Connection, time: str) -> int:
    """The number of the first record written at or after `time`."""
    seqs = range(1, head(connection)[0] + 1)
    return 1 + bisect_left(seqs, time, key=lambda seq: fetch_seq(connection, seq).time)


def pages(connection: Connection, kinds: Collection[str] | None = None, after: int = 0) -> Iterator[list[Record]]:
    """The records in order, a few megabytes at a time."""
    of_kind = f" AND kind IN ({', '.join('?' * len(kinds))})" if kinds is not None else ""
    cursor = connection.execute(
        f"SELECT {COLUMNS} FROM records r WHERE seq > ?{of_kind} ORDER BY seq", (after, *(kinds or ()))
    )
    page: list[Record] = []
    size = 0
    for row in cursor:
        page.append(Record._make(row))
        size += 200 + len(row[4] or b"")
        if size > 2**21:
            yield page
            page, size = [], 0
    if page:
        yield page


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
