"""A limit on what an LLM spends, which holds across threads and, through the ledger, across restarts and servers.

Each call is first charged the most that it can use, and gets the rest back when it ends. So a crash refunds nothing.
"""

import threading
from collections.abc import Sequence
from math import inf

from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body
from solvi_engine.ledger.views import Entry, View
from solvi_engine.slow.waiting import TICK_SECONDS, check_wanted

Tokens = tuple[int, int]  # input, output


class SpendingBody(Body):
    """It holds nothing of the case and is never erased, so no erasure gives a budget back."""

    kind = "spending"
    model: str  # with its address
    tokens: Tokens  # below zero for what a call gets back


def _on_spending(connection: Connection, entries: Sequence[Entry[SpendingBody]]) -> None:
    connection.executemany(
        "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT (model) DO UPDATE "
        "SET sent = spending.sent + excluded.sent, received = spending.received + excluded.received",
        [(entry.body.model, *entry.body.tokens) for entry in entries],
    )


SPENDING = View(
    revision=1,
    tables={"spending": "(model TEXT PRIMARY KEY, sent BIGINT, received BIGINT)"},
    on={SpendingBody: _on_spending},
)


class Budget:
    """`tokens` and `cost` are this object's own. The limit holds for them, and for the total in a call's ledger."""

    def __init__(
        self, model: str, price: tuple[float, float] | None, most_cost: float | None, most_tokens: int | None
    ) -> None:
        self._model, self._price = model, price or (0.0, 0.0)  # of a million tokens
        self._most_cost = inf if most_cost is None else most_cost
        self._most_tokens = inf if most_tokens is None else most_tokens
        self._limited = most_cost is not None or most_tokens is not None
        self._charged: Tokens = (0, 0)
        self._under_way = 0
        self._tried, self._beyond = False, 0  # whether any call was billed; the least output to reserve
        self._changed = threading.Condition()

    @property
    def tokens(self) -> int:
        return sum(self._charged)

    @property
    def cost(self) -> float:
        return self.price_of(self._charged)

    def price_of(self, tokens: Tokens) -> float:
        return (tokens[0] * self._price[0] + tokens[1] * self._price[1]) / 1e6

    def hold(self, asked: Tokens, ledger: Ledger | None) -> Tokens | None:
        """Reserve what a call may use, and return that, or None if the budget does not cover it.

        It first waits for the calls under way, which may give some back. Some servers bill thinking beyond the limit
        that was `asked` for. So the first call goes alone, and after such a bill, more is reserved.
        """
        with self._changed:
            while True:
                check_wanted()
                most = (asked[0], max(asked[1], self._beyond))
                may_start = self._tried or not (self._limited and self._under_way)
                if may_start and self._covers(self._charged, most) and self._enter(most, ledger):
                    self._charged, self._under_way = _sum(self._charged, most), self._under_way + 1
                    return most
                if not self._under_way:
                    return None
                self._changed.wait(TICK_SECONDS)

    def settle(self, most: Tokens, used: Tokens, ledger: Ledger | None) -> None:
        rest = (used[0] - most[0], used[1] - most[1])
        with self._changed:
            self._charged, self._under_way = _sum(self._charged, rest), self._under_way - 1
            self._tried = self._tried or any(used)
            if rest[1] > 0:
                self._beyond = max(self._beyond, 2 * used[1])
            self._changed.notify_all()
            if ledger and self._limited and any(rest):
                ledger.add(SpendingBody(self._model, rest))

    def _enter(self, most: Tokens, ledger: Ledger | None) -> bool:
        if not (ledger and self._limited):
            return True
        with ledger.database.write() as connection:
            row = connection.execute("SELECT sent, received FROM spending WHERE model = ?", (self._model,)).fetchone()
            if covered := self._covers(row or (0, 0), most):
                ledger.append(connection, [SpendingBody(self._model, most)])
        return covered

    def _covers(self, spent: Tokens, more: Tokens) -> bool:
        total = _sum(spent, more)
        return sum(total) <= self._most_tokens and self.price_of(total) <= self._most_cost


def _sum(one: Tokens, other: Tokens) -> Tokens:
    return one[0] + other[0], one[1] + other[1]
