"""One PostgreSQL transaction, as the `Connection` that `database.py` describes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import Any

import psycopg

from solvi_engine.errors import StorageError
from solvi_engine.ledger.database import PLAIN_INSERT, STORED_ROWS, Parameters, TableColumn, create_tables
from solvi_engine.ledger.dialect import TYPES, translated
from solvi_engine.ledger.records import PAGE_BYTES, Row

Driver = psycopg.Connection[Any]
MARK = "solvi_workspace"  # the table that holds the format's number and the layout's stamp
TABLES = "FROM pg_class WHERE relkind = 'r' AND relnamespace = quote_ident(current_schema())::regnamespace"
# Rows in one fetch. The first is small because many readers stop early; later ones grow to save round trips.
_FIRST_ROWS, _MOST_ROWS = 16, 512
# COPY takes extra round trips to start, so it pays only for several rows. The upper bound limits an insert's memory.
_COPY_FROM, _ROWS_AT_ONCE = 8, 4_096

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

    def __init__(self, connection: "PostgresConnection", sql: str, values: Sequence[Any]) -> None:
        self.rowcount = -1
        self._connection, self._sql, self._values = connection, sql, values
        self._rows: Iterator[Any] | None = None

    def start(self, *, stream: bool) -> Iterator[Any]:
        if self._rows is None:
            connection = self._connection
            connection.unsent = None
            if stream:
                name = f"rows_{next(connection.numbers)}"
                connection.send(f"DECLARE {name} NO SCROLL CURSOR FOR {self._sql}", self._values, prepare=False)
                self._rows = self._fetched(name)
            else:
                cursor = connection.send(self._sql, self._values)
                self.rowcount = cursor.rowcount
                self._rows = iter(cursor.fetchall() if cursor.rownumber is not None else ())
        return self._rows

    def fetchone(self) -> Any:
        return next(self.start(stream=False), None)

    def fetchall(self) -> list[Any]:
        return list(self.start(stream=False))

    def __iter__(self) -> Iterator[Any]:
        return self.start(stream=True)

    def _fetched(self, name: str) -> Iterator[Any]:
        """Stream the rows of a server-side cursor. If the reader stops early, the transaction's end closes it."""
        wanted = _FIRST_ROWS
        while True:
            rows = self._connection.send(f"FETCH {wanted} FROM {name}", prepare=False).fetchall()
            if last := len(rows) < wanted:
                self._connection.send(f"CLOSE {name}", prepare=False)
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
        self._shared_cursor = driver.cursor()  # A new cursor for each statement would slow every decision.

    def execute(self, sql: str, parameters: Parameters = (), /) -> LazyCursor:
        text, names = translated(sql)
        values = [parameters[name] for name in names] if isinstance(parameters, Mapping) else parameters
        self._send_pending()
        self.unsent = result = LazyCursor(self, text, values)
        if not sql.lstrip().startswith(("SELECT", "WITH")):
            result.start(stream=False)
        return result

    def executemany(self, sql: str, rows: Iterable[Any], /) -> None:
        remaining, insert = iter(rows), PLAIN_INSERT.fullmatch(sql)
        while some := list(islice(remaining, _ROWS_AT_ONCE)):
            self._send_pending()
            if len(some) == 1:
                self.execute(sql, some[0])
            elif insert and len(some) >= _COPY_FROM:
                with self._cursor().copy(f"COPY {insert[1]} FROM STDIN".encode()) as copy:
                    for row in some:
                        copy.write_row(row)
            else:
                self._cursor().executemany(translated(sql)[0].encode(), some)

    def send(self, sql: str, values: Sequence[Any] = (), prepare: bool | None = None) -> psycopg.Cursor[Any]:
        """Run a statement in PostgreSQL's own dialect. Fetch its rows before the next statement is sent."""
        return self._cursor().execute(sql.encode(), values or None, prepare=prepare)

    def last_row(self) -> Any:
        """After `send` with several statements: the first row of the last one, or None."""
        cursor = self._cursor()
        while cursor.nextset():
            pass
        return cursor.fetchone()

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
        self._send_pending()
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

    def _send_pending(self) -> None:
        """Send the query that is still unsent, so that it does not see what the next statement writes."""
        if self.unsent:
            self.unsent.start(stream=True)

    def _cursor(self) -> psycopg.Cursor[Any]:
        if self.ended:
            raise StorageError("Rows were read after their transaction had ended.")
        return self._shared_cursor
