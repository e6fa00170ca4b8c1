"""The account of mistakes: how many of the answers given alone were wrong, as far as the spot checks can tell.

The bound assumes nothing about the stream, the model or the reviewers. It needs only that each case's draw is blind to
the case, with the probability that was recorded.

Let e in [0, 1] be the share of a case's questions that were answered alone and wrong, Z whether it was drawn, and p the
probability of that. For a rate r < -log(1 - p) and c = -log(1 - (1 - exp(-r)) / p), exp(e (r - Z c)) has a mean of at
most 1: exactly 1 at e = 0 and at e = 1, and it is convex between. So the product over the cases is a supermartingale,
and by Ville's inequality (Ville 1939) it ever reaches 1 / d with probability at most d. Until then,
sum(e) <= (sum(e Z c) + log(1 / d)) / r. The best of a few rates is taken, and they share `DOUBT`. An unanswered check
counts as wrong, so it does not matter which ones the reviewers leave.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

DOUBT = 0.05  # The chance that the bound ever fails, in the whole life of a system.
_RATES = [0.64 / 2**step for step in range(12)]  # The best one falls as the answers grow.


class CheckKind(NamedTuple):
    """Checked answers that count alike."""

    chance: float | None  # of the draw; None for an answer that was not drawn, and has an outcome
    weight: float  # the answers that one stands for: 1 / `chance`, or 1 where outcomes cover the others too
    level: float  # the error that the promise allowed among the answers given alone then
    wrong: bool | None  # None while nobody has answered it


@dataclass(frozen=True)
class Account:
    """The mistakes among all the answers that a system gave alone.

    Args:
        answers: The answers given alone.
        allowed: The mistakes that the promise allows so far.
        checked: The answers that a spot check or a random outcome has checked.
        found: The mistakes among those.
        unanswered: The spot checks that have no answer.
        estimate: The likely number of mistakes, or None before the first check.
        most: With probability 95%, the true number never exceeds this, at any time and whatever the stream does.
        debt: The estimated mistakes beyond the allowance, among the answers that checks stand for. Below 0 is good.
        noise: The standard error of `debt`, if the promise is just kept.
    """

    answers: int = 0
    allowed: float = 0.0
    checked: int = 0
    found: int = 0
    unanswered: int = 0
    estimate: float | None = None
    most: int = 0
    debt: float = 0.0
    noise: float = 0.0

    @classmethod
    def of(
        cls, answers: int, allowed: float, checks: Mapping[CheckKind, int], least_chance: float, questions: int = 1
    ) -> "Account":
        """Sum the `checks` up, each kind with its count.

        Args:
            answers: As the field.
            allowed: As the field.
            checks: The spot checks, answered or not, and the random outcomes.
            least_chance: No answer had a smaller chance of a spot check.
            questions: The most answers that one draw checks.
        """
        known = [(kind, count) for kind, count in sorted(checks.items(), key=repr) if kind.wrong is not None]
        checked, found = sum(count for _, count in known), sum(count for kind, count in known if kind.wrong)
        covered = sum(kind.weight * count for kind, count in known)
        mistakes = sum(kind.weight * count for kind, count in known if kind.wrong)
        suspects = [(kind.chance, count) for kind, count in checks.items() if kind.chance and kind.wrong is not False]
        most = min(_most(suspects, least_chance, questions), answers - checked + found)
        return cls(
            answers,
            allowed,
            checked,
            found,
            sum(checks.values()) - checked,
            min(max(answers * mistakes / covered, found), most) if checked else None,
            max(int(most), found),
            mistakes - sum(kind.weight * kind.level * count for kind, count in known),
            math.sqrt(sum(kind.weight**2 * kind.level * (1 - kind.level) * count for kind, count in known)),
        )


def _most(suspects: list[tuple[float, int]], least_chance: float, questions: int) -> float:
    slack, most = questions * math.log(len(_RATES) / DOUBT), math.inf
    for rate in _RATES:
        if (hit := -math.expm1(-rate)) < least_chance:
            cost = math.fsum(-count * math.log1p(-hit / max(chance, least_chance)) for chance, count in suspects)
            most = min(most, (cost + slack) / rate)
    return most
