"""Lets a thread put off its commit, so that something more can be stored in the transaction of a write that is done.

The engine's operations open and commit their own transactions. Inside `Commits.deferred`, the first one stays open
instead, and the thread's later reads and writes join it. So a request's reply is stored with what the request did,
and no operation needs to know.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from solvi_engine.ledger.database import Connection, Database, Parameters
from solvi_engine.progress import Progress

Precondition = Callable[[], None]  # It runs under the writer's lock, before anything is stored, and raises to refuse.
SPENDING = "spending"  # This kind of record surrounds each call of an LLM, and counts whatever becomes of the request.


@dataclass
class _Deferral:
    preconditions: list[Precondition]
    transaction: ExitStack = field(default_factory=ExitStack)
    connection: Connection | None = None
    kept: bool = False  # whether the transaction stays open when the write that began it ends
    writing: bool = False
    long_work: bool = False


class _ThisThread(threading.local):
    deferral: _Deferral | None = None


class Commits:
    """Stands in for the database's `read`, `write` and `rows`, in either store. Other threads notice nothing."""

    def __init__(self, database: Database) -> None:
        self.on_rollback: Callable[[], None] = lambda: None  # told when writes that had returned are undone after all
        self._thread = _ThisThread()
        self._begin_read, self._begin_write, self._own_rows = database.read, database.write, database.rows
        database.read, database.write, database.rows = self._read, self._write, self._rows  # type: ignore[method-assign]

    @contextmanager
    def deferred(self, precondition: Precondition) -> Iterator[None]:
        """All that the block writes is committed at its end, or nothing if it raises. Writers wait meanwhile."""
        if deferral := self._thread.deferral:
            deferral.preconditions.append(precondition)
            yield
            return
        deferral = self._thread.deferral = _Deferral([precondition])
        try:
            with deferral.transaction:
                yield
        except BaseException:
            if deferral.kept:
                self.on_rollback()
            raise
        finally:
            self._thread.deferral = None

    @contextmanager
    def joining(self, connection: Connection) -> Iterator[None]:
        """What the block reads and writes is part of this open write, where it would otherwise wait for it for ever."""
        outer = self._thread.deferral
        self._thread.deferral = outer or _Deferral([], connection=connection, kept=True, writing=True)
        try:
            yield
        finally:
            self._thread.deferral = outer

    def long_work(self) -> Progress:
        """Say that this thread may fit a model or call an LLM, which no other writer should have to wait for.

        A commit is then deferred only once it holds records other than spending. Work that writes in several steps
        takes the callback that is returned, which commits the steps so far whenever more is to come.
        """
        if deferral := self._thread.deferral:
            deferral.long_work = True

        def progress(doing: str, done: float) -> None:
            if deferral and deferral is self._thread.deferral and done < 1 and not deferral.writing:
                self._commit(deferral)

        return progress

    def before_append(self, kind: str) -> None:
        if (deferral := self._thread.deferral) and kind != SPENDING:
            self._keep(deferral)

    def _read(self) -> AbstractContextManager[Connection]:
        deferral = self._thread.deferral
        return nullcontext(deferral.connection) if deferral and deferral.connection else self._begin_read()

    def _rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        if (deferral := self._thread.deferral) and deferral.connection:
            return deferral.connection.execute(sql, parameters).fetchall()
        return self._own_rows(sql, parameters)

    def _write(self) -> AbstractContextManager[Connection]:
        if (deferral := self._thread.deferral) is None:
            return self._begin_write()
        return self._joined(deferral, deferral.connection) if deferral.connection else self._first(deferral)

    @contextmanager
    def _first(self, deferral: _Deferral) -> Iterator[Connection]:
        try:
            with ExitStack() as transaction:
                deferral.connection, deferral.writing = transaction.enter_context(self._begin_write()), True
                if not deferral.long_work:
                    self._keep(deferral)
                yield deferral.connection
                if deferral.kept:
                    deferral.transaction.push(transaction.pop_all())
        except BaseException:
            deferral.kept = False
            raise
        finally:
            deferral.writing = False
            if not deferral.kept:
                deferral.connection = None

    @contextmanager
    def _joined(self, deferral: _Deferral, connection: Connection) -> Iterator[Connection]:
        connection.execute("SAVEPOINT joined")
        deferral.writing = True
        try:
            yield connection
            connection.execute("RELEASE joined")  # It raises what the store had put off.
        except Exception as error:
            if not connection.is_outage(error):
                connection.execute("ROLLBACK TO joined")
                connection.execute("RELEASE joined")  # or a write around this one would go back only this far
            raise
        finally:
            deferral.writing = False

    def _keep(self, deferral: _Deferral) -> None:
        if not deferral.kept:
            for precondition in deferral.preconditions:
                precondition()
            deferral.kept = True

    def _commit(self, deferral: _Deferral) -> None:
        deferral.transaction.close()
        deferral.connection, deferral.kept = None, False
