"""The answers given alone that a person or an outcome has checked, and what they show."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import msgspec

from solvi_engine.ledger.chain import Ledger, fetch, head, written_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import route_counts
from solvi_engine.ledger.followups import spans_followed_up
from solvi_engine.ledger.kinds import Trait
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.promise.sequential import error_interval, shows_broken
from solvi_engine.promise.threshold import Promise
from solvi_engine.review.labels import checks_within
from solvi_engine.review.team_records import renames_of

SPAN = 4_096  # records whose checks are read again together, so that one new label does not reread them all
Spans = dict[int, list[tuple[int, str, int, int]]]  # by span: a first record, its time, its checks and the wrong ones


@dataclass(frozen=True)
class CheckedAnswers:
    """The checked answers, counted for each time at which decisions were made, oldest first."""

    times: list[str]
    firsts: list[int]  # the record number of the first decision at each time
    counts: list[int]
    wrongs: list[int]
    allowed: float  # the error among answers given alone that the promise allows

    @property
    def count(self) -> int:
        return sum(self.counts)

    @property
    def wrong(self) -> int:
        return sum(self.wrongs)

    @property
    def interval(self) -> tuple[float, float]:
        return error_interval(self.wrong, self.count)

    @cached_property
    def broken(self) -> bool:
        """Whether they show the promise to be broken: by a recent run of mistakes, or by the whole interval."""
        if not self.wrong:
            return False
        return shows_broken(self.wrongs, self.counts, self.allowed) or self.interval[0] > self.allowed

    @property
    def worse_since(self) -> int:
        """The record from which mistakes have been running ahead of the promise."""
        excess = [0.0, *accumulate(w - 1.5 * self.allowed * n for w, n in zip(self.wrongs, self.counts, strict=True))]
        return self.firsts[min(range(len(self.times)), key=excess.__getitem__)]


class CheckedAnswersReader:
    """Reads one version's checked answers. Only the spans of decisions that got a label since are read again."""

    def __init__(self, ledger: Ledger, system: str, version: str, promise: Promise) -> None:
        self._caches = ledger.caches  # shared by a version's system and its status, and replaced whole by each thread
        self._system, self._version, self._promise = system, version, promise

    def read(self, connection: Connection) -> CheckedAnswers:
        key = _Known, self._version
        known: _Known = self._caches.get(key, _Known())
        last = head(connection)[0]
        if last > known.seq:
            known = self._caches[key] = self._caught_up(connection, known, last)
        checked = known.checked
        if self._promise.kind == "max_error" or not checked.times:
            return checked
        # A risk is a share of all inputs, spread over those that were answered alone.
        routes = route_counts(connection, self._system, self._version)
        alone = routes.get("s1", 0) + routes.get("s2", 0)
        return replace(checked, allowed=min(1.0, checked.allowed * (alone + routes.get("human", 0)) / max(alone, 1)))

    def _caught_up(self, connection: Connection, known: "_Known", last: int) -> "_Known":
        if not known.seq or written_since(connection, known.seq, Trait.CHANGES_MANY):
            known = _Known()
        stale = spans_followed_up(connection, seq_of(self._version), known.seq, SPAN)
        if known.seq and not stale:
            return known._replace(seq=last)
        spans = known.spans | self._blocks(connection, stale)
        counts, wrongs = Counter[str](), Counter[str]()
        firsts: dict[str, int] = {}
        for span in sorted(spans):
            for first, time, count, wrong in spans[span]:
                firsts.setdefault(time, first)
                counts[time] += count
                wrongs[time] += wrong
        checked = CheckedAnswers(
            [*firsts], [*firsts.values()], [*counts.values()], [*wrongs.values()], self._promise.level
        )
        return _Known(last, spans, checked)

    def _blocks(self, connection: Connection, spans: list[int]) -> Spans:
        renames = cache(partial(renames_of, connection, self._system))
        answers = {asked.name: asked.answer for asked in fetch(connection, self._version).read(VersionBody).questions}

        @cache
        def is_wrong(question: str, given: str, truth: str) -> bool:
            labels = (given, msgspec.json.decode(truth))
            then, found = (str(renames(question).get(str(label), label)) for label in labels)
            return then != found and not answers[question].agrees(then, found)

        def blocks(span: int) -> list[tuple[int, str, int, int]]:
            rows = checks_within(connection, self._system, seq_of(self._version), span * SPAN, (span + 1) * SPAN)
            return [(first, time, count, count * is_wrong(*compared)) for first, time, *compared, count in rows]

        return {span: blocks(span) for span in spans}


class _Known(NamedTuple):
    seq: int = 0  # the last record that was seen
    spans: Spans = {}
    checked: CheckedAnswers = CheckedAnswers([], [], [], [], 0.0)
