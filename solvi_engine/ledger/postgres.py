"""The store for several machines: one schema of a PostgreSQL database."""

import logging
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors
from psycopg.pq import TransactionStatus
from psycopg.sql import Identifier
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.address import Address
from solvi_engine.ledger.database import HEAD, MOVED_TO, WAIT_SECONDS, CommitUnknown, Database, Parameters, check_format
from solvi_engine.ledger.dialect import ADAPTERS
from solvi_engine.ledger.erasures import last_erasure
from solvi_engine.ledger.homes import home_of
from solvi_engine.ledger.marks import MARKS, mark_unscrubbed
from solvi_engine.ledger.postgres_connection import MARK, TABLES, PostgresConnection, bound
from solvi_engine.ledger.postgres_pipeline import Driver
from solvi_engine.ledger.postgres_vacuum import rewrite_tables
from solvi_engine.ledger.records import FORMAT

# The pool logs each lost connection. Callers get a StorageError for it, so it need not be printed as well.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

_POOL_SIZE = 8  # Several servers fit within PostgreSQL's default limit of 100 connections.
_POOL_WAIT_SECONDS = 0.05  # Long enough for a short transaction to end, and too short for a user to notice.
# With these keepalives, the client and the server each notice within a minute that the other's machine is gone.
# The server then frees the writer's lock.
_DEFAULTS = {
    "application_name": "solvi-workbench",
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
    "tcp_user_timeout": 60_000,
}
# Sequential scans are off because a plan that was cached while a table was small would go on scanning it as it grows.
# JIT compilation costs more than our short queries take. The extra digits make floats come back exactly.
_SETTINGS = f"""
SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
SET lock_timeout = '{WAIT_SECONDS}s'; SET enable_seqscan = off; SET jit = off; SET extra_float_digits = 3;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"""
_RECORDS = (
    "CREATE TABLE records (seq INTEGER PRIMARY KEY, kind TEXT NOT NULL, time TEXT NOT NULL, digest BLOB NOT NULL, "
    "hash BLOB NOT NULL, salt BLOB, body BLOB)"
)
_BEGIN_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ"
_UNHEARD = "heard from at the end of this step, which was saved whole or not at all"

Queries = Sequence[tuple[str, Sequence[Any]]]  # in PostgreSQL's dialect, each with its parameters


