"""The Report page: what a system promises and how much it automates, with forms to revise it."""

from collections.abc import Callable
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Progress, Spec, Version, checks_in_words, question_about
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.report import report_body, report_file
from solvi_workbench.ui import forms
from solvi_workbench.ui.condition_editor import conditions_of, edit_conditions


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Report", "What is promised, at what price, and what is not covered.")
    if ui.page_job():
        del st.query_params["job"]
        ui.notice("Saved as a new version. The promise was set again.", "good")
    with ui.row():
        name = ui.pick_system(workspace)
        version = _pick_version(workspace, name)
        spec = spec_at(workspace, version.id)
        if spec:
            st.space("stretch")
            with st.container(horizontal=True, vertical_alignment="center", width="content"):
                _download(workspace, version)
    if spec is None:
        body = workspace.versions.body(version.id)
        ui.notice(
            "This system answers by rules written in Python. It was not measured on examples, so it carries no promise."
        )
        asked = [f"{question.text} ({question.answer.allowed})" for question in body.questions]
        ui.show("parts.lines", [*asked, *checks_in_words(body.steps, body.conditions)])
        return
    status = workspace.status(name) if version.live else None
    if status and (flag := wording.flag(status)):
        ui.pointer(flag, link("monitor", system=name), "See what changed", "warn")
    elif status and status.next_action[0] == "decide" and spec.report.promised and ui.can("ask"):
        ui.pointer("It is live, and has decided nothing yet.", link("decide", system=name), "Give it cases")
    titles = ["Report", "Conditions", "Change the promise", "Columns"] if ui.can("admin") else ["Report"]
    wanted = st.query_params.get("tab")
    report, *changes = st.tabs(
        titles, default=wanted if wanted in titles else None, key=f"tabs {version.id}", on_change="rerun"
    )
    with report:
        html = report_body(workspace, version, with_examples=True, can_revise=bool(changes))
        level = ui.script("report", data={"html": html}, key="report", event="level")
    if not changes:
        return
    if level:
        _revise(workspace, version, **{spec.settings.promise.kind: level})
    conditions, promise, columns = changes
    with conditions:
        _conditions(workspace, version, spec)
    with promise:
        ui.note("The model stays as it is; only how sure it must be changes. This makes a new live version.")
        chosen = forms.promise(version.id, spec.settings.promise.kind, spec.settings.promise.level)
        if st.button("Use this promise", type="primary"):
            _revise(workspace, version, **chosen)
    if columns.open:
        with columns:
            _columns(workspace, version, spec)


def _pick_version(workspace: sv.Workspace, name: str) -> Version:
    versions = workspace.versions.of(name)[::-1]
    wanted = st.query_params.get("version")
    current = next((v for v in versions if str(v.number) == wanted), None) or next(v for v in versions if v.live)
    if len(versions) == 1:
        return current
    return st.selectbox(
        "Version", versions, versions.index(current), lambda v: f"{v.number}{' (live)' * v.live}", width=130
    )


def _download(workspace: sv.Workspace, version: Version) -> None:
    quote = st.checkbox("With quotes", help="The file then holds the text of the examples whose label looks wrong.")
    name = f"{forms.file_name(version.system)}-report.html"
    forms.download("Download for stakeholders", lambda: report_file(workspace, version, quote), name)


def _columns(workspace: sv.Workspace, version: Version, spec: Spec) -> None:
    if spec.report.clauses or spec.settings.pairs:
        ui.pointer("Documents and pairs are read whole.", link("build"), "Build from another file")
        return
    shares = spec.report.fit.telling
    before = [name for name in shares if name in spec.settings.exclude]
    if words := question_about(shares, before):
        ui.notice(words)
    with ui.row():
        left_out = st.multiselect("Columns to leave out", list(shares), before, key=f"left out {version.id}")
        if st.button("Build again", type="primary", disabled=set(left_out) == set(before)):
            by = ui.person()
            _start(
                lambda progress: workspace.prepare(version.system, exclude=left_out, progress=progress).apply(by=by).id
            )
    ui.show("build.telling", shares, before)


def _conditions(workspace: sv.Workspace, version: Version, spec: Spec) -> None:
    ui.note(
        "Conditions come before the model, and it cannot overrule them. They are tried from the top, and the first "
        "that matches wins. If a tested value is blank or unreadable, the case goes to a person."
    )
    body = workspace.versions.body(version.id)
    answer = body.questions[0].answer
    options = answer.options if answer.is_listed else () if answer.is_quote else spec.classes
    columns = [column.name for column in spec.columns]
    lookups = forms.lookups(version.id, columns, workspace.knowledge.relations(), body.lookups)
    columns += [*(lookup.relation for lookup in lookups), *(step.name for step in body.steps if step.role != "rule")]
    lines = edit_conditions(f"conditions {version.id}", body.conditions, columns, options)
    if st.button("Save conditions", type="primary"):
        with ui.errors_as_notices():
            _revise(workspace, version, conditions=conditions_of(lines, options), lookups=lookups)


def _revise(workspace: sv.Workspace, version: Version, **changes: Any) -> None:
    system, by = workspace.built(version.system, version.number), ui.person()
    _start(lambda progress: system.revise(by=by, progress=progress, **changes))


def _start(work: Callable[[Progress], object]) -> None:
    for name in ("version", "tab"):
        st.query_params.pop(name, None)
    ui.start_job(work)
