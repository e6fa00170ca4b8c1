"""Follows the chain from record to record, and names each one that breaks it."""

from collections.abc import Iterable, Iterator
from typing import Any

from solvi_engine.ledger.blocks import BLOCK, block_of
from solvi_engine.ledger.findings import Problem
from solvi_engine.ledger.records import BEFORE_FIRST, PAGE_BYTES, Row, body_digest, chain_hash, record_id


class Walk:
    """Starts after the record with this number and hash."""

    def __init__(self, last: int = 0, previous: bytes = BEFORE_FIRST) -> None:
        self.last = last
        self.count = 0
        self.problems: list[Problem] = []
        self.damaged: set[int] = set()
        self.gaps: list[range] = []
        self.emptied: set[int] = set()  # without body and salt: an erasure has to account for these
        self._previous = self._recomputed = previous

    def pages(self, rows: Iterable[Row]) -> Iterator[list[Row]]:
        """Check the rows, and hand them on a few megabytes at a time. No page spans two blocks."""
        page: list[Row] = []
        size, end = 0, 0
        last, previous = self.last, self._previous
        for row in rows:
            seq, kind, time, salt, body, digest, hash = row
            if seq > end or size > PAGE_BYTES:
                if page:
                    self.count += len(page)
                    yield page
                page, size, end = [], 0, (block_of(seq) + 1) * BLOCK
            try:
                sound = body_digest(salt, body) == digest and chain_hash(previous, digest, seq, time, kind) == hash
            except TypeError:
                sound = False
            if sound and seq == last + 1:
                size += len(body)
                previous = hash
            else:
                row = self._examine(row, last, previous)
                size += len(row[4] or b"")
                previous = row[6] if seq > 0 else previous
            page.append(row)
            if seq > 0:
                last = seq
        self.last, self._previous = last, previous
        if page:
            self.count += len(page)
            yield page

    def is_broken(self, seq: int) -> bool:
        return seq in self.damaged or any(seq in gap for gap in self.gaps)

    def _examine(self, stored: Row, last: int, previous: bytes) -> Row:
        """Name what is wrong with the row, and give it back with the types that its columns should have."""
        seq, kind, time, salt, body, digest, hash = row = _typed(stored)
        faults = []
        if row != tuple(stored):
            faults.append("one of its fields is stored as the wrong type.")
        if salt is None and body is None:
            self.emptied.add(seq)
        elif salt is None or body is None or body_digest(salt, body) != digest:
            faults.append("its content was changed after it was stored.")
        expected = chain_hash(previous, digest, seq, time, kind)
        if seq < 1:
            faults.append("it was inserted: no record has such a number.")
        elif seq > last + 1:
            others = f", and so are the {seq - last - 2:,} after it" if seq > last + 2 else ""
            self.problems.append(Problem(str(last + 1), f"it is missing{others}."))
            self.gaps.append(range(last + 1, seq))
        # If only the stored hash of the record before was changed, this one is not to blame.
        elif hash not in (expected, chain_hash(self._recomputed, digest, seq, time, kind)):
            faults.append(
                "it does not follow the one before: it was moved or inserted, or its kind, time or a hash was changed."
            )
        self._recomputed = expected
        if faults:
            self.damaged.add(seq)
            self.problems.append(Problem(record_id(seq, hash), faults[0]))
        return row


def _typed(row: Row) -> Row:
    def raw(value: Any) -> bytes:
        return value if isinstance(value, bytes) else str(value).encode()

    seq, kind, time, salt, body, digest, hash = row
    kind, time = (raw(text).decode(errors="replace") for text in (kind, time))
    salt, body = (None if content is None else raw(content) for content in (salt, body))
    return seq, kind, time, salt, body, raw(digest), raw(hash)
