"""The Monitor page: the mistakes so far, what changed, what the system did about it, outcomes and versions."""

from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import (
    COUNTING,
    Event,
    Status,
    account_over_time,
    counted,
    events_of,
    read_outcomes,
    standings_of,
    timeline,
    what_changed,
)
from solvi_workbench import ui
from solvi_workbench.presentation import limits, watching, wording
from solvi_workbench.presentation.wording import answers_alone
from solvi_workbench.showcase import story
from solvi_workbench.ui import backlog, changing, figures, own_model, uploads, versions

SAMPLES = {
    "other": "Neither, or I do not know",
    "complete": "Every decision of a period",
    "random": "A random sample of the decisions",
}


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Monitor", "Is it keeping its promise, what has changed, and what has that cost?")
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
        if can_change and status.spec and not status.not_loaded and story.is_about(workspace, name):
            _story(workspace, status)
        ui.show("monitor.state", status)
        own_model.compare_versions(workspace, status)
        versions.candidate(workspace, status)
        backlog.offer(workspace, status)
        if status.spec:
            _figures(workspace, status, events)
            with ui.errors_as_notices():
                _changes(workspace, status, events)
        else:
            ui.note("There is no promise to watch. Its decisions are on the Records page.")
    above = st.container()
    cost = changing.cost(workspace, live) if can_change else ""
    learns = bool(status.spec) and not live.archived
    *learning, history = st.tabs([*["Learning", "Attach outcomes"] * learns, "History and versions"])
    if learning:
        with learning[0], ui.errors_as_notices():
            versions.relearn(workspace, status)
        with learning[1], ui.errors_as_notices():
            _outcomes(workspace, status)
    with history:
        ui.show("monitor.events", watching.history(events))
        if can_change:
            versions.others(workspace, status, seen)
    if cost:
        ui.note(f"A version that must take over other terms has its promise set again. {cost}")
    with above:
        if not can_change:
            changing.abandon(live)
        elif changing.panel(workspace, live):
            st.rerun()


def _story(workspace: sv.Workspace, status: Status) -> None:
    place, words = ui.cached("story", workspace.records.count(), lambda: story.told(workspace, status))
    scene = story.SCENES[place]
    with st.container(border=True):
        ui.show("monitor.story", [each.title for each in story.SCENES], place, words)
        if st.button(scene.button, type="primary"):
            ui.start_job(lambda progress: scene.run(workspace, progress), "story")


def _figures(workspace: sv.Workspace, status: Status, events: list[Event]) -> None:
    assert status.spec and status.account
    name, account, report = status.version.system, status.account, status.spec.report
    steps = timeline(workspace, name)
    estimate = "–" if account.estimate is None else f"{account.estimate:,.0f}"
    limited = watching.has_allowance(status)
    allowed = f"from {counted(account.checked, 'check')}" + f"; the promise allows {account.allowed:,.0f}" * limited
    tiles = [
        ("Answered alone lately", *watching.alone_lately(steps))
        if answers_alone(status)
        else ("Answered alone now", "None", "every case goes to a person"),
        ("Mistakes so far, estimated", estimate, allowed if account.checked else "nothing checked yet"),
        ("Reviews so far", f"{sum(status.cost or ()):,}", f"{counted(account.unanswered, 'spot check')} unanswered"),
        ("Waiting", f"{status.waiting:,}", wording.longest_wait(status.oldest)),
    ]
    ui.show("parts.tiles", tiles)
    left, right = st.columns(2, border=True)
    with left:
        ui.section(
            "Mistakes" + " against the allowance" * limited,
            "Among all answers that it gave alone, under every version.",
        )
        if account.checked and (history := account_over_time(workspace, name)):
            _chart(figures.mistakes(history, steps[0].is_day, limited), "The estimated mistakes, over time")
        elif not account.answers:
            ui.note("It has answered nothing alone so far.")
        else:
            ui.note("Spot checks come first in the review queue. Answer them, and the mistakes show here.")
    with right:
        lead = "The rest went to a person." if steps else "The line starts with the first decisions."
        ui.section("Answered alone", lead)
        if steps:  # A learned version's own share is measured on too few cases to be a yardstick.
            figure = figures.share_alone(steps, events, None if report.fit.held_reviews else report.point.share)
            _chart(figure, "The share answered alone, over time")
    if standings := standings_of(workspace, status):
        ui.show("monitor.limits", limits.rows(status, standings))
    ui.show("monitor.account", watching.certainties(status), watching.measures(status, events), watching.cost(status))


def _chart(figure: Any, shows: str) -> None:
    st.plotly_chart(figure, config={"displayModeBar": False}, alt=shows)


def _changes(workspace: sv.Workspace, status: Status, events: list[Event]) -> None:
    columns, groups = ui.cached(
        "changes", (status.version.id, status.decided, status.since), lambda: what_changed(workspace, status)
    )
    causes = watching.causes(status, events)
    if columns or groups or causes:
        ui.section("What changed")
    if causes:
        ui.show("parts.lines", causes)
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


def _outcomes(workspace: sv.Workspace, status: Status) -> None:
    if not ui.can("review"):
        ui.note("A reviewer or an admin attaches outcomes.")
        return
    ui.note(f"Add what turned out to be right to a downloaded file of decisions, and load it here. {COUNTING}")
    upload = uploads.upload("A table with decision_id and the true answer", "outcomes", kinds=False)
    if upload is None:
        return
    names = [column.name for column in upload.first_reading().columns]
    with ui.row():
        column = st.selectbox("The true answer is in", names, len(names) - 1, width=240)
        sample = ui.choice("These outcomes cover", SAMPLES, "other", width=300)
        new = st.checkbox("Accept new labels")
        pressed = st.button("Attach", type="primary")
    if pressed:
        pairs, _ = read_outcomes(upload.data, column, name=upload.name, **upload.reading)
        attached = workspace.outcomes.attach_many(pairs, by=ui.named_person(), sample=sample, new_labels=new)
        ui.done(wording.attached(len(attached), sample))
