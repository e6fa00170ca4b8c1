"""One limit on mistakes. A promise is a few of them, which hold together. Reading one must not need numpy."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

Label = str | int | float | bool
Named = Label | frozenset[str] | None  # an answer as a limit sees it; a set of tags counts as each of them
Segment = tuple[str, str]  # a column, and one of its values; "" for a blank
NEVER = 2.0  # a threshold that no score reaches


class Limit(Struct, frozen=True, omit_defaults=True):
    """At most `level` of some cases are answered alone and wrong.

    Args:
        kind: Which cases. `max_error`: those answered alone. `max_risk`: all. `max_wrong`: those given `answer` alone.
            `max_missed`: those whose true answer is `answer`.
        level: The share, between 0 and 1.
        answer: For the last two kinds.
        column: With `value`, the segment within which it holds.
        value: As the examples spell it.
        by_default: Nobody asked for it.
        proved: False where the examples are too few for a proof, so that it is held on their plain count.
    """

    kind: Literal["max_error", "max_risk", "max_missed", "max_wrong"]
    level: float
    answer: Label | None = None
    column: str | None = None
    value: str = ""
    by_default: bool = False
    proved: bool = True

    @property
    def is_of_answers(self) -> bool:
        """Whether it is a share of the answers given alone, so that answering fewer need not help to prove it."""
        return self.kind in ("max_error", "max_wrong")

    def is_in(self, answer: Named) -> bool:
        """Whether this `answer` is the one that it names, or has that as a tag."""
        return str(self.answer) in answer if isinstance(answer, frozenset) else answer == self.answer

    def covers(self, answer: Named, segments: Collection[Segment]) -> bool:
        """Whether this answer could count against it, and so must reach its threshold."""
        if self.answer is not None and self.is_in(answer) != (self.kind == "max_wrong"):
            return False
        return self.column is None or (self.column, self.value) in segments

    def is_mistake(self, wrong: bool, label: Named) -> bool:
        """For an answer that it covers, to a case with this true `label`."""
        return wrong and (self.answer is None or self.is_in(label) == (self.kind == "max_missed"))

    def is_among(self, label: Named, segments: Collection[Segment]) -> bool:
        """Unless it `is_of_answers`: whether such a case is one of those that `level` is a share of."""
        return self.is_mistake(True, label) and (self.column is None or (self.column, self.value) in segments)
