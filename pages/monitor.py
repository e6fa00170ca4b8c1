"""The Monitor page: drift, the measured error, outcomes, relearning and versions."""

from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import (
    COUNTING,
    Event,
    Status,
    Version,
    events_of,
    percent,
    read_outcomes,
    timeline,
    what_changed,
)
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.changes import answers_alone
from solvi_workbench.presentation.markup import link
from solvi_workbench.showcase import demo
from solvi_workbench.ui import backlog, changing, figures, forms

SAMPLES = {
    "other": "Neither, or I do not know",
    "complete": "Every decision of a period",
    "random": "A random sample of the decisions",
}


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Monitor", "Have the inputs changed, and how often is it really wrong?")
    name = ui.pick_system(workspace, archived=True)
    if job := ui.page_job():
        del st.query_params["job"]
        if job.result:
            ui.notice(job.result)
    workspace.registry.note_stops()
    status = workspace.status(name)
    live, seen = status.version, changing.last_seen(status.version)
    can_change = ui.can("admin") and not live.archived
    events = events_of(workspace, name)
    with st.container():
        if can_change and status.spec and not status.not_loaded and demo.has_story(workspace, name):
            _story(workspace, status)
        ui.show("monitor.state", status)
        backlog.offer(workspace, status)
        if status.spec:
            _figures(workspace, status, events)
            with ui.errors_as_notices():
                _changes(workspace, status)
        else:
            ui.note("There is no promise to watch. Its decisions are on the Records page.")
    above = st.container()
    cost = changing.cost(workspace, live) if can_change else ""
    learns = bool(status.spec) and not live.archived
    *learning, history = st.tabs([*["Relearn", "Attach outcomes"] * learns, "History and versions"])
    if learning:
        with learning[0], ui.errors_as_notices():
            _relearn(workspace, status, seen)
        with learning[1], ui.errors_as_notices():
            _outcomes(workspace, status)
    with history:
        ui.show("monitor.events", events)
        if can_change:
            _other_versions(workspace, status, seen)
    if cost:
        ui.note(f"A version that must take over other terms has its promise set again. {cost}")
    with above:
        if not can_change:
            changing.abandon(live)
        elif changing.panel(workspace, live):
            st.rerun()


def _story(workspace: sv.Workspace, status: Status) -> None:
    place = demo.story_place(workspace, status)
    step = demo.STORY[place]
    with st.container(border=True):
        ui.show("monitor.story", [each.title for each in demo.STORY], place, step.words)
        if st.button(step.button, type="primary"):
            ui.start_job(lambda progress: step.run(workspace, progress), "story")


def _figures(workspace: sv.Workspace, status: Status, events: list[Event]) -> None:
    assert status.spec and status.checked and status.mode
    name, checked, report = status.version.system, status.checked, status.spec.report
    steps = timeline(workspace, name)
    low, high = checked.interval
    if answers_alone(status):
        tiles = [
            ("Answered alone lately", wording.alone_lately(status, steps), f"expected: {percent(report.point.share)}")
        ]
    else:
        tiles = [("Answered alone now", "None", f"expected: {percent(report.point.share)}")]
    if checked.count:
        likely = f"likely {percent(low)} to {percent(high)}"
        tiles.append(("Measured error", percent(checked.wrong / checked.count), likely))
    else:
        tiles.append(("Measured error", "–", "nothing checked yet"))
    if status.mode.unfamiliar is not None:
        tiles.append(("Unfamiliar inputs", f"{status.mode.unfamiliar:.0%}", "unlike the examples"))
    tiles.append(("Waiting", f"{status.waiting:,}", wording.longest_wait(status.oldest)))
    ui.show("parts.tiles", tiles)
    left, right = st.columns(2, border=True)
    with left:
        ui.section("Answered alone", "" if steps else "The line starts with the first decisions.")
        if steps:
            figure = figures.share_alone(steps, events, report.point.share)
            _chart(figure, "The share answered alone, over time")
    with right:
        ui.section("Wrong among those", wording.checked(status))
        if checked.count:
            _chart(figures.measured_error(checked), "The measured error and its range, beside the promise")
        elif status.health == "no promise":
            ui.note("Without a promise, nothing is answered alone.")
        else:
            ui.note("Spot checks appear in the review queue. Answer them, and the error shows here.")


def _chart(figure: Any, shows: str) -> None:
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=shows)


def _changes(workspace: sv.Workspace, status: Status) -> None:
    columns, groups = ui.cached(
        "changes", (status.version.id, status.decided, status.since), lambda: what_changed(workspace, status)
    )
    if columns or groups:
        ui.section("What changed")
    for change in columns[:6]:
        with st.container(border=True):
            ui.note(str(change))
            _chart(figures.column_change(change), str(change))
    if groups:
        ui.show("monitor.groups", groups)
    if status.changed and ui.can("admin") and not status.version.archived:
        with st.expander("The inputs were at fault, and that has been put right"), st.form("resume", border=False):
            why = st.text_input("What was put right?", placeholder="The export gave cents instead of euros")
            if st.form_submit_button("Answer alone again"):
                workspace.built(status.version.system).resume(by=ui.named_person(), why=why)
                st.rerun()


