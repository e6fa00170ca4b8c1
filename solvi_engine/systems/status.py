"""How a system is doing. It is the one source for every page, command and reply, and it says what `ask` would do."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal, NamedTuple

from solvi_engine.core.wording import counted, listed
from solvi_engine.errors import DefinitionError, StorageError
from solvi_engine.ledger.cases import closings
from solvi_engine.ledger.chain import fetch_seq
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.decisions import OperatingMode
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import LiveBody, Version, built_from, standing_of
from solvi_engine.monitor.checked import CheckedAnswers
from solvi_engine.monitor.evidence import EvidenceReader
from solvi_engine.monitor.limits import LimitStanding
from solvi_engine.monitor.records import Outages, flagged_since, latest_lessons, monitor_events
from solvi_engine.monitor.watch import UNFAMILIAR, Watch, has_moved
from solvi_engine.promise.account import Account
from solvi_engine.promise.course import Course
from solvi_engine.review.labels import ReviewCost, latest_sample, review_cost, unlabelled_in
from solvi_engine.review.queue import Filter, longest_waiting
from solvi_engine.review.records import SampleBody
from solvi_engine.systems.model_versions import NewModel, new_models
from solvi_engine.systems.spec import Spec, spec_of
from solvi_engine.systems.system import Storage
from solvi_engine.systems.terms import Difference, Terms, differences

Health = Literal["holding", "over", "degraded", "tightened", "stopped", "no promise", "rules", "not loaded", "archived"]
Action = Literal["decide", "review", "label", "relearn", "promote", "rebuild", "repair", "none"]
LEARNED = "learned from the reviews"  # why a version went live by itself
RECOVERY = 2  # mistakes that the promise must allow among the checks, before they can show a recovery


class Event(NamedTuple):
    time: str
    event: str
    since: int
    why: str | None
    is_alarm: bool = True  # from the monitor, as against a change of version
    by: str | None = None  # who made a version live
    changed: tuple[Difference, ...] = ()  # the terms in which it differs from the version that was live before
    version: int | None = None  # the number of the one that went live


@dataclass(frozen=True)
class Status:
    version: Version
    routes: dict[str, int]  # of the cases that arrived under the live version
    waiting: int
    oldest: str | None  # the time of the case that has waited longest
    not_loaded: str | None = None  # why this process cannot run it at all, so that `ask` is refused
    spec: Spec | None = None  # this and the rest: built systems only
    mode: OperatingMode | None = None
    changed: tuple[str, ...] = ()
    since: int | None = None  # the record from which the inputs or the labels have been different
    checked: CheckedAnswers | None = None
    labels_wanted: int | None = None  # still missing from a drawn sample; None when no relearning is under way
    candidate: Version | None = None  # relearned, and not live yet
    candidate_promised: bool = False
    model_trouble: str | None = None  # why the model cannot answer here, whatever the cases
    slow_trouble: str | None = None  # why System 2 does not
    account: Account | None = None  # of all its versions
    course: Course = field(default_factory=Course)  # what the controller has set
    check_rate: float = 0.0  # the chance of a spot check for the next case
    learning: bool = False  # a new version is being fitted just now
    cost: ReviewCost | None = None  # of all its versions
    new_models: tuple[NewModel, ...] = ()  # versions of someone else's model that it does not trust yet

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
        if self.version.archived or self.not_loaded:
            return "archived" if self.version.archived else "not loaded"
        if not self.spec or not self.mode:
            return "rules"
        if not self.spec.report.promised:
            return "no promise"
        if self.stopped:
            return "stopped"
        if self.mode.flag or self.course.cut or self.course.over:
            return "tightened"
        return "degraded" if self.slow_trouble else "over" if self.still_over else "holding"

    @property
    def clearly_over(self) -> bool:
        """Whether the estimated mistakes exceed the allowance by more than the luck of the checks explains."""
        account = self.account
        if not account or account.found < 3:  # with fewer, the standard error is a poor guide
            return False
        return (account.estimate or 0) > account.allowed and account.debt > 2 * account.noise

    @property
    def still_over(self) -> bool:
        """Whether it is clearly over the allowance, and the checks since the last change show no recovery yet."""
        found = self.checked
        recovered = found and max(found.wrong, RECOVERY) <= found.allowed * found.count
        return self.clearly_over and not recovered

    @property
    def broken(self) -> tuple[str, ...]:
        """The changed columns that seem to be in another unit. No review lifts the stop while they are."""
        return self.course.broken

    @property
    def keep_learning(self) -> bool:
        return bool(self.spec and self.spec.settings.keep_learning)

    @property
    def stopped(self) -> str | None:
        """Why a built system answers nothing alone, although its version has a promise."""
        if not (self.spec and self.mode):
            return None
        only_slow = self.slow_trouble and self.spec.routing.model.overall is None
        return self.mode.stopped or (f"System 2 is failing. {self.slow_trouble}" if only_slow else None)

    @property
    def next_action(self) -> tuple[Action, str]:
        if self.version.archived:
            return "none", "It is archived. Unarchive it to use it again."
        if trouble := self.not_loaded or self.model_trouble:
            return "repair", f"Put this right where it runs: {trouble}"
        if self.broken:
            return "repair", f"Put the source right: {listed(self.broken)} seems to be in another unit."
        if new := self.candidate:
            if self.candidate_promised:
                return "promote", f"Version {new.number} is ready. Compare it with the live one, then promote it."
            return "relearn", f"Version {new.number} supports no promise. Let more cases in, and relearn again."
        if self.labels_wanted:
            return "label", f"Relearning waits for {counted(self.labels_wanted, 'label')} from reviewers."
        if self.labels_wanted == 0:
            return "relearn", "The labels are in. Finish relearning."
        if self.slow_trouble and not (self.mode and self.mode.flag):
            return "repair", "Put System 2 right, or remove it from the system."
        if self.health in ("stopped", "tightened"):
            if self.waiting:
                waiting = counted(self.waiting, "waiting case")
                return "review", f"Answer the {waiting}. It answers more once the reviews show that it may."
            return "relearn", "It answers more once further reviews show that it may. You can also relearn now."
        untested = next((model for model in self.new_models if model.in_use), None)
        if untested and untested.failed and not self.waiting:
            return "rebuild", f"Version “{untested.name}” of your model failed its test. {untested.remedy}"
        if untested and not self.waiting:
            return (
                "decide",
                f"Version “{untested.name}” of your model answers nothing alone until it has passed a test.",
            )
        if self.new_models and self.waiting:
            return (
                "review",
                "Answer the waiting cases, oldest first. That is how a new version of your model is proved.",
            )
        if self.health == "no promise" and not self.waiting:
            return "rebuild", "The report says what would let a promise be made."
        if self.waiting:
            return "review", f"{counted(self.waiting, 'case is', 'cases are')} waiting for a person."
        if self.health == "over":
            return "none", "Keep the spot checks answered. The warning ends once they show that it has recovered."
        in_use = self.decided or (self.account and self.account.answers)
        return ("none", "Nothing needs you now.") if in_use else ("decide", "Give it a file or a case to decide.")


def status_of(storage: Storage, name: str) -> Status:
    live, mine = storage.versions.find(name), Filter(system=name)
    body = storage.versions.body(live.id)
    routes, waiting = storage.records.routes(name, live.id), storage.reviews.backlog(mine).waiting
    spec, not_loaded = spec_of(body), None
    found: Outages = {}
    try:
        if not live.archived and (body.steps or (spec and _needs_more_than_data(spec))):
            found = storage.registry.at(live.id).obstacles()
    except (DefinitionError, StorageError) as error:
        not_loaded = str(error)
    basics = (live, routes, waiting, storage.ledger.query(longest_waiting, name), not_loaded)
    if spec is None:
        return Status(*basics)
    evidence = EvidenceReader.of(storage.ledger, name)
    with storage.ledger.database.read() as connection, evidence.lock:
        position, version = watch_of(storage, live, spec).catch_up(connection), seq_of(live.id)
        evidence.refresh(connection)
        account, own = evidence.account(connection), evidence.account(connection, version)
        course, allowed = position.state.course, spec.settings.promise.level
        checks = (
            each
            for each in evidence.checks(max(course.since, course.tested) or version)
            if each.truth.version <= version
        )
        checked = CheckedAnswers.of(checks, min(own.allowed / own.answers, 1) if own.answers else allowed)
        mode, since = spec.mode(position.state, found.get("model")), None
        if spec.mode(position.state).flag:
            since = course.alarm or course.onset or flagged_since(connection, live.id) or course.since or None
        cost = review_cost(connection, name, course.voids)
        busy = any(lesson.is_running for lesson in latest_lessons(connection, name, 1))
    sample_id, candidate = relearning_state(storage, name)
    wanted = len(unlabelled(storage, storage.records.get(sample_id).read(SampleBody))) if sample_id else None
    relearned = candidate and spec_of(storage.versions.body(candidate.id))
    learning = (wanted, candidate, bool(relearned and relearned.report.promised))
    troubles = (found.get("model"), found.get("slow path") or position.outages.get("calls"))
    rate = course.chance(spec.settings.spot_checks, position.state.seen, 1)
    status = Status(*basics, spec, mode, position.state.changed, since, checked, *learning, *troubles)
    return replace(
        status,
        account=account,
        course=course,
        check_rate=rate,
        learning=busy,
        cost=cost,
        new_models=new_models(storage, name, spec),
    )


def standings_of(storage: Storage, status: Status) -> list[LimitStanding]:
    """How the live version's limits on answers and segments are faring. It reads a few thousand reviews."""
    if not status.spec or status.version.retired:
        return []
    return storage.ledger.query(watch_of(storage, status.version, status.spec).helm.standings, status.course)


