"""The front of the engine: it wires the parts together, and holds no logic of its own. Nothing below imports it."""

import logging
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from solvi_engine.agent.goals import Vocabulary
from solvi_engine.agent.knowledge import AgentKnowledge
from solvi_engine.agent.records import AGENT, StepBody
from solvi_engine.agent.risk import ActionModel
from solvi_engine.audit.records import Records
from solvi_engine.audit.store import check_storage
from solvi_engine.core.catalog import Catalog, Lookup
from solvi_engine.core.conditions import ConditionsLike
from solvi_engine.core.questions import Option
from solvi_engine.erasure.store import ErasingStore
from solvi_engine.guard.queue_items import item_kinds
from solvi_engine.guard.records import GUARD, CallBody
from solvi_engine.knowledge.disputes import Disputes
from solvi_engine.knowledge.proposals import PROPOSALS, Proposals
from solvi_engine.knowledge.records import FactBody
from solvi_engine.knowledge.revisions import RevisedDecisions
from solvi_engine.knowledge.view import KNOWLEDGE
from solvi_engine.labelling.items import RowItems
from solvi_engine.labelling.jobs import LabellingJobs
from solvi_engine.labelling.records import LABELLING, CertificateBody
from solvi_engine.layer.records import LAYER, EvaluationBody
from solvi_engine.ledger.cases import CASES
from solvi_engine.ledger.database import Database
from solvi_engine.ledger.decisions import DECISIONS, DecisionBody
from solvi_engine.ledger.findings import Findings
from solvi_engine.ledger.originals import ORIGINALS
from solvi_engine.ledger.versions import VERSIONS, Version, Versions
from solvi_engine.ledger.views import View
from solvi_engine.monitor.records import MONITOR
from solvi_engine.progress import Progress, no_progress
from solvi_engine.review.closing import CLOSING
from solvi_engine.review.labels import OUTCOMES
from solvi_engine.review.outcomes import Outcomes
from solvi_engine.review.records import AskBody, DoubtBody
from solvi_engine.review.reviews import Reviews
from solvi_engine.review.revisions import REVISIONS
from solvi_engine.review.stakes import STAKES
from solvi_engine.review.team_records import TEAMWORK
from solvi_engine.review.teamwork import Teamwork
from solvi_engine.review.view import QUEUE
from solvi_engine.slow.budget import SPENDING
from solvi_engine.systems import lifecycle
from solvi_engine.systems.backlog import Redecided, redecide
from solvi_engine.systems.doubts import DoubtItems, Doubts
from solvi_engine.systems.money import Money
from solvi_engine.systems.registry import Registry
from solvi_engine.systems.replay import Replayer, replay
from solvi_engine.systems.score_columns import score_columns
from solvi_engine.systems.system import System
from solvi_engine.tables.columns import Kind
from solvi_engine.tasks.scores import Scores
from solvi_engine.team.accounts import Accounts
from solvi_engine.team.webhooks import OUTBOX, Webhooks

if TYPE_CHECKING:  # these need numpy, so they are loaded on first use
    from solvi_engine.labelling.job import LabellingJob
    from solvi_engine.policy.policy import WrittenPolicy
    from solvi_engine.reporting.period import When
    from solvi_engine.reporting.report import PeriodReport
    from solvi_engine.systems.built import BuiltSystem
    from solvi_engine.systems.comparing import Comparison
    from solvi_engine.systems.learning import Maintained
    from solvi_engine.systems.relearning import Relearning
    from solvi_engine.systems.revising import PreparedChange
    from solvi_engine.systems.status import Status

MAINTAIN_SECONDS = 10


class NewTerms(TypedDict, total=False):
    conditions: ConditionsLike | None
    lookups: Iterable[Lookup] | None
    max_error: float | None
    max_risk: float | None
    max_missed: Mapping[Any, float] | Literal["default"] | None
    max_wrong: Mapping[Any, float] | None
    never_alone: Iterable[Any] | None
    segments: Iterable[str] | None
    slow: object
    exclude: Iterable[str] | None
    key: str | None
    keep_learning: bool | None


