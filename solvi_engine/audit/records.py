"""Reading the ledger for people and programs: search, decisions, batches, counts, changes and exports."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from solvi_engine.audit.decisions import DecisionReader, StoredDecision
from solvi_engine.audit.feed import FeedPage, latest_cursor, page_of
from solvi_engine.core.wording import shown, suggestion
from solvi_engine.errors import InputError, NotFound
from solvi_engine.ledger import decisions
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import Batch, BatchBody, DecisionBody
from solvi_engine.ledger.kinds import RECORD_KINDS
from solvi_engine.ledger.originals import parts_of, read_original
from solvi_engine.ledger.records import Record, seq_of
from solvi_engine.ledger.search import Query, search
from solvi_engine.ledger.versions import Versions, standing_of

if TYPE_CHECKING:
    import pandas as pd


class Records:
    """Reads the ledger. A workspace has one as `records`."""

    def __init__(self, ledger: Ledger, versions: Versions) -> None:
        self._versions = versions
        self._ledger = ledger

    def count(self) -> int:
        """How many records the ledger has, erased ones included."""
        return self._ledger.count()

    def get(self, id: str) -> Record:
        """One record of any kind. An erased one has no body.

        Args:
            id: The record's id.
        """
        return self._ledger.get(id)

    def original(self, digest: str) -> bytes:
        """The file that a case was read from. One that was erased, or never stored, is NotFound.

        Args:
            digest: The case's input `original`.
        """
        return self._ledger.query(read_original, digest)

    def has_original(self, digest: str) -> bool:
        """Whether `original` has the file with this `digest`."""
        return bool(self._ledger.query(parts_of, digest))

    def search(self, query: Query | None = None, *, before: int | None = None, limit: int = 50) -> list[Record]:
        """The records that match, newest first.

        Args:
            query: What to look for; by default, everything.
            before: For the next page: the `seq` of the last record that you got.
            limit: The most records to return.
        """
        if query and query.kind is not None and query.kind not in RECORD_KINDS:
            raise InputError(f"There is no kind of record {shown(query.kind)}. {suggestion(query.kind, RECORD_KINDS)}")
        return search(self._ledger, query or Query(), before=before, limit=limit)

    def decision(self, id: str) -> StoredDecision:
        """One stored decision, with its final answers.

        Args:
            id: The decision's id.
        """
        seq = self._ledger.get(id, DecisionBody.kind).seq
        if found := list(self.decisions(first=seq, last=seq)):
            return found[0]
        raise NotFound(f"Decision {id} was erased.")

    def decisions(
        self, system: str | None = None, first: int | None = None, last: int | None = None
    ) -> Iterator[StoredDecision]:
        """The stored decisions, oldest first.

        Args:
            system: Only those of the system with this name.
            first: Only from this record number on.
            last: Only up to this record number.
        """
        with self._ledger.database.read() as connection:
            yield from DecisionReader(connection).between(first, last, system)

    def changes(
        self,
        system: str | None = None,
        *,
        since: str | datetime | None = None,
        key: str | None = None,
        limit: int = 100,
    ) -> FeedPage:
        """The decisions that were made or changed after a point in the ledger, each as it stands now.

        Args:
            system: Only those of the system with this name.
            since: The `cursor` of the page before, or a time, which is in UTC unless it names a zone. By default, the
                ledger's start.
            key: Only those of the case with this key.
            limit: The most decisions to return.

        Returns:
            A page with `decisions`, the ids of `erased` ones, the next `cursor`, and whether there are `more` already.
        """
        if type(limit) is not int or limit < 1:
            raise InputError(f"limit is a whole number from 1 up; got {shown(limit)}.")
        if system is not None:
            self._versions.of(system)  # refuses an unknown name
        return self._ledger.query(page_of, system, key, since, limit)

    def latest(self, system: str, count: int, first: int = 0) -> list[StoredDecision]:
        """The latest decisions of a system, oldest first.

        Args:
            system: The system's name.
            count: How many answers to go back. A decision has one for each question.
            first: Only from this record number on.
        """
        answers = self._ledger.query(decisions.latest_answers, system, count, first)
        return list(self.decisions(system, answers[-1][0])) if answers else []

    def batches(self, system: str | None = None, limit: int = 20) -> list[Batch]:
        """The latest files or lists that were decided together, newest first.

        Args:
            system: Only those of the system with this name.
            limit: The most batches to return.
        """
        return self._ledger.query(decisions.latest_batches, system, limit)

    def batch_of(self, first_decision_id: str) -> str:
        """The id of a batch.

        Args:
            first_decision_id: The id of its first decision.
        """
        return self._ledger.query(fetch_seq, seq_of(first_decision_id) - 1).id

    def routes(self, system: str, version: str | None = None) -> dict[str, int]:
        """How many answers came by each route: a check, System 1, System 2 or a person.

        Args:
            system: The system's name.
            version: The id of one version; by default, all count.
        """
        return self._ledger.query(decisions.route_counts, system, version)

    def export(
        self, system: str | None = None, *, batch: str | None = None, since: str | datetime | None = None
    ) -> "pd.DataFrame":
        """The decisions as a table, each with its input as typed, its answer and its final answer.

        `frame.attrs["cursor"]` is the `since` for the next export.

        Args:
            system: Only those of the system with this name.
            batch: The id of a batch: the rows of its file in order, each with the decision that stands for it.
            since: Only those that were made or changed after this cursor or time, as in `changes`.
        """
        from solvi_engine.audit.downloads import table_of

        if batch and since is not None:
            raise InputError("Give either a batch or since, not both.")
        if system:
            self._versions.of(system)  # refuses an unknown name
        with self._ledger.database.read() as connection:
            reader = DecisionReader(connection)
            if batch:
                table = table_of(reader.for_rows(_rows_of(connection, batch, system)))
            elif since is not None:
                page = page_of(connection, system, None, since, None)
                table = table_of(page.decisions, erased=page.erased)
            else:
                table = table_of(reader.between(None, None, system))
            table.attrs["cursor"] = latest_cursor(connection)
        return table


def _rows_of(connection: Connection, batch_id: str, system: str | None) -> list[int]:
    """The decision of each row of a batch's file."""
    record = fetch(connection, batch_id, BatchBody.kind)
    batch = record.read(BatchBody)
    if system and (owner := standing_of(connection, batch.version)[0]) != system:
        raise InputError(f"The batch {record.id} belongs to “{owner}”, not to “{system}”.")
    return list(batch.rows or range(record.seq + 1, record.seq + 1 + batch.count))
