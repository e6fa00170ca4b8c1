"""The systems of a workspace: finding a version, loading it with the code that this process has, and promoting it."""

import threading
from typing import TYPE_CHECKING, Protocol

from solvi_engine.core.catalog import Catalog
from solvi_engine.core.wording import listed
from solvi_engine.errors import DefinitionError, InputError
from solvi_engine.ledger.versions import LiveBody, VersionBody
from solvi_engine.slow.path import SlowPath, as_slow_path
from solvi_engine.systems.system import Storage, System

if TYPE_CHECKING:  # built systems need numpy, which a system of rules should not wait for
    from solvi_engine.systems.built import BuiltSystem

MODELS_IN_MEMORY = 8  # a text model takes tens of megabytes; the least recently loaded one goes


class Registry:
    """The ledger holds each version as data. Code is never stored, so catalogs and slow paths are noted here."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self._versions = storage.versions
        self._coded: dict[str, System] = {}  # by name: the systems whose code this process has
        self._slow_paths: dict[str, SlowPath] = {}  # by name
        self._built: dict[str, System] = {}  # by version
        self._loading = threading.RLock()

    def system(self, name: str, version: int | None, catalog: Catalog | None = None, slow: object = None) -> System:
        """The version with this number, or with None the live one."""
        coded = self._coded.get(name)
        if coded and coded.version is None and version is None and catalog is None:
            return coded
        found = self._versions.find(name, version)
        if self._versions.body(found.id).built:
            if slow is not None:
                self._slow_paths[name] = as_slow_path(slow)
                self._built.pop(found.id, None)
            system = self.at(found.id, catalog)
            if catalog:
                self.remember(system)
            return system
        if coded and coded.version == found.id and catalog is None:
            return coded
        return self._stored_copy(self.at(found.id, catalog))

    def built(self, name: str, version: int | None = None) -> "BuiltSystem":
        from solvi_engine.systems.built import BuiltSystem

        if not isinstance(system := self.system(name, version), BuiltSystem):
            raise InputError(f"“{name}” answers by rules: it was not built from examples, so it has no promise.")
        return system

    def at(self, version: str, catalog: Catalog | None = None) -> System:
        """A stored version by its id, with the given or the loaded code."""
        body = self._versions.body(version)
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
                knowledge=self.storage.knowledge,
                conditions=body.conditions,
                lookups=body.lookups,
                inputs=_inputs_of(body, catalog),
            )
        from solvi_engine.systems.built import load_version

        with self._loading:
            system = self._built.get(version)
            if system is None or (catalog and system.catalog is not catalog):
                system = load_version(self.storage, version, catalog, self._slow_paths.get(body.system))
                self._keep(version, system)
            return system

    def adopt(self, system: System) -> None:
        """Run a system that was made elsewhere, such as in a module, on this workspace."""
        if system.built:
            self.system(system.name, None, system.catalog, system.slow)
        else:
            self._stored_copy(system)

    def remember(self, system: System) -> None:
        """Note a system that this process made, so that its code and its model need not be passed or loaded again."""
        if system.built and system.version:
            self._keep(system.version, system)
        if system.slow:
            self._slow_paths[system.name] = system.slow
        if system.steps or not system.built:
            self._coded[system.name] = system

    def save_coded(self) -> None:
        """Store the version of each system whose code this process has, so that it shows before its first decision."""
        for system in list(self._coded.values()):
            system.save()

    def promote(self, name: str, version: int, by: str | None, why: str | None) -> None:
        found = self._versions.find(name, version)
        with self.storage.ledger.database.write() as connection:
            self._versions.make_live(connection, LiveBody(name, found.id, by, why))

    def _stored_copy(self, rules: System) -> System:
        return System(
            rules.catalog,
            rules.questions,
            name=rules.name,
            storage=self.storage,
            conditions=rules.conditions,
            lookups=rules.lookups,
            inputs=rules.plan.inputs,
        )

    def _keep(self, version: str, system: System) -> None:
        with self._loading:
            self._built.pop(version, None)
            self._built[version] = system
            if len(self._built) > MODELS_IN_MEMORY:
                del self._built[next(iter(self._built))]


class StorageWithRegistry(Storage, Protocol):
    """A workspace, as seen by whatever looks its systems up."""

    @property
    def registry(self) -> Registry: ...


def _inputs_of(body: VersionBody, catalog: Catalog | None) -> set[str]:
    """Every name that is read and not set: it was accepted when the version was made, so it is no misspelling."""
    names = {need for step in (catalog.steps.values() if catalog else ()) for need in step.needs}
    names |= {clause.column for row in body.conditions for clause in row.when} | {each.column for each in body.lookups}
    return names - {lookup.relation for lookup in body.lookups}
