"""From labelled examples to a system that answers alone under a promise."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import ConditionsLike, read_conditions
from solvi_engine.core.questions import Question
from solvi_engine.errors import BuildError, InputError
from solvi_engine.knowledge.facts import Facts
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.path import Estimate, as_slow_path
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.calibrating import Definition, calibrated
from solvi_engine.systems.system import Storage, check_name, knowledge_for
from solvi_engine.tables.columns import Kind
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.kinds import read_task
from solvi_engine.tasks.settings import DELTA, SPOT_CHECKS, Settings, promise_of
from solvi_engine.tasks.task import Task
from solvi_engine.training.fitting import CalibrationSample, fit_model
from solvi_engine.training.holdout import PILOT


def build(
    question: str | Question | Sequence[str | Question],
    examples: Any,
    *,
    max_error: float | None = None,
    max_risk: float | None = None,
    delta: float = DELTA,
    name: str | None = None,
    storage: Storage | None = None,
    seed: int = 0,
    catalog: Catalog | None = None,
    conditions: ConditionsLike | None = None,
    lookups: Iterable[Lookup] | None = None,
    slow: object = None,
    head: bool | str | None = None,
    knowledge: Facts | None = None,
    group: str | None = None,
    time: str | None = None,
    exclude: Iterable[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    spot_checks: float = SPOT_CHECKS,
    gate: bool = True,
    document: str | None = None,
    pairs: bool | tuple[str, str] | None = None,
    one_counterpart: bool = False,
    new_records: bool = False,
    by: str | None = None,
    progress: Progress = no_progress,
) -> BuiltSystem:
    """Fit a model on labelled examples, and calibrate it so that it answers alone only under a promise.

    Where the examples cannot support the promise, the system hands every case to a person, and its report says what
    would do. Building again under the same name makes a new live version.

    Args:
        question: The label column's name, or a Question. With `document`, a list of them.
        examples: A DataFrame, or a list of (input, answer) pairs.
        max_error: The promise that at most this share of the answers given alone is wrong.
        max_risk: Or the promise that, on average, at most this share of all cases is answered alone and wrong.
        delta: The chance, over the draw of the examples, that a `max_error` promise does not hold.
        name: The system's name; by default, the question's.
        storage: The Workspace that stores it and its decisions. Without one, nothing is written.
        seed: Sets the split into training, calibration and test sets, and the draw of spot checks.
        catalog: Steps in Python. Its hard checks come before the model, and its facts are inputs to the model.
        conditions: Hard checks without code. By default, those of the name's live version.
        lookups: Facts to look up by a column. By default, those of the name's live version.
        slow: System 2, which answers hand-overs where it keeps the promise too: an LLM, a back end's name, or a
            function of one case.
        head: False lets the slow path alone answer, as it does by default with few examples. A text names a head
            from `register_head`.
        knowledge: The facts that steps and lookups read, where there is no `storage`.
        group: A column. Rows with the same value stay on one side of the split.
        time: A column. The oldest rows are learned from, and the newest measured on.
        exclude: Columns that neither the model nor the slow path reads.
        kinds: Corrected kinds by column: "number", "date", "category", "text" or "id".
        spot_checks: The share of answers given alone that a person checks too.
        gate: Whether the threshold rises when unfamiliar texts arrive.
        document: The column of a long text, from which each question's answer is quoted.
        pairs: Whether a row holds two records to compare, or the marks of their columns, as in ("left", "right").
            By default, the columns' names decide.
        one_counterpart: For pairs: a match that would give a record a second counterpart goes to a person.
        new_records: For pairs: later pairs will be of other records than the examples'.
        by: Who builds it, for the ledger.
        progress: Called with what is happening and the share that is done.
    """
    if head is False and slow is None:
        raise BuildError("With head=False a slow path must answer; pass slow=.")
    left_out = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    promise = promise_of(max_error, max_risk, delta)
    settings = Settings(promise, seed, group, time, left_out, spot_checks, gate, slow is not None)
    knowledge, slow_path = knowledge_for(storage, knowledge), None if slow is None else as_slow_path(slow)
    choices = {"one_counterpart": one_counterpart, "new_records": new_records}
    task, taken = read_task(question, examples, settings, kinds, document, pairs, **choices)
    task = task.with_settings(head=(slow is None or task.earns_a_head(taken)) if head is None else head)
    name = check_name(task.questions[0].name if name is None else name)
    last = _last_version(storage, name, catalog) or VersionBody(name, ())
    table = read_conditions(last.conditions if conditions is None else conditions, task.questions)
    lookups = last.lookups if lookups is None else tuple(lookups)
    system = fit_system(Definition(name, catalog, table, lookups, slow_path, storage, knowledge), task, taken, progress)
    if storage:
        progress("Storing", 0.97)
        system.save(by=by, why="built")
    progress("Done", 1.0)
    return system


def fit_system(
    definition: Definition,
    task: Task[Any],
    examples: Examples,
    progress: Progress,
    sample: CalibrationSample | None = None,
) -> BuiltSystem:
    """A new version, not stored yet."""
    definition.plan(task.questions, examples.columns)  # refuses a misspelt name before the long part
    steps = replace(definition, conditions=()).plan(task.questions, examples.columns)
    model, fit = fit_model(task, examples, steps, progress, sample)
    return BuiltSystem(definition, model, calibrated(definition, model, fit, examples, progress), examples)


def build_without(system: BuiltSystem, left_out: Collection[str], by: str | None, progress: Progress) -> str:
    """A new live version from the same examples, without these columns. Returns its id."""
    mode = system.mode()
    if mode.flag or system.report.fit.sample:
        reason = mode.stopped or "The cases have moved on since its file was loaded."
        raise InputError(f"{reason} To change its columns, load a recent file on the Build page, under the same name.")
    task = system.model.task.with_settings(exclude=tuple(left_out))
    rebuilt = fit_system(system.definition, task, system.examples(), progress)
    return rebuilt.save(by=by, why="built again with other columns")


def estimate_slow(question: Any, examples: Any, slow: object, document: str | None = None) -> Estimate:
    """The most that calibrating this slow path can take: as if the model handed every case over."""
    task, taken = read_task(question, examples, Settings(promise_of(0.05, None, DELTA)), None, document, False)
    asked, cases = task.dearest_calls(taken)
    return as_slow_path(slow).estimate(
        asked, (cases + (cases * PILOT)[:PILOT])[: len(taken.rows) * len(task.questions)]
    )


def _last_version(storage: Storage | None, name: str, catalog: Catalog | None) -> VersionBody | None:
    """A new version must not lose the last one's checks unnoticed."""
    if storage is None or name not in storage.versions.names():
        return None
    live = storage.versions.body(storage.versions.find(name).id)
    if live.steps and catalog is None:
        raise BuildError(
            f"“{name}” has steps in Python, which this build would drop. Pass its catalog, or choose another name."
        )
    return live
