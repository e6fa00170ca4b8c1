"""The Knowledge page's ways to add facts: a table, with what it would change, and a form for one fact."""

from functools import partial
from itertools import islice
from typing import Any, get_args

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Imported, Kind, Table, counted, guessed, listed, value_like
from solvi_workbench import ui
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.wording import SOURCES
from solvi_workbench.ui import forms

ROWS_SHOWN = 200
_GONE = {"keep": "They still hold: this file is only a part", "end": "They no longer hold"}
_OLD = {"outdated": "True until now: finished decisions stand", "wrong": "Wrong: finished decisions go to review"}
_BRING_BACK = {"none": "Leave them out", "imports": "Import those of retracted imports", "all": "Import them all"}


def draw_import(knowledge: sv.Knowledge) -> None:
    upload = forms.upload("A table with one row for each customer, product or other subject", "facts")
    if upload is None:
        ui.note(
            "Facts are what a case does not say itself, such as which accounts are blocked. A system can look them up "
            "by one of its columns: see Conditions on the Report page."
        )
        return
    first = upload.first_reading()
    names = [column.name for column in first.columns]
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
    kinds = _kinds(first, columns)
    table = upload.read(kinds=dict.fromkeys(set(others) - set(columns), "text") | kinds | {key: "id"})
    told = {"source": source, "by": ui.who().passing_on(teller), "name": upload.name, "kinds": kinds}
    load = partial(knowledge.import_table, table, key, columns, **told)
    # Each file starts from the safe answers.
    starts = {"gone": "keep", "old": "outdated", "bring_back": "none"}
    answers: dict[str, Any] = {name: st.session_state.get(f"{name} {upload.id}", s) for name, s in starts.items()}
    basis = (key, columns, told, answers, knowledge.storage.records.count())
    preview = upload.once("import", basis, partial(load, preview=True, **answers))
    ui.show("parts.lines", [f"This would add: {preview}", *preview.lines()])
    if tellers := list(dict.fromkeys(row.teller for row in preview.disputed)):
        ui.note(f"If this is a newer table from {listed(tellers, 3)}, enter that name under “Said by”.")
    why = _ask(preview, upload.id, answers)
    if st.button("Import", type="primary", disabled=bool(preview.repeats)):
        with st.spinner("Importing"):
            imported = load(why=why, **answers)
        ui.flash(imported.lines()[0] if imported.repeats else f"Imported: {imported}")
        ui.go("knowledge", imported=str(imported.id))
    _differences(preview)


def draw_imported(knowledge: sv.Knowledge, id: str) -> None:
    """Drawn from the ledger alone, so its address can be reloaded or sent to a colleague."""
    imported = ui.cached("imported", (id, knowledge.storage.records.count()), partial(knowledge.imported, id))
    entry = next(one for one in knowledge.imports(-1) if one.id == imported.id)
    ui.show("parts.back", link("knowledge"), "All knowledge")
    ui.heading(f"Import of {entry.name or 'a list'}", str(imported))
    if entry.retracted:
        ui.notice("It has been retracted since. This is what it changed at the time.", "warn")
    ui.show("parts.lines", imported.lines())
    with ui.row():
        if waiting := imported.effects.sent_back:
            ui.link_button("Review the changed cases", link("review", system=waiting[0].system, cause="changed"))
        if not entry.retracted:
            ui.link_button("Preview retracting it", link("knowledge", retract=entry.id), primary=False)
    _differences(imported)


def draw_fact_form(knowledge: sv.Knowledge) -> None:
    with st.form("one fact", border=False):
        with ui.row():
            subject = st.text_input("Subject", placeholder="C-17", width=170)
            relation = st.text_input("Fact", placeholder=next(iter(knowledge.relations()), "tier"), width=170)
            text = st.text_input("Value", width=170)
            source = ui.choice("Its source", SOURCES, "person", width=230)
            teller = st.text_input("Whose word", placeholder=ui.person() or "", width=170)
        if not st.form_submit_button("Add the fact", type="primary"):
            return
    by, history = ui.who().passing_on(teller) or ui.named_person(), knowledge.history(subject, relation)
    # It is read as the kind of value that this fact, or else this relation, has had.
    like = [fact.value for fact in history if fact.value is not None] or [knowledge.sample_value(relation)]
    value = guessed(text.strip() or None) if like[-1] is None else value_like(like[-1], text)
    known = next((f for f in history if (f.state, f.by, f.value) == ("stands", by, value)), None)
    ui.go("knowledge", item=known.id if known else knowledge.tell((subject, relation, value), source=source, by=by))


def _kinds(table: Table, columns: list[str]) -> dict[str, Kind]:
    """The kinds that the user has set."""
    options: dict[Any, str] = {"": "Work it out"} | {kind: kind for kind in get_args(Kind)}
    with st.expander("Kinds of the columns"), st.container(horizontal=True, key="columns"):
        kinds = {}
        for name in columns:
            with st.container(border=True, gap="xsmall"):
                ui.show("build.column", name, table.raw[name].head(50).dropna().astype(str).unique())
                label = f"Kind of {ui.literal(name)}"
                kinds[name] = ui.choice(label, options, "", key=f"fact kind {name}", label_visibility="collapsed")
    return {name: kind for name, kind in kinds.items() if kind}


def _ask(preview: Imported, file: str, answers: dict[str, Any]) -> str:
    """The questions that this table raises. Returns the reason, if old values are wrong."""
    with st.container(horizontal=True, gap="large"):
        if preview.gone:
            label = f"{counted(len(preview.gone), 'fact is', 'facts are')} gone from the table"
            st.radio(label, list(_GONE), format_func=_GONE.__getitem__, key=f"gone {file}")
        if preview.wrong or preview.if_wrong:
            st.radio("The old values were", list(_OLD), format_func=_OLD.__getitem__, key=f"old {file}")
        if preview.held_out or answers["bring_back"] != "none":
            label = "Values that were taken back before"
            st.radio(label, list(_BRING_BACK), format_func=_BRING_BACK.__getitem__, key=f"bring_back {file}")
    return st.text_input("Why were they wrong?", max_chars=2_000, width=420) if preview.wrong else ""


def _differences(imported: Imported) -> None:
    total = imported.new + len([*imported.changed, *imported.disputed, *imported.gone, *imported.held_out])
    lists = {"Decisions that change": imported.effects}
    if imported.if_wrong:
        lists["If the old values were wrong"] = imported.if_wrong
    facts, *decisions = st.tabs(
        [f"Facts that differ ({total:,})", *(f"{t} ({len(e.sent_back):,})" for t, e in lists.items())]
    )
    with facts:
        ui.show("knowledge.differences", list(islice(imported.differences(), ROWS_SHOWN)), total)
        forms.downloads(imported.table, "facts that differ")
    for tab, (title, effects) in zip(decisions, lists.items(), strict=True):
        with tab:
            ui.show("knowledge.affected", effects.sent_back, gist)
            forms.downloads(effects.table, title.lower())
