"""A view is a set of tables that is worked out from the records alone, in the transaction that adds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import B, Body


class Entry(NamedTuple, Generic[B]):
    seq: int
    id: str
    time: str
    body: B


Handler = Callable[[Connection, Sequence[Entry[Any]]], None]
# It may return the records that must stay replaced although what replaced them goes, each with that record's number.
Forgetter = Callable[[Connection, Sequence[Entry[Any]]], Mapping[int, int] | None]


class CannotForget(Exception):
    """A forgetter cannot tell what the tables would be without these records, so the erasure rebuilds all views."""

    def __init__(self, replaced: Mapping[int, int] | None = None) -> None:
        self.replaced = replaced or {}  # what it would have returned, which the erasure must store all the same


@dataclass(frozen=True, kw_only=True)
class View:
    """Raise `revision` whenever a handler's result may change: each workspace then rebuilds its views on opening."""

    revision: int
    tables: Mapping[str, str]  # name -> what follows it in CREATE TABLE
    indexes: Mapping[str, str] = field(default_factory=dict)  # name -> what follows it in CREATE INDEX
    on: Mapping[type[Body], Handler] = field(default_factory=dict)
    # Takes erased records out, so that the tables are as a rebuild would leave them. Their bodies are gone already.
    # Where a kind that it takes in has no forgetter, erasing such a record rebuilds all views.
    forget: Mapping[type[Body], Forgetter] = field(default_factory=dict)
    # SQLite's pages can keep stale copies of rows, so tables hold no text of users. Only these hold some: answers, and
    # the names of those who gave them. They are written afresh when such a text is erased.
    quoting: Sequence[str] = ()


def dropping(*tables: str) -> Forgetter:
    """The forgetter of records whose only trace is the rows of `tables` that have their number as `seq`."""

    def drop(connection: Connection, entries: Sequence[Entry[Any]]) -> None:
        for table in tables:
            connection.executemany(f"DELETE FROM {table} WHERE seq = ?", [(entry.seq,) for entry in entries])

    return drop


def handlers_of(views: Sequence[View]) -> dict[type[Body], list[Handler]]:
    handlers: dict[type[Body], list[Handler]] = {}
    for view in views:
        for body_type, handler in view.on.items():
            handlers.setdefault(body_type, []).append(handler)
    return handlers


def column(connection: Connection, sql: str, *values: object) -> list[Any]:
    """The values of a query that selects one column."""
    return [value for (value,) in connection.execute(sql, values).fetchall()]


def scalar(connection: Connection, sql: str, *values: object) -> Any:
    """The value of a query that selects one column of at most one row, or None."""
    return (connection.execute(sql, values).fetchone() or (None,))[0]
