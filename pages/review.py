"""The Review page: the queue's filter, the keyboard-driven desk of `review.js`, and bulk answers."""

from dataclasses import asdict, replace

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import CAUSES, PRIORITIES, Option, counted
from solvi_workbench import ui
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import render

_SHOWN = {"mine": "Assigned to me"} | {priority: f"{priority.capitalize()} priority" for priority in PRIORITIES}


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Review", "A number answers. Letters search the answers. Everything is saved as you go.")
    with ui.row():
        name = ui.pick_system(workspace, workspace.reviews.other_queues())
        chosen = _filter(workspace, name)
    reviewer = ui.person()
    if not reviewer:
        _ask_name()
        return
    settings = {"reviewer": reviewer, "filter": asdict(chosen), "round": st.session_state.get("bulk round", 0)}
    settings["frame"] = render("review.desk", _in_words(chosen))
    ui.script("outbox", "controls", "review", data=settings, key="review")
    waiting = workspace.reviews.tally("system")
    ui.show("review.elsewhere", {queue: count for queue, count in waiting.items() if queue != name})
    if name not in workspace.systems():
        return
    bulk = st.expander("Answer many at once", key="bulk", on_change="rerun")
    if bulk.open:
        with bulk:
            _bulk(workspace, reviewer, chosen)


def _filter(workspace: sv.Workspace, name: str) -> sv.Filter:
    if name not in workspace.systems():
        return sv.Filter(name)
    body = workspace.versions.body(workspace.versions.find(name).id)
    questions, answer = [question.name for question in body.questions], body.questions[0].answer
    wanted = asked if (asked := st.query_params.get("cause")) in CAUSES else None
    question = suggestion = None
    with st.popover("Filter", icon=":material/filter_list:"):
        cause = ui.choice("Reason", CAUSES, wanted, placeholder="Any")
        if len(questions) > 1:
            question = st.selectbox("Question", questions, None, placeholder="Any")
        if body.built and answer.is_listed:
            suggestion = st.selectbox("Likeliest answer", list(map(str, answer.options)), None, placeholder="Any")
        text = st.text_input("Containing", placeholder="Any words").strip()
        show = ui.choice("Show", _SHOWN, placeholder="All")
    drawn = True if st.query_params.get("drawn") else None
    priority, assignee = (None, ui.person()) if show == "mine" else (show, None)
    return sv.Filter(name, question, cause, suggestion, text, drawn, priority, assignee)


def _in_words(chosen: sv.Filter) -> list[str]:
    parts = [
        chosen.drawn and "Drawn at random, for relearning or a spot check",
        chosen.cause and CAUSES[chosen.cause],
        chosen.question,
        chosen.suggestion and f"Likeliest: {chosen.suggestion}",
        chosen.text and f"Containing “{chosen.text}”",
        chosen.priority and _SHOWN[chosen.priority],
        chosen.assignee and _SHOWN["mine"],
    ]
    return [part for part in parts if part]


def _ask_name() -> None:
    def keep() -> None:
        st.session_state["person"] = st.session_state["first name"].strip()

    with st.form("name", width=420):
        st.text_input("Who is reviewing?", key="first name", max_chars=100, help="It is recorded with each answer.")
        st.form_submit_button("Start reviewing", type="primary", on_click=keep)


def _bulk(workspace: sv.Workspace, reviewer: str, chosen: sv.Filter) -> None:
    reviews = workspace.reviews
    chosen = replace(chosen, drawn=False, up_to=workspace.records.count())  # what comes in later is not included
    backlog = reviews.backlog(chosen, reviewer, lead=False)
    count = backlog.waiting - backlog.held_by_others - backlog.meant_for_others

    def answer_all(answer: Option, note: str, new: bool) -> None:
        try:
            st.session_state["bulk ids"] = ids = reviews.answer_all(reviewer, chosen, answer, note=note, new_label=new)
            _changed(f"Answered {counted(len(ids), 'case')} with “{answer}”.")
        except sv.SolviError as error:
            ui.flash(str(error), "bad")

    def undo() -> None:
        ids = st.session_state.pop("bulk ids", [])
        reviews.undo(*ids, reviewer=reviewer)
        _changed(f"Took back {counted(len(ids), 'answer')}.")

    if st.session_state.get("bulk ids"):
        st.button("Undo the last bulk answer", on_click=undo)
    first = reviews.peek(chosen, 5)
    if not first or not count:
        ui.note("No waiting case matches the filter. Spot checks are never answered in bulk.")
        return
    if not chosen.question and len(reviews.tally("question", chosen)) > 1:
        ui.note("Choose one question under Filter.")
        return
    ui.note(f"{counted(count, 'case matches', 'cases match')} the filter, apart from spot checks. The first:")
    ui.show("parts.lines", [gist(claim.input) for claim in first])
    allowed = reviews.options_of(first[0])
    if not allowed.is_listed:
        ui.note("Only a question with a list of answers can be answered in bulk.")
        return
    with ui.row():
        answer = st.selectbox(
            "Answer for all", allowed.options, None, accept_new_options=allowed.kind == "choice", width=280
        )
        note = st.text_input("Note for all", max_chars=4_000, width=280)
        arguments = (answer, note, allowed.find(answer) is None)
        st.button(
            f"Answer {counted(count, 'case')}",
            type="primary",
            disabled=answer is None,
            on_click=answer_all,
            args=arguments,
        )


def _changed(message: str) -> None:
    st.session_state["bulk round"] = st.session_state.get("bulk round", 0) + 1  # the desk starts afresh
    ui.flash(message)
