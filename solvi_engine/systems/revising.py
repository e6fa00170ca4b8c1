"""Every change to what is live: new terms, another version's model, or both. Each is prepared, shown, then applied.

A change touches only what it names. So a version that goes live gets the system's terms as they are now, and is
calibrated again where those differ from its own.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from solvi_engine.core.conditions import Condition
from solvi_engine.core.wording import counted, listed
from solvi_engine.errors import BuildError, Conflict, DefinitionError, InputError
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.versions import LiveBody, Version, live_of, require_model
from solvi_engine.progress import Progress
from solvi_engine.review.team_records import renames_of
from solvi_engine.slow.path import SlowPath, as_slow_path
from solvi_engine.systems.built import FLAG_IS_UP, BuiltSystem
from solvi_engine.systems.doubts import unlearned
from solvi_engine.systems.fitting import refit
from solvi_engine.systems.handover import hand_on
from solvi_engine.systems.spec import spec_of
from solvi_engine.systems.status import flag_of
from solvi_engine.systems.storing import ErasedMeanwhile, store_version, stored_twin
from solvi_engine.systems.system import Storage
from solvi_engine.systems.terms import Difference, Terms, differences, in_labels_of, promise_in_labels, read_terms
from solvi_engine.training.promise_words import default_sentence
from solvi_engine.training.report import Report

_ATTEMPTS = 5  # at a change while colleagues keep changing other terms; each calibrates again


class _Overtaken(Conflict):
    """Another version went live between preparing a change and applying it."""


@dataclass(frozen=True)
class PreparedChange:
    """What would go live. Nothing is stored until `apply`."""

    storage: Storage
    live: Version  # when it was prepared
    chosen: Version  # whose model it has
    differences: list[Difference]
    report: Report | None  # None for a system of rules
    system: BuiltSystem | None = None  # the new version, where `chosen` cannot go live as it is
    erasure: int = 0  # the latest one when it was prepared
    same_promise: bool = False  # nothing that the promise rests on changes, so the new version takes any flag over
    # Stores what goes with it, in the same transaction. It gets who applies it, and whether another version goes live.
    record: Callable[[Connection, str | None, bool], None] | None = None

    @property
    def promised(self) -> bool:
        """False if it would hand every case to a person, because its promise cannot be made."""
        return self.report is None or self.report.promised

    def apply(self, *, by: str | None = None, why: str | None = None) -> Version:
        """Make it live, and return that version. It is a Conflict if another has gone live since it was prepared."""
        name, versions = self.live.system, self.storage.versions

        def go_live(connection: Connection, version: str) -> None:
            if (now := live_of(connection, name)) not in (self.live.id, version):
                raise _Overtaken(f"“{name}” has changed since you looked, so nothing was saved. Look at it again.")
            if self.record:
                self.record(connection, by, now != version)
            if now != version:
                if not self.same_promise:
                    _require_no_flag(connection, self.storage, self.chosen, version)
                earlier = {each.id for each in versions.of(name) if each.was_live}
                chosen = None if self.chosen == self.live else self.chosen.id
                versions.make_live(connection, LiveBody(name, version, by, why, chosen))
                if version not in earlier:
                    hand_on(connection, self.storage, self.live, version)

        if self.system:
            based_on = self.live.id if self.same_promise else None  # so that it is no earlier version, with its state
            return versions.get(store_version(self.system, self.erasure, go_live, based_on))
        with self.storage.ledger.database.write() as connection:
            go_live(connection, self.chosen.id)
        return versions.get(self.chosen.id)


def change(storage: Storage, name: str, by: str | None, why: str | None, **asked: Any) -> Version:
    """Prepare and apply. A colleague's change that lands meanwhile is kept, unless it touches the same term."""
    for _ in range(_ATTEMPTS):
        try:
            return prepare(storage, name, **asked).apply(by=by, why=why)
        except (_Overtaken, ErasedMeanwhile):
            continue
    raise Conflict(f"“{name}” kept changing, so nothing was saved. Try again.")


