"""How a system is doing, from the ledger alone: no model or code has to be loaded."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from solvi_engine.core.wording import counted
from solvi_engine.ledger.chain import first_at
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import Version
from solvi_engine.monitor.checked import CheckedAnswers, CheckedAnswersReader
from solvi_engine.monitor.records import flagged_since, monitor_events
from solvi_engine.monitor.watch import Watch
from solvi_engine.review.labels import latest_sample, unlabelled_in
from solvi_engine.review.queue import Filter
from solvi_engine.review.records import SampleBody
from solvi_engine.systems.spec import Spec, spec_of
from solvi_engine.systems.system import Storage

Health = Literal["holding", "tightened", "stopped", "no promise", "rules"]
Action = Literal["decide", "review", "label", "relearn", "promote", "rebuild", "none"]


class Event(NamedTuple):
    time: str
    event: str
    since: int
    why: str | None
    is_alarm: bool = True  # from the monitor, as against a change of version


@dataclass(frozen=True)
class Status:
    version: Version
    routes: dict[str, int]  # of the live version
    waiting: int
    oldest: str | None  # the time of the case that has waited longest
    spec: Spec | None = None  # this and the rest: built systems only
    mode: OperatingMode | None = None
    changed: tuple[str, ...] = ()
    since: int | None = None  # the record from which the inputs or the labels have been different
    checked: CheckedAnswers | None = None
    labels_wanted: int | None = None  # still missing from a drawn sample; None when no relearning is under way
    candidate: Version | None = None  # relearned, and not live yet
    candidate_promised: bool = False

    @property
    def decided(self) -> int:
        return sum(self.routes.values())

    @property
    def share_alone(self) -> float:
        """Among the cases that no check forced."""
        alone = self.routes.get("s1", 0) + self.routes.get("s2", 0)
        return alone / max(alone + self.routes.get("human", 0), 1)

    @property
    def health(self) -> Health:
        if not self.spec or not self.mode:
            return "rules"
        if not self.spec.report.promised:
            return "no promise"
        return "stopped" if self.mode.stopped else "tightened" if self.mode.flag else "holding"

    @property
    def next_action(self) -> tuple[Action, str]:
        if new := self.candidate:
            if self.candidate_promised:
                return "promote", f"Version {new.number} is ready. Compare it with the live one, then promote it."
            return "relearn", f"Version {new.number} supports no promise. Let more cases in, and relearn again."
        if self.labels_wanted:
            return "label", f"Relearning waits for {counted(self.labels_wanted, 'label')} from reviewers."
        if self.labels_wanted == 0:
            return "relearn", "The labels are in. Finish relearning."
        if self.health in ("stopped", "tightened"):
            if self.waiting:
                return "review", f"Answer the {counted(self.waiting, 'waiting case')}, then relearn from the answers."
            return "relearn", "Relearn from the reviewers' answers."
        if self.health == "no promise" and not self.waiting:
            return "rebuild", "The report says what would let a promise be made."
        if self.waiting:
            return "review", f"{counted(self.waiting, 'case is', 'cases are')} waiting for a person."
        return ("none", "Nothing needs you now.") if self.decided else ("decide", "Give it a file or a case to decide.")


def status_of(storage: Storage, name: str) -> Status:
    versions = storage.versions.of(name)
    live = next(version for version in versions if version.live)
    mine = Filter(system=name)
    oldest = storage.reviews.peek(mine, 1)
    routes, waiting = storage.records.routes(name, live.id), storage.reviews.backlog(mine).waiting
    basics = (live, routes, waiting, oldest[0].time if oldest else None)
    spec = spec_of(storage.versions.body(live.id))
    if spec is None:
        return Status(*basics)
    checks = CheckedAnswersReader(storage.ledger, name, live.id, spec.settings.promise)
    with storage.ledger.database.read() as connection:
        position = Watch(storage.ledger, name, live.id, spec.monitor, checks).catch_up(connection)
        checked = checks.read(connection)
        mode = spec.mode(position.state, position.broken)
        since = None
        if position.broken:
            since = first_at(connection, checked.worse_since)
        elif mode.flag:
            since = flagged_since(connection, live.id)
    sample_id, candidate = relearning_state(storage, name)
    wanted = len(unlabelled(storage, storage.records.get(sample_id).read(SampleBody))) if sample_id else None
    relearned = candidate and spec_of(storage.versions.body(candidate.id))
    promised = bool(relearned and relearned.report.promised)
    return Status(*basics, spec, mode, position.state.changed, since, checked, wanted, candidate, promised)


def relearning_state(storage: Storage, name: str) -> tuple[str | None, Version | None]:
    """Since the live version last changed: the sample that no version was built from yet, or the version that was."""
    live_since = max((seq for seq, *_ in storage.versions.promotions(name)), default=0)
    sample = storage.ledger.query(latest_sample, name, live_since)
    if not sample:
        return None, None
    newest = storage.versions.of(name)[-1]
    return (None, newest) if seq_of(newest.id) > seq_of(sample) else (sample, None)


def unlabelled(storage: Storage, sample: SampleBody) -> list[int]:
    return storage.ledger.query(unlabelled_in, sample)


def events_of(storage: Storage, name: str) -> list[Event]:
    """Flags, stops and versions, oldest first."""
    events = [Event(*row) for row in storage.ledger.query(monitor_events, name)]
    numbers = {version.id: version.number for version in storage.versions.of(name)}
    for seq, time, version, why in storage.versions.promotions(name):
        events.append(Event(time, f"version {numbers[version]} live", seq, why, False))
    return sorted(events, key=lambda event: event.since)
