"""Cases as they arrive at a system, with what the caller says about them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from solvi_engine.core.decision import Case
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError
from solvi_engine.review.queue import PRIORITIES
from solvi_engine.tables.values import is_blank


@dataclass(slots=True)
class Intake:
    """Cases that arrive together. The mappings go by a case's place among them."""

    cases: Sequence[Case]
    source: str | None = None  # None for a single case, the name of a file, or "" for any other batch
    typed: dict[int, dict[str, str]] = field(default_factory=dict)  # the cells that were typed otherwise than read
    priorities: dict[int, int] = field(default_factory=dict)  # places in PRIORITIES, where they are not normal
    again: bool = False  # decide even the cases that are known
    backlog: dict[int, int] = field(default_factory=dict)  # the waiting decision that each case is taken from
    pooled: bool = False  # they come from separate requests, and only share a commit

    def only(self, places: Sequence[int]) -> "Intake":
        if len(places) == len(self.cases):
            return self
        typed = {new: self.typed[old] for new, old in enumerate(places) if old in self.typed}
        ranks = {new: self.priorities[old] for new, old in enumerate(places) if old in self.priorities}
        return replace(self, cases=[self.cases[place] for place in places], typed=typed, priorities=ranks)


def ranks_of(priorities: Sequence[str]) -> dict[int, int]:
    """An intake's `priorities`, from each case's in words."""
    ranks = {place: each for place, each in enumerate(priorities) if each != "normal"}
    for unknown in set(map(str, ranks.values())).difference(PRIORITIES):
        raise InputError(f"There is no priority {shown(unknown)}. {suggestion(unknown, PRIORITIES)}")
    return {place: PRIORITIES.index(each) for place, each in ranks.items()}


def key_of(case: Case, column: str | None) -> str | None:
    """The caller's id of a case, as text, so that 17, 17.0 and "17" are one case. None where it has none."""
    value = None if column is None else case.get(column)
    if value is None or is_blank(value):
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
