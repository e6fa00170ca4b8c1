"""Stores a built system as a version in the ledger, and loads it again."""

import dataclasses
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from solvi_engine.core.catalog import Catalog
from solvi_engine.errors import Conflict
from solvi_engine.heads import kind_of
from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import last_erasure, value_erased_after
from solvi_engine.ledger.versions import VersionBody, id_of, require_standing
from solvi_engine.slow.path import SlowPath
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.calibrating import Definition
from solvi_engine.systems.spec import Parts, Spec, spec_of
from solvi_engine.systems.system import Storage
from solvi_engine.tasks.example_use import ExampleUse
from solvi_engine.tasks.examples import Examples
from solvi_engine.tasks.kinds import task_of
from solvi_engine.tasks.small_step import SmallStep, stepped
from solvi_engine.tasks.task import Model
from solvi_engine.training.stored_examples import examples_changed, store_examples


class ErasedMeanwhile(Conflict):
    """A version was worked out from examples or terms that an erasure has changed since."""


def store_version(
    system: BuiltSystem, erasure: int, then: Callable[[Connection, str], None], based_on: str | None = None
) -> str:
    """Returns the version's id. One that is the same as an earlier version is not stored again, and is that one.

    Args:
        system: A system with storage.
        erasure: The latest erasure from before its examples and terms were read.
        then: Called in the same transaction with that id, as to make it live. If it raises, nothing is stored.
        based_on: For a version that does not go live at once: the live one that it was made from.
    """
    storage, parts = system.storage, system.spec.parts
    assert storage
    ledger, versions = storage.ledger, storage.versions
    base = system.step.base if system.step else system.model
    blobs = None if parts and parts.head else (*base.scorer.dump(), base.use.dump())
    with ledger.database.write() as connection:
        _refuse_what_was_erased(connection, system, erasure)
        if based_on:  # its system may have been renamed or archived during the fit
            require_standing(connection, based_on, system.name)
        parts = parts or Parts((), (), ())
        if first := system.unstored_from or not parts.examples:
            new = Examples(system.columns, sorted(row for row in system.examples().rows if row.number >= first))
            parts = replace(parts, examples=(*parts.examples, *store_examples(ledger, connection, system.name, new)))
        if blobs:
            head, reader, use = (versions.save_parts(connection, blob) for blob in blobs)
            parts = Parts(head, use, parts.examples, reader)
        if system.step and not parts.step:
            parts = replace(parts, step=versions.save_parts(connection, system.step.data))
        spec = replace(system.spec, parts=parts)
        version = versions.save(connection, _body(system, spec, based_on))
        then(connection, version)
    system.stored_as(version, spec)
    storage.registry.remember(system)
    return version


def _refuse_what_was_erased(connection: Connection, system: BuiltSystem, erasure: int) -> None:
    """The erasure could not reach what was in memory, and it keeps no value that could be looked for now."""
    if last_erasure(connection) == erasure:
        return
    parts = system.spec.parts
    shared = parts and any(examples_changed(connection, part, erasure) for part in parts.examples)
    new = system.examples().rows if system.unstored_from or not parts else ()
    origins = (row.origin for row in new if row.origin and row.number >= system.unstored_from)
    if shared or value_erased_after(connection, erasure) or any(fetch(connection, id).body is None for id in origins):
        raise ErasedMeanwhile(
            f"Something was erased while this version of “{system.name}” was being made, and the version may hold it. "
            "So nothing was saved. Try again, with a file that does not have what was erased."
        )


def stored_twin(storage: Storage, system: BuiltSystem) -> str | None:
    """The id of the earlier version that `store_version` would give for this system, if there is one."""
    return storage.ledger.query(id_of, _body(system, system.spec, None))


def load_version(storage: Storage, version: str, catalog: Catalog | None, slow: SlowPath | None) -> BuiltSystem:
    body, read = storage.versions.body(version), storage.versions.load_parts
    spec = spec_of(body)
    assert spec and spec.parts
    task = task_of(body.questions, spec.settings, spec.classes or body.questions[0].answer.options)
    head, use = kind_of(spec.settings.head).load(read(spec.parts.head)), ExampleUse.load(read(spec.parts.usage))
    fitted = dataclasses.replace(task, classes=task.classes[: len(head.bias)]) if spec.parts.step else task
    model, step = Model(fitted, fitted.load(spec.profiles, head, read(spec.parts.reader), use), use), None
    if spec.parts.step:
        model = stepped(step := SmallStep(model, read(spec.parts.step)), task)
    name, slow = storage.versions.name_of(version), slow if spec.slow else None
    system = BuiltSystem(
        Definition(name, catalog, body.conditions, body.lookups, slow, storage, None), model, spec, step=step
    )
    system.doubt_slow_function()
    system.stored_as(version, spec)
    return system


def _body(system: BuiltSystem, spec: Spec, based_on: str | None) -> VersionBody:
    terms = (system.steps, system.conditions, system.lookups, msgspec.Raw(msgspec.json.encode(spec)), system.key)
    return VersionBody(system.name, system.questions, *terms, based_on)
