"""From labelled examples to a system that answers alone under a promise."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from solvi_engine.built.system import BuiltSystem
from solvi_engine.core.catalog import Catalog
from solvi_engine.core.conditions import ConditionsLike, read_conditions
from solvi_engine.core.plan import Plan
from solvi_engine.core.questions import Question
from solvi_engine.errors import BuildError
from solvi_engine.inputs import Readers
from solvi_engine.learn.examples import Examples, take_examples
from solvi_engine.learn.fitting import Drawn, fit_model
from solvi_engine.learn.settings import DELTA, SPOT_CHECKS, Settings, promise_of
from solvi_engine.ledger.verify import Progress, no_progress
from solvi_engine.system import check_name, check_storage
from solvi_engine.tables.columns import Kind

if TYPE_CHECKING:
    from solvi_engine.workspace import Workspace


def build(
    question: str | Question,
    examples: Any,
    *,
    max_error: float | None = None,
    max_risk: float | None = None,
    delta: float = DELTA,
    name: str | None = None,
    storage: "Workspace | None" = None,
    seed: int = 0,
    catalog: Catalog | None = None,
    conditions: ConditionsLike | None = None,
    slow: None = None,
    knowledge: None = None,
    group: str | None = None,
    time: str | None = None,
    exclude: Iterable[str] = (),
    kinds: Mapping[str, Kind] | None = None,
    spot_checks: float = SPOT_CHECKS,
    gate: bool = True,
    by: str | None = None,
    progress: Progress = no_progress,
) -> BuiltSystem:
    """Fit a model on `examples` (a DataFrame, or (input, answer) pairs) and calibrate one promise for it.

    `question` is the label column's name or a Question. Rows with the same `group` stay on one side of the split;
    with `time`, the oldest rows are learned from and the newest measured on. Where the examples cannot support the
    promise, the system hands every case to a person and its report says what would do. Building again under
    the same name makes a new version, which keeps the condition table unless `conditions` gives another.
    """
    left_out = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    settings = Settings(promise_of(max_error, max_risk, delta), seed, group, time, left_out, spot_checks, gate)
    check_storage(storage)
    if slow is not None or knowledge is not None:
        raise BuildError("This version has no slow path and no knowledge store; leave out slow= and knowledge=.")
    asked, taken = take_examples(question, examples, kinds)
    name = check_name(asked.name if name is None else name)
    conditions = _kept_checks(storage, name, catalog, conditions)
    system = fit_system(asked, taken, settings, catalog, conditions, name, storage, progress)
    if storage:
        progress("Storing", 0.97)
        system.save(by=by, why="built")
    progress("Done", 1.0)
    return system


def _kept_checks(
    storage: "Workspace | None", name: str, catalog: Catalog | None, conditions: ConditionsLike | None
) -> ConditionsLike:
    """A new version must not lose the last one's checks unnoticed."""
    if storage is None or name not in storage.versions.names():
        return conditions or ()
    live = storage.versions.body(storage.versions.find(name).id)
    if live.steps and catalog is None:
        raise BuildError(
            f"“{name}” has steps in Python, which this build would drop. Pass its catalog, or choose another name."
        )
    return live.conditions if conditions is None else conditions


def fit_system(
    question: Question,
    examples: Examples,
    settings: Settings,
    catalog: Catalog | None,
    conditions: ConditionsLike,
    name: str,
    storage: "Workspace | None",
    progress: Progress,
    drawn: Drawn | None = None,
) -> BuiltSystem:
    readers = Readers(examples.columns)
    table = read_conditions(conditions, [question])

    def plan_with(rows: Any) -> Plan:
        return Plan(
            catalog or Catalog(),
            [question],
            rows,
            comparer=readers.for_clause,
            text_reader=readers.for_step,
            learned=question.name,
            inputs=[column.name for column in examples.columns],
        )

    plan_with(table)  # refuses a misspelt name before the long part
    model, fit = fit_model(question, examples, plan_with(()), settings, progress, drawn)
    system = BuiltSystem(model, examples.columns, catalog, table, name, storage)
    system.calibrate(fit, examples, settings, progress)
    return system
