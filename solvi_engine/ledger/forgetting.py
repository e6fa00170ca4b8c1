"""Takes erased records out of the views, at a cost that follows what is erased and not the ledger's size."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import msgspec

from solvi_engine.ledger.blocks import BLOCK, Resealer, block_of
from solvi_engine.ledger.chain import Ledger, head, pages, rare_records
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.followups import drop_followups, followups_of
from solvi_engine.ledger.kinds import Trait, kinds_with
from solvi_engine.ledger.records import BODY_TYPES, Body, seq_of
from solvi_engine.ledger.search import leaves
from solvi_engine.ledger.views import CannotForget, Entry

_AMENDING = kinds_with(Trait.AMENDS)


def forget(ledger: Ledger, connection: Connection, erased: Sequence[Entry[Any]]) -> tuple[dict[int, int], bool]:
    """Call it once their bodies are removed. Returns what stays replaced, and whether the views must be rebuilt."""
    again = _amendments_that_stay(connection, erased)
    by_type: dict[type[Body], list[Entry[Any]]] = {}
    for entry in sorted([*erased, *again], key=lambda entry: entry.seq):
        by_type.setdefault(type(entry.body), []).append(entry)
    replaced: dict[int, int] = {}
    rebuild = False
    for view in ledger.views:
        for body_type in (each for each in {**view.on, **view.forget} if each in by_type):
            try:
                replaced |= view.forget.get(body_type, _cannot)(connection, by_type[body_type]) or {}
            except CannotForget as refusal:
                replaced, rebuild = replaced | dict(refusal.replaced), True
    drop_followups(connection, [entry.seq for entry in [*erased, *again]])
    for entry in () if rebuild else again:
        for handler in ledger.handlers[type(entry.body)]:
            handler(connection, [entry])
    return replaced, rebuild


def refuse_if_named(connection: Connection, kinds: Sequence[str], seqs: set[int]) -> None:
    """For forgetters. Only a rebuild tells how the amendments of these records interleaved with one that names them."""
    for record in rare_records(connection, kinds, min(seqs)):
        if not seqs.isdisjoint(leaves(msgspec.json.decode(record.body or b""))):
            raise CannotForget


def reseal(connection: Connection, seqs: Iterable[int]) -> None:
    """Take the words that these records have lost out of the search index."""
    sealer, sealed = Resealer(connection), head(connection)[0] // BLOCK
    for number, _ in groupby(map(block_of, sorted(seqs))):
        for page in [*pages(connection, None, number * BLOCK, (number + 1) * BLOCK)] if number < sealed else ():
            sealer.add(page)
    if sealer.grew:
        write_afresh(connection, ["blocks"])


def write_afresh(connection: Connection, tables: Iterable[str]) -> None:
    """Afterwards, the tables' pages hold no stale copy of a row that is gone."""
    for table in tables:
        connection.execute(f"CREATE TEMPORARY TABLE afresh AS SELECT * FROM {table}")
        connection.execute(f"DELETE FROM {table}")
        connection.execute(f"INSERT INTO {table} SELECT * FROM afresh")
        connection.execute("DROP TABLE afresh")


def _amendments_that_stay(connection: Connection, erased: Sequence[Entry[Any]]) -> list[Entry[Any]]:
    """The other reviews of a decision that loses one, say. They are forgotten too, and then taken in again."""
    amended = {seq_of(entry.body.decision) for entry in erased if entry.body.kind in _AMENDING}
    records = (record for seq in amended for record in followups_of(connection, seq))
    return [
        Entry(record.seq, record.id, record.time, record.read(BODY_TYPES[record.kind]))
        for record in sorted(records)
        if record.kind in _AMENDING and record.body is not None
    ]


def _cannot(connection: Connection, entries: Sequence[Entry[Any]]) -> Mapping[int, int]:
    raise CannotForget
