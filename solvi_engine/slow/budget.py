"""What an LLM has spent, and a limit on it that holds however many calls are under way."""

import threading
from math import inf

from solvi_engine.slow.backend import Throttled

Tokens = tuple[int, int]  # input, output


class Budget:
    """Each call sets aside the most that it can use, and then pays for what it did use."""

    def __init__(self, price: tuple[float, float] | None, most_cost: float | None, most_tokens: int | None) -> None:
        self._price = price or (0.0, 0.0)  # of a million tokens
        self._most_cost = inf if most_cost is None else most_cost
        self._most_tokens = inf if most_tokens is None else most_tokens
        self._used: Tokens = (0, 0)
        self._held: Tokens = (0, 0)
        self._changed = threading.Condition()

    @property
    def tokens(self) -> int:
        return sum(self._used)

    @property
    def cost(self) -> float:
        return self.price_of(self._used)

    def price_of(self, tokens: Tokens) -> float:
        return (tokens[0] * self._price[0] + tokens[1] * self._price[1]) / 1e6

    def hold(self, most: Tokens) -> None:
        """Waits while only the calls under way stand in the way, since they may well use less than they hold."""
        with self._changed:
            while not self._allows(_sum(self._used, self._held, most)):
                if not self._allows(_sum(self._used, most)):
                    raise Throttled("The budget is spent: what is left would not cover another call.")
                self._changed.wait()
            self._held = _sum(self._held, most)

    def settle(self, most: Tokens, used: Tokens) -> None:
        with self._changed:
            self._held = _sum(self._held, (-most[0], -most[1]))
            self._used = _sum(self._used, used)
            self._changed.notify_all()

    def _allows(self, tokens: Tokens) -> bool:
        return sum(tokens) <= self._most_tokens and self.price_of(tokens) <= self._most_cost


def _sum(*amounts: Tokens) -> Tokens:
    return sum(amount[0] for amount in amounts), sum(amount[1] for amount in amounts)
