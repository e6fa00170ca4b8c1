"""The Review page: the queue's filter, the keyboard-driven desk of `review.js`, and bulk answers."""

from dataclasses import asdict, replace

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import CAUSES, PRIORITIES, counted
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import link, render

_SCRIPTS = ["dom", "outbox", "held_cases", "controls", "field_control", "tag_control", "keys", "choice_list"]
_SCRIPTS += ["case_view", "desk_status", "desk_input", "review"]
_SHOWN = {"mine": "Assigned to me", "disagreed": "Disagreements"}
_SHOWN |= {priority: f"{priority.capitalize()} priority" for priority in PRIORITIES}
_LEFT_OUT = (
    "Spot checks, second opinions and cases that others hold are left out; so are reopened ones, unless "
    "the filter asks for them."
)


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Review", "Each answer shows its key. Everything is saved as you go.")
    with ui.row():
        name = ui.pick_system(workspace, workspace.reviews.other_queues())
        chosen = _filter(workspace, name)
    reviewer = ui.person()
    if not reviewer:
        _ask_name()
        return
    settings = {"reviewer": reviewer, "filter": asdict(chosen), "round": st.session_state.get("bulk round", 0)}
    settings["frame"] = render("review.desk", _in_words(chosen))
    ui.script(*_SCRIPTS, data=settings, key="review")
    waiting = workspace.reviews.tally("system")
    ui.show("review.elsewhere", {queue: count for queue, count in waiting.items() if queue != name})
    if of_job := next((each for each in workspace.labellings() if workspace.labelling(each).queue == name), None):
        st.fragment(_how_far, run_every=3)(workspace.labelling(of_job))
    elif name not in workspace.systems():
        return
    if (order := workspace.teamwork.order(name)).in_force != "oldest":
        ui.note(f"After the spot checks: {order}. Now and then an old or a random case comes, so that each is reached.")
    disagreed = (
        ui.can("admin") and not chosen.disagreed and workspace.reviews.tally("system", sv.Filter(disagreed=True))
    )
    ui.show("review.disagreements", name, disagreed.get(name) if disagreed else 0)
    if of_job:  # Each of its cases needs a look of its own.
        return
    live = workspace.versions.body(workspace.versions.find(name).id)
    if not any(question.answer.is_listed for question in live.questions):
        return
    bulk = st.expander("Answer many at once", key="bulk", on_change="rerun")
    if bulk.open:
        with bulk:
            _undo_bulk(workspace, reviewer, name)
            _bulk(workspace, reviewer, chosen)


def _how_far(job: sv.LabellingJob) -> None:
    with ui.errors_as_notices():
        ui.show("labelling.line", job.status())


def _filter(workspace: sv.Workspace, name: str) -> sv.Filter:
    if name not in workspace.systems():
        return sv.Filter(name, disagreed=st.query_params.get("show") == "disagreed" or None)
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
        text = st.text_input("Containing", placeholder="Any words, or a key").strip()
        offered = {key: words for key, words in _SHOWN.items() if key != "disagreed" or ui.can("admin")}
        linked = st.query_params.get("show")
        show = ui.choice("Show", offered, linked if linked in offered else None, placeholder="All")
        if wanted or linked:
            ui.link_button("Show everything", link("review", system=name), primary=False)
    drawn = True if st.query_params.get("drawn") else None
    priority, assignee = show if show in PRIORITIES else None, ui.person() if show == "mine" else None
    disagreed = True if show == "disagreed" else None
    return sv.Filter(name, question, cause, suggestion, text, drawn, priority, assignee, disagreed=disagreed)


def _in_words(chosen: sv.Filter) -> list[str]:
    parts = [
        chosen.drawn and "Drawn at random, for relearning or a spot check",
        chosen.cause and CAUSES[chosen.cause],
        chosen.question,
        chosen.suggestion and f"Likeliest: {chosen.suggestion}",
        chosen.text and f"Containing “{chosen.text}”",
        chosen.priority and _SHOWN[chosen.priority],
        chosen.assignee and _SHOWN["mine"],
        chosen.disagreed and _SHOWN["disagreed"],
    ]
    return [part for part in parts if part]


