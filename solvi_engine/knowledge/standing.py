"""What stands for one subject and relation, given the items that are live."""

import json
from collections.abc import Iterable
from hashlib import sha256
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from solvi_engine.core.decision import Read
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError, StorageError
from solvi_engine.knowledge.records import FactBody
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.values import unpack
from solvi_engine.tables.values import is_blank, read_text

Key = tuple[str, str]  # subject, relation
MAX_KEY = 500  # characters
SEPARATOR = " / "  # what comes before it in a subject is its topic, such as an agent's name
NOTHING = "null"  # the value of an item that ends its teller's claim
NOW = 2**62  # a moment after every record
_encode = msgspec.json.Encoder(order="sorted").encode
_decode = msgspec.json.Decoder(FactBody).decode

# The index holds no subject, value or teller, so they are read from the item's record.
WITH_TEXT = "facts f CROSS JOIN records r ON r.seq = f.seq AND r.body IS NOT NULL"
BODY = "f.seq, CAST(r.body AS BLOB)"
_GROUNDS = f"SELECT {BODY}, f.live, f.replaced FROM {WITH_TEXT} WHERE f.subject = ? AND f.relation = ? ORDER BY f.seq"


class Ground(NamedTuple):
    """One item as the index holds it: a teller's claim that a fact has this value."""

    seq: int
    value: str  # JSON
    teller: str  # without who passed it on
    supersede: int
    place: int
    live: int  # neither retracted, nor derived from something that is gone
    replaced: int = 0  # the item that superseded it, if an erasure has since taken that one away


def hashed(text: str) -> str:
    """What the index holds in place of a user's text, since a database file keeps old copies of rows that have moved.

    Ids that differ only at the end share the first digits, so that an import in their order touches few pages.
    """
    raw = text.encode("utf-8", "surrogatepass")
    return f"{crc32(raw[:-3]) & 0xFFF:03x}{sha256(raw).hexdigest()[:16]}"


def source_of(by: str) -> str:
    """Whose word it is: "CRM (via Ann)" and "CRM (via Bob)" are one teller."""
    return by.partition(" (via ")[0] if by.endswith(")") else by


def teller_columns(by: str) -> tuple[str, str]:
    """A teller as the index holds it: whose word it is, and the whole name if someone passed it on."""
    return hashed(source_of(by)), "" if source_of(by) == by else hashed(by)


def indexed(key: Key) -> Key:
    """A key as the index holds it."""
    return hashed(key[0]), key[1]


def told(seq: int, stored: bytes) -> FactBody:
    """The body of an item, from the columns BODY."""
    try:
        return _decode(stored)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise StorageError(f"Record {seq} is damaged ({error}). Run verify.") from None


def ground_of(seq: int, body: FactBody, live: int, replaced: int) -> Ground:
    return Ground(
        seq, _encode(body.value).decode(), source_of(body.by), body.supersede, body.place or seq, live, replaced
    )


def grounds_of(connection: Connection, key: Key) -> list[Ground]:
    rows = connection.execute(_GROUNDS, indexed(key)).fetchall()
    return [ground_of(seq, told(seq, stored), live, replaced) for seq, stored, live, replaced in rows]


def grounds_under(connection: Connection, prefix: str, after: int, moment: int) -> list[tuple[Key, Ground]]:
    """The items after record `after`, as they stood at record `moment`. `prefix` is their topic and SEPARATOR."""
    sql = (  # each is live unless the last retraction that changed it, up to the moment, took it down
        f"SELECT {BODY}, coalesce((SELECT p.live FROM retractions t JOIN flips p ON p.retraction = t.seq AND "
        "p.fact = f.seq WHERE t.seq > f.seq AND t.seq <= ? ORDER BY t.seq DESC LIMIT 1), 1 - f.held), f.replaced "
        f"FROM {WITH_TEXT} WHERE f.seq > ? AND f.seq <= ? AND f.topic = ? ORDER BY f.seq"
    )
    found = []
    for seq, stored, live, replaced in connection.execute(sql, (moment, after, moment, topic_of(prefix))).fetchall():
        body = told(seq, stored)
        found.append(((body.subject, body.relation), ground_of(seq, body, live, replaced * (replaced <= moment))))
    return found


def topic_of(subject: str) -> str:
    return hashed(subject.partition(SEPARATOR)[0])


def standing(grounds: Iterable[Ground], moment: int = NOW) -> list[Ground]:
    """The live grounds that nothing supersedes, of those known before record `moment`.

    A teller's new value replaces their old one; with several values left, the fact is disputed.
    """
    by_teller: dict[str, list[Ground]] = {}
    for ground in grounds:
        if ground.live and ground.place < moment:
            if ground.supersede:
                by_teller = {t: own for t, own in by_teller.items() if same(own[0].value, ground.value)}
            own = by_teller.get(ground.teller)
            if own and same(own[0].value, ground.value):
                own.append(ground)
            else:
                by_teller[ground.teller] = [ground]
    return sorted([g for own in by_teller.values() for g in own if g.value != NOTHING and not 0 < g.replaced < moment])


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