def watch_of(storage: Storage, version: Version, spec: Spec) -> Watch:
    """A version's monitor, without its model."""
    return Watch(storage.ledger, version.system, version.id, spec.watched)


def is_learned(storage: Storage, version: Version) -> bool:
    """Whether it was learned in the background."""
    spec = spec_of(storage.versions.body(version.id))
    return bool(spec and spec.report.fit.held_reviews)


def _needs_more_than_data(spec: Spec) -> bool:
    """Whether it may need what this process lacks: a slow path, a registered head, or the sentence encoder."""
    return bool(spec.slow) or isinstance(spec.settings.head, str) or any(p.column.kind == "text" for p in spec.profiles)


def flag_of(connection: Connection, storage: Storage, version: Version) -> str | None:
    """Why a flag is up for this version, live or not. Its model need not be loaded."""
    if (spec := spec_of(storage.versions.body(version.id))) is None:
        return None
    mode = spec.mode(watch_of(storage, version, spec).catch_up(connection).state)
    return (mode.stopped or UNFAMILIAR) if mode.flag else None


def note_course(storage: Storage, live: Version) -> None:
    """Record the course that the latest labels call for, without waiting for the version's next case."""
    if (spec := spec_of(storage.versions.body(live.id))) is None:
        return
    watch = watch_of(storage, live, spec)
    if not has_moved(storage.ledger.query(watch.catch_up)):
        return
    with storage.ledger.database.write() as connection:
        if standing_of(connection, live.id)[0] == live.system:
            watch.note(connection, watch.catch_up(connection), {})


