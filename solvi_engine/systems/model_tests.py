"""Lets a new version of someone else's model prove itself.

All of its cases go to a person, so its first ones are a complete sample, and they calibrate it as examples would.
"""

import numpy as np

from solvi_engine.ledger.versions import Version
from solvi_engine.monitor.records import ModelTest, Result
from solvi_engine.monitor.state import State
from solvi_engine.progress import Progress
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.fitting import fit_system
from solvi_engine.systems.model_versions import LOOKS, NewModel, new_models
from solvi_engine.systems.reviewed import material_of
from solvi_engine.systems.spec import Spec, spec_of
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.example_use import CALIBRATION, SLOW_CALIBRATION, TEST
from solvi_engine.tasks.task import CalibrationSample
from solvi_engine.training.own_results import VersionResult

ENOUGH = 0.75  # of the live version's share. A small sample that allows less is left to grow, up to the third look.


def due_test(storage: Storage, live: Version, spec: Spec, candidate: Version | None) -> NewModel | None:
    """A version of the model that awaits its test. After a restart one may be repeated, which is the same test."""
    waits = spec_of(storage.versions.body(candidate.id)) if candidate and not spec.settings.keep_learning else None
    for model in new_models(storage, live.system, spec):
        result = waits and _result_of(waits, model)
        is_proved = result and result.alone and result.rows > 0.75 * len(model.sample)
        if model.sample and not is_proved and _failure(live.id, model) not in storage.ledger.caches:
            return model
    return None


def proved_candidate(
    storage: Storage, live: BuiltSystem, state: State, lesson: str, model: NewModel, progress: Progress
) -> tuple[Result, BuiltSystem | None, ModelTest]:
    """The versions that are calibrated stay so, on their own rows, unless those have gone out of date."""
    progress("Collecting the reviews", 0.0)
    storage.ledger.caches[failure := _failure(live.save(), model)] = True
    definition, task, examples, places, _ = material_of(storage, live, live.definition, state.course)
    rows, use = {places[seq] for seq in model.sample if seq in places}, live.model.use
    if live.spec.monitor.is_calm(state) and not live.report.fit.held_reviews:
        earlier = set(use.numbers[np.isin(use.roles, (CALIBRATION, SLOW_CALIBRATION, TEST))].tolist())
        rows |= {at for at, row in enumerate(examples.rows) if row.number in earlier}
    sample = CalibrationSample(lesson, sorted(rows), delta_share=1 / len(LOOKS))
    system = fit_system(definition, task, examples, progress, sample)
    result = _result_of(system.spec, model)
    test = ModelTest(model.sample[-1], len(model.sample), model.sample_right, result.alone if result else 0)
    if not (result and result.alone):
        return "unproven", None, test
    if result.alone / result.rows < ENOUGH * live.report.point.share and len(model.sample) <= LOOKS[1]:
        return "unproven", None, test
    del storage.ledger.caches[failure]
    return "better", system, test


def _result_of(spec: Spec, model: NewModel) -> VersionResult | None:
    results = spec.report.own.versions if spec.report.own else ()
    return next((each for each in results if each.name == model.name), None)


def _failure(live: str, model: NewModel) -> tuple[object, ...]:
    return due_test, live, model.sample[0], model.next_look
