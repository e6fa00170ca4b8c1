"""A workspace: one ledger, with the systems, the queue and the checks that stand on it."""

import os
import threading
from typing import TYPE_CHECKING, Any

from solvi_engine.agent.records import AGENT
from solvi_engine.audit.store import Store
from solvi_engine.core.catalog import Catalog
from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.guard.matter import matters
from solvi_engine.guard.records import GUARD
from solvi_engine.knowledge.disputes import Disputes
from solvi_engine.knowledge.proposals import PROPOSALS, Proposals
from solvi_engine.knowledge.records import FactBody
from solvi_engine.knowledge.view import KNOWLEDGE
from solvi_engine.knowledge_store import Knowledge
from solvi_engine.layer.records import LAYER
from solvi_engine.ledger.database import Database
from solvi_engine.ledger.decisions import DECISIONS
from solvi_engine.ledger.findings import Findings
from solvi_engine.ledger.versions import VERSIONS, LiveBody, VersionBody, Versions
from solvi_engine.monitor.outcomes import Outcomes
from solvi_engine.monitor.records import MONITOR
from solvi_engine.progress import Progress, no_progress
from solvi_engine.records import Records
from solvi_engine.replay import replay
from solvi_engine.review.records import QUEUE
from solvi_engine.review.reviews import Reviews
from solvi_engine.review.team_records import TEAMWORK
from solvi_engine.review.teamwork import Teamwork
from solvi_engine.slow.budget import SPENDING
from solvi_engine.slow.path import SlowPath, as_slow_path
from solvi_engine.system import System
from solvi_engine.team.accounts import Accounts
from solvi_engine.team.webhooks import OUTBOX, Webhooks

if TYPE_CHECKING:
    from solvi_engine.built.comparing import Comparison
    from solvi_engine.built.relearning import Relearning
    from solvi_engine.built.status import Status
    from solvi_engine.built.system import BuiltSystem
    from solvi_engine.monitor.checked import Checks
    from solvi_engine.promise.threshold import Promise

MODELS_IN_MEMORY = 8


