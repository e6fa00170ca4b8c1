"""What stands for one subject and relation, given the items that are live."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from solvi_engine.core.decision import Read
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.values import unpack
from solvi_engine.tables.values import is_blank, read_text

Key = tuple[str, str]  # subject, relation
MAX_KEY = 500  # characters
_encode = msgspec.json.Encoder(order="sorted").encode


class Ground(NamedTuple):
    """One item as the index holds it: a teller's claim that a fact has this value."""

    seq: int
    value: str  # JSON
    teller: str
    supersede: int
    place: int
    live: int  # neither retracted, nor derived from something that is gone


def grounds_of(connection: Connection, key: Key) -> list[Ground]:
    sql = "SELECT seq, value, teller, supersede, place, live FROM facts WHERE subject = ? AND relation = ? ORDER BY seq"
    return list(map(Ground._make, connection.execute(sql, key)))


def grounds_under(connection: Connection, prefix: str, after: int, moment: int) -> list[tuple[Key, Ground]]:
    """The items after record `after` whose subject starts with `prefix`, as they stood at record `moment`."""
    sql = (  # each is live unless the last retraction that changed it, up to the moment, took it down
        "SELECT f.subject, f.relation, f.seq, f.value, f.teller, f.supersede, f.place, coalesce((SELECT p.live "
        "FROM retractions r JOIN flips p ON p.retraction = r.seq AND p.fact = f.seq WHERE r.seq > f.seq AND r.seq <= ? "
        "ORDER BY r.seq DESC LIMIT 1), 1) FROM facts f "
        "WHERE f.seq > ? AND f.seq <= ? AND substr(f.subject, 1, ?) = ? ORDER BY f.seq"
    )
    rows = connection.execute(sql, (moment, after, moment, len(prefix), prefix)).fetchall()
    return [(row[:2], Ground._make(row[2:])) for row in rows]


def standing(grounds: Iterable[Ground]) -> list[Ground]:
    """The live grounds that nothing supersedes. A teller's new value replaces their old one; with several values left,
    the fact is disputed."""
    by_teller: dict[str, list[Ground]] = {}
    for ground in grounds:
        if ground.live:
            if ground.supersede:
                by_teller = {t: own for t, own in by_teller.items() if same(own[0].value, ground.value)}
            own = by_teller.get(ground.teller)
            if own and same(own[0].value, ground.value):
                own.append(ground)
            else:
                by_teller[ground.teller] = [ground]
    return sorted(ground for own in by_teller.values() for ground in own)


def is_disputed(stands: list[Ground]) -> bool:
    return any(not same(ground.value, stands[0].value) for ground in stands[1:])


def read_of(key: Key, stands: list[Ground]) -> Read:
    disputed = is_disputed(stands)
    value = msgspec.json.decode(stands[-1].value) if stands and not disputed else None
    return Read(*key, value, tuple(ground.seq for ground in stands), disputed)


def value_of(read: Read, default: Any) -> Any:
    return unpack(read.value) if read.items and not read.disputed else default


def same(one: str, other: str) -> bool:
    """Whether two values in JSON agree; 5 and 5.0 do."""
    return one == other or one.removesuffix(".0") == other.removesuffix(".0")


def value_text(packed: Any) -> str:
    return _encode(packed).decode()


def said(value: str) -> str:
    """A value in JSON, as people read it."""
    return str(unpack(json.loads(value)))


def key_of(subject: object, relation: object) -> Key:
    """42 and "42" are one subject, and outer spaces do not count; case does."""
    if type(subject) is not str or type(relation) is not str:
        subject, relation = ("" if is_blank(part) else read_text(part) for part in (subject, relation))
    return subject.strip(), relation.strip()


def checked_key(subject: object, relation: object) -> Key:
    key = key_of(subject, relation)
    if not (0 < len(key[0]) <= MAX_KEY and 0 < len(key[1]) <= MAX_KEY):
        raise InputError(
            f"A subject and a relation each have 1 to {MAX_KEY} characters; got {shown(subject)} and {shown(relation)}."
        )
    return key
