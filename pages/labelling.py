"""The Labelling page: how far a file is, what its lead can do meanwhile, and what comes of it."""

import io
import zipfile
from functools import partial
from secrets import token_hex

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import JobStatus, counted, table_bytes
from solvi_workbench import ui
from solvi_workbench.presentation.labelling import legend_of
from solvi_workbench.presentation.markup import link
from solvi_workbench.ui import forms, labelling_panels as panels


def draw(workspace: sv.Workspace) -> None:
    ui.heading(
        "Labelling", "People label a part of a file, and a blind sample certifies the machine's labels for the rest."
    )
    if not (job := _pick(workspace)):
        words = "Load raw cases, and have them labelled under a promise."
        ui.show("parts.empty", "No file is being labelled", words, link("build", way="unlabelled"), "Start labelling")
        return
    if work := ui.page_job():
        del st.query_params["job"]
        if isinstance(work.result, sv.System):
            ui.go("report", system=work.result.name)
        ui.flash(work.result, "plain")
        st.rerun()
    status = job.status()
    st.fragment(_progress, run_every=None if status.stage == "archived" else 3)(job, status)
    if status.done:
        with ui.errors_as_notices():
            _finished(job, status)
    names = ["Answers", *["Similar cases"] * (not job.has_scores), "Instructions", "More"]
    start = "Similar cases" if len(status.answers) < 2 and not job.has_scores else "Answers"
    start = st.session_state.setdefault(f"first tab {job.name}", start)
    for name, tab in zip(names, st.tabs(names, default=start, key=f"tabs {job.name}", on_change="rerun"), strict=True):
        if tab.open:
            with tab, ui.errors_as_notices():
                _panel(name, workspace, job, status)


def _pick(workspace: sv.Workspace) -> sv.LabellingJob | None:
    if not (names := workspace.labellings() + workspace.labellings(archived=True)):
        return None
    last = st.session_state.get("labelling")
    job = workspace.labelling(st.query_params.get("name") or (last if last in names else names[0]))
    key = f"labelling {job.name}"
    st.session_state[key] = st.session_state["labelling"] = job.name
    st.selectbox(
        "File", names, key=key, on_change=lambda: st.query_params.from_dict({"name": st.session_state[key]}), width=260
    )
    if st.query_params.get("name") != job.name:
        st.query_params["name"] = job.name
    return job


def _progress(job: sv.LabellingJob, drawn: JobStatus) -> None:
    """It follows the team. The whole page is drawn again when the job is done, or is so no longer."""
    with ui.errors_as_notices():
        status = job.status()
        if status.done != drawn.done or (status.done and status != drawn):
            st.rerun()
        ui.show("labelling.progress", status)
        more = "–" if status.to_come is None else f"{'about ' * bool(status.to_come)}{status.to_come:,}"
        llm = f"; an LLM suggested {status.first_pass:,}" * bool(status.first_pass)
        tiles = [
            ("Labelled by people", f"{status.by_people:,}", f"of {counted(status.rows, 'row')}"),
            ("Labels to come", more, f"{status.waiting:,} in the queue now"),
            (
                "Labelled by the machine",
                f"{status.by_machine:,}",
                f"once certified{llm}" if not status.by_machine else f"certified{llm}",
            ),
        ]
        ui.show("parts.tiles", tiles)


def _finished(job: sv.LabellingJob, status: JobStatus) -> None:
    ui.show("labelling.certificate", job.certificate())
    with ui.row():
        for title, suffix in (("CSV", "csv"), ("Excel", "xlsx")):
            name = f"{forms.file_name(job.name)}-labelled.zip"
            forms.download(f"Download {title} with certificate", partial(_with_certificate, job, suffix), name)
    ui.note("In the file, answered_by is “human” for a person's label, “s1” for the model's, and “s2” for an LLM's.")
    if status.system:
        ui.pointer(
            f"New cases go to the system “{status.system}”.", link("report", system=status.system), "See its report"
        )
    elif ui.can("admin"):
        with st.form(f"live {job.name}"):
            ui.section(
                "Go on with new cases", "A system learns from people's labels, and answers under the same promise."
            )
            learns = forms.keep_learning(f"labelling learning {job.name}", False)
            with ui.row():
                name, by = st.text_input("The system's name", job.name, max_chars=100, width=360), ui.person()
                if st.form_submit_button("Go live", type="primary"):
                    ui.start_job(
                        lambda progress: job.go_live(name, keep_learning=learns, by=by, progress=progress),
                        token_hex(6),
                        f"Building “{name}”",
                    )


def _with_certificate(job: sv.LabellingJob, suffix: str) -> bytes:
    (rows, certificate), stream = job.certified_result(), io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name := f"{forms.file_name(job.name)}.{suffix}", table_bytes(rows, suffix))
        archive.writestr(f"{name}.certificate.json", job.signed(certificate))
        check = f'To check the certificate, run: solvi-workbench verify-receipt "{name}.certificate.json"'
        archive.writestr("README.txt", "\n\n".join([certificate.words, *legend_of(rows), check]) + "\n")
    return stream.getvalue()


def _panel(name: str, workspace: sv.Workspace, job: sv.LabellingJob, status: JobStatus) -> None:
    if name == "Answers":
        panels.answers(workspace, job, status)
    elif name == "Similar cases":
        panels.groups(job, status)
    elif name == "Instructions":
        panels.instructions(workspace, job)
        if ui.can("admin") and not job.has_scores and status.stage not in ("done", "archived"):
            panels.first_pass(workspace, job, status)
    else:
        _more(job, status)


def _more(job: sv.LabellingJob, status: JobStatus) -> None:
    if not status.done:
        ui.section("The labels so far", "Rows without a certified label are left blank.")
        forms.downloads(lambda: job.result(typed=True), f"{job.name} so far")
    if not ui.can("admin"):
        return
    with st.form(f"reopen {job.name}", clear_on_submit=True):
        ui.section("Have a row labelled again", "A person labels it, whoever did before. The certificate follows.")
        with ui.row():
            row = st.number_input("Row, counted from 1", 1, None, None, width=180)
            why = st.text_input("Why", max_chars=4_000, width=420)
            if st.form_submit_button("Send it to the queue"):
                job.reopen(row or 0, by=ui.named_person(), why=why)
                ui.done(f"Row {row:,} waits in the queue.")
    if st.button("Bring this job back" if status.archived else "Archive this job"):
        job.archive(by=ui.named_person(), archived=not status.archived)
        ui.done("It is back." if status.archived else "It is archived. Its cases no longer wait, and its labels stay.")
