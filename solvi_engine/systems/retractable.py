"""The ways to take knowledge back. They stand above the systems, because each runs stored decisions again."""

from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import UTC, date, datetime, time
from typing import Any

from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError, NotFound
from solvi_engine.knowledge.corrections import correction_of
from solvi_engine.knowledge.effects import Retraction
from solvi_engine.knowledge.facts import Facts
from solvi_engine.knowledge.index import disputed_among
from solvi_engine.knowledge.records import FactBody, ImportBody, RetractionBody, runs_of
from solvi_engine.knowledge.retractions import can_retract, can_undo, corrections_of, told_by, upheld_by
from solvi_engine.knowledge.revisions import revisions_in_words
from solvi_engine.knowledge.standing import Key
from solvi_engine.knowledge.telling import checked_teller
from solvi_engine.ledger.chain import fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody
from solvi_engine.ledger.records import seq_of
from solvi_engine.review.labels import standing_labels
from solvi_engine.review.revisions import Revision
from solvi_engine.review.set_aside import reviews_set_aside
from solvi_engine.systems.reconsidering import reconsider
from solvi_engine.systems.registry import StorageWithRegistry
from solvi_engine.systems.retraction import FindSteps, Withdrawal, carry_out
from solvi_engine.systems.system import System

Moment = date | str | None


class RetractableFacts(Facts):
    def __init__(self, storage: StorageWithRegistry, find_steps: FindSteps) -> None:
        super().__init__(storage.ledger)
        self.storage = storage
        self._find_steps = find_steps

    def retract(
        self, item_id: str, *, why: str = "", by: str = "", systems: Sequence[System] = (), preview: bool = False
    ) -> Retraction:
        """Take back an item or an import, and report which stored decisions that changes.

        The decisions whose answer changes go to the queue, as do those that a person answered with a value on screen
        that changes. Their records stay as they are.

        Args:
            item_id: The id of an item, or of a whole import.
            why: Their reason, for the ledger. A preview needs none.
            by: Who does it, for the ledger. A preview needs none.
            systems: Systems whose code is needed to run their decisions again, and is not loaded yet.
            preview: Whether to only report what would happen.
        """

        def propose(connection: Connection) -> Withdrawal:
            record = fetch(connection, item_id)
            if record.kind not in (FactBody.kind, ImportBody.kind):
                raise NotFound(f"{record.id} is a {record.kind} record, not a knowledge item or an import.")
            if not can_retract(connection, record):
                raise InputError(f"{record.id} is already retracted or erased.")
            if record.kind == ImportBody.kind:
                return Withdrawal(RetractionBody(imports=(record.seq,)))
            return Withdrawal(RetractionBody(runs_of([record.seq])))

        return self._carry_out(propose, why, by, systems, preview)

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
        """Take back everything that someone said: facts, reviews and outcomes.

        Args:
            teller: Their name, as it was recorded.
            since: Only from this day or moment on, in UTC.
            until: Only up to this moment, or to the end of this day.
            why: Their reason, for the ledger. A preview needs none.
            by: Who does it, for the ledger. A preview needs none.
            systems: Systems whose code is needed to run their decisions again, and is not loaded yet.
            preview: Whether to only report what would happen.
        """
        period = (_stamp(since), _stamp(until, end=True))

        def propose(connection: Connection) -> Withdrawal:
            items = told_by(connection, teller, *period)
            given = [label[:3] for label in standing_labels(connection, by=teller)]
            labels = tuple(
                label
                for label in [*given, *reviews_set_aside(connection, teller)]
                if (period[0] or "") <= fetch_seq(connection, seq_of(label[2])).time < (period[1] or "~")
            )
            if not items and not labels:
                raise NotFound(
                    f"Nothing that {shown(teller)} said{' in that period' * any(period)} is left to take back."
                )
            return Withdrawal(RetractionBody(runs_of(items)), labels=labels)

        return self._carry_out(propose, why, by, systems, preview)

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
        """Replace a wrong value, as if the right one had been known all along.

        Args:
            item_id: The id of the wrong item.
            value: The right value.
            why: Their reason, for the ledger. A preview needs none.
            by: Who does it, for the ledger. A preview needs none.
            systems: Systems whose code is needed to run their decisions again, and is not loaded yet.
            preview: Whether to only report what would happen.
        """

        def propose(connection: Connection) -> Withdrawal:
            wrong, right = correction_of(connection, item_id, value)
            teller = checked_teller("person", by or "a preview")
            correction = FactBody(*right, *teller, supersede=True, place=min(g.place for g in wrong))
            return Withdrawal(RetractionBody(runs_of([ground.seq for ground in wrong])), correction)

        return self._carry_out(propose, why, by, systems, preview)

    def undo(
        self, retraction_id: str, *, why: str = "", by: str = "", systems: Sequence[System] = (), preview: bool = False
    ) -> Retraction:
        """Reverse a retraction or a correction. What it sent back stands again; answers given since then go back.

        Args:
            retraction_id: The id of the retraction or the correction.
            why: Their reason, for the ledger. A preview needs none.
            by: Who does it, for the ledger. A preview needs none.
            systems: Systems whose code is needed to run their decisions again, and is not loaded yet.
            preview: Whether to only report what would happen.
        """

        def propose(connection: Connection) -> Withdrawal:
            record = fetch(connection, retraction_id, RetractionBody.kind)
            if not can_undo(connection, record.seq):
                raise InputError(
                    f"{record.id} is undone already, is itself an undo, or is part of an import. "
                    "Retract the items or that import instead."
                )
            return Withdrawal(RetractionBody(runs_of(corrections_of(connection, record.seq)), undoes=record.seq))

        return self._carry_out(propose, why, by, systems, preview)

    def revisions(self, decision_id: str) -> list[Revision]:
        """How the values that a decision looked up have changed since, by whom and why. Oldest first.

        Args:
            decision_id: The decision's id.
        """
        with self._database.read() as connection:
            return revisions_in_words(connection, fetch(connection, decision_id, DecisionBody.kind))

    def follow(self, connection: Connection, items: Collection[int], cause: int, reason: int) -> None:
        """Update the decisions after a dispute was settled, or its settlement was taken back.

        Args:
            connection: The transaction in which that happened.
            items: The numbers of the items that were told or taken back.
            cause: The number of the record that did it.
            reason: The number of the record that says by whom and why.
        """
        reconsider(self.storage.registry, connection, items, catch_up="disputed").send_back(cause, reason)

    def _told(self, connection: Connection, cause: str, items: Sequence[str], disputed: Mapping[Key, str]) -> None:
        """A new item is news, and reaches no stored decision, unless it ends a dispute or revives what had fallen."""
        first, still = seq_of(items[0]), disputed_among(connection, disputed) if disputed else ()
        if settling := [seq_of(id) for key, id in disputed.items() if key not in still]:
            self.follow(connection, settling, seq_of(cause), first)
        if upheld := upheld_by(connection, range(first, first + len(items))):
            reconsider(self.storage.registry, connection, upheld).send_back(seq_of(cause), first)

    def _carry_out(
        self, propose: Callable[[Connection], Withdrawal], why: str, by: str, systems: Sequence[System], preview: bool
    ) -> Retraction:
        return carry_out(self.storage.registry, self._find_steps, propose, why, by, systems, preview)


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
