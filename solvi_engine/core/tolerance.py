"""How far a number may lie from the truth and still be right."""

from contextlib import suppress
from typing import Any, NamedTuple, Self

from solvi_engine.core.wording import shown
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.tables.columns import DecimalMark
from solvi_engine.tables.values import plain, read_number

_ROUNDING = 1e-12  # of the truth, so that 0.4 is within 0.1 of 0.3


class NumberTolerance(NamedTuple):
    amount: int | float
    in_percent: bool = False  # of the true number

    @classmethod
    def of(cls, given: object) -> Self:
        """From a number, or a text such as "3" or "5%"."""
        in_percent = isinstance(given, str) and given.strip().endswith("%")
        amount = number_in(str(given).strip()[:-1] if in_percent else given)
        if amount is None or amount < 0 or (in_percent and not 0 < amount < 100):
            raise DefinitionError(
                f"A tolerance is a number from 0 up, such as 3, or a percentage below 100, such as “5%”; got "
                f"{shown(given)}."
            )
        return cls(amount, in_percent)

    @property
    def written(self) -> int | float | str:
        return f"{self.amount}%" if self.in_percent else self.amount

    def __str__(self) -> str:
        return f"within {self.written} of the true number" if self.amount else "exactly the true number"

    def around(self, truth: Any) -> Any:
        """The most that an answer may differ from this `truth`. Here and in `allows`, arrays do too."""
        return abs(truth) * self.amount / 100 if self.in_percent else self.amount + 0 * truth

    def allows(self, given: Any, truth: Any) -> Any:
        return abs(given - truth) <= self.around(truth) + _ROUNDING * abs(truth)


def number_in(value: object, decimal: DecimalMark | None = ".") -> int | float | None:
    """None unless it is a finite number, or a text that holds just one."""
    with suppress(InputError):
        return None if isinstance(plain(value), bool) else read_number(value, decimal)
    return None
