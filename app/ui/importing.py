"""The Knowledge page's ways to add facts: a table, with what it would change, and a form for one fact."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Imported, counted, listed
from solvi_workbench import ui
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.wording import SOURCES
from solvi_workbench.ui import forms, uploads

ROWS_SHOWN = 200
# The questions that a table may raise. The first answer to each is the safe one.
_ANSWERS = {
    "gone": {"keep": "They still hold: this file is only a part", "end": "They no longer hold"},
    "old": {"outdated": "True until now: finished decisions stand", "wrong": "Wrong: finished decisions go to review"},
    "bring_back": {"none": "Leave them out", "imports": "Import those of retracted imports", "all": "Import them all"},
}


@dataclass(frozen=True)
class _Draft:
    """A file that is not imported yet, and the form's choices. A job keeps it, so that a reload finds it again."""

    upload: uploads.Upload
    choices: dict[str, Any]


class _Form:
    """Its controls start as they were left, or else from the safe answers."""

    def __init__(self, kept: _Draft) -> None:
        self.draft = replace(kept, choices=dict(kept.choices))

    def value(self, name: str, default: Any) -> Any:
        choices = self.draft.choices
        choices[name] = st.session_state.get(self.key(name), choices.get(name, default))
        return choices[name]

    def key(self, name: str) -> str:
        return f"import {self.draft.upload.id} {name}"

    def choice(self, name: str, label: str, names: Mapping[Any, str], **options: Any) -> Any:
        value = self.value(name, first := next(iter(names)))
        return ui.choice(label, names, value if value in names else first, key=self.key(name), **options)

    def text(self, name: str, label: str, default: str = "", **options: Any) -> str:
        return str(st.text_input(label, self.value(name, default), key=self.key(name), **options))

    def radio(self, name: str, label: str) -> None:
        answers = list(_ANSWERS[name])
        st.radio(label, answers, answers.index(self.draft.choices[name]), _ANSWERS[name].get, key=self.key(name))


def draw_import(knowledge: sv.Knowledge) -> None:
    label = "A table with one row for each customer, product or other subject"
    upload = uploads.upload(label, "facts", on_change=_discard)
    job = ui.addressed_job() if upload else ui.page_job()
    kept: _Draft | None = job.result if job else None
    if upload:
        form = _Form(_Draft(upload, kept.choices if kept else {}))
    elif kept:
        with st.container(horizontal=True, vertical_alignment="center"):
            ui.notice(f"This is a preview of {kept.upload.name}.")
            st.button("Discard it", on_click=_discard)
        form = _Form(replace(kept, upload=uploads.corrected(kept.upload)))
    else:
        ui.note(
            "Facts are what a case does not say itself, such as which accounts are blocked. A system can look them up "
            "by one of its columns: see Conditions on the Report page."
        )
        return
    with ui.errors_as_notices():
        _preview(knowledge, form)
    if form.draft != kept:  # last, as this draws the page again and would swallow a click
        ui.start_job(lambda _: form.draft, st.query_params.get("job"))
    if job:
        ui.follow_job(job.id)


def _discard() -> None:
    st.query_params.pop("job", None)


def _preview(knowledge: sv.Knowledge, form: _Form) -> None:
    upload = form.draft.upload
    first = upload.first_reading()
    names = [column.name for column in first.columns]
    with st.container(horizontal=True):
        key = form.choice("subject", "The subject is in", {name: name for name in names}, width=200)
        others = [name for name in names if name != key]
        beside = f"columns {others}"
        columns = st.multiselect(
            "Columns with facts", others, form.value(beside, others), key=form.key(beside), width=360
        )
        source = form.choice("source", "Source", SOURCES, width=230)
        hint = "Use the same name next time, and new values replace the old."
        teller = form.text("teller", "Said by", ui.person() or "", help=hint, width=200)
    if not columns or not teller.strip():
        ui.note("Choose the columns with facts, and say who or what they come from.")
        return
    kinds = {name: kind for name, kind in upload.reading.get("kinds", {}).items() if name in columns}
    table = upload.read(kinds=dict.fromkeys(set(others) - set(columns), "text") | kinds | {key: "id"})
    told = {"source": source, "by": ui.who().passing_on(teller), "name": upload.name, "kinds": kinds}
    load = partial(knowledge.import_table, table, key, columns, **told)
    answers = {name: form.value(name, next(iter(options))) for name, options in _ANSWERS.items()}
    basis = (key, columns, told, answers)
    preview = upload.once("import", (basis, knowledge.storage.records.count()), partial(load, preview=True, **answers))
    is_overtaken = _is_overtaken((upload.id, upload.reading, basis), preview)
    ui.show("parts.lines", [f"This would add: {preview}", *preview.lines()])
    if tellers := list(dict.fromkeys(row.teller for row in preview.disputed)):
        ui.note(f"If this is a newer table from {listed(tellers, 3)}, enter that name under “Said by”.")
    why = _ask(form, preview)
    if st.button("Import", type="primary", disabled=bool(preview.repeats)):
        if is_overtaken and not preview.repeats:
            ui.notice("Nothing was imported, because these facts changed meanwhile. Check the new preview.", "warn")
        else:
            with st.spinner("Importing"):
                imported = load(why=why, **answers)
            ui.flash(imported.lines()[0] if imported.repeats else f"Imported: {imported}")
            ui.go("knowledge", imported=str(imported.id))
    _differences(preview)


def _is_overtaken(basis: object, preview: Imported) -> bool:
    """Whether the same file and choices would now replace or dispute a value that the last preview did not show."""
    replaced = set(map(hash, (*preview.changed, *preview.disputed, *(preview.gone if preview.ended else ()))))
    last_basis, shown = st.session_state.get("import shown", (None, replaced))
    st.session_state["import shown"] = basis, replaced
    return last_basis == basis and not replaced <= shown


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
    value = knowledge.read_value(subject, relation, text)
    known = next((f for f in history if (f.state, f.by, f.value) == ("stands", by, value)), None)
    ui.go("knowledge", item=known.id if known else knowledge.tell((subject, relation, value), source=source, by=by))


def _ask(form: _Form, preview: Imported) -> str:
    """The questions that this table raises. Returns the reason, if old values are wrong."""
    with st.container(horizontal=True, gap="large"):
        if preview.gone:
            form.radio("gone", f"{counted(len(preview.gone), 'fact is', 'facts are')} gone from the table")
        if preview.wrong or preview.if_wrong:
            form.radio("old", "The old values were")
        if preview.held_out or form.draft.choices["bring_back"] != "none":
            form.radio("bring_back", "Values that were taken back before")
    return form.text("why", "Why were they wrong?", max_chars=2_000, width=420) if preview.wrong else ""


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
