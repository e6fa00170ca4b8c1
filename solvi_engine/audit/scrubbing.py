"""An erasure's last step: clearing the erased bytes from the database's files, which other programs can hold up.

The erasure's own transaction leaves a mark, and only a scrub that began after it removes that. So whatever stops the
step, a crash included, the erasure shows as pending.
"""

import threading
import time
from contextlib import suppress

from solvi_engine.errors import SolviError, StorageError
from solvi_engine.ledger.database import Database
from solvi_engine.ledger.marks import mark_of, set_mark

RETRY_SECONDS = 5.0  # between a server's attempts
_PENDING = "Erased content can no longer be read, but its bytes may still be in the database's files."
_NOT_TRIED = "Clearing them is under way, or was cut off."


class Scrubber:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._one_at_a_time = threading.Lock()

    def pending(self) -> str | None:
        """What held up the last attempt, or None if no erasure is unfinished."""
        with self._database.read() as connection:
            if mark_of(connection, "unscrubbed") is None:
                return None
            return f"{_PENDING} {mark_of(connection, 'held up') or _NOT_TRIED}"

    def finish(self, wait: float = 0) -> str | None:
        """Try once, and again until `wait` seconds have passed. Returns what is still pending."""
        if self._database.read_only:  # Scrubbing its temporary copy would clear nothing.
            return self.pending()
        deadline = time.monotonic() + wait
        while (pending := self._attempt()) and time.monotonic() < deadline:
            time.sleep(0.2)
        return pending

    def keep_finishing(self, stopping: threading.Event) -> None:
        while not stopping.wait(RETRY_SECONDS):
            with suppress(SolviError):  # The database is unreachable. The mark stays.
                self.finish()

    def _attempt(self) -> str | None:
        with self._one_at_a_time:
            with self._database.read() as connection:
                erasure = mark_of(connection, "unscrubbed")
            if erasure is None:
                return None
            cause = None
            try:
                self._database.scrub()
            except StorageError as error:
                cause = str(error)
            try:
                self._note(erasure, cause)
            except StorageError as error:
                return f"{_PENDING} {cause or error}"
            return cause and self.pending()

    def _note(self, erasure: str, cause: str | None) -> None:
        with self._database.read() as connection:
            if cause and cause == mark_of(connection, "held up"):
                return
        with self._database.upkeep() as connection:
            if mark_of(connection, "unscrubbed") == erasure:  # A later erasure needs a scrub of its own.
                set_mark(connection, "held up", cause)
                set_mark(connection, "unscrubbed", erasure if cause else None)
