"""A reviewer's proposal to take something back. Only an admin can act on it."""

from collections.abc import Sequence
from typing import NamedTuple

from solvi_engine.core.wording import MAX_NOTE, checked_text
from solvi_engine.errors import InputError
from solvi_engine.knowledge.records import FactBody, ImportBody
from solvi_engine.ledger.chain import Ledger, fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import add_followups
from solvi_engine.ledger.records import Body, seq_of
from solvi_engine.ledger.views import Entry, View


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
    for seq, _, time, body in entries:
        add_followups(connection, [(seq_of(body.item), seq)])
        if body.declines:
            connection.execute("DELETE FROM proposals WHERE target = ?", (seq_of(body.item),))
        else:
            row = (seq, seq_of(body.item), body.item, time, body.by, body.why)
            connection.execute("INSERT INTO proposals VALUES (?, ?, ?, ?, ?, ?)", row)


PROPOSALS = View(
    revision=1,
    tables={"proposals": "(seq INTEGER PRIMARY KEY, target INTEGER, item TEXT, time TEXT, person TEXT, why TEXT)"},
    on={ProposalBody: _on_proposals},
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
        rows = self._ledger.database.rows(
            "SELECT item, time, person, why FROM proposals p "
            "WHERE EXISTS (SELECT 1 FROM facts WHERE seq = p.target AND retracted = 0) "
            "OR EXISTS (SELECT 1 FROM imports WHERE seq = p.target AND withdrawals = 0) ORDER BY seq"
        )
        return list(map(OpenProposal._make, rows))
