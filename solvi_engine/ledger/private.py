"""Tables beside the ledger that do not follow from it, such as leases and secrets. Verify and export skip them."""

from collections.abc import Mapping

from solvi_engine.errors import StorageError
from solvi_engine.ledger.database import Database


def private_tables(database: Database, tables: Mapping[str, str]) -> None:
    """Create those of the tables that are missing. If all exist, this does not wait for the writer's lock.

    A copy into another store keeps their columns' names and types and the primary key, so define nothing else.
    """
    try:
        database.rows(f"SELECT 1 FROM {', '.join(tables)} LIMIT 0")
    except StorageError:
        with database.write() as connection:
            for name, definition in tables.items():
                connection.execute(f"CREATE TABLE IF NOT EXISTS {name} {definition}")
