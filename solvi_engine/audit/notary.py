"""Signs a ledger's checkpoints, on request and by itself, and keeps the latest outside the database."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from solvi_engine.audit.checkpoints import Checkpoint
from solvi_engine.audit.files import Document, set_aside, write_text
from solvi_engine.audit.keys import KeyBody, SigningKey, erasure_message, signers
from solvi_engine.core.wording import counted
from solvi_engine.errors import InputError, SolviError, StorageError
from solvi_engine.ledger.blocks import root_at
from solvi_engine.ledger.chain import Ledger, fetch_seq, find_seq, head
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.erasures import ErasureBody, erasures_after
from solvi_engine.ledger.findings import Findings, Problem
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.records import LedgerBody
from solvi_engine.ledger.verify import verify
from solvi_engine.progress import Progress

LATEST = "checkpoint.json"
FIRST = "first-checkpoint.json"  # covers the erasures that came with a restored or an older ledger
KEY_FOLDER = "private"
SIGNER = "signer"  # the private table that tells machines which public key is the workspace's
DELAY_SECONDS = 60.0  # from a write to the checkpoint that covers it, so that many writes share one signature


class Notary:
    def __init__(self, ledger: Ledger) -> None:
        folder, self._shared = ledger.database.home, ledger.database.shared
        if self._shared:
            private_tables(ledger.database, {SIGNER: "(key TEXT)"})
        self._ledger = ledger
        self._latest_path, self._first_path = folder / LATEST, folder / FIRST
        self._key_path = Path(os.environ.get("SOLVI_KEY_FILE") or folder / KEY_FOLDER / "signing.key").expanduser()
        self._due: threading.Timer | None = None
        self._signing = threading.Lock()
        self._found = 1  # records, when it was opened
        with suppress(StorageError):  # verify says what is wrong
            self._found = max(ledger.count(), 1)
        ledger.on_append = self._sign_soon

    def key(self) -> SigningKey:
        """Made on first use. Where machines share a database, none may sign with a key of its own."""
        if os.access(self._key_path, os.F_OK):  # Unlike Path.exists, it is false where this user may not look.
            key = SigningKey.load(self._key_path)
            if not self._shared or self._ledger.database.rows(f"SELECT key FROM {SIGNER}") == [(key.public,)]:
                return key
        with self._ledger.database.write() as connection:  # so that two processes do not each make one
            signer = self._signer(connection)
            if (held := self._held(signer)) is None and signer:
                raise StorageError(
                    f"This workspace signs with the key {signer}, which {self._key_path} does not hold. Copy the file "
                    "from a machine that has it, or name it in SOLVI_KEY_FILE. If it is lost, run key --rotate."
                )
            return self._use(connection, held or SigningKey.new(), save=held is None)

    def rotate(self, by: str) -> str:
        with self._ledger.database.write() as connection:
            signer = self._signer(connection)
            old = self._held(signer) or (None if signer else SigningKey.new())
            new = old.successor() if old else SigningKey.new()
            self._ledger.append(connection, [KeyBody(new.public, old.public if old else signer, by)])
            return self._use(connection, new, save=True).public

    def inherit(self, other: "Notary") -> None:
        """Go on with the key of the workspace that this one was moved from."""
        key = other.key()
        if self._key_path != other._key_path:
            set_aside(self._key_path)
        with self._ledger.database.write() as connection:
            self._use(connection, key, save=self._key_path != other._key_path)

    def latest(self) -> Checkpoint | None:
        return _stored(self._latest_path)

    @contextmanager
    def signed(self) -> Iterator[tuple[Connection, Checkpoint]]:
        """A read transaction, and a checkpoint of what it sees. It raises if the ledger contradicts the last one."""
        key, latest = self.key(), self.latest()  # before the moment starts, so that it is not a later checkpoint
        with self._ledger.database.read() as connection:
            size = head(connection)[0]
            if latest and (fault := latest.fault(size, root_at(connection, latest.size))):
                raise StorageError(
                    f"No checkpoint was signed. {fault} Run verify. "
                    f"If an older copy was put back on purpose, move {self._latest_path} away."
                )
            identity = fetch_seq(connection, 1).read(LedgerBody).identity
            checkpoint = Checkpoint.sign(key, identity, size, root_at(connection, size))
            if not (latest and self._first_path.exists()):
                found = min(self._found, size)
                first = latest or Checkpoint.sign(key, identity, found, root_at(connection, found))
                write_text(self._first_path, str(first), replace=True)
            write_text(self._latest_path, str(checkpoint), replace=True)
            yield connection, checkpoint

    def verify(self, kept: Document | None, trusted_key: str | None, progress: Progress) -> Findings:
        """Verify the ledger against the latest checkpoint and a kept one. `trusted_key` is for the kept one, if any."""
        checkpoints = [] if kept is None else [Checkpoint.read(kept)]
        problems: list[Problem | None] = []
        try:
            checkpoints += filter(None, [self.latest()])
        except StorageError as error:
            problems.append(Problem("", str(error)))
        if trusted_key is not None and not checkpoints:
            problems.append(Problem("", "There is no checkpoint to hold the key against."))
        forgeries = [one.forgery(None if place else trusted_key) for place, one in enumerate(checkpoints)]
        genuine = [one for one, forgery in zip(checkpoints, forgeries, strict=True) if not forgery]
        findings = verify(self._ledger, progress, genuine)
        try:
            problems += self._forged_erasures(genuine)
        except StorageError as error:
            problems += [] if findings.problems else [Problem("", str(error))]
        findings.problems += filter(None, [*problems, *forgeries])
        if kept is not None and findings.ok:
            first = checkpoints[0]
            findings.notes.append(
                f"It matches {first.title}, which covers {counted(first.size, 'record')}. Signing key: {first.key}"
            )
        return findings

    def settle(self) -> None:
        """Sign now if anything was written since the last time. A failure must not undo work that is done."""
        with self._signing:
            due, self._due = self._due, None
            if due:
                due.cancel()
                try:
                    with self.signed():
                        pass
                except SolviError as error:
                    logging.getLogger(__name__).warning("The automatic checkpoint failed. %s", error)

    def _forged_erasures(self, checkpoints: list[Checkpoint]) -> list[Problem]:
        """A checkpoint vouches for the erasures that it covers, and its key for the later ones."""
        own: list[str] = []  # oldest first
        with suppress(StorageError):  # an auditor needs no key
            key = SigningKey.load(self._key_path)
            own = [*(handover.key for handover in key.earlier), key.public]
        # A key that was retired before a checkpoint signs nothing after it.
        starts = [(one.size, {one.key, *own[own.index(one.key) if one.key in own else 0 :]}) for one in checkpoints]
        with self._ledger.database.read() as connection:
            if not self._latest_path.exists():
                starts.append((self._found, {self._signer(connection), *own}))
            elif first := _stored(self._first_path):
                starts.append((first.size, {first.key, *(handover.key for handover in first.earlier), *own}))
            return list(dict.fromkeys(one for start in starts for one in _unsigned_erasures(connection, *start)))

    def _signer(self, connection: Connection) -> str:
        row = connection.execute(f"SELECT key FROM {SIGNER}").fetchone() if self._shared else None
        return str(row[0]) if row else ""

    def _held(self, signer: str) -> SigningKey | None:
        """The key in the file, if it is the signer or a successor of it."""
        if not self._key_path.exists():
            return None
        key = SigningKey.load(self._key_path)
        return key if signer in ("", key.public, *(handover.key for handover in key.earlier)) else None

    def _use(self, connection: Connection, key: SigningKey, *, save: bool) -> SigningKey:
        if self._shared:
            connection.execute(f"DELETE FROM {SIGNER}")
            connection.execute(f"INSERT INTO {SIGNER} VALUES (?)", (key.public,))
        if save:
            key.save(self._key_path)
        return key

    def _sign_soon(self) -> None:
        if self._due is None:
            due = threading.Timer(DELAY_SECONDS, self._sign_when_committed)
            due.daemon = True
            self._due = due
            with suppress(RuntimeError):  # no thread starts while Python exits
                due.start()

    def _sign_when_committed(self) -> None:
        self._ledger.database.wait_for_writer()
        if self._latest_path.parent.exists():  # a scratch workspace may have been removed without being closed
            self.settle()


def _stored(path: Path) -> Checkpoint | None:
    try:
        return Checkpoint.read(path) if path.exists() else None
    except InputError as error:
        raise StorageError(f"{path} is damaged. {error}") from None


def _unsigned_erasures(connection: Connection, after: int, trusted: set[str]) -> Iterator[Problem]:
    """Those after the record `after` that neither a trusted key nor a successor of one signed.

    Erasures are signed so that write access alone is not enough to hide a record.
    """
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
