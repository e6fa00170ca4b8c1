"""A system's *terms*: what people set, and what therefore outlasts any one model. Also how two versions differ."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from solvi_engine.core.catalog import Lookup
from solvi_engine.core.conditions import Condition
from solvi_engine.core.wording import listed, outcome
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.promise.threshold import Promise
from solvi_engine.systems.spec import spec_of
from solvi_engine.training.sentences import promise_sentence


class Terms(NamedTuple):
    conditions: tuple[Condition, ...]
    lookups: tuple[Lookup, ...]
    key: str | None
    promise: Promise | None = None  # this and the rest: built systems only
    slow: str | None = None  # the slow path's identity
    exclude: frozenset[str] = frozenset()

    @classmethod
    def of(cls, body: VersionBody) -> "Terms":
        if (spec := spec_of(body)) is None:
            return cls(body.conditions, body.lookups, body.key)
        slow = spec.slow.identity if spec.slow else None
        return cls(
            body.conditions, body.lookups, body.key, spec.settings.promise, slow, frozenset(spec.settings.exclude)
        )


class Difference(NamedTuple):
    """One thing that a change does, for people to read before it goes live."""

    term: str  # a field of Terms, or "model" or "questions"
    title: str
    before: list[str]  # one line an item; empty for none
    after: list[str]

    def __str__(self) -> str:
        return f"{self.title}: {listed(self.before, 20) or 'none'} → {listed(self.after, 20) or 'none'}"


_WORDS: dict[str, tuple[str, Callable[[Any], list[str]]]] = {
    "conditions": ("Conditions", lambda rows: [f"if {row}, {outcome(row.then)}" for row in rows]),
    "lookups": ("Lookups", lambda lookups: [f"{each.relation} of {each.column}" for each in lookups]),
    "key": ("Key", lambda key: [key]),
    "promise": ("Promise", lambda promise: [promise_sentence(promise)]),
    "slow": ("System 2", lambda identity: [identity]),
    "exclude": ("Left-out columns", sorted),
}


def differences(before: Terms, after: Terms) -> Iterator[Difference]:
    for term, old, new in zip(Terms._fields, before, after, strict=True):
        if old != new:
            title, words = _WORDS[term]
            yield Difference(term, title, words(old) if old else [], words(new) if new else [])
