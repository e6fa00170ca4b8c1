"""A place to tamper with a copy of a few records and watch verification find it. Any page can draw it."""

from functools import partial

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Sandbox
from solvi_workbench import ui
from solvi_workbench.presentation.summaries import summary

_STATE = "sandbox"


def draw_sandbox(workspace: sv.Workspace) -> None:
    # A new copy after an erasure, so that an open tab does not go on showing what was erased.
    basis = (workspace.folder, st.session_state.get("sandbox round"))
    withheld = partial(workspace.reviews.is_withheld, reviewer=ui.person())
    sandbox = ui.cached(_STATE, basis, lambda: Sandbox(workspace.ledger, withheld))
    ui.note(
        "This is a copy of the latest records, with a checkpoint of its own. Change, delete or move one. Then cover "
        "your tracks, as someone with the database could. The real ledger is never touched."
    )
    if sandbox.records:
        _tools(sandbox)
    alone, anchored = (sandbox.verify(with_checkpoint=kept) for kept in (False, True))
    ui.show("audit.verdicts", alone, anchored, sandbox.records != sandbox.original)
    blamed = {problem.record for problem in anchored.problems}
    ui.show("audit.chain", [(record, summary(record), record.id in blamed) for record in sandbox.records])
    st.button("Start again", on_click=lambda: st.session_state.update({"sandbox round": object()}))


def _tools(sandbox: Sandbox) -> None:
    records = {record.seq: record for record in sandbox.records}
    with ui.row():
        seq = st.selectbox("Record", list(records), len(records) // 2, width=110)
        st.button("Delete it", on_click=sandbox.delete, args=[seq])
        st.button("Move it up", on_click=sandbox.move_up, args=[seq], disabled=seq == min(records))
        st.button("Cover my tracks", on_click=sandbox.cover_up, help="Number and hash every record afresh")
    content = (records[seq].body or b"").decode(errors="replace")
    key = f"sandbox content {id(sandbox)} {seq} {hash(content)}"
    with st.form(f"{key} form", border=False):
        st.text_area("Its content", content, key=key, height=90)
        st.form_submit_button(
            "Save the change", type="primary", on_click=lambda: sandbox.edit(seq, st.session_state[key])
        )
