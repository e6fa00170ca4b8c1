"""From labelled examples to a system that answers alone under a promise."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, cast

from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import ConditionsLike
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import shown
from solvi_engine.errors import BuildError
from solvi_engine.knowledge.facts import Facts
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.versions import LiveBody, live_of
from solvi_engine.progress import Progress, no_progress
from solvi_engine.review.costs import Costs
from solvi_engine.slow.path import Estimate, SlowPath, as_slow_path
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.calibrating import Definition
from solvi_engine.systems.corrections import corrected
from solvi_engine.systems.fitting import fit_system
from solvi_engine.systems.money import store_costs
from solvi_engine.systems.predecessor import Predecessor
from solvi_engine.systems.pricing import Pricing
from solvi_engine.systems.storing import store_version
from solvi_engine.systems.system import Storage, check_name, knowledge_for
from solvi_engine.tables.columns import Kind
from solvi_engine.tasks.answer_kinds import RECOGNISED, AnswerChoice
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.kinds import read_task
from solvi_engine.tasks.promises import promise_of
from solvi_engine.tasks.score_columns import hint_about_scores
from solvi_engine.tasks.scores import Scores
from solvi_engine.tasks.settings import AnswerKind, Settings
from solvi_engine.tasks.task import Task
from solvi_engine.training.holdout import PILOT


def build(
    question: str | Question | Sequence[str | Question],
    examples: Any,
    *,
    answer: AnswerKind | Literal["auto"] | None = None,
    tolerance: float | str | None = None,
    max_error: float | None = None,
    max_risk: float | None = None,
    max_missed: Mapping[Any, float] | Literal["default"] | None = None,
    max_wrong: Mapping[Any, float] | None = None,
    never_alone: Iterable[Option] | None = None,
    segments: Iterable[str] | None = None,
    delta: float | None = None,
    name: str | None = None,
    storage: Storage | None = None,
    seed: int = 0,
    catalog: Catalog | None = None,
    conditions: ConditionsLike | None = None,
    lookups: Iterable[Lookup] | None = None,
    scores: Scores | bool | None = None,
    slow: object = None,
    head: bool | str | None = None,
    encoder: str | PathLike[str] | None = None,
    knowledge: Facts | None = None,
    group: str | None = None,
    time: str | None = None,
    exclude: Iterable[str] | None = None,
    kinds: Mapping[str, Kind] | None = None,
    spot_checks: float | None = None,
    gate: bool | None = None,
    document: str | None = None,
    pairs: bool | tuple[str, str] | None = None,
    one_counterpart: bool | None = None,
    new_records: bool | None = None,
    key: str | None = None,
    keep_learning: bool | None = None,
    costs: Costs | None = None,
    recommend: bool | None = None,
    live: bool = True,
    by: str | None = None,
    progress: Progress = no_progress,
) -> BuiltSystem:
    """Fit a model on labelled examples, and calibrate it so that it answers alone only under a promise.

    Where the examples cannot support the promise, the system hands every case to a person, and its report says what
    would do. Building again under the same name makes a new live version. That keeps the last one's promise, checks,
    slow path, key and choices about columns, unless you give others; "" removes a `group`, `time` or `key`, and
    `max_error=False` the promise about all answers.

    Args:
        question: The label column's name, or a Question. For the fields or clauses of a document, a list of them.
        examples: A DataFrame, or a list of (input, answer) pairs.
        answer: What the labels are: "classes", "tags" (any number of them for a case), "number", "fields" (values that
            a text states, such as an invoice's total) or "clauses" (passages of it). At first it is "auto": the
            Question or the labels themselves decide.
        tolerance: For a number: how far off an answer may be and still be right, such as 3 or "5%".
        max_error: The promise that at most this share of the answers given alone is wrong.
        max_risk: Or the promise that, on average, at most this share of all cases is answered alone and wrong.
        max_missed: By answer: at most this share of the cases whose true answer it is gets another answer alone. With
            up to five answers and no `max_wrong`, the "default" is 0.2 for each; {} turns that off.
        max_wrong: By answer: at most this share is wrong of the times that it is given alone. Any one of these four
            promises is enough, and an answer that none covers is never given alone.
        never_alone: Answers that always need a person.
        segments: Columns, within each of whose values the promise holds.
        delta: The chance, over the draw of the examples, that any part of the promise but `max_risk` does not hold; by
            default 0.1.
        name: The system's name; by default, the question's.
        storage: The Workspace that stores it and its decisions. Without one, nothing is written.
        seed: Sets the split into training, calibration and test sets, and the draw of spot checks.
        catalog: Steps in Python. Its hard checks come before the model, and its facts are inputs to the model.
        conditions: Hard checks without code.
        lookups: Facts to look up by a column.
        scores: The columns in which your own model's answers and scores come, with the examples and with each case.
            Its answers are then kept. True finds the columns, and False goes back to a model that is learned here.
        slow: System 2, which answers hand-overs where it keeps the promise too: an LLM, a back end's name, or a
            function of one case. False removes it.
        head: False lets the slow path alone answer, as it does by default with few examples. A text names a head
            from `register_head`.
        encoder: What reads texts for meaning: "english", "multilingual", a model of the Hugging Face hub as
            "owner/name", or a folder. At first it is "auto", which goes by the examples' languages.
        knowledge: The facts that steps and lookups read, where there is no `storage`.
        group: A column. Rows with the same value stay on one side of the split.
        time: A column. The oldest rows are learned from, and the newest measured on.
        exclude: Columns that neither the model nor the slow path reads.
        kinds: Corrected kinds by column: "number", "date", "category", "text" or "id".
        spot_checks: The least share of answers given alone that a person checks too; by default 0.03. More are
            checked after a change.
        gate: Whether the threshold rises when unfamiliar texts arrive, as it does by default.
        document: The column of a text, from which each question's answer is quoted.
        pairs: Whether a row holds two records to compare, or the marks of their columns, as in ("left", "right").
            By default, the columns' names decide.
        one_counterpart: For pairs: a match that would give a record a second counterpart goes to a person.
        new_records: For pairs: later pairs will be of other records than the examples'.
        key: The column with the caller's own id of a case. A case that is asked again under its key gets its decision
            back if it is unchanged, and otherwise a new one that closes the earlier.
        keep_learning: Whether a version that `Workspace.maintain` has learned from the reviews goes live by itself. By
            default it waits to be promoted.
        costs: What mistakes and reviews cost. They are stored with the system, whichever version is live.
        recommend: Whether the promise is the one with the best net value at the costs, that the team can staff. By
            default it is, for a new system with `costs` and no promise.
        live: False stores a further version without making it live, so that you can compare and then promote it.
        by: Who builds it, for the ledger.
        progress: Called with what is happening and the share that is done.
    """
    first = question[0] if isinstance(question, list | tuple) and question else question
    if not isinstance(first, str | Question):
        raise BuildError(f"The first argument is the label column's name or a Question; got {shown(question)}.")
    knowledge = knowledge_for(storage, knowledge)
    name = check_name(getattr(first, "name", first) if name is None else name)
    examples = list(examples) if isinstance(examples, Iterator) else examples
    erasure = storage.latest_erasure() if storage else 0
    last = Predecessor(storage, name, catalog)
    by_answer = {"max_missed": max_missed, "max_wrong": max_wrong, "never_alone": never_alone, "segments": segments}
    levels = {"max_error": max_error, "max_risk": max_risk, **by_answer}
    pricing = Pricing(storage, name, costs, recommend, levels)
    promise, slow_path = last.promise(delta, **levels | pricing.meanwhile), last.slow_path(slow)
    if head is False and slow_path is None:
        raise BuildError("With head=False a slow path must answer; pass slow=.")
    if (own := last.scores(scores, first, examples)) and head not in (None, True):
        raise BuildError("With scores, your own model gives the answers, so head does not apply.")
    watching = {"spot_checks": spot_checks, "gate": gate, "keep_learning": keep_learning}
    choices = last.choices(examples, exclude, kinds, group=group, time=time, key=key, **watching)
    choices["encoder"] = last.encoder(encoder)
    settings = Settings(promise, seed, slow=bool(slow_path), scores=own, **choices)
    pair_choices = last.pair_choices(pairs, one_counterpart=one_counterpart, new_records=new_records)
    kind = last.answer(answer, tolerance, None if own else question, document)
    task, taken = read_task(question, examples, settings, document, pairs, kind, **pair_choices)
    if scores is None and task.settings.answer == "classes":
        taken.notes += hint_about_scores(task.questions[0].name, taken)
    taken = corrected(storage.ledger, name, task.questions, taken) if storage and last.version else taken
    if head is None:
        head = bool(own) or last.registered_head or not slow_path or task.earns_a_head(taken)
    checks = last.conditions(conditions, task.questions), last.lookups(lookups)
    definition = Definition(name, catalog, *checks, slow_path, storage, knowledge)
    task = task.with_settings(head=head, promise=last.in_labels(promise, task.questions))
    system = fit_system(definition, task, taken, progress, choose=pricing.chooser(task, taken))
    if storage:
        progress("Storing", 0.97)
        system = _stored(storage, system, erasure, last.version, live, by, pricing.given)
    progress("Done", 1.0)
    return system


def _stored(
    storage: Storage,
    system: BuiltSystem,
    erasure: int,
    last: str | None,
    live: bool,
    by: str | None,
    costs: Costs | None,
) -> BuiltSystem:
    """Over an existing system it goes live as any new version does, so a change made during the fit is not lost."""

    def start(connection: Connection, version: str) -> None:
        if live_of(connection, system.name) is None:
            storage.versions.make_live(connection, LiveBody(system.name, version, by, "built"))
        if costs:
            store_costs(connection, storage, system.name, costs, by)

    version = storage.versions.get(store_version(system, erasure, start, last))
    if not live or version.live:
        return system
    asked = {"version": version.number, "restore_terms": last is None, "progress": no_progress}
    went = storage.registry.change(system.name, by, "built", **asked)
    return system if went.id == version.id else cast(BuiltSystem, storage.registry.at(went.id, system.catalog))


def estimate_slow(
    question: Any, examples: Any, slow: object, document: str | None = None, answer: AnswerChoice = RECOGNISED
) -> Estimate:
    """The most that calibrating this slow path can take: as if the model handed every case over."""
    task, taken = read_task(question, examples, Settings(promise_of(0.05)), document, False, answer)
    return most_calls(task, taken, as_slow_path(slow))


def most_calls(task: Task[Any], examples: Examples, slow: SlowPath) -> Estimate:
    """As `estimate_slow`, for examples that have been read."""
    asked, cases = task.dearest_calls(examples)
    return slow.estimate(asked, (cases + (cases * PILOT)[:PILOT])[: len(examples.rows) * len(task.questions)])
