"""The knowledge store as users call it."""

import hashlib
import tempfile
import weakref
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from solvi_engine.agent.purpose import Purpose
from solvi_engine.core.decision import Read
from solvi_engine.core.wording import encodable, shown
from solvi_engine.errors import InputError, NotFound
from solvi_engine.knowledge.effects import Retraction
from solvi_engine.knowledge.items import Items
from solvi_engine.knowledge.records import FactBody, ImportBody, RetractionBody, runs_of
from solvi_engine.knowledge.standing import (
    Ground,
    Key,
    grounds_of,
    key_of,
    read_of,
    same,
    standing,
    value_of,
    value_text,
)
from solvi_engine.knowledge.telling import (
    Imported,
    Triple,
    append_import,
    checked_fact,
    checked_teller,
    compare_import,
    facts_of_table,
    premises_of,
)
from solvi_engine.ledger.chain import fetch, fetch_seq
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.records import seq_of
from solvi_engine.retraction import Proposal, carry_out
from solvi_engine.system import System, check_storage

if TYPE_CHECKING:
    from solvi_engine.workspace import Workspace

Moment = date | str | None


class Knowledge(Items, Purpose):
    """Facts with their sources. Without `storage` they live in a temporary workspace that goes with this object."""

    def __init__(self, storage: "Workspace | None" = None, *, vocabulary: Any = None, actions: Any = None) -> None:
        check_storage(storage)
        if storage is None:
            from solvi_engine.workspace import Workspace

            folder = tempfile.TemporaryDirectory(prefix="solvi-knowledge-")
            storage = Workspace(folder.name)
            weakref.finalize(self, _discard, storage, folder)
        Items.__init__(self, storage.ledger)
        Purpose.__init__(self, vocabulary, actions)
        self.storage = storage

    def tell(
        self, fact: Triple, *, source: str, by: str, derived_from: Iterable[str] = (), supersede: bool = False
    ) -> str:
        """Record one claim and return its id. It replaces what `by` said before; with `supersede`, what anyone said.

        A different value from someone else is a dispute. The same value from someone else is a further ground.
        """
        body = FactBody(*checked_fact(fact), *checked_teller(source, by), supersede=bool(supersede))
        with self._database.write() as connection:
            premises = [derived_from] if isinstance(derived_from, str) else derived_from or ()
            return self._ledger.append(connection, [premises_of(connection, body, premises)])[0]

    def tell_many(self, facts: Iterable[Triple], *, source: str, by: str, name: str | None = None) -> list[str]:
        """Record all of them or none, as one import that can be retracted whole."""
        teller = checked_teller(source, by)
        checked: list[Triple] = []
        try:
            checked.extend(map(checked_fact, facts))
        except InputError as error:
            raise InputError(f"Fact {len(checked) + 1:,}: {error}") from None
        if not checked:
            return []
        with self._database.write() as connection:
            return append_import(self._ledger, connection, checked, *teller, ImportBody(len(checked), name))[1]

    def import_table(
        self,
        table: Any,
        key: str,
        columns: Sequence[str] | None = None,
        *,
        source: str,
        by: str,
        name: str | None = None,
        preview: bool = False,
    ) -> Imported:
        """One fact for each filled cell of `columns`, about the row's `key`. What `by` said is not added again."""
        source, by = checked_teller(source, by)
        facts, notes = facts_of_table(table, key, columns)
        with self._database.read() if preview else self._database.write() as connection:
            result, news, header = compare_import(connection, facts, by, name)
            if not preview:
                result.id = append_import(self._ledger, connection, news, source, by, header)[0]
        result.notes = notes
        return result

    def value(self, subject: object, relation: object, default: Any = None) -> Any:
        """The value that stands, or `default` where there is none or it is disputed."""
        return value_of(self.look_up(key_of(subject, relation)), default)

    def look_up(self, key: Key) -> Read:
        if not all(encodable(part) == part for part in key):  # no fact can have been told about it
            return read_of(key, [])
        with self._database.read() as connection:
            return read_of(key, standing(grounds_of(connection, key)))

    def fingerprint(self) -> str:
        """A hash of every live claim: its value, source and teller, and whether it stands. No ids, no times."""
        digest = hashlib.sha256()
        sql = (
            "SELECT subject, relation, source, seq, value, teller, supersede, place, live FROM facts "
            "WHERE live = 1 ORDER BY 1, 2, seq"
        )
        with self._database.read() as connection:
            for key, rows in groupby(connection.execute(sql), itemgetter(0, 1)):
                grounds = {Ground._make(row[3:]): row[2] for row in rows}
                stands = set(standing(grounds)) if len(grounds) > 1 else grounds
                claims: dict[tuple[str, str, str], bool] = {}
                for ground, source in grounds.items():
                    claim = (ground.value, source, ground.teller)
                    claims[claim] = claims.get(claim, False) or ground in stands
                digest.update(value_text([key, sorted(claims.items())]).encode())
        return digest.hexdigest()

    def retract(
        self, item_id: str, *, why: str = "", by: str = "", systems: Sequence[System] = (), preview: bool = False
    ) -> Retraction:
        """Take back one item, or with an import's id, the whole import. `systems` brings the code to run decisions
        again. Confirming sends the changed answers to the queue; the stored decisions stay as they are."""

        def propose(connection: Connection) -> Proposal:
            record = fetch(connection, item_id)
            table = {FactBody.kind: "facts", ImportBody.kind: "imports"}.get(record.kind)
            if table is None:
                raise NotFound(f"{record.id} is a {record.kind} record, not a knowledge item or an import.")
            if connection.execute(f"SELECT withdrawals FROM {table} WHERE seq = ?", (record.seq,)).fetchone() != (0,):
                raise InputError(f"{record.id} is already retracted or erased.")
            return Proposal(
                RetractionBody(runs_of([record.seq])) if table == "facts" else RetractionBody(imports=(record.seq,))
            )

        return carry_out(self.storage, propose, why, by, systems, preview)

    def retract_teller(
        self,
        teller: str,
        *,
        since: Moment = None,
        until: Moment = None,
        why: str = "",
        by: str = "",
        systems: Sequence[System] = (),
        preview: bool = False,
    ) -> Retraction:
        """Take back everything that `teller` said in a period: facts, reviews and outcomes. Days are whole, in UTC."""
        period = (_stamp(since), _stamp(until, end=True))

        def propose(connection: Connection) -> Proposal:
            conditions, values = where([("teller = ?", teller), ("time >= ?", period[0]), ("time < ?", period[1])])
            sql = f"SELECT seq FROM facts WHERE withdrawals = 0 AND {conditions}"
            items = [seq for (seq,) in connection.execute(sql, values)]
            reviews = connection.execute(
                "SELECT seq, question, review FROM queue q "
                "WHERE reviewer = ? AND EXISTS (SELECT 1 FROM answers a WHERE a.seq = q.seq)",
                (teller,),
            )
            outcomes = connection.execute("SELECT seq, question, outcome FROM outcomes WHERE person = ?", (teller,))
            labels = tuple(
                label
                for label in (*reviews.fetchall(), *outcomes.fetchall())
                if (period[0] or "") <= fetch_seq(connection, seq_of(label[2])).time < (period[1] or "~")
            )
            if not items and not labels:
                raise NotFound(
                    f"Nothing that {shown(teller)} said{' in that period' * any(period)} is left to take back."
                )
            return Proposal(RetractionBody(runs_of(items)), labels=labels)

        return carry_out(self.storage, propose, why, by, systems, preview)

    def correct(
        self,
        item_id: str,
        value: Any,
        *,
        why: str = "",
        by: str = "",
        systems: Sequence[System] = (),
        preview: bool = False,
    ) -> Retraction:
        """Replace a wrong value, as if the right one had been known all along."""

        def propose(connection: Connection) -> Proposal:
            record = fetch(connection, item_id, FactBody.kind)
            old = record.read(FactBody)
            stands = standing(grounds_of(connection, (old.subject, old.relation)))
            wrong = [ground for ground in stands if same(ground.value, value_text(old.value))]
            if record.seq not in [ground.seq for ground in wrong]:
                raise InputError(
                    f"{record.id} no longer stands, so there is nothing to correct. Tell the right value instead."
                )
            subject, relation, packed = checked_fact((old.subject, old.relation, value))
            if same(value_text(packed), wrong[0].value):
                raise InputError(f"{shown(value)} is the value that it already has.")
            teller = checked_teller("person", by or "a preview")
            correction = FactBody(subject, relation, packed, *teller, supersede=True, place=min(g.place for g in wrong))
            return Proposal(RetractionBody(runs_of([ground.seq for ground in wrong])), correction)

        return carry_out(self.storage, propose, why, by, systems, preview)

    def undo(
        self, retraction_id: str, *, why: str = "", by: str = "", systems: Sequence[System] = (), preview: bool = False
    ) -> Retraction:
        """Let a retraction or a correction no longer count. The cases that it queued leave, unless answered."""

        def propose(connection: Connection) -> Proposal:
            record = fetch(connection, retraction_id, RetractionBody.kind)
            sql = "SELECT undoes, undone FROM retractions WHERE seq = ?"
            if any(connection.execute(sql, (record.seq,)).fetchone()):
                raise InputError(
                    f"{record.id} is undone already, or is itself an undo. Retract the items again instead."
                )
            sql = "SELECT seq FROM facts WHERE seq = ? AND place != seq"  # its correction comes right after it
            corrections = [seq for (seq,) in connection.execute(sql, (record.seq + 1,))]
            return Proposal(RetractionBody(runs_of(corrections), undoes=record.seq))

        return carry_out(self.storage, propose, why, by, systems, preview)


def _stamp(moment: Moment, end: bool = False) -> str | None:
    """As the ledger writes times. At the `end` of a period, a day runs to its midnight."""
    if moment is None:
        return None
    try:
        given = (date if len(moment) == 10 else datetime).fromisoformat(moment) if isinstance(moment, str) else moment
        if not isinstance(given, datetime):
            given = datetime.combine(given, time.max if end else time.min)
        in_utc = given.astimezone(UTC).replace(tzinfo=None) if given.tzinfo else given
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"Write a day as 2026-03-01, or a moment as 2026-03-01T14:30; got {shown(moment)}.") from None
    return in_utc.isoformat(timespec="microseconds") + "Z"


def _discard(storage: "Workspace", folder: tempfile.TemporaryDirectory[str]) -> None:
    storage.close()
    folder.cleanup()
