"""The labelling jobs of a workspace, and the loop that keeps their queues stocked."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from solvi_engine.core.wording import suggestion
from solvi_engine.errors import NotFound
from solvi_engine.labelling.items import changes_of, is_put_away
from solvi_engine.labelling.records import job_numbers, last_step
from solvi_engine.ledger.chain import fetch_seq, head, written_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.kinds import Trait
from solvi_engine.progress import Progress

if TYPE_CHECKING:  # these need numpy
    from solvi_engine.labelling.advancing import Advancer
    from solvi_engine.labelling.job import JobStorage, LabellingJob

SECONDS = 1  # between two looks at the queues
AFTER_FAILURE = 10  # seconds


class LabellingJobs:
    def __init__(self, storage: "JobStorage") -> None:
        self._storage, self._ledger = storage, storage.ledger
        self._advancers: dict[str, Advancer] = {}  # by the id of the job's record
        self._idle_at: dict[str, int] = {}  # the jobs that are done, each with the last record that was seen

    def names(self, archived: bool) -> list[str]:
        with self._ledger.database.read() as connection:
            jobs = job_numbers(connection).items()
            return [name for name, seq in jobs if is_put_away(changes_of(connection, seq)) == archived]

    def get(self, name: str) -> "LabellingJob":
        from solvi_engine.labelling.job import LabellingJob

        return LabellingJob(self._storage, self._advancer(name))

    def start(self, rows: Any, progress: Progress, **options: Any) -> "LabellingJob":
        from solvi_engine.labelling.job import LabellingJob
        from solvi_engine.labelling.starting import start_job

        id, advancer = start_job(self._ledger, rows, progress, **options)
        job = LabellingJob(self._storage, self._advancers.setdefault(id, advancer))
        job.advance()
        progress("Done", 1.0)
        return job

    def keep_advancing(self, stopping: threading.Event) -> None:
        """Each job has its own thread, so that one's long fit leaves no other's reviewers waiting."""
        threads: dict[str, threading.Thread] = {}
        while not stopping.wait(SECONDS):
            with _logged("Looking for labelling jobs", stopping):
                for name in self.names(False):
                    if not (name in threads and threads[name].is_alive()) and self._ledger.query(self._is_due, name):
                        threads[name] = threading.Thread(target=self._advance, args=[name, stopping], daemon=True)
                        threads[name].start()

    def _advance(self, name: str, stopping: threading.Event) -> None:
        with _logged(f"Advancing the labelling job “{name}”", stopping):
            seen = self._ledger.count()
            if self._advancer(name).keep_ahead():
                self._idle_at[name] = seen

    def _is_due(self, connection: Connection, name: str) -> bool:
        """A job that is done is looked at again only after a change to it or to someone's label."""
        seen, last = self._idle_at.pop(name, 0), head(connection)[0]
        if last_step(connection, job_numbers(connection)[name]) > seen:
            return True
        if not written_since(connection, seen, Trait.CHANGES_LABELS):
            self._idle_at[name] = last
        return name not in self._idle_at

    def _advancer(self, name: str) -> "Advancer":
        from solvi_engine.labelling.advancing import Advancer

        if name not in (numbers := self._ledger.query(job_numbers)):
            raise NotFound(f"This workspace has no labelling job “{name}”. {suggestion(name, numbers)}")
        record = self._ledger.query(fetch_seq, numbers[name])
        return self._advancers.setdefault(record.id, Advancer(self._ledger, record.seq))


@contextmanager
def _logged(what: str, stopping: threading.Event) -> Iterator[None]:
    try:
        yield
    except Exception:  # The database may be out of reach. A later look tries again.
        if not stopping.is_set():
            logging.getLogger(__name__).exception("%s failed.", what)
            stopping.wait(AFTER_FAILURE)
