"""The default store: one SQLite file."""

import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import chain
from operator import methodcaller
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

from solvi_engine.errors import StorageError
from solvi_engine.ledger.database import (
    MOVED_TO,
    PLAIN_INSERT,
    SCRUB_WAIT_SECONDS,
    STORED_ROWS,
    WAIT_SECONDS,
    Database,
    TableColumn,
    check_format,
    create_tables,
)
from solvi_engine.ledger.records import FORMAT, Row

if TYPE_CHECKING:
    import sqlite_utils

FILE_START = b"SQLite format 3\0"  # Every SQLite file begins with these bytes.
_LENIENT = methodcaller("decode", "utf-8", "replace")  # Damaged text must not stop a check.
# With these, readers do not block the writer, commits reach the disk, and deleted rows are overwritten with zeros.
# On macOS, only fullfsync gets a commit past the drive's own cache.
_SETTINGS = (
    "PRAGMA fullfsync=ON; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; "
    "PRAGMA trusted_schema=OFF"
)
_OLDEST = (3, 36)  # RETURNING came with 3.35, but under that version undoing a review leaves the queue wrong.
_ROWS_AT_ONCE = 32  # With up to 31 columns, this stays within older SQLite's limit of 999 parameters.
VACUUM_BELOW = 4 * 2**20  # In bytes. VACUUM rewrites the whole file, and writers wait meanwhile.


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise StorageError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and a workspace in a folder needs "
            f"{_OLDEST[0]}.{_OLDEST[1]} or later. Use a Python that brings its own, such as uv's or conda's."
        )


