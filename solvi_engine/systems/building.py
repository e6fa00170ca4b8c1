"""From labelled examples to a system that answers alone under a promise."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import Condition, ConditionsLike, read_conditions
from solvi_engine.core.questions import Answer, Question
from solvi_engine.documents.sides import as_pairs, find_pairs
from solvi_engine.errors import BuildError, InputError
from solvi_engine.knowledge.facts import Facts
from solvi_engine.learn.examples import Examples, classes_of, take_examples
from solvi_engine.learn.fitting import MOST_DISPATCH, Drawn
from solvi_engine.learn.settings import DELTA, SPOT_CHECKS, Settings, has_head, promise_of
from solvi_engine.learn.trial import PILOT
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.progress import Progress, no_progress
from solvi_engine.slow.path import Estimate, SlowPath, as_slow_path
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.models import fit_any
from solvi_engine.systems.runner import Runner
from solvi_engine.systems.system import Storage, check_name, knowledge_for
from solvi_engine.tables.columns import Kind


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
    """Fit a model on `examples` (a DataFrame, or (input, answer) pairs) and calibrate one promise for it.

    `question` is the label column's name or a Question. Rows with the same `group` stay on one side of the split;
    with `time`, the oldest rows are learned from and the newest measured on. Where the examples cannot support the
    promise, the system hands every case to a person and its report says what would do. Building again under
    the same name makes a new version, which keeps the conditions and lookups unless others are given.

    `slow` is an LLM, a back end's name or a function of one case; it answers the hand-overs on which it keeps the
    promise too. With few examples, or with `head=False`, it alone answers.

    With `document`, the column of a long text, `question` lists the columns that hold its labelled quotes. A table
    with columns such as left_name and right_name is read as `pairs`; see docs/documents.md for both.
    """
    promise = promise_of(max_error, max_risk, delta)
    knowledge = knowledge_for(storage, knowledge)
    slow_path = None if slow is None else as_slow_path(slow)
    if head is False and slow is None:
        raise BuildError("With head=False a slow path must answer; pass slow=.")
    asked, taken = _take(question, examples, kinds, document, (group, time))
    classes = 0 if asked[0].answer.kind == "span" else len(classes_of(asked[0], taken))
    if head is None:
        head = slow is None or not classes or has_head(len(taken.rows), classes)
    sides = find_pairs(taken.columns, pairs, classes, one_counterpart=one_counterpart, new_records=new_records)
    if sides:
        taken = as_pairs(taken, sides)
        asked = (
            [replace(asked[0], text=f"Are these two the same? ({question})")] if isinstance(question, str) else asked
        )
    left_out = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    settings = Settings(promise, seed, group, time, left_out, spot_checks, gate, slow is not None, head, sides)
    name = check_name(asked[0].name if name is None else name)
    last = _last_version(storage, name, catalog)
    system = fit_system(
        asked,
        taken,
        settings,
        progress,
        catalog=catalog,
        slow=slow_path,
        name=name,
        storage=storage,
        knowledge=knowledge,
        conditions=(last.conditions if last else ()) if conditions is None else conditions,
        lookups=(last.lookups if last else ()) if lookups is None else tuple(lookups),
    )
    if storage:
        progress("Storing", 0.97)
        system.save(by=by, why="built")
    progress("Done", 1.0)
    return system


def build_without(system: BuiltSystem, left_out: Collection[str], by: str | None, progress: Progress) -> str:
    """A new live version from the same examples. Returns its id."""
    mode = system.mode()
    if mode.flag or system.report.fit.sample:
        reason = mode.stopped or "The cases have moved on since its file was loaded."
        raise InputError(f"{reason} To change its columns, load a recent file on the Build page, under the same name.")
    return fit_system(
        system.questions,
        system.examples(),
        msgspec.structs.replace(system.spec.settings, exclude=tuple(left_out)),
        progress,
        catalog=system.catalog,
        slow=system.slow_path(),
        conditions=system.conditions,
        lookups=system.lookups,
        name=system.name,
        storage=system.storage,
        knowledge=system.knowledge,
    ).save(by=by, why="built again with other columns")


def _take(
    question: Any, examples: Any, kinds: Mapping[str, Kind] | None, document: str | None, keep: Iterable[str | None]
) -> tuple[list[Question], Examples]:
    is_span = isinstance(question, Question) and question.answer.kind == "span"
    if document is not None or is_span or isinstance(question, list | tuple):
        from solvi_engine.documents.labelled import span_questions, take_documents

        questions = span_questions(question, document)
        return questions, take_documents(questions, examples, keep)
    asked, taken = take_examples(question, examples, kinds)
    return [asked], taken


def estimate_slow(question: Any, examples: Any, slow: object, document: str | None = None) -> Estimate:
    """The most that calibrating this slow path can take: as if System 1 handed every case over."""
    questions, taken = _take(question, examples, None, document, ())
    asked, count = questions[0], len(taken.rows)
    if asked.answer.kind == "span":
        from solvi_engine.documents.clauses import RETRIEVED
        from solvi_engine.heads.clauses import LONGEST

        passages = [{"passages": row.values[0][: RETRIEVED * LONGEST]} for row in taken.rows[: round(0.4 * count)]]
        asked = Question(asked.name, asked.text, Answer.choice(range(RETRIEVED + 1)))
        return as_slow_path(slow).estimate(asked, passages * len(questions) + passages[:1] * PILOT)
    share, most = (0.4, MOST_DISPATCH) if has_head(count, len(asked.answer.options)) else (0.9, 2 * MOST_DISPATCH)
    calls = min(count, min(round(share * count), most + round(0.1 * count)) + PILOT)
    return as_slow_path(slow).estimate(asked, [taken.case(example) for example in taken.rows[:calls]])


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


def fit_system(
    questions: Sequence[Question],
    examples: Examples,
    settings: Settings,
    progress: Progress,
    drawn: Drawn | None = None,
    *,
    catalog: Catalog | None,
    slow: SlowPath | None,
    conditions: ConditionsLike,
    **options: Any,
) -> BuiltSystem:
    """`options` are a System's."""

    def runner(table: Sequence[Condition]) -> Runner:
        return Runner(
            catalog or Catalog(), questions, table, options["lookups"], options["knowledge"], examples.columns
        )

    table = read_conditions(conditions, questions)
    runner(table)  # refuses a misspelt name before the long part
    model, fit = fit_any(questions, examples, runner(()), settings, progress, drawn)
    system = BuiltSystem(model, examples.columns, catalog, slow, conditions=table, **options)
    system.calibrate(fit, examples, settings, progress)
    return system
