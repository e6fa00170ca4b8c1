"""The part of a workspace that keeps its ledger: opening it, proving it and moving it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from solvi_engine.audit.checkpoints import Checkpoint
from solvi_engine.audit.files import Document, Location, private_file
from solvi_engine.audit.moving import arriving, finish_arrival, has_arrived, leaving, refuse_unfinished
from solvi_engine.audit.notary import LATEST, Notary
from solvi_engine.audit.opening import FILE_NAME, folder_at, make_room, open_database, using
from solvi_engine.audit.receipts import Receipt, check_own
from solvi_engine.audit.scrubbing import Scrubber
from solvi_engine.audit.transfer import copy_ledger, unpack_into, write_export
from solvi_engine.core.wording import checked_text, counted, shown
from solvi_engine.errors import DefinitionError, InputError, StorageError
from solvi_engine.ledger.address import is_url
from solvi_engine.ledger.chain import Ledger
from solvi_engine.ledger.database import Database
from solvi_engine.ledger.findings import Findings, Problem
from solvi_engine.ledger.marks import mark_of, prepare_marks, set_mark
from solvi_engine.ledger.records import Record
from solvi_engine.ledger.sqlite import SqliteDatabase
from solvi_engine.ledger.views import View
from solvi_engine.progress import Progress, no_progress


class Store:
    views: Sequence[View] = ()

    def __init__(self, location: Location | Database, *, create: bool = True) -> None:
        database = location if isinstance(location, Database) else open_database(location, create=create)
        self.folder = database.location  # or the URL without its password
        try:
            prepare_marks(database)
            if database is not location:  # A move opens its own unfinished copy, and passes the database.
                refuse_unfinished(database)
        except BaseException:
            database.close()
            raise
        self.ledger = Ledger(database, self.views)
        database.in_use = True
        self.loaded: list[object] = []  # the guards, agents and specialists whose code this process has, newest last
        self._notary = Notary(self.ledger)
        self._scrubber = Scrubber(database)
        self._bad_lines: list[Problem] = []  # of the export that this is a copy of

    def verify(
        self, checkpoint: Document | None = None, *, key: str | None = None, progress: Progress = no_progress
    ) -> Findings:
        """Check the records, the views and the database, and compare them with the latest checkpoint.

        Args:
            checkpoint: A checkpoint that you kept, to compare with too: its text, or the Path of its file.
            key: A public key. The checkpoint must be signed by it or by a successor of it.
            progress: Called with what is happening and the share that is done.
        """
        findings = self._notary.verify(checkpoint, key, progress)
        findings.problems[:0] = self._bad_lines
        with suppress(StorageError):  # The damage is among the problems.
            findings.notes += filter(None, [self._scrubber.pending()])
        return findings

    def checkpoint(self) -> str:
        """A signed statement of all the records so far. Keep it where those who run the workspace cannot change it."""
        with self._notary.signed() as (_, checkpoint):
            return str(checkpoint)

    def latest_checkpoint(self) -> Checkpoint | None:
        """The checkpoint that was signed last, or None. One is signed shortly after each write."""
        return self._notary.latest()

    def public_key(self) -> str:
        """The public half of the key that signs checkpoints, in hexadecimal."""
        return self._notary.key().public

    @property
    def key_file(self) -> Path:
        """The file of the signing key, which is made there on first use."""
        return self._notary._key_path

    def rotate_key(self, *, by: str) -> str:
        """Sign with a new key from now on, and return its public half. The old key signs the new one and is deleted.

        Args:
            by: Who does it, for the ledger.
        """
        key = self._notary.rotate(checked_text(by, "Who rotates the key (by)"))
        self._notary.settle()
        return key

    def receipt(self, record_id: str, *, html: bool = False) -> str:
        """The record with its proof and a checkpoint, as JSON. `verify_receipt` checks it anywhere.

        Args:
            record_id: The id of a decision or of any other record.
            html: Whether to give a page for a person to read, which has the JSON inside it.
        """
        receipt = Receipt.issue(self._notary, record_id)
        return receipt.page() if html else str(receipt)

    def check_receipt(self, receipt: Document) -> tuple[Record, Findings]:
        """Check a receipt, and that this ledger has its record. Returns the record as the receipt has it, too.

        It needs no key, so it also accepts receipts from before a rotation or a restore.

        Args:
            receipt: Its JSON or HTML text, or the Path of its file.
        """
        given, findings = check_own(self.ledger, self.latest_checkpoint(), receipt)
        return given.record.record(), findings

    def rebuild_views(self, *, progress: Progress = no_progress) -> Findings:
        """Work the queue and the indexes out again. Damaged records are left out and named; none is changed.

        Args:
            progress: Called with what is happening and the share that is done.
        """
        with self.ledger.database.write() as connection:
            problems = self.ledger.rebuild_views(connection, progress)
        self.ledger.caches.clear()
        return Findings(self.ledger.count(), problems)

    def export_ledger(self, file: Location, *, progress: Progress = no_progress) -> int:
        """Write every record as JSON Lines, under a checkpoint. Returns how many there are.

        Args:
            file: Where to write. It must not exist yet.
            progress: Called with what is happening and the share that is done.
        """
        return write_export(self._notary, file, progress)

    def backup(self, file: Location) -> None:
        """Copy the database into one new SQLite file, while work goes on. The signing key is not in it.

        Args:
            file: Where to write. It must not exist yet.
        """
        with private_file(file) as temporary:
            if isinstance(self.ledger.database, SqliteDatabase):
                self.ledger.database.copy_to(temporary)
            else:
                with closing(SqliteDatabase(temporary)) as target:
                    copy_ledger(self.ledger, target, no_progress)

    def move_to(self, url: str, *, progress: Progress = no_progress) -> Self:
        """Copy the workspace, with its accounts and its key, into an empty database or schema, and open that.

        Both are verified, and the hashes stay the same. From the start of the copying, this one refuses every write,
        also from servers that have it open. A move that failed or was killed can be run again.

        Args:
            url: The `postgresql://` URL of the new place.
            progress: Called with what is happening and the share that is done.
        """
        if not is_url(url):
            raise InputError("A workspace moves to a postgresql:// URL. For a folder, use backup and restore.")
        if has_arrived(self.ledger, url):
            return type(self)(url)
        if problems := self.verify(progress=progress).problems:
            raise StorageError(f"Nothing was moved: {self.folder} has {_first_of(problems)}")
        self._notary.key()  # If there is none yet, making it is a write.
        with leaving(self.ledger, url):
            checkpoint, size = self.checkpoint(), self.ledger.count()
            with arriving(self.ledger, url, progress) as target, type(self)(target) as moved:
                moved._notary.inherit(self._notary)
                if problems := moved.verify(checkpoint, progress=progress).problems:
                    raise StorageError(f"Nothing was moved: the copy had {_first_of(problems)}")
                if self.ledger.count() != size or not self.ledger.query(mark_of, "moved"):
                    raise StorageError(f"Nothing was moved: {self.folder} was put back into use meanwhile.")
                moved.checkpoint()
        finish_arrival(url)
        return type(self)(url)

    def undo_move(self) -> str | None:
        """Let a workspace that was moved take writes again. Returns where it went, or None if it was not moved.

        Nothing comes back from there, so stop using that copy: two that both take writes cannot be joined.
        """
        if self.ledger.database.read_only:
            self.ledger.database.check_writable(None)
        with self.ledger.database.upkeep() as connection:
            place = mark_of(connection, "moved")
            set_mark(connection, "moved", None)
        return place

    @classmethod
    @contextmanager
    def open_copy(
        cls, file: Location, *, within: Path | None = None, progress: Progress = no_progress
    ) -> Iterator[Self]:
        """An export or a backup as a temporary workspace, to verify or replay. The file stays as it is.

        Its webhooks are paused.

        Args:
            file: The export or the backup.
            within: The folder for the temporary files; by default, the system's.
            progress: Called with what is happening and the share that is done.
        """
        with TemporaryDirectory(prefix=".copy-", dir=within) as folder:
            path = Path(folder, FILE_NAME)
            path.touch(mode=0o600)
            bad_lines = unpack_into(path, file, progress)
            with cls(folder) as copy:
                copy._bad_lines = bad_lines
                copy.ledger.on_append = lambda: None  # nobody could trust a key that goes with the folder
                yield copy

    @classmethod
    def restore(
        cls,
        file: Location,
        location: Location,
        *,
        checkpoint: Document | None = None,
        even_if_damaged: bool = False,
        progress: Progress = no_progress,
    ) -> Self:
        """Verify a backup or an export, and make a workspace from it. Its webhooks start paused.

        No copy holds the signing key, so it signs with a new one unless you put the original's at `key_file` first.

        Args:
            file: The backup or the export.
            location: A folder or a `postgresql://` URL that holds no workspace yet.
            checkpoint: A checkpoint that you kept, to verify against.
            even_if_damaged: Whether to restore although verify finds problems.
            progress: Called with what is happening and the share that is done.
        """

        def check(copy: Store) -> None:
            if (problems := copy.verify(checkpoint, progress=progress).problems) and not even_if_damaged:
                raise StorageError(
                    f"Nothing was restored: {file} has {_first_of(problems)} "
                    "To restore it as it is, pass --even-if-damaged."
                )

        if is_url(location):
            with cls.open_copy(file, progress=progress) as copy:
                check(copy)
                with arriving(copy.ledger, location, progress) as target:
                    cls(target).close()  # This works the views out.
            finish_arrival(location)
            return cls(location)
        folder = folder_at(location)
        with using(folder):
            if any(folder.glob(f"{FILE_NAME}*")):
                raise InputError(f"{folder} holds a workspace already. Restore into another folder.")
            folder.mkdir(parents=True, exist_ok=True)
            with cls.open_copy(file, within=folder, progress=progress) as copy:
                check(copy)
                copy.close()
                make_room(folder)
                for name in (FILE_NAME, LATEST):
                    with suppress(FileNotFoundError):  # a backup comes without a checkpoint
                        (copy.ledger.database.home / name).rename(folder / name)
        return cls(folder)

    def close(self) -> None:
        """Sign a checkpoint for what was written since the last one, and close the database."""
        self._notary.settle()
        self.ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.folder)!r})"


def check_storage(storage: object) -> None:
    if storage is not None and not isinstance(storage, Store):
        raise DefinitionError(f"storage takes a Workspace, as in storage=Workspace(folder); got {shown(storage)}.")


def _first_of(problems: Sequence[Problem]) -> str:
    return f"{counted(len(problems), 'problem')}. {problems[0]}"
