"""How long work says how far it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # what is happening, and the share that is done


def no_progress(doing: str, done: float) -> None:
    pass


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """`progress` for a step that fills this stretch of the whole."""
    return lambda doing, done: progress(doing, start + (end - start) * done)
