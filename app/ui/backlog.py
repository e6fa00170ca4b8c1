"""The offer to let the live version decide the cases that other versions handed over."""

import math

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Progress, Redecided, Status, untouched_hand_overs
from solvi_workbench import ui
from solvi_workbench.presentation import changes

_JOB = "backlog"  # the part of the page's address that names the job
_KEPT_SECONDS = 600  # for a count; facts and the monitor's threshold, which it also depends on, change slowly
_STEP = 1.1  # it is counted again when the backlog has changed by about a tenth, not with every review


def offer(workspace: sv.Workspace, status: Status) -> None:
    live = status.version
    if not ui.can("admin") or status.health in ("archived", "not loaded"):
        return

    def work(progress: Progress) -> str:
        try:
            return changes.decided_again(workspace.redecide(live.system, progress=progress))
        finally:
            _preview.clear()

    def start() -> None:
        st.query_params[_JOB] = live.id
        ui.site().jobs.start(work, f"{_JOB}/{live.id}").finished.wait(0.3)

    if st.query_params.get(_JOB) == live.id and (started := ui.site().jobs.get(f"{_JOB}/{live.id}")):
        finished = started.finished.is_set()
        if job := ui.follow_job(started.id):
            ui.notice(job.result)
        if not finished:
            return
    if waiting := len(workspace.ledger.query(untouched_hand_overs, live.system, live.id)):
        with ui.errors_as_notices():
            found = _preview(workspace, live.system, (live.id, status.health, round(math.log(waiting, _STEP))))
            if changes.worth_deciding_again(found, status):
                with st.container(border=True, horizontal=True, vertical_alignment="center"):
                    ui.show("monitor.backlog", changes.backlog(found, status), found.waiting != waiting)
                    st.button("Decide them again", on_click=start)


@st.cache_data(ttl=_KEPT_SECONDS, max_entries=100, show_spinner="Looking at the waiting cases")
def _preview(_workspace: sv.Workspace, name: str, basis: object) -> Redecided:
    """Counting runs the model on every waiting case, so all visitors share the result until `basis` changes."""
    return _workspace.redecide(name, preview=True)
