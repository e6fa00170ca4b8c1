"""Tables beside the ledger that do not follow from it, such as leases and secrets. Verify and export skip them."""

from collections.abc import Mapping

from solvi_engine.errors import StorageError
from solvi_engine.ledger.database import Database


def private_tables(database: Database, tables: Mapping[str, str]) -> None:
    """Create those of the tables that are missing. If all exist, this does not wait for the writer's lock.

    A copy into another store keeps their columns' names and types and the primary key, so define nothing else.
    """
    if not _can_read(database, f"1 FROM {', '.join(tables)}"):
        with database.upkeep() as connection:
            for name, definition in tables.items():
                connection.execute(f"CREATE TABLE IF NOT EXISTS {name} {definition}")


def add_column(database: Database, table: str, column: str, type: str) -> None:
    """Give a private table a column that it lacked in an earlier release."""
    if not _can_read(database, f"{column} FROM {table}"):
        try:
            with database.upkeep() as connection:
                connection.execute(f"ALTER TABLE {table} ADD COLUMN {column} {type}")
        except StorageError:
            if not _can_read(database, f"{column} FROM {table}"):  # Otherwise another process was first.
                raise


def _can_read(database: Database, what: str) -> bool:
    try:
        database.rows(f"SELECT {what} LIMIT 0")
    except StorageError:
        return False
    return True