def prepare(
    storage: Storage,
    name: str,
    progress: Progress,
    based_on: int | None = None,
    version: int | None = None,
    restore_terms: bool = False,
    corrections: bool = False,
    accepted: Sequence[Condition] = (),
    **named: Any,
) -> PreparedChange:
    """The parameters are those of `Workspace.prepare`; `named` holds the new terms, and None for the others.

    A policy passes the rules that it has `accepted`. No other new condition may quote a sentence.
    """
    erasure, live = storage.latest_erasure(), storage.versions.active(name)
    seen = live if based_on is None else storage.versions.find(name, based_on)
    chosen = live if version is None else _chosen(storage, live, seen, version, restore_terms)
    storage.ledger.query(require_model, chosen.id)
    body = storage.versions.body(chosen.id)
    own, now = Terms.of(body), _terms(storage, live)

    # The terms that it will have: those that it takes over, and on top of them those that the change names.
    named = {term: value for term, value in named.items() if value is not None}
    if named and not body.built:
        raise InputError(f"“{name}” answers by rules, so it is changed in its code.")
    taken_over = own if restore_terms or _names_its_terms(chosen, live) else _carried(storage, chosen, own, now)
    slow = None if named.get("slow", False) is False else as_slow_path(named["slow"])
    before = _terms(storage, seen)
    new = read_terms(named, taken_over, body.questions, slow, {*accepted, *taken_over.conditions, *before.conditions})
    _refuse_clashes(live, before, now, new)
    wanted = taken_over._replace(**new)

    found = [*_other_model(storage, live, chosen), *differences(now, wanted)]
    if mended := corrections and unlearned(storage, chosen):
        found.append(Difference("model", "Examples", ["as they are"], [f"with {counted(mended, 'label')} changed"]))
    if wanted == own and not mended:
        return _as_it_is(storage, live, chosen, found)
    if chosen == live and not mended and wanted._replace(keep_learning=own.keep_learning) == own:
        system = _built(storage, live).learning(wanted.keep_learning)
        return PreparedChange(storage, live, chosen, found, system.report, system, erasure, same_promise=True)
    storage.ledger.query(_require_no_flag, storage, chosen, None)
    system = _with_terms(storage, live, chosen, wanted, slow, progress, bool(mended))
    _refuse_flagged_twin(storage, system)
    found += _other_default(storage, live, system.report)
    return PreparedChange(storage, live, chosen, found, system.report, system, erasure)


def fit_again(storage: Storage, name: str, by: str, progress: Progress) -> Version:
    """Put the live version's model aside for one that is fitted on the examples that erasures have left."""
    erasure, live = storage.latest_erasure(), storage.versions.active(name)
    old = _built(storage, live)
    new = refit(old, old.definition, progress)
    return PreparedChange(storage, live, live, [], new.report, new, erasure).apply(by=by, why="fitted after an erasure")


def _terms(storage: Storage, version: Version) -> Terms:
    return Terms.of(storage.versions.body(version.id))


def _chosen(storage: Storage, live: Version, seen: Version, number: int, restore_terms: bool) -> Version:
    if seen != live:
        raise Conflict(f"Version {live.number} of “{live.system}” has gone live since you looked. Look at it again.")
    chosen = storage.versions.find(live.system, number)
    return live if chosen.id == live.chosen and not restore_terms else chosen  # the live one stands for it already


def _refuse_clashes(live: Version, seen: Terms, now: Terms, new: Mapping[str, Any]) -> None:
    """Raise if someone has set one of the `new` terms to something else since its author saw them."""
    changed = [each for each in differences(seen, now) if each.term in new]
    if clashes := [each.title.lower() for each in changed if new[each.term] != getattr(now, each.term)]:
        raise Conflict(
            f"Someone changed the {listed(clashes)} of “{live.system}” since you looked, so nothing was saved. "
            f"Look at version {live.number}, and make your change again."
        )


def _as_it_is(storage: Storage, live: Version, chosen: Version, found: list[Difference]) -> PreparedChange:
    """A stored version brings its own monitor with it, and so any flag that is up there."""
    if chosen != live:
        storage.ledger.query(_require_no_flag, storage, chosen, chosen.id)
        if flag := storage.ledger.query(flag_of, storage, chosen):
            found = [*found, Difference("flag", f"Flag of version {chosen.number}", [], [flag])]
    spec = spec_of(storage.versions.body(chosen.id))
    return PreparedChange(storage, live, chosen, found, spec.report if spec else None)


