"""The Build page: from a file of past decisions to a system."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import KINDS, SPOT_CHECKS, Progress, Table, counted, estimate_slow, missing_step, take_examples
from solvi_workbench import ui
from solvi_workbench.ui import forms, samples
from solvi_workbench.ui.column_editor import choose_columns


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Build", "Load a file of past decisions, and see how much of the work can be automated.")
    if job := ui.page_job():
        ui.go("report", system=job.result.name)
    upload = forms.upload("A table with one past case a row, and the decision in one column", "build")
    if not (upload := upload or samples.past_decisions()):
        return
    label, table, settings = choose_columns(upload)
    finds_clauses = "document" in settings
    with st.expander("The first rows, as they were read"):
        rows = table.frame.head(20).astype("string").fillna("")
        ui.table(list(rows.columns), rows.to_numpy().tolist(), "There is no row.")

    ui.section(
        "3. What must it promise?",
        "It answers alone only as far as it can keep this. The rest goes to a person. You can change it afterwards.",
    )
    settings |= forms.promise("build clauses", "max_risk", 0.03) if finds_clauses else forms.promise("build")
    others = [column.name for column in table.columns if column.name not in (label if finds_clauses else [label])]
    with st.expander("More options"):
        settings |= _more_options(workspace, others)
        settings["slow"] = _slow_path(upload, table, label, settings.get("document"))
    with ui.row():
        name = st.text_input("Name", PurePath(upload.name).stem[:100], max_chars=100, width=260).strip()
        asks = "" if finds_clauses else st.text_input("What reviewers are asked", placeholder="Optional", max_chars=200)
        pressed = st.button("Build", type="primary", disabled=not name)
    if name in workspace.systems():
        ui.notice(f"“{name}” exists. This build becomes its live version; the earlier ones are kept.", "warn")

    def work(progress: Progress) -> sv.BuiltSystem:
        question = replace(take_examples(label, table, None)[0], text=asks.strip()) if asks.strip() else label
        return sv.build(question, table, name=name, storage=workspace, progress=progress, **settings)

    if pressed:
        settings["by"] = ui.person()
        ui.start_job(work)


def _more_options(workspace: sv.Workspace, columns: list[str]) -> dict[str, Any]:
    with st.container(horizontal=True):
        group = st.selectbox("Keep together", columns, None, help="Rows of one customer, say, count as one example.")
        time = st.selectbox("Split by time", columns, None, help="Learn from the oldest rows, measure on the newest.")
        spot = st.number_input(
            "Spot checks in 100",
            0.0,
            100.0,
            SPOT_CHECKS * 100,
            1.0,
            "%g",
            help="This many answers given alone also go to a person, which shows the real error.",
        )
        seed = st.number_input("Seed", 0, 10**9, 0, help="Another number splits the examples differently.")
    options: dict[str, Any] = {"group": group, "time": time, "spot_checks": spot / 100, "seed": seed}
    if lookups := forms.lookups("build", columns, workspace.knowledge.relations()):
        options["lookups"] = lookups
    return options


def _slow_path(upload: forms.Upload, table: Table, label: Any, document: str | None) -> str | None:
    names = [name for name in KINDS if not missing_step(name) and name != "encoder"]
    if not names:
        ui.note("An LLM can answer some of the rest under the same promise. The Back ends page says how to add one.")
        return None
    slow = st.selectbox(
        "A second model (System 2) to try before a person", names, None, placeholder="Nobody", width=380
    )
    if slow:
        most = upload.once("estimate", (slow, label), lambda: estimate_slow(label, table, slow, document))
        cost = "at a price that is not set" if most.cost is None else f"costing about {most.cost:.4g}"
        ui.notice(
            f"Setting its promise sends examples to that model: at most {counted(most.calls, 'call')} and about "
            f"{most.tokens:,} tokens, {cost}.",
            "warn",
        )
    return slow
