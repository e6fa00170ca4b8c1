"""What the knowledge index says about retractions: what can be taken back, and what one retraction changed."""

from collections.abc import Collection, Sequence

from solvi_engine.knowledge.records import FactBody, runs_of
from solvi_engine.knowledge.standing import BODY, WITH_TEXT, Key, teller_columns, told
from solvi_engine.knowledge.view import items_of_import
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.views import column, scalar


def can_retract(connection: Connection, record: Record) -> bool:
    """Whether this item or import is neither erased nor named by a retraction that is in force."""
    table = "facts" if record.kind == FactBody.kind else "imports"
    return bool(scalar(connection, f"SELECT 1 FROM {table} WHERE seq = ? AND withdrawals = 0", record.seq))


def can_undo(connection: Connection, retraction: int) -> bool:
    """Whether the retraction is in force, and is neither an undo nor part of an import."""
    return not scalar(connection, "SELECT coalesce(undoes, undone, part_of) FROM retractions WHERE seq = ?", retraction)


def reason_for(connection: Connection, retraction: int) -> int | None:
    """The record that says who made the retraction, and why."""
    reason: int | None = scalar(connection, "SELECT reason FROM retractions WHERE seq = ?", retraction)
    return reason


def upheld(connection: Connection, imported: int) -> tuple[int, list[int]]:
    """How many of a retracted import's items stay because other imports in force give them too, and those imports."""
    sql = (
        "SELECT o.seq FROM facts f JOIN imports o ON o.seq = f.imported WHERE f.seq = :item AND f.retracted = 0 AND "
        "o.withdrawals = 0 UNION SELECT o.seq FROM facts f JOIN confirmations c ON c.fact = f.seq JOIN imports o "
        "ON o.seq = c.import WHERE f.seq = :item AND f.retracted = 0 AND o.withdrawals = 0"
    )
    if not scalar(connection, "SELECT 1 FROM confirmations LIMIT 1"):
        return 0, []
    found = (connection.execute(sql, {"item": item}).fetchall() for item in items_of_import(connection, imported))
    staying = [others for others in found if others]
    return len(staying), sorted({seq for others in staying for (seq,) in others})


def told_by(connection: Connection, teller: str, since: str | None, until: str | None) -> list[int]:
    """The items from this teller and period that no retraction names."""
    own, via = teller_columns(teller)
    conditions, values = where(
        [("teller = ?", own), ("via = ?", via or None), ("time >= ?", since), ("time < ?", until)]
    )
    return column(connection, f"SELECT seq FROM facts WHERE withdrawals = 0 AND {conditions}", *values)


def corrections_of(connection: Connection, retraction: int) -> list[int]:
    """The item that the retraction put in place of a wrong one, if any. It is the very next record."""
    return column(connection, "SELECT seq FROM facts WHERE seq = ? AND place != seq", retraction + 1)


def last_retraction(connection: Connection, moment: int) -> int:
    """The number of the last retraction up to record `moment`, or 0."""
    return scalar(connection, "SELECT max(seq) FROM retractions WHERE seq <= ?", moment) or 0


def flips_of(connection: Connection, retraction: int) -> tuple[dict[int, int], list[Key]]:
    """The items that the retraction took down (0) or brought back (1), and the facts that they are about."""
    sql = f"SELECT {BODY}, p.live FROM flips p CROSS JOIN {WITH_TEXT} WHERE p.retraction = ? AND f.seq = p.fact"
    flips: dict[int, int] = {}
    keys: dict[Key, None] = {}
    for seq, stored, live in connection.execute(f"{sql} ORDER BY p.fact", (retraction,)):
        body = told(seq, stored)
        flips[seq], keys[body.subject, body.relation] = live, None
    return flips, list(keys)


def upheld_by(connection: Connection, items: Collection[int]) -> set[int]:
    """The other live items that derive from the claims of these, at any remove. A new ground may have revived them."""
    sql = (
        "SELECT p.fact FROM facts a CROSS JOIN facts g CROSS JOIN premises p CROSS JOIN facts d "
        "WHERE a.seq BETWEEN ? AND ? AND g.subject = a.subject AND g.relation = a.relation AND g.value = a.value "
        "AND p.premise = g.seq AND d.seq = p.fact AND d.live = 1"
    )
    if not scalar(connection, "SELECT 1 FROM premises LIMIT 1"):
        return set()
    found = due = set(items)
    while due := {seq for run in runs_of(list(due)) for seq in column(connection, sql, *run)} - found:
        found = found | due
    return found.difference(items)


def readers_of(connection: Connection, items: Collection[int]) -> dict[int, Sequence[tuple[int, int]]]:
    """Each decision that looked up the fact of one of these items, at any time, with those items and their places."""
    readers: dict[int, list[tuple[int, int]]] = {}
    sql = (
        "SELECT r.decision, f.seq, f.place FROM facts f CROSS JOIN reads r "
        "WHERE f.seq BETWEEN ? AND ? AND r.subject = f.subject AND r.relation = f.relation"
    )
    for run in runs_of(list(items)):
        for decision, item, place in connection.execute(sql, run).fetchall():
            readers.setdefault(decision, []).append((item, place))
    return dict(readers)
