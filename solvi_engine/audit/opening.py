"""From a folder or a URL to its database."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from solvi_engine.audit.files import Location, set_aside
from solvi_engine.audit.notary import FIRST, LATEST
from solvi_engine.audit.read_only import ReadOnlyDatabase
from solvi_engine.errors import StorageError
from solvi_engine.ledger.address import is_url
from solvi_engine.ledger.database import Database
from solvi_engine.ledger.sqlite import SqliteDatabase, check_sqlite

FILE_NAME = "workspace.db"


def open_database(location: Location, *, create: bool) -> Database:
    if is_url(location):
        from solvi_engine.ledger.postgres import PostgresDatabase

        database = PostgresDatabase(location if isinstance(location, str) else str(location), create=create)
        with using(database.home):
            if database.is_new:
                make_room(database.home)
            database.home.mkdir(0o700, parents=True, exist_ok=True)
        return database
    check_sqlite()  # before anything is created
    folder = folder_at(location)
    path = folder / FILE_NAME
    with using(folder):
        if not path.exists():
            if not create:
                raise StorageError(f"There is no workspace in {folder}. Name one with --workspace, or build first.")
            make_room(folder)
            path.touch(mode=0o600)  # it will hold people's data
        if not (os.access(folder, os.W_OK) and os.access(path, os.W_OK)):
            return ReadOnlyDatabase(path)
    return SqliteDatabase(path)


def folder_at(location: Location) -> Path:
    return Path(location).expanduser().resolve()


@contextmanager
def using(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"{folder} cannot be used as a workspace folder: {error.strerror}.") from None


def make_room(folder: Path) -> None:
    """A checkpoint that a removed database left behind is set aside, since it is not about the next one."""
    folder.mkdir(parents=True, exist_ok=True)
    set_aside(folder / LATEST)
    (folder / FIRST).unlink(missing_ok=True)
