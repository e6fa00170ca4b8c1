"""Recommends a promise for a system's costs: for a stored version, and during a build."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, cast

from msgspec import structs

from solvi_engine.errors import BuildError, DefinitionError, EncoderError, InputError, ModelErased
from solvi_engine.ledger.versions import Version, live_of
from solvi_engine.progress import no_progress
from solvi_engine.promise.threshold import Promise
from solvi_engine.review.costs import Costs, fitted_to
from solvi_engine.review.stakes import costs_of
from solvi_engine.review.team_records import renames_of
from solvi_engine.review.workload import answers_a_day
from solvi_engine.systems.grouped import Measurable
from solvi_engine.systems.spec import Spec, spec_of
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.example_use import ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.kinds import task_of
from solvi_engine.tasks.task import Model, Task
from solvi_engine.training.calibration import HoldoutResults
from solvi_engine.training.holdout import Holdout
from solvi_engine.training.measuring import point_of
from solvi_engine.training.outlook import Outlook, outlook_of
from solvi_engine.training.recommending import Recommendation, can_recommend, recommend
from solvi_engine.training.report import Confusion, OperatingPoint, Report
from solvi_engine.training.stored_examples import load_examples

LEVEL_TERMS = ("max_error", "max_risk", "max_missed", "max_wrong")
MEANWHILE = 0.05  # the promise for which the examples are split, before one is recommended
NO_TRAINING_ROWS = (
    "No promise can be recommended: that takes results on training examples, and this system has too few. Choosing on "
    "the examples that prove the promise would spoil the proof."
)
LEARNED = "No promise can be recommended for a version that was learned in the background. Relearn to get one."


def recommendation_for(storage: Storage, version: Version, costs: Costs, cases_a_day: float | None) -> Recommendation:
    """Without the model or the system's code, other promises than its own are only forecast."""
    body = storage.versions.body(version.id)
    spec = spec_of(body)
    assert spec and spec.parts
    if spec.report.fit.held_reviews:
        raise InputError(LEARNED)
    task = task_of(body.questions, spec.settings, spec.classes or body.questions[0].answer.options)
    if not can_recommend(task, use := ExampleUse.load(storage.versions.load_parts(spec.parts.usage))):
        raise InputError(NO_TRAINING_ROWS)
    rows = load_examples(storage.ledger, spec.parts.examples) if spec.settings.promise.segments else []
    costs, point_under = in_labels_of(storage, version.system, task, costs), _measurer(storage, version, spec)

    def measure(promise: Promise) -> Outlook | None:
        point = point_under(promise)
        return outlook_of(promise, point, spec.settings.spot_checks, costs) if point else None

    return recommend(task, use, Examples(spec.columns, rows), costs, cases_a_day, measure)


def _measurer(storage: Storage, version: Version, spec: Spec) -> Callable[[Promise], OperatingPoint | None]:
    """How the version would do if it were given a promise. Scoring its examples is dear, so the results are kept."""
    basis, key = (version.id, storage.latest_erasure()), (_measurer, version.system)
    if (known := storage.ledger.caches.get(key)) is None or known[0] != basis:
        known = storage.ledger.caches[key] = basis, {spec.settings.promise: spec.report.point}
    points: dict[Promise, OperatingPoint] = known[1]

    @cache
    def results() -> HoldoutResults | None:
        if spec.slow:  # It would have to be called.
            return None
        try:
            system = cast(Measurable, storage.registry.at(version.id))
            holdout = Holdout(system.plan, system.model, system.examples())
            return holdout.run(None, no_progress, bool(spec.report.fit.sample))
        except (DefinitionError, EncoderError, ModelErased):
            return None

    def point_under(promise: Promise) -> OperatingPoint | None:
        if promise not in points and (scored := results()):
            points[promise] = point_of(replace(promise, delta=promise.delta * spec.report.fit.delta_share), scored)
        return points.get(promise)

    return point_under


def valued(storage: Storage, name: str, report: Report, point: OperatingPoint) -> Outlook | None:
    """One of a report's promises at today's costs, if there are any. They may know a label under a later name."""
    if not (costs := storage.ledger.query(costs_of, name)):
        return None
    question = storage.versions.body(storage.versions.find(name).id).questions[0].name
    renames = storage.ledger.query(renames_of, name, question)
    mistakes = tuple(
        Confusion(renames.get(str(each.label), each.label), renames.get(str(each.taken_for), each.taken_for), each.rows)
        for each in point.mistakes
    )
    return outlook_of(
        report.promise.at(point.level), structs.replace(point, mistakes=mistakes), report.spot_checks, costs
    )


def in_labels_of(storage: Storage, name: str, task: Task[Any], costs: Costs) -> Costs:
    """A version may know a label under an earlier name than the costs do."""
    renames = storage.ledger.query(renames_of, name, task.questions[0].name)
    today = {str(label): str(renames.get(str(label), label)) for label in task.answers}
    missed, wrong = (
        {old: each[new] for old, new in today.items() if new in each} for each in (costs.missed, costs.wrong)
    )
    return replace(costs, missed=missed, wrong=wrong, mistake=costs.dearest if costs.mistake is None else costs.mistake)


class Pricing:
    """The costs of one build, and whether they choose its promise."""

    def __init__(
        self, storage: Storage | None, name: str, costs: Costs | None, wanted: bool | None, levels: Mapping[str, object]
    ) -> None:
        self._storage, self._name, self.given = storage, name, costs
        exists = bool(storage and storage.ledger.query(live_of, name))
        self._stored = storage.ledger.query(costs_of, name) if storage and exists else None
        is_stated = any(levels.get(term) is not None for term in LEVEL_TERMS)
        self._recommends = bool(costs is not None and not (is_stated or exists) if wanted is None else wanted)
        if self._recommends and is_stated:
            raise BuildError("Give a promise, or let the costs choose one (recommend), but not both.")
        if self._recommends and costs is None and self._stored is None:
            raise BuildError("To recommend a promise, it needs the costs of a review and of a mistake.")
        self.meanwhile: dict[str, Any] = {"max_error": MEANWHILE} if self._recommends and not exists else {}

    def chooser(self, task: Task[Any], examples: Examples) -> Callable[[Model], Promise] | None:
        """What gives the fitted model its promise, if that is to be recommended. It checks the costs before the fit."""
        if self.given is not None:
            self.given = fitted_to(self.given, task.questions[0].answer)
        if not self._recommends:
            return None
        costs = self.given or self._stored
        assert costs
        cases = costs.cases_a_day and costs.cases_a_day * len(task.questions)
        if self._storage:
            cases = cases or self._storage.ledger.query(answers_a_day, self._name)
            costs = self.given or in_labels_of(self._storage, self._name, task, costs)
        if costs.reviews_a_day is not None and not cases:
            raise BuildError("To recommend a promise that the team can staff, give the cases a day (cases_a_day) too.")

        def choose(model: Model) -> Promise:
            if not can_recommend(model.task, model.use):
                raise BuildError(f"{NO_TRAINING_ROWS} State a promise instead.")
            return recommend(model.task, model.use, examples, costs, cases).promise

        return choose
