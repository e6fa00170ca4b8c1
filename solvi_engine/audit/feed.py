"""The feed of changes: which decisions were made or changed after a place in the ledger.

Writers take turns, so the ledger's order is the order of their commits, and nothing can appear behind a cursor.
A cursor is the id of the last record whose changes were all given. One record can change many decisions, so a cursor
may also name a place within it, after a dot.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from solvi_engine.audit.decisions import DecisionReader, StoredDecision
from solvi_engine.core.wording import shown
from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import fetch_seq, find_seq, head
from solvi_engine.ledger.changes import first_since, records_from, system_names
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import DecisionBody, WithdrawalBody, system_of
from solvi_engine.ledger.erasures import ErasureBody
from solvi_engine.ledger.records import Record, record_id, seq_of
from solvi_engine.ledger.search import decisions_with_key
from solvi_engine.ledger.versions import ArchiveBody, former_names
from solvi_engine.review.labels import answered_with, unanswered
from solvi_engine.review.records import OutcomeBody, ReopenBody, RequeueBody, ReviewBody, SampleBody, UndoBody
from solvi_engine.review.team_records import RenameBody, renames_of

_CURSOR = re.compile(r"(\d+-[0-9a-f]{8})(?:\.(\d{1,18}))?")
_ABOUT_ONE: dict[str, type[ReviewBody | UndoBody | ReopenBody | OutcomeBody]] = {
    "review": ReviewBody,
    "undo": UndoBody,
    "reopen": ReopenBody,
    "outcome": OutcomeBody,
}
_ABOUT_MANY = (WithdrawalBody, RequeueBody, SampleBody, RenameBody, ArchiveBody, ErasureBody)
_KINDS = (DecisionBody.kind, *_ABOUT_ONE, *(body.kind for body in _ABOUT_MANY))


@dataclass(frozen=True)
class FeedPage:
    decisions: list[StoredDecision]  # as they stand now, in the order of their changes
    erased: list[str]  # ids alone: an erased decision has no system and no key any more
    cursor: str  # where the next page starts
    more: bool  # whether that page has something already


def latest_cursor(connection: Connection) -> str:
    return record_id(*head(connection))


def page_of(
    connection: Connection, system: str | None, key: str | None, since: str | datetime | None, limit: int | None
) -> FeedPage:
    reader, cursor, more = DecisionReader(connection), latest_cursor(connection), False
    first, done = _start(connection, since)
    if key is not None and since is None:  # Its decisions as they stand now say all that the feed would.
        known = decisions_with_key(connection, system, key)
        if limit is None or len(known) <= limit:
            return FeedPage(list(reader.numbered(known).values()), [], cursor, more)
        first = known[0]
    changed: dict[int, None] = {}
    before = cursor
    for record, place, seq in _changes(connection, system, key, first, done):
        if seq not in changed and len(changed) == limit:
            cursor, more = before, True
            break
        changed[seq], before = None, f"{record.id}.{place}"
    found = reader.numbered(changed)
    erased = [fetch_seq(connection, seq).id for seq in changed if seq not in found]
    return FeedPage([found[seq] for seq in changed if seq in found], erased, cursor, more)


def _start(connection: Connection, since: str | datetime | None) -> tuple[int, int]:
    """The first record to look at, and the last place within it that was given already."""
    if since is None:
        return 1, 0
    if isinstance(since, str) and (parts := _CURSOR.fullmatch(since.strip())):
        if not (record := find_seq(connection, seq_of(parts[1]))) or record.id != parts[1]:
            raise InputError(
                f"The cursor {shown(since)} is not from this ledger, or is from after the backup that it was restored "
                "from. Start again without one, or from a time."
            )
        return (record.seq, int(parts[2])) if parts[2] else (record.seq + 1, 0)
    try:
        time = since if isinstance(since, datetime) else datetime.fromisoformat(str(since).strip())
        time = time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise InputError(
            f"{shown(since)} is neither a cursor nor a time such as 2026-03-15 or 2026-03-15T09:30:00Z."
        ) from None
    return first_since(connection, time.isoformat(timespec="microseconds") + "Z"), 0


def _changes(
    connection: Connection, system: str | None, key: str | None, first: int, done: int
) -> Iterator[tuple[Record, int, int]]:
    """Each change in order: the record that made it, its place within that record, and the decision."""
    for record in records_from(connection, first, _KINDS, system):
        for place, seq in _places(connection, record, done if record.seq == first else 0):
            owner = system_of(connection, seq)
            if owner is None:
                wanted = record.kind == ErasureBody.kind and key is None
            else:
                wanted = system in (None, owner) and (key is None or _decision(connection, seq).key == key.strip())
            if wanted:
                yield record, place, seq


def _places(connection: Connection, record: Record, done: int) -> Iterator[tuple[int, int]]:
    """The decisions that a record concerns, each with its place, after the place `done`.

    A place comes from the decision's number, so it stays where it is whatever is written or erased between two pages.
    Each decision has two: its own, and the next, for the decision that it replaced.
    """
    with_replaced = record.kind in (DecisionBody.kind, WithdrawalBody.kind)
    for seq in _concerned(connection, record, after=done // 2 - 1):
        if 2 * seq > done:
            yield 2 * seq, seq
        if with_replaced and 2 * seq + 1 > done:
            decision = record if seq == record.seq else fetch_seq(connection, seq)
            if decision.body is not None and (replaced := decision.read(DecisionBody).replaces):
                yield 2 * seq + 1, replaced


def _concerned(connection: Connection, record: Record, after: int) -> Iterable[int]:
    """The decisions that a record made or may have changed, in order. Those up to `after` may be left out."""
    match record.kind:
        case DecisionBody.kind:
            return [record.seq]
        case WithdrawalBody.kind:
            first, last = record.read(WithdrawalBody).span
            return range(max(first, after), last + 1)
        case RequeueBody.kind:
            return sorted(_requeued(connection, record.read(RequeueBody)))
        case SampleBody.kind:
            return sorted(record.read(SampleBody).wanted)
        case ArchiveBody.kind:
            return unanswered(connection, _once_named(connection, record.read(ArchiveBody).system), after, record.seq)
        case RenameBody.kind:
            body = record.read(RenameBody)
            systems, labels = _once_named(connection, body.system), {str(body.old)}
            for renames in (renames_of(connection, system, body.question) for system in systems):
                today = renames.get(str(body.old), body.old)
                labels |= {former for former, label in renames.items() if label == today}
            return answered_with(connection, systems, body.question, labels, after, record.seq)
        case ErasureBody.kind:
            erasure = record.read(ErasureBody)
            gone = (seq for seq in erasure.records if fetch_seq(connection, seq).kind == DecisionBody.kind)
            return sorted({*gone, *erasure.changed})
    return [seq_of(record.read(_ABOUT_ONE[record.kind]).decision)]


def _requeued(connection: Connection, body: RequeueBody) -> set[int]:
    """What a retraction sent back to the queue, and what its undoing of an earlier one took out again."""
    seqs = {row[0] for rows in (body.changed, body.labels, body.restored or ()) for row in rows}
    for record in records_from(connection, body.undoes, [RequeueBody.kind], None) if body.undoes else ():
        if (earlier := record.read(RequeueBody)).retraction != body.undoes:
            break
        seqs |= _requeued(connection, earlier)
    return seqs


def _once_named(connection: Connection, name: str) -> list[str]:
    """The systems that have this name, or had it."""
    return [each for each in system_names(connection) if name in (each, *former_names(connection, each))]


def _decision(connection: Connection, seq: int) -> DecisionBody:
    return fetch_seq(connection, seq).read(DecisionBody)
