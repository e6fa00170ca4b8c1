"""Putting a system away, bringing it back, renaming it, and withdrawing a batch that it should never have had."""

from solvi_engine.core.wording import MAX_NOTE, checked_text
from solvi_engine.errors import Conflict, InputError
from solvi_engine.ledger.cases import closing_of
from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.decisions import BatchBody, WithdrawalBody
from solvi_engine.ledger.versions import ArchiveBody, NameBody, is_archived, live_of, standing_of
from solvi_engine.review.queue import other_queues
from solvi_engine.systems.system import Storage, check_name


def archive(storage: Storage, name: str, archived: bool, by: str, why: str | None) -> None:
    """Doing it a second time changes nothing."""
    by, why = checked_text(by, "Who does it (by)"), checked_text(why, "The reason (why)", MAX_NOTE) if why else None
    storage.versions.of(name)  # refuses an unknown name, with the likely one
    with storage.ledger.database.write() as connection:
        if live_of(connection, name) is None:
            raise Conflict(f"“{name}” has just been renamed.")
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
        batch = record.read(BatchBody)
        if (closing := closing_of(connection, record.seq + 1)) and closing.how == "withdrawn":
            return 0
        name = standing_of(connection, batch.version)[0]
        storage.ledger.append(connection, [WithdrawalBody(name, record.id, batch.count, by, why)])
    return batch.count
