"""Running calls side by side, so that whoever waits for them keeps reporting progress, and can stop them."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from solvi_engine.errors import BackendError
from solvi_engine.progress import Progress, no_progress

TICK_SECONDS = 0.5  # between two reports, and so about how long a stop takes
T = TypeVar("T")
R = TypeVar("R")


class _Stop:
    def __init__(self) -> None:
        self.asked = threading.Event()
        self.aborts: set[Callable[[], None]] = set()  # each ends one call that is under way


_report: ContextVar[Callable[[], None] | None] = ContextVar("report", default=None)
_stop: ContextVar[_Stop | None] = ContextVar("stop", default=None)


@contextmanager
def reporting(progress: Progress, standing: Callable[[], tuple[str, float]]) -> Iterator[None]:
    """While the block waits in `side_by_side`, its own thread reports this `standing`. If that raises, calls end."""
    token = _report.set(None if progress is no_progress else lambda: progress(*standing()))
    try:
        yield
    finally:
        _report.reset(token)


def side_by_side(work: Callable[[T], R], items: Sequence[T], most: int) -> list[R]:
    """Apply `work` to the items on at most `most` threads, and return the results in order."""
    report, stop = _report.get(), _stop.get() or _Stop()
    if not report and (most == 1 or len(items) <= 1):
        return list(map(work, items))

    def run(item: T) -> R:
        _report.set(None)
        _stop.set(stop)
        return work(item)

    pool, due = ThreadPoolExecutor(most), time.monotonic() + TICK_SECONDS
    try:
        futures = [pool.submit(copy_context().run, run, item) for item in items]
        for future in futures:
            while not wait([future], max(due - time.monotonic(), 0)).done or time.monotonic() > due:
                due = time.monotonic() + TICK_SECONDS
                if report:
                    report()
            if future.exception():
                break
    except BaseException:  # the report's, or Ctrl+C
        stop.asked.set()
        pool.shutdown(wait=False, cancel_futures=True)
        for abort in list(stop.aborts):
            abort()
        raise
    pool.shutdown(cancel_futures=True)  # It waits for the calls under way, so that what they used is known.
    return [future.result() for future in futures]


def check_wanted() -> None:
    """Raise if this thread's work has been stopped."""
    if (stop := _stop.get()) and stop.asked.is_set():
        raise BackendError("It was stopped.")


def pause(seconds: float) -> None:
    stop = _stop.get()
    (stop.asked.wait if stop else time.sleep)(seconds)
    check_wanted()


@contextmanager
def aborted_by(abort: Callable[[], None]) -> Iterator[None]:
    """A stop calls `abort`, from another thread, to end what the block is waiting for."""
    aborts = (_stop.get() or _Stop()).aborts
    aborts.add(abort)
    try:
        check_wanted()
        yield
    finally:
        aborts.discard(abort)
