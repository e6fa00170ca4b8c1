"""The Monitor page: drift, the measured error, outcomes, relearning and versions."""

from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import COUNTING, Status, events_of, percent, read_outcomes, timeline, what_changed
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import link
from solvi_workbench.showcase import demo
from solvi_workbench.ui import figures, forms

SAMPLES = {
    "other": "Neither, or I do not know",
    "complete": "Every decision of a period",
    "random": "A random sample of the decisions",
}


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Monitor", "Have the inputs changed, and how often is it really wrong?")
    name = ui.pick_system(workspace)
    if job := ui.page_job():
        del st.query_params["job"]
        if job.result:
            ui.notice(job.result, "good")
    status = workspace.status(name)
    if status.spec is None:
        ui.notice("This system answers by rules, so it has no promise to watch. Its decisions are on the Records page.")
        return
    if ui.can("admin") and demo.has_story(workspace, name):
        _story(workspace, status)
    ui.show("monitor.state", status)
    _figures(workspace, status)
    _changes(workspace, status)
    relearn, outcomes, history = st.tabs(["Relearn", "Attach outcomes", "History and versions"])
    for tab, part in ((relearn, _relearn), (outcomes, _outcomes), (history, _history)):
        with tab, ui.errors_as_notices():
            part(workspace, status)


def _story(workspace: sv.Workspace, status: Status) -> None:
    place = demo.story_place(workspace, status)
    step = demo.STORY[place]
    with st.container(border=True):
        ui.show("monitor.story", [each.title for each in demo.STORY], place, step.words)
        if st.button(step.button, type="primary"):
            ui.start_job(lambda progress: step.run(workspace, progress), "story")


def _figures(workspace: sv.Workspace, status: Status) -> None:
    assert status.spec and status.checked and status.mode
    name, checked, report = status.version.system, status.checked, status.spec.report
    steps = timeline(workspace, name)
    recent = steps[-2:]
    low, high = checked.interval
    lately = percent(sum(s.alone for s in recent) / sum(s.decided for s in recent)) if steps else "–"
    tiles = [("Answered alone lately", lately, f"expected: {percent(report.point.share)}")]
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
            figure = figures.share_alone(steps, events_of(workspace, name), report.point.share)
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
    if status.changed and ui.can("admin"):
        with st.expander("The inputs were at fault, and that has been put right"), st.form("resume", border=False):
            why = st.text_input("What was put right?", placeholder="The export gave cents instead of euros")
            if st.form_submit_button("Answer alone again"):
                workspace.built(status.version.system).resume(by=ui.named_person(), why=why)
                st.rerun()


def _relearn(workspace: sv.Workspace, status: Status) -> None:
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
                _promote(workspace, name, candidate.number, "relearned")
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


def _history(workspace: sv.Workspace, status: Status) -> None:
    name = status.version.system
    ui.show("monitor.events", events_of(workspace, name))
    others = [version for version in workspace.versions.of(name) if not version.live][::-1]
    if others and ui.can("admin"):
        with ui.row():
            version = st.selectbox(
                "Go to another version",
                others,
                format_func=lambda v: f"{v.number}, made {wording.moment(v.time)}",
                width=300,
            )
            back = version.number < status.version.number
            if st.button("Roll back" if back else "Promote"):
                _promote(workspace, name, version.number, "rolled back" if back else "promoted")


def _promote(workspace: sv.Workspace, name: str, number: int, why: str) -> None:
    workspace.promote(name, number, by=ui.person(), why=why)
    ui.done(f"Version {number} is live.")
