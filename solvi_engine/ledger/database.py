"""The seam between the ledger and its store. `sqlite.py` and `postgres.py` implement it.

Each query is written once, in the SQL that both understand; `dialect.py` lists what is adapted.
"""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

from solvi_engine.errors import StorageError
from solvi_engine.ledger.records import FORMAT, Row

T = TypeVar("T")
Parameters = Sequence[Any] | Mapping[str, Any]  # for ? and for :name

WAIT_SECONDS = 120  # for another process's transaction
PLAIN_INSERT = re.compile(r"INSERT INTO (\w+(?: \([\w, ]+\))?) VALUES (\([?, ]+\))")
STORED_ROWS = "SELECT seq, kind, time, salt, body, digest, hash FROM records ORDER BY seq"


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

    def execute(self, sql: str, parameters: Parameters = ..., /) -> Cursor: ...

    def executemany(self, sql: str, rows: Iterable[Any], /) -> object: ...

    def is_outage(self, error: Exception) -> bool:
        """Whether the database itself failed, as against refusing a value."""

    def tables(self) -> dict[str, list[TableColumn]]:
        """The stored tables, `records` among them."""

    def lay_out(self, tables: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """Leave these tables empty and as defined here, whatever was there."""

    def layout_stamp(self, new: int | None = None) -> int:
        """The number that says which views the database has; 0 at first."""

    def stored_rows(self) -> Iterator[Row]:
        """Every record in order, with each value of the type that it is stored as."""

    def file_faults(self) -> list[str]:
        """Broken pages, and indexes that disagree with their tables."""

    def redefined(self) -> list[str]:
        """Stored tables and indexes that are not defined as their temporary namesakes, and triggers on any of ours."""

    def differing_rows(self, table: str, most: int) -> Iterator[tuple[bool, dict[str, Any]]]:
        """Rows that only the stored table has (True), or only its temporary namesake (False)."""


class Database(ABC):
    """A store that has the table `records`, and that threads may share. `Workspace(database)` takes any."""

    shared = False  # whether other machines open it too, each with a `home` of its own

    def __init__(self, location: Path | str, home: Path) -> None:
        self.location = location  # names it in messages, so it holds no secret
        self.home = home  # the folder for the signing key and the latest checkpoint
        self._writer = threading.Lock()  # `write` holds it

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """A connection that sees one moment of the database."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """The only writer until it ends. On leaving, all of it is on disk, or none."""

    @abstractmethod
    def scratch(self) -> AbstractContextManager[Connection]:
        """As `read`, for temporary tables. They hide stored tables of the same name, and go when it ends."""

    @abstractmethod
    def size(self) -> int:
        """In bytes."""

    @abstractmethod
    def scrub(self) -> None:
        """Write the tables afresh, so that no deleted byte stays in them."""

    @abstractmethod
    def is_damage(self, error: StorageError) -> bool:
        """Whether the cause lies in what is stored, and not in the machine, as a full disk does."""

    @abstractmethod
    def close(self) -> None: ...

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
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
    failure = None
    connection.execute("SAVEPOINT attempt")
    try:
        work(argument)
    except Exception as error:
        if isinstance(error, MemoryError) or connection.is_outage(error):
            raise
        connection.execute("ROLLBACK TO attempt")
        failure = error
    connection.execute("RELEASE attempt")
    return failure


def where(conditions: Iterable[tuple[str, object]]) -> tuple[str, list[object]]:
    """Join the conditions whose parameter is not None: the SQL after WHERE, and its parameters."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    return " AND ".join(sql for sql, _ in given) or "TRUE", [
        value for sql, value in given for _ in range(sql.count("?"))
    ]
