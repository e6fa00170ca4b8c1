"""One record, and the two hashes that bind it into the chain. docs/ledger.md describes the format."""

from functools import cache
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple, TypeVar

import msgspec

from solvi_engine.errors import StorageError
from solvi_engine.ledger.kinds import RECORD_KINDS

# A program refuses a higher number than its own.
FORMAT = 2  # of workspaces, backups and exports
PROOF_FORMAT = 1  # of checkpoints and receipts, which are checked without understanding any record
SALT_BYTES = 16  # 128 bits, so that nobody can test a guess against an erased body's digest
BEFORE_FIRST = bytes(32)  # stands for the previous hash of the first record
PAGE_BYTES = 2**21  # of records in memory at a time, when all are read

Row = tuple[int, str, str, Any, Any, bytes, bytes]  # a Record's fields, where making a Record costs too much


class Body(msgspec.Struct, omit_defaults=True, gc=False):
    """What a record says. Each kind of record is a subclass, and has a line in `kinds.py`."""

    kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if getattr(cls, "kind", None) not in RECORD_KINDS:
            raise TypeError(f"{cls.__name__} needs a `kind` that is listed in solvi_engine/ledger/kinds.py.")
        BODY_TYPES.setdefault(cls.kind, cls)


B = TypeVar("B", bound=Body)
BODY_TYPES: dict[str, type[Body]] = {}  # by kind, as far as their modules are loaded


class LedgerBody(Body):
    """The first record: which ledger this is."""

    kind = "ledger"
    format: int
    identity: str


class Record(NamedTuple):
    seq: int
    kind: str
    time: str
    salt: bytes | None  # None once erased or redacted
    body: bytes | None  # None once erased
    digest: bytes
    hash: bytes

    @property
    def id(self) -> str:
        return record_id(self.seq, self.hash)

    @property
    def redacted(self) -> bool:
        """Whether `body` is the copy that an erasure left, which `digest` does not cover."""
        return self.salt is None and self.body is not None

    def read(self, body_type: type[B]) -> B:
        if self.body is None:
            raise StorageError(f"Record {self.id} was erased.")
        try:
            body: B = decoder_of(body_type).decode(self.body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise StorageError(f"Record {self.id} is damaged ({error}). Run verify.") from None
        return body


# Damage may have changed a value's type; the casts give back the stored bytes all the same.
STORED_COLUMNS = (
    "r.seq, CAST(r.kind AS TEXT), CAST(r.time AS TEXT), CAST(r.salt AS BLOB), CAST(r.body AS BLOB), "
    "CAST(r.digest AS BLOB), CAST(r.hash AS BLOB)"
)
# As readers get a record: a redacted one has its copy's body.
COLUMNS = STORED_COLUMNS.replace(
    "r.body", "coalesce(r.body, (SELECT c.body FROM erased e JOIN records c ON c.seq = e.copy WHERE e.seq = r.seq))"
)


@cache
def decoder_of(body_type: type[B]) -> msgspec.json.Decoder[B]:
    return msgspec.json.Decoder(body_type)


def body_digest(salt: bytes, body: bytes) -> bytes:
    return sha256(salt + body).digest()


def chain_hash(previous: bytes, digest: bytes, seq: int, time: str, kind: str) -> bytes:
    """The hash that links a record to the one before. Its leading zero byte makes it a Merkle leaf (RFC 9162)."""
    return sha256(b"".join((b"\0", previous, digest, f"{seq} {time} {kind}".encode()))).digest()


def record_id(seq: int, hash: bytes) -> str:
    """The number finds the record; the start of its hash keeps an id from matching in another ledger."""
    return f"{seq}-{hash[:4].hex()}"


def seq_of(id: str) -> int:
    """The record's number, or 0, which no record has."""
    number = str(id).strip().partition("-")[0]
    return int(number) if number.isascii() and number.isdigit() and len(number) < 19 else 0
