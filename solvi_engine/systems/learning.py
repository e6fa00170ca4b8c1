"""Learning as people work: when a new version is due, who fits it, and whether it goes live."""

from contextlib import suppress
from typing import NamedTuple

from solvi_engine.errors import BuildError, Conflict, SolviError
from solvi_engine.ledger.chain import written_since
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.kinds import Trait
from solvi_engine.ledger.versions import Version, live_of
from solvi_engine.monitor.records import Lesson, LessonBody, Result, latest_lessons
from solvi_engine.monitor.state import State
from solvi_engine.progress import Progress, no_progress, part_of
from solvi_engine.review.labels import count_labels
from solvi_engine.systems.candidates import best_candidate
from solvi_engine.systems.model_tests import due_test, proved_candidate
from solvi_engine.systems.registry import Registry
from solvi_engine.systems.spec import Spec, spec_of
from solvi_engine.systems.status import LEARNED, is_learned, live_since, note_course, relearning_state, watch_of
from solvi_engine.systems.storing import store_version

LEAST_NEW, MOST_NEW = 25, 100  # labels between two lessons after a change: few at first, when each teaches most
CALM_NEW = 300  # the least between two lessons otherwise


class Maintained(NamedTuple):
    """What `maintain` did for one system."""

    system: str
    result: Result  # "better" if it made a version
    version: int | None = None
    live: bool = False
    problem: str | None = None  # why it failed


def maintain(registry: Registry, progress: Progress) -> list[Maintained]:
    names, done = registry.storage.versions.names(), []
    for place, name in enumerate(names):
        # One that was renamed or archived meanwhile, or whose code another server has, is no reason to leave the rest.
        with suppress(SolviError):
            done += _maintain(registry, name, part_of(progress, place / len(names), (place + 1) / len(names)))
    progress("Done", 1.0)
    return done


def _maintain(registry: Registry, name: str, progress: Progress) -> list[Maintained]:
    storage, ledger = registry.storage, registry.storage.ledger
    live = storage.versions.active(name)
    spec, looked = spec_of(storage.versions.body(live.id)), (Maintained, live.id)
    if spec is None or not spec.settings.head:
        return []
    note_course(storage, live)
    candidate = relearning_state(storage, name)[1]
    if candidate and spec.settings.keep_learning and is_learned(storage, candidate):  # as after a crash
        return [_promoted(registry, candidate)]
    test = due_test(storage, live, spec, candidate)
    with ledger.database.read() as connection:
        if not test and not written_since(connection, ledger.caches.get(looked, 0), Trait.CHANGES_LABELS):
            return []
        position = watch_of(storage, live, spec).catch_up(connection)
        labels, last = count_labels(connection, name), next(iter(latest_lessons(connection, name, 1)), None)
        live_from = live_since(storage, name)
        before = last.labels if last and last.seq > live_from else count_labels(connection, name, live_from)
        if last and last.is_running:
            return []
        wanted = _wanted(
            connection, name, spec, len(storage.versions.body(live.id).questions), position.state, candidate, live_from
        )
        if position.state.course.broken or (abs(labels - before) < wanted and not test):
            ledger.caches[looked] = position.seq
            return []
    erasure, system = storage.latest_erasure(), registry.built(name, live.number)
    if system.obstacles().get("model") or not (lesson := _begin(registry, live, labels, last)):
        return []
    result: Result = "failed"
    made = problem = tested = None
    try:
        if test:
            result, better, tested = proved_candidate(storage, system, position.state, lesson, test, progress)
        else:
            result, better = best_candidate(storage, system, position.state, lesson, labels - before, progress)
        if better:
            result = "failed"  # until it is stored
            made, result = store_version(better, erasure, lambda *_: None, live.id), "better"
    except (BuildError, Conflict) as error:
        problem = str(error)
    finally:
        with ledger.database.write() as connection:
            ended = LessonBody(storage.versions.name_of(live.id), live.id, labels, result, made, tested)
            ledger.append(connection, [ended])
    if made is None:
        return [Maintained(name, result, problem=problem)]
    version = storage.versions.get(made)
    return [_promoted(registry, version) if spec.settings.keep_learning else Maintained(name, result, version.number)]


def _wanted(
    connection: Connection,
    name: str,
    spec: Spec,
    questions: int,
    state: State,
    candidate: Version | None,
    live_from: int,
) -> float:
    """How many new labels make a lesson due."""
    course = state.course
    if not (course.is_unsettled(state.seen) or state.changed or course.stop or not spec.report.promised):
        return max(CALM_NEW * questions, 0 if spec.report.fit.held_reviews else spec.report.examples["fit"] / 4)
    start = max(course.since, course.alarm, course.onset)
    since = count_labels(connection, name) - count_labels(connection, name, start)
    # Where nobody takes the new versions up, or none helps, they come ever more rarely.
    lessons = [each.result for each in latest_lessons(connection, name, 8) if each.result]
    in_vain = candidate or (len(lessons) == 4 and "better" not in lessons)
    unused = count_labels(connection, name) - count_labels(connection, name, max(start, live_from))
    return max(unused / 3 if in_vain else min(since / 10, MOST_NEW * questions), LEAST_NEW * questions)


def _begin(registry: Registry, live: Version, labels: int, last: Lesson | None) -> str | None:
    """The id of the lesson's first record, or None if another server has come first."""
    ledger = registry.storage.ledger
    with ledger.database.write() as connection:
        if latest_lessons(connection, live.system, 1) != ([last] if last else []):
            return None
        if live_of(connection, live.system) != live.id:
            return None
        return ledger.append(connection, [LessonBody(live.system, live.id, labels)])[0]


def _promoted(registry: Registry, version: Version) -> Maintained:
    """Under the terms as they are now, unless someone has put another model live since the lesson began."""
    name, versions = version.system, registry.storage.versions
    live, based_on = versions.active(name), versions.get(versions.body(version.id).based_on or version.id)
    if live.examples != based_on.examples:
        return Maintained(name, "better", version.number, live.examples == version.examples)
    went = registry.change(name, None, LEARNED, version=version.number, based_on=live.number, progress=no_progress)
    return Maintained(name, "better", went.number, True)
