"""Finds records by what they say."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from typing import Any

import msgspec

from solvi_engine.core.wording import encodable
from solvi_engine.ledger.blocks import BLOCK, folded, words_in
from solvi_engine.ledger.cases import decided_under
from solvi_engine.ledger.chain import Ledger, fetch_seq, find_seq
from solvi_engine.ledger.changes import system_names
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.kinds import BULKY_KINDS
from solvi_engine.ledger.records import COLUMNS, Record, seq_of
from solvi_engine.ledger.versions import was_renamed

_LAST = 2**63 - 1  # the largest record number that a database holds
_END_OF_DAY = "U"  # a date with this letter sorts after every time of that day, which goes on with "T"


@dataclass(frozen=True)
class Query:
    """What `workspace.records.search` looks for. Fields that are left out match everything.

    Args:
        text: A record's id, or a text that one of its values holds. The decisions with exactly this key come first.
        kind: The kind of record, such as "decision" or "review".
        system: Only decisions of the system with this name.
        by: Only decisions by this route: "check", "s1", "s2" or "human".
        answer: Only decisions with this answer.
        since: The first day, as an ISO date in UTC.
        until: The last day, likewise.
        key: Only the decisions of the case with exactly this key, apart from withdrawn ones.
    """

    text: str = ""
    kind: str | None = None
    system: str | None = None
    by: str | None = None
    answer: str | None = None
    since: str | None = None
    until: str | None = None
    key: str | None = None


def search(ledger: Ledger, query: Query, *, before: int | None = None, limit: int = 50) -> list[Record]:
    """Newest first. For the next page, pass the last record's `seq` as `before`."""
    text = query.text.strip()
    of_answers = [("a.system = ?", query.system), ("a.route = ?", query.by), ("a.answer = ?", query.answer)]
    answers, answer_values = where(of_answers)
    order = "a.seq" if answer_values else "r.seq"
    until = query.until and query.until + _END_OF_DAY
    records, values = where([("r.kind = ?", query.kind), ("r.time >= ?", query.since), ("r.time < ?", until)])
    if query.kind is None:
        records += f" AND r.kind NOT IN {BULKY_KINDS}"
    source = "answers a CROSS JOIN records r ON r.seq = a.seq" if answer_values else "records r"
    rows = f"FROM {source} WHERE {order} > ? AND {order} <= ? AND {records} AND {answers}"
    sql = f"SELECT r.seq, CAST(r.body AS BLOB) {rows} ORDER BY {order} DESC"
    mentions, newest = matcher(text), _LAST if before is None else before - 1

    def matching(spans: Iterable[tuple[int, int]]) -> Iterator[int]:
        for after, last in spans:
            found = (
                seq for seq, body in connection.execute(sql, [after, last, *values, *answer_values]) if mentions(body)
            )
            yield from (seq for seq, _ in groupby(found))  # A decision has a row for each question.

    def with_key(key: str, last: int) -> Iterator[int]:
        return matching(
            (seq - 1, seq) for seq in decisions_with_key(connection, query.system, key)[::-1] if seq <= last
        )

    with ledger.database.read() as connection:
        seqs: Iterable[int]
        if query.key is not None:
            seqs = with_key(str(query.key), newest)
        else:
            first = list(with_key(text, _LAST)) if text else []
            if (record := find_seq(connection, seq_of(text))) and record.id == text:
                return [record, *(fetch_seq(connection, seq) for seq in first if seq != record.seq)][:limit]
            if len(first) > limit // 2:  # The next page goes on from this one's end, which must be in order.
                first = []
            others = (seq for seq in matching(_spans(connection, query, newest)) if seq not in first)
            seqs = chain(first if before is None else (), others)
        return [fetch_seq(connection, seq) for seq in list(islice(seqs, limit if limit > 0 else None))]


def decisions_with_key(connection: Connection, system: str | None, key: str) -> list[int]:
    """The decisions of the cases with this key, in one system or in all, oldest first."""
    systems = system_names(connection) if system is None else [system]
    return sorted(seq for name in systems for seq in decided_under(connection, name, encodable(key.strip())))


def latest_small(ledger: Ledger, count: int, most_bytes: int, among: int) -> list[Record]:
    """The last `count` records with a body of at most `most_bytes`, out of the last `among`. Oldest first."""
    sql = (
        f"SELECT {COLUMNS} FROM records r WHERE seq > (SELECT max(seq) FROM records) - {among} "
        f"AND length(body) <= {most_bytes} AND kind NOT IN {BULKY_KINDS} ORDER BY seq DESC LIMIT {count}"
    )
    return [Record._make(row) for row in reversed(ledger.database.rows(sql))]


def _spans(connection: Connection, query: Query, last: int) -> Iterator[tuple[int, int]]:
    """The records up to `last` that may match, newest first: those in no block yet, then each block that fits."""
    (blocks,) = connection.execute("SELECT coalesce(max(number) + 1, 0) FROM blocks").fetchone()
    yield blocks * BLOCK, last
    texts = ["" if query.kind in BULKY_KINDS else query.text.strip(), query.by or ""]
    if query.system and not was_renamed(connection, query.system):  # otherwise its records hold other names
        texts.append(query.system)
    words = {word.decode() for text in texts for word in words_in(as_stored(text).encode())}
    conditions, values = where(
        [
            ("number <= ?", last // BLOCK),
            ("kinds LIKE ? ESCAPE '!'", query.kind and _within(f" {query.kind} ")),
            ("latest >= ?", query.since),
            ("earliest < ?", query.until and query.until + _END_OF_DAY),
            *(
                ("(words LIKE ? ESCAPE '!' OR words IS NULL)", _within(word[:100]))
                for word in sorted(words, key=len, reverse=True)[:8]
            ),
        ]
    )
    for (number,) in connection.execute(f"SELECT number FROM blocks WHERE {conditions} ORDER BY number DESC", values):
        yield number * BLOCK, min((number + 1) * BLOCK, last)


def _within(text: str) -> str:
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


def as_stored(text: str) -> str:
    """The text as it stands in a folded body."""
    return msgspec.json.encode(folded(text).encode(errors="replace").decode()).decode()[1:-1]


def matcher(text: str) -> Callable[[bytes | None], bool]:
    """Tests whether a value in a body holds `text`, in any case. Keys do not count."""
    if not text:
        return lambda body: True
    wanted, stored = folded(text), as_stored(text)

    def mentions(body: bytes | None) -> bool:
        if body is None or stored not in folded(body.decode(errors="replace")):
            return False
        try:
            content = msgspec.json.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return True  # damaged, and it has the text
        return any(wanted in folded(str(value)) for value in leaves(content))

    return mentions


def leaves(content: Any) -> Iterator[object]:
    if isinstance(content, dict | list):
        for item in content.values() if isinstance(content, dict) else content:
            yield from leaves(item)
    elif content is not None:
        yield content
