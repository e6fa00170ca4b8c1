"""The Knowledge page: facts with their sources, imports, disputes and retractions."""

from functools import partial
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import DISPUTES, Fact
from solvi_workbench import ui
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.summaries import summary
from solvi_workbench.presentation.wording import SOURCES
from solvi_workbench.showcase import demo
from solvi_workbench.ui import forms
from solvi_workbench.ui.retraction import RETRACTION_PARAMETERS, draw_retraction

TREE_DEPTH, TREE_WIDTH = 3, 6


def draw(workspace: sv.Workspace) -> None:
    knowledge, asked = workspace.knowledge, st.query_params
    if RETRACTION_PARAMETERS & set(asked):
        draw_retraction(workspace)
    elif "item" in asked:
        _item(knowledge, knowledge.item(asked["item"]))
    else:
        _all(knowledge)


def _all(knowledge: sv.Knowledge) -> None:
    ui.heading("Knowledge", "Who said this, and what changes if it is taken back?")
    ui.show("team.proposals", knowledge.storage.proposals.open(), ui.can("admin"))
    if demo.has_wrong_import(knowledge):
        ui.notice("Demo: good customers complain of refused refunds. One import is wrong. Find it under “Take back”.")
    disputes = knowledge.disputes()
    names = ["Facts", "Import", f"Disputes ({len(disputes)})" if disputes else "Disputes", "Take back"]
    facts, importing, disputed, taking = st.tabs(names, default=None if knowledge.relations() else "Import")
    with facts:
        text = st.text_input("Search", placeholder="A subject, a value or a name", width=420)
        if_empty = "No fact matches." if text else "Nothing is known yet. Import a table of facts."
        ui.show("knowledge.facts", knowledge.search(text), if_empty)
    with disputed:
        ui.show("knowledge.facts", [fact for claims in disputes for fact in claims], "No two sources disagree.")
        if disputes:
            ui.link_button("Settle them in Review", link("review", system=DISPUTES), width="stretch")
    with taking:
        _choose_what(knowledge)
    with importing:
        _import(knowledge)


def _import(knowledge: sv.Knowledge) -> None:
    if not ui.can("knowledge"):
        ui.note("An admin imports facts.")
        return
    upload = forms.upload("A table with one row for each customer, product or other subject", "facts")
    if upload is None:
        ui.note(
            "Facts are what a case does not say itself, such as which accounts are blocked. A system can look them up "
            "by one of its columns: see Conditions on the Report page."
        )
        return
    names = [column.name for column in upload.first_reading().columns]
    with st.container(horizontal=True):
        key = st.selectbox("The subject is in", names, width=200)
        others = [name for name in names if name != key]
        columns = st.multiselect("Columns with facts", others, others, width=360)
        source = ui.choice("Source", SOURCES, "person", width=230)
        teller = st.text_input(
            "Said by", ui.person() or "", help="Use the same name next time, and new values replace the old.", width=200
        )
    if not columns or not teller.strip():
        ui.note("Choose the columns with facts, and say who or what they come from.")
        return
    table, by = upload.read(kinds={key: "id"}), ui.who().passing_on(teller)
    load = partial(knowledge.import_table, table, key, columns, source=source, by=by, name=upload.name)
    preview = upload.once(
        "import", (key, columns, teller, knowledge.storage.records.count()), partial(load, preview=True)
    )
    ui.show("parts.lines", [f"This would add: {preview}", *preview.notes])
    ui.show("knowledge.changes", preview)
    if st.button("Import", type="primary"):
        with st.spinner("Importing"):
            imported = load()
        ui.done(f"Imported: {imported}")


def _choose_what(knowledge: sv.Knowledge) -> None:
    ui.section("A whole import", "To take back or correct one fact, open it under Facts.")
    ui.show("knowledge.imports", knowledge.imports())
    ui.section("Everything that one source said", "Its facts, its review answers and its outcomes.")
    with ui.row():
        teller = st.selectbox("Who", knowledge.tellers(), None)
        days = st.date_input("In the period (UTC)", [], format="YYYY-MM-DD", width=250)
        if st.button("Preview", disabled=teller is None):
            ui.go("knowledge", teller=str(teller), **dict(zip(("since", "until"), map(str, days), strict=False)))
    ui.section("Earlier retractions")
    ui.show("knowledge.retractions", knowledge.retractions())


def _item(knowledge: sv.Knowledge, fact: Fact) -> None:
    def node(fact: Fact, depth: int) -> Any:
        derived = knowledge.derived(fact.id, TREE_WIDTH) if depth else []
        readers = [(record, summary(record)) for record in knowledge.readers(fact.id, TREE_WIDTH)]
        return fact, [node(child, depth - 1) for child in derived], readers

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
    ui.show("knowledge.facts", knowledge.history(fact.subject, fact.relation)[-200:])
