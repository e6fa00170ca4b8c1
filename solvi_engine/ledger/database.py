"""The database seam: connections, transactions and the schema of the records table."""

import sqlite3
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any

from solvi_engine.errors import StorageError
from solvi_engine.ledger.records import FORMAT

Connection = sqlite3.Connection
WAIT_SECONDS = 120  # for another process's transaction
_SETTINGS = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA trusted_schema=OFF"


class Database:
    """One SQLite file, safe to share between threads and processes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: list[Connection] = []
        self._closed = False
        self._writer = threading.Lock()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def read(self) -> "Transaction":
        """A connection that sees one moment of the database."""
        return Transaction(self, writes=False)

    def write(self) -> "Transaction":
        """The only writer until it ends. On leaving, all of it is on disk, or none."""
        return Transaction(self, writes=True)

    def rows(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self.read() as connection:
            return connection.execute(sql, parameters).fetchall()

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def _borrow(self) -> Connection:
        if self._closed:
            raise StorageError("The workspace is closed.")
        try:
            return self._idle.pop()
        except IndexError:
            pass
        connection = sqlite3.connect(self.path, WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.text_factory = lambda raw: raw.decode(errors="replace")  # damaged text must not stop a check
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            try:
                connection.executescript(_SETTINGS)
                return connection
            except sqlite3.Error as error:
                # Switching a new file to WAL does not wait for other processes by itself.
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    connection.close()
                    raise
                time.sleep(0.01)

    def _give_back(self, connection: Connection) -> None:
        if self._closed:
            connection.close()
        else:
            self._idle.append(connection)

    def _migrate(self) -> None:
        with self.read() as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            (tables,) = connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if found == FORMAT:
            return
        if found > FORMAT:
            raise StorageError(
                f"{self.path} has format {found}, from a newer solvi-workbench; this one reads up to {FORMAT}. "
                "Upgrade to open it."
            )
        if found < 1 and tables:
            raise StorageError(f"{self.path} is a database, but not a solvi-workbench workspace.")
        import sqlite_utils  # loads pandas, so only a new or an older workspace pays for it

        with self.write() as connection:
            if connection.execute("PRAGMA user_version").fetchone()[0] < FORMAT:  # unless another process was first
                columns = {"seq": int, "kind": str, "time": str, "digest": bytes, "hash": bytes}
                schema = sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)
                # The body comes last, so that reading the other columns never pages through a large one.
                every = columns | {"salt": bytes, "body": bytes}
                connection.execute(schema.create_table_sql("records", every, pk="seq", not_null=set(columns)))
                connection.execute(f"PRAGMA user_version={FORMAT}")


class Transaction:
    __slots__ = ("_connection", "_database", "_writes")

    def __init__(self, database: Database, writes: bool) -> None:
        self._database = database
        self._writes = writes
        self._connection: Connection | None = None

    def __enter__(self) -> Connection:
        if self._writes:
            self._database._writer.acquire()
        try:
            self._connection = self._database._borrow()
            self._connection.execute("BEGIN IMMEDIATE" if self._writes else "BEGIN")
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self._connection

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        connection = self._connection
        try:
            if connection and not error:
                connection.execute("COMMIT")
        except sqlite3.Error as failure:
            error = failure
        finally:
            if connection:
                if connection.in_transaction:
                    connection.rollback()
                self._database._give_back(connection)
            if self._writes:
                self._database._writer.release()
        if isinstance(error, sqlite3.Error):
            doing = "written; nothing of this step was saved" if self._writes else "read"
            raise StorageError(f"{self._database.path} could not be {doing} ({error}).") from error


def where(conditions: Iterable[tuple[str, object]]) -> tuple[str, list[object]]:
    """Join the conditions whose parameter is not None: the SQL after WHERE, and its parameters."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    return " AND ".join(sql for sql, _ in given) or "TRUE", [
        value for sql, value in given for _ in range(sql.count("?"))
    ]
