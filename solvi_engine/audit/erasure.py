"""Erasing a decision, or whatever holds one value. A record loses its body and its salt, and keeps its hashes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from solvi_engine.audit.mentions import Mention, texts_of
from solvi_engine.core.wording import counted, listed
from solvi_engine.errors import StorageError
from solvi_engine.learn import examples  # noqa: F401  No view reads examples, so nothing else may have loaded the kind.
from solvi_engine.ledger.chain import Ledger, fetch_seq, find_seq, head, pages
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import STRUCTURAL_KINDS, ErasureBody
from solvi_engine.ledger.findings import Progress
from solvi_engine.ledger.records import Body, Record, body_digest, seq_of


@dataclass
class Erasure:
    """What an erasure takes, and what it has to leave."""

    records: dict[str, str] = field(default_factory=dict)  # id -> kind
    rows: int = 0  # taken from records that hold many people's rows; the other rows are stored again
    learned: dict[str, str] = field(default_factory=dict)  # id -> name of each version built from erased examples
    kept: dict[str, str] = field(default_factory=dict)  # id -> name of each record that holds the value but must stay
    id: str | None = None  # of the erasure's own record; None in a preview, and when there was nothing to erase

    def lines(self) -> list[str]:
        kinds = listed((f"{kind}: {count:,}" for kind, count in Counter(self.records.values()).items()), 30)
        records = f"{counted(len(self.records), 'record')} ({kinds})."
        if self.id:
            lines = [f"Erased {records} The erasure is record {self.id}."]
        else:
            lines = [f"This would erase {records}" if self.records else "There is nothing to erase."]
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
    """Works out an erasure inside one transaction, then carries it out in the same one."""

    def __init__(self, connection: Connection, mention: Mention | None = None) -> None:
        self.erasure = Erasure()
        self._connection = connection
        self._mention = mention
        self._types = {body.kind: body for body in _subclasses(Body) if hasattr(body, "kind")}
        self._in_rows = {kind for kind, body in self._types.items() if body.without is not Body.without}
        self._damaged: list[int] = []
        self._divided: list[Record] = []  # without their bodies, which are read again one at a time

    def take(self, record: Record) -> None:
        """The record, and whatever is about it."""
        due = [record]
        while due:
            record = due.pop()
            if record.body is None or record.kind in STRUCTURAL_KINDS or record.id in self.erasure.records:
                continue
            self.erasure.records[record.id] = record.kind
            if not _is_intact(record):
                self._damaged.append(record.seq)
            about = self._connection.execute("SELECT seq FROM followups WHERE decision = ?", (record.seq,)).fetchall()
            due += filter(None, (find_seq(self._connection, seq) for (seq,) in about))

    def take_mentions(self, progress: Progress) -> None:
        """Reads every record rather than the search index, so that nothing can be hidden from it."""
        assert self._mention
        total = head(self._connection)[0]
        for page in pages(self._connection):
            for record in page:
                if record.body is None or not self._mention.may_be_in(record.body):
                    continue
                content = self._content(record)
                if (isinstance(content, Body) and record.kind in self._in_rows) or not self._mention.is_in(content):
                    continue
                if record.kind in STRUCTURAL_KINDS:
                    self.erasure.kept[record.id] = self._name(record)
                self.take(record)
            progress(f"Searched {page[-1].seq:,} records", page[-1].seq / total)

    def take_rows(self) -> None:
        """Rows that hold the value, or that came from a record that goes."""
        for page in pages(self._connection, self._in_rows):
            for record in page:
                if record.body is not None and isinstance(body := self._content(record), Body):
                    gone, _ = self._divide(body)
                    if gone or self._holds(body):
                        self.erasure.rows += gone
                        self._divided.append(record._replace(body=None))
                        self.take(record)
        originals = {self._original(record).id for record in self._divided}
        for page in pages(self._connection, ["version"]) if originals else ():
            for version in page:
                if any(text in originals for text, _ in texts_of(self._content(version))):
                    self.erasure.learned[version.id] = self._name(version)

    def carry_out(self, ledger: Ledger, by: str, why: str, progress: Progress) -> None:
        if not self.erasure.records:
            return
        connection, remainders = self._connection, {}
        for record in self._divided:
            body = self._content(fetch_seq(connection, record.seq))
            assert isinstance(body, Body)
            rest = self._divide(body)[1]
            # Storing the rest of a changed record again would give it a hash that verifies.
            if rest is not None and not self._holds(rest) and record.seq not in self._damaged:
                remainders[record.seq] = seq_of(ledger.append(connection, [rest])[0])
        seqs = tuple(sorted(map(seq_of, self.erasure.records)))
        connection.executemany("UPDATE records SET salt = NULL, body = NULL WHERE seq = ?", zip(seqs))
        if self._mention:
            by, why = self._mention.hidden_in(by), self._mention.hidden_in(why)
        said = ErasureBody(seqs, by, why, remainders, tuple(self.erasure.learned), tuple(self._damaged))
        (self.erasure.id,) = ledger.append(connection, [said])
        ledger.rebuild_views(connection, lambda _, done: progress("Rebuilding the views", done))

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
            return record.read(self._types[record.kind])
        except (KeyError, StorageError):
            try:
                return msgspec.json.decode(record.body or b"")
            except (ValueError, RecursionError):
                return (record.body or b"").decode(errors="replace")

    def _original(self, record: Record) -> Record:
        """The record that first held these rows: versions point to that one."""
        sql = "SELECT seq FROM erased WHERE remainder = ? AND seq < remainder"
        while earlier := self._connection.execute(sql, (record.seq,)).fetchone():
            record = fetch_seq(self._connection, earlier[0])
        return record

    def _name(self, record: Record) -> str:
        sql = (
            "SELECT v.system, count(*) FROM versions v JOIN versions o ON o.system = v.system AND o.seq <= v.seq "
            "WHERE v.seq = ? GROUP BY 1"
        )
        version = self._connection.execute(sql, (record.seq,)).fetchone()
        return f"“{version[0]}” version {version[1]}" if version else f"{record.kind} {record.id}"


def _is_intact(record: Record) -> bool:
    return body_digest(record.salt or b"", record.body or b"") == record.digest


def _subclasses(base: type[Body]) -> Iterator[type[Body]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
