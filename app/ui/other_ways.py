"""Points from one way of building to another, where the file looks made for that one."""

import streamlit as st

from solvi_engine.public import FoundScores, find_scores
from solvi_workbench import ui
from solvi_workbench.ui import uploads
from solvi_workbench.ui.column_editor import seems_unlabelled


def found_in(upload: uploads.Upload, truth: str | None = None) -> FoundScores | None:
    return upload.once(f"scores {truth is None}", truth, lambda: find_scores(upload.first_reading(), truth))


def button_to(way: str, words: str) -> None:
    """The file stays loaded."""
    st.button(words, type="primary", on_click=st.query_params.from_dict, args=[{"way": way}])


def unless_unlabelled(upload: uploads.Upload) -> uploads.Upload | None:
    """Raw cases go on only once the user has said that they have a decision."""
    if st.session_state.get("has decision") == upload.id:
        return upload
    if not upload.once("unlabelled?", None, lambda: seems_unlabelled(upload.first_reading())):
        return upload
    ui.notice("No column of this file looks like a decision. Do its cases have no labels yet?", "warn")
    with ui.row():
        button_to("unlabelled", "Label them first")
        st.button("It has a decision column", on_click=st.session_state.update, args=[{"has decision": upload.id}])
    return None


def point_out_truth(upload: uploads.Upload) -> None:
    if (found := found_in(upload)) and found.is_called_truth:
        ui.notice(
            f"This file seems to have the right answers already (“{found.truth}”), beside a model's predictions. "
            "Then nobody needs to label it.",
            "warn",
        )
        button_to("model", "Build on these predictions")
