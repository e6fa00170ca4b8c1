"""Reads a period's answers in one pass, and sorts each by what is known of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from solvi_engine.ledger.cases import closings
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.changes import first_since, last_before
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import WITHDRAWN, answers_between, backlog_batches, count_erased
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.values import unpack
from solvi_engine.monitor.evidence import EvidenceReader
from solvi_engine.progress import Progress
from solvi_engine.reporting.estimates import ALONE, Seen, Tally
from solvi_engine.reporting.period import Period
from solvi_engine.review.fates import Queued, Reported, queued_between, reported_between
from solvi_engine.review.labels import Truth
from solvi_engine.review.records import OutcomeBody
from solvi_engine.review.team_records import renames_of
from solvi_engine.review.view import CLOSED
from solvi_engine.tables.grouping import Grouping

AT_ONCE = 20_000  # records
_Said = tuple[int, str, str, str | None]  # version, question, route and answer


class Checking(NamedTuple):
    """What the reader needs to know of a version."""

    terms: int  # as in Seen
    least_chance: float  # of a spot check
    listed: Mapping[str, bool]  # by question: whether its answers are counted one by one
    tags: bool = False  # they are sets, and each tag is counted


class Volumes(msgspec.Struct):
    """Of the period's decisions, as they stand today. All but `cases` and `erased` count answers, one a question."""

    cases: int = 0
    routes: dict[str, int] = {}
    causes: dict[str, int] = {}  # of the hand-overs
    answered: int = 0  # hand-overs with a review or an outcome
    waiting: int = 0  # the other hand-overs, unless they were replaced
    spot_checks: int = 0
    outcomes: int = 0  # on answers given alone, from random or complete samples
    overruled: int = 0  # answers given alone that any review or outcome contradicts, complaints included
    replaced: int = 0  # by a later decision on the same case
    from_backlog: int = 0  # they had been handed over, and were decided again
    withdrawn: int = 0  # this and the next are in no other figure
    erased: int = 0  # in the whole workspace


class _Drawn(msgspec.Struct):
    spot_check: float | None = None


class _Draws(msgspec.Struct):
    answers: dict[str, _Drawn]


class _Cells(msgspec.Struct, gc=False):
    input: dict[str, Any]
    facts: dict[str, Any] = {}


class _Checked(NamedTuple):
    """An answer given alone that was drawn, or has an outcome that counts."""

    place: int
    said: _Said
    chance: float | None
    review: str | None
    outcome: Reported | None


