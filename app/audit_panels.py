"""The parts of the Records page that prove the ledger, copy it and erase from it."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.audit.erasure import Erasure
from solvi_engine.audit.receipts import Receipt
from solvi_engine.core.wording import counted
from solvi_engine.ledger.verify import Findings, Progress
from solvi_workbench import ui
from solvi_workbench.audit_receipt import receipt_page
from solvi_workbench.cards import summary
from solvi_workbench.jobs import Job

LARGEST_DOWNLOAD = 200 * 2**20  # a download passes through memory; a larger ledger is copied by a command
MOST_LISTED = 30
Work = Callable[[Progress], Any]


def check(title: str, lead: str, work: Callable[[Progress], Findings], noun: str, good: str) -> Findings | None:
    """A card with one button. Every visitor sees its last result."""
    with st.container(border=True):
        with st.container(horizontal=True, vertical_alignment="center"):
            ui.show("parts.text", lead)
            clicked = st.button(title, type="primary")
        if job := _done(title.lower(), work if clicked else None):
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


def proofs(workspace: sv.Workspace) -> None:
    left, right = st.columns(2)
    with left, st.container(border=True):
        ui.show(
            "parts.section",
            "Keep a checkpoint",
            "A short signed file that pins down every record so far. Keep it where the people who run this workspace "
            "cannot change it: in your mail, or with your auditor.",
        )
        if st.button("Sign a checkpoint now"):
            workspace.checkpoint()
        if latest := workspace.latest_checkpoint():
            ui.show("audit.checkpoint", latest, workspace.records.count())
            _download("Download the checkpoint", str(latest), f"checkpoint-{latest.size}.json")
    with right:
        with st.container(border=True):
            lead = "Shows whether records were cut off or rewritten since, even with every hash made to fit."
            ui.show("parts.section", "Verify against a kept checkpoint", lead)
            if file := st.file_uploader("A checkpoint", max_upload_size=1):
                name, kept = f"kept {file.file_id}", file.getvalue()
                is_new = ui.site().jobs.get(name) is None
                if job := _done(name, (lambda progress: workspace.verify(kept, progress=progress)) if is_new else None):
                    good = f"{counted(job.result.count, 'record')} checked: all intact."
                    ui.show("records.findings", job.result, good, job.ended)
        with st.container(border=True):
            ui.show("parts.section", "Check a receipt", "Each decision's page gives one.")
            if file := st.file_uploader("A receipt"):
                given = Receipt.read(file.getvalue())
                findings, record = given.verify(workspace.public_key()), given.record.record()
                ui.show("records.findings", findings, "It holds, and this workspace signed it.")
                if findings.ok:
                    ui.show("records.table", [(record, summary(record))])


def receipts(workspace: sv.Workspace, record_id: str) -> None:
    """Signing waits for the click, so that looking at a record writes nothing."""
    if st.button("Get a receipt"):
        text = workspace.receipt(record_id)
        with st.container(horizontal=True):
            _download("Receipt to read (HTML)", receipt_page(text), f"receipt-{record_id}.html")
            _download("Receipt as JSON", text, f"receipt-{record_id}.json")


def copies(workspace: sv.Workspace) -> None:
    left, right = st.columns(2)
    with left, st.container(border=True):
        lead = "Every record as JSON Lines, under a checkpoint. An auditor can verify and replay it on any machine."
        ui.show("parts.section", "Export the ledger", lead)
        _copy(workspace, "export", ".jsonl", lambda path, progress: workspace.export_ledger(path, progress=progress))
    with right, st.container(border=True):
        ui.show("parts.section", "Back up", "The whole database in one file, made while work goes on.")
        _copy(workspace, "backup", ".db", lambda path, progress: workspace.backup(path))
    ui.show(
        "parts.text",
        "Both hold people's data, and a later erasure does not reach them. Neither holds the signing key. "
        "To make a workspace from either: solvi-workbench restore FILE --workspace FOLDER",
    )


def _copy(workspace: sv.Workspace, noun: str, suffix: str, write: Callable[[Path, Progress], object]) -> None:
    """Nothing stays on the server's disk, where an erasure would miss it."""

    def work(progress: Progress) -> bytes:
        with TemporaryDirectory() as folder:
            write(path := Path(folder, noun), progress)
            return path.read_bytes()

    if workspace.ledger.database.size() > LARGEST_DOWNLOAD:
        command = "export-ledger" if noun == "export" else noun
        ui.notice(f"This ledger is too large for a download. On the server, run: solvi-workbench {command} FILE")
    elif job := _done(f"{noun} after {workspace.latest_erasure()}", work if st.button(f"Make the {noun}") else None):
        made = datetime.fromisoformat(job.ended or "")
        ui.show("parts.text", f"Made at {made:%Y-%m-%d %H:%M} UTC, {len(job.result) / 1000:,.0f} kB.")
        _download(f"Download the {noun}", lambda: job.result, f"ledger-{made:%Y%m%d-%H%M%S}{suffix}")


def erase_person(workspace: sv.Workspace) -> None:
    ui.show(
        "parts.text",
        "Finds every record and example that holds the value as a whole word, in any case. The ledger still verifies "
        "afterwards, and it records who erased and why, but not the value.",
    )
    with st.form("find", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        value = st.text_input("A name, an e-mail address or a customer number")
        asked = st.form_submit_button("Show what would go", type="primary")
    _erasure(workspace, "a person", lambda **options: workspace.erase_value(value, **options), asked)


def erase_record(workspace: sv.Workspace, record_id: str) -> None:
    asked = st.button("Erase…")
    _erasure(workspace, record_id, lambda **options: workspace.erase(record_id, **options), asked)


def _erasure(workspace: sv.Workspace, subject: str, erase: Callable[..., Erasure], asked: bool) -> None:
    """A preview first. The button confirms what was previewed, whatever has been typed since."""
    state = f"erasure of {subject}"
    if asked:
        job = ui.site().jobs.start(lambda progress: erase(preview=True, progress=progress))
        st.session_state[state] = job.id, erase
    if state not in st.session_state:
        return
    job_id, previewed = st.session_state[state]
    if not (preview := _done(job_id, None)):
        return
    erasure: Erasure = preview.result
    ui.show("audit.erasure", erasure.lines(), "warn" if erasure.records else "plain")
    if not erasure.records:
        return
    listed = map(workspace.records.get, list(erasure.records)[:MOST_LISTED])
    ui.show("records.table", [(record, summary(record)) for record in listed])
    with st.form("confirm", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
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


def _done(job_id: str, work: Work | None) -> Job | None:
    """Start the work, if any. Shows the job's progress or its error, and returns it once it has succeeded."""
    jobs = ui.site().jobs
    job = jobs.start(work, job_id) if work else jobs.get(job_id)
    if job and not job.finished.wait(0.2 if work else 0):
        ui.follow(job)
    elif job and job.error:
        ui.notice(job.error, "bad")
    else:
        return job
    return None


def _download(label: str, content: str | Callable[[], bytes], name: str) -> None:
    st.download_button(label, content, name, icon=":material/download:", on_click="ignore")