class Workspace(ErasingStore):
    """One ledger, with the systems, the queue and the knowledge that stand on it.

    Threads may share a workspace; each process opens its own. Use it in a `with` block, or call `close`.

    Args:
        location: A folder, which holds `workspace.db`; a `postgresql://` URL; or your own `Database`.
        create: Whether to start an empty workspace where there is none.
    """

    # A record's handlers run in this order. The outbox reads the queue, so it comes after it.
    views: tuple[View, ...] = (VERSIONS, DECISIONS, CASES, QUEUE, CLOSING, OUTCOMES, TEAMWORK, STAKES, OUTBOX, MONITOR)
    views += (KNOWLEDGE, REVISIONS, PROPOSALS, LAYER, GUARD, AGENT, SPENDING, LABELLING, ORIGINALS)

    def __init__(self, location: str | os.PathLike[str] | Database, *, create: bool = True) -> None:
        super().__init__(location, create=create)
        self.versions = Versions(self.ledger)
        self.knowledge = Knowledge(self)
        disputes, decisions = (
            Disputes(self.ledger, self.knowledge.follow),
            RevisedDecisions(self.versions, score_columns),
        )
        kinds = {DecisionBody.kind: decisions, FactBody.kind: disputes, **item_kinds(self.ledger)}
        kinds[DoubtBody.kind] = DoubtItems(self.ledger, self.versions)
        rows = kinds[AskBody.kind] = RowItems()
        self.reviews = Reviews(self.ledger, self.versions, kinds)
        self.teamwork = Teamwork(self.ledger, self.versions, self.reviews, rows.question_of)
        self.outcomes = Outcomes(self.ledger, self.reviews)
        self.records = Records(self.ledger, self.versions)
        self.proposals = Proposals(self.ledger)
        self.doubts = Doubts(self)
        self.money = Money(self)
        self.accounts = Accounts(self.ledger)
        self.registry = Registry(self)
        self.webhooks = Webhooks(self.ledger, self.registry.note_stops)
        self._jobs = LabellingJobs(self)

    def systems(self, *, archived: bool = False) -> list[str]:
        """The names of the systems in use, or else of the `archived` ones, in alphabetical order."""
        return self.versions.names(archived)

    def system(
        self, name: str, *, version: int | None = None, catalog: Catalog | None = None, slow: object = None
    ) -> System:
        """A stored system, ready to ask. Code is never stored, so pass it unless this process made the system.

        Args:
            name: The system's name.
            version: A version's number; by default, the live one.
            catalog: Its catalog, if it has steps in Python.
            slow: Its slow path, if that is a function.
        """
        return self.registry.system(name, version, catalog, slow)

    def built(self, name: str, version: int | None = None) -> "BuiltSystem":
        """A stored system that was built from examples. A system of rules alone is an InputError.

        Args:
            name: The system's name.
            version: A version's number; by default, the live one.
        """
        return self.registry.built(name, version)

    def promote(
        self,
        name: str,
        version: int,
        *,
        by: str | None = None,
        why: str | None = None,
        restore_terms: bool = False,
        progress: Progress = no_progress,
    ) -> Version:
        """Make a version's model the live one, under the system's terms as they are now. Returns the live version.

        Where the terms have changed since it was made, it is calibrated again and goes live under a new number.
        Going back to an earlier version of the live model can only be about its terms, so that restores them.

        Args:
            name: The system's name.
            version: The version's number. An earlier one rolls back.
            by: Who does it, for the ledger.
            why: Their reason, for the ledger.
            restore_terms: Let it go live exactly as it was, with its own conditions, promise and other terms.
            progress: Called with what is happening and the share that is done.
        """
        return self.registry.change(name, by, why, version=version, restore_terms=restore_terms, progress=progress)

    def prepare(
        self,
        name: str,
        *,
        based_on: int | None = None,
        version: int | None = None,
        restore_terms: bool = False,
        corrections: bool = False,
        progress: Progress = no_progress,
        **terms: Unpack[NewTerms],
    ) -> "PreparedChange":
        """Work a change out without storing it. The result has its `differences` and `report`; `apply` makes it live.

        Args:
            name: The system's name.
            based_on: The number of the live version that the change's author saw. It is a Conflict if one of the
                given terms has been changed since, or with `version`, if anything has.
            version: Another version's model to go live, as in `promote`.
            restore_terms: As in `promote`.
            corrections: Fit the model again, on its examples as reviewers have corrected them; see `doubts`.
            progress: Called with what is happening and the share that is done.
            **terms: Any of `conditions`, `lookups`, `slow`, `exclude`, `key`, `keep_learning` and the parts of the
                promise, as in `build`. The others stay. The model is fitted again where it must be.
        """
        from solvi_engine.systems.revising import prepare

        return prepare(self, name, progress, based_on, version, restore_terms, corrections, (), **terms)

    def policy(self, name: str) -> "WrittenPolicy":
        """The written policy of the built system `name`, from which rules are drafted, tried and accepted."""
        from solvi_engine.policy.policy import WrittenPolicy

        return WrittenPolicy(self, name)

    def archive(self, name: str, *, by: str, why: str | None = None) -> None:
        """Put a system away: it takes no cases, and leaves the lists and the queue. It still verifies and replays.

        Args:
            name: The system's name.
            by: Who does it, for the ledger.
            why: Their reason, for the ledger.
        """
        lifecycle.archive(self, name, True, by, why)

    def unarchive(self, name: str, *, by: str) -> None:
        """Bring the system `name` back, with its waiting cases. `by` is who does it, for the ledger."""
        lifecycle.archive(self, name, False, by, None)

    def rename(self, name: str, new: str, *, by: str) -> None:
        """Give the system `name` a `new` one. Its versions, decisions and queue follow. `by` is for the ledger."""
        lifecycle.rename(self, name, new, by)

    def withdraw(self, batch_id: str, *, by: str, why: str) -> int:
        """Take a wrong batch out of the queue, the counts and relearning. Returns how many decisions that concerned.

        They stay in the ledger. What they had replaced stands again, and their file and keys are no longer known.

        Args:
            batch_id: From `records.batches`.
            by: Who does it, for the ledger.
            why: Their reason, for the ledger.
        """
        return lifecycle.withdraw(self, batch_id, by, why)

    def redecide(self, name: str, *, preview: bool = False, progress: Progress = no_progress) -> Redecided:
        """Let the live version decide the cases that other versions handed over, and that nobody has worked on yet.

        Args:
            name: The system's name.
            preview: Only count them. System 2 is not called, so it may answer more than this says.
            progress: Called with what is happening and the share that is done.
        """
        return redecide(self.registry, name, preview, progress)

    def relearn(self, name: str, *, by: str | None = None, progress: Progress = no_progress) -> "Relearning":
        """Build the next version from the old examples and the reviews. It does not go live until `promote`.

        If the sample that it calibrates on lacks labels, those cases join the queue: answer them and call again.

        Args:
            name: The system's name.
            by: Who asks for it, for the ledger.
            progress: Called with what is happening and the share that is done.
        """
        from solvi_engine.systems.relearning import relearn

        return relearn(self.registry, name, by, progress)

    def maintain(self, *, progress: Progress = no_progress) -> "list[Maintained]":
        """Learn from the reviews where that is due, and return what was done. It asks for no labels.

        A new version that does better on cases that it has not seen goes live if the system has `keep_learning`, and
        otherwise waits for `promote`. Call it as often as you like: what another process has begun is left to it.

        Args:
            progress: Called with what is happening and the share that is done.
        """
        from solvi_engine.systems.learning import maintain

        return maintain(self.registry, progress)

    def keep_maintaining(self, stopping: threading.Event) -> None:
        """Call `maintain` every few seconds until `stopping` is set. Every server runs this in a thread."""
        while not stopping.wait(MAINTAIN_SECONDS):
            try:
                self.maintain()
            except Exception:  # users' steps and heads may raise anything; the next reviews bring another try
                logging.getLogger(__name__).exception("Learning from the reviews failed.")

    def label(
        self,
        rows: object,
        *,
        name: str,
        answers: Iterable[Option] | None = None,
        max_error: float | None = None,
        max_risk: float | None = None,
        delta: float | None = None,
        scores: Scores | bool | None = None,
        seed: int = 0,
        question: str | None = None,
        instructions: str | None = None,
        exclude: Iterable[str] = (),
        kinds: Mapping[str, Kind] | None = None,
        encoder: str | os.PathLike[str] | None = None,
        source: str | None = None,
        by: str | None = None,
        progress: Progress = no_progress,
    ) -> "LabellingJob":
        """Start labelling a file under a promise, and queue its first cases in `reviews`.

        People label the rows that teach a model most. A blind random sample then certifies the model's labels for the
        others. Where no promise can be reached, people label every row.

        Args:
            rows: A DataFrame, or a list of mappings or texts.
            name: The job's name.
            answers: Those that are known. The lead and the reviewers can add more at any time.
            max_error: The promise that at most this share of the machine's labels is wrong.
            max_risk: Or the promise that at most this share of all rows gets a wrong label from the machine.
            delta: The chance, over the draw of the samples, that the promise does not hold; by default 0.1.
            scores: The columns with another model's labels. These are then certified, and no model is fitted. True
                finds the columns.
            seed: Sets the choice of cases and the draw of the samples.
            question: What reviewers are asked.
            instructions: How to label, for reviewers and for an LLM's first pass.
            exclude: Columns that reviewers see, and that neither the model nor an LLM reads.
            kinds: Corrected kinds by column, as in `build`.
            encoder: What reads texts for meaning, as in `build`.
            source: The file's name, for the certificate.
            by: Who starts it, for the ledger.
            progress: Called with what is happening and the share that is done.
        """
        promise = {"max_error": max_error, "max_risk": max_risk, "delta": delta, "seed": seed}
        asked = {"answers": answers, "question": question, "instructions": instructions}
        file = {"scores": scores, "exclude": exclude, "kinds": kinds, "encoder": encoder, "source": source}
        return self._jobs.start(rows, progress, name=name, by=by, **promise, **asked, **file)

    def labelling(self, name: str) -> "LabellingJob":
        """The labelling job of this `name`, after a restart too."""
        return self._jobs.get(name)

    def labellings(self, *, archived: bool = False) -> list[str]:
        """The names of the labelling jobs, or else of the `archived` ones, in alphabetical order."""
        return self._jobs.names(archived)

    def keep_labelling(self, stopping: threading.Event) -> None:
        """Advance every labelling job each second until `stopping` is set. Every server runs this in a thread."""
        self._jobs.keep_advancing(stopping)

    def compare(self, name: str, version: int) -> "Comparison":
        """What another version would have answered on the latest decisions, beside what was answered.

        Args:
            name: The system's name.
            version: The other version's number.
        """
        from solvi_engine.systems.comparing import compare

        return compare(self.registry, name, version)

    def status(self, name: str) -> "Status":
        """Whether a system's promise is holding, and what to do next.

        Args:
            name: The system's name.
        """
        from solvi_engine.systems.status import status_of

        return status_of(self, name)

    def report(
        self,
        name: str,
        start: "When" = None,
        end: "When" = None,
        *,
        by: str | Iterable[str] = (),
        timezone: str = "UTC",
        progress: Progress = no_progress,
    ) -> "PeriodReport":
        """What a system decided in a period, and how well, for a regulator or a board. `explain()` gives it as text.

        Args:
            name: The system's name. It may be archived.
            start: The first day, or a time. By default, the system's first day.
            end: The last day, which counts whole; or the first time that is left out. By default, today.
            by: Columns of the cases, for each of whose groups the results are given. Unless a column has that name,
                "day", "week", "month", "quarter" or "year" sets the steps of the results over time.
            timezone: Where the days begin and end, such as "Europe/Berlin".
            progress: Called with what is happening and the share that is done.
        """
        from solvi_engine.reporting.report import period_report

        return period_report(self, name, start, end, by, timezone, progress)

    def replay(self, *systems: object, decision_id: str | None = None, progress: Progress = no_progress) -> Findings:
        """Run stored decisions again, each under its own version, and name those that come out otherwise.

        Args:
            *systems: Systems, guards, agents and specialists whose code is needed and not loaded yet.
            decision_id: Only this record; by default, all.
            progress: Called with what is happening and the share that is done.
        """
        return replay(self.registry, _replayer, systems, decision_id, progress)


