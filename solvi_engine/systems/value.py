"""What a system has been worth: the reviews that it spared, less what its mistakes are estimated to have cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cache, partial

import msgspec

from solvi_engine.core.wording import counted, shown
from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.changes import first_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.monitor.evidence import EvidenceReader, Judged
from solvi_engine.promise.bounds import lower_bound, upper_bound
from solvi_engine.review.costs import Costs, cost_of_missing
from solvi_engine.review.team_records import renames_of
from solvi_engine.review.workload import workload
from solvi_engine.systems.spec import spec_of
from solvi_engine.systems.system import Storage

Moment = str | date | None


@dataclass(frozen=True)
class Value:
    """Against having people review every case, at today's costs. Answers that a check forced are left out.

    Args:
        costs: The costs that it was worked out with.
        cases: The answers given alone, and the hand-overs.
        alone: The answers given alone.
        reviews: The hand-overs and the spot checks, answered or still waiting.
        spot_checks: Those of `reviews` that are of answers given alone.
        waiting: Those of `reviews` that nobody has answered yet. They count as a cost all the same.
        checked: The answers given alone whose truth a spot check or a random outcome has told.
        found: The mistakes among those.
        mistakes: The likely number among all answers given alone, or None before the first check.
        mistake_cost: What the mistakes have likely cost. While checks are few, never less than the build suggests.
        mistake_bounds: A 95% interval of that from the checks alone, or None before the first.
        pooled: Whether `mistake_cost` rests on the build's measurement too.
    """

    costs: Costs
    cases: int
    alone: int
    reviews: int
    spot_checks: int
    waiting: int
    checked: int
    found: int
    mistakes: float | None
    mistake_cost: float
    mistake_bounds: tuple[float, float] | None
    pooled: bool

    @property
    def currency(self) -> str:
        return self.costs.currency

    @property
    def by_hand(self) -> float:
        """The cost of reviewing every case."""
        return self.cases * self.costs.review

    @property
    def review_cost(self) -> float:
        return self.reviews * self.costs.review

    @property
    def net(self) -> float:
        return self.by_hand - self.review_cost - self.mistake_cost

    @property
    def net_bounds(self) -> tuple[float, float] | None:
        spared, bounds = self.by_hand - self.review_cost, self.mistake_bounds
        return (spared - bounds[1], spared - bounds[0]) if bounds else None


def value_sentences(value: Value) -> list[str]:
    """The result first, then how it comes about."""
    amount = value.costs.about
    if not value.alone:
        return ["It has answered nothing alone, so it has saved nothing."]
    result = f"{'Saved' if value.net >= 0 else 'Lost'} about {amount(abs(value.net))} against reviewing every case"
    if bounds := value.net_bounds:
        low, high = (f"{amount(abs(each))} {'saved' if each >= 0 else 'lost'}" for each in bounds)
        result += f"; the checks so far allow {low} to {high}" * (low != high)
    basis = f"{counted(value.found, 'mistake')} in {counted(value.checked, 'checked answer')}"
    basis += ", pooled with what the build measured" * value.pooled
    return [
        f"{result}.",
        f"Reviewing all {counted(value.cases, 'case')} would cost {amount(value.by_hand)}. "
        f"Its {counted(value.reviews, 'review')}{f', {value.waiting:,} of them still to do,' * bool(value.waiting)} "
        f"cost {amount(value.review_cost)}, and its mistakes an estimated {amount(value.mistake_cost)} "
        f"({basis if value.checked else 'as measured at the build: no answer is checked yet'}).",
    ]


def value_of(storage: Storage, name: str, costs: Costs, start: Moment, end: Moment) -> Value:
    evidence = EvidenceReader.of(storage.ledger, name)
    with storage.ledger.database.read() as connection, evidence.lock:
        first, stop = (None if each is None else first_since(connection, _time(each)) for each in (start, end))
        evidence.refresh(connection)
        checks = [each for each in evidence.checks(first or 0) if stop is None or each.truth.seq < stop]
        checks = [each for each in checks if each.wrong is not None]
        work = workload(connection, name, first or 0, stop)
        prices = _prices(connection, name, costs, checks)
        busiest = max(work.alone, key=work.alone.__getitem__, default=0)
        built_cost, built_answers = _at_the_build(connection, name, costs, busiest) if busiest else (0, 0)
    alone, reviews = sum(work.alone.values()), work.handed_over + work.looked_at
    counts = (alone + work.handed_over, alone, reviews, work.looked_at, work.waiting, len(checks))
    if not checks:
        return Value(costs, *counts, 0, None, alone * built_cost / (built_answers + 1), None, True)
    weights = [each.stands_for for each in checks]
    total, rest = sum(weights), max(alone - len(checks), 0)
    worth = total**2 / sum(weight**2 for weight in weights)  # as many equal checks would tell as much
    each_costs = sum(weight * price for weight, price in zip(weights, prices, strict=True)) / total
    error = sum(each.stands_for for each in checks if each.wrong) / total
    # A dear mistake is rare, and a few checks that miss it must not make it look free.
    likely = max(each_costs, (each_costs * worth + built_cost) / (worth + built_answers + 1))
    dearest = costs.dearest or 1
    low, high = (
        dearest * float(bound(each_costs / dearest * worth, worth, 0.025)) for bound in (lower_bound, upper_bound)
    )
    least, cost, most = (sum(prices) + rest * min(each, costs.dearest) for each in (low, likely, max(high, likely)))
    found = sum(bool(each.wrong) for each in checks)
    return Value(
        costs, *counts, found, max(alone * error, found), cost, (least, most), bool(rest) and likely > each_costs
    )


def _prices(connection: Connection, name: str, costs: Costs, checks: Sequence[Judged]) -> list[float]:
    renames = cache(partial(renames_of, connection, name))

    def price(check: Judged) -> float:
        assert check.said and check.truth.answer
        labels = msgspec.json.decode(check.truth.answer), check.said.verdict.answer
        return costs.of(*(renames(check.truth.question).get(str(label), label) for label in labels))

    return [price(check) if check.wrong else 0.0 for check in checks]


def _at_the_build(connection: Connection, name: str, costs: Costs, version: int) -> tuple[float, int]:
    """What a version's mistakes cost on the examples that it had not seen, and how many of those it answered alone."""
    body = fetch_seq(connection, version).read(VersionBody)
    if not (spec := spec_of(body)):
        return 0, 0
    if spec.report.answer == "tags":  # Its results by tag overlap.
        return costs.dearest * (spec.report.point.wrong + 1), spec.report.point.alone
    renames, rows = renames_of(connection, name, body.questions[0].name), spec.report.classes
    labels = [renames.get(str(row.label), row.label) for row in rows]
    cost = sum(row.wrong * cost_of_missing(costs, label, labels) for row, label in zip(rows, labels, strict=True))
    # Most of those examples also set its threshold, which flatters it. So it is charged one more mistake.
    return cost + costs.dearest, sum(row.alone for row in rows)


def _time(moment: Moment) -> str:
    try:
        found = datetime.fromisoformat(str(moment))
        return found.replace(tzinfo=found.tzinfo or UTC).astimezone(UTC).isoformat(timespec="microseconds")
    except (ValueError, OverflowError):
        raise InputError(f"Give a date or a time, such as 2027-01-31; got {shown(moment)}.") from None
