"""Erasing a decision, or whatever holds one value. A record loses its body and its salt, and keeps its hashes."""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec

from solvi_engine.audit.keys import SigningKey, erasure_message
from solvi_engine.audit.mentions import Mention, texts_of
from solvi_engine.core.wording import counted, listed
from solvi_engine.errors import StorageError
from solvi_engine.ledger.blocks import BLOCK
from solvi_engine.ledger.cases import closings
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq, head, pages, remove_bodies, rows_between
from solvi_engine.ledger.database import Connection, create_tables
from solvi_engine.ledger.erasures import ErasureBody, original_of
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.kinds import STRUCTURAL_KINDS
from solvi_engine.ledger.rebuild import fill_views
from solvi_engine.ledger.records import BODY_TYPES, Body, Record, body_digest, seq_of
from solvi_engine.ledger.versions import VersionBody, version_title
from solvi_engine.ledger.walk import Walk
from solvi_engine.progress import Progress, no_progress


@dataclass
class Erasure:
    """What an erasure takes, and what it has to leave."""

    records: dict[str, str] = field(default_factory=dict)  # id -> kind
    rows: int = 0  # taken from records that hold many people's rows; the other rows are stored again
    learned: dict[str, str] = field(default_factory=dict)  # id -> name of each version built from erased examples
    kept: dict[str, str] = field(default_factory=dict)  # id -> name of each record that holds the value but must stay
    id: str | None = None  # of the erasure's own record; None in a preview, and when there was nothing to erase
    pending: str | None = None  # why erased bytes may still be in the database's files; None once they are gone

    def lines(self) -> list[str]:
        kinds = listed((f"{kind}: {count:,}" for kind, count in Counter(self.records.values()).items()), 30)
        records = f"{counted(len(self.records), 'record')} ({kinds})."
        if self.id:
            lines = [f"Erased {records} The erasure is record {self.id}."]
        else:
            lines = [f"This would erase {records}" if self.records else "There is nothing to erase."]
        if self.pending:
            lines.append(f"Not finished. {self.pending}")
        if self.rows:
            lines.append(f"Of records that hold many rows, only {counted(self.rows, 'row goes', 'rows go')}.")
        if self.learned:
            lines.append(
                f"Built from those examples: {listed(self.learned.values(), 30)}. A model keeps what it has learned, "
                "so relearn or build again."
            )
        if self.kept:
            lines.append(f"The value stays where other records depend on it: {listed(self.kept.values(), 30)}.")
        return lines


class Eraser:
    """Finds what an erasure takes: a record by its id, or whatever holds a value."""

    _connection: Connection

    def __init__(self, what: str | Mention) -> None:
        self.erasure = Erasure()
        self.gone: set[int] = set()
        self.replaced: dict[int, int] = {}  # as in ErasureBody
        self.searched = 0  # the last record that it has seen
        self.overtaken = False  # newer records have changed what goes among the older ones
        self._id = what if isinstance(what, str) else None
        self._mention = what if isinstance(what, Mention) else None
        self._in_rows = {kind for kind, body in BODY_TYPES.items() if body.without is not Body.without}
        self._damaged: list[int] = []
        self._divided: list[Record] = []  # without their bodies, which are read again one at a time

    def search(self, connection: Connection, progress: Progress) -> None:
        """Find what goes among the records that are new since the last call."""
        self._connection = connection
        if self.searched and next(pages(connection, [ErasureBody.kind], self.searched), None):
            self.overtaken = True
            return
        for seq in list(self.gone):
            self._take(followups_of(connection, seq))
        if self._id:
            self._take([fetch(connection, self._id)])
        if self._mention:
            self._take_mentions(self._mention, progress)
        self._take_rows()
        self.searched = head(connection)[0]

    def carry_out(self, connection: Connection, ledger: Ledger, by: str, why: str, key: SigningKey) -> None:
        """Remove the bodies and record the erasure. Call it in the last search's transaction, with the new views."""
        seqs, remainders = tuple(sorted(self.gone)), {}
        divided = {record.seq for record in self._divided}
        changed = tuple(sorted(set(filter(None, map(self._earlier_decision, seqs))) - self.gone))
        # First, so that no block that is sealed below takes their words.
        remove_bodies(connection, (seq for seq in seqs if seq not in divided))
        for seq in sorted(divided):
            body = self._content(fetch_seq(connection, seq))
            assert isinstance(body, Body)
            remove_bodies(connection, [seq])
            rest = self._divide(body)[1]
            # Storing the rest of a changed record again would give it a hash that verifies.
            if rest is not None and not self._holds(rest) and seq not in self._damaged:
                remainders[seq] = seq_of(ledger.append(connection, [rest])[0])
        if self._mention:
            by, why = self._mention.hidden_in(by), self._mention.hidden_in(why)
        signed = key.public, key.sign(erasure_message(head(connection)[1], seqs)), key.earlier
        said = ErasureBody(seqs, by, why, remainders, tuple(self.erasure.learned), tuple(self._damaged), *signed)
        said.changed, said.replaced = changed, self.replaced
        (self.erasure.id,) = ledger.append(connection, [said])

    def _earlier_decision(self, seq: int) -> int:
        """The decision that this record is about, or 0."""
        content = self._content(fetch_seq(self._connection, seq))
        return seq_of(getattr(content, "decision", None) or "")

    def _take(self, due: list[Record]) -> None:
        """Mark these records for erasure, and the records about them."""
        while due:
            record = due.pop()
            if record.body is None or record.kind in STRUCTURAL_KINDS or record.seq in self.gone:
                continue
            self.gone.add(record.seq)
            self.overtaken |= record.seq <= self.searched
            self.erasure.records[record.id] = record.kind
            if body_digest(record.salt or b"", record.body) != record.digest:
                self._damaged.append(record.seq)
            due += followups_of(self._connection, record.seq)

    def _take_mentions(self, mention: Mention, progress: Progress) -> None:
        """Reads every record rather than the search index, so that nothing can be hidden from it."""
        total = head(self._connection)[0]
        for page in pages(self._connection, after=self.searched):
            for record in page if mention.may_be_in(b" ".join(record.body or b"" for record in page)) else ():
                if record.body is None or not mention.may_be_in(record.body):
                    continue
                content = self._content(record)
                if (isinstance(content, Body) and record.kind in self._in_rows) or not mention.is_in(content):
                    continue
                if record.kind in STRUCTURAL_KINDS:
                    self.erasure.kept[record.id] = self._name(record)
                self._take([record])
            progress(f"Searched {page[-1].seq:,} records", page[-1].seq / total)

    def _take_rows(self) -> None:
        """Find the rows that go from records with many rows: those with the value, or from a record that goes."""
        for page in pages(self._connection, self._in_rows, self.searched):
            for record in page:
                if record.body is not None and isinstance(body := self._content(record), Body):
                    gone, _ = self._divide(body)
                    if gone or self._holds(body):
                        self.erasure.rows += gone
                        self._divided.append(record._replace(body=None))
                        self._take([record])
        originals = {fetch_seq(self._connection, original_of(self._connection, each.seq)).id for each in self._divided}
        for page in pages(self._connection, [VersionBody.kind], self.searched) if originals else ():
            for version in page:
                if any(text in originals for text, _ in texts_of(self._content(version))):
                    self.erasure.learned[version.id] = self._name(version)

    def _divide(self, body: Body) -> tuple[int, Body | None]:
        gone = []

        def must_go(row: object) -> bool:
            links = (text for text, is_link in texts_of(row) if is_link)
            gone.append(self._holds(row) or any(link in self.erasure.records for link in links))
            return gone[-1]

        rest = body.without(must_go)
        return sum(gone), rest

    def _holds(self, content: object) -> bool:
        return self._mention is not None and self._mention.is_in(content)

    def _content(self, record: Record) -> object:
        """The body as its own kind; failing that as plain JSON; failing that as text."""
        try:
            return record.read(BODY_TYPES[record.kind])
        except (KeyError, StorageError):
            try:
                return msgspec.json.decode(record.body or b"")
            except (ValueError, RecursionError):
                return (record.body or b"").decode(errors="replace")

    def _name(self, record: Record) -> str:
        return version_title(self._connection, record.seq) or f"{record.kind} {record.id}"


