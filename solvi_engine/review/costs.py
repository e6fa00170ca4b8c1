"""What mistakes and reviews cost, and how many reviews a team can do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from solvi_engine.core.questions import Answer, Option
from solvi_engine.core.wording import checked_text, listed, shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.ledger.records import Body

MOST_COST = 1e12
MAX_CURRENCY = 12  # characters


@dataclass(frozen=True, kw_only=True)
class Costs:
    """What mistakes and reviews cost. Where `missed` and `wrong` both price a mistake, the higher cost counts.

    Args:
        review: The cost of one review.
        mistake: The cost of a wrong answer that neither `missed` nor `wrong` prices.
        missed: By true answer, the cost of giving another one, such as {"fraud": 500}.
        wrong: By given answer, the cost of its being wrong, such as {"approve": 2000}.
        currency: Shown beside the amounts, such as "EUR".
        reviews_a_day: How many reviews the team can do.
        cases_a_day: How many cases arrive. Without it, the system's last four weeks tell.
    """

    review: float
    mistake: float | None = None
    missed: Mapping[Any, float] = field(default_factory=dict)
    wrong: Mapping[Any, float] = field(default_factory=dict)
    currency: str = ""
    reviews_a_day: float | None = None
    cases_a_day: float | None = None

    def __post_init__(self) -> None:
        checked: dict[str, object] = {"review": _amount(self.review, "The cost of a review (review)")}
        for name in ("mistake", "reviews_a_day", "cases_a_day"):
            if (given := getattr(self, name)) is not None:
                checked[name] = _amount(given, name)
        for name in ("missed", "wrong"):
            if not isinstance(given := getattr(self, name), Mapping):
                raise InputError(f'{name} has a cost for each answer, such as {{"fraud": 500}}; got {shown(given)}.')
            checked[name] = {str(label): _amount(cost, f"{name} for {shown(label)}") for label, cost in given.items()}
        if self.currency != "":
            checked["currency"] = checked_text(self.currency, "The currency", MAX_CURRENCY)
        if self.cases_a_day == 0:
            raise InputError("cases_a_day must be above 0. Leave it out if it is not known.")
        if self.mistake is None and not (self.missed or self.wrong):
            raise InputError("Say what a mistake costs: give mistake, missed or wrong.")
        vars(self).update(checked)

    @property
    def dearest(self) -> float:
        """The highest cost of a mistake."""
        return max(self.mistake or 0, *self.missed.values(), *self.wrong.values(), 0)

    def of(self, truth: object, given: object) -> float:
        """The cost of a mistake. One that nothing prices, as with a label that came later, counts as the dearest.

        Args:
            truth: The true answer.
            given: The wrong answer that was given.
        """
        named = [cost for cost in (self.missed.get(str(truth)), self.wrong.get(str(given))) if cost is not None]
        return max(named, default=self.dearest if self.mistake is None else self.mistake)

    def about(self, value: float) -> str:
        """As `amount`, for a `value` that is an estimate."""
        return self.amount(round(value) if abs(value) >= 10 else round(value, 2))

    def amount(self, value: float) -> str:
        """A `value` in words, with the currency."""
        places = 0 if value == int(value) else 2 if value == round(value, 2) else 4
        digits = f"{abs(value):,.{places}f}"
        return f"{'-' * (value < 0)}{digits} {self.currency}".strip()


class CostsBody(Body):
    kind = "costs"
    system: str
    costs: Costs | None = None  # None removes them
    by: str | None = None


def cost_of_missing(costs: Costs, truth: object, options: Sequence[object]) -> float:
    """The most that a wrong answer can cost in a case with this true answer."""
    return max((costs.of(truth, given) for given in options if given != truth), default=costs.of(truth, None))


def under_renames(costs: Costs, renames: Mapping[str, Option]) -> Costs:
    """By today's labels. After a merge, the cost of the remaining label counts."""

    def moved(prices: Mapping[str, float]) -> dict[str, float]:
        renamed = {str(renames[label]): cost for label, cost in prices.items() if label in renames}
        return renamed | {label: cost for label, cost in prices.items() if label not in renames}

    return replace(costs, missed=moved(costs.missed), wrong=moved(costs.wrong)) if renames else costs


def fitted_to(costs: object, answer: Answer) -> Costs:
    """With the labels spelt as `answer` has them. It raises unless they are its own, and every mistake has a cost."""
    if not isinstance(costs, Costs):
        raise InputError(f"Give the costs as Costs(review=..., mistake=...); got {shown(costs)}.")
    options = list(map(str, answer.options)) if answer.is_listed else []

    def spelt(prices: Mapping[str, float]) -> dict[str, float]:
        found = {label: answer.find(label) if options else None for label in prices}
        for label in (label for label, option in found.items() if option is None):
            hint = (
                suggestion(label, options)
                if options
                else "Its answer is not one of a list, so give one cost for any mistake."
            )
            raise InputError(f"A cost is given for {shown(label)}, which is not one of the answers. {hint}")
        return {str(found[label]): cost for label, cost in prices.items()}

    costs = replace(costs, missed=spelt(costs.missed), wrong=spelt(costs.wrong))
    others = [given for given in options if given not in costs.wrong]
    unpriced = [truth for truth in options if truth not in costs.missed and others not in ([], [truth])]
    if unpriced and costs.mistake is None:
        raise InputError(
            f"Nothing says what it costs to miss {listed(map(shown, unpriced))}. Give mistake, the cost of any other."
        )
    return costs


def _amount(value: object, what: str) -> float:
    given: Any = value
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= given <= MOST_COST:
        raise InputError(f"{what} is a number from 0 to {MOST_COST:,.0f}; got {shown(value)}.")
    return float(value)
