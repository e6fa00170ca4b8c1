"""The part of the Records page that exports the ledger and backs it up."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Progress
from solvi_workbench import ui
from solvi_workbench.ui import forms

LARGEST_DOWNLOAD = 200 * 2**20  # a download passes through memory; a larger ledger is copied by a command


def copies(workspace: sv.Workspace) -> None:
    left, right = st.columns(2)
    with left, st.container(border=True):
        lead = "Every record as JSON Lines, under a checkpoint. An auditor can verify and replay it on any machine."
        ui.section("Export the ledger", lead)
        _copy(workspace, "export", ".jsonl", lambda path, progress: workspace.export_ledger(path, progress=progress))
    with right, st.container(border=True):
        ui.section("Back up", "The whole database in one file, made while work goes on.")
        _copy(workspace, "backup", ".db", lambda path, progress: workspace.backup(path))
    ui.note(
        "Both hold people's data, and a later erasure does not reach them. Neither holds the signing key, so a "
        "restored workspace signs with a new one unless you copy the old file. It starts with its webhooks paused. "
        "To make a workspace from either: solvi-workbench restore FILE --workspace FOLDER"
    )


def _copy(workspace: sv.Workspace, noun: str, suffix: str, write: Callable[[Path, Progress], object]) -> None:
    """Offer a copy for download. It is kept in memory only, as an erasure would miss a file on the server."""

    def work(progress: Progress) -> bytes:
        with TemporaryDirectory() as folder:
            write(path := Path(folder, noun), progress)
            return path.read_bytes()

    if workspace.ledger.database.size() > LARGEST_DOWNLOAD:
        command = "export-ledger" if noun == "export" else noun
        ui.notice(f"This ledger is too large for a download. On the server, run: solvi-workbench {command} FILE")
    elif job := ui.follow_job(
        f"{noun} after {workspace.latest_erasure()}", work if st.button(f"Make the {noun}") else None
    ):
        made = datetime.fromisoformat(job.ended or "")
        ui.note(f"Made at {made:%Y-%m-%d %H:%M} UTC, {len(job.result) / 1000:,.0f} kB.")
        forms.download(f"Download the {noun}", lambda: job.result, f"ledger-{made:%Y%m%d-%H%M%S}{suffix}")
