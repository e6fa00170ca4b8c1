"""Picking a system that may be archived or renamed, and the controls that archive and rename it."""

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Status, counted
from solvi_workbench import ui


def name_and_archive(workspace: sv.Workspace, status: Status) -> None:
    name = status.version.system
    ui.section("Rename", "Its versions, decisions and queue follow. Programs that call it must use the new name.")
    with st.form(f"rename {name}", border=False), ui.row():
        new = st.text_input("New name", max_chars=100, width=320).strip()
        renaming = st.form_submit_button("Rename")
    with ui.errors_as_notices():
        if renaming and new == name:
            ui.notice("That is its name already.")
        elif renaming:
            workspace.rename(name, new, by=ui.named_person())
            st.query_params["system"] = new
            ui.done(f"“{name}” is now called “{new}”.")
    waiting = f" With it, {counted(status.waiting, 'waiting case')} will leave the queue." * bool(status.waiting)
    ui.section(
        "Archive",
        f"It takes no more cases, and leaves the lists and totals.{waiting} Nothing is deleted, and you can undo it.",
    )
    with st.form(f"archive {name}", border=False, enter_to_submit=False), ui.row():
        why = st.text_input("Why is it archived?", placeholder="Optional", max_chars=500, width=320)
        archiving = st.form_submit_button("Archive")
    with ui.errors_as_notices():
        if archiving:
            workspace.archive(name, by=ui.named_person(), why=why.strip() or None)
            st.rerun()


def unarchive(workspace: sv.Workspace, name: str) -> None:
    with ui.errors_as_notices():
        if st.button("Unarchive", type="primary"):
            workspace.unarchive(name, by=ui.named_person())
            ui.flash(f"“{name}” is back in use.", "plain")
            st.rerun()
