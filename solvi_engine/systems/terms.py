"""A system's *terms*: what people set, and what therefore outlasts any one model. Also how two versions differ."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec import structs

from solvi_engine.core.catalog import Lookup
from solvi_engine.core.conditions import Condition, read_conditions
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import listed, outcome
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.promise.threshold import Promise
from solvi_engine.slow.path import SlowPath
from solvi_engine.systems.spec import spec_of
from solvi_engine.tasks.promises import PROMISE_TERMS, promise_of, respelled
from solvi_engine.training.promise_words import promise_sentence


class Terms(NamedTuple):
    conditions: tuple[Condition, ...]
    lookups: tuple[Lookup, ...]
    key: str | None
    promise: Promise | None = None  # this and the rest: built systems only
    slow: str | None = None  # the slow path's identity
    exclude: frozenset[str] = frozenset()
    keep_learning: bool = False

    @classmethod
    def of(cls, body: VersionBody) -> "Terms":
        if (spec := spec_of(body)) is None:
            return cls(body.conditions, body.lookups, body.key)
        slow = spec.slow.identity if spec.slow else None
        own = spec.settings.promise, slow, frozenset(spec.settings.exclude), spec.settings.keep_learning
        return cls(body.conditions, body.lookups, body.key, *own)


class Difference(NamedTuple):
    """One thing that a change does, for people to read before it goes live."""

    term: str  # a field of Terms, or "model", "questions", "default" or "flag"
    title: str
    before: list[str]  # one line an item; empty for none
    after: list[str]

    def __str__(self) -> str:
        return f"{self.title}: {listed(self.before, 20) or 'none'} → {listed(self.after, 20) or 'none'}"


def slow_path_name(identity: str) -> str:
    """What people call a slow path: its identity without the hash, and without a back end's way of reading answers."""
    if re.fullmatch(r"function [0-9a-f]+", identity):
        return "a Python function"
    backend = re.fullmatch(r"(\S+) (.+) \([^()]+\) [0-9a-f]{16}", identity)
    return f"{backend[2]} ({backend[1]})" if backend else identity


def condition_words(row: Condition) -> str:
    return f"if {row}, {outcome(row.then)}" + f" (“{row.sentence}”)" * bool(row.sentence)


NO_DEFAULT = "No limit on missed answers."
_WORDS: dict[str, tuple[str, Callable[[Any], list[str]]]] = {
    "conditions": ("Conditions", lambda rows: list(map(condition_words, rows))),
    "lookups": ("Lookups", lambda lookups: [f"{each.relation} of {each.column}" for each in lookups]),
    "key": ("Key", lambda key: [key]),
    "promise": ("Promise", lambda promise: [promise_sentence(promise), *[NO_DEFAULT] * (promise.missed == ())]),
    "slow": ("System 2", lambda identity: [slow_path_name(identity)]),
    "exclude": ("Left-out columns", sorted),
    "keep_learning": (
        "Learning",
        lambda on: ["new versions go live by themselves" if on else "new versions wait for a click"],
    ),
}


def differences(before: Terms, after: Terms) -> Iterator[Difference]:
    for term, old, new in zip(Terms._fields, before, after, strict=True):
        if old != new:
            title, words = _WORDS[term]
            was, becomes = (words(each) if each or each is False else [] for each in (old, new))
            if was == becomes:  # They differ in something that the words leave out, such as a prompt.
                becomes = [f"{line} (set up differently)" for line in becomes]
            yield Difference(term, title, was, becomes)


def read_terms(
    named: Mapping[str, Any],
    now: Terms,
    questions: tuple[Question, ...],
    slow: SlowPath | None,
    accepted: Collection[Condition],
) -> dict[str, Any]:
    """The terms that a change has `named`, as the fields of Terms. `slow` is its slow path, if it names one.

    Only the `accepted` conditions may quote a sentence.
    """
    terms: dict[str, Any] = {}
    if "conditions" in named:
        terms["conditions"] = read_conditions(named["conditions"], questions, accepted)
    if "lookups" in named:
        terms["lookups"] = tuple(named["lookups"])
    if "key" in named:
        terms["key"] = named["key"] or None
    if now.promise and (parts := {part: named[part] for part in PROMISE_TERMS if part in named}):
        terms["promise"] = promise_in_labels(questions[0], promise_of(old=now.promise, **parts), {})
    if "slow" in named:
        terms["slow"] = slow.identity if slow else None
    if "exclude" in named:
        terms["exclude"] = frozenset([named["exclude"]] if isinstance(named["exclude"], str) else named["exclude"])
    if "keep_learning" in named:
        terms["keep_learning"] = bool(named["keep_learning"])
    return terms


def in_labels_of(question: Question, rows: Iterable[Condition], renames: Mapping[str, Any]) -> tuple[Condition, ...]:
    """A label that a condition forces may go by an earlier or a later name in another version's `question`."""
    return tuple(
        structs.replace(row, then=label_in(question, renames, row.then)) if renames and row.then is not None else row
        for row in rows
    )


def promise_in_labels(question: Question, promise: Promise, renames: Mapping[str, Any]) -> Promise:
    """As `in_labels_of`, for the answers that a promise names."""
    return respelled(promise, partial(label_in, question, renames))


def label_in(question: Question, renames: Mapping[str, Any], given: Any) -> Any:
    current = renames.get(str(given), given)
    names = [given, current, *(former for former, label in renames.items() if label == current)]
    return next((label for label in map(question.answer.find, names) if label is not None), given)