class Workspace(Store):
    """A folder that holds `workspace.db`, or a postgresql:// URL. Threads may share one; processes open their own."""

    views = (VERSIONS, DECISIONS, QUEUE, MONITOR, KNOWLEDGE, LAYER, GUARD, AGENT, TEAMWORK, PROPOSALS, OUTBOX, SPENDING)

    def __init__(self, location: str | os.PathLike[str] | Database, *, create: bool = True) -> None:
        super().__init__(location, create=create)
        self.versions = Versions(self.ledger)
        self.reviews = Reviews(
            self.ledger, self.versions, {FactBody.kind: Disputes(self.ledger), **matters(self.ledger)}
        )
        self.knowledge = Knowledge(self)
        self.teamwork = Teamwork(self.ledger, self.versions, self.reviews)
        self.proposals = Proposals(self.ledger)
        self.accounts = Accounts(self.ledger)
        self.webhooks = Webhooks(self.ledger)
        self.outcomes = Outcomes(self.ledger, self.reviews)
        self.records = Records(self)
        self.loaded: list[object] = []  # the guards, agents and specialists whose code this process has, newest last
        self._coded: dict[str, System] = {}  # the systems whose code this process has, by name
        self._built: dict[str, BuiltSystem] = {}  # by version
        self._slow_paths: dict[str, SlowPath] = {}  # likewise by name
        self._checks: dict[str, Checks] = {}  # by version
        self._loading = threading.RLock()

    def systems(self) -> list[str]:
        return self.versions.names()

    def system(
        self, name: str, *, version: int | None = None, catalog: Catalog | None = None, slow: object = None
    ) -> Any:
        """The live version, or the one with this number. Code is never stored, so a system with steps needs its
        `catalog`, and one whose slow path is a function needs `slow`, unless this process made it."""
        coded = self._coded.get(name)
        if coded and coded.version is None and version is None and catalog is None:
            return coded
        found = self.versions.find(name, version)
        if self.versions.body(found.id).built:
            if slow is not None:
                self._slow_paths[name] = as_slow_path(slow)
                self._built.pop(found.id, None)
            system = self.system_at(found.id, catalog)
            if catalog:
                self.remember(system)
            return system
        if coded and coded.version == found.id and catalog is None:
            return coded
        return self._stored_copy(self.system_at(found.id, catalog))

    def built(self, name: str, version: int | None = None) -> "BuiltSystem":
        """As `system`, for what only a system built from examples can do."""
        system: BuiltSystem = self.system(name, version=version)
        if not hasattr(system, "model"):
            raise InputError(f"“{name}” answers by rules: it was not built from examples, so it has no promise.")
        return system

    def adopt(self, system: System) -> None:
        """Run a system that was made elsewhere, such as in a module, on this workspace."""
        if hasattr(system, "model"):
            self.system(system.name, catalog=system.catalog, slow=getattr(system, "slow", None))
        else:
            self._stored_copy(system)

    def system_at(self, version: str, catalog: Catalog | None = None) -> System:
        """A stored version by its id, with the given or the loaded code."""
        body = self.versions.body(version)
        if not body.steps:
            catalog = None
        elif catalog is None and body.system in self._coded:
            catalog = self._coded[body.system].catalog
        elif catalog is None:
            raise DefinitionError(
                f"“{body.system}” has steps in Python ({listed(step.name for step in body.steps)}), and its code is "
                "not loaded. Pass the system or its catalog, or name it with --system module:attribute."
            )
        if not body.built:
            return System(
                catalog,
                body.questions,
                name=body.system,
                knowledge=self.knowledge,
                conditions=body.conditions,
                lookups=body.lookups,
                inputs=_inputs_of(body, catalog),
            )
        from solvi_engine.built.system import BuiltSystem

        with self._loading:
            system = self._built.get(version)
            if system is None or (catalog and system.catalog is not catalog):
                system = self._keep(BuiltSystem.load(self, version, catalog, self._slow_paths.get(body.system)))
            return system

    def remember(self, system: Any) -> None:
        """Note a system that this process made, so that its code and its model need not be passed or loaded again."""
        if hasattr(system, "model"):
            self._keep(system)
            if system.slow:
                self._slow_paths[system.name] = system.slow
        if system.steps or not hasattr(system, "model"):
            self._coded[system.name] = system

    def save_loaded(self) -> None:
        """Store the version of each system whose code this process has, so that it shows before its first decision."""
        for system in list(self._coded.values()):
            system.save()

    def promote(self, name: str, version: int, *, by: str | None = None, why: str | None = None) -> None:
        """Make this version the live one. An earlier number rolls back."""
        found = self.versions.find(name, version)
        with self.ledger.database.write() as connection:
            self.versions.make_live(connection, LiveBody(name, found.id, by, why))

    def relearn(self, name: str, *, by: str | None = None, progress: Progress = no_progress) -> "Relearning":
        """Build the next version from the old examples and the reviews. It does not go live until `promote`.

        If the sample that it calibrates on lacks labels, those cases join the queue: answer them and call again.
        """
        from solvi_engine.built.relearning import relearn

        return relearn(self, name, by, progress)

    def compare(self, name: str, version: int) -> "Comparison":
        """What a version would have answered on the latest stored decisions, beside what was answered."""
        from solvi_engine.built.comparing import compare

        return compare(self, name, version)

    def status(self, name: str) -> "Status":
        """Whether the live version's promise is holding, and what to do next."""
        from solvi_engine.built.status import status_of

        return status_of(self, name)

    def checks_of(self, name: str, version: str, promise: "Promise") -> "Checks":
        """One reader for each version, which its system and its status share."""
        from solvi_engine.monitor.checked import Checks

        return self._checks.setdefault(version, Checks(name, version, promise))

    def rebuild_views(self, *, progress: Progress = no_progress) -> Findings:
        findings = super().rebuild_views(progress=progress)
        for checks in list(self._checks.values()):
            checks.forget()
        return findings

    def replay(self, *systems: Any, decision_id: str | None = None, progress: Progress = no_progress) -> Findings:
        """Run every stored decision again, or just one, under its own version and the code of `systems`."""
        for system in systems:
            if not hasattr(system, "name"):
                raise InputError(f"replay takes systems, guards, agents and specialists; got {shown(system)}.")
        only = self.ledger.get(decision_id) if decision_id else None
        return replay(self, systems, progress, only)

    def _stored_copy(self, rules: System) -> System:
        return System(
            rules.catalog,
            rules.questions,
            name=rules.name,
            storage=self,
            conditions=rules.conditions,
            lookups=rules.lookups,
            inputs=rules.plan.inputs,
        )

    def _keep(self, system: "BuiltSystem") -> "BuiltSystem":
        assert system.version
        with self._loading:
            self._built.pop(system.version, None)
            self._built[system.version] = system
            if len(self._built) > MODELS_IN_MEMORY:
                del self._built[next(iter(self._built))]
        return system


def _inputs_of(body: VersionBody, catalog: Catalog | None) -> set[str]:
    """Every name that is read and not set: it was accepted when the version was made, so it is no misspelling."""
    names = {need for step in (catalog.steps.values() if catalog else ()) for need in step.needs}
    names |= {clause.column for row in body.conditions for clause in row.when} | {each.column for each in body.lookups}
    return names - {lookup.relation for lookup in body.lookups}
