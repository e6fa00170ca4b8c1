"""The lead's parts of the Labelling page: naming the answers, the instructions, and an LLM's first pass."""

from math import ceil
from secrets import token_hex
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import Conflict, InputError
from solvi_engine.public import KINDS, MAX_DEFINITION, MAX_GUIDELINES, JobStatus, missing_step
from solvi_workbench import ui
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.labelling import estimate_in_words, first_pass_in_words
from solvi_workbench.presentation.markup import link

SPARE = 1.25  # The budget that is offered, as a multiple of the estimate.


def answers(workspace: sv.Workspace, job: sv.LabellingJob, status: JobStatus) -> None:
    meanings = workspace.teamwork.definitions(job.queue, job.question)
    rows = [(answer, f"{count:,}", meanings.get(str(answer))) for answer, count in status.answers.items()]
    ui.table(["Answer", "Labels from people", "Definition"], rows, "No answer has been named or given yet.")
    if not ui.can("admin"):
        return
    with st.form(f"add {job.name}", clear_on_submit=True), ui.row():
        answer = st.text_input("An answer to add or define", max_chars=200, width=260)
        definition = st.text_input("What it means", max_chars=MAX_DEFINITION, placeholder="Optional", width=420)
        if st.form_submit_button("Add"):
            _add(job, answer, definition)
    if status.answers:
        with st.form(f"rename {job.name}", clear_on_submit=True), ui.row():
            old = ui.choice("An answer to rename", {each: str(each) for each in status.answers}, width=260)
            new = st.text_input("Its new name, or the answer to merge it into", max_chars=200, width=420)
            if st.form_submit_button("Rename"):
                if old is None:
                    raise InputError("Choose the answer first.")
                workspace.teamwork.rename(job.queue, old, new, by=ui.named_person())
                ui.done(f"“{old}” is now “{new.strip()}”.")


def _add(job: sv.LabellingJob, answer: str, definition: str = "") -> None:
    job.add_answer(answer, by=ui.person(), definition=definition.strip())
    ui.done(f"“{answer.strip()}” is among the answers.")


def groups(job: sv.LabellingJob, status: JobStatus) -> None:
    count = st.number_input("How many groups", 1, 200, 9, width=160)
    ui.note("Naming a group adds an answer to choose from. It labels no row.")
    found = ui.cached("groups", (job.name, count, status.by_people), lambda: job.groups(count))
    for first in range(0, len(found), 3):
        for place, (column, group) in enumerate(zip(st.columns(3), found[first : first + 3], strict=False), first):
            with column, st.form(f"group {job.name} {count} {place}", clear_on_submit=True, height="stretch"):
                ui.show("labelling.group", group, [gist(case) for case in group.examples.values()])
                with ui.row():
                    admin = ui.can("admin")
                    name = st.text_input(f"Name of group {place + 1}", max_chars=200, disabled=not admin)
                    if st.form_submit_button("Name it", disabled=not admin) and admin:
                        _add(job, name)


def instructions(workspace: sv.Workspace, job: sv.LabellingJob) -> None:
    state, form = st.session_state, f"instructions {job.name} {st.session_state.get('instructions saved', 0)}"
    current = workspace.teamwork.policy(job.queue).guidelines
    if not ui.can("admin"):
        ui.note(current or "There are no instructions.")
        return
    if f"{form} text" not in state:
        state["instructions shown"] = current
    with st.form(form):
        label = "Instructions, for reviewers and for an LLM"
        text = st.text_area(label, state["instructions shown"], 200, MAX_GUIDELINES, key=f"{form} text")
        if st.form_submit_button("Save the instructions"):
            if (shown := state["instructions shown"]) != current:
                state["instructions seen"], seen = current, state.get("instructions seen", shown)
                if seen != current:
                    raise Conflict(f"A colleague has changed them to “{current}”. Save again to replace that.")
            workspace.teamwork.set_policy(job.queue, by=ui.named_person(), guidelines=text)
            state["instructions saved"] = state.get("instructions saved", 0) + 1
            ui.done("Saved.")


def first_pass(workspace: sv.Workspace, job: sv.LabellingJob, status: JobStatus) -> None:
    ui.section(
        "A first pass by an LLM",
        "It reads the instructions and the definitions. Its labels help the model and the reviewers, are marked as a "
        "model's, and never certify anything.",
    )
    if not (names := {name: name for name in KINDS if not missing_step(name) and name != "encoder"}):
        ui.pointer("No LLM is set up.", link("backends"), "See how to add one")
        return
    backend = ui.choice("Back end", names, next(iter(names)), width=260)
    basis = (job.name, backend, status.first_pass, list(status.answers), workspace.teamwork.policy(job.queue))
    estimate = ui.cached("first pass", basis, lambda: job.estimate_first_pass(backend))
    if not estimate.calls:
        ui.note("Every row has a label from a person or from the LLM.")
        return
    ui.notice(f"{estimate_in_words(estimate)} It sends the rows to that model.", "warn")
    limits: dict[str, Any]
    with st.form(f"first pass {job.name}", border=False), ui.row():
        if estimate.cost:
            most = float(f"{SPARE * estimate.cost:.2g}")
            limits = {"budget": st.number_input("Spend at most", 0.0, None, most, format="%g", width=200)}
        elif estimate.tokens:
            limits = {
                "token_budget": st.number_input("Tokens at most", 1, None, ceil(SPARE * estimate.tokens), width=200)
            }
        else:
            limits = {"limit": st.number_input("Rows at most", 1, None, estimate.calls, width=200)}
        if st.form_submit_button("Start the first pass", type="primary"):
            limits["by"] = ui.person()
            ui.start_job(
                lambda progress: first_pass_in_words(job.first_pass(backend, progress=progress, **limits)),
                token_hex(6),
                f"An LLM's first pass for “{job.name}”",
            )
