"""Building from past decisions: a model of our own is learned from them."""

from collections.abc import Sequence

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Spec, listed
from solvi_workbench import ui
from solvi_workbench.ui import samples, uploads
from solvi_workbench.ui.build_form import draw_form
from solvi_workbench.ui.column_editor import LabelChoice, choose_columns
from solvi_workbench.ui.document_uploads import upload_cases
from solvi_workbench.ui.other_ways import button_to, found_in, unless_unlabelled


def draw(workspace: sv.Workspace) -> None:
    draw_form(workspace, _file, _choose)


def _choose(upload: uploads.Upload, old: Spec | None, asked: Sequence[str]) -> LabelChoice:
    """Beside a model's predictions, it is the right answer that is learned."""
    found = found_in(upload)
    return choose_columns(upload, old, asked or ([found.truth] if found else []))


def _file() -> uploads.Upload | None:
    """A file that holds a model's predictions goes on only once the user has said what is to become of them."""
    upload = upload_cases(
        "A table with one past case a row, and the decision in one column", "build", labelled=True, kinds=False
    )
    if not upload:
        return samples.to_build_from("past")
    if st.session_state.get("learn anew") == upload.id:
        return upload
    if not (found := found_in(upload)):
        return unless_unlabelled(upload)
    ui.notice(
        f"This file seems to hold a model's predictions ({listed(found.scores.columns, 3)}) beside the right answer "
        f"(“{found.truth}”). Do you want to keep that model's answers, and find out when to trust them?",
        "warn",
    )
    with ui.row():
        button_to("model", "Keep my model's answers")
        st.button("Learn a new model instead", on_click=st.session_state.update, args=[{"learn anew": upload.id}])
    return None
