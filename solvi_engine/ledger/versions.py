"""Versions of a system: each is stored once, and decisions point to theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import product

import msgspec

from solvi_engine.core.catalog import Lookup, Role
from solvi_engine.core.conditions import Condition
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import suggestion
from solvi_engine.errors import Conflict, InputError, ModelErased, NotFound, StorageError
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq, reason_in
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import ErasureBody, copy_of, erasure_that_took
from solvi_engine.ledger.records import Body, Record, body_digest, seq_of
from solvi_engine.ledger.views import Entry, Handler, View, column, scalar

PART_BYTES = 2**19  # a model is cut into records that are much smaller than a page of records in memory
# A version's system, whether that is archived, and the last erasure that changed the version.
_STANDING = (
    "SELECT s.name, s.archived, v.erasure FROM versions v LEFT JOIN systems s ON s.name = v.system "
    "WHERE v.seq = ? AND v.id = ?"
)


class StepSpec(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    role: Role
    needs: tuple[str, ...]
    code: str  # a fingerprint; code itself is never stored
    then: dict[str, Option] = {}


class VersionBody(Body):
    kind = "version"
    system: str
    questions: tuple[Question, ...]
    steps: tuple[StepSpec, ...] = ()
    conditions: tuple[Condition, ...] = ()
    lookups: tuple[Lookup, ...] = ()
    model: msgspec.Raw = msgspec.Raw(b"null")  # a built system's settings; `systems.spec` reads them
    key: str | None = None  # the input that holds the caller's own id of a case
    based_on: str | None = None  # for a version that was stored without going live: the one whose terms it started from

    @property
    def built(self) -> bool:
        return len(self.model) > len(b"null")


class PartBody(Body):
    """A piece of a fitted model's arrays."""

    kind = "model"
    data: bytes


class LiveBody(Body):
    """From here on, this version is the one that answers for its system."""

    kind = "live"
    system: str
    version: str
    by: str | None = None
    why: str | None = None
    chosen: str | None = None  # the version that was asked for; `version` is that one under the system's terms


class ArchiveBody(Body):
    """From here on, the system is put away, or is back."""

    kind = "archive"
    system: str
    archived: bool
    by: str
    why: str | None = None


class NameBody(Body):
    """The system goes by a new name. Earlier records keep the name that it had; the views all take the new one."""

    kind = "name"
    system: str
    new: str
    by: str


@dataclass(frozen=True)
class Version:
    id: str
    system: str
    number: int  # 1, 2, 3... within the system
    time: str
    live: bool
    was_live: bool  # now, or at any earlier time
    archived: bool  # its system is
    chosen: str | None  # for the live version: the id of the one that was asked for when it went live
    examples: str | None  # the last record of its examples. Versions that share it differ only in their terms.
    sample: str | None  # for a relearned version, the record of its sample or its lesson
    retired: bool = False  # its model is erased


