"""The read-only view that a step gets as its `knowledge` argument. It notes what was read, and nothing else."""

from collections.abc import Callable, Sequence
from typing import Any

from solvi_engine.core.decision import Read
from solvi_engine.errors import InputError
from solvi_engine.knowledge.standing import Key, key_of, value_of

LookUp = Callable[[Key], Read]


class KnowledgeView:
    """One decision's view. Asked twice, it gives the same."""

    __slots__ = ("_look_up", "reads")

    def __init__(self, look_up: LookUp) -> None:
        self._look_up = look_up
        self.reads: dict[Key, Read] = {}

    def value(self, subject: object, relation: object, default: Any = None) -> Any:
        """The value that stands, or else `default`. Reading a disputed fact sends the case to a person."""
        key = key_of(subject, relation)
        if key not in self.reads:
            self.reads[key] = self._look_up(key)
        return value_of(self.reads[key], default)

    def __str__(self) -> str:
        return f"({'; '.join(map(str, self.reads.values()))})"


def as_recorded(reads: Sequence[Read]) -> LookUp:
    """The knowledge of a stored decision's own moment."""

    def look_up(key: Key) -> Read:
        for read in reads:
            if (read.subject, read.relation) == key:
                return read
        raise InputError(f"the stored decision did not read the {key[1]} of {key[0]}")

    return look_up
