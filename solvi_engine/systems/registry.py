"""The systems of a workspace: finding a version, loading it with the code that this process has, and promoting it."""

import threading
from typing import TYPE_CHECKING, Any, Protocol

from solvi_engine.core.catalog import Catalog
from solvi_engine.core.wording import listed
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.ledger.chain import head, written_since
from solvi_engine.ledger.kinds import Trait
from solvi_engine.ledger.versions import Version, VersionBody
from solvi_engine.slow.path import SlowPath, as_slow_path
from solvi_engine.systems.system import Storage, System

if TYPE_CHECKING:  # built systems need numpy, which a system of rules should not wait for
    from solvi_engine.systems.built import BuiltSystem

SPARE_MODELS = 8  # kept in memory beside the live ones, since a text model takes tens of megabytes


class Registry:
    """The ledger holds each version as data. Code is never stored, so catalogs and slow paths are noted here."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._versions = storage.versions
        self._coded: dict[str, System] = {}  # by name: the systems whose code this process has
        self._slow_paths: dict[str, SlowPath] = {}  # by version, or by identity for any version that has that
        self._built: dict[str, System] = {}  # by version
        self._noted = 0  # the last record that `note_stops` has looked at
        self._loading = threading.RLock()

    def system(self, name: str, version: int | None, catalog: Catalog | None = None, slow: object = None) -> System:
        """The version with this number, or with None the live one."""
        coded = self._coded.get(name)
        if coded and coded.version is None and version is None and catalog is None:
            return coded
        return self._loaded(self._versions.find(name, version), catalog, slow)

    def in_use(self, name: str) -> System:
        """The live version. An archived system is refused here, before its model is loaded or its LLM is called."""
        coded = self._coded.get(name)
        return coded if coded and coded.version is None else self._loaded(self._versions.active(name), None, None)

    def built(self, name: str, version: int | None = None) -> "BuiltSystem":
        from solvi_engine.systems.built import BuiltSystem

        if not isinstance(system := self.system(name, version), BuiltSystem):
            raise InputError(f"“{name}” answers by rules: it was not built from examples, so it has no promise.")
        return system

    def at(self, version: str, catalog: Catalog | None = None) -> System:
        """A stored version by its id, with the given or the loaded code."""
        name, body = self._versions.name_of(version), self._versions.body(version)
        if not body.steps:
            catalog = None
        elif catalog is None and (coded := self._coded_as(name)):
            catalog = coded.catalog
        elif catalog is None:
            raise DefinitionError(
                f"“{name}” has steps in Python ({listed(step.name for step in body.steps)}), and its code is "
                "not loaded. Pass the system or its catalog, or name it with --system module:attribute."
            )
        if not body.built:
            return System(
                catalog,
                body.questions,
                name=name,
                knowledge=self.storage.knowledge,
                conditions=body.conditions,
                lookups=body.lookups,
                inputs=_inputs_of(body, catalog),
                key=body.key,
            )
        from solvi_engine.systems.storing import load_version

        with self._loading:
            system = self._built.get(version)
            outdated = system is not None and system.erasure < self._versions.erasure_in(version, look=False)
            if system is None or outdated or system.name != name or (catalog and system.catalog is not catalog):
                system = load_version(self.storage, version, catalog, self.slow_path_of(version))
                self._keep(version, system)
            return system

    def adopt(self, system: System) -> None:
        """Run a system that was made elsewhere, such as in a module, on this workspace."""
        if system.built:
            self.system(self._versions.current_name(system.name), None, system.catalog, system.slow)
        else:
            self._stored_copy(system)

    def remember(self, system: System) -> None:
        """Note a system that this process made, so that its code and its model need not be passed or loaded again."""
        if system.built and system.version:
            self._keep(system.version, system)
        if system.slow:
            self._slow_paths[system.slow.identity] = system.slow
        if system.steps or not system.built:
            other = self._coded.get(system.name)
            if other and other.version and self._name_now(other) != system.name:  # that one has been renamed
                self._coded = {self._name_now(each): each for each in list(self._coded.values())}
            self._coded[system.name] = system

    def save_coded(self) -> None:
        """Store the version of each system whose code this process has, so that it shows before its first decision."""
        archived = self._versions.names(archived=True)
        for system in [each for each in self._coded.values() if each.name not in archived]:
            system.save()

    def slow_path_of(self, version: str) -> SlowPath | None:
        """The object that this process was given for a built version's slow path, if any."""
        from solvi_engine.systems.spec import spec_of

        spec = spec_of(self._versions.body(version))
        return self._slow_paths.get(version) or self._slow_paths.get(spec.slow.identity if spec and spec.slow else "")

    def change(self, name: str, by: str | None, why: str | None, **asked: Any) -> Version:
        """Make what is `asked` live, as `Workspace.prepare` takes it, and return that version."""
        from solvi_engine.systems.revising import change

        return change(self.storage, name, by, why, **asked)

    def note_stops(self) -> None:
        """Record the stops and resumptions that labels have brought about, so that History and webhooks have them."""
        with self.storage.ledger.database.read() as connection:
            last, labelled = head(connection)[0], written_since(connection, self._noted, Trait.CHANGES_LABELS)
        for live in map(self._versions.find, self._versions.names()) if labelled else ():
            if live.examples:
                from solvi_engine.systems.status import note_course

                note_course(self.storage, live)
        self._noted = last

    def _loaded(self, found: Version, catalog: Catalog | None, slow: object) -> System:
        name, coded = found.system, self._coded.get(found.system)
        if self._versions.body(found.id).built:
            if slow is not None:
                path = self._slow_paths[found.id] = as_slow_path(slow)
                self._slow_paths[path.identity] = path
                self._built.pop(found.id, None)
            system = self.at(found.id, catalog)
            if catalog:
                self.remember(system)
            return system
        if coded and (coded.version, coded.name) == (found.id, name) and catalog is None:
            if coded.erasure < self._versions.erasure_in(found.id, look=False):
                coded.follow_erasures()
            return coded
        rules = self._stored_copy(self.at(found.id, catalog))
        if rules.steps == self._versions.body(found.id).steps:  # so that asking it does not make it live again
            rules._version = found.id
        return rules

    def _coded_as(self, name: str) -> System | None:
        """A program still has its code under the name that the system had before a renaming."""
        systems = (self._coded.get(name), *reversed(list(self._coded.values())))
        return next((each for each in systems if each and self._name_now(each) == name), None)

    def _name_now(self, system: System) -> str:
        return self._versions.name_of(system.version) if system.version else self._versions.current_name(system.name)

    def _keep(self, version: str, system: System) -> None:
        with self._loading:
            self._built.pop(version, None)
            self._built[version] = system
            if len(self._built) > SPARE_MODELS:
                live = {self._versions.find(name).id for name in self._versions.names()}
                for spare in [each for each in self._built if each not in live][:-SPARE_MODELS]:
                    del self._built[spare]

    def _stored_copy(self, rules: System) -> System:
        return System(
            rules.catalog,
            rules.questions,
            name=self._versions.current_name(rules.name),
            storage=self.storage,
            conditions=rules.conditions,
            lookups=rules.lookups,
            inputs=rules.plan.inputs,
            key=rules.key,
        )


class StorageWithRegistry(Storage, Protocol):
    """A workspace, as seen by whatever looks its systems up."""

    @property
    def registry(self) -> Registry: ...


def _inputs_of(body: VersionBody, catalog: Catalog | None) -> set[str]:
    """Every name that is read and not set: it was accepted when the version was made, so it is no misspelling."""
    names = {need for step in (catalog.steps.values() if catalog else ()) for need in step.needs}
    names |= {clause.column for row in body.conditions for clause in row.when} | {each.column for each in body.lookups}
    return names - {lookup.relation for lookup in body.lookups}
