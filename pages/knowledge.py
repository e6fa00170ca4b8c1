"""The Knowledge page: facts with their sources, imports, disputes and retractions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import DISPUTES, Fact, Totals
from solvi_workbench import ui
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.summaries import summary
from solvi_workbench.showcase import demo
from solvi_workbench.ui.importing import draw_fact_form, draw_import, draw_imported
from solvi_workbench.ui.retraction import RETRACTION_PARAMETERS, draw_retraction

TREE_DEPTH, TREE_WIDTH, PAGE = 3, 6, 50


def draw(workspace: sv.Workspace) -> None:
    knowledge, asked = workspace.knowledge, st.query_params
    if RETRACTION_PARAMETERS & set(asked):
        draw_retraction(workspace)
    elif "imported" in asked:
        draw_imported(knowledge, asked["imported"])
    elif "item" in asked:
        _item(knowledge, knowledge.item(asked["item"]))
    else:
        _all(knowledge)


def _all(knowledge: sv.Knowledge) -> None:
    ui.heading("Knowledge", "Who said this, and what changes if it is taken back?")
    ui.show("team.proposals", knowledge.storage.proposals.open(), ui.can("admin"))
    if demo.has_wrong_import(knowledge):
        ui.notice("Demo: good customers complain of refused refunds. One import is wrong. Find it under “Take back”.")
    totals = knowledge.totals()
    names = [
        "Facts",
        "Import",
        "Add one",
        f"Disputes ({totals.disputes:,})" if totals.disputes else "Disputes",
        "Take back",
    ]
    facts, importing, adding, disputed, taking = st.tabs(
        names, default=None if totals.items and "job" not in st.query_params else "Import"
    )
    with facts:
        text = st.text_input("Search", placeholder="A subject, a value or a name", width=420)
        if_empty = "No fact matches." if text else "Nothing is known yet. Import a table of facts."
        _paged("facts", partial(knowledge.search, text), None if text.strip() else totals.items, if_empty, basis=text)
    with disputed:
        _paged("disputes", knowledge.disputes, totals.disputes)
        if totals.disputes:
            ui.link_button("Settle them in Review", link("review", system=DISPUTES), width="stretch")
    with taking:
        _choose_what(knowledge, totals)
    for tab, draw_form in ((adding, draw_fact_form), (importing, draw_import)):
        with tab, ui.errors_as_notices():
            if ui.can("knowledge"):
                draw_form(knowledge)
            else:
                ui.note("An admin imports facts." if tab is importing else "An admin adds facts.")


def _paged(macro: str, first: Callable[[int], list[Any]], total: int | None, *more: Any, basis: str = "") -> None:
    """A list that says where it stops, and goes on when asked. `first` gives up to so many rows."""
    key = f"rows of {macro} {basis}"
    limit = st.session_state.get(key, PAGE)
    rows = first(limit + 1)
    ui.show(f"knowledge.{macro}", rows[:limit], *more)
    if len(rows) > limit:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.button("Show more", f"more {macro}", on_click=st.session_state.update, args=({key: limit * 4},))
            ui.note(f"Showing {limit:,} of {total:,}." if total else f"Showing {limit:,}; there are more.")


def _choose_what(knowledge: sv.Knowledge, totals: Totals) -> None:
    ui.section("A whole import", "To take back or correct one fact, open it under Facts.")
    _paged("imports", knowledge.imports, totals.imports)
    ui.section("Everything that one source said", "Its facts, its review answers and its outcomes.")
    with ui.row():
        teller = st.selectbox("Who", knowledge.tellers(), None)
        days = st.date_input("In the period (UTC)", [], format="YYYY-MM-DD", width=250)
        if st.button("Preview", disabled=teller is None):
            ui.go("knowledge", teller=str(teller), **dict(zip(("since", "until"), map(str, days), strict=False)))
    ui.section("Earlier retractions")
    _paged("retractions", knowledge.retractions, totals.retractions)


def _item(knowledge: sv.Knowledge, fact: Fact) -> None:
    def node(fact: Fact, depth: int) -> Any:
        derived, readers = knowledge.derived(fact.id, TREE_WIDTH + 1), knowledge.readers(fact.id, TREE_WIDTH + 1)
        shown = derived[: TREE_WIDTH if depth else 0]
        decisions = [(record, summary(record)) for record in readers[:TREE_WIDTH]]
        is_cut = len(shown) < len(derived) or len(readers) > TREE_WIDTH
        return fact, [node(child, depth - 1) for child in shown], decisions, is_cut

    ui.show("knowledge.title", fact)
    with ui.row():
        if fact.state != "retracted":
            ui.link_button("Preview retracting it", link("knowledge", retract=fact.id))
        if fact.import_id:
            ui.link_button("… or its whole import", link("knowledge", retract=fact.import_id), primary=False)
        if fact.state in ("stands", "disputed"):
            value = st.text_input("The right value", width=220)
            if st.button("Preview correcting it", disabled=not value.strip()):
                ui.go("knowledge", correct=fact.id, value=value)
    ui.show("knowledge.picture", knowledge.premises(fact), node(fact, TREE_DEPTH))
    ui.section("History of this fact")
    history = knowledge.history(fact.subject, fact.relation)[::-1]
    _paged("facts", lambda most: history[:most], len(history), basis=fact.id)
