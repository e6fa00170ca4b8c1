"""Checks the signatures of erasures. They are signed so that write access alone is not enough to hide a record."""

from collections.abc import Iterator, Sequence

from solvi_engine.audit.keys import signers
from solvi_engine.errors import StorageError
from solvi_engine.ledger.chain import find_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import ErasureBody, erasures_after
from solvi_engine.ledger.findings import Problem


def erasure_message(previous: bytes, records: Sequence[int]) -> str:
    """`previous` is the hash of the record before the erasure, so that a signature fits in one place only."""
    return f"solvi erasure 1\n{previous.hex()}\n{' '.join(map(str, records))}\n"


def forged_erasures(connection: Connection, after: int, trusted: set[str]) -> Iterator[Problem]:
    """Those after the record `after` that neither a trusted key nor a successor of one signed."""
    for seq in erasures_after(connection, after):
        record, before = find_seq(connection, seq), find_seq(connection, seq - 1)
        try:
            body = record and record.read(ErasureBody)
        except StorageError:
            continue  # verify names it as damaged, as it does a missing one
        if record and before and body:
            message = erasure_message(before.hash, body.records)
            if trusted.isdisjoint(signers(message, body.key, body.signature, body.earlier)):
                why = "this erasure is not signed with the workspace's key: someone may have hidden records."
                yield Problem(record.id, why)
