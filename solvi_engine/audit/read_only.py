"""Opens a folder that cannot be written, such as a mounted snapshot or an auditor's copy.

Opening a workspace may have to rebuild its views, and SQLite needs to write beside a database even to read it. So the
work is done on a temporary copy.
"""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from solvi_engine.audit.notary import FIRST, KEY_FOLDER, LATEST
from solvi_engine.errors import StorageError
from solvi_engine.ledger.sqlite import SqliteDatabase


class ReadOnlyDatabase(SqliteDatabase):
    """The database `path` as it is now. It refuses writes, which would be lost with the copy."""

    def __init__(self, path: Path) -> None:
        self._temporary = TemporaryDirectory(prefix="solvi-read-only-")
        folder, copy = path.parent, Path(self._temporary.name, path.name)
        try:
            for name in (FIRST, LATEST):  # before the records, so that neither covers more than the copy has
                try:
                    shutil.copyfile(folder / name, copy.with_name(name))
                except (FileNotFoundError, PermissionError):  # Verify names one that is there and cannot be read.
                    copy.with_name(name).symlink_to(folder / name)
            copy.with_name(KEY_FOLDER).symlink_to(folder / KEY_FOLDER)
            _copy_database(path, copy)
            super().__init__(copy)
        except BaseException:
            self._temporary.cleanup()
            raise
        self.location = folder
        self.read_only = True

    def close(self) -> None:
        super().close()
        self._temporary.cleanup()


def _copy_database(path: Path, copy: Path) -> None:
    log, index = Path(f"{path}-wal"), Path(f"{path}-shm")
    if log.exists() and index.exists():  # Someone with more rights may be writing, and SQLite knows how to read then.
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
            return

    def state() -> list[tuple[Path, int, int]]:
        return [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in (path, log) if file.exists()]

    for file, _, _ in (before := state()):
        shutil.copyfile(file, copy.with_name(file.name))
    if state() != before:
        raise StorageError(f"{path} was written to while it was being read. Try again.")
