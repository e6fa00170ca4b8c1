"""The parts of the Records page that check the ledger: Verify, Replay, checkpoints and receipts."""

from collections.abc import Callable

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Findings, Progress, counted
from solvi_workbench import ui
from solvi_workbench.presentation.summaries import summary
from solvi_workbench.ui import forms


def check(title: str, lead: str, work: Callable[[Progress], Findings], noun: str, good: str) -> Findings | None:
    """A card with one button. Every visitor sees its last result."""
    with st.container(border=True):
        with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
            ui.note(lead)
            clicked = st.button(title, type="primary")
        if job := ui.follow_job(title.lower(), work if clicked else None):
            findings: Findings = job.result
            ui.show("records.findings", findings, f"{counted(findings.count, noun)} checked: {good}.", job.ended)
            return findings
    return None


def mend_views(workspace: sv.Workspace) -> None:
    def work(progress: Progress) -> Findings:
        workspace.rebuild_views(progress=progress)
        return workspace.verify(progress=progress)

    if st.button("Rebuild the views, and verify again"):
        ui.site().jobs.start(work, "verify")
        st.rerun()


def checkpoints(workspace: sv.Workspace) -> None:
    left, right = st.columns(2)
    with left, st.container(border=True):
        ui.section(
            "Keep a checkpoint",
            "A short signed file that pins down every record so far. Keep it where the people who run this workspace "
            "cannot change it: in your mail, or with your auditor.",
        )
        if st.button("Sign a checkpoint now"):
            workspace.checkpoint()
        if latest := workspace.latest_checkpoint():
            ui.show("audit.checkpoint", latest, workspace.records.count())
            forms.download("Download the checkpoint", str(latest), f"checkpoint-{latest.size}.json")
    with right:
        with st.container(border=True):
            lead = "Shows whether records were cut off or rewritten since, even with every hash made to fit."
            ui.section("Verify against a kept checkpoint", lead)
            if file := st.file_uploader("A checkpoint", max_upload_size=1):
                name, kept = f"kept {file.file_id}", file.getvalue()
                is_new = ui.site().jobs.get(name) is None
                if job := ui.follow_job(
                    name, (lambda progress: workspace.verify(kept, progress=progress)) if is_new else None
                ):
                    good = f"{counted(job.result.count, 'record')} checked: all intact."
                    ui.show("records.findings", job.result, good, job.ended)
        with st.container(border=True):
            ui.section("Check a receipt", "Each record's page gives one.")
            if file := st.file_uploader("A receipt", max_upload_size=50):
                record, findings = workspace.check_receipt(file.getvalue())
                ui.show("records.findings", findings, "It holds, and this ledger has its record.")
                if findings.ok:
                    ui.show("records.table", [(record, summary(record))])


def receipts(workspace: sv.Workspace, record_id: str) -> None:
    """Offer a receipt. It is signed only on a click, so that viewing a record writes nothing."""
    if st.button("Get a receipt"):
        page, text = workspace.receipt(record_id, html=True), workspace.receipt(record_id)
        with st.container(horizontal=True):
            forms.download("Receipt to read (HTML)", page, f"receipt-{record_id}.html")
            forms.download("Receipt as JSON", text, f"receipt-{record_id}.json")
