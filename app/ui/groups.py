"""The Report page's tab with a version's weak spots and its results by group."""

from contextlib import suppress

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

import solvi_engine as sv
from solvi_engine.public import Version, can_search, group_sentences, sensitive_among
from solvi_workbench import ui
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.presentation.groups import group_cards, measurable, weak_spots_card
from solvi_workbench.presentation.markup import link

TAB = "Groups"
MOST_COLUMNS = 12


def chosen(workspace: sv.Workspace, version: Version) -> list[str]:
    """The columns that the tab shows, and so the stakeholders' file too. At first, those with protected traits."""
    spec = spec_at(workspace, version.id)
    if not (spec and spec.settings.head) or version.retired:
        return []
    names = [column.name for column in spec.columns]
    picked = st.session_state.get(_key(version), sensitive_among(names)[:MOST_COLUMNS])
    return [name for name in picked if name in names]


def tab(workspace: sv.Workspace, version: Version, notices: DeltaGenerator) -> None:
    """A weak spot is also pointed out in `notices`."""
    spec = spec_at(workspace, version.id)
    assert spec
    if card := weak_spots_card(workspace, version):
        st.html(card)
    with suppress(sv.SolviError), notices:  # The card says what went wrong.
        if can_search(spec) and (found := measurable(workspace, version).weak_spots().found):
            ui.notice(f"A weak spot: {group_sentences.weak_spot(found[0])} The {TAB} tab has more.", "warn")
    by = st.multiselect(
        "Results by",
        [column.name for column in spec.columns],
        chosen(workspace, version) if _key(version) not in st.session_state else None,
        key=_key(version),
        max_selections=MOST_COLUMNS,
        placeholder="Any column, read by the model or not",
    )
    with ui.errors_as_notices():
        if cards := group_cards(workspace, version, by):
            st.html(cards)
    words = "This tab is about the examples. A period report has the same for the cases that the system has decided."
    ui.pointer(words, link("period", system=version.system), "Go to the period report")


def _key(version: Version) -> str:
    return f"groups {version.id}"
