"""Copies a workspace from one store to another: the records as they are, and the private tables."""

import re
from contextlib import suppress

from solvi_engine.audit.notary import SIGNER
from solvi_engine.errors import InputError, StorageError
from solvi_engine.ledger.chain import INSERT, Ledger, head, pages
from solvi_engine.ledger.database import Database, TableColumn
from solvi_engine.progress import Progress

_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_TYPES = ("INTEGER", "BIGINT", "REAL", "DOUBLE PRECISION", "TEXT", "BLOB")


def copy_ledger(ledger: Ledger, target: Database, progress: Progress) -> None:
    """One moment, in one transaction. The views are worked out when the copy is first opened."""
    with ledger.database.read() as source, target.write() as connection:
        if head(connection)[0] or connection.layout_stamp():
            raise InputError(f"{target.location} holds a workspace already. Name an empty database or schema.")
        total = head(source)[0]
        for page in pages(source):
            connection.executemany(INSERT, page)
            progress(f"Copied {page[-1].seq:,} records", page[-1].seq / total)
        for table, columns in source.tables().items():
            if table not in ("records", SIGNER, *ledger.tables) and _is_ours(table, columns):
                connection.execute(f"CREATE TABLE {table} ({_definition(columns)})")
                insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
                connection.executemany(insert, source.execute(f"SELECT * FROM {table}"))


def discard_copy(target: Database) -> None:
    """Undo `copy_ledger`, so that it can be tried again."""
    with suppress(StorageError), target.write() as connection:
        for table in connection.tables():
            connection.execute(f"DROP TABLE {table}")


def _is_ours(table: str, columns: list[TableColumn]) -> bool:
    """Their names go into statements, and a backup may come from anywhere."""
    names = [table, *(column.name for column in columns)]
    return all(map(_NAME.fullmatch, names)) and all(column.type in _TYPES for column in columns)


def _definition(columns: list[TableColumn]) -> str:
    key = ", ".join(column.name for column in sorted(columns, key=lambda column: column.key) if column.key)
    return ", ".join([*(f"{column.name} {column.type}" for column in columns), *[f"PRIMARY KEY ({key})"] * bool(key)])
