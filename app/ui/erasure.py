"""The parts of the Records page that erase a person or a record."""

from collections.abc import Callable

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Erasure
from solvi_workbench import ui
from solvi_workbench.presentation.summaries import summary

MOST_LISTED = 30


def erase_person(workspace: sv.Workspace) -> None:
    ui.note(
        "Finds every record and example that holds the value as a whole word, in any case. The ledger still verifies "
        "afterwards, and it records who erased and why, but not the value."
    )
    with st.form("find", border=False), ui.row():
        value = st.text_input("A name, an e-mail address or a customer number")
        asked = st.form_submit_button("Show what would go", type="primary")
    _erasure(workspace, "a person", lambda **options: workspace.erase_value(value, **options), asked)


def pending_notice(workspace: sv.Workspace) -> None:
    if workspace.pending_erasure():
        _while_pending(workspace)


@st.fragment(run_every=3)
def _while_pending(workspace: sv.Workspace) -> None:
    if pending := workspace.pending_erasure():
        lines = ["An erasure is not finished.", pending, "The server tries again every few seconds."]
        ui.show("audit.erasure", lines, "warn")
    else:
        ui.notice("The erasure is finished: its bytes are gone from the database's files.", "good")


def erase_record(workspace: sv.Workspace, record_id: str) -> None:
    asked = st.button("Erase…")
    _erasure(workspace, record_id, lambda **options: workspace.erase(record_id, **options), asked)


def _erasure(workspace: sv.Workspace, subject: str, erase: Callable[..., Erasure], asked: bool) -> None:
    """Show a preview, then ask to confirm. What was previewed is erased, even if the form has changed since."""
    state = f"erasure of {subject}"
    if asked:
        job = ui.site().jobs.start(lambda progress: erase(preview=True, progress=progress))
        st.session_state[state] = job.id, erase
    if state not in st.session_state:
        return
    job_id, previewed = st.session_state[state]
    if not (preview := ui.follow_job(job_id)):
        return
    erasure: Erasure = preview.result
    ui.show("audit.erasure", erasure.lines(), "warn" if erasure.records else "plain")
    if not erasure.records:
        return
    listed = map(workspace.records.get, list(erasure.records)[:MOST_LISTED])
    ui.show("records.table", [(record, summary(record)) for record in listed])
    with st.form("confirm", border=False), ui.row():
        why = st.text_input("Why", placeholder="Such as: erasure request 2027-014")
        confirmed = st.form_submit_button("Erase for good", type="primary")
    if confirmed:
        by = ui.named_person()
        if not why.strip():
            ui.notice("Say why: the reason is recorded with the erasure.", "bad")
            return
        del st.session_state[state]
        ui.site().jobs.forget_finished()
        ui.start_job(lambda progress: previewed(by=by, why=why, progress=progress))
