"""The Team page: reviewers' work, queue settings, accounts, tokens and webhooks."""

from collections.abc import Callable

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import CAUSES, PRIORITIES, counted, percent
from solvi_workbench import ui
from solvi_workbench.ui.accounts import draw_people, draw_tokens, draw_webhooks


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Team", "Who may do what, and how is the work going?")
    parts: dict[str, Callable[[sv.Workspace], None]] = {"Reviewers": _reviewers}
    if ui.can("admin"):
        parts |= {"Queues": _queues, "People": draw_people, "API tokens": draw_tokens, "Webhooks": draw_webhooks}
    for tab, part in zip(st.tabs(list(parts)), parts.values(), strict=True):
        with tab, ui.errors_as_notices():
            part(workspace)


def _reviewers(workspace: sv.Workspace) -> None:
    rows = [
        (
            s.reviewer,
            f"{s.answers:,}",
            f"{s.last_day:,}",
            f"{s.an_hour:.0f}",
            f"{percent(s.agreed / s.compared)} of {s.compared:,}" if s.compared else "–",
        )
        for s in workspace.teamwork.standings()
    ]
    ui.table(
        ["Reviewer", "Answers", "Last 24 hours", "In a working hour", "Agrees with a colleague"],
        rows,
        "Nobody has answered a case yet.",
    )
    ui.note("Agreement counts the cases that two people answered, each unaware of the other's answer.")
    waiting = workspace.reviews.tally("system")
    queues = [(name, f"{count:,}", f"{workspace.teamwork.overdue(name):,}") for name, count in waiting.items()]
    ui.table(["Queue", "Waiting", "Overdue"], queues, "Nothing is waiting.")


def _queues(workspace: sv.Workspace) -> None:
    names = [*workspace.systems(), *workspace.reviews.other_queues()]
    if not names:
        ui.note("Each system has a queue. Build one first.")
        return
    name, teamwork = st.selectbox("Queue", names, width=300), workspace.teamwork
    policy = teamwork.policy(name)
    with st.form(f"policy {name}"):
        guidelines = st.text_area("Guidelines, shown beside the question", policy.guidelines)
        with ui.row():
            due = st.number_input(
                "Due after, in hours (0: never)", 0.0, 100_000.0, float(policy.due_hours), 1.0, "%g", width=240
            )
            share = st.number_input(
                "Second opinions in 100", 0.0, 100.0, policy.second_opinions * 100.0, 5.0, "%g", width=240
            )
            if st.form_submit_button("Save", type="primary"):
                teamwork.set_policy(
                    name, by=ui.named_person(), guidelines=guidelines, due_hours=due, second_opinions=share / 100
                )
                ui.notice("Saved.", "good")
    _assign(workspace, name)
    if name in workspace.systems():
        _rename(workspace, name)


def _assign(workspace: sv.Workspace, name: str) -> None:
    people = [person.name for person in workspace.accounts.people() if person.role != "viewer"]
    known = people or [standing.reviewer for standing in workspace.teamwork.standings()]
    with st.form(f"assign {name}"):
        ui.section("Assign or prioritise the waiting cases")
        with ui.row():
            cause = ui.choice("With the reason", CAUSES, placeholder="Any", width=200)
            text = st.text_input("Containing", placeholder="Any words", width=180).strip()
            to = st.selectbox(
                "Give to",
                ["", *known],
                None,
                lambda who: who or "Anyone",
                placeholder="As it is",
                accept_new_options=not people,
                width=180,
            )
            priority = st.selectbox("Priority", PRIORITIES, None, placeholder="As it is", width=140)
            if st.form_submit_button("Apply"):
                count = workspace.teamwork.assign(
                    sv.Filter(name, cause=cause, text=text), by=ui.named_person(), to=to, priority=priority
                )
                ui.notice(f"Applied to {counted(count, 'case')}.", "good")


def _rename(workspace: sv.Workspace, name: str) -> None:
    live = workspace.versions.find(name).id
    asked = [question.name for question in workspace.versions.body(live).questions if question.answer.kind == "choice"]
    labels = [(question, label) for question in asked for label in workspace.reviews.options(live, question).options]
    if not labels:
        return
    with st.form(f"rename {name}"):
        ui.section("Rename or merge a label", "Give the name of another label to merge the two. No answer is lost.")
        with ui.row():
            question, old = st.selectbox(
                "Label",
                labels,
                format_func=lambda pair: f"{pair[0]}: {pair[1]}" if len(asked) > 1 else str(pair[1]),
                width=280,
            )
            new = st.text_input("New name", width=280)
            if st.form_submit_button("Rename"):
                workspace.teamwork.rename(name, old, new, question=question, by=ui.named_person())
                ui.done(f"“{old}” is now “{new.strip()}”. The model follows when it is relearned.")