class Versions:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._bodies: dict[str, tuple[int, VersionBody]] = {}  # each with the last erasure that had changed it

    def save(self, connection: Connection, body: VersionBody) -> str:
        """The id of this version, which is stored now unless it was before."""
        return id_of(connection, body) or self._ledger.append(connection, [body])[0]

    def make_live(self, connection: Connection, live: LiveBody) -> None:
        require_standing(connection, live.version, live.system)
        require_model(connection, live.version)
        if live_of(connection, live.system) != live.version:
            self._ledger.append(connection, [live])

    def save_parts(self, connection: Connection, data: bytes) -> list[str]:
        parts = [PartBody(data[start : start + PART_BYTES]) for start in range(0, len(data), PART_BYTES)]
        return self._ledger.append(connection, parts)

    def load_parts(self, ids: Sequence[str]) -> bytes:
        with self._ledger.database.read() as connection:
            return read_parts(connection, ids)

    def body(self, id: str) -> VersionBody:
        """The same object, until `of` or `name_of` finds that an erasure has changed the version or its model."""
        if (known := self._bodies.get(id)) is None:
            with self._ledger.database.read() as connection:
                body = intact(connection, fetch(connection, id, VersionBody.kind)).read(VersionBody)
                known = self._bodies[id] = changed_by_erasure(connection, id), body
        return known[1]

    def erasure_in(self, id: str, *, look: bool = True) -> int:
        """The last erasure that changed the version, or 0. Without a new `look`, as `of` or `name_of` last found."""
        if look:
            self.name_of(id)
        self.body(id)
        return self._bodies.get(id, (0,))[0]

    def _note_erasure(self, id: str, erasure: int) -> None:
        if self._bodies.get(id, (erasure,))[0] < erasure:
            self._bodies.pop(id, None)

    def names(self, archived: bool = False) -> list[str]:
        return self._ledger.query(column, "SELECT name FROM systems WHERE archived = ? ORDER BY name", int(archived))

    def current_name(self, name: str) -> str:
        """`name` itself, unless it is the former name of a system."""
        return self._ledger.query(scalar, "SELECT system FROM former_names WHERE name = ?", name) or name

    def former_names(self, system: str) -> list[str]:
        return self._ledger.query(former_names, system)

    def of(self, system: str) -> list[Version]:
        """Oldest first."""
        rows = self._ledger.database.rows(
            "SELECT v.id, v.time, v.id = s.live, v.was_live, s.archived, s.chosen, v.examples, v.sample, v.retired, "
            "v.erasure FROM versions v JOIN systems s ON s.name = v.system WHERE v.system = ? ORDER BY v.seq",
            (system,),
        )
        if not rows:
            new = self.current_name(system)
            hint = f"It was renamed “{new}”." if new != system else suggestion(system, self.names())
            raise NotFound(f"This workspace has no system “{system}”. {hint}")
        versions = []
        for number, (id, time, live, was, archived, chosen, *origin, retired, erasure) in enumerate(rows, 1):
            self._note_erasure(id, erasure)
            state = bool(live), bool(was), bool(archived), chosen if live else None
            versions.append(Version(id, system, number, time, *state, origin[0], origin[1], bool(retired)))
        return versions

    def active(self, system: str) -> Version:
        """The live version, of a system that is not archived."""
        live = self.find(system)
        _refuse_archived(system, live.archived)
        return live

    def find(self, system: str, number: int | None = None) -> Version:
        """The version with this number, or the live one."""
        versions = self.of(system)
        for version in versions:
            if version.live if number is None else version.number == number:
                return version
        raise NotFound(f"“{system}” has no version {number}; its versions are 1 to {len(versions)}.")

    def name_of(self, id: str) -> str:
        """What this version's system is called now. Its record has the name that it had then."""
        name, _, erasure = next(iter(self._ledger.database.rows(_STANDING, (seq_of(id), id))), (None, 0, 0))
        self._note_erasure(id, erasure)
        return name or self.body(id).system

    def get(self, id: str) -> Version:
        return next(version for version in self.of(self.name_of(id)) if version.id == id)

    def promotions(self, system: str) -> list[tuple[int, str, str, str | None]]:
        """Each time a version went live, oldest first: the record's number and time, the version's id, and why."""
        sql = "SELECT seq, time, version FROM promotions WHERE system = ? ORDER BY seq"
        with self._ledger.database.read() as connection:
            rows = connection.execute(sql, (system,)).fetchall()
            return [(seq, time, version, reason_in(connection, seq)) for seq, time, version in rows]

    def events(self, system: str) -> list[tuple[int, str, str, str | None]]:
        """Each time it was archived, brought back or renamed: the record's number and time, what happened, and why."""
        sql = "SELECT seq, time, event, former FROM system_events WHERE system = ?"
        with self._ledger.database.read() as connection:
            return [
                (seq, time, event, f"It was called “{former}”." if former else reason_in(connection, seq))
                for seq, time, event, former in connection.execute(sql, (system,)).fetchall()
            ]


def id_of(connection: Connection, body: VersionBody) -> str | None:
    """The id of the stored version that is the same as this one."""
    id: str | None = scalar(connection, "SELECT id FROM versions WHERE fingerprint = ?", _fingerprint(body))
    return id


def live_of(connection: Connection, system: str) -> str | None:
    live: str | None = scalar(connection, "SELECT live FROM systems WHERE name = ?", system)
    return live


def is_archived(connection: Connection, system: str) -> bool:
    return bool(scalar(connection, "SELECT archived FROM systems WHERE name = ?", system))


