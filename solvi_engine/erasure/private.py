"""The tables beside the ledger that name colleagues."""

from solvi_engine.erasure.mentions import Mention
from solvi_engine.ledger.database import Connection, Database
from solvi_engine.ledger.forgetting import write_afresh
from solvi_engine.ledger.private import private_tables
from solvi_engine.review.claims import LEASES
from solvi_engine.team import accounts, job_list

_PASSING = (*LEASES, *job_list.TABLES, "attempts")  # Nothing is lost with one of their rows.


def prepare_private_tables(database: Database) -> None:
    private_tables(database, job_list.TABLES)  # Only a server makes it.


def accounts_holding(connection: Connection, mention: Mention) -> list[str]:
    """An erasure never takes anyone's access away."""
    return [name for name in accounts.account_names(connection) if mention.is_in(name)]


def clear_private_tables(connection: Connection, mention: Mention) -> None:
    for table in _PASSING:
        rows = connection.execute(f"SELECT * FROM {table}").fetchall()
        kept = [row for row in rows if not mention.is_in([cell for cell in row if isinstance(cell, str)])]
        connection.execute(f"DELETE FROM {table}")
        for row in kept:
            connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    write_afresh(connection, [table for table in accounts.TABLES if table not in _PASSING])
