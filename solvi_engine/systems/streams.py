"""Where a built system keeps its monitor's state and its decisions: in a ledger, or only the state, in memory."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Protocol

from solvi_engine.errors import InputError
from solvi_engine.ledger.database import Connection, Database
from solvi_engine.monitor.records import Outages
from solvi_engine.monitor.state import State
from solvi_engine.monitor.watch import MonitorPosition, Watch


@dataclass(slots=True)
class StreamTurn:
    """The sole right to add to the stream. Its holder sets `state`, and the stream keeps that when the turn ends."""

    connection: Connection | None
    position: MonitorPosition
    state: State


Write = Callable[[Connection], Sequence[str | None]]  # appends decisions; None stands for one that is not kept


class Stream(Protocol):
    def position(self) -> MonitorPosition: ...
    def turn(self) -> AbstractContextManager[StreamTurn]: ...
    def record(self, turn: StreamTurn, write: Write, batch: bool, found: Outages) -> Sequence[str | None]: ...
    def record_resumption(self, turn: StreamTurn, by: str, why: str) -> None: ...


class MemoryStream:
    """It is its own context manager, since one made from a generator is slow beside a single decision."""

    def __init__(self, start: State) -> None:
        self._turn = StreamTurn(None, MonitorPosition(0, start), start)
        self._lock = threading.Lock()

    def position(self) -> MonitorPosition:
        return self._turn.position

    def turn(self) -> "MemoryStream":
        return self

    def __enter__(self) -> StreamTurn:
        self._lock.acquire()
        return self._turn

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        turn = self._turn
        if error:
            turn.state = turn.position.state
        turn.position = MonitorPosition(0, turn.state)
        self._lock.release()

    def record(self, turn: StreamTurn, write: Write, batch: bool, found: Outages) -> Sequence[str | None]:
        raise InputError("This version is not stored yet, so it takes no cases. Apply the change first.")

    def record_resumption(self, turn: StreamTurn, by: str, why: str) -> None:
        pass


class LedgerStream:
    def __init__(self, database: Database, watch: Watch) -> None:
        self._database, self._watch = database, watch

    def position(self) -> MonitorPosition:
        with self._database.read() as connection:
            position = self._watch.position = self._watch.catch_up(connection)
        return position

    @contextmanager
    def turn(self) -> Iterator[StreamTurn]:
        with self._database.write() as connection:
            before = self._watch.catch_up(connection)
            yield (turn := StreamTurn(connection, before, before.state))
        self._watch.position = turn.position  # `record` moves it on; it counts only once the commit has succeeded

    def record(self, turn: StreamTurn, write: Write, batch: bool, found: Outages) -> Sequence[str | None]:
        assert turn.connection
        turn.position = self._watch.note(turn.connection, turn.position, found)
        ids = write(turn.connection)
        if last := next(filter(None, reversed(ids)), None):
            turn.position = self._watch.advance(turn.connection, turn.position, turn.state, last, batch)
        return ids

    def record_resumption(self, turn: StreamTurn, by: str, why: str) -> None:
        assert turn.connection
        self._watch.store(turn.connection, turn.state, "resumed", by=by, why=why, due=True)
