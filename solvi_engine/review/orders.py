"""Choosing the order of a system's queue, and saying what is in force."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple, get_args

from solvi_engine.core.wording import checked_text, listed, shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import Ledger, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, latest_answers
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.ledger.views import scalar
from solvi_engine.review.stakes import (
    FIRST_MINUTE,
    UNKNOWN,
    OrderBody,
    OrderKind,
    columns_of,
    minute_of,
    order_of,
    scale_for,
    scale_of,
    value_in,
)
from solvi_engine.review.view import DEALT, QueueRow

ORDERS: dict[OrderKind, str] = {
    "auto": "Automatic",
    "cost": "Expected cost",
    "largest": "Largest value of a column",
    "due": "Due time in a column",
    "oldest": "Oldest first",
}
_LOOKED_AT = 200  # of the latest decisions, for a column that the examples lack


class Order(NamedTuple):
    chosen: OrderKind
    in_force: OrderKind  # never "auto"; and not "cost" while no mistake is worse than another
    column: str | None

    def __str__(self) -> str:
        return {
            "oldest": "oldest first",
            "cost": f"highest expected cost first{f', times “{self.column}”' * bool(self.column)}",
            "largest": f"largest “{self.column}” first",
            "due": f"earliest “{self.column}” first",
        }[self.in_force]


def order_in_force(connection: Connection, system: str) -> Order:
    chosen = order_of(connection, system)
    return Order(chosen.order, scale_of(connection, system).order, chosen.column)


def set_order(ledger: Ledger, connection: Connection, live: VersionBody, wanted: OrderBody) -> Order:
    """Choosing the same again changes nothing."""
    if wanted.order not in get_args(OrderKind):
        raise InputError(f"The order is one of {listed(ORDERS)}; got {shown(wanted.order)}.")
    if wanted.column is None and wanted.order in ("largest", "due"):
        raise InputError(f"The order “{wanted.order}” needs a column.")
    if wanted.column is not None:
        if wanted.order in ("auto", "oldest"):
            raise InputError(f"The order “{wanted.order}” takes no column.")
        checked_text(wanted.column, "The column")
        _check_column(connection, live, wanted)
    if wanted.order == "cost" and scale_for(connection, wanted).order != "cost":
        raise InputError(
            f"Nothing says that one mistake of “{wanted.system}” is worse than another, so every case has the same "
            "expected cost. Give its costs first."
        )
    if (now := order_of(connection, wanted.system)).order != wanted.order or now.column != wanted.column:
        ledger.append(connection, [wanted])
    return order_in_force(connection, wanted.system)


def due_at(connection: Connection, row: QueueRow) -> str | None:
    if row.drawn or not 0 < row.turn < UNKNOWN or scale_of(connection, row.system).order != "due":
        return None
    return (FIRST_MINUTE + timedelta(minutes=min(row.turn, minute_of(datetime.max)))).isoformat()


def count_past_due(connection: Connection, system: str) -> int:
    sql = f"SELECT count(*) FROM queue WHERE {DEALT} AND system = ? AND turn < ?"
    return int(scalar(connection, sql, system, minute_of(datetime.now(UTC))))


def _check_column(connection: Connection, live: VersionBody, wanted: OrderBody) -> None:
    """The examples or the latest cases must have it. Where there are neither, it is taken on trust."""
    column, known = scale_for(connection, wanted).column, columns_of(live)
    assert column
    latest = latest_answers(connection, wanted.system, _LOOKED_AT)
    cases = [fetch_seq(connection, seq).read(DecisionBody) for seq, _ in latest]
    if column in known or any(value_in(case, column) is not None for case in cases):
        return
    names = {*(each.name for each in known), *(name for case in cases for name in (*case.input, *case.facts))}
    if column.name in names:
        raise InputError(f"“{column.name}” holds no {column.kind}s, so the queue cannot be ordered by it.")
    if names:
        raise InputError(
            f"Neither the examples nor the latest cases have “{column.name}”. {suggestion(column.name, sorted(names))}"
        )