class SqliteConnection(sqlite3.Connection):
    def utils(self) -> "sqlite_utils.Database":
        """This connection with sqlite-utils' methods.

        The library loads pandas, which doubles a short command's time. So opening, asking, verifying and erasing use
        plain SQL.
        """
        import sqlite_utils

        return sqlite_utils.Database(self, execute_plugins=False, recursive_triggers=False)

    def executemany(self, sql: str, rows: Iterable[Any], /) -> sqlite3.Cursor:
        """A plain INSERT takes many rows in each statement, which halves its cost."""
        if isinstance(rows, list) and len(rows) >= _ROWS_AT_ONCE and (insert := PLAIN_INSERT.fullmatch(sql)):
            starts = range(0, len(rows) - _ROWS_AT_ONCE + 1, _ROWS_AT_ONCE)
            groups = (list(chain.from_iterable(rows[start : start + _ROWS_AT_ONCE])) for start in starts)
            super().executemany(f"INSERT INTO {insert[1]} VALUES " + ", ".join([insert[2]] * _ROWS_AT_ONCE), groups)
            rows = rows[len(starts) * _ROWS_AT_ONCE :]
        return super().executemany(sql, rows)

    def is_outage(self, error: Exception) -> bool:
        return type(error) in (sqlite3.OperationalError, sqlite3.DatabaseError)

    def tables(self) -> dict[str, list[TableColumn]]:
        ours = (table for table in self.utils().tables if not table.name.startswith("sqlite_"))
        return {table.name: [TableColumn(c.name, c.type, c.is_pk) for c in table.columns] for table in ours}

    def lay_out(self, tables: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        for name in tables:
            self.execute(f"DROP TABLE IF EXISTS {name}")
        create_tables(self, tables, indexes)

    def stored_rows(self) -> Iterator[Row]:
        count = 0
        self.text_factory = str  # much quicker, but it stops at text that is not UTF-8
        try:
            for row in self.execute(STORED_ROWS):
                yield row
                count += 1
        except sqlite3.OperationalError:
            self.text_factory = _LENIENT
            yield from self.execute(f"{STORED_ROWS} LIMIT -1 OFFSET {count}")
        finally:
            self.text_factory = _LENIENT

    def layout_stamp(self, new: int | None = None) -> int:
        if new is not None:
            self.execute(f"PRAGMA application_id={new}")
        return int(self.execute("PRAGMA application_id").fetchone()[0])

    def file_faults(self) -> list[str]:
        return [fault for (fault,) in self.execute("PRAGMA main.integrity_check(20)") if fault != "ok"]

    def redefined(self) -> list[str]:
        sql = (
            "SELECT name FROM (SELECT name, sql FROM sqlite_temp_master EXCEPT SELECT name, sql FROM sqlite_master) "
            "UNION SELECT name FROM sqlite_master WHERE type = 'trigger' "
            "AND lower(tbl_name) IN (SELECT name FROM sqlite_temp_master UNION SELECT 'records')"
        )
        return [name for (name,) in self.execute(sql)]

    def differing_rows(self, table: str, most: int) -> Iterator[tuple[bool, dict[str, Any]]]:
        columns = self.execute(f"PRAGMA temp.table_info({table})").fetchall()
        names = [f'"{column[1]}"' for column in columns]
        counts = f"SELECT (SELECT count(*) FROM main.{table}) = (SELECT count(*) FROM temp.{table})"
        for one, other in (("temp", "main"), ("main", "temp")):
            if any(column[5] for column in columns):  # the primary key finds each row's partner
                same = " AND ".join(f"a.{name} IS b.{name}" for name in names)
                sql = f"SELECT * FROM {one}.{table} a WHERE NOT EXISTS (SELECT 1 FROM {other}.{table} b WHERE {same})"
            else:
                sql = " EXCEPT ".join(
                    f"SELECT *, count(*) FROM {side}.{table} GROUP BY {', '.join(names)}" for side in (one, other)
                )
            rows = self.execute(f"{sql} LIMIT {most}").fetchall()
            if not rows and self.execute(counts).fetchone()[0]:
                return
            for row in rows:
                yield one == "main", {column[1]: cell for column, cell in zip(columns, row, strict=False)}


class SqliteDatabase(Database):
    """A workspace's store in one SQLite file. Threads may share it, and several processes may open the same file.

    Args:
        path: The file, which is created if it is missing. Its folder also holds the key and the latest checkpoint.
    """

    def __init__(self, path: Path) -> None:
        check_sqlite()
        super().__init__(path.parent, path.parent)
        self.path = path
        self._idle: list[SqliteConnection] = []
        self._closed = False
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def read(self) -> "Transaction":
        return Transaction(self, writes=False)

    def write(self) -> "Transaction":
        return Transaction(self, writes=True, checked=self.in_use)

    def upkeep(self) -> "Transaction":
        return Transaction(self, writes=True)

    @contextmanager
    def scratch(self) -> Iterator[SqliteConnection]:
        with self._unpooled("read") as connection:
            connection.execute("BEGIN")
            yield connection

    def size(self) -> int:
        return int(self.rows("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])

    def copy_to(self, path: Path) -> None:
        """Copy a snapshot, without free pages, into the empty file `path`. Writers go on meanwhile."""
        with self._unpooled("copied") as connection:
            connection.execute("VACUUM INTO ?", (str(path),))

    def scrub(self) -> None:
        self._empty_log()  # First, since behind a long reader each VACUUM would add a copy of the file to the log.
        # secure_delete has zeroed what was erased. Where it is cheap, also clear what other tools have deleted.
        if self.size() < VACUUM_BELOW:
            with self._writer, self._unpooled("written afresh") as connection:
                connection.execute("VACUUM")
            self._empty_log()

    def _empty_log(self) -> None:
        with self._unpooled("written afresh") as connection:
            connection.execute("PRAGMA busy_timeout=100")  # Writers queue behind each attempt, so keep it short.
            deadline = time.monotonic() + SCRUB_WAIT_SECONDS
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StorageError(
                        f"SQLite keeps the old pages of {self.path.name} for a long transaction, such as a backup, "
                        "a verify or another program's, until that ends."
                    )
                time.sleep(0.2)

    def is_damage(self, error: StorageError) -> bool:
        name = getattr(error.__cause__, "sqlite_errorname", "")
        return name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR"))

    @contextmanager
    def _unpooled(self, doing: str) -> Iterator[SqliteConnection]:
        """A connection that is closed afterwards, for work that changes settings or leaves temporary tables behind."""
        try:
            with closing(self._borrow()) as connection:
                yield connection
        except sqlite3.Error as error:
            raise StorageError(f"{self.path} could not be {doing} ({error}).") from error

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().close()

    def _borrow(self) -> SqliteConnection:
        if self._closed:
            raise StorageError("The workspace is closed.")
        with suppress(IndexError):
            return self._idle.pop()
        connection = SqliteConnection(self.path, WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.text_factory = _LENIENT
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

    def _give_back(self, connection: SqliteConnection) -> None:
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
        check_format(found, self.path)
        if found < 1 and tables:
            raise StorageError(f"{self.path} is a database, but not a solvi-workbench workspace.")
        with self.write() as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()  # Another process may have been first.
            check_format(found, self.path)
            if found < 1:
                columns = {"seq": int, "kind": str, "time": str, "digest": bytes, "hash": bytes}
                # The body comes last, so that reading the other columns never pages through a large one.
                every = columns | {"salt": bytes, "body": bytes}
                connection.utils().create_table("records", every, pk="seq", not_null=set(columns))
            # Earlier records stay valid. The number keeps out the programs that would misread the coming ones.
            connection.execute(f"PRAGMA user_version={FORMAT}")


class Transaction:
    """A class, not a generator with `contextmanager`, because every decision pays for entering one."""

    __slots__ = ("_checked", "_connection", "_database", "_writes")

    def __init__(self, database: SqliteDatabase, writes: bool, checked: bool = False) -> None:
        self._checked = checked
        self._database = database
        self._writes = writes
        self._connection: SqliteConnection | None = None

    def __enter__(self) -> SqliteConnection:
        if self._writes:
            self._database._writer.acquire()
        try:
            self._connection = self._database._borrow()
            self._connection.execute("BEGIN IMMEDIATE" if self._writes else "BEGIN")
            if self._checked:
                self._database.check_writable(self._connection.execute(MOVED_TO).fetchone())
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