def live_since(storage: Storage, name: str) -> int:
    """The record from which the live model has answered. New terms alone do not move it."""
    examples = {version.id: version.examples for version in storage.versions.of(name)}
    promotions = storage.versions.promotions(name)
    same = takewhile(lambda each: examples[each[2]] == examples[promotions[-1][2]], reversed(promotions))
    return min(seq for seq, *_ in same)


def relearning_state(storage: Storage, name: str) -> tuple[str | None, Version | None]:
    """Since the live model went live: the sample that no version was built from yet, or the version that was.

    Without a sample, it is the latest version that was learned in the background.
    """
    since = live_since(storage, name)
    if not (sample := storage.ledger.query(latest_sample, name, since)):
        made = (each.made for each in storage.ledger.query(latest_lessons, name, 100) if each.seq > since and each.made)
        learned = next(map(storage.versions.get, made), None)
        return None, None if learned and (learned.was_live or learned.retired) else learned
    if version := storage.ledger.query(built_from, sample):
        relearned = storage.versions.get(version)
        return None, None if relearned.retired else relearned
    drawn = storage.records.get(sample).read(SampleBody).drawn
    closed = storage.ledger.query(closings, min(drawn), max(drawn))
    is_void = any(closed[seq].how == "withdrawn" for seq in drawn if seq in closed)  # it was drawn from a wrong file
    return None if is_void else sample, None


def unlabelled(storage: Storage, sample: SampleBody) -> list[int]:
    return storage.ledger.query(unlabelled_in, sample)


def events_of(storage: Storage, name: str) -> list[Event]:
    """Flags, stops and versions, oldest first."""
    events = [Event(*row) for row in storage.ledger.query(monitor_events, name)]
    numbers = {version.id: version.number for version in storage.versions.of(name)}
    before: Terms | None = None
    for seq, time, version, why in storage.versions.promotions(name):
        record, terms = storage.ledger.query(fetch_seq, seq), Terms.of(storage.versions.body(version))
        by = None if record.body is None else record.read(LiveBody).by
        changed = tuple(differences(before or terms, terms))
        events.append(Event(time, f"version {numbers[version]} live", seq, why, False, by, changed, numbers[version]))
        before = terms
    events += [Event(time, event, seq, why, False) for seq, time, event, why in storage.versions.events(name)]
    return sorted(events, key=lambda event: event.since)
