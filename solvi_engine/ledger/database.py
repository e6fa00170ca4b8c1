"""What the ledger needs from a database. `sqlite.py` and `postgres.py` implement it.

Each query is written once, in the SQL that both understand; `dialect.py` lists what is adapted.
"""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from solvi_engine.errors import StorageError
from solvi_engine.ledger.records import FORMAT, Row

T = TypeVar("T")
Parameters = Sequence[Any] | Mapping[str, Any]  # for ? and for :name

WAIT_SECONDS = 120  # How long to wait for another process's transaction, which may be a large batch or a rebuild.
SCRUB_WAIT_SECONDS = 2  # How long a scrub waits for readers. After that, its erasure is left pending.
# An INSERT of parameters alone, which either store can send many rows at a time.
PLAIN_INSERT = re.compile(r"INSERT INTO (\w+(?: \([\w, ]+\))?) VALUES (\([?, ]+\))")
MOVED_TO = "SELECT value FROM marks WHERE name = 'moved'"  # See marks.py.
HEAD = "SELECT seq, CAST(hash AS BLOB) FROM records ORDER BY seq DESC LIMIT 1"
APPEND = "INSERT INTO records (seq, kind, time, salt, body, digest, hash) VALUES (?, ?, ?, ?, ?, ?, ?)"
STORED_ROWS = "SELECT seq, kind, time, salt, body, digest, hash FROM records ORDER BY seq"


class CommitUnknown(StorageError):
    """The database was lost during a commit, which may have been stored. Doing the work again may store it twice."""


class TableColumn(NamedTuple):
    name: str
    type: str  # INTEGER, REAL, TEXT or BLOB
    key: int  # its place in the primary key, from 1; 0 if it has none


