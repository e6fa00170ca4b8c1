"""The Report page: what a system promises, how much it automates and how it is doing, with forms to change it."""

from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Status, Version, checks_in_words
from solvi_workbench import ui
from solvi_workbench.presentation import money
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.report import report_body, report_file, today
from solvi_workbench.ui import backlog, changing, costs, forms, groups, lifecycle, term_editors
from solvi_workbench.ui.doubts import doubted_labels
from solvi_workbench.ui.editing import TermForms

EDITORS = {
    "Conditions": term_editors.conditions,
    "Change the promise": term_editors.promise,
    money.TAB: costs.money_and_capacity,
    "Learning": term_editors.learning,
    "Columns": term_editors.columns,
    "Second model": term_editors.slow_path,
}
DOUBTS = {"Doubtful labels": doubted_labels}
NAMING = "Rename or archive"
SETTINGS = "Settings"  # It holds a tab for each thing that is seldom changed.
OFTEN_USED = ("Report", groups.TAB, "Conditions", *DOUBTS)


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Report", "What is promised, at what price, and what is not covered.")
    with ui.row():
        name = ui.pick_system(workspace, archived=True)
        status = workspace.status(name)
        live, version = status.version, _pick_version(workspace, status.version)
        if spec_at(workspace, version.id):
            st.space("stretch")
            with st.container(horizontal=True, vertical_alignment="center", width="content"):
                _download(workspace, version)
    with st.container():
        _state(workspace, status, version)
    above = st.container()
    can_change = ui.can("admin") and not live.archived
    editors = EDITORS | (DOUBTS if workspace.doubts.can_send(name) else {}) if can_change and status.spec else {}
    titles = ["Report", *[groups.TAB] * bool(spec_at(workspace, version.id)), *editors, *[NAMING] * can_change]
    # A new key leads back to the first tab: after one's own change, but not after a colleague's.
    tabs = _tabs(titles, f"tabs {workspace.versions.find(name, 1).id} {st.session_state.get('changes made', 0)}")
    with tabs["Report"]:
        weak = st.container()
        _report(workspace, status, version, can_revise=bool(editors))
    if groups.TAB in tabs:
        with tabs[groups.TAB]:
            groups.tab(workspace, version, weak)
    if not can_change:
        with above:
            changing.abandon(live)
        return
    terms = TermForms(workspace, live)
    for title, editor in editors.items():
        assert status.spec
        with tabs[title]:
            editor(terms, status.spec)
    with tabs[NAMING]:
        lifecycle.name_and_archive(workspace, status)
    with above:
        applied = changing.panel(workspace, live)
    if applied:
        st.session_state["changes made"] = st.session_state.get("changes made", 0) + 1
        st.query_params.pop("tab", None)
    terms.finish({each.term for each in applied.prepared.differences} if applied else None)


def _tabs(titles: list[str], key: str) -> dict[str, Any]:
    """The address may name any of them as its `tab`."""
    wanted = st.query_params.get("tab")

    def draw_row(row: list[str], first: str | None, key: str) -> dict[str, Any]:
        return dict(zip(row, st.tabs(row, default=first if first in row else None, key=key), strict=True))

    if len(settings := [title for title in titles if title not in OFTEN_USED]) < 2:
        return draw_row(titles, wanted, key)
    upper = [*(title for title in titles if title in OFTEN_USED), SETTINGS]
    tabs = draw_row(upper, SETTINGS if wanted in settings else wanted, key)
    with tabs[SETTINGS]:
        return tabs | draw_row(settings, wanted, f"settings {key}")


def _pick_version(workspace: sv.Workspace, live: Version) -> Version:
    """The page follows the live version, unless its address names another."""
    versions = {str(version.number): version for version in workspace.versions.of(live.system)[::-1]}
    current = versions.get(st.query_params.get("version", ""), live)
    key = f"version {live.id} {current.id}"

    def chosen() -> None:
        st.query_params["version"] = st.session_state[key]
        if st.session_state[key] == str(live.number):
            del st.query_params["version"]

    if len(versions) > 1:
        st.session_state[key] = str(current.number)
        labels = {number: f"{number}{' (live)' * version.live}" for number, version in versions.items()}
        st.selectbox("Version", list(labels), format_func=labels.__getitem__, key=key, on_change=chosen, width=130)
    return current


def _download(workspace: sv.Workspace, version: Version) -> None:
    quote = st.checkbox("With quotes", help="The file then holds the text of the examples whose label looks wrong.")
    name = f"{forms.file_name(version.system)}-report.html"
    by = groups.chosen(workspace, version)
    forms.download("Download for stakeholders", lambda: report_file(workspace, version, quote, by), name)


def _state(workspace: sv.Workspace, status: Status, version: Version) -> None:
    name = status.version.system
    st.html(today(status, version, link("monitor", system=name)))
    if status.version.archived and ui.can("admin"):
        lifecycle.unarchive(workspace, name)
    elif status.health == "holding" and not workspace.records.latest(name, 1) and ui.can("ask"):
        ui.pointer("It is live, and has decided nothing yet.", link("decide", system=name), "Give it cases")
    backlog.offer(workspace, status)


def _report(workspace: sv.Workspace, status: Status, version: Version, can_revise: bool) -> None:
    seen = changing.last_seen(status.version)
    if spec_at(workspace, version.id) is None:
        body = workspace.versions.body(version.id)
        ui.notice(
            "This system answers by rules written in Python. It was not measured on examples, so it carries no promise."
        )
        asked = [f"{question.text} ({question.answer.allowed})" for question in body.questions]
        ui.show("parts.lines", [*asked, *checks_in_words(body.steps, body.conditions)])
        return
    cost = changing.cost(workspace, status.version) if can_revise else ""
    with st.container():
        if can_revise and version.live and (advice := money.advice(workspace, version.system)):
            ui.pointer(advice, link("report", system=version.system, tab=money.TAB), "See it")
    html = report_body(workspace, version, True, status=status, can_revise=can_revise, revising_costs=cost)
    sent: dict[str, Any] = ui.script("report", data={"html": html}, key="report") or {}
    promise = {kind: sent[kind] for kind in ("max_error", "max_risk") if kind in sent}
    if promise and can_revise:
        changing.propose(workspace, version.system, "revised", based_on=seen, **promise)
