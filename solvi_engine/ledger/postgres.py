"""The store for several machines: one schema of a PostgreSQL database."""

import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from hashlib import sha256
from typing import Any, cast

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus
from psycopg.sql import Identifier

from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.address import Address, home_of
from solvi_engine.ledger.database import WAIT_SECONDS, Database, check_format
from solvi_engine.ledger.dialect import ADAPTERS
from solvi_engine.ledger.postgres_connection import MARK, Driver, PostgresConnection
from solvi_engine.ledger.records import FORMAT

MOST_IDLE = 8  # connections
# Either side notices within a minute that the other's machine is gone; the server then frees the writer's lock.
_DEFAULTS = {
    "application_name": "solvi-workbench",
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
# The queries are written for their indexes. A plan that was made while a table was small must not scan it for ever.
_SETTINGS = f"""
SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
SET lock_timeout = '{WAIT_SECONDS}s'; SET enable_seqscan = off; SET jit = off; SET extra_float_digits = 3;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_RECORDS = (
    "CREATE TABLE records (seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, time TEXT NOT NULL, digest BLOB NOT NULL, "
    "hash BLOB NOT NULL, salt BLOB, body BLOB)"
)
_ONE_MOMENT = "BEGIN ISOLATION LEVEL REPEATABLE READ"
_TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace = quote_ident(current_schema())::regnamespace"
_USED_TABLES = f"SELECT relname {_TABLES} AND (pg_relation_size(oid) > 0 OR pg_indexes_size(oid) > 8192)"
_OLDER_TRANSACTIONS = (
    "SELECT 1 FROM pg_stat_activity WHERE pid != pg_backend_pid() "
    "AND backend_type IS DISTINCT FROM 'autovacuum worker' "
    "AND greatest(age(backend_xid), CASE WHEN datname = current_database() THEN age(backend_xmin) END) > age($1::xid)"
)


class PostgresDatabase(Database):
    shared = True

    def __init__(self, url: str, *, create: bool = True) -> None:
        self.location = self._address = Address.of(url)
        self._schema = self._address.schema
        self._idle: list[Driver] = []
        self._closed = False
        self.is_new = False  # whether this object made the tables
        weakref.finalize(self, _close_all, self._idle)
        try:
            with self.read() as connection:
                sql = "SELECT current_schema(), current_database(), current_setting('server_encoding')"
                schema, name, encoding = connection.execute(sql).fetchone()
                server = cast(Driver, connection.driver).info
                self._schema = self._schema or schema
                super().__init__(self._address, home_of(server.host, server.port, name, self._schema))
            if encoding != "UTF8":
                raise StorageError(f"{self.location} has the encoding {encoding}. Create the database with UTF8.")
            if self._schema is None:
                raise StorageError(f"{self.location} has no schema that this user may use. Add ?schema=NAME.")
            lock = int.from_bytes(sha256(f"{MARK} {self._schema}".encode()).digest()[:7])
            # Each statement after the lock sees all that earlier writers committed.
            self._begin_writing = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({lock})"
            self._migrate(create)
        except BaseException:
            self.close()
            raise

    def read(self) -> AbstractContextManager[PostgresConnection]:
        return self._transaction(f"{_ONE_MOMENT} READ ONLY")

    @contextmanager
    def write(self) -> Iterator[PostgresConnection]:
        with self._writer, self._transaction(self._begin_writing, writes=True) as connection:
            yield connection

    @contextmanager
    def scratch(self) -> Iterator[PostgresConnection]:
        with self._alone("read") as connection:
            connection.send(_ONE_MOMENT)
            yield connection

    def size(self) -> int:
        return int(self.rows(f"SELECT sum(pg_total_relation_size(oid)) {_TABLES}")[0][0])

    def scrub(self) -> None:
        """The server keeps a deleted row for as long as a transaction that is older could see it."""
        with self._alone("written afresh") as connection:
            (now,) = connection.execute("SELECT (txid_current() % 4294967296)::text").fetchone()
            skipped: list[str | None] = []  # a table that is someone else's gets only a warning
            cast(Driver, connection.driver).add_notice_handler(lambda notice: skipped.append(notice.message_primary))
            connection.send("SET client_min_messages = warning; SET lock_timeout = '200ms'")  # readers queue behind it
            tables, deadline = [name for (name,) in connection.send(_USED_TABLES)], time.monotonic() + WAIT_SECONDS
            while tables:
                if time.monotonic() > deadline:
                    raise StorageError(f"{self.location} could not be written afresh while another program reads it.")
                if not connection.send(_OLDER_TRANSACTIONS, [now]).fetchone():
                    with suppress(errors.LockNotAvailable):
                        connection.send(f"VACUUM (FULL, ANALYZE) {_quoted(tables[-1])}")
                        tables.pop()
                        deadline = time.monotonic() + WAIT_SECONDS
                        continue
                time.sleep(0.1)
            if skipped:
                raise StorageError(f"{self.location} could not be written afresh ({skipped[0]}).")

    def is_damage(self, error: StorageError) -> bool:
        damage = errors.DataCorrupted, errors.IndexCorrupted, errors.UndefinedTable, errors.UndefinedColumn
        return isinstance(error.__cause__, damage)

    def close(self) -> None:
        self._closed = True
        _close_all(self._idle)

    @contextmanager
    def _transaction(self, begin: str, *, writes: bool = False) -> Iterator[PostgresConnection]:
        doing = "written; nothing of this step was saved" if writes else "read"
        try:
            driver = self._begun(begin)
            connection = PostgresConnection(driver)
            try:
                yield connection
                if driver.info.transaction_status != TransactionStatus.INTRANS:  # COMMIT would roll back in silence
                    raise psycopg.OperationalError("an earlier statement of it failed")
                if writes:
                    doing = "heard from at the end of this step, which was saved whole or not at all"
                driver.commit()
            finally:
                connection.driver = None
                self._give_back(driver)
        except psycopg.Error as error:
            raise self._failure(doing, error) from error

    @contextmanager
    def _alone(self, doing: str) -> Iterator[PostgresConnection]:
        try:
            with closing(self._connect()) as driver:
                yield PostgresConnection(driver)
        except psycopg.Error as error:
            raise self._failure(doing, error) from error

    def _begun(self, begin: str) -> Driver:
        """A connection that died while it was idle is replaced: nothing was sent on it yet."""
        while True:
            try:
                driver, was_idle = self._idle.pop(), True
            except IndexError:
                driver, was_idle = self._connect(), False
            try:
                driver.execute(begin.encode(), prepare=False)
                return driver
            except BaseException as error:
                retry = was_idle and driver.broken and isinstance(error, psycopg.Error)
                driver.close()
                if not retry:
                    raise

    def _connect(self) -> Driver:
        if self._closed:
            raise StorageError("The workspace is closed.")
        settings: dict[str, Any] = _DEFAULTS | self._address.settings | {"client_encoding": "UTF8"}
        driver = psycopg.connect(autocommit=True, context=ADAPTERS, cursor_factory=psycopg.RawCursor, **settings)
        try:
            path = f"SET search_path = {_quoted(self._schema)};" if self._schema else ""
            driver.execute((path + _SETTINGS).encode())
        except BaseException:
            driver.close()
            raise
        return driver

    def _give_back(self, driver: Driver) -> None:
        with suppress(psycopg.Error):
            driver.rollback()
        if self._closed or len(self._idle) >= MOST_IDLE or driver.info.transaction_status != TransactionStatus.IDLE:
            driver.close()
        else:
            self._idle.append(driver)

    def _failure(self, doing: str, error: psycopg.Error) -> InputError | StorageError:
        """Without the server's details, which quote rows."""
        cause = error.diag.message_primary or " ".join(str(error).partition("\n")[0].split())
        if isinstance(error, errors.ProgramLimitExceeded) and "index row" in cause:
            cause = "a name, a label, or a fact's subject and relation, is longer than PostgreSQL's 2,600 bytes"
            return InputError(f"The workspace could not be {doing} ({cause}).")
        return StorageError(f"{self.location} could not be {doing} ({cause}).")

    def _migrate(self, create: bool) -> None:
        with self.read() as connection:
            if self._is_workspace(connection):
                return
        if not create:
            raise StorageError(f"There is no workspace in {self.location}. Name one with --workspace, or build first.")
        with self.write() as connection:
            if connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", (self._schema,)).fetchone() is None:
                connection.send(f"CREATE SCHEMA {_quoted(self._schema or '')}")
            if self._is_workspace(connection):  # another process was first
                return
            if connection.tables():
                raise StorageError(
                    f"{self.location} holds tables, but no solvi-workbench workspace. "
                    "Name an empty database, or add ?schema=NAME."
                )
            connection.execute(_RECORDS)
            # The planner's statistics would keep copies of bodies, out of an erasure's reach.
            connection.send("ALTER TABLE records ALTER body SET STATISTICS 0, ALTER salt SET STATISTICS 0")
            connection.send(f"DROP TABLE IF EXISTS {MARK}")  # of a copy that was discarded
            connection.send(f"CREATE TABLE {MARK} AS SELECT {FORMAT} AS format, 0::bigint AS layout")
        self.is_new = True

    def _is_workspace(self, connection: PostgresConnection) -> bool:
        sql = "SELECT count(*) FROM pg_tables WHERE schemaname = ? AND tablename IN (?, 'records')"
        if connection.execute(sql, (self._schema, MARK)).fetchone()[0] < 2:
            return False
        check_format(connection.execute(f"SELECT coalesce(max(format), 0) FROM {MARK}").fetchone()[0], self.location)
        return True


def _quoted(name: str) -> str:
    return Identifier(name).as_string()


def _close_all(idle: list[Driver]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().close()
