"""What a built version stores."""

from collections.abc import Sequence

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.errors import StorageError
from solvi_engine.learn.dispatch import Dispatch
from solvi_engine.learn.examples import Shelf
from solvi_engine.learn.profile import Profile
from solvi_engine.learn.report import Report
from solvi_engine.learn.settings import Settings
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.monitor.state import Monitor
from solvi_engine.tables.columns import Column


class Parts(msgspec.Struct, frozen=True):
    """The ids of the records that hold a version's bulk. Versions that differ only in calibration share them."""

    head: Sequence[str]
    usage: Sequence[str]
    examples: Sequence[Shelf]
    reader: Sequence[str] = ()  # what turns documents or pairs into rows for the head


class Spec(msgspec.Struct, frozen=True):
    """The `model` of a version record."""

    columns: tuple[Column, ...]
    settings: Settings
    profiles: tuple[Profile, ...]
    monitor: Monitor
    report: Report
    dispatch: Dispatch | None = None
    parts: Parts | None = None  # None until it is stored
    classes: tuple[Option, ...] = ()  # where they are not the question's options


def spec_of(body: VersionBody) -> Spec | None:
    """None for a system of rules alone."""
    try:
        spec: Spec | None = msgspec.json.decode(body.model, type=Spec | None)
    except msgspec.DecodeError as error:
        raise StorageError(f"A stored version of “{body.system}” cannot be read ({error}).") from None
    return spec
