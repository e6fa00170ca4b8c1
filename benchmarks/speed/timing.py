"""Clocks, and the figure that every part of the benchmark yields. The peer's environment imports this too."""

import time
from collections.abc import Callable, Iterable
from statistics import median
from typing import Any, NamedTuple


class Figure(NamedTuple):
    work: str
    size: str
    ours: float | str  # seconds, or any other result in words
    peer: float | str | None = None


def cpu(work: Callable[[], object], count: int = 1) -> float:
    """CPU seconds for each of `count` units of work."""
    start = time.process_time()
    work()
    return (time.process_time() - start) / count


def wall(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def typical(call: Callable[[Any], object], arguments: Iterable[Any]) -> float:
    """The median wall time of a call."""
    return median(wall(lambda: call(argument)) for argument in arguments)  # noqa: B023


def shown(value: float | str) -> str:
    if isinstance(value, str):
        return value
    number, unit = (value, "s") if value >= 1 else (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    return f"{number:.{1 if number < 10 else 0}f} {unit}"
