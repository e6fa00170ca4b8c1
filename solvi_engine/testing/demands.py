"""The error and the two helpers that all conformance checks share."""

from collections.abc import Iterator
from contextlib import contextmanager

from solvi_engine.errors import SolviError


class NotConformant(SolviError, AssertionError):
    """A part failed its conformance check. The message names the requirement that was not met."""


def demand(holds: object, what: str) -> None:
    """Raise NotConformant with the message `what` unless `holds` is true."""
    if not holds:
        raise NotConformant(what)


@contextmanager
def without_raising(part: str) -> Iterator[None]:
    """Report any other exception as NotConformant, naming the `part` that is being checked."""
    try:
        yield
    except NotConformant:
        raise
    except Exception as error:
        raise NotConformant(f"The {part} raised {type(error).__name__}: {error}") from error
