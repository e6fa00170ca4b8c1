"""Rewriting PostgreSQL's tables without their deleted rows.

VACUUM FULL succeeds even where it has to copy deleted rows, which it does while anyone might still see them. It stores
the horizon that it worked with as the table's `relfrozenxid`, so that number decides whether the rows are gone. The
search for a cause only saves useless rewrites, and tells the user whom to ask.
"""

import time
from collections.abc import Callable
from functools import partial

import msgspec
from psycopg import errors
from psycopg.sql import Identifier

from solvi_engine.errors import StorageError
from solvi_engine.ledger.database import SCRUB_WAIT_SECONDS
from solvi_engine.ledger.marks import mark_of, set_mark
from solvi_engine.ledger.postgres_connection import TABLES, PostgresConnection

# Any table that ever held a row may hold erased bytes: the server's counts of deleted rows can lag or be lost.
# An index that has never held a row takes one page of 8,192 bytes. The smallest table is the cheapest to fail on.
_USED_TABLES = f"""
SELECT relname {TABLES}
AND (pg_relation_size(oid) > 0 OR pg_relation_size(reltoastrelid) > 0 OR pg_indexes_size(oid) > 8192)
ORDER BY pg_total_relation_size(oid)"""
_FILE = f"SELECT relfilenode, age(relfrozenxid) <= age($2::xid) {TABLES} AND relname = $1"
# Every role may read these columns, also of other roles' sessions. A session without a database is a standby's, and
# one without a user is autovacuum's. A transaction in another database counts once it has written.
_OLDEST_HOLDER = """
SELECT what, name, place FROM (
  SELECT CASE WHEN datname IS NULL THEN 'standby' ELSE 'session' END, pid::text,
    coalesce(datname::text, application_name), backend_xid IS NULL, greatest(age(backend_xid),
    CASE WHEN datname IS NULL OR datname = current_database() THEN age(backend_xmin) END)
  FROM pg_stat_activity WHERE pid != pg_backend_pid() AND usesysid IS NOT NULL
  UNION ALL SELECT 'slot', slot_name::text, '', true, age(xmin) FROM pg_replication_slots
  UNION ALL SELECT 'prepared', gid, database::text, false, age(transaction) FROM pg_prepared_xacts
) holders (what, name, place, follows, age) WHERE age > age($1::xid) ORDER BY follows, age DESC, name LIMIT 1"""
_HOLDERS = {
    "session": "an older transaction, of process {0} in the database “{1}”, until that ends",
    "standby": "the standby “{1}” (process {0}, hot_standby_feedback), until it reports that no query needs them",
    "slot": "the replication slot “{0}”, until its standby reports that no query needs them or the slot is dropped",
    "prepared": "the prepared transaction “{0}” in the database “{1}”, until that is committed or rolled back",
}
_LOCKER = """
SELECT min(pid) FROM pg_locks WHERE relation = quote_ident($1)::regclass AND granted
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""


class _Work(msgspec.Struct):
    """Kept between attempts: a standby is always a little behind, so it would never reach a horizon that moves on."""

    erasure: str | None
    horizon: int  # Every transaction that had ended by the first attempt has a lower id.
    done: list[str] = []


def rewrite_tables(connection: PostgresConnection, lock: int) -> None:
    """Raises StorageError with what holds it up. The connection must be a new one, outside any transaction."""
    _patiently(partial(_take_turn, connection, lock))
    work = _work(connection)
    # Readers queue behind a VACUUM that waits for its lock, so each attempt is kept short.
    connection.send("SET lock_timeout = '200ms'")
    try:
        for (table,) in connection.send(_USED_TABLES).fetchall():
            if table not in work.done:
                _patiently(partial(_rewrite, connection, table, str(work.horizon % 2**32)))
                work.done.append(table)
    finally:
        if not connection.driver.broken:
            connection.send("RESET lock_timeout; BEGIN")
            set_mark(connection, "scrubbing", msgspec.json.encode(work).decode())
            connection.send(f"COMMIT; SELECT pg_advisory_unlock({lock})")


def _work(connection: PostgresConnection) -> _Work:
    erasure, kept = mark_of(connection, "unscrubbed"), mark_of(connection, "scrubbing")
    (following,) = connection.execute("SELECT txid_snapshot_xmax(txid_current_snapshot())").fetchone()
    work = msgspec.json.decode(kept, type=_Work) if erasure and kept else None
    if work and work.erasure == erasure and work.horizon <= following:  # A higher one came with another server's dump.
        return work
    return _Work(erasure, following)


def _patiently(attempt: Callable[[], str | None]) -> None:
    deadline = time.monotonic() + SCRUB_WAIT_SECONDS
    while cause := attempt():
        if time.monotonic() > deadline:
            raise StorageError(cause)
        time.sleep(0.05)


def _take_turn(connection: PostgresConnection, lock: int) -> str | None:
    (taken,) = connection.execute(f"SELECT pg_try_advisory_lock({lock})").fetchone()
    return None if taken else "Another program is rewriting the tables."


def _rewrite(connection: PostgresConnection, table: str, horizon: str) -> str | None:
    """None once the table's file holds no row that was deleted before the horizon; otherwise why it still does."""
    if holder := connection.send(_OLDEST_HOLDER, [horizon]).fetchone():
        return f"PostgreSQL keeps deleted rows for {_HOLDERS[holder[0]].format(*holder[1:])}."
    before = connection.send(_FILE, [table, horizon]).fetchone()
    try:
        connection.send(f"VACUUM (FULL, ANALYZE) {Identifier(table).as_string()}")
    except errors.LockNotAvailable:
        ((process,),) = connection.send(_LOCKER, [table]).fetchall()
        return (
            f"The table “{table}” cannot be rewritten while {f'process {process}' if process else 'another'} uses it."
        )
    after = connection.send(_FILE, [table, horizon]).fetchone()
    if before and after and after[0] == before[0]:  # VACUUM skips another role's table with only a warning.
        raise StorageError(f"The table “{table}” can be rewritten only by the role that owns it.")
    if after and not after[1]:
        time.sleep(0.5)
        return (
            "PostgreSQL kept the deleted rows when it rewrote a table, though no session, standby or slot is seen to "
            "need them. Check vacuum_defer_cleanup_age."
        )
    return None
