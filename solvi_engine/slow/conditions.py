"""Questions with `conditions`: the back end is asked only for facts, and local rules turn them into the answer."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from solvi_engine.core.conditions import Clause, Condition, ConditionTable
from solvi_engine.core.questions import Option
from solvi_engine.slow.backend import DIGITS, Ask, Reading

# Every combination of the facts' options is enumerated for each answer, so their number is limited.
MAX_COMBINATIONS = 4_096


class Rule(NamedTuple):
    when: tuple[Clause, ...]
    then: Option


class AnswerPolicy:
    """The facts, rules and default answer of one question. The first rule that matches wins."""

    def __init__(self, ask: Ask, facts: Mapping[str, Ask], rules: Mapping[str, Rule], default: Option) -> None:
        self.facts = tuple(facts.values())
        self._ask, self._names, self._rules, self._default = ask, tuple(facts), rules, default

    def compose(self, readings: Sequence[Reading]) -> Reading:
        """The answer's probabilities from those of the facts, which are taken as independent."""
        named = list(zip(self._names, self.facts, readings, strict=True))
        unknown = {name: why for name, _, reading in named if (why := _why_unknown(reading))}
        masses: dict[Option | None, float] = dict.fromkeys([*self._rules, None], 0.0)  # None: the default
        if unknown:
            masses[None] = 1.0
        else:
            chances = [1.0]
            for reading in readings:
                chances = [chance * p for chance in chances for p in reading.probabilities]
            for winner, chance in zip(self._winners, chances, strict=True):
                masses[winner] += chance
        weights = dict.fromkeys(self._ask.options, 0.0) | {self._default: masses[None]}
        for id, rule in self._rules.items():
            weights[rule.then] += masses[id]
        trace: dict[str, Any] = {
            "version": 1,
            "facts": {name: fact.keyed(r.probabilities) if r.probabilities else None for name, fact, r in named},
            "rule_masses": {id: round(masses[id], DIGITS) for id in self._rules},
            "default_mass": round(masses[None], DIGITS),
            "unknown_facts": unknown,
        }
        doubt = f"The default applies, because these facts are unknown: {', '.join(unknown)}." if unknown else None
        return Reading.of(list(weights.values()), doubt, distribution="conditions", conditions=trace)

    @cached_property
    def _winners(self) -> list[Option | None]:
        """The id of the first rule that matches each combination of the facts' options."""
        rows = [Condition(rule.when, id) for id, rule in self._rules.items()]
        table = ConditionTable(rows, self._ask.question.name, lambda clause: lambda value: value)
        combinations = product(*(fact.options for fact in self.facts))
        matches = (table.first_match(dict(zip(self._names, options, strict=True))) for options in combinations)
        return [match.verdict().answer if match else None for match in matches]


def _why_unknown(reading: Reading) -> str | None:
    chances = reading.probabilities
    even = len(chances) > 1 and max(chances) - min(chances) < 1e-9
    return reading.doubt or ("All of its options are equally likely." if even else None)
