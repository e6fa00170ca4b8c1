"""A receipt: one record, with the proof that a signed checkpoint covers it. It is checked without the ledger."""

import json
import re
from typing import Self

import msgspec

from solvi_engine.audit import certificates
from solvi_engine.audit.checkpoints import Checkpoint
from solvi_engine.audit.files import Document, parsed, text_of
from solvi_engine.audit.lines import Hex, RecordLine
from solvi_engine.audit.notary import Notary
from solvi_engine.audit.receipt_pages import IN_PAGE, first_edit, page_of
from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.blocks import proof_at, root_at
from solvi_engine.ledger.chain import MAX_BODY_BYTES, Ledger, fetch, fetch_seq, find_seq, head
from solvi_engine.ledger.findings import Findings, Problem
from solvi_engine.ledger.merkle import root_by_path
from solvi_engine.ledger.records import BEFORE_FIRST, PROOF_FORMAT, LedgerBody
from solvi_engine.ledger.walk import Walk

MOST_BYTES = 8 * MAX_BODY_BYTES  # escaping makes a body longer
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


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
            if record.redacted:
                raise InputError(f"Record {record.id} was redacted by an erasure, so no receipt can prove its text.")
            previous = fetch_seq(connection, record.seq - 1).hash if record.seq > 1 else BEFORE_FIRST
            proof = [node.hex() for node in proof_at(connection, record.seq, checkpoint.size)]
        receipt = cls(PROOF_FORMAT, RecordLine.of(record), previous.hex(), proof, checkpoint)
        if problems := receipt.verify().problems:
            raise StorageError(f"No receipt was given. {problems[0]} Run verify.")
        return receipt

    @classmethod
    def check(cls, document: Document, key: str | None = None) -> tuple[Self, Findings]:
        """Read its JSON, its page or a certificate, verify it, and compare all that is shown with what that proves."""
        text = text_of(document, "receipt", MOST_BYTES)
        embedded = IN_PAGE.search(text) if text.lstrip().startswith("<") else None
        json_text = embedded[1] if embedded else text
        inner = None if embedded else certificates.receipt_in(text)
        receipt = parsed(inner or json_text, cls, "receipt", PROOF_FORMAT)
        findings, record, due = receipt.verify(key), receipt.record.record(), str(receipt)
        if findings.ok and inner:
            due = certificates.document_of(stated := certificates.stated_by(record), due)
            if change := certificates.first_change(text, stated):
                findings.problems.append(Problem("", f"The certificate was edited: {change}."))
        if findings.ok and _count_strings(json_text) != _count_strings(due):
            findings.problems.append(
                Problem("", "The receipt was edited: it has fields that its proof does not cover.")
            )
        if findings.ok and embedded and (edit := first_edit(text, receipt.record, receipt.checkpoint)):
            findings.problems.append(Problem("", f"The page was edited: {edit}."))
        if findings.ok:
            findings.notes[:0] = certificates.in_words(record)
        return receipt, findings

    def page(self) -> str:
        """As HTML for a person to read, with the JSON inside it."""
        return page_of(self.record, self.checkpoint, str(self))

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
    """Check a receipt without the workspace that gave it. A page must show just what its proof covers.

    Args:
        receipt: Its JSON or HTML text, or the Path of its file. A labelled file's certificate is checked too.
        key: A public key. The receipt must be signed by it or by a successor of it.
    """
    return Receipt.check(receipt, key)[1]


def check_own(ledger: Ledger, latest: Checkpoint | None, document: Document) -> tuple[Receipt, Findings]:
    """A receipt is a workspace's own if its ledger has the record, since a restore may have changed the key."""
    receipt, findings = Receipt.check(document)
    findings.notes.clear()
    if not findings.ok:
        return receipt, findings
    given, signed = receipt.record.record(), receipt.checkpoint
    with ledger.database.read() as connection:
        size, ours = head(connection)[0], find_seq(connection, given.seq)
        identity = fetch_seq(connection, 1).read(LedgerBody).identity
        covered = signed.size <= size and root_at(connection, signed.size).hex() == signed.root
    if signed.ledger != identity:
        findings.problems.append(Problem("", f"It comes from another workspace, and was signed by {signed.key}."))
    elif ours is None or ours.hash != given.hash:
        why = "If this workspace was restored from an older copy, check the receipt with the original's public key."
        findings.problems.append(Problem("", f"This ledger does not have the record {given.id}. {why}"))
    elif latest and signed.key in (latest.key, *(handover.key for handover in latest.earlier)):
        findings.notes.append("This workspace signed it.")
    else:
        findings.notes.append(
            f"It was signed by {signed.key}, which is not this workspace's key. That is to be expected after a "
            "restore, since no backup or export holds the key."
        )
    if findings.ok:
        findings.notes[:0] = certificates.in_words(given)
    if findings.ok and not covered:
        findings.notes.append("Its checkpoint also covers later records that this ledger does not have.")
    if findings.ok and ours and ours.body is None:
        findings.notes.append("The record has been erased here since.")
    return receipt, findings


def _count_strings(json_text: str) -> int:
    """Decoding passes over unknown and repeated keys, which a reader would see."""
    return sum(1 for _ in _STRING.finditer(json_text))
