"""What does it answer for this file or this one case?"""

from functools import partial
from pathlib import PurePath
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.core.wording import counted
from solvi_engine.files import Decided, decide_cases, read_cases, typed_case
from solvi_engine.ledger.verify import Progress
from solvi_workbench import forms, phrases, ui
from solvi_workbench.cards import nearest_card
from solvi_workbench.exhibits import special_case
from solvi_workbench.markup import link

ROWS_SHOWN = 500


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Decide", "Get answers for a file or for one case. What it cannot answer goes to the review queue.")
    name = ui.pick_system(workspace)
    if job := ui.page_job():
        _results(name, *job.result)
        return
    file, case, earlier = st.tabs(["A file", "One case", "Download decisions"])
    with earlier:
        _earlier(workspace, name)
    for tab, part in ((file, _file), (case, _case)):
        with tab:
            try:
                part(workspace, workspace.system(name))
            except sv.SolviError as error:
                ui.notice(str(error), "bad")


def _file(workspace: sv.Workspace, system: sv.System) -> None:
    upload = forms.upload("A table with one case a row", "decide")
    if upload is None:
        ui.show("parts.text", f"It needs these columns, in any order: {', '.join(system.required) or 'none'}.")
        return
    table, cases = upload.once(
        "table", system, lambda: read_cases(system, upload.data, name=upload.name, **upload.reading)
    )
    if table.notes:
        ui.show("parts.lines", table.notes)

    def work(progress: Progress) -> tuple[str, Decided]:
        return upload.name, decide_cases(system, table, cases, upload.name, progress)

    if st.button(f"Decide {counted(len(cases), 'row')}", type="primary"):
        ui.start_job(work, f"decide-{upload.id}")


def _results(name: str, source: str, decided: Decided) -> None:
    routes = decided.routes
    ui.show("parts.section", f"{counted(len(decided.decisions), 'row')} of {source} decided and recorded")
    ui.show("parts.routes", routes)
    if decided.decisions[0].drift:
        ui.notice("A flag is up: these cases differ from the examples. The Monitor page says how.", "warn")
    with st.container(horizontal=True):
        if routes["human"]:
            ui.show("parts.button", link("review", system=name), "Review the rest", width="content")
        forms.downloads(lambda: decided.frame, f"{PurePath(source).stem} answers")
        ui.show("parts.button", link("decide", system=name), "Decide another file", primary=False, width="content")
    first = [column for column in decided.frame.columns if column.endswith(("answer", "answered_by"))]
    order = [*first, *(column for column in decided.frame.columns if column not in first)]
    st.dataframe(decided.frame.head(ROWS_SHOWN)[order].astype("string"), hide_index=True, placeholder="")
    ui.show("parts.text", "After review, “Download decisions” has this file again with the final answers.")


def _case(workspace: sv.Workspace, system: sv.System) -> None:
    profiles = {p.column.name: p for p in system.spec.profiles} if isinstance(system, sv.BuiltSystem) else {}
    left, right = st.columns(2, gap="medium")
    case: dict[str, Any] = {}
    with left, st.form(f"case {system.name}"):
        with st.container(horizontal=True):
            for name in dict.fromkeys([*system.required, *system.plan.inputs]):
                profile, label = profiles.get(name), ui.literal(name)
                if profile and profile.column.kind == "text":
                    case[name] = st.text_area(label, width=600)
                elif profile and profile.column.kind == "category":
                    case[name] = st.selectbox(
                        label, profile.known, None, accept_new_options=True, placeholder="", width=200
                    )
                else:
                    hint = f"{profile.said(profile.low)} to {profile.said(profile.high)}" if profile else ""
                    case[name] = st.text_input(label, placeholder=hint, width=200).strip() or None
        with st.container(horizontal=True):
            tried = st.form_submit_button("Try it", type="primary", help="Nothing is recorded.")
            recorded = st.form_submit_button("Decide and record")
    with right:
        if not (tried or recorded):
            ui.show("parts.text", "Fill in a case to see the answer and its reason. Trying leaves no record.")
            return
        case = typed_case(system, case)
        decision = system.ask(case) if recorded else system.preview(case)
        quoted = system.questions[0].answer.kind == "span"
        if quoted:
            ui.show("exhibits.answers", decision.verdicts)
        if exhibit := special_case(workspace, system.version, decision.trace, None):
            ui.show("exhibits.framed", exhibit)
        for question in () if quoted and len(system.questions) > 1 else system.questions:
            verdict = decision[question]
            ui.show("parts.verdict", question, verdict, nearest_card(workspace, system.version, verdict))
        ui.show("parts.checks", decision.checks, decision.trace.errors)
        if recorded:
            ui.show("records.related", f"Recorded as {decision.id}", decision.id)


def _earlier(workspace: sv.Workspace, name: str) -> None:
    batches = {batch.id: batch for batch in workspace.records.batches(name, 100)}

    def described(id: str) -> str:
        if not id:
            return "Every decision of this system"
        batch = batches[id]
        return f"{batch.source or 'A list'}: {counted(batch.count, 'row')}, {phrases.moment(batch.time)}"

    chosen = st.selectbox("Which decisions", [*batches, ""], format_func=described, width=520)
    ui.show(
        "parts.text",
        "Each row has the system's answer and the final answer, which is the reviewer's where there is one.",
    )
    forms.downloads(partial(workspace.records.export, name, batch=chosen or None), f"{name} decisions")
