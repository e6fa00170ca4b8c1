"""What a system's versions promised, and how each limit fared in a period."""

from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
from msgspec import structs

from solvi_engine.core.scopes import Segmenting
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.promise.limits import Limit
from solvi_engine.promise.shares import Share
from solvi_engine.reporting.estimates import ALONE, Tally, measure
from solvi_engine.reporting.figures import Finding, LimitFinding
from solvi_engine.reporting.reading import Checking, PeriodReader
from solvi_engine.systems.spec import Spec, spec_of
from solvi_engine.tables.grouping import Grouping


class Promises:
    """Versions are named by their records."""

    def __init__(self, connection: Connection, versions: Iterable[int]) -> None:
        self._connection = connection
        self._read = cache(self._version)
        self._terms: dict[object, int] = {}  # Versions that promise the same share a number.
        specs = filter(None, map(self.spec, versions))
        self.segmentings = {each.column.name: each for spec in specs for each in spec.routing.scopes.segmentings}

    def spec(self, version: int) -> Spec | None:
        return self._read(version)[0]

    def checking(self, version: int) -> Checking:
        return self._read(version)[1]

    def findings(
        self, reader: PeriodReader, versions: Mapping[int, int]
    ) -> tuple[tuple[LimitFinding, ...], dict[str, int]]:
        """For each limit of these `versions` (by their numbers), and for each answer that needed a person."""
        promised: dict[Limit, dict[int, int]] = {}
        barred: dict[str, set[int]] = {}
        for number, version in versions.items():
            spec, (terms, _, (question, *_), _) = self._read(version)
            for limit in spec.limits if spec else ():
                answer = None if limit.answer is None else reader.label(question, limit.answer, version)
                promised.setdefault(structs.replace(limit, answer=answer, proved=True), {})[number] = terms
            for reserved in spec.report.promise.never_alone if spec else ():
                barred.setdefault(reader.label(question, reserved, version), set()).add(terms)
        whole, results = reader.tally(), []
        segments = {column: _by_segment(reader, each) for column, each in self.segmentings.items()}
        for limit, under in promised.items():
            tally, own = whole, set(under.values())
            if limit.column:
                tally = segments[limit.column].get(self.segmentings[limit.column].spelled(limit.value) or "", {})
            share = measure({each: count for each, count in tally.items() if each.terms in own}, limit)
            results.append(LimitFinding(limit, tuple(under), share, _finding(share, limit.level)))
        alone = [(each, count) for each, count in whole.items() if each.route in ALONE]
        return tuple(results), {
            answer: sum(count for each, count in alone if each.gives(answer) and each.terms in own)
            for answer, own in barred.items()
        }

    def _version(self, seq: int) -> tuple[Spec | None, Checking]:
        body = fetch_seq(self._connection, seq).read(VersionBody)
        spec = spec_of(body)
        terms = self._terms.setdefault(spec and (spec.limits, spec.report.promise.never_alone), len(self._terms))
        listed = {one.name: one.answer.is_listed or bool(spec and spec.report.answers) for one in body.questions}
        tags = bool(spec and spec.routing.scopes.tags)
        return spec, Checking(terms, spec.settings.spot_checks if spec else 0.0, listed, tags)


def _by_segment(reader: PeriodReader, segmenting: Segmenting) -> dict[str, Tally]:
    places: dict[str | None, int] = {}
    spelled = cache(segmenting.spelled)
    values = (
        spelled(cell) if isinstance(cell, str) else segmenting.spelled(cell)
        for cell in reader.cells[segmenting.column.name]
    )
    codes = np.array([places.setdefault(value, len(places)) for value in values], np.intp)
    return reader.tallies(Grouping(list(map(str, places)), codes, False))


def _finding(share: Share | None, level: float) -> Finding:
    if share is None:
        return "no cases"
    return "kept" if round(share.high, 12) <= level else "exceeded" if share.low > level else "undecided"
