"""Runs long work in background threads, so that it goes on when a tab is refreshed or closed.

A job's result stays in this process. How it stands is also reported to the workspace's `JobList`, once a beat, so that
other servers can show and stop it. A job whose reports cease was cut off.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import solvi_engine as sv
from solvi_engine.errors import SolviError, StorageError
from solvi_engine.public import JobList, JobState, ListedJob, Progress, Who

KEPT = 12  # finished jobs whose result can still be fetched
BEAT_SECONDS = 1.0  # so that a stop from another server arrives about as fast as a click is answered
# A server counts the beats that another has missed, and compares no clocks. Each of its own beats waits for the
# writer's lock too, so a long transaction that holds up all reports is not taken for silence.
LATE_BEATS, SILENT_BEATS = 3, 10  # a busy server misses a beat or two; ten mean that it is gone


class JobOrigin(NamedTuple):
    """What a job is, and who started it where."""

    title: str
    scope: str = "read"  # that it takes to see it listed
    person: str | None = None
    address: str | None = None  # of the page that shows its result; None if no page waits for it


@dataclass
class Job:
    id: str
    origin: JobOrigin
    token: str = field(default_factory=lambda: secrets.token_hex(8))  # of this run, as an id can be used again
    started: str = field(default_factory=lambda: datetime.now(UTC).isoformat())
    state: JobState = "running"
    doing: str = "Starting"
    done: float = 0.0
    result: Any = None
    error: str | None = None  # why it has no result
    ended: str | None = None
    stopped_by: str | None = None  # who asked for it to stop; empty if they gave no name
    dismissed: bool = False
    finished: threading.Event = field(default_factory=threading.Event)

    def listed(self) -> ListedJob:
        return ListedJob(self.token, *self.origin, self.started, self.state, self.done, 0, self.stopped_by)


class _Stopped(BaseException):
    """Raised from the progress callback. Like KeyboardInterrupt, it passes the code that handles a step's errors."""


