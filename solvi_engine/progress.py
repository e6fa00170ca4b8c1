"""The callback through which long work reports its progress."""

from collections.abc import Callable

# It is called with a description of the current step and the share of the work that is done, from 0 to 1.
Progress = Callable[[str, float], None]
DOWNLOADING = "Downloading the sentence encoder (once)"  # the one step that is shown even without a terminal


def no_progress(doing: str, done: float) -> None:
    """The default callback, which ignores every report."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """A callback for one step of a larger job.

    Args:
        progress: The whole job's callback.
        start: The share of the job that is done when the step begins.
        end: The share that is done when it ends.
    """
    return lambda doing, done: progress(doing, start + (end - start) * done)
