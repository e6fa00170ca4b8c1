"""What a built version stores."""

from collections.abc import Sequence
from typing import Any

import msgspec

from solvi_engine.core.questions import Option
from solvi_engine.core.routing import Routing
from solvi_engine.errors import StorageError
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.ledger.versions import VersionBody
from solvi_engine.monitor.helm import Watched
from solvi_engine.monitor.state import Monitor, State
from solvi_engine.promise.limits import Limit
from solvi_engine.tables.columns import Column
from solvi_engine.tasks.profile import Profile
from solvi_engine.tasks.settings import Settings
from solvi_engine.training.report import Report
from solvi_engine.training.slow_path import Probe
from solvi_engine.training.stored_examples import ExamplesPart


class Parts(msgspec.Struct, frozen=True):
    """The ids of the records that hold a version's bulk. Versions that differ only in calibration share them."""

    head: Sequence[str]
    usage: Sequence[str]
    examples: Sequence[ExamplesPart]
    reader: Sequence[str] = ()  # what turns documents or pairs into rows for the head
    step: Sequence[str] = ()  # a small step on that head, learned from the reviews


class SlowPathSpec(msgspec.Struct, frozen=True):
    """The slow path that was calibrated."""

    identity: str  # of its model, mode and prompt
    settings: dict[str, object] | None  # to make it again; None where it is code
    models: tuple[str, ...]  # as its server named itself then
    alone: bool  # there is no model of our own worth agreeing with
    probes: tuple[Probe, ...] = ()


class Spec(msgspec.Struct, frozen=True):
    """The `model` of a version record."""

    columns: tuple[Column, ...]
    settings: Settings
    profiles: tuple[Profile, ...]
    monitor: Monitor
    report: Report
    slow: SlowPathSpec | None = msgspec.field(default=None, name="dispatch")
    parts: Parts | None = None  # None until it is stored
    classes: tuple[Option, ...] = ()  # where they are not the question's options
    format: int = 2

    @property
    def routing(self) -> Routing:
        return self.report.point.routing

    @property
    def limits(self) -> tuple[Limit, ...]:
        """All that it promises: those that were asked for, the same within each segment, and the default ones."""
        return tuple(dict.fromkeys([*self.report.promise.limits, *self.routing.scopes.limits])) * self.report.promised

    @property
    def watched(self) -> Watched:
        return Watched(self.monitor, self.settings, self.routing, self.profiles, self.report.fit.held_reviews)

    def mode(self, state: State, stopped: str | None = None) -> OperatingMode:
        return self.monitor.mode(state, stopped, self.routing.model.overall)


def spec_of(body: VersionBody) -> Spec | None:
    """None for a system of rules alone."""
    try:
        try:
            spec: Spec | None = msgspec.json.decode(body.model, type=Spec | None)
        except msgspec.ValidationError:
            spec = msgspec.convert(_from_format_1(msgspec.json.decode(body.model)), Spec)
    except (msgspec.DecodeError, KeyError, TypeError, AttributeError) as error:
        raise StorageError(f"A stored version of “{body.system}” cannot be read ({error}).") from None
    return spec


def _from_format_1(spec: dict[str, Any]) -> dict[str, Any]:
    """There, each threshold was one number, and the values that go to a person were among the other limits."""
    report, prefix = spec["report"], "Goes to a person, in "
    for point in (report["point"], *report["curve"]):
        point["routing"] = {"model": {"overall": point["threshold"]}, "slow": {"overall": point["slow_threshold"]}}
    report["odd_values"] = [line.removeprefix(prefix) for line in report["not_covered"] if line.startswith(prefix)]
    report["not_covered"] = [line for line in report["not_covered"] if not line.startswith(prefix)]
    return spec | {"format": 1}