def _relearn(workspace: sv.Workspace, status: Status, seen: int) -> None:
    if not ui.can("admin"):
        ui.note("An admin relearns and promotes.")
        return
    name, by = status.version.system, ui.person()
    if candidate := status.candidate:
        comparison = ui.cached(
            "comparison", (candidate.id, status.decided), lambda: workspace.compare(name, candidate.number)
        )
        ui.section(f"Version {candidate.number} against the live one")
        ui.show("parts.lines", wording.compared(comparison))
        if workspace.versions.body(candidate.id).based_on not in (None, status.version.id):
            ui.notice(
                "The terms have changed since it was relearned, and this comparison uses the earlier ones. It gets "
                "today's terms when you promote it, and you will see its new figures before it goes live.",
                "warn",
            )
        lists = {
            "Another answer": comparison.changed,
            "Now alone": comparison.now_alone,
            "Now to a person": comparison.now_handed,
        }
        first = "Another answer" if comparison.changed else "Now alone"
        chosen = st.segmented_control("Show", list(lists), default=first, required=True, label_visibility="collapsed")
        ui.show("monitor.changes", lists[chosen or "Now alone"][:100], gist)
        with st.container(horizontal=True):
            if st.button(
                f"Promote version {candidate.number}", type="primary" if status.candidate_promised else "secondary"
            ):
                changing.propose(workspace, name, "relearned", based_on=seen, version=candidate.number)
            ui.link_button(
                "Read its report", link("report", system=name, version=candidate.number), primary=False, width="stretch"
            )
    ui.note(
        "Relearning builds a new version from the old examples and the reviewers' answers, new labels included. "
        "Its promise is set on a random sample of recent cases, for which it may ask reviewers. Nothing goes live "
        "until you promote it."
    )

    def work(progress: Any) -> str | None:
        result = workspace.relearn(name, by=by, progress=progress)
        return wording.waiting_for_labels(result) if result.waiting else None

    label = "Relearn again" if candidate else "Relearn" if status.labels_wanted is None else "Finish relearning"
    if st.button(label, type="secondary" if candidate else "primary", disabled=bool(status.labels_wanted)):
        ui.start_job(work, f"relearn-{status.version.id}")


def _outcomes(workspace: sv.Workspace, status: Status) -> None:
    if not ui.can("review"):
        ui.note("A reviewer or an admin attaches outcomes.")
        return
    ui.note(f"Add what turned out to be right to a downloaded file of decisions, and load it here. {COUNTING}")
    upload = forms.upload("A table with decision_id and the true answer", "outcomes")
    if upload is None:
        return
    names = [column.name for column in upload.first_reading().columns]
    with ui.row():
        column = st.selectbox("The true answer is in", names, len(names) - 1, width=240)
        sample = ui.choice("These outcomes cover", SAMPLES, "other", width=300)
        new = st.checkbox("Accept new labels")
        pressed = st.button("Attach", type="primary")
    if pressed:
        pairs = read_outcomes(upload.data, column, name=upload.name, **upload.reading)
        attached = workspace.outcomes.attach_many(pairs, by=ui.named_person(), sample=sample, new_labels=new)
        ui.done(wording.attached(len(attached), sample))


def _other_versions(workspace: sv.Workspace, status: Status, seen: int) -> None:
    live = status.version
    versions = {version.id: version for version in workspace.versions.of(live.system)}
    # The latest time at which each version went live, latest first.
    went_live: dict[str, str] = {}
    for _, time, id, _ in reversed(workspace.versions.promotions(live.system)):
        went_live.setdefault(id, time)
    earlier = {
        versions[id].number: f"{versions[id].number}, went live {wording.moment(time)}"
        for id, time in went_live.items()
        if id != live.id and not versions[id].retired
    }
    # A model that went live under a new number, to take over the terms, has been live too.
    used = {version.examples for version in versions.values() if version.was_live} - {None}
    unused = {
        version.number: f"{version.number}, made {wording.moment(version.time)}"
        for version in reversed(versions.values())
        if not version.was_live and version.examples not in used and not version.retired
    }
    if earlier:
        _go_to(workspace, live, seen, earlier, "Go back to version", "Roll back", "rolled back")
    if unused:
        _go_to(workspace, live, seen, unused, "A version that was never live", "Promote", "promoted")
    if status.spec and (earlier or unused):
        ui.note(
            "Another model gets today's terms: the conditions, lookups, promise, second model, left-out columns and "
            "key. An earlier version of the live model differs only in its terms, so it always brings them back."
        )


def _go_to(
    workspace: sv.Workspace, live: Version, seen: int, choices: dict[int, str], label: str, button: str, why: str
) -> None:
    with ui.row():
        number = ui.choice(label, choices, next(iter(choices)), width=340)
        restore = st.checkbox("With its own terms, not today's", key=f"own terms {why}")
        if st.button(button):
            changing.propose(workspace, live.system, why, based_on=seen, version=number, restore_terms=restore)