class PostgresDatabase(Database):
    """A workspace's store in PostgreSQL. Threads may share it, and several machines may open the same schema.

    Args:
        url: A `postgresql://` URL with any of libpq's options, and optionally `schema=NAME`.
        create: Whether to create the schema and the table of records where there are none.
    """

    shared = True

    def __init__(self, url: str, *, create: bool = True) -> None:
        self.location = address = Address.of(url)
        self._schema = address.schema
        ours = {"client_encoding": "UTF8", "autocommit": True, "context": ADAPTERS, "cursor_factory": psycopg.RawCursor}
        ours["prepare_threshold"] = None  # The Driver prepares statements itself.
        primary = {"target_session_attrs": "read-write"} if len(address.servers) > 1 else {}
        self._options: dict[str, Any] = _DEFAULTS | primary | address.settings | ours
        self._closed = False
        self.is_new = False  # whether this object made the tables
        with self._unpooled("read") as connection:
            sql = "SELECT current_schema(), current_database(), current_setting('server_encoding')"
            schema, name, encoding = connection.execute(sql).fetchone()
            self._schema = self._schema or schema
            servers = [(connection.driver.info.host, connection.driver.info.port), *address.servers]
            cluster = _cluster_of(connection) or sorted(set(servers))
        super().__init__(address, Path())  # The home depends on whether the workspace is new.
        if encoding != "UTF8":
            raise StorageError(f"{self.location} has the encoding {encoding}. Create the database with UTF8.")
        if self._schema is None:
            raise StorageError(f"{self.location} has no schema that this user may use. Add ?schema=NAME.")
        self._lock = lock = int.from_bytes(sha256(f"{MARK} {self._schema}".encode()).digest()[:7])
        # Each statement after the lock sees all that earlier writers committed.
        self._begin_writing = ["BEGIN ISOLATION LEVEL READ COMMITTED", f"SELECT pg_advisory_xact_lock({lock})"]
        self._pool: ConnectionPool[Driver] = ConnectionPool(
            connection_class=Driver,
            kwargs=self._options,
            configure=partial(_configure, self._schema),
            min_size=1,
            max_size=_POOL_SIZE,
            reconnect_timeout=0,  # The next transaction tries again; a back-off would keep the pool empty for longer.
            open=True,
        )
        weakref.finalize(self, self._pool.close)  # This also stops the pool's threads when the program exits.
        try:
            self._migrate(create)
            addresses = [(*server, name, self._schema) for server in servers]
            self.home = home_of((cluster, name, self._schema), addresses, is_new=self.is_new)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def read(self) -> Iterator[PostgresConnection]:
        with self._transaction([f"{_BEGIN_SNAPSHOT} READ ONLY"]) as (connection, _):
            yield connection

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """One statement sees one snapshot by itself, so it takes one round trip."""
        try:
            with ExitStack() as stack:
                return self._begin([bound(sql, parameters)], stack)[1][0]
        except psycopg.Error as error:
            raise self._failure("read", error) from error

    @contextmanager
    def write(self) -> Iterator[PostgresConnection]:
        checks = [MOVED_TO, HEAD] if self.in_use else []  # They come with the lock, in one round trip.
        with self._writer, self._transaction(self._begin_writing + checks, writes=True) as (connection, found):
            if checks:
                moved_to, connection.head = found[-2:]
                self.check_writable(next(iter(moved_to), None))
            yield connection

    @contextmanager
    def upkeep(self) -> Iterator[PostgresConnection]:
        with self._writer, self._transaction(self._begin_writing, writes=True) as (connection, _):
            yield connection

    @contextmanager
    def scratch(self) -> Iterator[PostgresConnection]:
        with self._unpooled("read") as connection:
            connection.send(_BEGIN_SNAPSHOT)
            yield connection
            connection.send("ROLLBACK")

    def size(self) -> int:
        return int(self.rows(f"SELECT sum(pg_total_relation_size(oid)) {TABLES}")[0][0])

    def scrub(self) -> None:
        with self._unpooled("written afresh") as connection:
            rewrite_tables(connection, self._lock + 1)

    def is_damage(self, error: StorageError) -> bool:
        damage = errors.DataCorrupted, errors.IndexCorrupted, errors.UndefinedTable, errors.UndefinedColumn
        return isinstance(error.__cause__, damage)

    def close(self) -> None:
        self._closed = True
        self._pool.close()

    @contextmanager
    def _transaction(
        self, begin: Sequence[str], *, writes: bool = False
    ) -> Iterator[tuple[PostgresConnection, list[list[Any]]]]:
        doing = "written; nothing of this step was saved" if writes else "read"
        try:
            with ExitStack() as stack:  # After an exception, psycopg rolls back.
                connection, found = self._begin([bound(sql, ()) for sql in begin], stack)
                try:
                    yield connection, found
                    # After a failed statement, COMMIT would roll back without an error.
                    if connection.driver.pgconn.transaction_status != TransactionStatus.INTRANS:
                        raise psycopg.OperationalError("an earlier statement of it failed")
                    try:
                        connection.run("COMMIT")
                    except psycopg.Error:  # Unless a statement that went with it was refused, nobody can tell.
                        if writes and connection.driver.pgconn.transaction_status != TransactionStatus.INERROR:
                            doing = _UNHEARD
                        raise
                finally:
                    connection.ended = True
        except psycopg.Error as error:
            raise self._failure(doing, error) from error

    @contextmanager
    def _unpooled(self, doing: str) -> Iterator[PostgresConnection]:
        """A new connection, for work that changes the session's settings or leaves temporary tables behind."""
        try:
            with self._connect() as driver:
                yield PostgresConnection(driver)
        except psycopg.Error as error:
            raise self._failure(doing, error) from error

    def _begin(self, queries: Queries, stack: ExitStack) -> tuple[PostgresConnection, list[list[Any]]]:
        """Send a transaction's first queries on a pooled connection or, if no live one is free, on a new one.

        The pool connects in the background and hides why that failed. Connecting here reports the cause at once, and
        lets any number of transactions run. The queries double as the health check, so they must change nothing.
        """

        def begun_on(driver: Driver) -> tuple[PostgresConnection, list[list[Any]]]:
            results = driver.run([driver.statement(*query) for query in queries])
            return PostgresConnection(driver), [*map(driver.rows_of, results)]

        with suppress(PoolTimeout, PoolClosed):
            driver = stack.enter_context(self._pool.connection(_POOL_WAIT_SECONDS))
            try:
                return begun_on(driver)
            except psycopg.Error:
                if not driver.broken:
                    raise
                self._pool.drain()  # After a restart of the server, the other idle connections are dead too.
        return begun_on(stack.enter_context(self._connect()))

    @contextmanager
    def _connect(self) -> Iterator[Driver]:
        if self._closed:
            raise StorageError("The workspace is closed.")
        with Driver.connect(**self._options) as driver:
            _configure(self._schema, driver)
            yield driver

    def _failure(self, doing: str, error: psycopg.Error) -> InputError | StorageError:
        """Our error for the driver's. It leaves out the server's details, because they quote rows."""
        cause = error.diag.message_primary or " ".join(str(error).partition("\n")[0].split())
        if isinstance(error, errors.ProgramLimitExceeded) and "index row" in cause:
            cause = "a name or a label is longer than PostgreSQL's 2,600 bytes"
            return InputError(f"The workspace could not be {doing} ({cause}).")
        failure = CommitUnknown if doing == _UNHEARD else StorageError
        return failure(f"{self.location} could not be {doing} ({cause}).")

    def _migrate(self, create: bool) -> None:
        with self.read() as connection:
            if (found := self._format(connection)) == FORMAT:
                return
        if found is None and not create:
            raise StorageError(f"There is no workspace in {self.location}. Name one with --workspace, or build first.")
        with self.write() as connection:
            if connection.execute("SELECT 1 FROM pg_namespace WHERE nspname = ?", (self._schema,)).fetchone() is None:
                connection.send(f"CREATE SCHEMA {_quoted(self._schema or '')}")
            if self._format(connection) is not None:  # It is an older one, or another process created it meanwhile.
                upgraded = connection.execute(f"UPDATE {MARK} SET format = {FORMAT} WHERE format < {FORMAT}").rowcount
                # Format 1's erasures did not check that the server had let go of the bytes.
                if upgraded and "erased" in connection.tables() and (erasure := last_erasure(connection)):
                    connection.execute(f"CREATE TABLE IF NOT EXISTS marks {MARKS['marks']}")
                    mark_unscrubbed(connection, erasure)
                return
            if connection.tables():
                raise StorageError(
                    f"{self.location} holds tables, but no solvi-workbench workspace. "
                    "Name an empty database, or add ?schema=NAME."
                )
            connection.execute(_RECORDS)
            # The planner's statistics would keep copies of bodies, out of an erasure's reach.
            connection.send("ALTER TABLE records ALTER body SET STATISTICS 0, ALTER salt SET STATISTICS 0")
            connection.send(f"DROP TABLE IF EXISTS {MARK}")  # A discarded copy leaves this table behind.
            connection.send(f"CREATE TABLE {MARK} AS SELECT {FORMAT} AS format, 0::bigint AS layout")
        self.is_new = True

    def _format(self, connection: PostgresConnection) -> int | None:
        """None where there is no workspace."""
        sql = "SELECT count(*) FROM pg_tables WHERE schemaname = ? AND tablename IN (?, 'records')"
        if connection.execute(sql, (self._schema, MARK)).fetchone()[0] < 2:
            return None
        found: int = connection.execute(f"SELECT coalesce(max(format), 0) FROM {MARK}").fetchone()[0]
        check_format(found, self.location)
        return found


def _cluster_of(connection: PostgresConnection) -> str | None:
    """The identifier that a server shares with its standbys, unless this role may not read it."""
    with suppress(errors.InsufficientPrivilege, errors.UndefinedFunction, errors.FeatureNotSupported):
        return str(connection.execute("SELECT system_identifier::text FROM pg_control_system()").fetchone()[0])
    return None


def _quoted(name: str) -> str:
    return Identifier(name).as_string()


def _configure(schema: str | None, driver: Driver) -> None:
    path = f"SET search_path = {_quoted(schema)};" if schema else ""
    driver.execute((path + _SETTINGS).encode())
