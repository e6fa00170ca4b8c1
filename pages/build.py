"""The Build page: three ways to a system, by what the team has at hand."""

import streamlit as st

import solvi_engine as sv
from solvi_workbench import ui
from solvi_workbench.ui import build_model, build_past, build_unlabelled
from solvi_workbench.ui.new_version import offer_version

# By the `way` in the page's address: its name, what it is for, and its part of the page.
WAYS = {
    "past": ("Past decisions", "A model is learned from them.", build_past.draw),
    "model": ("A model's predictions", "Find out when to trust your own.", build_model.draw),
    "unlabelled": ("No labels yet", "Label a part, and certify the rest.", build_unlabelled.draw),
}


def draw(workspace: sv.Workspace) -> None:
    if "version" in st.query_params and "system" in st.query_params:
        offer_version(workspace, st.query_params["system"], st.query_params["version"])
        return
    ui.heading("Build", "Start from what you have, and see how much of the work can be automated.")
    addressed = st.query_params.get("way", "")
    st.session_state["way"] = way = addressed if addressed in WAYS else "past"
    st.radio(
        "What do you have?",
        list(WAYS),
        format_func=lambda each: WAYS[each][0],
        captions=[caption for _, caption, _ in WAYS.values()],
        key="way",
        on_change=lambda: st.query_params.from_dict({"way": st.session_state["way"]}),
        horizontal=True,
    )
    WAYS[way][2](workspace)