class PeriodReader:
    """After `read`, the lists have one entry for each answer that no check forced."""

    def __init__(
        self,
        connection: Connection,
        system: str,
        period: Period,
        versions: Callable[[int], Checking],
        by: Sequence[str],
    ) -> None:
        self._connection, self._system, self._period, self._versions = connection, system, period, versions
        self.first, self.last = first_since(connection, period.start), last_before(connection, period.end)
        self.volumes = Volumes(erased=count_erased(connection, period.start, period.end))
        self.by_version = Counter[tuple[int, int]]()  # with the first record of a stretch in which none went live
        self.days: list[date] = []  # in the period's time zone
        self.cells: dict[str, list[object]] = {name: [] for name in by}
        self.present: set[str] = set()  # those of the columns that some case has
        self._codes: list[int] = []
        self._seen: dict[Seen, int] = {}
        self._checked: defaultdict[date, list[_Checked]] = defaultdict(list)
        self._is_wrong = EvidenceReader(system).judge(connection)
        self._renames = cache(partial(renames_of, connection, system))
        self._code = cache(self._new_code)
        self._day = cache(lambda minute: period.local(f"{minute}Z").date())
        self._draws = msgspec.json.Decoder(_Draws)
        self._cells = msgspec.json.Decoder(_Cells)

    def read(self, progress: Progress, promotions: Iterable[int]) -> None:
        """`promotions` are the records by which versions went live."""
        connection, again = self._connection, set[int]()
        for batch, seqs in backlog_batches(connection, self._system, self.first - 2):
            again.update(seqs if fetch_seq(connection, seq_of(batch)).time in self._period else ())
        starts = {
            *range(self.first, self.last + 1, AT_ONCE),
            *(at for at in promotions if self.first < at <= self.last),
        }
        for start, stop in pairwise([*sorted(starts), self.last + 1]):
            progress("Reading the period's decisions", 0.9 * (start - self.first) / (self.last - self.first + 1))
            self._read(start, stop - 1, again)
        self._weigh_checks()

    def label(self, question: str, answer: object, version: int) -> str:
        """An answer under today's name, with its question where the system has several."""
        listed, name = self._versions(version).listed, self._renames(question).get(str(answer), answer)
        return "" if not listed[question] else str(name) if len(listed) == 1 else f"{question}: {name}"

    def tally(self) -> Tally:
        return dict(filter(lambda each: each[1], zip(self._seen, np.bincount(self._codes).tolist(), strict=False)))

    def tallies(self, groups: Grouping) -> dict[str, Tally]:
        seen, found = list(self._seen), [dict[Seen, int]() for _ in groups.names]
        keys, counts = np.unique(groups.codes * len(seen) + np.array(self._codes, np.intp), return_counts=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            found[key // len(seen)][seen[key % len(seen)]] = count
        return dict(zip(groups.names, found, strict=True))

    def _read(self, first: int, last: int, again: set[int]) -> None:
        connection, volumes, start, end = self._connection, self.volumes, self._period.start, self._period.end
        queued, reported = (
            queued_between(connection, self._system, first, last),
            reported_between(connection, first, last),
        )
        closed, counts, before = closings(connection, first, last), Counter[tuple[int, str]](), 0
        rows = answers_between(connection, self._system, first, last, bool(self.cells))
        for seq, question, version, route, answer, time, body in rows:
            if not start <= time < end:
                continue
            if route == WITHDRAWN:
                volumes.withdrawn += 1
                continue
            if seq in closed:
                if closed[seq].by in again:  # The case counts once, as it was decided in the end.
                    continue
                volumes.replaced += 1
            volumes.cases += seq != before
            volumes.from_backlog += seq in again
            counts[version, route] += 1
            before = seq
            if route == "check":
                continue
            said, item = (version, question, route, answer), queued.get((seq, question))
            self.days.append(self._day(time[:16]))
            if (outcome := reported.get((seq, question))) or item:
                self._codes.append(self._followed_up(said, item, outcome))
            else:
                self._codes.append(self._code(said))
            if body:
                self._note_cells(body)
        for (version, route), count in counts.items():
            self.by_version[version, first] += count
            volumes.routes[route] = volumes.routes.get(route, 0) + count

    def _note_cells(self, body: bytes) -> None:
        case = self._cells.decode(body)
        for name, cells in self.cells.items():
            source = case.input if name in case.input else case.facts
            if name in source:
                self.present.add(name)
            cells.append(unpack(cell) if type(cell := source.get(name)) is dict else cell)

    def _followed_up(self, said: _Said, item: Queued | None, outcome: Reported | None) -> int:
        volumes, review = self.volumes, item and item.answer
        truth = outcome.answer if outcome else review
        if said[2] == "human":
            cause = item.cause if item else "changed"
            volumes.causes[cause] = volumes.causes.get(cause, 0) + 1
            volumes.answered += truth is not None
            volumes.waiting += truth is None and item is not None and item.closed != CLOSED
            return self._code(said, truth, 1.0)
        volumes.overruled += truth is not None and self._judged(said, truth)
        chance = self._draws.decode(item.decision).answers[said[1]].spot_check if item and item.decision else None
        outcome = outcome if outcome and outcome.counts else None
        volumes.spot_checks += chance is not None
        volumes.outcomes += outcome is not None
        if chance or outcome:  # A review that was given on other facts says nothing about this answer.
            review = None if item and item.cause == "changed" else review
            self._checked[self.days[-1]].append(_Checked(len(self._codes), said, chance, review, outcome))
        return self._code(said)

    def _weigh_checks(self) -> None:
        """On a day with more random outcomes than spot checks, those are the sample, and stand for that day."""
        sampled: dict[date, tuple[list[_Checked], int]] = {}
        for day, checked in self._checked.items():
            reported, drawn = [each for each in checked if each.outcome], sum(bool(each.chance) for each in checked)
            for each in checked:
                known = (each.outcome.answer, 1.0) if each.outcome else (each.review, 1 / (each.chance or 1))
                self._codes[each.place] = self._code(each.said, *known)
            if len(reported) > drawn:
                sampled[day] = reported, drawn
        seen, rest = list(self._seen), {day: list[int]() for day in sampled}
        taken = {each.place for reported, _ in sampled.values() for each in reported}
        for place, day in enumerate(self.days) if sampled else ():
            if day in rest and place not in taken and seen[self._codes[place]].route in ALONE:
                rest[day].append(place)
        for day, places in rest.items():
            reported, drawn = sampled[day]
            if places and len(random := list(filter(self._is_random, reported))) > drawn:
                self._stand_for(random, places, seen)

    def _is_random(self, checked: _Checked) -> bool:
        assert checked.outcome
        return fetch_seq(self._connection, seq_of(checked.outcome.id)).read(OutcomeBody).sample == "random"

    def _stand_for(self, sample: list[_Checked], others: list[int], seen: list[Seen]) -> None:
        weight = 1 + len(others) / len(sample)

        @cache
        def recoded(code: int, drawn: bool) -> int:
            was = seen[code]._replace(weight=weight)
            return self._number(was if drawn else was._replace(check="not drawn", truth=None, wrong=False))

        for places, drawn in (([each.place for each in sample], True), (others, False)):
            for place in places:
                self._codes[place] = recoded(self._codes[place], drawn)

    def _judged(self, said: _Said, truth: str) -> bool:
        return self._is_wrong(Truth(0, said[1], said[0], "", truth, 0, 0), said[3] or "")

    def _new_code(self, said: _Said, truth: str | None = None, weight: float | None = None) -> int:
        """Without a `weight`, nobody was asked about it."""
        version, question, route, answer = said
        terms, least, listed, tags = self._versions(version)
        given = None if answer is None else self.label(question, answer, version)
        seen = Seen(terms, route, given, "unanswered", weight or 1.0, len(listed), tags=tags)
        if truth is not None:
            wrong = route in ALONE and self._judged(said, truth)
            label = self.label(question, msgspec.json.decode(truth), version) if wrong or given is None else given
            seen = seen._replace(check="known", truth=label, wrong=wrong)
        elif weight is None and least and route in ALONE:
            seen = seen._replace(check="not drawn", weight=1 / least)
        return self._number(seen)

    def _number(self, seen: Seen) -> int:
        return self._seen.setdefault(seen, len(self._seen))
