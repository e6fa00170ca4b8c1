"""From a trial to the figures of the report."""

from collections import Counter
from dataclasses import replace

import numpy as np

from solvi_engine.core.wording import listed
from solvi_engine.learn.model import CALIBRATION, DISPATCH, FIT, RARE, ROLES, Model
from solvi_engine.learn.report import (
    Band,
    ClassResult,
    Clauses,
    Confusion,
    Fit,
    Interval,
    OperatingPoint,
    Report,
    Slice,
    Suspect,
)
from solvi_engine.learn.settings import Settings
from solvi_engine.learn.trial import Thresholds, Trial
from solvi_engine.promise.bounds import lower_bound, upper_bound
from solvi_engine.promise.threshold import ROUND_LEVELS, advise


def make_report(model: Model, fit: Fit, trial: Trial, settings: Settings) -> Report:
    promise, usage, second = settings.promise, model.usage, trial.second
    # A tighter promise would hand over cases that System 2 was not asked about.
    levels = [level for level in ROUND_LEVELS if not second or second.alone or level > promise.level]
    thresholds = {level: trial.thresholds(replace(promise, level=level)) for level in sorted({*levels, promise.level})}
    curve = {level: _point(level, found, trial) for level, found in thresholds.items()}
    point, counts = curve[promise.level], np.bincount(usage.roles, minlength=len(ROLES)).tolist()
    advice = None
    if not point.promised:
        evidence = trial.second_evidence(None, promise) if second and second.alone else trial.first_evidence()
        advice = advise(promise, *evidence)
    more = advice and advice.more_examples and _examples_for(advice.more_examples, counts, bool(fit.sample))
    forced = (trial.roles == trial.measuring) & trial.forced
    return Report(
        promise=promise,
        fit=fit,
        split="recent" if fit.sample else "time" if settings.time else "group" if settings.group else "random",
        examples=dict(zip(ROLES, counts, strict=True)),
        repeats=len(usage.units) // len(model.questions) - len(np.unique(usage.units)),
        columns={profile.column.name: profile.column.kind for profile in model.profiles[: len(model.names)]},
        point=point,
        curve=tuple(curve.values()),
        forced=int(forced.sum()),
        forced_wrong=int(trial.wrong[forced].sum()),
        reliability=_reliability(trial),
        classes=_classes(model, trial, thresholds[promise.level]),
        confusions=_confusions(model, trial),
        suspects=_suspects(model) if settings.head else (),
        not_covered=_not_covered(model, fit, trial),
        spot_checks=settings.spot_checks,
        more_examples=more or None,
        looser_level=next((p.level for p in curve.values() if p.level > promise.level and p.promised), None)
        if advice
        else None,
        slices=_slices(trial, thresholds[promise.level]),
        slow_calls=len(second.replies) if second else 0,
        slow_cost=sum(reply.cost for reply in second.replies) if second else 0.0,
        clauses=_clauses(trial, thresholds[promise.level]) if model.question.answer.kind == "span" else None,
    )


def _clauses(trial: Trial, thresholds: Thresholds) -> Clauses:
    rows = trial.rows(trial.measuring)
    by_first, by_second, wrong = trial.answered(thresholds)
    given = np.where(by_second, trial.second.answers, trial.answers) if trial.second else trial.answers
    alone, stated, quoted = rows & (by_first | by_second), trial.labels % 3 > 0, given % 3 > 0  # three classes each
    parts = (rows & stated, alone & quoted & ~wrong, alone & quoted & wrong, alone & stated & ~quoted)
    return Clauses(*(int(part.sum()) for part in parts))


def _slices(trial: Trial, thresholds: Thresholds) -> tuple[Slice, ...]:
    second = trial.second
    if second is None:
        return ()
    handed, replied = trial.rows(DISPATCH) & trial.handed(thresholds[0]), second.answers >= 0
    agrees = second.answers == trial.answers
    parts = {"It agrees with System 1": agrees & replied, "It disagrees with System 1": ~agrees & replied}
    parts = ({"It gives an answer": replied} if second.alone else parts) | {"It gives no usable answer": ~replied}
    _, answered, wrong = trial.answered(thresholds)
    counted = (handed, ~trial.wrong, second.answers == trial.labels, answered, answered & wrong)
    return tuple(
        Slice(name, *(int((handed & part & rows).sum()) for rows in counted))
        for name, part in parts.items()
        if (handed & part).any()
    )


