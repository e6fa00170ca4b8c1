"""Runs the whole system on the rows that the head never saw, sets the threshold, and measures the result."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solvi_engine.core.plan import Plan
from solvi_engine.core.wording import listed
from solvi_engine.learn.examples import Examples
from solvi_engine.learn.model import CALIBRATION, FIT, RARE, TEST, UNUSED, Model
from solvi_engine.learn.report import Band, ClassResult, Confusion, Fit, Interval, Point, Report, Suspect
from solvi_engine.learn.settings import Settings
from solvi_engine.ledger.verify import Progress
from solvi_engine.promise.bounds import lower_bound, upper_bound
from solvi_engine.promise.threshold import ROUND_LEVELS, Promise, advise, calibrate

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Trial:
    """How the system did on the calibration and test rows, one entry a row."""

    roles: Ints
    units: Ints
    labels: Ints
    answers: Ints  # forced, or the likeliest; -1 for none
    forced: Mask
    trust: Floats  # -inf where the row could never be answered alone
    confidence: Floats  # NaN where the row did not reach the head, as is the next
    signal: Floats
    bins: list[tuple[int, ...]]  # of the rows that reached the head

    @property
    def wrong(self) -> Mask:
        return np.asarray(self.answers != self.labels)

    @property
    def scored(self) -> Mask:
        return ~np.isnan(self.confidence)

    @property
    def measuring(self) -> int:
        return TEST if (self.roles == TEST).any() else CALIBRATION

    def rows(self, role: int) -> Mask:
        """The rows of this role that the promise is about: all but the forced ones."""
        return np.asarray((self.roles == role) & ~self.forced)


def run_trial(plan: Plan, model: Model, examples: Examples, progress: Progress) -> Trial:
    usage, name = model.usage, model.question.name
    by_number = {example.number: example for example in examples.rows}
    places = np.flatnonzero(np.isin(usage.roles, (CALIBRATION, TEST)) & np.isin(usage.numbers, list(by_number)))
    index = {option: place for place, option in enumerate(model.question.answer.options)}
    answers, forced = np.full(len(places), -1), np.zeros(len(places), bool)
    trust = np.full(len(places), -np.inf)
    confidence, signal = np.full((2, len(places)), np.nan)
    traces = [plan.run(examples.case(by_number[number])) for number in usage.numbers[places].tolist()]
    scored = model.score(
        traces, lambda _, done: progress("Trying it on examples that it has not seen", 0.75 + 0.2 * done)
    )
    signal[scored.places] = scored.signal
    for row, trace in enumerate(traces):
        verdict = trace.answers[name]
        if verdict.answer is not None:
            answers[row], forced[row] = index[verdict.answer], True
        elif verdict.candidates:
            answers[row], confidence[row] = index[verdict.candidates[0][0]], verdict.candidates[0][1]
            trust[row] = -np.inf if verdict.cause else verdict.trust
    roles, units, labels = usage.roles[places], usage.units[places], usage.labels[places]
    return Trial(roles, units, labels, answers, forced, trust, confidence, signal, scored.bins)


def make_report(model: Model, fit: Fit, trial: Trial, settings: Settings) -> Report:
    promise, usage = settings.promise, model.usage
    rows = trial.rows(CALIBRATION)
    held_out_wrong = usage.held_out_answers != usage.labels[usage.held_out]
    evidence: Any = (trial.trust[rows], trial.wrong[rows], trial.units[rows], usage.held_out_trust, held_out_wrong)

    def point_for(other: Promise) -> Point:
        return _point(other.level, calibrate(other, *evidence), trial)

    point = point_for(promise)
    levels = sorted({*ROUND_LEVELS, promise.level})
    curve = tuple(point if level == promise.level else point_for(replace(promise, level=level)) for level in levels)
    advice = None if point.threshold is not None else advise(promise, *evidence)
    counts = np.bincount(usage.roles, minlength=UNUSED + 1).tolist()
    more = advice and advice.more_examples and _examples_for(advice.more_examples, counts, bool(fit.sample))
    forced = (trial.roles == trial.measuring) & trial.forced
    classes = _classes(model, trial, point.threshold)
    return Report(
        promise=promise,
        fit=fit,
        split="recent" if fit.sample else "time" if settings.time else "group" if settings.group else "random",
        examples=dict(zip(("fit", "calibration", "test", "unused"), counts, strict=True)),
        repeats=len(usage.units) - len(np.unique(usage.units)),
        columns={profile.column.name: profile.column.kind for profile in model.profiles},
        point=point,
        curve=curve,
        forced=int(forced.sum()),
        forced_wrong=int(trial.wrong[forced].sum()),
        reliability=_reliability(trial),
        classes=classes,
        confusions=_confusions(model, trial),
        suspects=_suspects(model),
        not_covered=_not_covered(model, fit, trial),
        spot_checks=settings.spot_checks,
        more_examples=more or None,
        looser_level=advice.looser_level if advice else None,
    )


def _examples_for(calibration_rows: int, counts: list[int], redrawn: bool) -> int:
    """Only a part of any new examples would calibrate, and that part shrinks as a table grows."""
    share = 1.0 if redrawn else 0.75 * max(counts[CALIBRATION], 1) / sum(counts)
    return int(float(f"{calibration_rows / share:.2g}"))


def _point(level: float, threshold: float | None, trial: Trial) -> Point:
    rows = trial.rows(trial.measuring)
    alone = rows & (trial.trust >= (np.inf if threshold is None else threshold))
    total, answered, wrong = int(rows.sum()), int(alone.sum()), int(trial.wrong[alone].sum())
    worth = len(np.unique(trial.units[rows])) / max(total, 1)  # repeats are not fresh evidence

    def bounds(hits: int, count: int) -> Interval:
        low, high = (bound(hits * worth, count * worth, 0.025) for bound in (lower_bound, upper_bound))
        return round(float(low), 4), round(float(high), 4)

    return Point(level, threshold, total, answered, wrong, bounds(answered, total), bounds(wrong, answered))


def _reliability(trial: Trial) -> tuple[Band, ...]:
    confidence, right = trial.confidence[trial.scored], ~trial.wrong[trial.scored]
    bands = np.minimum((confidence * 10).astype(int), 9)
    return tuple(
        Band(int(rows.sum()), round(float(confidence[rows].mean()), 4), round(float(right[rows].mean()), 4))
        for rows in (bands == band for band in np.unique(bands))
    )


def _classes(model: Model, trial: Trial, threshold: float | None) -> tuple[ClassResult, ...]:
    options = model.question.answer.options
    alone = trial.trust >= (np.inf if threshold is None else threshold)
    masks = (~trial.forced, ~trial.forced & ~trial.wrong, alone, alone & trial.wrong)
    counts = [
        np.bincount(labels, minlength=len(options)).tolist()
        for labels in (model.usage.labels, *(trial.labels[m] for m in masks))
    ]
    return tuple(map(ClassResult, options, *counts))


def _confusions(model: Model, trial: Trial) -> tuple[Confusion, ...]:
    options, rows = model.question.answer.options, trial.scored & trial.wrong
    pairs = Counter(zip(trial.labels[rows].tolist(), trial.answers[rows].tolist(), strict=True))
    return tuple(Confusion(options[label], options[taken], count) for (label, taken), count in pairs.most_common(10))


def _suspects(model: Model) -> tuple[Suspect, ...]:
    """From the fit rows alone: mending calibration labels where the model disagrees would flatter the next promise."""
    usage, options = model.usage, model.question.answer.options
    numbers, labels, confidence = usage.numbers[usage.held_out], usage.labels[usage.held_out], usage.held_out_confidence
    doubted = np.flatnonzero((usage.held_out_answers != labels) & (confidence >= 0.8))
    return tuple(
        Suspect(int(numbers[i]), options[labels[i]], options[usage.held_out_answers[i]], round(float(confidence[i]), 3))
        for i in doubted[np.argsort(-confidence[doubted], kind="stable")][:25]
    )


def _not_covered(model: Model, fit: Fit, trial: Trial) -> tuple[str, ...]:
    options, lines = model.question.answer.options, []
    if model.rare:
        names = listed((options[label] for label in sorted(model.rare)), 20)
        lines.append(f"Rare answers, with fewer than {RARE} examples to learn from, are never given alone: {names}.")
    checked = np.bincount(trial.labels[trial.roles == CALIBRATION], minlength=len(options))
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