def erase(ledger: Ledger, what: str | Mention, by: str, why: str, key: SigningKey, progress: Progress) -> Erasure:
    """Carry an erasure out. The search and the next views are worked out while writers go on."""
    database, eraser = ledger.database, Eraser(what)
    ledger.query(eraser.search, progress)
    if not eraser.gone:
        return eraser.erasure
    with database.scratch() as scratch:
        views = _NextViews(ledger, scratch)
        views.fill(eraser.searched // BLOCK * BLOCK, eraser.gone, progress)
        ledger.query(eraser.search, no_progress)  # what was written meanwhile
        views.fill(eraser.searched // BLOCK * BLOCK, eraser.gone, no_progress)
        with database.write() as connection:
            eraser.search(connection, no_progress)
            if not eraser.overtaken:
                views.fill(eraser.searched, eraser.gone, no_progress)
                before = closings(connection)
                views.install(connection)
                after = closings(connection)
                eraser.replaced = {seq: each.by for seq, each in before.items() if after.get(seq) != each}
                eraser.carry_out(connection, ledger, by, why, key)
                return eraser.erasure
    return erase(ledger, what, by, why, key, progress)


class _NextViews:
    """The views as they will be without the erased records, in temporary tables."""

    def __init__(self, ledger: Ledger, scratch: Connection) -> None:
        self._ledger, self._scratch = ledger, scratch
        self._walk, self._filled = Walk(), 0
        create_tables(scratch, ledger.tables, ledger.indexes, temporary=True)

    def fill(self, last: int, gone: Container[int], progress: Progress) -> None:
        """Go on to the record `last`. Only the final call may stop within a block."""
        self._scratch.execute("COMMIT")  # so that it sees the newer records
        self._scratch.execute("BEGIN")
        stored = rows_between(self._scratch, self._filled, last)
        rows: Iterator[Any] = ((*row[:3], None, None, *row[5:]) if row[0] in gone else row for row in stored)
        fill_views(
            self._scratch, self._ledger.views, lambda _, done: progress("Rebuilding the views", done), rows, self._walk
        )
        self._filled = last

    def install(self, connection: Connection) -> None:
        """Each table is replaced whole, since a page can keep old copies of rows that have moved."""
        connection.lay_out(self._ledger.tables, self._ledger.indexes)
        for table in self._ledger.tables:
            rows = iter(self._scratch.execute(f"SELECT * FROM {table}"))
            while some := list(islice(rows, BLOCK)):
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(some[0]))})", some)
