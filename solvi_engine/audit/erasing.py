"""Carries an erasure out. The search and the next views are worked out while writers go on."""

from collections.abc import Container, Iterator
from itertools import islice
from typing import Any

from solvi_engine.audit.erasure import Eraser, Erasure
from solvi_engine.audit.keys import SigningKey
from solvi_engine.audit.mentions import Mention
from solvi_engine.ledger.blocks import BLOCK
from solvi_engine.ledger.chain import Ledger, rows_between
from solvi_engine.ledger.database import Connection, create_tables
from solvi_engine.ledger.rebuild import fill_views
from solvi_engine.ledger.walk import Walk
from solvi_engine.progress import Progress, no_progress


def erase(ledger: Ledger, what: str | Mention, by: str, why: str, key: SigningKey, progress: Progress) -> Erasure:
    database, eraser = ledger.database, Eraser(what)
    ledger.query(eraser.search, progress)
    if not eraser.gone:
        return eraser.erasure
    with database.scratch() as scratch:
        views = _NextViews(ledger, scratch)
        views.fill(eraser.searched // BLOCK * BLOCK, eraser.gone, progress)
        ledger.query(eraser.search, no_progress)  # what was written meanwhile
        views.fill(eraser.searched // BLOCK * BLOCK, eraser.gone, no_progress)
        with database.write() as connection:
            eraser.search(connection, no_progress)
            if not eraser.overtaken:
                views.fill(eraser.searched, eraser.gone, no_progress)
                views.install(connection)
                eraser.carry_out(connection, ledger, by, why, key)
                return eraser.erasure
    return erase(ledger, what, by, why, key, progress)


class _NextViews:
    """The views as they will be without the erased records, in temporary tables."""

    def __init__(self, ledger: Ledger, scratch: Connection) -> None:
        self._ledger, self._scratch = ledger, scratch
        self._walk, self._filled = Walk(), 0
        create_tables(scratch, ledger.tables, ledger.indexes, temporary=True)

    def fill(self, last: int, gone: Container[int], progress: Progress) -> None:
        """Go on to the record `last`. Only the final call may stop within a block."""
        self._scratch.execute("COMMIT")  # so that it sees the newer records
        self._scratch.execute("BEGIN")
        stored = rows_between(self._scratch, self._filled, last)
        rows: Iterator[Any] = ((*row[:3], None, None, *row[5:]) if row[0] in gone else row for row in stored)
        fill_views(
            self._scratch, self._ledger.views, lambda _, done: progress("Rebuilding the views", done), rows, self._walk
        )
        self._filled = last

    def install(self, connection: Connection) -> None:
        """Each table is replaced whole, since a page can keep old copies of rows that have moved."""
        connection.lay_out(self._ledger.tables, self._ledger.indexes)
        for table in self._ledger.tables:
            rows = iter(self._scratch.execute(f"SELECT * FROM {table}"))
            while some := list(islice(rows, BLOCK)):
                connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(some[0]))})", some)
