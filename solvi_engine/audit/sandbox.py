"""A copy of a few records, in memory, to tamper with. The ledger's own checks judge it."""

from collections.abc import Callable

from solvi_engine.audit.checkpoints import Checkpoint
from solvi_engine.audit.keys import SigningKey
from solvi_engine.errors import InputError
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.findings import Findings
from solvi_engine.ledger.merkle import root_of
from solvi_engine.ledger.records import BEFORE_FIRST, Record, body_digest, chain_hash
from solvi_engine.ledger.search import latest_small
from solvi_engine.ledger.walk import Walk

SIZE = 6  # records: few enough to see at once
_LOOK_BACK, _LARGEST_BODY = 2_000, 8_000  # records and bytes: the search stays quick, and a body fits in an editor


class Sandbox:
    """The latest small records, as a ledger of their own that counts from 1, with a checkpoint of it."""

    def __init__(self, ledger: Ledger, hidden: Callable[[Record], bool] = lambda record: False) -> None:
        self.records = [each for each in latest_small(ledger, SIZE, _LARGEST_BODY, _LOOK_BACK) if not hidden(each)]
        self.cover_up()
        self.original = list(self.records)
        self.checkpoint = Checkpoint.sign(SigningKey.new(), "sandbox", len(self.records), self._root(len(self.records)))

    def edit(self, seq: int, body: str) -> None:
        place = self._place(seq)
        self.records[place] = self.records[place]._replace(body=body.encode(errors="replace"))

    def delete(self, seq: int) -> None:
        del self.records[self._place(seq)]

    def move_up(self, seq: int) -> None:
        """Swap the record with the one before it."""
        if not (place := self._place(seq)):
            raise InputError("This record is the first already.")
        before, record = self.records[place - 1 : place + 1]
        self.records[place - 1 : place + 1] = record._replace(seq=before.seq), before._replace(seq=record.seq)

    def cover_up(self) -> None:
        """Number and hash every record afresh, as a careful forger would."""
        previous = BEFORE_FIRST
        for place, record in enumerate(self.records):
            digest = body_digest(record.salt or b"", record.body or b"")
            previous = chain_hash(previous, digest, place + 1, record.time, record.kind)
            self.records[place] = record._replace(seq=place + 1, digest=digest, hash=previous)

    def verify(self, *, with_checkpoint: bool) -> Findings:
        walk = Walk()
        list(walk.pages(self.records))
        findings = Findings(walk.count, walk.problems)
        if with_checkpoint:
            root = None if walk.gaps else self._root(self.checkpoint.size)
            findings.problems += filter(None, [self.checkpoint.fault(walk.last, root)])
        return findings

    def _root(self, size: int) -> bytes:
        return root_of([record.hash for record in self.records[:size]])

    def _place(self, seq: int) -> int:
        for place, record in enumerate(self.records):
            if record.seq == seq:
                return place
        raise InputError(f"The sandbox has no record {seq}.")