def require_standing(connection: Connection, version: str, system: str) -> int:
    """Raise unless this version's system is in use, under this name. One that has never been live passes.

    Returns the last erasure that changed the version, or 0.
    """
    if (row := connection.execute(_STANDING, (seq_of(version), version)).fetchone()) is None:
        raise StorageError(f"The ledger has lost the version {version} of “{system}”, as after a failover. Run verify.")
    name, archived, erasure = row
    if name not in (None, system):
        raise Conflict(f"“{system}” was renamed “{name}”. Use that name.")
    _refuse_archived(system, archived)
    return int(erasure)


def is_retired(connection: Connection, version: str) -> bool:
    return bool(scalar(connection, "SELECT retired FROM versions WHERE seq = ?", seq_of(version)))


def require_model(connection: Connection, version: str) -> None:
    if is_retired(connection, version):
        raise ModelErased(f"The model of {version_title(connection, seq_of(version))} was erased, so it cannot answer.")


def _refuse_archived(system: str, archived: bool) -> None:
    if archived:
        raise InputError(f"“{system}” is archived, so it takes no cases and no changes. Unarchive it first.")


def standing_of(connection: Connection, version: str) -> tuple[str, bool]:
    """Today's name of this version's system, and whether that is archived."""
    name, archived, _ = connection.execute(_STANDING, (seq_of(version), version)).fetchone() or (None, 0, 0)
    return name or "", bool(archived)


def built_from(connection: Connection, sample: str) -> str | None:
    """The first version that was calibrated on this sample."""
    version: str | None = scalar(connection, "SELECT id FROM versions WHERE sample = ? ORDER BY seq LIMIT 1", sample)
    return version


def former_names(connection: Connection, system: str) -> list[str]:
    return column(connection, "SELECT name FROM former_names WHERE system = ?", system)


def names_ever(connection: Connection) -> tuple[set[str], set[str]]:
    """The names that systems have now, and those that they had before a renaming."""
    former = column(connection, "SELECT former FROM system_events WHERE event = 'renamed'")
    return set(column(connection, "SELECT name FROM systems")), set(former)


def name_at(connection: Connection, system: str, seq: int) -> str:
    """What the system was called when record `seq` was written."""
    sql = "SELECT former FROM system_events WHERE system = ? AND event = 'renamed' AND seq > ? ORDER BY seq LIMIT 1"
    return scalar(connection, sql, system, seq) or system


def was_renamed(connection: Connection, system: str) -> bool:
    return bool(column(connection, "SELECT 1 FROM system_events WHERE system = ? AND event = 'renamed'", system))


def renaming(*tables: str) -> Handler:
    """The handler of a NameBody, for a view whose `tables` have a column `system`."""

    def rename(connection: Connection, entries: Sequence[Entry[NameBody]]) -> None:
        for entry, table in product(entries, tables):
            connection.execute(f"UPDATE {table} SET system = ? WHERE system = ?", (entry.body.new, entry.body.system))

    return rename


def version_title(connection: Connection, seq: int) -> str | None:
    """The system and the number of the version in record `seq`, in words. None if that record is no version."""
    sql = "SELECT v.system, count(*) FROM versions v JOIN versions o ON o.system = v.system AND o.seq <= v.seq "
    version = connection.execute(f"{sql} WHERE v.seq = ? GROUP BY 1", (seq,)).fetchone()
    return f"“{version[0]}” version {version[1]}" if version else None


def all_versions(connection: Connection) -> list[tuple[str, VersionBody]]:
    """Of every system, oldest first, with their ids."""
    records = (fetch_seq(connection, seq) for seq in column(connection, "SELECT seq FROM versions ORDER BY seq"))
    return [(record.id, record.read(VersionBody)) for record in records]


def changed_by_erasure(connection: Connection, version: str) -> int:
    """The last erasure that took something from this version, its examples or its model; or 0."""
    return scalar(connection, "SELECT erasure FROM versions WHERE seq = ?", seq_of(version)) or 0


def read_parts(connection: Connection, ids: Sequence[str]) -> bytes:
    records = [fetch(connection, id, PartBody.kind) for id in ids]
    if any(record.body is None and erasure_that_took(connection, record.seq) for record in records):
        raise ModelErased("This version's model was erased, because it had learned from erased examples.")
    return b"".join(intact(connection, record).read(PartBody).data for record in records)


