"""Taking erased items out of the knowledge index, without working it out again from every record."""

from collections import Counter
from collections.abc import Sequence

from solvi_engine.knowledge.index import DEPENDENTS, DISPUTE, SAME_CLAIM, hashed_grounds, keys_at
from solvi_engine.knowledge.records import FactBody
from solvi_engine.knowledge.standing import Key, is_disputed, standing
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import followups_of
from solvi_engine.ledger.views import CannotForget, Entry, column
from solvi_engine.review.view import dequeue, drop_items


def _superseded_by(connection: Connection, gone: set[int]) -> dict[int, int]:
    """The other items that these supersede, each with the first that does."""
    superseded: dict[int, int] = {}
    for key in keys_at(connection, gone):
        staying = []
        for new in hashed_grounds(connection, key):
            if new.seq not in gone:
                staying += [] if new.replaced else [new]
            elif new.live:
                for old in staying:
                    if old.value != new.value and (new.supersede or new.teller == old.teller):
                        superseded.setdefault(old.seq, new.seq)
    return superseded


def forget_facts(connection: Connection, entries: Sequence[Entry[FactBody]]) -> dict[int, int]:
    """Returns the items that they had superseded. The erasure stores those, so that no old value comes back."""
    gone = {entry.seq for entry in entries}
    groundless, unsure = _resting_on(connection, gone)
    superseded = _superseded_by(connection, gone | groundless)
    if unsure:
        raise CannotForget(superseded)
    keys = keys_at(connection, gone | groundless)
    drop_items(connection, entries)
    connection.executemany("DELETE FROM facts WHERE seq = ?", list(zip(gone)))
    connection.executemany("DELETE FROM premises WHERE fact = ?", list(zip(gone)))
    connection.executemany("UPDATE facts SET live = 0 WHERE seq = ?", list(zip(groundless)))
    connection.executemany("DELETE FROM flips WHERE fact = ?", list(zip(gone | groundless)))
    for relation, count in Counter(entry.body.relation for entry in entries).items():
        connection.execute("UPDATE relations SET count = count - ? WHERE relation = ?", (count, relation))
        connection.execute("DELETE FROM relations WHERE relation = ? AND count = 0", (relation,))
    for key in keys:
        _end_dispute(connection, key, superseded)
    return superseded


def _resting_on(connection: Connection, gone: set[int]) -> tuple[set[int], set[int]]:
    """The other items that rest on these: those that would never have been live without them, and those with other
    support, which may have come and gone."""
    resting: set[int] = set()
    due = list(gone)
    while due:
        found = set(column(connection, DEPENDENTS, due.pop())) - gone - resting
        resting |= found
        due += found
    fallen = set(gone)
    support = f"SELECT g.seq FROM facts a CROSS JOIN facts g WHERE a.seq = ? AND {SAME_CLAIM}"
    for seq in sorted(resting):
        premises = column(connection, "SELECT premise FROM premises WHERE fact = ?", seq)
        if any(each in gone or fallen.issuperset(column(connection, support, each)) for each in premises):
            fallen.add(seq)
    return fallen - gone, resting - fallen


def _end_dispute(connection: Connection, key: Key, superseded: dict[int, int]) -> None:
    """What people did with a dispute depends on which item it waited under at the time, and that is not kept."""
    grounds = hashed_grounds(connection, key)
    if is_disputed([ground for ground in standing(grounds) if ground.seq not in superseded]):
        raise CannotForget(superseded)
    for ground in grounds:
        if any(record.body and record.kind != "proposal" for record in followups_of(connection, ground.seq)):
            raise CannotForget(superseded)
        dequeue(connection, (ground.seq, DISPUTE), even_if_answered=True)
    connection.execute("DELETE FROM disputes WHERE subject = ? AND relation = ?", key)
