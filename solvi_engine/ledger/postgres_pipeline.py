"""Sends PostgreSQL several prepared statements in one round trip, through libpq's pipeline mode.

psycopg's cursors have such a mode too, but cost far more CPU time for each statement. This uses the layer below them,
which may change between its minor versions, so `pyproject.toml` sets an upper bound.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import psycopg
from psycopg import abc, generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from solvi_engine.ledger.dialect import ADAPTERS

_MOST_PREPARED = 300  # on one connection. Then it starts afresh, which bounds the server's memory.
# Not BEGIN: preparing starts a transaction, after which the isolation level cannot be set.
_REPEATED = (b"SELECT", b"INSERT", b"UPDATE", b"DELETE", b"WITH")
_REDEFINING = (b"CREATE", b"DROP", b"ALTER")  # after these, a prepared statement may no longer fit its tables


class Statement(NamedTuple):
    """In PostgreSQL's own dialect, with its parameters as they are sent."""

    sql: bytes
    values: Sequence[abc.Buffer | None] = ()
    types: tuple[int, ...] | None = None
    formats: Sequence[int] | None = None


class Driver(psycopg.Connection[Any]):
    """Between two calls of `run`, it is an ordinary connection. psycopg must be set not to prepare statements too."""

    _names: dict[tuple[bytes, tuple[int, ...] | None], bytes] | None = None  # of prepared statements, if known

    @cached_property
    def _adapter(self) -> abc.Transformer:
        return Transformer(ADAPTERS)

    def statement(self, sql: str, values: Sequence[Any], *, typed: bool = True) -> Statement:
        """Unless they are `typed`, the values take the types of the columns that they go into, as in COPY."""
        if typed:
            formats = [PyFormat.AUTO] * len(values)
        else:
            formats = [PyFormat.BINARY if type(each) in (bytes, bytearray) else PyFormat.TEXT for each in values]
        dumped = self._adapter.dump_sequence(values, formats)
        return Statement(sql.encode(), dumped, self._adapter.types if typed else None, self._adapter.formats)

    def run(self, statements: Sequence[Statement]) -> list[PGresult]:
        """A result for each. If one fails, the server skips the rest, and this raises its error."""
        try:
            results, failure = self.wait(self._exchange(statements))
        except BaseException:
            self.pgconn.finish()  # Results may still be on their way, and must not reach the next caller.
            raise
        if failure:
            self._names = None
            raise failure
        return results

    def rows_of(self, result: PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        self._adapter.set_pgresult(result)
        rows = self._adapter.load_rows(0, result.ntuples, tuple)
        self._adapter.set_pgresult(None)
        return rows

    def _exchange(self, statements: Sequence[Statement]) -> abc.PQGen[tuple[list[PGresult], psycopg.Error | None]]:
        self.pgconn.enter_pipeline_mode()
        places, sent = [], 0
        for statement in statements:
            sent += self._send(statement)
            places.append(sent - 1)
        self.pgconn.pipeline_sync()
        yield from generators.send(self.pgconn)
        results: list[PGresult] = []
        failure = None
        for _ in range(sent + 1):  # The last result marks the pipeline's end.
            try:
                arrived = yield from generators.fetch_many(self.pgconn)
            except psycopg.Error as error:
                raise failure or error from None  # A server that closes the connection says why first.
            if arrived and arrived[0].status == ExecStatus.FATAL_ERROR:
                failure = failure or error_from_result(arrived[0])
            if not arrived or self.closed:
                raise failure or psycopg.OperationalError("the connection is lost")
            results.append(arrived[0])
        self.pgconn.exit_pipeline_mode()
        return [results[place] for place in places], failure

    def _send(self, statement: Statement) -> int:
        """Returns how many results will come of it. Its own is the last."""
        sql, values, types, formats = statement
        if not sql.startswith(_REPEATED):
            self._names = None if sql.startswith(_REDEFINING) else self._names
            self.pgconn.send_query_params(sql, values, types, formats)
            return 1
        results = 1
        if self._names is None or len(self._names) >= _MOST_PREPARED:
            self.pgconn.send_query_params(b"DEALLOCATE ALL", None)
            self._names, results = {}, results + 1
        if (name := self._names.get((sql, types))) is None:
            name = self._names[sql, types] = b"s%d" % len(self._names)
            self.pgconn.send_prepare(name, sql, types)
            results += 1
        self.pgconn.send_query_prepared(name, values, formats)
        return results
