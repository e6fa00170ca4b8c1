"""Putting a system away, bringing it back, renaming it, and withdrawing a batch that it should never have had."""

from itertools import groupby

from msgspec import structs

from solvi_engine.core.wording import MAX_NOTE, checked_text
from solvi_engine.errors import Conflict, InputError
from solvi_engine.ledger.cases import closed_by
from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import BatchBody, WithdrawalBody, backlog_batches, is_withdrawn
from solvi_engine.ledger.versions import ArchiveBody, NameBody, is_archived, live_of, require_model, standing_of
from solvi_engine.review.queue import other_queues
from solvi_engine.systems.system import Storage, check_name


def archive(storage: Storage, name: str, archived: bool, by: str, why: str | None) -> None:
    """Doing it a second time changes nothing."""
    by, why = checked_text(by, "Who does it (by)"), checked_text(why, "The reason (why)", MAX_NOTE) if why else None
    storage.versions.of(name)  # refuses an unknown name, with the likely one
    with storage.ledger.database.write() as connection:
        if live_of(connection, name) is None:
            raise Conflict(f"“{name}” has just been renamed.")
        if not archived:
            require_model(connection, live_of(connection, name) or "")
        if is_archived(connection, name) != archived:
            storage.ledger.append(connection, [ArchiveBody(name, archived, by, why)])


def rename(storage: Storage, name: str, new: str, by: str) -> None:
    by, new = checked_text(by, "Who does it (by)"), check_name(new)
    storage.versions.of(name)
    with storage.ledger.database.write() as connection:
        if live_of(connection, name) is None:
            raise Conflict(f"“{name}” has just been renamed.")
        if new != name and (live_of(connection, new) or new in other_queues(connection)):
            raise InputError(f"The name “{new}” is taken{', by an archived system' * is_archived(connection, new)}.")
        storage.ledger.append(connection, [NameBody(name, new, by)] * (new != name))


def withdraw(storage: Storage, batch_id: str, by: str, why: str) -> int:
    """Returns how many decisions were withdrawn: none, the second time."""
    by, why = checked_text(by, "Who does it (by)"), checked_text(why, "The reason (why)", MAX_NOTE)
    with storage.ledger.database.write() as connection:
        record = fetch(connection, batch_id, BatchBody.kind)
        if is_withdrawn(connection, record.seq):
            return 0
        batch = record.read(BatchBody)
        if batch.pooled:
            raise InputError(f"{record.id} is nobody's batch: its cases were asked singly, and only shared a commit.")
        whole = WithdrawalBody(standing_of(connection, batch.version)[0], record.id, batch.count, by, why)
        # The latest go first, so that each undoes a replacement that still stands.
        storage.ledger.append(connection, [*reversed(_decided_again(connection, whole)), whole])
    return batch.count


def _decided_again(connection: Connection, whole: WithdrawalBody) -> list[WithdrawalBody]:
    """The withdrawals of those decisions that a backlog made of this batch's cases, oldest first."""
    cases, parts = set(range(whole.span[0], whole.span[1] + 1)), []
    for id, seqs in backlog_batches(connection, whole.system, whole.span[1]):
        again = {new for old, new in closed_by(connection, seqs[0], seqs[-1]).items() if old in cases}
        cases |= again
        for goes, run in groupby(seqs, again.__contains__):
            if goes:
                some = list(run)
                parts.append(structs.replace(whole, batch=id, skip=some[0] - seqs[0], count=len(some)))
    return parts
