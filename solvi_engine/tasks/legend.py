"""Training counts labels and answers as numbers. A legend says what each number stands for."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.forms import tags_in
from solvi_engine.core.questions import Option

Ints = NDArray[np.int64]


class Legend:
    """Each number is the place of a class."""

    of_tags = False

    def __init__(self, classes: Sequence[Option] = ()) -> None:
        self.classes, self.written = tuple(classes), list(classes)

    def answer(self, number: int) -> Option | None:
        """None for no answer, and for a wrong one that has no class."""
        return self.written[number] if 0 <= number < len(self.written) else None

    def doubt(self, label: int, likelier: int) -> tuple[Option, Option]:
        """How the report names a label that looks wrong, and the answer that is likelier."""
        return self.written[label], self.written[likelier]

    def number_of(self, answer: Option, found: int) -> int:
        """`found` is what the task's `class_of` gave."""
        return found

    def holds(self, numbers: Ints, place: int) -> NDArray[np.bool_]:
        """Which of these have the class at this `place`."""
        return np.asarray(numbers == place)

    def counts(self, numbers: Ints, also: Ints | None = None) -> Ints:
        """For each class, how many of the `numbers` have it; with `also`, only where that row has it too."""
        found = numbers if also is None else numbers[numbers == also]
        return np.bincount(found[found >= 0], minlength=len(self.classes))[: len(self.classes)]


class TagLegend(Legend):
    """The classes are tags, and each number is a set of them. A set that was not seen before gets the next number."""

    of_tags = True

    def __init__(self, tags: Sequence[Option], sets: Sequence[Option]) -> None:
        self.classes, self.written = tuple(tags), []
        self._places = {str(tag): place for place, tag in enumerate(tags)}
        self._numbers: dict[Option, int] = {}
        self._members: list[frozenset[int]] = []
        for each in sets:
            self.number_of(each)

    def number_of(self, answer: Option, found: int = 0) -> int:
        if answer not in self._numbers:
            self._numbers[answer] = len(self.written)
            self.written.append(answer)
            self._members.append(frozenset(self._places[tag] for tag in tags_in(answer) if tag in self._places))
        return self._numbers[answer]

    def table(self) -> NDArray[np.bool_]:
        """For each number and tag, whether the set has it."""
        table = np.zeros((len(self._members), len(self.classes)), bool)
        for row, own in zip(table, self._members, strict=True):
            row[list(own)] = True
        return table

    def holds(self, numbers: Ints, place: int) -> NDArray[np.bool_]:
        return np.array([*(place in own for own in self._members), False])[numbers]

    def counts(self, numbers: Ints, also: Ints | None = None) -> Ints:
        members = [*self._members, frozenset()]  # -1 gives the last
        pairs = zip(numbers.tolist(), (numbers if also is None else also).tolist(), strict=True)
        places = [place for one, other in pairs for place in members[one] & members[other]]
        return np.bincount(np.array(places, np.int64), minlength=len(self.classes))
