"""A receipt: one record, with the proof that a signed checkpoint covers it. It is checked without the ledger."""

import json
import re
from typing import Self

import msgspec

from solvi_engine.audit.checkpoints import Checkpoint
from solvi_engine.audit.files import Document, parsed, text_of
from solvi_engine.audit.lines import Hex, RecordLine
from solvi_engine.audit.notary import Notary
from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.blocks import proof_at
from solvi_engine.ledger.chain import MAX_BODY_BYTES, fetch, fetch_seq
from solvi_engine.ledger.findings import Findings, Problem
from solvi_engine.ledger.merkle import root_by_path
from solvi_engine.ledger.records import BEFORE_FIRST, PROOF_FORMAT
from solvi_engine.ledger.walk import Walk

MOST_BYTES = 8 * MAX_BODY_BYTES  # escaping makes a body longer
_IN_HTML = re.compile(r'<script type="application/json" id="receipt">([^<]*)</script>')


class Receipt(msgspec.Struct):
    receipt: int  # the format
    record: RecordLine
    previous: Hex  # the hash of the record before
    proof: list[Hex]
    checkpoint: Checkpoint

    @classmethod
    def issue(cls, notary: Notary, id: str) -> Self:
        with notary.signed() as (connection, checkpoint):
            record = fetch(connection, id)
            if record.body is None:
                raise InputError(f"Record {record.id} was erased, so there is nothing to give a receipt for.")
            previous = fetch_seq(connection, record.seq - 1).hash if record.seq > 1 else BEFORE_FIRST
            proof = [node.hex() for node in proof_at(connection, record.seq, checkpoint.size)]
        receipt = cls(PROOF_FORMAT, RecordLine.of(record), previous.hex(), proof, checkpoint)
        if problems := receipt.verify().problems:
            raise StorageError(f"No receipt was given. {problems[0]} Run verify.")
        return receipt

    @classmethod
    def read(cls, document: Document) -> Self:
        """From its JSON, or from its HTML form."""
        text = text_of(document, "receipt", MOST_BYTES)
        embedded = _IN_HTML.search(text) if text.lstrip().startswith("<") else None
        return parsed(embedded[1] if embedded else text, cls, "receipt", PROOF_FORMAT)

    def __str__(self) -> str:
        """JSON in ASCII and without a "<", so that it can stand in a page, a mail or a terminal as it is."""
        return json.dumps(msgspec.to_builtins(self), indent=2).replace("<", "\\u003c") + "\n"

    def verify(self, key: str | None = None) -> Findings:
        record, checkpoint = self.record.record(), self.checkpoint
        walk = Walk(record.seq - 1, bytes.fromhex(self.previous))
        list(walk.pages([record]))
        findings = Findings(1, walk.problems)
        if walk.emptied:
            findings.problems.append(Problem(record.id, "its content was removed."))
        root = root_by_path(record.hash, record.seq - 1, checkpoint.size, list(map(bytes.fromhex, self.proof)))
        if root is None or root.hex() != checkpoint.root:
            findings.problems.append(Problem(record.id, f"its proof does not lead to {checkpoint.title}."))
        findings.problems += filter(None, [checkpoint.forgery(key)])
        if key is None:
            findings.notes.append(f"Anyone can make a key. Compare the signer's with one you trust: {checkpoint.key}")
        return findings


def verify_receipt(receipt: Document, key: str | None = None) -> Findings:
    """Check a receipt without the workspace that gave it.

    Args:
        receipt: Its JSON or HTML text, or the Path of its file.
        key: A public key. The receipt must be signed by it or by a successor of it.
    """
    return Receipt.read(receipt).verify(key)
