"""A reviewer's proposal to take something back. Only an admin can act on it."""

from collections.abc import Sequence
from typing import NamedTuple

from solvi_engine.core.wording import MAX_NOTE, checked_text
from solvi_engine.errors import InputError
from solvi_engine.knowledge.records import FactBody, ImportBody
from solvi_engine.ledger.chain import Ledger, fetch, fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import add_followups
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.views import Entry, View, column


class ProposalBody(Body):
    kind = "proposal"
    item: str  # a fact or an import
    by: str
    why: str
    declines: bool = False  # it turns down the open proposals for this item


class OpenProposal(NamedTuple):
    item: str
    time: str
    by: str
    why: str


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
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def add(self, item_id: str, *, by: str, why: str, declines: bool = False) -> str:
        by, why = checked_text(by, "A name"), checked_text(why, "The reason", MAX_NOTE)
        with self._ledger.database.write() as connection:
            record = fetch(connection, item_id)
            if record.kind not in (FactBody.kind, ImportBody.kind) or record.body is None:
                raise InputError(f"{record.id} is not a knowledge item or an import.")
            return self._ledger.append(connection, [ProposalBody(record.id, by, why, bool(declines))])[0]

    def open(self) -> list[OpenProposal]:
        """Those whose item is neither retracted nor declined."""
        sql = (
            "SELECT seq FROM proposals p WHERE NOT EXISTS "
            "(SELECT 1 FROM proposals d WHERE d.target = p.target AND d.seq >= p.seq AND d.declines = 1) "
            "AND (EXISTS (SELECT 1 FROM facts WHERE seq = p.target AND retracted = 0) "
            "OR EXISTS (SELECT 1 FROM imports WHERE seq = p.target AND withdrawals = 0)) ORDER BY seq"
        )
        with self._ledger.database.read() as connection:
            records = [fetch_seq(connection, seq) for seq in column(connection, sql)]
        bodies = [(record.time, record.read(ProposalBody)) for record in records]
        return [OpenProposal(body.item, time, body.by, body.why) for time, body in bodies]
