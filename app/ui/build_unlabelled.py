"""Building from cases that have no labels yet: it starts a labelling job."""

from pathlib import PurePath
from secrets import token_hex
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import MAX_GUIDELINES, Progress, find_scores_alone
from solvi_workbench import ui
from solvi_workbench.presentation.markup import link
from solvi_workbench.ui import samples, uploads
from solvi_workbench.ui.build_model import choose_scores
from solvi_workbench.ui.column_editor import correct_kinds
from solvi_workbench.ui.document_uploads import upload_cases
from solvi_workbench.ui.encoder_choice import choose_encoder
from solvi_workbench.ui.other_ways import point_out_truth
from solvi_workbench.ui.promise_form import overall_fields

_PROMISES = {"max_error": "of the machine's labels are wrong", "max_risk": "of all rows get a wrong label from it"}


def draw(workspace: sv.Workspace) -> None:
    if (work := ui.addressed_job()) and work.finished.is_set() and not work.error:
        ui.follow_job(work.id)
        ui.go("labelling", name=work.result)
    if upload := upload_cases("A table with one case a row", "build", kinds=False) or samples.to_build_from(
        "unlabelled"
    ):
        _form(workspace, upload)
    elif ui.page_job():
        st.rerun()
    elif workspace.labellings():
        ui.pointer("A file is being labelled already.", link("labelling"), "Go to Labelling")


def _form(workspace: sv.Workspace, upload: uploads.Upload) -> None:
    with st.container():
        point_out_truth(upload)
    name = st.text_input("Name", PurePath(upload.name).stem[:100], max_chars=100, width=360, live=True).strip()
    ui.section("1. What is to be labelled?", "Reviewers see every column. The model reads those that are not left out.")
    first = upload.first_reading()
    kinds, exclude = correct_kinds(first, list(first.columns), upload.id, None)
    table = upload.read("unlabelled", kinds=kinds)
    upload.show(table)
    encoder = choose_encoder(table)

    ui.section(
        "2. What are the answers?",
        "Name those that you know, or none. Groups of similar cases help you next, and reviewers can add more.",
    )
    with st.container(horizontal=True):
        answers = [line.strip() for line in st.text_area("Answers, one on each line").splitlines() if line.strip()]
        instructions = st.text_area("Instructions, for reviewers and for an LLM", max_chars=MAX_GUIDELINES).strip()
    question = st.text_input("What reviewers are asked", max_chars=200, placeholder="What is the right label?").strip()
    terms: dict[str, Any] = {"answers": answers, "instructions": instructions, "question": question}
    obstacle = None if name else "Give it a name first."
    with st.container():
        found = upload.once("scores alone", None, lambda: find_scores_alone(first))
        if st.toggle("The file has another model's labels: certify those", bool(found), key=f"theirs {upload.id}"):
            try:
                terms["scores"] = choose_scores(upload, [column.name for column in first.columns], answers, found)
            except sv.SolviError as error:
                obstacle = str(error)

    ui.section(
        "3. What must the labelled file promise?",
        "A blind random sample certifies it. If the machine cannot keep this promise, people label every row.",
    )
    terms |= overall_fields("unlabelled", _PROMISES, "max_error", 0.05) | {
        "exclude": exclude,
        "encoder": encoder,
        "source": upload.name,
        "by": ui.person(),
    }

    def start(progress: Progress) -> str:
        return workspace.label(table, name=name, progress=progress, **terms).name

    work = ui.addressed_job()
    running = bool(work and not work.finished.is_set())
    if not running and name in workspace.labellings() + workspace.labellings(archived=True):
        obstacle = f"There is a labelling job “{name}” already. Choose another name."
    with st.container(horizontal=True, wrap=False):
        pressed = st.button("Start labelling", type="primary", disabled=running or bool(obstacle))
        with st.container():
            if work and ui.follow_job(work.id):
                st.rerun()
            if obstacle:
                ui.notice(obstacle, "warn")
    if pressed and not running and not obstacle:
        ui.start_job(start, token_hex(6), f"Reading the rows of “{name}”")
