"""Versions of a system: each is stored once, and decisions point to theirs."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256

import msgspec

from solvi_engine.core.catalog import Lookup, Role
from solvi_engine.core.conditions import Condition
from solvi_engine.core.questions import Option, Question
from solvi_engine.core.wording import suggestion
from solvi_engine.errors import NotFound, StorageError
from solvi_engine.ledger.chain import Ledger, fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import Body, Record, body_digest
from solvi_engine.ledger.views import Entry, View, scalar

PART_BYTES = 2**19  # a model is cut into records that are much smaller than a page of records in memory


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


@dataclass(frozen=True)
class Version:
    id: str
    system: str
    number: int  # 1, 2, 3... within the system
    time: str
    live: bool


class Versions:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._bodies: dict[str, VersionBody] = {}

    def save(self, connection: Connection, body: VersionBody) -> str:
        """The id of this version, which is stored now unless it was before."""
        sql = "SELECT id FROM versions WHERE system = ? AND fingerprint = ?"
        return scalar(connection, sql, body.system, _fingerprint(body)) or self._ledger.append(connection, [body])[0]

    def make_live(self, connection: Connection, live: LiveBody) -> None:
        if scalar(connection, "SELECT live FROM systems WHERE name = ?", live.system) != live.version:
            self._ledger.append(connection, [live])

    def save_parts(self, connection: Connection, data: bytes) -> list[str]:
        parts = [PartBody(data[start : start + PART_BYTES]) for start in range(0, len(data), PART_BYTES)]
        return self._ledger.append(connection, parts)

    def load_parts(self, ids: Sequence[str]) -> bytes:
        with self._ledger.database.read() as connection:
            return b"".join(intact(fetch(connection, id, PartBody.kind)).read(PartBody).data for id in ids)

    def body(self, id: str) -> VersionBody:
        if id not in self._bodies:
            self._bodies[id] = intact(self._ledger.get(id, VersionBody.kind)).read(VersionBody)
        return self._bodies[id]

    def names(self) -> list[str]:
        return [name for (name,) in self._ledger.database.rows("SELECT name FROM systems ORDER BY name")]

    def of(self, system: str) -> list[Version]:
        """Oldest first."""
        rows = self._ledger.database.rows(
            "SELECT v.id, v.time, v.id = s.live FROM versions v JOIN systems s ON s.name = v.system "
            "WHERE v.system = ? ORDER BY v.seq",
            (system,),
        )
        if not rows:
            raise NotFound(f"This workspace has no system “{system}”. {suggestion(system, self.names())}")
        return [Version(id, system, number, time, bool(live)) for number, (id, time, live) in enumerate(rows, 1)]

    def find(self, system: str, number: int | None = None) -> Version:
        """The version with this number, or the live one."""
        versions = self.of(system)
        for version in versions:
            if version.live if number is None else version.number == number:
                return version
        raise NotFound(f"“{system}” has no version {number}; its versions are 1 to {len(versions)}.")

    def get(self, id: str) -> Version:
        return next(version for version in self.of(self.body(id).system) if version.id == id)

    def promotions(self, system: str) -> list[tuple[int, str, str, str | None]]:
        """Each time a version went live, oldest first: the record's number and time, the version's id, and why."""
        sql = "SELECT seq, time, version, why FROM promotions WHERE system = ? ORDER BY seq"
        return self._ledger.database.rows(sql, (system,))


def version_title(connection: Connection, seq: int) -> str | None:
    """The system and the number of the version in record `seq`, in words. None if that record is no version."""
    sql = "SELECT v.system, count(*) FROM versions v JOIN versions o ON o.system = v.system AND o.seq <= v.seq "
    version = connection.execute(f"{sql} WHERE v.seq = ? GROUP BY 1", (seq,)).fetchone()
    return f"“{version[0]}” version {version[1]}" if version else None


def intact(record: Record) -> Record:
    """The record, if its body matches its digest. A system is never run from one that does not."""
    if record.salt is not None and record.body is not None and body_digest(record.salt, record.body) != record.digest:
        raise StorageError(f"Record {record.id} was changed after it was stored, so it is not used. Run verify.")
    return record


def _fingerprint(body: VersionBody) -> str:
    return sha256(msgspec.json.encode(body)).hexdigest()


def _on_versions(connection: Connection, entries: Sequence[Entry[VersionBody]]) -> None:
    rows = [(seq, id, time, body.system, _fingerprint(body)) for seq, id, time, body in entries]
    connection.executemany("INSERT INTO versions VALUES (?, ?, ?, ?, ?)", rows)


def _on_live(connection: Connection, entries: Sequence[Entry[LiveBody]]) -> None:
    connection.executemany(
        "INSERT INTO systems VALUES (?, ?, ?) "
        "ON CONFLICT (name) DO UPDATE SET live = excluded.live, since = excluded.since",
        [(body.system, body.version, seq) for seq, _, _, body in entries],
    )
    rows = [(seq, time, body.system, body.version, body.why) for seq, _, time, body in entries]
    connection.executemany("INSERT INTO promotions VALUES (?, ?, ?, ?, ?)", rows)


VERSIONS = View(
    revision=1,
    tables={
        "versions": "(seq INTEGER PRIMARY KEY, id TEXT, time TEXT, system TEXT, fingerprint TEXT)",
        "systems": "(name TEXT PRIMARY KEY, live TEXT, since INTEGER)",
        "promotions": "(seq INTEGER PRIMARY KEY, time TEXT, system TEXT, version TEXT, why TEXT)",
    },
    on={VersionBody: _on_versions, LiveBody: _on_live},
)
