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


def handlers_of(views: Sequence[View]) -> dict[type[Body], list[Handler]]:
    handlers: dict[type[Body], list[Handler]] = {}
    for view in views:
        for body_type, handler in view.on.items():
            handlers.setdefault(body_type, []).append(handler)
    return handlers
