"""From the held-out rows' results to the thresholds and the figures of the report."""

from collections import Counter
from dataclasses import replace

import numpy as np
from msgspec import structs

from solvi_engine.core.routing import Routing, Thresholds
from solvi_engine.core.scopes import Scopes
from solvi_engine.core.wording import listed
from solvi_engine.promise.bounds import lower_bound, upper_bound
from solvi_engine.promise.threshold import ROUND_LEVELS, Promise
from solvi_engine.tasks.example_use import CALIBRATION, FIT, RARE, ROLES, SLOW_CALIBRATION
from solvi_engine.tasks.task import FitSummary, Model
from solvi_engine.training.calibration import HoldoutResults, Mask, calibrate_routing
from solvi_engine.training.own_results import own_results
from solvi_engine.training.promise_words import outside_the_limits
from solvi_engine.training.report import (
    Band,
    ClassResult,
    Confusion,
    Interval,
    LimitResult,
    OperatingPoint,
    Report,
    Slice,
)
from solvi_engine.training.slow_path import AGREEING
from solvi_engine.training.suspects import suspects_of


def make_report(model: Model, fit: FitSummary, results: HoldoutResults) -> Report:
    (task, scorer, use), settings, promise = model, model.task.settings, model.task.settings.promise
    promise = replace(promise, delta=promise.delta * fit.delta_share)
    # A tighter promise would hand over cases that the slow path was not asked about.
    own = promise.limits[0].level
    some = ROUND_LEVELS[:: 1 + len(results.scopes(promise).limits) // 20]  # each takes time for each limit
    levels = {level for level in some if not results.slow or results.slow_alone or level > own}
    curve = {level: point_of(promise.at(level), results) for level in sorted({*levels, own})}
    point, counts = curve[own], np.bincount(use.roles, minlength=len(ROLES)).tolist()
    looser = None
    if not point.promised and not fit.held_reviews:
        looser = next((each.level for each in curve.values() if each.level > own and each.promised), None)
    forced, measured = (results.roles == results.measuring) & results.forced, results.rows(results.measuring)
    alone, _, given = results.answered(point.routing)
    return Report(
        promise=settings.promise,
        fit=fit,
        split="recent" if fit.sample else "time" if settings.time else "group" if settings.group else "random",
        examples=dict(zip(ROLES, counts, strict=True)),
        repeats=len(use.units) // len(task.questions) - len(np.unique(use.units)),
        columns={profile.column.name: profile.column.kind for profile in scorer.profiles[: len(scorer.inputs)]},
        point=point,
        curve=tuple(map(_without_scopes, curve.values())),
        forced=int(forced.sum()),
        forced_wrong=int(results.wrong[forced].sum()),
        reliability=_reliability(results),
        classes=_classes(model, results, point.routing),
        confusions=_confusions(results),
        suspects=suspects_of(model) if settings.head else (),
        not_covered=_not_covered(model, fit, results, point.routing.scopes),
        odd_values=tuple(filter(None, (profile.not_covered() for profile in scorer.profiles))),
        spot_checks=settings.spot_checks,
        looser_level=looser,
        limits=_limits(results, point.routing),
        slices=_slices(results, point.routing),
        slow_calls=len(results.replies),
        slow_cost=sum((reply.cost for reply in results.replies), 0.0),
        slow_cost_estimated=any(reply.estimated for reply in results.replies),
        clauses=task.quote_counts(results.labels[measured], given[measured], alone[measured]),
        answer=settings.answer if settings.answer in ("tags", "number") else "classes",
        tolerance=task.questions[0].answer.tolerance.written if settings.answer == "number" else None,
        own=own_results(settings, fit, results, point.routing, lambda other: point_of(promise, other).share),
    )


def _slices(results: HoldoutResults, routing: Routing) -> tuple[Slice, ...]:
    if results.slow is None:
        return ()
    _, offered, answered = results.routes(routing)
    said, offered = results.slow.classes, offered & results.rows(SLOW_CALIBRATION)
    replied, agrees, right = said >= 0, results.slow.scores > AGREEING, said == results.labels
    parts = {"It agrees with System 1": agrees & replied, "It disagrees with System 1": ~agrees & replied}
    parts = ({"It gives an answer": replied} if results.slow_alone else parts) | {"It gives no usable answer": ~replied}
    counted = (offered, ~results.wrong, right, answered, answered & ~right)
    return tuple(
        Slice(name, *(int((offered & part & rows).sum()) for rows in counted))
        for name, part in parts.items()
        if (offered & part).any()
    )


def _without_scopes(point: OperatingPoint) -> OperatingPoint:
    model, slow = (Thresholds(each.overall) for each in (point.routing.model, point.routing.slow))
    return structs.replace(point, routing=Routing(model, slow))


def _limits(results: HoldoutResults, routing: Routing) -> tuple[LimitResult, ...]:
    """Rare answers and small segments need every held-out row, where all of them were routed in full."""
    if not (limits := routing.scopes.limits):
        return ()
    rows = results.rows(results.measuring) if results.slow else ~results.forced
    alone, _, given = results.answered(routing)
    tried = results.tried(results.model)._replace(classes=given).only(rows)
    kinds, covered, mistaken, among = results.bearing(tried, limits, routing.scopes).bearing
    answered, total = (np.bincount(kinds, weight, len(covered)) for weight in (alone[rows], None))
    counts = np.where([limit.is_of_answers for limit in limits], answered @ covered, total @ among).astype(int)
    found, worth = [], _worth(results, rows)
    for at, (count, mistakes) in enumerate(
        zip(counts.tolist(), (answered @ mistaken).astype(int).tolist(), strict=True)
    ):
        closed = all(each.needed([at]) == np.inf for each in (routing.model, routing.slow))
        found.append(LimitResult(limits[at], count, mistakes, _bounds(mistakes, count, worth), closed))
    return tuple(found)


def _worth(results: HoldoutResults, rows: Mask) -> float:
    """Of a row: repeats are not fresh evidence."""
    return len(np.unique(results.units[rows])) / max(int(rows.sum()), 1)


def _bounds(hits: int, count: int, worth: float) -> Interval:
    low, high = (bound(hits * worth, count * worth, 0.025) for bound in (lower_bound, upper_bound))
    return round(float(low), 4), round(float(high), 4)


def point_of(promise: Promise, results: HoldoutResults) -> OperatingPoint:
    routing, rows = calibrate_routing(results, promise), results.rows(results.measuring)
    alone, by_slow, given = results.answered(routing)
    masks = (rows, alone, by_slow, alone & (given != results.labels))
    total, answered, by_second, wrong = (int(mask[rows].sum()) for mask in masks)
    worth = _worth(results, rows)
    bounds = _bounds(answered, total, worth), _bounds(wrong, answered, worth)
    answers = [] if results.legend.of_tags else [each.answer for each in results.supply]  # costs name only classes
    made = rows & masks[-1] & (given >= 0)
    kinds = Counter(zip(results.labels[made].tolist(), given[made].tolist(), strict=True)) if answers else {}
    mistakes = tuple(Confusion(answers[label], answers[taken], count) for (label, taken), count in kinds.items())
    return OperatingPoint(promise.limits[0].level, routing, total, answered, by_second, wrong, *bounds, mistakes)


def _reliability(results: HoldoutResults) -> tuple[Band, ...]:
    confidence = results.first.scores if results.slow_alone else results.confidence
    rows = np.isfinite(confidence)
    confidence, right = confidence[rows], (results.first.classes == results.labels)[rows]
    bands = np.minimum((confidence * 10).astype(int), 9)
    return tuple(
        Band(int(rows.sum()), round(float(confidence[rows].mean()), 4), round(float(right[rows].mean()), 4))
        for rows in (bands == band for band in np.unique(bands))
    )


def _classes(model: Model, results: HoldoutResults, routing: Routing) -> tuple[ClassResult, ...]:
    (alone, _, given), count = results.answered(routing), results.legend.counts
    labels, guesses = results.labels[~results.forced], results.first.classes[~results.forced]
    right, answered = count(labels, guesses), count(results.labels[alone])
    missed = answered - count(results.labels[alone], given[alone])
    added = (count(guesses) - right) * results.legend.of_tags
    columns = (count(model.use.labels), count(labels), right, answered, missed, added)
    rows = map(ClassResult, results.legend.classes, *(each.tolist() for each in columns))
    return tuple(
        row for row in rows if row.examples or model.task.questions[0].answer.is_listed or results.legend.of_tags
    )


def _confusions(results: HoldoutResults) -> tuple[Confusion, ...]:
    options, given = results.legend.written, results.first.classes
    rows = results.scored & (given >= 0) & (given < len(options)) & (given != results.labels)
    pairs = Counter(zip(results.labels[rows].tolist(), given[rows].tolist(), strict=True))
    return tuple(Confusion(options[label], options[taken], count) for (label, taken), count in pairs.most_common(10))


def _not_covered(model: Model, fit: FitSummary, results: HoldoutResults, scopes: Scopes) -> tuple[str, ...]:
    legend, use, lines = results.legend, model.use, []
    options, what = legend.classes, "tags" if legend.of_tags else "answers"
    if (rare := model.task.rare(use)) and not results.slow_alone:
        names = listed((options[label] for label in sorted(rare)), 20)
        lines.append(
            f"Rare {what}, with fewer than {RARE} examples to learn from, are never given alone by the model: {names}."
        )
    checked = legend.counts(results.labels[np.isin(results.roles, (CALIBRATION, SLOW_CALIBRATION))])
    learned = legend.counts(use.labels[use.roles == FIT])
    if thin := [options[label] for label in np.flatnonzero((checked < RARE) & (learned >= RARE))]:
        lines.append(
            f"{what.capitalize()} with fewer than {RARE} calibration examples, too few to say how they fare: "
            f"{listed(thin, 20)}."
        )
    return (
        *lines,
        *fit.limits,
        *outside_the_limits(model.task.settings.promise, scopes, results.supply),
        "“Right” means “as labelled in the examples”: their mistakes and biases carry over.",
    )
