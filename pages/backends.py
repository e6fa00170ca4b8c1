"""The Back ends page: compares models on labelled examples, and shows how well they are calibrated."""

from functools import partial
from importlib.resources import files

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import (
    KINDS,
    Dataset,
    Layer,
    Status,
    backend_named,
    compare_models,
    comparisons,
    decision_stats,
    default_name,
    estimate,
    missing_step,
    read_fixture,
    recorded_buckets,
    slow_path_name,
    table_dataset,
    usage_by_model,
)
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.ui import uploads

SAMPLE = "layer_triage.json"
USUAL_EXAMPLES = 200


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Back ends", "Which model answers your questions best, and what is its confidence worth?")
    states = {name: _state(name) for name in KINDS}
    ui.show("backends.kinds", KINDS, states, default_name())
    statuses = [workspace.status(name) for name in workspace.systems()]
    ui.show("backends.systems", [each for each in statuses if each.spec and (each.spec.slow or each.model_trouble)])
    ui.section("Side by side", "Give several back ends the same labelled examples. Only their scores are kept.")
    names = [name for name, (ready, _) in states.items() if ready]
    names += [status.version.system for status in statuses if not status.not_loaded]
    with ui.errors_as_notices():
        _comparison_form(workspace, names, _second_models(statuses))
    running = ui.addressed_job(st.session_state.get("comparing", "none"))
    if running and not running.finished.is_set():  # The visitor has been to another page meanwhile.
        st.query_params["job"] = st.session_state["comparing"]
    job = ui.page_job()  # after the form, which so stays on the page while the job runs
    _results(workspace, job.result if job else None)
    _recorded(workspace)


def _state(name: str) -> tuple[bool, str]:
    """Whether it is ready, and its model or else what to do."""
    try:
        return (False, step) if (step := missing_step(name)) else (True, backend_named(name).title)
    except sv.SolviError as error:
        return False, str(error)


def _second_models(statuses: list[Status]) -> dict[str, str]:
    """By the system's name, the System 2 that asking it may call."""
    return {
        status.version.system: slow_path_name(status.spec.slow.identity)
        for status in statuses
        if status.spec and status.spec.slow and status.spec.routing.slow.overall is not None
    }


def _comparison_form(workspace: sv.Workspace, names: list[str], second_models: dict[str, str]) -> None:
    dataset = _dataset()
    if dataset is None:
        return
    with st.container(horizontal=True):
        chosen = st.multiselect("Back ends and systems", names, [name for name in names if name in KINDS], width=460)
        total = len(dataset.examples)
        dataset = dataset.first(st.number_input("Examples to ask", 1, total, min(total, USUAL_EXAMPLES), width=160))
    models = {name: Layer(workspace).model(name) for name in chosen}
    ui.show("backends.estimates", {name: estimate(model, dataset) for name, model in models.items()}, second_models)
    if st.button("Compare", type="primary", disabled=not models):
        id = f"{dataset.hash[:12]}-{'-'.join(str(names.index(name)) for name in chosen)}"  # a second click joins it
        st.session_state["comparing"] = id
        ui.start_job(partial(compare_models, workspace, models, dataset, ui.person()), id)


def _dataset() -> Dataset | None:
    upload = uploads.upload("A table with a column of right answers, or a JSON file of test cases", "backends")
    if upload is None:
        if not st.pills("No file at hand? Try a synthetic one", ["Support triage"], key="backends sample"):
            return None
        return read_fixture((files("solvi_workbench.data") / SAMPLE).read_bytes(), SAMPLE)
    if fixture := upload.once("fixture", None, lambda: read_fixture(upload.data, upload.name)):
        return fixture
    names = [column.name for column in upload.first_reading().columns]
    with st.container(horizontal=True):
        label = st.selectbox("Column of right answers", names, len(names) - 1, width=240)
        exclude = st.multiselect("Columns to hide", [name for name in names if name != label], width=300)
        question = st.text_input("The question", placeholder="Which team should handle this?", width=380)
    table = upload.read(kinds={label: "category"})
    upload.show(table)
    basis = (label, exclude, question)
    return upload.once("dataset", basis, lambda: table_dataset(table, label, upload.name, question, exclude))


def _results(workspace: sv.Workspace, just_made: str | None) -> None:
    kept = {record.id: (record, body) for record, body in comparisons(workspace)}
    shown = just_made if just_made in kept else next(iter(kept), None)
    if len(kept) > 1:
        names = {id: f"{wording.moment(r.time)} · {body.dataset} · record {r.seq}" for id, (r, body) in kept.items()}
        shown = ui.choice("Comparison", names, shown, width=520)
    if shown:
        ui.show("backends.comparison", *kept[shown])


def _recorded(workspace: sv.Workspace) -> None:
    lead = "What callers asked over MCP and HTTP, and what they later reported as right or wrong."
    ui.section("Confidence against recorded outcomes", lead)
    usages = usage_by_model(workspace)
    rows = [(use, decision_stats(workspace, use.model), recorded_buckets(workspace, use.model)) for use in usages]
    ui.show("backends.recorded", rows)
