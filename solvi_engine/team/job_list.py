"""The list of long work that the servers of a workspace share. It is a private table, and no part of the ledger."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from solvi_engine.ledger.database import Database
from solvi_engine.ledger.private import private_tables

JobState = Literal["running", "finished", "failed", "stopped", "cut off"]
TABLES = {
    "jobs": "(token TEXT PRIMARY KEY, title TEXT, scope TEXT, person TEXT, address TEXT, started TEXT, state TEXT, "
    "done REAL, beats INTEGER, stopped_by TEXT, store TEXT)"
}
MOST_ENDED = 20  # finished, failed or stopped jobs that stay listed, so that a list which nobody tidies stays short


class ListedJob(NamedTuple):
    """One run of a job. It holds no input, result or error message, as those may quote users' data."""

    token: str
    title: str
    scope: str  # that it takes to see it
    person: str | None  # who started it
    address: str | None  # of the page that shows its result
    started: str
    state: JobState = "running"
    done: float = 0.0
    beats: int = 0  # how often its server has reported on it
    stopped_by: str | None = None  # who asked for it to stop; empty if they gave no name


class JobList:
    def __init__(self, database: Database) -> None:
        self._database = database
        # A backup is taken while its own job runs. This keeps that job out of a workspace restored elsewhere.
        self._store = "shared" if database.shared else str(Path(database.location).resolve())

    def all(self) -> list[ListedJob]:
        """Oldest first."""
        private_tables(self._database, TABLES)
        sql = f"SELECT {', '.join(ListedJob._fields)} FROM jobs WHERE store = ? ORDER BY started"
        return [ListedJob(*row) for row in self._database.rows(sql, (self._store,))]

    def report(self, jobs: Sequence[ListedJob], dropped: Sequence[str] = ()) -> None:
        """Store how a server's own `jobs` stand, and remove those with the `dropped` tokens.

        With nothing to store, it still waits its turn as a writer.
        """
        private_tables(self._database, TABLES)
        with self._database.write() as connection:
            for job in jobs:
                connection.execute(
                    "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (token) DO UPDATE SET "
                    "state = excluded.state, done = excluded.done, beats = jobs.beats + 1, "
                    "stopped_by = coalesce(jobs.stopped_by, excluded.stopped_by)",
                    (*job, self._store),
                )
            sql = "SELECT token FROM jobs WHERE state NOT IN ('running', 'cut off') ORDER BY started DESC"
            for token in (*dropped, *(token for (token,) in connection.execute(sql).fetchall()[MOST_ENDED:])):
                connection.execute("DELETE FROM jobs WHERE token = ?", (token,))

    def ask_to_stop(self, token: str, by: str) -> None:
        """Its server sees this at its next report. A job that has ended meanwhile shows that it was asked too late."""
        with self._database.write() as connection:
            connection.execute("UPDATE jobs SET stopped_by = coalesce(stopped_by, ?) WHERE token = ?", (by, token))

    def cut_off(self, job: ListedJob) -> None:
        """Mark it as cut off, unless its server has reported on it since `job` was read."""
        with self._database.write() as connection:
            sql = "UPDATE jobs SET state = 'cut off' WHERE token = ? AND state = 'running' AND beats = ?"
            connection.execute(sql, (job.token, job.beats))
