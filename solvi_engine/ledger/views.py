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


@dataclass(frozen=True)
class View:
    tables: Mapping[str, str]  # name -> what follows it in CREATE TABLE
    indexes: Mapping[str, str]  # name -> what follows it in CREATE INDEX
    on: Mapping[type[Body], Callable[[Connection, Sequence[Entry[Any]]], None]]

    def create(self, connection: Connection) -> None:
        for name, definition in self.tables.items():
            connection.execute(f"CREATE TABLE {name} {definition}")
        for name, definition in self.indexes.items():
            connection.execute(f"CREATE INDEX {name} {definition}")

    def drop(self, connection: Connection) -> None:
        for name in self.tables:
            connection.execute(f"DROP TABLE IF EXISTS {name}")
