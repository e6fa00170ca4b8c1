"""From a promise and the examples to its limits, and how scored rows bear on them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from solvi_engine.core.questions import Option
from solvi_engine.core.scopes import Scopes, Segmenting, Segments
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import BuildError
from solvi_engine.promise.joint import Bearing
from solvi_engine.promise.limits import Limit, Named, Segment
from solvi_engine.promise.threshold import Promise
from solvi_engine.tables.values import category_key
from solvi_engine.tasks.example_use import CALIBRATION, FIT, SLOW_CALIBRATION, UNUSED, ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.settings import Settings
from solvi_engine.tasks.task import Task

DEFAULT_MISSED, DEFAULT_UP_TO = 0.2, 5  # unless other answers' limits are asked for; for so many answers at most
LEAST_TO_COUNT = 5  # examples of an answer. Among fewer, a single miss is already over the default.
LEAST_TO_PROVE = 30  # calibration examples of an answer. A proof on fewer would hand most cases over.
MOST_VALUES, LEAST_IN_SEGMENT = 50, 10
WANTED_MISSES = 16  # that a limit should allow among the calibration rows, so that its proof wastes little
MOST_SHARE = {True: 0.5, False: 0.7}  # of the examples that calibrate: for the default, and for a limit that was given


class Supply(NamedTuple):
    """What the examples have of one answer."""

    answer: Option
    examples: int
    calibrating: float  # to be expected from the training rows, as the plan must not depend on the true number
    shares: dict[Segment, float]  # of those rows, by segment
    forced: int = 0  # further examples, which a check answers


class MarkedAnswer(NamedTuple):
    """One answer beside its truth."""

    answer: Named
    label: Named
    wrong: bool
    segments: Segments


def check_answers(promise: Promise, answers: Sequence[Option]) -> None:
    """Raise unless the promise names only these `answers`, and leaves one to be given alone."""
    for name in (*(limit.answer for limit in promise.limits[promise.has_overall :]), *promise.never_alone):
        if not answers:
            raise BuildError(
                "These answers are not from a list, so a promise cannot name one. Use max_error or max_risk."
            )
        if name not in answers:
            raise BuildError(f"The promise names {shown(name)}, which is not an answer. {suggestion(name, answers)}")
    if answers and len(_never(promise, answers)) == len(answers):
        raise BuildError("This promise leaves no answer that may be given alone.")


def _never(promise: Promise, answers: Sequence[Option]) -> tuple[Option, ...]:
    uncovered = [answer for answer in answers if not any(limit.covers(answer, ()) for limit in promise.limits)]
    return tuple(dict.fromkeys([*promise.never_alone, *uncovered]))


def segmentings_of(settings: Settings, examples: Examples) -> tuple[Segmenting, ...]:
    places, found = {column.name: at for at, column in enumerate(examples.columns)}, []
    for name in settings.segments:
        if settings.scores and name == settings.scores.version:
            found.append(
                Segmenting(examples.columns[places[name]], settings.model_versions, len(settings.segments) == 1)
            )
            continue
        if name not in places:
            raise BuildError(f"The examples have no column “{name}” for segments. {suggestion(name, places)}")
        plain, spellings = Segmenting(examples.columns[places[name]]), dict[str, str]()
        values = (plain.spelled(row.values[places[name]]) for row in examples.rows)
        counts = Counter(spellings.setdefault(category_key(value), value) for value in values if value is not None)
        common = {value: count for value, count in counts.most_common(MOST_VALUES) if count >= LEAST_IN_SEGMENT}
        if (plain.column.kind != "category" and len(counts) > MOST_VALUES) or not common:
            raise BuildError(
                f"“{name}” has {len(counts):,} different values, too many for segments. Each needs many examples of "
                "its own, so add a column that puts them into a few groups."
            )
        found.append(Segmenting(plain.column, tuple(common)))
    return tuple(found)


def supply_of(
    task: Task[Any],
    use: ExampleUse,
    examples: Examples,
    segmentings: tuple[Segmenting, ...],
    forced: Sequence[int] = (),
) -> list[Supply]:
    """The entries of `use` whose answer a check has `forced` are outside the promise, so they supply nothing."""
    calibrating = np.isin(use.roles, CALIBRATION if task.settings.head else SLOW_CALIBRATION)
    known = use.roles == FIT if (use.roles == FIT).any() else calibrating
    legend = task.legend(use)
    free, known_in_all = ~np.isin(np.arange(len(known)), forced), max(known.sum(), 1)
    known = known & free
    counts, among_known, taken = (
        legend.counts(use.labels[rows]) for rows in ((use.roles != UNUSED) & free, known, ~free)
    )
    expected = among_known * calibrating.sum() / known_in_all
    figures = zip(task.answers, counts.tolist(), expected.tolist(), taken.tolist(), strict=False)
    supply = [Supply(answer, count, calibrates, {}, outside) for answer, count, calibrates, outside in figures]
    labels, scopes = (
        dict(zip(use.numbers[known].tolist(), use.labels[known].tolist(), strict=True)),
        Scopes(segmentings=segmentings),
    )
    within: dict[Segment, list[int]] = {}
    for row in examples.rows if segmentings and supply else ():
        for segment in scopes.segments(examples.case(row)) if row.number in labels else ():
            within.setdefault(segment, []).append(labels[row.number])
    for segment, own in within.items():
        for each, share in zip(supply, (legend.counts(np.array(own)) / among_known.clip(1)).tolist(), strict=True):
            each.shares[segment] = share
    return supply


def scopes_of(
    promise: Promise, supply: Sequence[Supply], segmentings: tuple[Segmenting, ...], tags: bool = False
) -> Scopes:
    check_answers(promise, answers := [each.answer for each in supply])
    segments = [(each.column.name, value) for each in segmentings for value in each.values]
    limits = list(promise.limits[promise.has_overall :])
    if segments:
        limits = [structs.replace(limit, column=c, value=v) for limit in promise.limits for c, v in segments]
    where: Sequence[tuple[str | None, str]] = segments or [(None, "")]
    for each in supply if has_default(promise, len(supply)) else ():
        for column, value in where if each.examples >= LEAST_TO_COUNT else ():
            proved = each.calibrating * (each.shares.get((column, value), 0) if column else 1) >= LEAST_TO_PROVE
            limits.append(Limit("max_missed", DEFAULT_MISSED, each.answer, column, value, True, proved))
    if tags:
        return Scopes(tuple(limits), promise.never_alone, segmentings, True, not promise.has_overall)
    return Scopes(tuple(limits), _never(promise, answers), segmentings)


def has_default(promise: Promise, answers: int) -> bool:
    return promise.missed is None and not promise.wrong and 0 < answers <= DEFAULT_UP_TO


def share_to_calibrate(promise: Promise, counts: dict[Option, int]) -> float:
    """The share of the examples that limits on missed answers would like. It is large where those are rare."""
    default = has_default(promise, len(counts))
    levels = dict.fromkeys(counts, DEFAULT_MISSED) if default else dict(promise.missed or ())
    least = LEAST_TO_PROVE / MOST_SHARE[True] if default else 1
    wanted = [WANTED_MISSES / level / counts[answer] for answer, level in levels.items() if counts[answer] >= least]
    return min(max(wanted, default=0.0), MOST_SHARE[default])


def bearing_of(limits: Sequence[Limit], outcomes: Iterable[MarkedAnswer]) -> Bearing:
    named, distinct = {limit.answer for limit in limits}, dict[tuple[Named, Named, bool, Segments], int]()
    tags = frozenset(map(str, named))

    def seen(answer: Named) -> Named:
        return answer & tags if isinstance(answer, frozenset) else answer if answer in named else None

    kinds = [distinct.setdefault((seen(a), seen(b), wrong, own), len(distinct)) for a, b, wrong, own in outcomes]
    table = [
        (covered := limit.covers(a, segments), covered and limit.is_mistake(wrong, b), limit.is_among(b, segments))
        for a, b, wrong, segments in distinct
        for limit in limits
    ]
    return Bearing(np.array(kinds, np.int64), *np.array(table, bool).reshape(-1, len(limits), 3).transpose(2, 0, 1))
