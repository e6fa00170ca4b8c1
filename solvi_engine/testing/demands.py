from collections.abc import Iterator
from contextlib import contextmanager

from solvi_engine.errors import SolviError


class NotConformant(SolviError, AssertionError):
    """The message names the demand that was not met."""


def demand(holds: object, what: str) -> None:
    if not holds:
        raise NotConformant(what)


@contextmanager
def without_raising(part: str) -> Iterator[None]:
    try:
        yield
    except NotConformant:
        raise
    except Exception as error:
        raise NotConformant(f"The {part} raised {type(error).__name__}: {error}") from error
