"""What the monitor of the live version leaves to the next, so that no stop and no evidence is lost on the way."""

from msgspec import structs

from solvi_engine.ledger.chain import fetch
from solvi_engine.ledger.database import Connection
from solvi_engine.ledger.records import seq_of
from solvi_engine.ledger.versions import Version, VersionBody
from solvi_engine.monitor.watch import Watch
from solvi_engine.promise.course import ALERT_FOR, Course
from solvi_engine.promise.limits import NEVER
from solvi_engine.promise.steering import EXTRA_FOR_NEWS
from solvi_engine.systems.spec import spec_of
from solvi_engine.systems.status import watch_of
from solvi_engine.systems.system import Storage


def hand_on(connection: Connection, storage: Storage, old: Version, new: str) -> None:
    """For a `new` version that goes live for the first time, and was learned or only has other terms.

    One that was calibrated on a new sample starts afresh.
    """
    was, spec = (spec_of(fetch(connection, id).read(VersionBody)) for id in (old.id, new))
    if not (was and spec and spec.parts):
        return
    same_model = old.examples == spec.parts.examples[-1].record
    if not (same_model or spec.report.fit.held_reviews):
        return
    before = watch_of(storage, old, was).catch_up(connection).state
    course, learned = before.course, bool(spec.report.fit.held_reviews)
    if not learned and course == Course(found=course.found):
        return
    state = spec.monitor.start()._replace(seen=before.seen)
    if spec.monitor == was.monitor:
        state = before
    elif course.broken:
        state = state._replace(changed=before.changed)
    elif before.changed:  # it has its own idea of usual inputs, and must still show that it copes with today's
        course = structs.replace(course, stop=course.stop or "unproven", onset=course.alarm, alarm=0)
    if learned and not spec.slow and spec.monitor.answers == was.monitor.answers:
        state = state._replace(mix=before.mix)
    else:
        state, course = state._replace(mix=None), structs.replace(course, tilt=None)
    if not same_model:
        course = structs.replace(course, new_labels=0).checking(EXTRA_FOR_NEWS, state.seen)
        if spec.report.fit.clearly_better:  # so the cases are still changing
            course = structs.replace(course, alert=max(course.alert, state.seen + ALERT_FOR // 2))
        if spec.monitor != was.monitor:
            course = structs.replace(course, tolerated={}, vouched=None, alarm=course.alarm * bool(state.changed))
        if before.changed or course.stop or not was.report.promised:
            course = structs.replace(course, oldest=seq_of(new))
    stays = bool(course.wavering) and learned and spec.settings.promise == was.settings.promise
    same_limits = spec.routing == was.routing
    course = structs.replace(
        course,
        limits=course.limits if same_limits else (),
        over=course.over if same_limits else (),
        found=0,
        threshold=course.threshold if stays else spec.routing.model.overall if learned else None,
        wavering=course.wavering * stays,
        slow=NEVER if spec.slow and course.slow is not None else None,
        since=course.since or seq_of(old.id) * (learned or not was.monitor.is_calm(before)),
    )
    watch = Watch(storage.ledger, old.system, new, spec.watched)
    watch.store(connection, state._replace(course=course), None, steered=True, due=True)
    watch.note(connection, watch.catch_up(connection), {})
