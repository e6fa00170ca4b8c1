"""Finds records by what they say."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice

from solvi_engine.core.wording import encodable
from solvi_engine.errors import InputError
from solvi_engine.ledger.blocks import BLOCK, words_in
from solvi_engine.ledger.cases import decided_under
from solvi_engine.ledger.chain import Ledger, fetch_seq, find_seq
from solvi_engine.ledger.changes import system_names
from solvi_engine.ledger.database import Connection, where
from solvi_engine.ledger.kinds import BULKY_KINDS
from solvi_engine.ledger.records import COLUMNS, Record, seq_of
from solvi_engine.ledger.versions import was_renamed
from solvi_engine.ledger.wanted_words import SearchTerm, WantedWords, as_stored as as_stored, leaves as leaves

MOST_CHARACTERS = 2_000  # Longer than any key, and it keeps the patterns small.
_LAST = 2**63 - 1  # the largest record number that a database holds
_END_OF_DAY = "U"  # a date with this letter sorts after every time of that day, which goes on with "T"


@dataclass(frozen=True)
class Query:
    """What `workspace.records.search` looks for. Fields that are left out match everything.

    Args:
        text: A record's id, or whole words that its values must all hold, in any case and order. `"a phrase"` goes in
            quotes, and `C-17*` or `*part*` matches part of a word. The decisions with exactly this key come first.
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
    if len(text := query.text.strip()) > MOST_CHARACTERS:
        raise InputError(f"A search text has at most {MOST_CHARACTERS:,} characters.")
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
    wanted, newest = WantedWords.of(text), _LAST if before is None else before - 1

    def matching(spans: Iterable[tuple[int, int]]) -> Iterator[int]:
        for after, last in spans:
            found = (
                seq
                for seq, body in connection.execute(sql, [after, last, *values, *answer_values])
                if wanted.are_in(body)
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
            others = (seq for seq in matching(_spans(connection, query, wanted, newest)) if seq not in first)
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
        f"AND length(r.body) <= {most_bytes} AND kind NOT IN {BULKY_KINDS} ORDER BY seq DESC LIMIT {count}"
    )
    return [Record._make(row) for row in reversed(ledger.database.rows(sql))]


def _spans(connection: Connection, query: Query, wanted: WantedWords, last: int) -> Iterator[tuple[int, int]]:
    """The records up to `last` that may match, newest first: those in no block yet, then each block that fits."""
    (blocks,) = connection.execute("SELECT coalesce(max(number) + 1, 0) FROM blocks").fetchone()
    yield blocks * BLOCK, last
    if query.kind in BULKY_KINDS:  # Their words are not in the index.
        wanted = WantedWords([])
    texts = [query.by or ""]
    if query.system and not was_renamed(connection, query.system):  # otherwise its records hold other names
        texts.append(query.system)
    words = {word.decode() for text in texts for word in words_in(as_stored(text).encode())}
    words.update(piece for term in wanted.terms for piece in term.pieces)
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
    sql = f"SELECT number, {'words' if wanted.terms else 'NULL'} FROM blocks WHERE {conditions} ORDER BY number DESC"
    for number, held in connection.execute(sql, values):
        if held is None or wanted.may_be_in(held):  # LIKE has also found the words within longer ones.
            yield number * BLOCK, min((number + 1) * BLOCK, last)


def _within(text: str) -> str:
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


def matcher(text: str) -> Callable[[bytes | None], bool]:
    """Tests whether a value in a body holds `text` anywhere, also within a word."""
    return WantedWords([SearchTerm(text, True, True)] if text.strip() else []).are_in
