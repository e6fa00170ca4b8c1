"""Fits candidates from the reviews, and tries them against the live version on reviewed cases that none has seen.

No label is asked for. A blind draw keeps a part of the latest hand-overs and spot checks out of the fit, and since the
chance of each is known, they stand for the whole stream.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec import structs

from solvi_engine.core.routing import eligibility
from solvi_engine.errors import BuildError
from solvi_engine.ledger.records import seq_of
from solvi_engine.monitor.evidence import EvidenceReader, Judged
from solvi_engine.monitor.helm import Helm
from solvi_engine.monitor.records import Result
from solvi_engine.monitor.state import State, is_drawn
from solvi_engine.progress import Progress, no_progress
from solvi_engine.promise.steering import shows_promise
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.calibrating import calibrated
from solvi_engine.systems.reviewed import Material, material_of
from solvi_engine.systems.spec import Parts
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.example_use import CALIBRATION, FIT, UNUSED
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.small_step import SmallStep, can_step, fit_step, reads_text, stepped
from solvi_engine.tasks.task import FitSummary, HeldReview, Model
from solvi_engine.training.calibration import as_labelled, estimated_threshold
from solvi_engine.training.fitting import CalibrationSample, fit_model

HELD_OUT = 0.25  # of the latest cases
LEAST_HELD, MOST_HELD = 15, 60  # cases
MOST_EARLIER = 500  # labels
LEAST_FRESH, MOST_FRESH = 60, 4_000  # reviews for a model that forgets all else
REFIT_AFTER = {False: 0.1, True: 0.25}  # new labels, as a share of the training set: for a table, and for a text
MOST_TAKEN_BACK = 5  # labels that a model has learned and that no longer stand, before it is fitted in full again
STEPPED = "A small step on the model adds the latest reviews."


class _Held(NamedTuple):
    """A reviewed case that no candidate learns from."""

    seq: int
    place: int  # of its batch
    answers: list[Judged]
    chance: float  # that a case like it is labelled and held out


class _Candidate(NamedTuple):
    model: Model
    fit: FitSummary
    step: SmallStep | None
    refitted: bool


def is_held_out(seed: int, seq: int, chance: float = HELD_OUT) -> bool:
    return is_drawn(seed + 2**32, seq, chance)


def best_candidate(
    storage: Storage, live: BuiltSystem, state: State, lesson: str, news: int, progress: Progress
) -> tuple[Result, BuiltSystem | None]:
    """`lesson` is the record that began this, and `news` the number of labels since the last one."""
    progress("Collecting the reviews", 0.0)
    material = material_of(storage, live, live.definition_with(live.slow), state.course)
    held = _held_out(storage, live, state, material)
    if len(held) < LEAST_HELD:
        return "unproven", None
    known = _results(storage, material, live.model, held)
    tried = [
        (_gain(known, held_reviews := _results(storage, material, candidate.model, held)), held_reviews, candidate)
        for candidate in _candidates(live, state, material, held, lesson, news, progress)
    ]
    if not tried:
        return "unproven", None
    (gain, noise), held_reviews, best = max(tried, key=lambda each: each[0][0])
    # A version that keeps its calibrated promise gives way only to one that is clearly better, and answers more.
    calm, promise = live.report.promised and live.spec.monitor.is_calm(state), live.spec.settings.promise
    # Between learned ones, the later knows more, so it need only not be worse.
    if gain <= noise * (
        2 if calm else -1 if live.report.fit.held_reviews and state.course.is_unsettled(state.seen) else 0
    ):
        return "no better", None
    earlier = _earlier(storage, live, state)
    threshold = estimated_threshold(promise, [*held_reviews, *earlier])
    if threshold is None:  # the live version's bad run must not keep a better one out
        earlier, threshold = (), estimated_threshold(promise, held_reviews)
    if threshold is None:
        return "unproven", None
    clearly = gain > 1.5 * noise
    if not live.report.promised or (state.course.stop and not clearly):  # nothing else speaks for it then
        level = promise.level / (1 if live.report.promised else 2)
        if not shows_promise(as_labelled(held_reviews), threshold, level):
            return "unproven", None
    if calm and _share(held_reviews, threshold) <= _share(known, live.mode().threshold):
        return "no better", None
    fit = structs.replace(best.fit, held_reviews=tuple(held_reviews), earlier_reviews=earlier, clearly_better=clearly)
    return "better", _system(live, material, best._replace(fit=fit))


def _earlier(storage: Storage, live: BuiltSystem, state: State) -> tuple[HeldReview, ...]:
    """What the controller will know beside the held-out reviews. It brings the report near to the real use."""
    course, version = state.course, live.save()
    if not live.report.promised or ((state.changed or course.stop) and not course.wavering):
        return ()
    helm = Helm(storage.ledger, live.name, version, seq_of(version), live.spec.watched)
    latest = (each[-MOST_EARLIER:].tolist() for each in storage.ledger.query(helm.bequest, course))
    return tuple(HeldReview(0, round(t, 3), wrong, 0, round(w, 2)) for t, wrong, w in zip(*latest, strict=True))


def _held_out(storage: Storage, live: BuiltSystem, state: State, material: Material) -> list[_Held]:
    course, use, evidence = state.course, live.model.use, EvidenceReader.of(storage.ledger, live.name)
    with storage.ledger.database.read() as connection, evidence.lock:
        evidence.refresh(connection)
        labelled = evidence.labelled(connection, max(course.since, course.alarm, course.onset))
    learned, held = set(use.numbers[use.roles == FIT].tolist()), list[_Held]()
    for _, group in groupby(reversed(labelled), lambda each: each.truth.time):
        batch = list(group)
        for seq, same in groupby(batch, lambda each: each.truth.seq):
            answers = list(same)
            drawn = [each.said.verdict.spot_check for each in answers if each.said and not each.truth.outcome]
            chance = min(filter(None, drawn), default=min(each.truth.chance for each in answers))
            if seq not in material.places or material.examples.rows[material.places[seq]].number in learned:
                continue
            if is_held_out(live.spec.settings.seed, seq, HELD_OUT / chance):
                held.append(_Held(seq, batch[-1].truth.seq, answers, min(chance, HELD_OUT)))
        if len(held) >= MOST_HELD:
            break
    return held[:: max(len(held) // MOST_HELD, 1)][::-1]


def _candidates(
    live: BuiltSystem,
    state: State,
    material: Material,
    held: list[_Held],
    lesson: str,
    news: int,
    progress: Progress,
) -> Iterator[_Candidate]:
    """A small step on the live model, and where it is due, a model that is fitted afresh."""
    definition, task, examples, places, _ = material
    examples = replace(examples, notes=["Fitted on the earlier examples and the reviews together."])
    plan, base = (
        replace(definition, conditions=()).plan(task.questions, examples.columns),
        live.step.base if live.step else live.model,
    )
    first, least = len(examples.rows) - len(places), min(each.chance for each in held)
    roles = np.full(len(examples.rows), FIT)
    for each in held:  # the report is measured on an even sample of them
        even = is_drawn(task.settings.seed + 2**33, each.seq, max(least, HELD_OUT / 8) / each.chance)
        roles[places[each.seq]] = CALIBRATION if even else UNUSED
    reviewed = Examples(examples.columns, examples.rows[first:])

    def with_step(model: Model, fit: FitSummary, refitted: bool) -> _Candidate | None:
        if can_step(model, task.classes) and (step := fit_step(model, task, plan, reviewed, roles[first:])):
            notes = (*(old for old in fit.notes if old != STEPPED), STEPPED)
            return _Candidate(stepped(step, task), structs.replace(fit, notes=notes, sample=lesson), step, refitted)
        return _Candidate(model, fit, None, True) if refitted else None

    if small := with_step(base, live.report.fit, False):
        yield small
    course, trained = state.course, np.unique(base.use.numbers[base.use.shaping])
    numbers = np.array([row.number for row in examples.rows])

    def has_grown(size: int) -> bool:
        every = max(REFIT_AFTER[reads_text(base)] * size, 1)
        return len(places) // every > (len(places) - news / len(task.questions)) // every

    due = has_grown(max(first, len(trained))) or (~np.isin(trained, numbers)).sum() >= MOST_TAKEN_BACK
    other_labels = task.answers != live.model.task.answers and not can_step(base, task.classes)
    due = due or other_labels or bool(course.stop and not small and len(numbers) <= MOST_FRESH)
    # After a change of policy the old examples mislead, so a model of the recent reviews alone competes too.
    broke = bool(course.stop) and not course.wavering
    start = course.onset if broke else 0
    recent = [place for seq, place in places.items() if seq >= start][-MOST_FRESH:]
    is_fresh = not np.isin(numbers[:first], trained).any()
    if is_fresh and not broke:
        recent = [place for place in recent if numbers[place] >= trained.min()]
    competes = (is_fresh or len(recent) >= len(trained) / 2) and (due or has_grown(len(trained)))
    wanted = len(recent) >= LEAST_FRESH and (broke or competes)
    for oldest in [0] * bool(due) + recent[:1] * bool(wanted):
        some, own = replace(examples, rows=examples.rows[oldest:]), roles[oldest:]
        if oldest:
            some = replace(
                some, notes=["Fitted on recent reviews alone, since the older examples fit today less well."]
            )
        tried, unused = (np.flatnonzero(own == role).tolist() for role in (CALIBRATION, UNUSED))
        sample = CalibrationSample(lesson, tried, unused)
        try:
            fitted = fit_model(task, some, plan, progress, sample)
        except BuildError:
            if not oldest:  # as against the recent reviews alone, which may well all have one label
                raise
        else:
            if candidate := with_step(*fitted, True):
                yield candidate


def _results(storage: Storage, material: Material, model: Model, held: list[_Held]) -> list[HeldReview]:
    examples, definition = material.examples, material.definition
    cases = [examples.case(examples.rows[material.places[each.seq]]) for each in held]
    traces = definition.plan(material.task.questions, examples.columns).run_all(cases)
    model.scorer.score(traces)
    held_reviews, evidence = [], EvidenceReader.of(storage.ledger, definition.name)
    with storage.ledger.database.read() as connection, evidence.lock:
        is_wrong = evidence.judge(connection)
        for each, trace in zip(held, traces, strict=True):
            for truth, *_ in each.answers:
                verdict = trace.answers[truth.question]
                wrong = not verdict.candidates or is_wrong(truth, verdict.candidates[0][0])
                trust = round(max(eligibility(verdict)[0], -1), 4)
                held_reviews.append(HeldReview(each.place, trust, wrong, round(1 / each.chance)))
    return held_reviews


def _gain(old: Sequence[HeldReview], new: Sequence[HeldReview]) -> tuple[float, float]:
    """By how much the `new` results score better than the `old` ones, and the standard error of that.

    It is the Brier score of the answer's trust: a model gains by being right, and by knowing when it is.
    """
    before, after = (np.array([t * (2 * (not wrong) - t) * (t > 0) for _, t, wrong, *_ in each]) for each in (old, new))
    weights = np.array([review.stands_for for review in new]) / sum(review.stands_for for review in new)
    gain = float(weights @ (after - before))
    return gain, float(np.linalg.norm(weights * (after - before - gain)))


def _share(held_reviews: Sequence[HeldReview], threshold: float | None) -> float:
    return sum(review.stands_for for review in held_reviews if threshold is not None and review.trust >= threshold)


def _system(live: BuiltSystem, material: Material, best: _Candidate) -> BuiltSystem:
    old = live.spec.parts
    assert old
    shared = old.examples if material.stored else ()
    parts = Parts((), (), shared) if best.refitted else Parts(old.head, old.usage, shared, old.reader)
    definition, examples = material.definition, material.examples
    spec = calibrated(definition, best.model, best.fit, examples, no_progress, parts, live.spec)
    system = BuiltSystem(definition, best.model, spec, examples, best.step)
    system.unstored_from = (material.stored or 0) + 1
    system.doubt_slow_function(live)
    return system
