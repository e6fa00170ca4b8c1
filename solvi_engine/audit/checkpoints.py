"""A checkpoint: a signed statement of which records a ledger held at one moment."""

from typing import Annotated, Self

import msgspec

from solvi_engine.audit.files import Document, parsed, text_of
from solvi_engine.audit.keys import SigningKey, signers
from solvi_engine.core.wording import counted
from solvi_engine.ledger.chain import now
from solvi_engine.ledger.erasures import Handover
from solvi_engine.ledger.findings import Problem
from solvi_engine.ledger.records import PROOF_FORMAT

MOST_BYTES = 2**20  # far above any real checkpoint, so that a wrong file is not read whole


class Checkpoint(msgspec.Struct, frozen=True, omit_defaults=True):
    checkpoint: int  # the format
    ledger: str  # its identity
    size: Annotated[int, msgspec.Meta(ge=1, le=2**62)]
    root: str
    time: str
    key: str
    signature: str
    earlier: tuple[Handover, ...] = ()

    @classmethod
    def sign(cls, key: SigningKey, ledger: str, size: int, root: bytes) -> Self:
        unsigned = cls(PROOF_FORMAT, ledger, size, root.hex(), now(), key.public, "", key.earlier)
        return msgspec.structs.replace(unsigned, signature=key.sign(unsigned._message()))

    @classmethod
    def read(cls, document: Document) -> Self:
        return parsed(text_of(document, "checkpoint", MOST_BYTES), cls, "checkpoint", PROOF_FORMAT)

    def __str__(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    @property
    def title(self) -> str:
        return f"the checkpoint of {self.time[:19].replace('T', ' ')} UTC"

    def forgery(self, trusted_key: str | None = None) -> Problem | None:
        """Checks the signatures. With `trusted_key`, the signer must be that key or one that it handed over to."""
        if not (keys := signers(self._message(), self.key, self.signature, self.earlier)):
            return Problem("", f"A signature on {self.title} is wrong: the checkpoint was changed or forged.")
        if trusted_key is not None and trusted_key.strip().lower() not in keys:
            return Problem("", f"The key that signed {self.title} is neither the one you trust nor a successor of it.")
        return None

    def fault(self, last: int, root: bytes | None) -> Problem | None:
        """`last` is a ledger's last record, and `root` that of its first `size`, unless some of those are missing."""
        if last < self.size:
            lost = counted(self.size - last, "record")
            return Problem(str(last + 1), f"it is missing: {lost} that {self.title} covers came off the ledger's end.")
        if root is not None and root.hex() != self.root:
            return Problem(
                "",
                f"The first {self.size:,} records are not those of {self.title}: "
                "the ledger was rewritten, or it is another ledger.",
            )
        return None

    def _message(self) -> str:
        return f"solvi checkpoint {self.checkpoint}\n{self.ledger}\n{self.size}\n{self.root}\n{self.time}\n"
