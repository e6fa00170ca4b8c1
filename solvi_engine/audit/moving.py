"""Filling a PostgreSQL schema from another workspace, so that a kill at any moment leaves nothing half done in use.

The target is marked as arriving before its first record, and nobody else opens it until that mark is lifted. The
source of a move is marked as moved before it is read, and takes no writes from then on, from any process.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from solvi_engine.audit.files import Location
from solvi_engine.audit.opening import open_database
from solvi_engine.audit.transfer import copy_ledger, discard_copy, require_empty
from solvi_engine.errors import StorageError
from solvi_engine.ledger.address import Address
from solvi_engine.ledger.chain import Ledger, find_seq, head
from solvi_engine.ledger.database import Connection, Database
from solvi_engine.ledger.marks import mark_of, prepare_marks, set_mark
from solvi_engine.ledger.records import STORED_COLUMNS
from solvi_engine.progress import Progress


def refuse_unfinished(database: Database) -> None:
    with database.read() as connection:
        if mark_of(connection, "arriving"):
            raise StorageError(
                f"A move or a restore into {database.location} has not finished. If it was cut off, run it again."
            )


@contextmanager
def arriving(ledger: Ledger, url: Location, progress: Progress) -> Iterator[Database]:
    """A copy of the ledger at `url`. If the `with` block fails, it is removed; otherwise call `finish_arrival`."""
    origin = ledger.query(_origin)
    with closing(_opened(url)) as target:
        with target.read() as connection:
            cut_off = mark_of(connection, "arriving") == origin
        if cut_off:
            discard_copy(target)
    with closing(_opened(url)) as target:
        refuse_unfinished(target)
        with target.upkeep() as connection:
            require_empty(target, connection)
            set_mark(connection, "arriving", origin)
        try:
            copy_ledger(ledger, target, progress)
            yield target
        except BaseException:
            with suppress(StorageError), closing(_opened(url)) as again:  # The block may have closed `target`.
                discard_copy(again)
            raise


def finish_arrival(url: Location) -> None:
    """Let others open the copy. This is the step that completes a move or a restore."""
    with closing(_opened(url)) as target, target.upkeep() as connection:
        set_mark(connection, "arriving", None)


@contextmanager
def leaving(ledger: Ledger, url: Location) -> Iterator[None]:
    """Stop all writes to the ledger for good, unless the `with` block fails."""
    database, place = ledger.database, str(Address.of(url if isinstance(url, str) else str(url)))
    with database.upkeep() as connection:
        earlier = mark_of(connection, "moved")
        if earlier != place:
            database.check_writable((earlier,) if earlier else None)
        set_mark(connection, "moved", place)
    try:
        yield
    except BaseException:
        # If an earlier attempt set the mark, its copy may be in use.
        if earlier is None:
            with database.upkeep() as connection:
                set_mark(connection, "moved", None)
        raise


def has_arrived(ledger: Ledger, url: Location) -> bool:
    """Whether an earlier move of the ledger to `url` has finished."""
    with ledger.database.read() as source:
        if not mark_of(source, "moved"):
            return False
        size, last = head(source)
    with closing(_opened(url)) as target, target.read() as connection:
        there = find_seq(connection, size, STORED_COLUMNS)
        return bool(
            there and there.hash == last and not (mark_of(connection, "arriving") or mark_of(connection, "moved"))
        )


def _opened(url: Location) -> Database:
    target = open_database(url, create=True)
    try:
        prepare_marks(target)
    except BaseException:
        target.close()
        raise
    return target


def _origin(connection: Connection) -> str:
    """Tells one ledger from another."""
    first = find_seq(connection, 1, STORED_COLUMNS)
    return first.hash.hex() if first else "damaged"
