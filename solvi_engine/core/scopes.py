"""Which of a promise's limits cover an answer to a case."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

from msgspec import Struct

from solvi_engine.core.forms import tags_in
from solvi_engine.core.questions import Option
from solvi_engine.errors import InputError
from solvi_engine.promise.limits import Limit, Named, Segment
from solvi_engine.tables.columns import Column
from solvi_engine.tables.values import category_key, read_text, reader

Segments = tuple[Segment, ...]


class Segmenting(Struct, frozen=True, dict=True):
    """A column within whose values the promise holds."""

    column: Column
    values: tuple[str, ...] = ()  # those that had enough examples; a case with any other goes to a person
    apart: bool = False  # each value is calibrated by itself, as the versions of a model are. It is then the only one.

    def spelled(self, cell: object) -> str | None:
        """The cell as `values` would have it. None if it cannot be read."""
        with suppress(InputError):
            text = read_text(self._read(cell))
            return self._spellings.get(category_key(text), text)
        return None

    @cached_property
    def _read(self) -> Callable[[object], object]:
        return reader(self.column)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {category_key(value): value for value in self.values}


class Scopes(Struct, frozen=True, omit_defaults=True, dict=True):
    limits: tuple[Limit, ...] = ()  # beside the overall one
    never: tuple[Option, ...] = ()  # answers that are reserved for a person, or that no limit covers
    segmentings: tuple[Segmenting, ...] = ()
    tags: bool = False  # An answer is a set of tags, and `limits` and `never` name single ones.
    only_limits: bool = False  # For tags: there is no overall limit, so a set that none of these covers is never given.

    def named(self, answer: Option | None) -> Named:
        """The answer as the limits see it."""
        return tags_in(answer) if self.tags else answer

    def segments(self, case: Mapping[str, object]) -> Segments:
        """Only those that the promise is held for."""
        if not self.segmentings:
            return ()
        return tuple(
            (each.column.name, value)
            for each in self.segmentings
            if each.column.name in case and (value := each.spelled(case[each.column.name])) in each.values
        )

    def outside(self, segments: Segments) -> list[str]:
        """The columns in which a case with these `segments` has none."""
        return [each.column.name for each in self.segmentings if each.column.name not in dict(segments)]

    def over(self, answer: Option | None, segments: Segments) -> tuple[int, ...] | None:
        """The places of the limits that cover this answer. None if it is never given alone for such a case."""
        own: Named = tags_in(answer) & self._tags if self.tags else answer if answer in self._named else None
        key = own, segments
        if key not in self._known:
            covering = tuple(at for at, limit in enumerate(self.limits) if limit.covers(*key))
            reserved = not own.isdisjoint(map(str, self.never)) if isinstance(own, frozenset) else own in self.never
            barred = reserved or self.outside(segments) or (self.only_limits and not covering)
            self._known[key] = None if barred else covering
        return self._known[key]

    @cached_property
    def _named(self) -> set[Option | None]:
        return {*self.never, *(limit.answer for limit in self.limits)}

    @cached_property
    def _tags(self) -> frozenset[str]:
        return frozenset(map(str, self._named))

    @cached_property
    def _known(self) -> dict[tuple[Named, Segments], tuple[int, ...] | None]:
        return {}
