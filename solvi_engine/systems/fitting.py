"""Fits and calibrates a new version of a built system. It is not stored yet."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from solvi_engine.progress import Progress
from solvi_engine.promise.threshold import Promise
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.calibrating import Definition, calibrated
from solvi_engine.systems.corrections import corrected
from solvi_engine.systems.spec import Parts, Spec
from solvi_engine.tasks.example_use import CALIBRATION, SLOW_CALIBRATION, UNUSED
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.task import Model, Task
from solvi_engine.training.calibration import HoldoutResults
from solvi_engine.training.fitting import CalibrationSample, fit_model


def fit_system(
    definition: Definition,
    task: Task[Any],
    examples: Examples,
    progress: Progress,
    sample: CalibrationSample | None = None,
    parts: Parts | None = None,
    before: Spec | None = None,
    choose: Callable[[Model], Promise] | None = None,
) -> BuiltSystem:
    """`choose` gives the promise once the model is fitted, before any calibration row is looked at."""
    definition.plan(task.questions, examples.columns)  # refuses a misspelt name before the long part
    steps = replace(definition, conditions=()).plan(task.questions, examples.columns)
    model, fit = fit_model(task, examples, steps, progress, sample)
    if old := before and before.report.fit:
        fit = structs.replace(fit, held_reviews=old.held_reviews, earlier_reviews=old.earlier_reviews)
    model = model._replace(task=model.task.with_settings(promise=choose(model))) if choose else model
    results: list[HoldoutResults] = []
    spec = calibrated(definition, model, fit, examples, progress, parts, before, results.append)
    system = BuiltSystem(definition, model, spec, examples)
    system.grouped.start_from(system, results[0])
    return system


def refit(system: BuiltSystem, definition: Definition, progress: Progress, **settings: Any) -> BuiltSystem:
    """From the system's own examples, with these `settings` changed. A relearned version keeps its drawn sample."""
    system.require_current()
    examples, (task, _, use), sample = system.examples(), system.model, None
    stored = system.spec.parts and Parts((), (), system.spec.parts.examples)
    if system.storage:
        as_stored, examples = examples, corrected(system.storage.ledger, system.name, task.questions, examples)
        stored = stored if examples.rows == as_stored.rows else None
    if record := system.report.fit.sample:
        drawn = set(use.numbers[np.isin(use.roles, (CALIBRATION, SLOW_CALIBRATION))].tolist())
        sample = CalibrationSample(record, [at for at, row in enumerate(examples.rows) if row.number in drawn])
        if system.report.fit.held_reviews:
            known = set(use.numbers[use.roles != UNUSED].tolist())
            sample = sample._replace(unused=[at for at, row in enumerate(examples.rows) if row.number not in known])
    head = task.settings.head
    if task.settings.slow != bool(definition.slow) and not isinstance(head, str):
        head = not definition.slow or task.earns_a_head(examples)
    task = task.with_settings(slow=bool(definition.slow), head=head, **settings)
    return fit_system(definition, task, examples, progress, sample, stored, system.spec)
