"""A view is a set of tables that is worked out from the records alone, in the transaction that adds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple

from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import B, Body


class Entry(NamedTuple, Generic[B]):
    seq: int
    id: str
    time: str
    body: B


Handler = Callable[[Connection, Sequence[Entry[Any]]], None]


@dataclass(frozen=True)
class View:
    tables: Mapping[str, str]  # name -> what follows it in CREATE TABLE
    indexes: Mapping[str, str]  # name -> what follows it in CREATE INDEX
    on: Mapping[type[Body], Handler]

    def create(self, connection: Connection, *, temporary: bool = False) -> None:
        for name, definition in self.tables.items():
            connection.execute(f"CREATE {'TEMPORARY ' * temporary}TABLE {name} {definition}")
        for name, definition in self.indexes.items():
            connection.execute(f"CREATE INDEX {name} {definition}")

    def drop(self, connection: Connection) -> None:
        for name in self.tables:
            connection.execute(f"DROP TABLE IF EXISTS {name}")


def handlers_of(views: Sequence[View]) -> dict[type[Body], list[Handler]]:
    handlers: dict[type[Body], list[Handler]] = {}
    for view in views:
        for body_type, handler in view.on.items():
            handlers.setdefault(body_type, []).append(handler)
    return handlers
