"""Whether an item can be given another value."""

from typing import Any

from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError
from solvi_engine.knowledge.records import FactBody
from solvi_engine.knowledge.standing import Ground, grounds_of, same, standing, value_text
from solvi_engine.knowledge.telling import Triple, checked_fact
from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.database import Connection


def correction_of(connection: Connection, item_id: str, value: Any) -> tuple[list[Ground], Triple]:
    """The items that stand for the same wrong value as this one, and the right fact with its value packed."""
    record = fetch(connection, item_id, FactBody.kind)
    old = record.read(FactBody)
    stands = standing(grounds_of(connection, (old.subject, old.relation)))
    wrong = [ground for ground in stands if same(ground.value, value_text(old.value))]
    if record.seq not in [ground.seq for ground in wrong]:
        raise InputError(f"{record.id} no longer stands, so there is nothing to correct. Tell the right value instead.")
    right = checked_fact((old.subject, old.relation, value))
    if same(value_text(right[2]), wrong[0].value):
        raise InputError(f"{shown(value)} is the value that it already has.")
    return wrong, right
