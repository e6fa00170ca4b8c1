"""A reviewer's proposal to take something back or to correct it. Only an admin can act on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from solvi_engine.core.wording import MAX_NOTE, checked_text
from solvi_engine.errors import Conflict, InputError
from solvi_engine.knowledge.corrections import correction_of
from solvi_engine.knowledge.items import fact_at
from solvi_engine.knowledge.records import FactBody, ImportBody
from solvi_engine.knowledge.retractions import can_retract
from solvi_engine.knowledge.standing import same, value_text
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import add_followups
from solvi_engine.ledger.records import Body, Record, seq_of
from solvi_engine.ledger.values import unpack
from solvi_engine.ledger.views import Entry, View, column


class ProposalBody(Body):
    kind = "proposal"
    item: str  # a fact or an import
    by: str
    why: str
    declines: bool = False  # it turns down the open proposals of the same change
    value: Any = None  # packed: the right one, for a correction


class OpenProposal(NamedTuple):
    item: str
    time: str
    by: str
    why: str
    id: str
    about: str  # the item in words
    value: Any  # the right one, or None for a retraction


def _on_proposals(connection: Connection, entries: Sequence[Entry[ProposalBody]]) -> None:
    rows = [(seq_of(body.item), seq, int(body.declines)) for seq, _, _, body in entries]
    add_followups(connection, (row[:2] for row in rows))
    connection.executemany("INSERT INTO proposals VALUES (?, ?, ?)", rows)


def _forget_proposals(connection: Connection, entries: Sequence[Entry[ProposalBody]]) -> None:
    rows = [(seq_of(entry.body.item), entry.seq) for entry in entries]
    connection.executemany("DELETE FROM proposals WHERE target = ? AND seq = ?", rows)


PROPOSALS = View(
    revision=1,
    tables={"proposals": "(target INTEGER, seq INTEGER, declines INTEGER, PRIMARY KEY (target, seq)) WITHOUT ROWID"},
    on={ProposalBody: _on_proposals},
    forget={ProposalBody: _forget_proposals},
)


class Proposals:
    """Reviewers' proposals to retract or correct knowledge. A workspace has one as `proposals`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def add(self, item_id: str, *, by: str, why: str, value: Any = None, declines: bool = False) -> str:
        """Propose a retraction or a correction, and return the record's id. Saying it again changes nothing.

        Args:
            item_id: The id of an item, or for a retraction, of an import.
            by: Who proposes it.
            why: Their reason.
            value: The right value, for a correction.
            declines: Instead, turn down the open proposals of this very change.
        """
        by, why = checked_text(by, "A name"), checked_text(why, "The reason", MAX_NOTE)
        with self._ledger.database.write() as connection:
            record = fetch(connection, item_id)
            if record.kind not in (FactBody.kind, ImportBody.kind) or record.body is None:
                raise InputError(f"{record.id} is not a knowledge item or an import.")
            if not can_retract(connection, record):
                raise InputError(f"{record.id} is already retracted.")
            packed = None if value is None else correction_of(connection, record.id, value)[1][2]
            alike = [one for one in _open_for(connection, record.seq) if _same(one.read(ProposalBody).value, packed)]
            if declines and not alike:
                raise Conflict(f"No such proposal for {record.id} is open. It may have been dealt with meanwhile.")
            if not declines and (own := [one.id for one in alike if one.read(ProposalBody).by == by]):
                return own[0]
            return self._ledger.append(connection, [ProposalBody(record.id, by, why, bool(declines), packed)])[0]

    def decline(self, proposal_id: str, *, by: str, why: str) -> str:
        """Turn a proposal down, with any others of the same change. Returns the record's id.

        Args:
            proposal_id: The proposal's id.
            by: Who does it, for the ledger.
            why: Their reason, for the ledger.
        """
        proposal = self._ledger.get(proposal_id, ProposalBody.kind).read(ProposalBody)
        return self.add(proposal.item, by=by, why=why, value=unpack(proposal.value), declines=True)

    def open(self) -> list[OpenProposal]:
        """Those that can still be carried out, and were not declined. Oldest first."""
        sql = (
            "SELECT DISTINCT target FROM proposals p "
            "WHERE EXISTS (SELECT 1 FROM facts WHERE seq = p.target AND retracted = 0) "
            "OR EXISTS (SELECT 1 FROM imports WHERE seq = p.target AND withdrawals = 0)"
        )
        found = []
        with self._ledger.database.read() as connection:
            for target in column(connection, sql):
                for record in _open_for(connection, target):
                    body, item = record.read(ProposalBody), fetch_seq(connection, target)
                    fact = fact_at(connection, target) if item.kind == FactBody.kind else None
                    if body.value is None or (fact and fact.state in ("stands", "disputed")):
                        about = str(fact) if fact else f"the import {item.read(ImportBody).name or item.id}"
                        said = (record.time, body.by, body.why, record.id, about, unpack(body.value))
                        found.append(OpenProposal(body.item, *said))
        return sorted(found, key=lambda proposal: seq_of(proposal.id))


def _open_for(connection: Connection, target: int) -> list[Record]:
    records: list[Record] = []
    for seq in column(connection, "SELECT seq FROM proposals WHERE target = ? ORDER BY seq", target):
        if (body := (record := fetch_seq(connection, seq)).read(ProposalBody)).declines:
            records = [one for one in records if not _same(one.read(ProposalBody).value, body.value)]
        else:
            records.append(record)
    return records


def _same(one: Any, other: Any) -> bool:
    return same(value_text(one), value_text(other))