def _ask_name() -> None:
    def keep() -> None:
        st.session_state["person"] = st.session_state["first name"].strip()

    with st.form("name", width=420):
        st.text_input("Who is reviewing?", key="first name", max_chars=100, help="It is recorded with each answer.")
        st.form_submit_button("Start reviewing", type="primary", on_click=keep)


def _undo_bulk(workspace: sv.Workspace, reviewer: str, name: str) -> None:
    """The last bulk answer is read from the ledger, so it can be undone after a reload and from any browser."""
    # After an undo, the bulk answer before it is not offered at once, or a double click would take both back.
    if st.session_state.get("bulk undone") == name or not (last := workspace.reviews.last_bulk(reviewer, name)):
        return
    total = len(last.reviews) + last.settled

    def undo() -> None:
        try:
            count = workspace.reviews.undo(*last.reviews, reviewer=reviewer, partly=True)
        except sv.SolviError as error:
            ui.flash(str(error), "bad")
            return
        st.session_state["bulk undone"] = name
        rest = f" The other {total - count:,} had since been answered by a colleague, reopened or taken back."
        _changed(f"Took back {counted(count, 'answer')}.{rest * (count < total)}", "warn" if count < total else "good")

    if last.reviews:
        with ui.row():
            st.button("Undo the last bulk answer", key=f"undo {last.time}", on_click=undo)
            ui.note(f"You answered {counted(total, 'case')} with “{last.answer}”, {wording.moment(last.time)}.")


def _bulk(workspace: sv.Workspace, reviewer: str, chosen: sv.Filter) -> None:
    reviews, state = workspace.reviews, st.session_state
    chosen = replace(chosen, drawn=False, up_to=workspace.records.count())  # what comes in later is not included
    count, first = reviews.preview_all(reviewer, chosen)
    if not count:
        ui.note(f"No waiting case can be answered in bulk. {_LEFT_OUT}")
        return
    if not chosen.question and len(reviews.tally("question", chosen)) > 1:
        ui.note("Choose one question under Filter.")
        return
    ui.note(f"{counted(count, 'case matches', 'cases match')} the filter. {_LEFT_OUT} The first:")
    ui.show("parts.lines", [gist(claim.input) for claim in first])
    allowed = reviews.options_of(first[0])
    if not allowed.is_listed:
        ui.note("Only a question with a list of answers can be answered in bulk.")
        return
    form = f"bulk {chosen.system} {state.get('bulk round', 0)}"

    def answer_all() -> None:
        picked, new, note = state[f"{form} answer"], state.get(f"{form} new", "").strip(), state[f"{form} note"]
        answer = new or picked
        try:
            if (picked is None) != bool(new):
                raise InputError("Nothing was answered. Choose an answer from the list, or else give a new label.")
            ids = reviews.answer_all(reviewer, chosen, answer, note=note, new_label=bool(new))
        except sv.SolviError as error:
            state["bulk problem"] = str(error)
            return
        state.pop("bulk undone", None)
        short = len(ids) < count
        rest = f" The other {count - len(ids):,} had been taken by a colleague, or no longer waited."
        _changed(f"Answered {counted(len(ids), 'case')} with “{answer}”.{rest * short}", "warn" if short else "good")

    # A form sends what is typed together with the click, however soon that follows.
    with st.form(form, border=False, enter_to_submit=False), ui.row():
        st.selectbox("Answer for all", allowed.options, None, key=f"{form} answer", width=240)
        if allowed.kind == "choice":
            st.text_input("Or a new label", key=f"{form} new", max_chars=200, width=180)
        st.text_input("Note for all", key=f"{form} note", max_chars=4_000, width=280)
        st.form_submit_button(
            f"Answer {counted(count, 'case')}", key=f"{form} send", type="primary", on_click=answer_all
        )
    if problem := state.pop("bulk problem", None):
        ui.notice(problem, "bad")


def _changed(message: str, tone: str) -> None:
    st.session_state["bulk round"] = st.session_state.get("bulk round", 0) + 1  # the desk starts afresh
    ui.flash(message, tone)
