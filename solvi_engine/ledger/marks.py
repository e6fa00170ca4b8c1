"""Notes about one database, as opposed to the ledger in it: that it was moved away, or that it is a copy."""

from typing import Literal

from solvi_engine.ledger.database import Connection, Database
from solvi_engine.ledger.private import private_tables
from solvi_engine.ledger.views import scalar

# moved: where the workspace went. Every write transaction looks for this one; see MOVED_TO in database.py.
# arriving: a move or a restore into this database has not finished. The value says which ledger it brings.
# copied: it was made from a backup, and its webhooks have not been paused yet.
# unscrubbed: the number of the last erasure, until its bytes are gone from the files. held up: why they are not.
# scrubbing: how far the store has come with that.
Mark = Literal["moved", "arriving", "copied", "unscrubbed", "held up", "scrubbing"]
MARKS = {"marks": "(name TEXT PRIMARY KEY, value TEXT)"}


def prepare_marks(database: Database) -> None:
    private_tables(database, MARKS)


def mark_of(connection: Connection, name: Mark) -> str | None:
    value: str | None = scalar(connection, "SELECT value FROM marks WHERE name = ?", name)
    return value


def set_mark(connection: Connection, name: Mark, value: str | None) -> None:
    """None removes the mark."""
    connection.execute("DELETE FROM marks WHERE name = ?", (name,))
    if value is not None:
        connection.execute("INSERT INTO marks VALUES (?, ?)", (name, value))


def mark_unscrubbed(connection: Connection, erasure: int) -> None:
    set_mark(connection, "unscrubbed", str(erasure))
    set_mark(connection, "held up", None)


def mark_as_copy(database: Database) -> None:
    """The marks that came with a backup were about its original."""
    with database.upkeep() as connection:
        connection.execute("DROP TABLE IF EXISTS marks")
        connection.execute(f"CREATE TABLE marks {MARKS['marks']}")
        set_mark(connection, "copied", "yes")
