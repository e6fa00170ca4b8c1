"""A record as a JSON object, as exports and receipts hold it."""

from typing import Annotated, Self

import msgspec

from solvi_engine.ledger.records import Record

Hex = Annotated[str, msgspec.Meta(pattern=r"\A(?:[0-9a-f]{2})*\Z")]


class RecordLine(msgspec.Struct, gc=False):
    seq: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    kind: str
    time: str
    salt: Hex | None
    body: str | None  # a string, so that no JSON library changes the bytes that were hashed
    digest: Hex
    hash: Hex

    @classmethod
    def of(cls, record: Record) -> Self:
        seq, kind, time, salt, body, digest, hash = record
        text = None if body is None else body.decode(errors="replace")
        return cls(seq, kind, time, None if salt is None else salt.hex(), text, digest.hex(), hash.hex())

    def record(self) -> Record:
        salt = None if self.salt is None else bytes.fromhex(self.salt)
        body = None if self.body is None else self.body.encode()
        return Record(self.seq, self.kind, self.time, salt, body, bytes.fromhex(self.digest), bytes.fromhex(self.hash))
