"""Runs long work in background threads, so that it goes on when a tab is refreshed or closed."""

import logging
import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from solvi_engine.errors import SolviError
from solvi_engine.public import Progress

KEPT = 12  # finished jobs whose result can still be fetched


@dataclass
class Job:
    id: str
    doing: str = "Starting"
    done: float = 0.0
    result: Any = None
    error: str | None = None
    ended: str | None = None
    stopping: bool = False
    finished: threading.Event = field(default_factory=threading.Event)


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def start(self, work: Callable[[Progress], Any], id: str | None = None) -> Job:
        """Start a job. If one with this `id` is still running, return that one instead."""
        with self._lock:
            if id in self._jobs and not self._jobs[id].finished.is_set():
                return self._jobs[id]
            job = Job(id or secrets.token_hex(6))
            self._jobs.pop(job.id, None)
            for old in [job for job in self._jobs.values() if job.finished.is_set()][:-KEPT]:
                del self._jobs[old.id]
            self._jobs[job.id] = job
        threading.Thread(target=_run, args=(job, work), daemon=True).start()
        return job

    def forget_finished(self) -> None:
        """Drop the finished jobs. Call this when erasing, as their results may hold the erased data."""
        with self._lock:
            self._jobs = {id: job for id, job in self._jobs.items() if not job.finished.is_set()}

    def stop(self) -> None:
        """Each job ends at its next report of progress, and its transaction is rolled back."""
        jobs = list(self._jobs.values())
        for job in jobs:
            job.stopping = True
        for job in jobs:
            job.finished.wait(10)

    def get(self, id: str | None) -> Job | None:
        return self._jobs.get(id or "")


def _run(job: Job, work: Callable[[Progress], Any]) -> None:
    def progress(doing: str, done: float) -> None:
        if job.stopping:
            raise SolviError("The server was stopped.")
        job.doing, job.done = doing, min(max(done, 0.0), 1.0)

    try:
        job.result = work(progress)
    except SolviError as error:
        job.error = str(error)
    except Exception as error:
        logging.getLogger(__name__).exception("A job failed")
        job.error = (
            f"Something went wrong inside the workbench ({type(error).__name__}). The server's log has the details."
        )
    finally:
        job.ended = datetime.now(UTC).isoformat()
        job.finished.set()
