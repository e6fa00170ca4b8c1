"""What is promised, at what price, and what is not covered?"""

from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.built.spec import Spec
from solvi_engine.ledger.versions import Version
from solvi_engine.system import checks_in_words
from solvi_workbench import forms, phrases, ui
from solvi_workbench.cards import spec_at
from solvi_workbench.condition_editor import conditions_of, edit_conditions
from solvi_workbench.report import report_body, report_file


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Report", "What is promised, at what price, and what is not covered.")
    if ui.page_job():
        del st.query_params["job"]
        ui.notice("Saved as a new version. The promise was set again.", "good")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = ui.pick_system(workspace)
        version = _pick_version(workspace, name)
        spec = spec_at(workspace, version.id)
        if spec:
            st.space("stretch")
            _download(workspace, version)
    if spec is None:
        body = workspace.versions.body(version.id)
        ui.notice(
            "This system answers by rules written in Python. It was not measured on examples, so it carries no promise."
        )
        asked = [f"{question.text} ({question.answer.allowed})" for question in body.questions]
        ui.show("parts.lines", [*asked, *checks_in_words(body.steps, body.conditions)])
        return
    if version.live and (flag := phrases.flag(workspace.status(name))):
        ui.notice(f"{flag} See the Monitor page.", "warn")
    titles = ["Report", "Conditions", "Change the promise"] if ui.can("admin") else ["Report"]
    report, *changes = st.tabs(titles, key=f"tabs {version.id}")
    with report:
        ui.script("report", data={"html": report_body(workspace, version, with_examples=True)}, key="report")
    if not changes:
        return
    conditions, promise = changes
    with conditions:
        _conditions(workspace, version, spec)
    with promise:
        ui.show(
            "parts.text", "The model stays as it is; only how sure it must be changes. This makes a new live version."
        )
        chosen = forms.promise(version.id, spec.settings.promise.kind, spec.settings.promise.level)
        if st.button("Use this promise", type="primary"):
            _revise(workspace, version, **chosen)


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
    quote = st.checkbox("Quote examples", help="The file then holds the text of the examples whose label looks wrong.")
    st.download_button(
        "Download for stakeholders",
        lambda: report_file(workspace, version, quote),
        f"{forms.file_name(version.system)}-report.html",
        "text/html",
        icon=":material/download:",
        on_click="ignore",
    )


def _conditions(workspace: sv.Workspace, version: Version, spec: Spec) -> None:
    ui.show(
        "parts.text",
        "Conditions come before the model, and it cannot overrule them. They are tried from the top, and the first "
        "that matches wins. If a tested value is blank or unreadable, the case goes to a person.",
    )
    body = workspace.versions.body(version.id)
    answer = body.questions[0].answer
    options = answer.options if answer.is_listed else () if answer.kind == "span" else spec.classes
    columns = [column.name for column in spec.columns]
    lookups = forms.lookups(version.id, columns, workspace.knowledge.relations(), body.lookups)
    columns += [*(lookup.relation for lookup in lookups), *(step.name for step in body.steps if step.role != "rule")]
    lines = edit_conditions(f"conditions {version.id}", body.conditions, columns, options)
    if st.button("Save conditions", type="primary"):
        try:
            _revise(workspace, version, conditions=conditions_of(lines, options), lookups=lookups)
        except sv.SolviError as error:
            ui.notice(str(error), "bad")


def _revise(workspace: sv.Workspace, version: Version, **changes: Any) -> None:
    system, by = workspace.built(version.system, version.number), ui.person()
    st.query_params.pop("version", None)
    ui.start_job(lambda progress: system.revise(by=by, progress=progress, **changes))