def _examples_for(calibration_rows: int, counts: list[int], redrawn: bool) -> int:
    """Only a part of any new examples would calibrate, and that part shrinks as a table grows."""
    share = 1.0 if redrawn else 0.75 * max(counts[CALIBRATION] or counts[DISPATCH], 1) / sum(counts)
    return int(float(f"{calibration_rows / share:.2g}"))


def _point(level: float, thresholds: Thresholds, trial: Trial) -> OperatingPoint:
    rows = trial.rows(trial.measuring)
    by_first, by_second, wrong = (int(each[rows].sum()) for each in trial.answered(thresholds))
    total, answered = int(rows.sum()), by_first + by_second
    worth = len(np.unique(trial.units[rows])) / max(total, 1)  # repeats are not fresh evidence

    def bounds(hits: int, count: int) -> Interval:
        low, high = (bound(hits * worth, count * worth, 0.025) for bound in (lower_bound, upper_bound))
        return round(float(low), 4), round(float(high), 4)

    return OperatingPoint(
        level, *thresholds, total, answered, by_second, wrong, bounds(answered, total), bounds(wrong, answered)
    )


def _reliability(trial: Trial) -> tuple[Band, ...]:
    confidence = trial.second.scores if trial.second and trial.second.alone else trial.confidence
    rows = np.isfinite(confidence)
    confidence, right = confidence[rows], (trial.likeliest == trial.labels)[rows]
    bands = np.minimum((confidence * 10).astype(int), 9)
    return tuple(
        Band(int(rows.sum()), round(float(confidence[rows].mean()), 4), round(float(right[rows].mean()), 4))
        for rows in (bands == band for band in np.unique(bands))
    )


def _classes(model: Model, trial: Trial, thresholds: Thresholds) -> tuple[ClassResult, ...]:
    options = model.classes
    by_first, by_second, wrong = trial.answered(thresholds)
    masks = (~trial.forced, ~trial.forced & (trial.likeliest == trial.labels), by_first | by_second, wrong)
    counts = [
        np.bincount(labels, minlength=len(options)).tolist()
        for labels in (model.usage.labels, *(trial.labels[m] for m in masks))
    ]
    results = map(ClassResult, options, *counts)
    return tuple(row for row in results if row.examples or model.question.answer.is_listed)


def _confusions(model: Model, trial: Trial) -> tuple[Confusion, ...]:
    options, rows = (
        model.classes,
        trial.scored & (trial.likeliest >= 0) & (trial.likeliest != trial.labels),
    )
    pairs = Counter(zip(trial.labels[rows].tolist(), trial.likeliest[rows].tolist(), strict=True))
    return tuple(Confusion(options[label], options[taken], count) for (label, taken), count in pairs.most_common(10))


def _suspects(model: Model) -> tuple[Suspect, ...]:
    """From the fit rows alone: mending calibration labels where the model disagrees would flatter the next promise."""
    usage, options = model.usage, model.classes
    numbers, labels, confidence = usage.numbers[usage.held_out], usage.labels[usage.held_out], usage.held_out_confidence
    doubted = np.flatnonzero((usage.held_out_answers != labels) & (confidence >= 0.8))
    return tuple(
        Suspect(int(numbers[i]), options[labels[i]], options[usage.held_out_answers[i]], round(float(confidence[i]), 3))
        for i in doubted[np.argsort(-confidence[doubted], kind="stable")][:25]
    )


def _not_covered(model: Model, fit: Fit, trial: Trial) -> tuple[str, ...]:
    options, lines = model.classes, []
    if model.rare and not (trial.second and trial.second.alone):
        names = listed((options[label] for label in sorted(model.rare)), 20)
        lines.append(
            f"Rare answers, with fewer than {RARE} examples to learn from, are never given alone by the model: {names}."
        )
    checked = np.bincount(trial.labels[np.isin(trial.roles, (CALIBRATION, DISPATCH))], minlength=len(options))
    learned = np.bincount(model.usage.labels[model.usage.roles == FIT], minlength=len(options))
    if thin := [options[label] for label in np.flatnonzero((checked < RARE) & (learned >= RARE))]:
        lines.append(
            f"Answers with fewer than {RARE} calibration examples, too few to say how they fare: {listed(thin, 20)}."
        )
    lines += [f"Goes to a person, in {line}" for profile in model.profiles if (line := profile.not_covered())]
    return (
        *lines,
        *fit.limits,
        "The promise is about all answers together, not each answer or each group of people on its own.",
        "“Right” means “as labelled in the examples”: their mistakes and biases carry over.",
    )
