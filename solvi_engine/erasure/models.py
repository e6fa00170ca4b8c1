"""Retires the models that learned from erased examples, and erases them."""

from collections.abc import Collection

import msgspec

from solvi_engine.audit.erasure import Erasure
from solvi_engine.audit.keys import SigningKey
from solvi_engine.erasure.erasing import remove
from solvi_engine.erasure.mentions import Mention
from solvi_engine.errors import SolviError
from solvi_engine.ledger.chain import fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import ErasureBody, erasures_after
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import PartBody, VersionBody, all_versions, live_of, standing_of, version_title
from solvi_engine.progress import Progress
from solvi_engine.systems.system import Storage

Models = dict[str, tuple[str, ...]]  # a version's id -> the records of its model


def marked_models(connection: Connection, also: Collection[str] = ()) -> Models:
    """Those that an erasure has named, or that are `also` named, and that are still there. Versions share models."""
    named = set(also)
    for seq in erasures_after(connection, 0):
        named.update(fetch_seq(connection, seq).read(ErasureBody).versions)
    models = {id: _parts_of(body) for id, body in all_versions(connection)} if named else {}
    marked = {parts for id in named if (parts := models[id]) and fetch(connection, parts[-1]).body is not None}
    # A small step stands on a model that it shares, and goes with that.
    there = {id: parts for id, parts in models.items() if parts and fetch(connection, parts[-1]).body is not None}
    return {id: parts for id, parts in there.items() if any(parts[: len(each)] == each for each in marked)}


def marked_titles(connection: Connection, also: Collection[str]) -> dict[str, str]:
    return titles(connection, marked_models(connection, also))


def titles(connection: Connection, versions: Collection[str]) -> dict[str, str]:
    return {id: version_title(connection, seq_of(id)) or id for id in versions}


def erase_models(storage: Storage, erasure: Erasure, by: str, why: str, key: SigningKey, progress: Progress) -> None:
    """Adds what it does to `erasure`. A live model is first fitted again; if that fails, it stays."""
    from solvi_engine.systems.revising import fit_again  # It needs numpy.

    failures = {}
    for name in storage.ledger.query(lambda connection: _in_use(connection, marked_models(connection))).values():
        try:
            fit_again(storage, name, by, progress)
        except SolviError as error:
            failures[name] = f" It could not be fitted again: {error}"
    with storage.ledger.database.write() as connection:
        models = marked_models(connection)
        in_use = _in_use(connection, models)
        for id, title in titles(connection, in_use).items():
            erasure.kept[id] = f"the model of {title}, which is live.{failures.get(in_use[id], '')}".removesuffix(".")
        live = [models[id] for id in in_use]
        retired = [id for id, parts in models.items() if not any(each[: len(parts)] == parts for each in live)]
        staying = {part for id, body in all_versions(connection) if id not in models for part in _own_parts(body)}
        staying.update(*live)
        erasure.retired = titles(connection, retired)
        if parts := {part: PartBody.kind for id in retired for part in models[id] if part not in staying}:
            said = ErasureBody((), by, why, retired=tuple(retired))
            id = remove(storage.ledger, connection, set(map(seq_of, parts)), said, key, Mention(), {})
            erasure.records, erasure.id = erasure.records | parts, erasure.id or id


def _in_use(connection: Connection, models: Models) -> dict[str, str]:
    """Those of the versions that are live and not archived, with their systems' names."""
    standings = {id: standing_of(connection, id) for id in models}
    return {id: name for id, (name, archived) in standings.items() if not archived and live_of(connection, name) == id}


def _own_parts(version: VersionBody) -> tuple[str, ...]:
    """None for a version that is a small step, since an earlier one holds its model."""
    spec = msgspec.json.decode(version.model)
    return () if spec and spec["parts"].get("step") else _parts_of(version)


def _parts_of(version: VersionBody) -> tuple[str, ...]:
    spec = msgspec.json.decode(version.model)
    return (
        tuple(id for name in ("head", "reader", "usage", "step") for id in spec["parts"].get(name, ())) if spec else ()
    )
