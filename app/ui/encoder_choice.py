"""The choice of the sentence encoder, on the forms that build from texts."""

import streamlit as st

from solvi_engine.public import Table
from solvi_workbench import ui

_OTHER = "other"
_NAMES = {
    "auto": "As the examples show",
    "english": "English only",
    "multilingual": "Many languages",
    _OTHER: "Another encoder",
}
_HELP = (
    "Choose many languages if the examples are English and later cases may not be: reviewers then get good "
    "suggestions for those. That encoder is a download of 540 MB, and takes about ten times as long."
)


def choose_encoder(table: Table, before: str = "auto") -> str:
    """The `encoder` of a build or a labelling job. Nothing is asked about a table without text."""
    if not any(column.kind == "text" for column in table.columns):
        return before
    with st.container(horizontal=True):
        chosen = str(ui.choice("Languages of the texts", _NAMES, before if before in _NAMES else _OTHER, help=_HELP))
        if chosen != _OTHER:
            return chosen
        label = "A model of the Hugging Face hub, or a folder on the server"
        return st.text_input(label, "" if before in _NAMES else before, placeholder="owner/name").strip() or "auto"