def intact(connection: Connection, record: Record) -> Record:
    """The record, if its body matches its digest. A system is never run from one that does not."""
    stored = fetch_seq(connection, copy_of(connection, record.seq)) if record.redacted else record
    if stored.salt is not None and stored.body is not None and body_digest(stored.salt, stored.body) != stored.digest:
        raise StorageError(f"Record {stored.id} was changed after it was stored, so it is not used. Run verify.")
    return record


def _fingerprint(body: VersionBody) -> str:
    return sha256(msgspec.json.encode(body)).hexdigest()


def _on_versions(connection: Connection, entries: Sequence[Entry[VersionBody]]) -> None:
    for seq, id, time, body in entries:
        spec = msgspec.json.decode(body.model)
        origin = (spec["parts"]["examples"][-1][1], spec["report"]["fit"].get("sample")) if spec else (None, None)
        row = (seq, id, time, body.system, _fingerprint(body), *origin)
        connection.execute("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, 0, 0, 0)", row)


def _on_live(connection: Connection, entries: Sequence[Entry[LiveBody]]) -> None:
    for seq, _, time, body in entries:
        sql = "INSERT INTO systems VALUES (?, ?, ?, 0) ON CONFLICT (name) DO UPDATE SET live = excluded.live, "
        connection.execute(f"{sql}chosen = excluded.chosen", (body.system, body.version, body.chosen))
        connection.execute("UPDATE versions SET was_live = 1 WHERE seq = ?", (seq_of(body.version),))
        connection.execute("DELETE FROM former_names WHERE name = ?", (body.system,))
        connection.execute("INSERT INTO promotions VALUES (?, ?, ?, ?)", (seq, time, body.system, body.version))


def _on_archives(connection: Connection, entries: Sequence[Entry[ArchiveBody]]) -> None:
    for seq, _, time, body in entries:
        connection.execute("UPDATE systems SET archived = ? WHERE name = ?", (int(body.archived), body.system))
        row = (seq, time, body.system, "archived" if body.archived else "unarchived", None)
        connection.execute("INSERT INTO system_events VALUES (?, ?, ?, ?, ?)", row)


def _on_names(connection: Connection, entries: Sequence[Entry[NameBody]]) -> None:
    for entry in entries:
        old, new = entry.body.system, entry.body.new
        connection.execute("DELETE FROM former_names WHERE name = ?", (new,))
        connection.execute("INSERT INTO former_names VALUES (?, ?)", (old, old))
        row = (entry.seq, entry.time, old, "renamed", old)
        connection.execute("INSERT INTO system_events VALUES (?, ?, ?, ?, ?)", row)
        connection.execute("UPDATE systems SET name = ? WHERE name = ?", (new, old))
        renaming("versions", "promotions", "system_events", "former_names")(connection, [entry])


def _on_erasures(connection: Connection, entries: Sequence[Entry[ErasureBody]]) -> None:
    for seq, _, _, body in entries:
        connection.executemany("UPDATE versions SET retired = 1 WHERE id = ?", list(zip(body.retired)))
        changed = {*body.copies, *map(seq_of, (*body.versions, *body.retired))}
        for version in changed.intersection(column(connection, "SELECT seq FROM versions")):
            fingerprint = _fingerprint(fetch_seq(connection, version).read(VersionBody))
            sql = "UPDATE versions SET erasure = ?, fingerprint = ? WHERE seq = ?"
            connection.execute(sql, (seq, fingerprint, version))


VERSIONS = View(
    revision=1,
    tables={
        "versions": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, fingerprint TEXT, examples TEXT, "
        "sample TEXT, was_live INTEGER, retired INTEGER, erasure INTEGER)",
        "systems": "(name TEXT PRIMARY KEY, live TEXT, chosen TEXT, archived INTEGER)",
        "promotions": "(seq INTEGER PRIMARY KEY, time TEXT, system TEXT, version TEXT)",
        "system_events": "(seq INTEGER PRIMARY KEY, time TEXT, system TEXT, event TEXT, former TEXT)",
        "former_names": "(name TEXT PRIMARY KEY, system TEXT)",
    },
    on={
        VersionBody: _on_versions,
        LiveBody: _on_live,
        ArchiveBody: _on_archives,
        NameBody: _on_names,
        ErasureBody: _on_erasures,
    },
)
