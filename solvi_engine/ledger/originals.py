"""The files that cases were read from. Each is stored once, as records, and a case names it by its hash."""

from collections.abc import Iterable, Mapping, Sequence

from solvi_engine.errors import NotFound, StorageError
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.views import Entry, View, column, dropping
from solvi_engine.tables.documents.original import ORIGINAL, Original, original_in

PART_BYTES = 1_000_000  # so that a page of records stays small


class OriginalBody(Body):
    """A file, or a part of one. Its parts follow one another."""

    kind = "original"
    digest: str
    data: bytes


def store_originals(ledger: Ledger, connection: Connection, cases: Iterable[Mapping[str, object]]) -> None:
    """Those that the cases carry, and that are not there yet."""
    for case in cases:
        if type(file := case.get(ORIGINAL)) is Original and file.content and not parts_of(connection, file):
            for start in range(0, len(file.content), PART_BYTES):
                ledger.append(connection, [OriginalBody(str(file), file.content[start : start + PART_BYTES])])


def parts_of(connection: Connection, digest: str) -> list[int]:
    """The numbers of the records that hold a file; none if it was never stored, or has been erased."""
    if not original_in({ORIGINAL: digest}):
        return []
    return column(connection, "SELECT seq FROM originals WHERE hash = ? ORDER BY seq", _key(digest))


def read_original(connection: Connection, digest: str) -> bytes:
    if not (parts := parts_of(connection, digest)):
        raise NotFound("The original is not in this workspace. It was erased, or was never stored.")
    content = b"".join(fetch_seq(connection, seq).read(OriginalBody).data for seq in parts)
    if Original.of(content) != digest:
        raise StorageError("The stored original does not match its hash. Run verify.")
    return content


def originals_behind(connection: Connection, content: object) -> list[int]:
    """The records of the file that a record's `content` was read from, or is a part of."""
    if isinstance(content, OriginalBody):
        return parts_of(connection, content.digest)
    digest = isinstance(case := getattr(content, "input", None), dict) and original_in(case)
    return parts_of(connection, digest or "")


def _key(digest: str) -> str:
    return digest[-32:]


def _on_originals(connection: Connection, entries: Sequence[Entry[OriginalBody]]) -> None:
    connection.executemany("INSERT INTO originals VALUES (?, ?)", [(e.seq, _key(e.body.digest)) for e in entries])


ORIGINALS = View(
    revision=1,
    tables={"originals": "(seq INTEGER PRIMARY KEY, hash TEXT)"},
    indexes={"originals_by_hash": "ON originals (hash)"},
    on={OriginalBody: _on_originals},
    forget={OriginalBody: dropping("originals")},
)
