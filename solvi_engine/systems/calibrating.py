"""From a fitted model to the spec of a version: its thresholds, its monitor and its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import ConditionsLike, read_conditions
from solvi_engine.core.questions import Question
from solvi_engine.core.routing import Routing, Thresholds
from solvi_engine.core.scopes import Scopes
from solvi_engine.errors import BuildError
from solvi_engine.knowledge.facts import Facts
from solvi_engine.monitor.state import Monitor
from solvi_engine.progress import Progress, no_progress
from solvi_engine.promise.limits import NEVER
from solvi_engine.slow.path import SlowPath, charged
from solvi_engine.systems.runner import Runner
from solvi_engine.systems.spec import Parts, SlowPathSpec, Spec
from solvi_engine.systems.system import Storage
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.example_use import FIT, UNUSED
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.task import LEAST_EXAMPLES, FitSummary, Model
from solvi_engine.training.advice import SMALLER, advise
from solvi_engine.training.calibration import HoldoutResults, Predictions
from solvi_engine.training.fitting import CalibrationSample, fit_model
from solvi_engine.training.holdout import Holdout
from solvi_engine.training.measuring import make_report
from solvi_engine.training.report import Report

MOST_LOOKED_AT = 4_500  # examples, for how their columns wander


@dataclass(frozen=True)
class Definition:
    """What a built system has beside its model, and where it is kept."""

    name: str
    catalog: Catalog | None
    conditions: ConditionsLike
    lookups: tuple[Lookup, ...]
    slow: SlowPath | None
    storage: Storage | None
    knowledge: Facts | None

    def plan(self, questions: Sequence[Question], columns: Sequence[Column]) -> Runner:
        table = read_conditions(self.conditions, questions, None)
        return Runner(self.catalog or Catalog(), questions, table, self.lookups, self.knowledge, columns)


def calibrated(
    definition: Definition,
    model: Model,
    fit: FitSummary,
    examples: Examples,
    progress: Progress,
    parts: Parts | None = None,
    before: Spec | None = None,
    keep: Callable[[HoldoutResults], None] = lambda results: None,
) -> Spec:
    """The conditions take part, because they change which cases reach the model.

    A learned version has too few unseen rows to calibrate on. It takes its slow path's threshold from the version
    `before` it, and after a small step its monitor too. `keep` is given the results of the held-out rows.
    """
    task, slow = model.task, definition.slow
    promise = replace(task.settings.promise, delta=task.settings.promise.delta * fit.delta_share)
    proving = model._replace(task=task.with_settings(promise=promise))
    holdout = Holdout(definition.plan(task.questions, examples.columns), proving, examples)
    results = holdout.run(None if fit.held_reviews else charged(slow, definition.storage), progress, bool(fit.sample))
    keep(results)
    progress("Setting the promise", 0.95)
    names = tuple(sorted({reply.model for reply in results.replies if reply.answer is not None}))
    of_slow = SlowPathSpec(slow.identity, slow.settings(), names, results.slow_alone, results.probes) if slow else None
    monitor = None
    if fit.held_reviews and before:
        if of_slow and not (before.slow and before.slow.identity == of_slow.identity):
            raise BuildError(
                "A version that was learned in the background cannot calibrate a slow path. Relearn first."
            )
        of_slow = before.slow if task.settings.slow else None
        results = replace(
            results,
            held_reviews=fit.held_reviews + fit.earlier_reviews,
            slow_carried=_carried(before.routing, results.scopes(task.settings.promise)) if of_slow else Thresholds(),
        )
        monitor = before.monitor if parts and before.parts and parts.head == before.parts.head else None
    report = make_report(model, fit, results)
    if not report.promised and not fit.held_reviews:
        # Relearning draws only the calibration rows afresh, so the model would stay much as it is.
        size = sum(report.examples.values()) - report.examples["fit"] * bool(fit.sample) - report.examples["unused"]
        smaller = (
            partial(_smaller, definition, model, examples)
            if task.settings.head and not (fit.sample or fit.own_model)
            else type(None)
        )
        advice = advise(results, task.settings.promise, size // len(task.questions), smaller)
        report = structs.replace(report, **advice._asdict())
    return Spec(
        tuple(examples.columns),
        task.settings,
        model.scorer.profiles,
        monitor or _monitor(definition, model, examples, results, report),
        report,
        of_slow,
        parts,
        () if task.questions[0].answer.is_listed else task.classes,
    )


def _carried(old: Routing, scopes: Scopes) -> Thresholds:
    """The slow path's thresholds for a version with these `scopes`. It has not been shown to keep a further limit."""
    known = {
        structs.replace(each, proved=True): at for each, at in zip(old.scopes.limits, old.slow.by_limit, strict=False)
    }
    by_limit = tuple(known.get(structs.replace(limit, proved=True), NEVER) for limit in scopes.limits)
    return structs.replace(old.slow, by_limit=by_limit)


def _smaller(definition: Definition, model: Model, examples: Examples) -> Predictions | None:
    """How a model that is fitted on a part of the training rows does on the same held-out rows."""
    task, use = model.task, model.use
    roles = dict(zip(use.numbers.tolist(), use.roles.tolist(), strict=True))
    own = np.array([roles.get(row.number, UNUSED) for row in examples.rows])
    if len(fit := np.flatnonzero(own == FIT)) < SMALLER * LEAST_EXAMPLES:
        return None
    dropped = np.random.default_rng(task.settings.seed).permutation(fit)[len(fit) // SMALLER :]
    held = np.flatnonzero((own != FIT) & (own != UNUSED))
    sample = CalibrationSample("", held.tolist(), [*dropped.tolist(), *np.flatnonzero(own == UNUSED).tolist()])
    try:
        steps = replace(definition, conditions=()).plan(task.questions, examples.columns)
        smaller = fit_model(task, examples, steps, no_progress, sample)[0]
    except BuildError:
        return None
    results = Holdout(definition.plan(task.questions, examples.columns), smaller, examples).run(None, no_progress)
    return results.tried(results.model)


def _monitor(
    definition: Definition, model: Model, examples: Examples, results: HoldoutResults, report: Report
) -> Monitor:
    """A table in time order wanders. What its latest stretches did is covered by the model, and raises no alarm."""
    monitor = Monitor.fit(model, results, report.point.routing.model.overall)
    if any(profile.column.kind == "text" for profile in model.scorer.profiles):  # those are dear to score
        return monitor
    used = set(model.use.numbers[model.use.roles != UNUSED].tolist())
    cases = [examples.case(row) for row in examples.rows[-MOST_LOOKED_AT:] if row.number in used]
    traces = definition.plan(model.task.questions, examples.columns).run_all(cases)
    return monitor.used_to(monitor.bins(model.scorer.score(traces)))
