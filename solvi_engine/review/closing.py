"""Keeps the queue's `closed` column true: nobody is asked about a closed decision, or about an archived system.

The rows stay, with their answers and assignments, so that they wait again as they were if the cause is lifted. This
view comes after the queue's own, and so also catches the items that a retraction sends back.
"""

from collections.abc import Iterable, Sequence

from solvi_engine.ledger.cases import closing_of, closings
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, WithdrawalBody, system_of
from solvi_engine.ledger.erasures import ErasureBody
from solvi_engine.ledger.versions import ArchiveBody, is_archived
from solvi_engine.ledger.views import Entry, View, column, dropping, scalar
from solvi_engine.review import records
from solvi_engine.review.view import ARCHIVED, CLOSED, NO_DECISION


def why_closed(connection: Connection, seq: int) -> str | None:
    """Why nobody is asked about this decision any more, if that is so."""
    if closing := closing_of(connection, seq):
        closer = fetch_seq(connection, closing.by).id
        return "its batch was withdrawn" if closing.how == "withdrawn" else f"the case was decided again, as {closer}"
    system = system_of(connection, seq) or scalar(connection, "SELECT system FROM queue WHERE seq = ?", seq)
    return "its system is archived" if is_archived(connection, system or "") else None


def _refresh(connection: Connection, seqs: Iterable[int]) -> None:
    for seq in seqs:
        if system := system_of(connection, seq):
            closed = CLOSED if closing_of(connection, seq) else ARCHIVED * is_archived(connection, system)
            connection.execute("UPDATE queue SET closed = ?, system = ? WHERE seq = ?", (closed, system, seq))


def _on_decisions(connection: Connection, entries: Sequence[Entry[DecisionBody]]) -> None:
    if replaced := [(body.replaces,) for _, _, _, body in entries if body.replaces]:
        connection.executemany(f"UPDATE queue SET closed = {CLOSED} WHERE seq = ?", replaced)


def _on_withdrawals(connection: Connection, entries: Sequence[Entry[WithdrawalBody]]) -> None:
    for _, _, _, body in entries:
        sql = f"SELECT DISTINCT seq FROM queue WHERE system = ? AND closed = {CLOSED} AND seq < ?"
        if closed := column(connection, sql, body.system, body.span[0]):
            _refresh(connection, set(closed).difference(closings(connection, min(closed), max(closed))))
        connection.execute(f"UPDATE queue SET closed = {CLOSED} WHERE seq BETWEEN ? AND ?", body.span)


def _on_archives(connection: Connection, entries: Sequence[Entry[ArchiveBody]]) -> None:
    sql = f"UPDATE queue SET closed = ? WHERE system = ? AND closed != {CLOSED} AND NOT {NO_DECISION}"
    connection.executemany(sql, [(ARCHIVED * body.archived, body.system) for _, _, _, body in entries])


def _on_requeues(connection: Connection, entries: Sequence[Entry[records.RequeueBody]]) -> None:
    for _, _, _, body in entries:
        _refresh(connection, {row[0] for row in body.changed} | {row[0] for row in body.labels})


def _on_erasures(connection: Connection, entries: Sequence[Entry[ErasureBody]]) -> None:
    _refresh(connection, (seq for entry in entries for seq in entry.body.replaced))


CLOSING = View(
    revision=1,
    tables={},
    indexes={"queue_closed": f"ON queue (system, seq) WHERE closed = {CLOSED}"},
    on={
        DecisionBody: _on_decisions,
        WithdrawalBody: _on_withdrawals,
        ArchiveBody: _on_archives,
        ErasureBody: _on_erasures,
        records.RequeueBody: _on_requeues,
    },
    forget={DecisionBody: dropping()},
)
