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


@dataclass(frozen=True, kw_only=True)
class View:
    """Raise `revision` whenever a handler's result may change: each workspace then rebuilds its views on opening."""

    revision: int
    tables: Mapping[str, str]  # name -> what follows it in CREATE TABLE
    indexes: Mapping[str, str] = field(default_factory=dict)  # name -> what follows it in CREATE INDEX
    on: Mapping[type[Body], Handler] = field(default_factory=dict)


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
