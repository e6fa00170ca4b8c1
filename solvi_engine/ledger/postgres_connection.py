"""One PostgreSQL transaction, as the `Connection` that `database.py` describes.

A round trip costs more than most statements do. So those whose result nobody reads wait, and go with the next one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count, islice
from typing import Any

import psycopg
from psycopg.pq.abc import PGresult

from solvi_engine.errors import StorageError
from solvi_engine.ledger.database import APPEND, HEAD, PLAIN_INSERT, STORED_ROWS, Parameters, TableColumn, create_tables
from solvi_engine.ledger.dialect import TYPES, translated
from solvi_engine.ledger.postgres_pipeline import Driver, Statement
from solvi_engine.ledger.records import PAGE_BYTES, Row

MARK = "solvi_workspace"  # the table that holds the format's number and the layout's stamp
TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace = quote_ident(current_schema())::regnamespace"
# Rows in one fetch. The first is small because many readers stop early; later ones grow to save round trips.
_FIRST_ROWS, _MOST_ROWS = 16, 512
# COPY takes extra round trips to start, so it pays only for many rows. The upper bound limits an insert's memory.
_COPY_FROM, _ROWS_AT_ONCE = 100, 4_096
_ROWS_AN_INSERT = 32  # Each number of rows is a prepared statement of its own.

_COLUMNS = f"""
SELECT c.relname, a.attname, format_type(a.atttypid, NULL), coalesce(array_position(k.conkey, a.attnum), 0)
FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
WHERE c.relnamespace = quote_ident(current_schema())::regnamespace AND c.relkind = 'r' AND c.relname != '{MARK}'
ORDER BY c.relname, a.attnum"""
_REDEFINED = r"""
WITH defined AS (
  SELECT c.oid, c.relname, c.relpersistence = 't' AS fresh, c.relkind, c.relrowsecurity, c.relpersistence = 'u' AS lax,
    regexp_replace(pg_get_indexdef(c.oid), ' ON (\S+\.)?', ' ON ') AS keys,
    (SELECT array_agg((attname, atttypid, attcollation, attnotnull, pg_get_expr(adbin, adrelid))::text ORDER BY attnum)
     FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
     WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
  FROM pg_class c WHERE c.relnamespace IN (quote_ident(current_schema())::regnamespace, pg_my_temp_schema())
), ours AS (
  SELECT oid FROM defined WHERE relname = 'records' OR relname IN (SELECT relname FROM defined WHERE fresh)
)
SELECT relname FROM (
  SELECT relname, relkind, relrowsecurity, lax, keys, columns FROM defined WHERE fresh EXCEPT
  SELECT relname, relkind, relrowsecurity, lax, keys, columns FROM defined WHERE NOT fresh
) changed
UNION SELECT relname FROM defined WHERE relname = 'records' AND (relrowsecurity OR lax OR relkind != 'r')
UNION SELECT tgname FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM ours) AND NOT tgisinternal
UNION SELECT rulename FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM ours) ORDER BY 1"""


class LazyCursor:
    """A query is sent when its rows are first wanted, since only then is it known whether to stream them."""

    def __init__(
        self, connection: "PostgresConnection", sql: str, values: Sequence[Any], known: list[Any] | None = None
    ) -> None:
        self.rowcount = -1
        self._connection, self._sql, self._values = connection, sql, values
        self._rows = None if known is None else iter(known)

    def start(self, *, stream: bool) -> Iterator[Any]:
        if self._rows is None:
            connection = self._connection
            connection.unsent = None
            if stream:
                name = f"rows_{next(connection.numbers)}"
                connection.put_off(f"DECLARE {name} NO SCROLL CURSOR FOR {self._sql}", self._values)
                self._rows = self._fetched(name)
            else:
                result = connection.run(self._sql, self._values)
                self.rowcount = -1 if result.command_tuples is None else result.command_tuples
                self._rows = iter(connection.driver.rows_of(result))
        return self._rows

    def fetchone(self) -> Any:
        return next(self.start(stream=False), None)

    def fetchall(self) -> list[Any]:
        return list(self.start(stream=False))

    def __iter__(self) -> Iterator[Any]:
        return self.start(stream=True)

    def _fetched(self, name: str) -> Iterator[Any]:
        """Stream the rows of a server-side cursor. If the reader stops early, the transaction's end closes it."""
        wanted, connection = _FIRST_ROWS, self._connection
        while True:
            rows = connection.driver.rows_of(connection.run(f"FETCH {wanted} FROM {name}"))
            if last := len(rows) < wanted:
                connection.put_off(f"CLOSE {name}")
            yield from rows
            if last:
                return
            size = sum(len(cell) for row in rows for cell in row if type(cell) is bytes)
            wanted = max(1, min(4 * wanted, _MOST_ROWS, wanted * PAGE_BYTES // (size + 1)))


class PostgresConnection:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.ended = False  # Once it is set, the driver may be serving another transaction.
        self.unsent: LazyCursor | None = None
        self.numbers = count()
        self.head: list[Any] | None = None  # the rows of HEAD, while they are known. Every append asks for them.
        self._waiting: list[Statement] = []
        self._waiting_bytes = 0

    def execute(self, sql: str, parameters: Parameters = (), /) -> LazyCursor:
        if sql == HEAD and self.head is not None and not self.ended:
            return LazyCursor(self, sql, (), self.head)
        self._start_unsent()
        self.unsent = result = LazyCursor(self, *bound(sql, parameters))
        if not sql.lstrip().startswith(("SELECT", "WITH")):
            self.head = None
            if sql.startswith("ROLLBACK"):  # They came after the savepoint, and might fail before they are undone.
                self._waiting.clear()
            result.start(stream=False)
        return result

    def executemany(self, sql: str, rows: Iterable[Any], /) -> None:
        remaining, insert = iter(rows), PLAIN_INSERT.fullmatch(sql)
        while some := list(islice(remaining, _ROWS_AT_ONCE)):
            self._start_unsent()
            known, self.head = self.head, None
            if not insert:
                for row in some:
                    self.put_off(*bound(sql, row))
            elif len(some) < _COPY_FROM:
                for part in (some[at : at + _ROWS_AN_INSERT] for at in range(0, len(some), _ROWS_AN_INSERT)):
                    whole = f"INSERT INTO {insert[1]} VALUES " + ", ".join([insert[2]] * len(part))
                    self.put_off(translated(whole)[0], [*chain.from_iterable(part)], typed=False)
            else:
                self._send_waiting()
                with self.driver.cursor().copy(f"COPY {insert[1]} FROM STDIN".encode()) as copy:
                    for row in some:
                        copy.write_row(row)
            if known is not None and sql == APPEND:
                self.head = [max([*known, *((row[0], bytes(row[-1])) for row in some)])]
            elif " records " not in sql:
                self.head = known

    def put_off(self, sql: str, values: Sequence[Any] = (), *, typed: bool = True) -> None:
        """Have a statement in PostgreSQL's own dialect go with the next that is sent, which then raises its error."""
        self._require_open()
        if self._waiting_bytes > PAGE_BYTES:
            self._send_waiting()
        self._waiting.append(statement := self.driver.statement(sql, values, typed=typed))
        self._waiting_bytes += 200 + sum(map(len, filter(None, statement.values)))

    def run(self, sql: str, values: Sequence[Any] = ()) -> PGresult:
        """Send a statement in PostgreSQL's own dialect, with those that wait."""
        self.put_off(sql, values)
        return self._send_waiting()[-1]

    def send(self, sql: str, values: Sequence[Any] = ()) -> psycopg.Cursor[Any]:
        """As `run`, for rare work. The text may hold several statements."""
        self._send_waiting()
        self.head = None
        return self.driver.execute(sql.encode(), values or None)

    def is_outage(self, error: Exception) -> bool:
        return isinstance(error, psycopg.Error) and not isinstance(error, psycopg.IntegrityError | psycopg.DataError)

    def tables(self) -> dict[str, list[TableColumn]]:
        ours = {theirs: name for name, theirs in TYPES.items()}
        tables: dict[str, list[TableColumn]] = {}
        for table, name, kind, key in self.send(_COLUMNS):
            tables.setdefault(table, []).append(TableColumn(name, ours.get(kind, kind), key))
        return tables

    def lay_out(self, tables: Mapping[str, str], indexes: Mapping[str, str]) -> None:
        """Unchanged tables are emptied, not replaced, because a reader with an older snapshot finds new ones empty."""
        self._start_unsent()
        self.send("CLOSE ALL")
        if tables.keys() <= self.tables().keys():
            create_tables(self, tables, indexes, temporary=True)
            changed = self.redefined()
            self.send(f"DROP TABLE {', '.join(f'pg_temp.{name}' for name in tables)}")
            if not changed:
                self.send("; ".join(f"DELETE FROM {name}" for name in tables))
                return
        self.send(f"DROP TABLE IF EXISTS {', '.join(tables)}")
        create_tables(self, tables, indexes)

    def layout_stamp(self, new: int | None = None) -> int:
        if new is not None:
            self.execute(f"UPDATE {MARK} SET layout = ?", (new,))
        return int(self.execute(f"SELECT coalesce(max(layout), 0) FROM {MARK}").fetchone()[0])

    def stored_rows(self) -> Iterator[Row]:
        return iter(self.execute(STORED_ROWS))

    def file_faults(self) -> list[str]:
        """Always empty: only the server's administrator may check its pages, with `pg_amcheck`."""
        return []

    def redefined(self) -> list[str]:
        return [name for (name,) in self.send(_REDEFINED)]

    def differing_rows(self, table: str, most: int) -> Iterator[tuple[bool, dict[str, Any]]]:
        (schema,) = self.execute("SELECT quote_ident(current_schema())").fetchone()
        for one, other in (("pg_temp", schema), (schema, "pg_temp")):
            rows = self.send(f"TABLE {one}.{table} EXCEPT ALL TABLE {other}.{table} ORDER BY 1 LIMIT {most}")
            names = [column.name for column in rows.description or ()]
            yield from ((one == schema, dict(zip(names, row, strict=True))) for row in rows.fetchall())

    def _start_unsent(self) -> None:
        """The query that is still unsent must not see what the next statement writes."""
        if self.unsent:
            self.unsent.start(stream=True)

    def _send_waiting(self) -> list[PGresult]:
        self._require_open()
        statements, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return self.driver.run(statements) if statements else []

    def _require_open(self) -> None:
        if self.ended:
            raise StorageError("Rows were read after their transaction had ended.")


def bound(sql: str, parameters: Parameters) -> tuple[str, Sequence[Any]]:
    """One of our statements in PostgreSQL's dialect, with its parameters in order."""
    text, names = translated(sql)
    return text, [parameters[name] for name in names] if isinstance(parameters, Mapping) else parameters