class Cursor(Protocol):
    """Rows are tuples. Iterating streams them, and other statements may run meanwhile."""

    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """One transaction. An error of the driver becomes a StorageError when it leaves the transaction."""

    def execute(self, sql: str, parameters: Parameters = ..., /) -> Cursor:
        """Run one statement.

        Args:
            sql: The statement, in the SQL that `dialect.py` describes.
            parameters: A sequence for `?` placeholders, or a mapping for `:name`.
        """

    def executemany(self, sql: str, rows: Iterable[Any], /) -> object:
        """Run one statement for each of many rows. A store may put that off, and raise its error at a later step.

        Args:
            sql: The statement, with `?` placeholders.
            rows: A sequence of parameters for each run.
        """

    def is_outage(self, error: Exception) -> bool:
        """Whether the database itself failed, as opposed to refusing a value.

        Args:
            error: What a statement raised.
        """

    def tables(self) -> dict[str, list[TableColumn]]:
        """The stored tables, `records` among them."""

    def lay_out(self, tables: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """Make these tables exist, empty and as defined here, whatever was there before.

        Args:
            tables: For each table's name, the SQL that follows it in CREATE TABLE.
            indexes: For each index's name, the SQL that follows it in CREATE INDEX.
        """

    def layout_stamp(self, new: int | None = None) -> int:
        """The number that says which views the database has; 0 at first.

        Args:
            new: A number to store first.
        """

    def stored_rows(self) -> Iterator[Row]:
        """Every record in order, with each value of the type that it is stored as."""

    def file_faults(self) -> list[str]:
        """Broken pages, and indexes that disagree with their tables."""

    def redefined(self) -> list[str]:
        """The stored tables and indexes that differ from the temporary ones of their name, and triggers on ours."""

    def differing_rows(self, table: str, most: int) -> Iterator[tuple[bool, dict[str, Any]]]:
        """The rows that only the stored table has (True), or only the temporary table of its name (False).

        Args:
            table: The name of both tables.
            most: How many rows to give at most, from each side.
        """


class Database(ABC):
    """A store that has the table `records`, and that threads may share. `Workspace(database)` takes any subclass.

    Args:
        location: What messages call the store, so it must hold no secret.
        home: This machine's folder for the signing key and the latest checkpoint.
    """

    shared = False  # whether other machines open it too, each with a `home` of its own
    read_only = False
    in_use = False  # Set once the workspace is open. Before that, every write is upkeep.

    def __init__(self, location: Path | str, home: Path) -> None:
        self.location = location
        self.home = home
        self._writer = threading.Lock()  # A subclass's `write` must hold it.

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """A transaction that reads one consistent snapshot of the database."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that excludes every other writer. When it ends, all of its changes are on disk, or none."""

    def upkeep(self) -> AbstractContextManager[Connection]:
        """As `write`, for laying out tables and for marks. It is allowed where `check_writable` refuses."""
        return self.write()

    def check_writable(self, moved_to: Sequence[str] | None) -> None:
        """Raise if what is written here would be lost. Once `in_use`, `write` calls this with the lock held.

        Args:
            moved_to: The row that MOVED_TO gives in that transaction, if any.
        """
        if moved_to:
            raise StorageError(
                f"{self.location} was moved to {moved_to[0]}, and takes no more writes. If that move was cut off, run "
                "it again. To work here instead, run: solvi-workbench move --undo"
            )
        if self.read_only:
            raise StorageError(f"{self.location} is read-only, so nothing was saved. Back it up and restore that.")

    @abstractmethod
    def scratch(self) -> AbstractContextManager[Connection]:
        """As `read`, for temporary tables. They hide stored tables of the same name, and go when it ends."""

    @abstractmethod
    def size(self) -> int:
        """The space that the store takes, in bytes."""

    @abstractmethod
    def scrub(self) -> None:
        """Remove every byte of deleted rows from the store's files. An erasure ends with this.

        If something holds that up, raise StorageError soon, with a sentence that names it. The erasure is then
        pending, and this is called again later.
        """

    @abstractmethod
    def is_damage(self, error: StorageError) -> bool:
        """Whether the stored data is damaged, as opposed to a fault of the machine such as a full disk.

        Args:
            error: What a transaction raised. Its `__cause__` is the driver's error.
        """

    @abstractmethod
    def close(self) -> None:
        """Release the connections. A transaction that starts later raises StorageError."""

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """All rows of one query, read in a transaction of its own.

        Args:
            sql: The query.
            parameters: A sequence for `?` placeholders, or a mapping for `:name`.
        """
        with self.read() as connection:
            return connection.execute(sql, parameters).fetchall()

    def wait_for_writer(self) -> None:
        """Return once the transaction that this process is writing, if any, has ended."""
        with self._writer:
            pass


def check_format(found: int, where: object) -> None:
    if found > FORMAT:
        raise StorageError(
            f"{where} has format {found}, from a newer solvi-workbench; this one reads up to {FORMAT}. "
            "Upgrade to open it."
        )


def create_tables(
    connection: Connection, tables: Mapping[str, str], indexes: Mapping[str, str], *, temporary: bool = False
) -> None:
    for name, definition in tables.items():
        connection.execute(f"CREATE {'TEMPORARY ' * temporary}TABLE {name} {definition}")
    for name, definition in indexes.items():
        connection.execute(f"CREATE INDEX {name} {definition}")


def attempt(connection: Connection, work: Callable[[T], None], argument: T) -> Exception | None:
    """Do all of the work or none, and return what stopped it. A failure of the database itself is raised."""
    connection.execute("SAVEPOINT attempt")
    try:
        work(argument)
        connection.execute("RELEASE attempt")  # It raises what the store had put off.
    except Exception as error:
        if isinstance(error, MemoryError) or connection.is_outage(error):
            raise
        connection.execute("ROLLBACK TO attempt")
        connection.execute("RELEASE attempt")
        return error
    return None


def marks_for(values: Sized) -> str:
    """A placeholder for each, as after IN."""
    return ", ".join("?" * len(values))


def where(conditions: Iterable[tuple[str, object]]) -> tuple[str, list[object]]:
    """Join the conditions whose parameter is not None: the SQL after WHERE, and its parameters."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    return " AND ".join(sql for sql, _ in given) or "TRUE", [
        value for sql, value in given for _ in range(sql.count("?"))
    ]
