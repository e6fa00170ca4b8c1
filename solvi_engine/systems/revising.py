"""Every change to what is live: new terms, another version's model, or both. Each is prepared, shown, then applied.

A change touches only what it names. So a version that goes live gets the system's terms as they are now, and is
calibrated again where those differ from its own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from msgspec import structs

from solvi_engine.core.conditions import Condition, read_conditions
from solvi_engine.core.questions import Question
from solvi_engine.core.wording import listed
from solvi_engine.errors import Conflict, DefinitionError, InputError
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.versions import LiveBody, Version, live_of
from solvi_engine.progress import Progress
from solvi_engine.review.team_records import renames_of
from solvi_engine.slow.path import SlowPath, as_slow_path
from solvi_engine.systems.built import BuiltSystem
from solvi_engine.systems.fitting import refit
from solvi_engine.systems.spec import spec_of
from solvi_engine.systems.system import Storage
from solvi_engine.systems.terms import Difference, Terms, differences
from solvi_engine.tasks.settings import promise_of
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
            if now != version:
                chosen = None if self.chosen == self.live else self.chosen.id
                versions.make_live(connection, LiveBody(name, version, by, why, chosen))

        if self.system:
            return versions.get(self.system.store(go_live))
        with self.storage.ledger.database.write() as connection:
            go_live(connection, self.chosen.id)
        return versions.get(self.chosen.id)


def change(storage: Storage, name: str, by: str | None, why: str | None, **asked: Any) -> Version:
    """Prepare and apply. A colleague's change that lands meanwhile is kept, unless it touches the same term."""
    for _ in range(_ATTEMPTS):
        try:
            return prepare(storage, name, **asked).apply(by=by, why=why)
        except _Overtaken:
            continue
    raise Conflict(f"“{name}” kept changing, so nothing was saved. Try again.")


def prepare(
    storage: Storage,
    name: str,
    progress: Progress,
    based_on: int | None = None,
    version: int | None = None,
    restore_terms: bool = False,
    **named: Any,
) -> PreparedChange:
    """The parameters are those of `Workspace.prepare`; `named` holds the new terms, and None for the others."""
    versions = storage.versions
    live = versions.active(name)
    seen = live if based_on is None else versions.find(name, based_on)
    if version is not None and seen != live:
        raise Conflict(f"Version {live.number} of “{name}” has gone live since you looked. Look at it again.")
    chosen = live if version is None else versions.find(name, version)
    if chosen.id == live.chosen and not restore_terms:  # the live version already stands for that one
        chosen = live
    body, now = versions.body(chosen.id), Terms.of(versions.body(live.id))
    own, named = Terms.of(body), {term: value for term, value in named.items() if value is not None}
    if named and not body.built:
        raise InputError(f"“{name}” answers by rules, so it is changed in its code.")
    wanted = own if restore_terms or _names_its_terms(chosen, live) else _carried(storage, chosen, own, now)
    slow = None if named.get("slow", False) is False else as_slow_path(named["slow"])
    new, before = _read_terms(named, wanted, body.questions, slow), Terms.of(versions.body(seen.id))
    changed = [each for each in differences(before, now) if each.term in new]
    if clashes := [each.title.lower() for each in changed if new[each.term] != getattr(now, each.term)]:
        raise Conflict(
            f"Someone changed the {listed(clashes)} of “{name}” since you looked, so nothing was saved. "
            f"Look at version {live.number}, and make your change again."
        )
    wanted = wanted._replace(**new)
    found = [*_other_model(storage, live, chosen), *differences(now, wanted)]
    if wanted == own:
        spec = spec_of(body)
        return PreparedChange(storage, live, chosen, found, spec.report if spec else None)
    try:
        if slow is None and wanted.slow:
            slow = _built(storage, chosen if wanted.slow == own.slow else live).definition.slow
        system = _under(_built(storage, chosen), own, wanted, slow, progress)
    except (DefinitionError, InputError) as error:
        if chosen == live:
            raise
        terms = listed(each.title.lower() for each in differences(own, wanted))
        raise InputError(
            f"Version {chosen.number} cannot take over today's {terms}. "
            f"{error} It can go live with its own terms instead (restore_terms)."
        ) from None
    return PreparedChange(storage, live, chosen, found, system.report, system)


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
    return now._replace(conditions=tuple(_in_labels_of(body.questions[0], row, renames) for row in now.conditions))


def _in_labels_of(question: Question, row: Condition, renames: Mapping[str, Any]) -> Condition:
    """A label that the condition forces may go by an earlier or a later name in this version."""
    current = renames.get(str(row.then), row.then)
    names = [row.then, current, *(former for former, label in renames.items() if label == current)]
    found = (question.answer.find(name) for name in names) if renames else ()
    return structs.replace(row, then=next((label for label in found if label is not None), row.then))


def _read_terms(
    named: Mapping[str, Any], now: Terms, questions: tuple[Question, ...], slow: SlowPath | None
) -> dict[str, Any]:
    terms: dict[str, Any] = {}
    if "conditions" in named:
        terms["conditions"] = read_conditions(named["conditions"], questions)
    if "lookups" in named:
        terms["lookups"] = tuple(named["lookups"])
    if "key" in named:
        terms["key"] = named["key"] or None
    if now.promise and ("max_error" in named or "max_risk" in named):
        terms["promise"] = promise_of(named.get("max_error"), named.get("max_risk"), now.promise.delta)
    if "slow" in named:
        terms["slow"] = slow.identity if slow else None
    if "exclude" in named:
        terms["exclude"] = frozenset([named["exclude"]] if isinstance(named["exclude"], str) else named["exclude"])
    return terms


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


def _under(system: BuiltSystem, own: Terms, wanted: Terms, slow: SlowPath | None, progress: Progress) -> BuiltSystem:
    """The same examples under other terms. The model is fitted again only if it must read or learn from others."""
    definition = replace(system.definition_with(slow), conditions=wanted.conditions, lookups=wanted.lookups)
    settings = {"promise": wanted.promise, "key": wanted.key}
    if own.exclude == wanted.exclude and bool(own.slow) == bool(slow) and wanted.key not in system.model.scorer.inputs:
        return system.recalibrated(definition, progress, **settings)
    return refit(system, definition, progress, exclude=tuple(sorted(wanted.exclude)), **settings)
