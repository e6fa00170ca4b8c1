"""Finds records by what they say."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from solvi_engine.ledger.chain import Ledger, find_seq
from solvi_engine.ledger.database import where
from solvi_engine.ledger.records import COLUMNS, Record, seq_of

BULKY_KINDS = ("model", "examples")  # listed only when asked for


@dataclass(frozen=True)
class Query:
    text: str = ""  # a record's id, or words from any of its values
    kind: str | None = None
    system: str | None = None  # this and the rest match decisions only
    by: str | None = None
    answer: str | None = None
    since: str | None = None  # ISO dates, both included, in UTC
    until: str | None = None


def search(ledger: Ledger, query: Query, *, before: int | None = None, limit: int = 50) -> list[Record]:
    """Newest first. For the next page, pass the last record's `seq` as `before`."""
    text = query.text.strip()
    answers, answer_values = where(
        [("a.system = ?", query.system), ("a.route = ?", query.by), ("a.answer = ?", query.answer)]
    )
    order = "a.seq" if answer_values else "r.seq"
    records, values = where(
        [
            ("r.kind = ?", query.kind),
            (f"{order} < ?", before),
            ("r.time >= ?", query.since),
            ("r.time < ?", query.until and query.until + "U"),
        ]
    )
    if query.kind is None:
        records += f" AND r.kind NOT IN {BULKY_KINDS}"
    source = "answers a CROSS JOIN records r ON r.seq = a.seq" if answer_values else "records r"
    found: dict[int, Record] = {}
    with ledger.database.read() as connection:
        if (record := find_seq(connection, seq_of(text))) and record.id == text:
            return [record]
        mentions = matcher(text)
        sql = f"SELECT {COLUMNS} FROM {source} WHERE {records} AND {answers} ORDER BY {order} DESC"
        for row in connection.execute(sql, [*values, *answer_values]):
            if mentions(row[4]):
                found[row[0]] = Record._make(row)
                if len(found) == limit:
                    break
    return list(found.values())


def matcher(text: str, field: str | None = None) -> Callable[[bytes | None], bool]:
    """Tests whether a value in a body, or in one field of it, holds `text`, in any case. Keys do not count."""
    if not text:
        return lambda body: True
    wanted = _folded(text)
    as_stored = msgspec.json.encode(wanted).decode()[1:-1]

    def mentions(body: bytes | None) -> bool:
        if body is None or as_stored not in _folded(body.decode(errors="replace")):
            return False
        try:
            content = msgspec.json.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return True  # damaged, and it has the text
        return any(wanted in _folded(str(value)) for value in leaves(content[field] if field else content))

    return mentions


def leaves(content: Any) -> Iterator[object]:
    if isinstance(content, dict | list):
        for item in content.values() if isinstance(content, dict) else content:
            yield from leaves(item)
    elif content is not None:
        yield content


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
