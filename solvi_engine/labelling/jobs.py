"""The labelling jobs of a workspace, and the loop that keeps their queues stocked."""

import logging
import threading
import time
from typing import TYPE_CHECKING, Any

from solvi_engine.core.wording import suggestion
from solvi_engine.errors import NotFound
from solvi_engine.labelling.items import changes_of, is_put_away
from solvi_engine.labelling.records import job_numbers, last_step
from solvi_engine.ledger.chain import head, written_since
from solvi_engine.ledger.kinds import Trait
from solvi_engine.progress import Progress

if TYPE_CHECKING:  # it needs numpy
    from solvi_engine.labelling.job import JobStorage, LabellingJob

SECONDS = 1  # between two looks at the queues
AFTER_FAILURE = 30  # seconds


class Jobs:
    def __init__(self, storage: "JobStorage") -> None:
        self._storage, self._ledger = storage, storage.ledger
        self._jobs: dict[int, LabellingJob] = {}
        self._idle_at: dict[str, int] = {}  # the jobs with nothing in the queue, each with the last record seen
        self._failed_at: dict[str, float] = {}

    def names(self, archived: bool) -> list[str]:
        with self._ledger.database.read() as connection:
            jobs = job_numbers(connection).items()
            return [name for name, seq in jobs if is_put_away(changes_of(connection, seq)) == archived]

    def get(self, name: str) -> "LabellingJob":
        from solvi_engine.labelling.job import LabellingJob

        if name not in (numbers := self._ledger.query(job_numbers)):
            raise NotFound(f"This workspace has no labelling job “{name}”. {suggestion(name, numbers)}")
        return self._jobs.get(numbers[name]) or self._jobs.setdefault(
            numbers[name], LabellingJob(self._storage, numbers[name])
        )

    def start(self, rows: Any, progress: Progress, **options: Any) -> "LabellingJob":
        from solvi_engine.labelling.starting import start_job

        progress("Storing the rows", 0.0)
        job = self.get(start_job(self._ledger, rows, **options))
        job.advance(progress=progress)
        return job

    def keep_advancing(self, stopping: threading.Event) -> None:
        while not stopping.wait(SECONDS):
            name = ""
            try:
                for name in self._due():
                    seen = self._ledger.count()
                    if (status := self.get(name).advance()).done and not status.waiting:
                        self._idle_at[name] = seen
            except Exception:  # The next look tries again, and the other jobs go first.
                logging.getLogger(__name__).exception("Advancing the labelling job “%s” failed.", name)
                self._failed_at[name] = time.monotonic()

    def _due(self) -> list[str]:
        """A job that is done is looked at again only after a change to it or to someone's label."""
        names, due = self.names(False), []
        with self._ledger.database.read() as connection:
            numbers, last = job_numbers(connection), head(connection)[0]
            for name in names:
                seen = self._idle_at.pop(name, 0)
                if (
                    seen
                    and last_step(connection, numbers[name]) <= seen
                    and not written_since(connection, seen, Trait.CHANGES_LABELS)
                ):
                    self._idle_at[name] = last
                elif name not in self._failed_at or time.monotonic() - self._failed_at[name] > AFTER_FAILURE:
                    due.append(name)
        return due