def _require_no_flag(connection: Connection, storage: Storage, chosen: Version, going_live: str | None) -> None:
    """Each version has a monitor of its own, so a flag would be lost if its model went live as another version."""
    same_model = {each.id: each for each in storage.versions.of(chosen.system) if each.examples == chosen.examples}
    once_live = [id for _, _, id, _ in storage.versions.promotions(chosen.system) if id in same_model]
    if once_live and once_live[-1] != going_live and flag_of(connection, storage, last := same_model[once_live[-1]]):
        if last.live:
            raise InputError(FLAG_IS_UP.format(f"“{last.system}”"))
        raise InputError(
            f"A flag is up for version {last.number} of “{last.system}”, so its model can go live only as that "
            "version, with its own terms and its flag."
        )


def _refuse_flagged_twin(storage: Storage, system: BuiltSystem) -> None:
    """New terms may add up to an earlier version, which would then go live with whatever its checked answers show."""
    if twin := stored_twin(storage, system):
        version = storage.versions.get(twin)
        if storage.ledger.query(flag_of, storage, version):
            raise InputError(FLAG_IS_UP.format(f"version {version.number} of “{system.name}”, which has these terms"))


def _names_its_terms(chosen: Version, live: Version) -> bool:
    """Going back to a version with the live one's examples can only be about its terms. Rules have nothing else."""
    return not (chosen.examples and live.examples) or (chosen.was_live and chosen.examples == live.examples)


def _carried(storage: Storage, chosen: Version, own: Terms, now: Terms) -> Terms:
    """Today's terms, apart from those that a new version was made to change and nobody has changed since."""
    body = storage.versions.body(chosen.id)
    if body.based_on and not chosen.was_live:
        base = Terms.of(storage.versions.body(body.based_on))
        now = Terms._make(mine if theirs == old else theirs for old, mine, theirs in zip(base, own, now, strict=True))
    renames = storage.ledger.query(renames_of, chosen.system, body.questions[0].name)
    promise = now.promise and promise_in_labels(body.questions[0], now.promise, renames)
    return now._replace(conditions=in_labels_of(body.questions[0], now.conditions, renames), promise=promise)


def _other_default(storage: Storage, live: Version, report: Report) -> list[Difference]:
    """The default limit on missed answers is no term: it comes and goes with the promise and the number of answers."""
    old = spec_of(storage.versions.body(live.id))
    was, becomes = (default_sentence(each.point.routing.scopes) for each in (old.report if old else report, report))
    return [Difference("default", "Missed answers", [was] * bool(was), [becomes] * bool(becomes))] * (was != becomes)


def _other_model(storage: Storage, live: Version, chosen: Version) -> list[Difference]:
    if chosen == live or (chosen.examples and chosen.examples == live.examples):
        return []
    found = [Difference("model", "Model", [f"that of version {live.number}"], [f"that of version {chosen.number}"])]
    old, new = (
        [f"{asked.name} ({asked.answer.allowed})" for asked in storage.versions.body(each.id).questions]
        for each in (live, chosen)
    )
    return found + [Difference("questions", "Questions and answers", old, new)] * (old != new)


def _built(storage: Storage, version: Version) -> BuiltSystem:
    system = storage.registry.at(version.id)
    assert isinstance(system, BuiltSystem)
    return system


def _with_terms(
    storage: Storage,
    live: Version,
    chosen: Version,
    wanted: Terms,
    slow: SlowPath | None,
    progress: Progress,
    mended: bool,
) -> BuiltSystem:
    """The same examples under other terms. The model is fitted again only if it must read or learn from others."""
    own = _terms(storage, chosen)
    try:
        system = _built(storage, chosen)
        if slow is None and wanted.slow:
            slow = (system if wanted.slow == own.slow else _built(storage, live)).definition.slow
        definition = replace(system.definition_with(slow), conditions=wanted.conditions, lookups=wanted.lookups)
        settings = {"promise": wanted.promise, "key": wanted.key, "keep_learning": wanted.keep_learning}
        reads_others = own.exclude != wanted.exclude or wanted.key in system.model.scorer.inputs
        if mended or reads_others or bool(own.slow) != bool(slow):
            return refit(system, definition, progress, exclude=tuple(sorted(wanted.exclude)), **settings)
        return system.recalibrated(definition, progress, **settings)
    except (BuildError, DefinitionError, InputError) as error:
        if chosen == live:
            raise
        terms = listed(each.title.lower() for each in differences(own, wanted))
        raise InputError(
            f"Version {chosen.number} cannot take over today's {terms}. "
            f"{error} It can go live with its own terms instead."
        ) from None
