"""The Team page: reviewers' work, queue settings, accounts, tokens and webhooks."""

from collections.abc import Callable

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import CAUSES, MAX_DEFINITION, ORDERS, PRIORITIES, Option, counted, percent
from solvi_workbench import ui
from solvi_workbench.presentation.cards import spec_at
from solvi_workbench.ui import chosen_system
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
    disagreed = workspace.reviews.tally("system", sv.Filter(disagreed=True))
    queues = [
        (name, f"{count:,}", f"{workspace.teamwork.overdue(name):,}", f"{disagreed.get(name, 0):,}")
        for name, count in waiting.items()
    ]
    ui.table(["Queue", "Waiting", "Overdue", "Disagreements"], queues, "Nothing is waiting.")


def _queues(workspace: sv.Workspace) -> None:
    names = [*workspace.systems(), *workspace.reviews.other_queues()]
    if not names:
        ui.note("Each system has a queue. Build one first.")
        return
    chosen = chosen_system.name(workspace)
    name = st.selectbox(
        "Queue",
        names,
        names.index(chosen) if chosen in names else 0,
        key="queue",
        on_change=lambda: chosen_system.choose(workspace, st.session_state["queue"]),
        width=300,
    )
    _policy(workspace, name)
    _assign(workspace, name)
    if name in workspace.systems():
        _order(workspace, name)
        _define(workspace, name)
        _rename(workspace, name)


def _policy(workspace: sv.Workspace, name: str) -> None:
    """Only the fields that were edited are saved, so a colleague's change to another field is kept."""
    state, form = st.session_state, f"policy {name} {st.session_state.get('policies saved', 0)}"
    if f"{form} guidelines" not in state:
        state["policy shown"] = workspace.teamwork.policy(name)
    shown = state["policy shown"]
    due_shown, share_shown = float(shown.due_hours), shown.second_opinions * 100.0
    with st.form(form):
        guidelines = st.text_area("Guidelines, shown beside the question", shown.guidelines, key=f"{form} guidelines")
        with ui.row():
            due = st.number_input("Due after, in hours (0: never)", 0.0, 100_000.0, due_shown, 1.0, "%g", width=240)
            share = st.number_input("Second opinions in 100", 0.0, 100.0, share_shown, 5.0, "%g", width=240)
            if st.form_submit_button("Save", type="primary"):
                workspace.teamwork.set_policy(
                    name,
                    by=ui.named_person(),
                    guidelines=None if guidelines == shown.guidelines else guidelines,
                    due_hours=None if due == due_shown else due,
                    second_opinions=None if share == share_shown else share / 100,
                )
                state["policies saved"] = state.get("policies saved", 0) + 1
                ui.done("Saved.")


def _order(workspace: sv.Workspace, name: str) -> None:
    now, spec = workspace.teamwork.order(name), spec_at(workspace, workspace.versions.find(name).id)
    columns = [column.name for column in spec.columns if column.kind in ("number", "date")] if spec else []
    seen = [column for each in workspace.records.latest(name, 1) for column in each.trace.input]
    others = [column for column in seen if not spec or column not in {each.name for each in spec.columns}]
    names = list(dict.fromkeys(filter(None, [*columns, *others, now.column])))
    with st.form(f"order {name} {now}"):
        ui.section(
            "Order by what is at stake",
            f"Now: {now}. Spot checks always come first. In any other order than oldest first, one turn in ten goes "
            "to the oldest case and one to a random one. Automatic is expected cost once one mistake is known to be "
            "worse than another; a column multiplies the expected cost.",
        )
        with ui.row():
            order = ui.choice("Order", ORDERS, now.chosen, key=f"order {name} {now!r}", width=260)
            start = names.index(now.column) + 1 if now.column else 0
            column = st.selectbox("By the column", ["", *names], start, lambda each: each or "None", width=220)
            if st.form_submit_button("Use this order"):
                column = column if order not in ("auto", "oldest") else ""
                now = workspace.teamwork.set_order(name, order, by=ui.named_person(), column=column or None)
                ui.done(f"The queue of “{name}” is now worked {now}.")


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


def _labels(workspace: sv.Workspace, name: str, *kinds: str) -> dict[tuple[str, Option], str]:
    """Each label of the questions of these kinds, as a pair of question and label, with its words for a picker."""
    live = workspace.versions.find(name).id
    asked = [question.name for question in workspace.versions.body(live).questions if question.answer.kind in kinds]
    return {
        (question, label): f"{question}: {label}" if len(asked) > 1 else str(label)
        for question in asked
        for label in workspace.reviews.options(live, question).options
    }


def _define(workspace: sv.Workspace, name: str) -> None:
    if not (labels := _labels(workspace, name, "choice", "yes_no", "score", "labels", "ranking")):
        return
    defined = {question: workspace.teamwork.definitions(name, question) for question in dict(labels.keys())}
    with st.form(f"define {name}", clear_on_submit=True):
        ui.section("Define a label", "Reviewers see the definition under the label. An empty one removes it.")
        rows = [(words, text) for (of, label), words in labels.items() if (text := defined[of].get(str(label)))]
        ui.table(["Label", "Definition"], rows, "No label has a definition yet.")
        with ui.row():
            chosen = ui.choice("Label to define", labels, key=f"label to define {name}", width=280)
            text = st.text_input("What it means", max_chars=MAX_DEFINITION, width=420)
            if st.form_submit_button("Define"):
                if not chosen:
                    raise InputError("Choose a label first.")
                workspace.teamwork.define(name, chosen[1], text, question=chosen[0], by=ui.named_person())
                ui.done(f"“{chosen[1]}” has {'its' if text.strip() else 'no'} definition now.")


def _rename(workspace: sv.Workspace, name: str) -> None:
    if not (labels := _labels(workspace, name, "choice")):
        return
    with st.form(f"rename {name}"):
        ui.section("Rename or merge a label", "Give the name of another label to merge the two. No answer is lost.")
        with ui.row():
            question, old = ui.choice("Label", labels, next(iter(labels)), width=280)
            new = st.text_input("New name", width=280)
            if st.form_submit_button("Rename"):
                workspace.teamwork.rename(name, old, new, question=question, by=ui.named_person())
                ui.done(f"“{old}” is now “{new.strip()}”. The model follows when it is relearned.")