class Knowledge(AgentKnowledge):
    """Facts with their sources, which decisions read and which can be taken back.

    Args:
        storage: The workspace that keeps them. Without one they live in a temporary workspace that goes with this
            object.
        vocabulary: For an agent: functions of (state, action), by name, in whose terms it learns what actions need.
        actions: For an agent: your own action model, in place of the built-in one.
    """

    storage: Workspace

    def __init__(
        self,
        storage: Workspace | None = None,
        *,
        vocabulary: Vocabulary | None = None,
        actions: ActionModel | None = None,
    ) -> None:
        check_storage(storage)
        if storage is None:
            folder = tempfile.TemporaryDirectory(prefix="solvi-knowledge-")
            storage = Workspace(folder.name)
            weakref.finalize(self, _discard, storage, folder)
        super().__init__(storage, vocabulary=vocabulary, actions=actions)


def _discard(storage: Workspace, folder: tempfile.TemporaryDirectory[str]) -> None:
    storage.close()
    folder.cleanup()


def _replayer(kind: str) -> Replayer:
    """The function that replays this kind of record. Its module is loaded only if the ledger has such records."""
    if kind == StepBody.kind:
        from solvi_engine.agent.replay import differences
    elif kind == CallBody.kind:
        from solvi_engine.guard.replay import differences
    elif kind == CertificateBody.kind:
        from solvi_engine.labelling.replay import differences
    elif kind == EvaluationBody.kind:
        from solvi_engine.layer.replay import differences
    else:
        from solvi_engine.charts.replay import differences
    return differences
