"""The Decide page: answers for a file or for one case, and downloads of earlier decisions."""

from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import TableError
from solvi_engine.public import DecidedFile, Progress, counted, decide_cases, read_cases, typed_case
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.cards import gist, nearest_card, spec_at
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.special_cases import special_case
from solvi_workbench.ui import forms, samples

ROWS_SHOWN = 100


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Decide", "Get answers for a file or for one case. What it cannot answer goes to the review queue.")
    name = ui.pick_system(workspace)
    if job := ui.page_job():
        _results(name, *job.result)
        return
    if (spec := spec_at(workspace, workspace.versions.find(name).id)) and not spec.report.promised:
        words = "This system has no promise yet, so the model answers nothing alone."
        ui.pointer(words, link("report", system=name), "See which promise it can keep", "warn")
    file, case, earlier = st.tabs(["A file", "One case", "Download decisions"])
    with earlier:
        _earlier(workspace, name)
    for tab, part in ((file, _file), (case, _case)):
        with tab, ui.errors_as_notices():
            part(workspace, workspace.system(name))


def _file(workspace: sv.Workspace, system: sv.System) -> None:
    upload = forms.upload("A table with one case a row", "decide")
    if upload is None:
        ui.note(f"It needs these columns, in any order: {', '.join(system.required) or 'none'}.")
    if not (upload := upload or samples.new_cases(system)):
        return
    try:
        table, cases = upload.once(
            "table", system, lambda: read_cases(system, upload.data, name=upload.name, **upload.reading)
        )
    except TableError as error:
        ui.notice(str(error), "bad")
        _missing_columns(system, upload)
        return
    if table.notes:
        ui.note(" ".join(table.notes))

    def work(progress: Progress) -> tuple[str, DecidedFile]:
        return upload.name, decide_cases(system, table, cases, upload.name, progress)

    if st.button(f"Decide {counted(len(cases), 'row')}", type="primary"):
        ui.start_job(work, f"{system.version}-{upload.id}")


def _missing_columns(system: sv.System, upload: forms.Upload) -> None:
    """If the file lacks a few columns, suggest leaving them out: they may be known only after the decision."""
    with suppress(TableError):
        missing = set(system.required) - {column.name for column in upload.first_reading().columns}
        if isinstance(system, sv.BuiltSystem) and 0 < len(missing) <= len(system.required) / 2:
            words = "If that is known only after the decision, the system should not have learned from it."
            address = link("report", system=system.name, tab="Columns")
            ui.pointer(words, address, "Leave it out and build again")


def _results(name: str, source: str, decided: DecidedFile) -> None:
    routes = decided.routes
    ui.section(f"{counted(len(decided.decisions), 'row')} of {source} decided and recorded")
    ui.show("parts.routes", routes)
    if decided.decisions[0].drift:
        ui.pointer("These cases differ from the examples.", link("monitor", system=name), "See how", "warn")
    with st.container(horizontal=True):
        if routes["human"]:
            ui.link_button("Review the rest", link("review", system=name))
        elif any(verdict.spot_check for decision in decided.decisions for verdict in decision.verdicts.values()):
            ui.link_button("Review the spot checks", link("review", system=name))
        forms.downloads(lambda: decided.frame, f"{PurePath(source).stem} answers")
        ui.link_button("Decide another file", link("decide", system=name), primary=False)
    ui.show("records.decided", decided.decisions[:ROWS_SHOWN], len(decided.decisions), gist)
    ui.note("After review, “Download decisions” has this file again with the final answers.")


def _case(workspace: sv.Workspace, system: sv.System) -> None:
    profiles = {p.column.name: p for p in system.spec.profiles} if isinstance(system, sv.BuiltSystem) else {}
    left, right = st.columns(2, gap="medium")
    case: dict[str, Any] = {}
    with left, st.form(f"case {system.name}"):
        with st.container(horizontal=True, key="case"):
            for name in dict.fromkeys([*system.required, *system.plan.inputs]):
                profile, label = profiles.get(name), ui.literal(name)
                if profile and profile.column.kind == "text":
                    case[name] = st.text_area(label)
                elif profile and profile.column.kind == "category":
                    case[name] = st.selectbox(label, profile.known, None, accept_new_options=True, placeholder="")
                else:
                    hint = f"{profile.said(profile.low)} to {profile.said(profile.high)}" if profile else ""
                    case[name] = st.text_input(label, placeholder=hint).strip() or None
        with st.container(horizontal=True):
            tried = st.form_submit_button("Try it", type="primary")
            recorded = st.form_submit_button("Decide and record")
    with right:
        if not (tried or recorded):
            ui.note("Fill in a case to see the answer and its reason. Trying leaves no record.")
            return
        case = typed_case(system, case)
        decision = system.ask(case) if recorded else system.preview(case)
        quoted = system.questions[0].answer.is_quote
        if quoted:
            ui.show("special_cases.answers", decision.verdicts)
        if case_html := special_case(workspace, system.version, decision.trace, None):
            ui.show("special_cases.framed", case_html)
        for question in () if quoted and len(system.questions) > 1 else system.questions:
            verdict = decision[question]
            ui.show("parts.verdict", question, verdict, nearest_card(workspace, system.version, verdict))
        ui.show("parts.checks", decision.checks, decision.trace.errors)
        if recorded:
            ui.show("records.related", f"Recorded as {decision.id}", decision.id)


def _earlier(workspace: sv.Workspace, name: str) -> None:
    if not workspace.records.latest(name, 1):
        ui.note("Nothing has been decided yet. Start with a file or one case.")
        return
    batches = {batch.id: batch for batch in workspace.records.batches(name, 100)}

    def described(id: str) -> str:
        if not id:
            return "Every decision of this system"
        batch = batches[id]
        return f"{batch.source or 'A list'}: {counted(batch.count, 'row')}, {wording.moment(batch.time)}"

    chosen = st.selectbox("Which decisions", [*batches, ""], format_func=described, width=520)
    ui.note("Each row has the system's answer and the final answer, which is the reviewer's where there is one.")
    forms.downloads(partial(workspace.records.export, name, batch=chosen or None), f"{name} decisions")
