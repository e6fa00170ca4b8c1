"""A promise as a list of limits."""

from typing import NamedTuple

from solvi_engine.promise.threshold import Promise


class Limit(NamedTuple):
    kind: str
    level: float
    answer: str | None = None
    column: str | None = None
    value: str | None = None


def limits_of(promise: Promise) -> list[Limit]:
    return [Limit(promise.kind, promise.level)]