class Jobs:
    """`origin_of` describes a job by its id. It is called in the thread that starts the job."""

    def __init__(self, workspace: sv.Workspace, origin_of: Callable[[str], JobOrigin]) -> None:
        self._list, self._origin_of = JobList(workspace.ledger.database), origin_of
        self._jobs: dict[str, Job] = {}  # by id
        self._unreported: dict[str, Job] = {}  # by token: those that run, or whose end the list does not have yet
        self._missed: dict[tuple[str, int], int] = {}  # by the token and the last beat of another server's job
        self._lock, self._reporting = threading.Lock(), threading.Lock()
        self._beating = self._closing = False
        self._keep_beating()

    def start(self, work: Callable[[Progress], Any], id: str | None = None, title: str | None = None) -> Job:
        """Start a job. If one with this `id` is still running, return that one instead."""
        id = id or secrets.token_hex(6)
        origin = self._origin_of(id)
        with self._lock:
            if id in self._jobs and not self._jobs[id].finished.is_set():
                return self._jobs[id]
            job = Job(id, origin._replace(title=title or origin.title))
            self._jobs.pop(id, None)
            for old in [job for job in self._jobs.values() if job.finished.is_set()][:-KEPT]:
                del self._jobs[old.id]
            self._jobs[id] = self._unreported[job.token] = job
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        self._keep_beating()
        return job

    def get(self, id: str | None) -> Job | None:
        return self._jobs.get(id or "")

    def listed(self, who: Who) -> list[tuple[ListedJob, str]]:
        """The jobs of all servers that `who` may see, oldest first. With each comes its step, or why it failed."""
        found = {}
        with suppress(StorageError):  # A workspace that cannot be written has no list.
            for row in self._list.all():
                late = self._missed.get((row.token, row.beats), 0) >= LATE_BEATS
                elsewhere = "Its server is not answering" if late else "Started on another server"
                found[row.token] = row, elsewhere if row.state == "running" else ""
        for job in self._own():
            if job.dismissed:
                found.pop(job.token, None)
            elif job.token in found or job.token in self._unreported:
                why = job.error if job.state == "failed" and may_control(who, job.listed()) else None
                if job.token in found and job.stopped_by is None:  # someone on another server may have asked
                    job.stopped_by = found[job.token][0].stopped_by
                found[job.token] = job.listed(), job.doing if job.state == "running" else why or ""
        if any(row.state == "running" for row, _ in found.values()):
            self._keep_beating()
        visible = [each for each in found.values() if each[0].scope in who.scopes or may_control(who, each[0])]
        return sorted(visible, key=lambda each: each[0].started)

    def ask_to_stop(self, token: str, by: str | None) -> None:
        """The job ends at its next report of progress, and the transaction that it has open is rolled back."""
        job = next((job for job in self._own() if job.token == token), None)
        if job is None:
            self._list.ask_to_stop(token, by or "")
        elif job.stopped_by is None:  # This does not wait for the database, whose lock the job itself may hold.
            job.stopped_by = by or ""
            self._report_later(job)

    def dismiss(self, token: str) -> None:
        """Take a job that has ended off the list."""
        job = next((job for job in self._own() if job.token == token), None)
        if job is None:
            self._list.report([], [token])
        elif job.finished.is_set() and not job.dismissed:
            job.dismissed = True
            self._report_later(job)

    def forget_finished(self) -> None:
        """Drop the finished jobs. Call this when erasing, as their results may hold the erased data."""
        with self._lock:
            self._jobs = {id: job for id, job in self._jobs.items() if not job.finished.is_set()}

    def stop(self) -> None:
        """Cut off every job, as the server is going down."""
        self._closing = True
        for job in self._own():
            if not job.finished.wait(10):
                job.state = "cut off"
        with suppress(StorageError):
            self._report()

    def _own(self) -> list[Job]:
        with self._lock:
            return [*self._unreported.values(), *self._jobs.values()]

    def _run(self, job: Job, work: Callable[[Progress], Any]) -> None:
        def progress(doing: str, done: float) -> None:
            # Work reports that it is complete after it has saved, and must not be called stopped then.
            if done < 1 and (self._closing or job.stopped_by is not None):
                raise _Stopped
            job.doing, job.done = doing, min(max(done, 0.0), 1.0)

        with suppress(StorageError):  # Work that only reads can do without the list.
            self._report()
        try:
            progress(job.doing, 0.0)
            job.result, job.state = work(progress), "finished"
        except _Stopped:
            job.state = "cut off" if job.stopped_by is None else "stopped"
            job.error = f"It was stopped{f' by {job.stopped_by}' if job.stopped_by else ''}. Nothing is half saved."
        except SolviError as error:
            job.error, job.state = str(error), "failed"
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed")
            job.error = (
                f"Something went wrong inside the workbench ({type(error).__name__}). The server's log has the details."
            )
            job.state = "failed"
        finally:
            job.dismissed = job.state == "finished" and job.origin.address is None and job.stopped_by is None
            job.ended = datetime.now(UTC).isoformat()
            self._report_later(job)
            job.finished.set()
        with suppress(StorageError):
            self._report()

    def _report_later(self, job: Job) -> None:
        with self._lock:
            self._unreported[job.token] = job
        self._keep_beating()

    def _report(self) -> None:
        with self._reporting:
            with self._lock:
                jobs = [(job, job.listed(), job.dismissed) for job in self._unreported.values()]
            self._list.report([row for _, row, _ in jobs], [row.token for _, row, dismissed in jobs if dismissed])
            with self._lock:
                for job, row, dismissed in jobs:
                    if row.state != "running" and (row, dismissed) == (job.listed(), job.dismissed):
                        del self._unreported[job.token]

    def _keep_beating(self) -> None:
        with self._lock:
            if not self._beating:
                self._beating = True
                threading.Thread(target=self._beat_while_needed, daemon=True).start()

    def _beat_while_needed(self) -> None:
        while not self._closing:
            time.sleep(BEAT_SECONDS)
            watching = False
            with suppress(StorageError):  # The next beat reports what this one could not.
                watching = self._beat()
            with self._lock:
                if not (watching or self._unreported):
                    self._beating = False
                    return

    def _beat(self) -> bool:
        """Report on this server's jobs, and look at the others'. Returns whether another server has one running."""
        if self._unreported or self._missed:
            self._report()
        running, missed = [row for row in self._list.all() if row.state == "running"], {}
        own = {job.token: job for job in self._own()}
        for row in running:
            if job := own.get(row.token):
                if row.stopped_by is not None:
                    self.ask_to_stop(job.token, row.stopped_by)
                continue
            count = missed[row.token, row.beats] = self._missed.get((row.token, row.beats), 0) + 1
            if count >= SILENT_BEATS:
                self._list.cut_off(row)
        self._missed = missed
        return bool(missed)


def may_control(who: Who, job: ListedJob) -> bool:
    """Admins may stop and dismiss any job, and everyone else their own."""
    return "admin" in who.scopes or (who.name is not None and who.name == job.person)
