"""The fields for what mistakes and reviews cost, on Build and on Report, and the promise that they recommend."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import MAX_CURRENCY, MOST_COST, Option, Spec, Version
from solvi_workbench import ui
from solvi_workbench.presentation import money
from solvi_workbench.ui import changing
from solvi_workbench.ui.editing import TermForms


def cost_fields(key: str, start: sv.Costs | None, answers: Sequence[Option]) -> dict[str, Any]:
    """What is filled in, for `costs_from`. `answers` is empty where a cost cannot name any."""
    given: dict[str, Any] = {}
    with ui.row():
        for name, label in (("review", "Cost of a review"), ("mistake", "Cost of a mistake")):
            given[name] = _number(label, getattr(start, name, None), f"{key} {name}")
        currency = start.currency if start else ""
        given["currency"] = st.text_input("Currency", currency, MAX_CURRENCY, f"{key} currency", width=110).strip()
        for name, label in (("cases_a_day", "Cases a day"), ("reviews_a_day", "Reviews the team can do a day")):
            given[name] = _number(label, getattr(start, name, None), f"{key} {name}")
    names = list(map(str, answers))
    for part, label, each in (
        ("missed", "A cost of its own for missing", "Cost of a missed"),
        ("wrong", "A cost of its own for wrongly giving", "Cost of a wrong"),
    ):
        prices = {answer: cost for answer, cost in getattr(start, part, {}).items() if answer in names}
        with ui.row():
            options: dict[str, Any] = {"key": f"{key} {part}", "placeholder": "No answer", "width": 285}
            chosen = st.multiselect(label, names, list(prices), select_all=False, **options) if names else []
            given[part] = {
                answer: _number(f"{each} {ui.literal(answer)}", prices.get(answer), f"{key} {part} {answer}")
                for answer in chosen
            }
    return given


def costs_from(given: dict[str, Any]) -> sv.Costs | None:
    """None where nothing is filled in."""
    if all(value in (None, "", {}) for value in given.values()):
        return None
    if given["review"] is None:
        raise InputError("Give the cost of a review too, or empty all the fields about costs.")
    if given["mistake"] is None and not (given["missed"] or given["wrong"]):
        raise InputError("Give the cost of a mistake too.")
    for answer in (answer for part in ("missed", "wrong") for answer, cost in given[part].items() if cost is None):
        raise InputError(f"Give the cost for “{answer}”, or take it off the list.")
    return sv.Costs(**given)


def on_build(
    workspace: sv.Workspace, existing: str | None, answers: Sequence[Option], can_recommend: bool
) -> tuple[dict[str, Any], str | None]:
    """The arguments of `build`, and why it cannot be built with them, if so. Untouched costs are not sent again."""
    now = workspace.money.costs(existing) if existing else None
    with st.expander("Money and capacity", expanded=bool(now)):
        ui.note(
            "Optional. With costs, the report prices each promise, and the queue puts first what is most at stake. "
            "They are saved when the build ends, whichever version is live."
        )
        given = cost_fields(f"build costs {now}", now, answers)
        label = "Choose the promise with the best net value that the team can staff"
        recommend = can_recommend and st.checkbox(label, key="build recommended")
    try:
        costs = costs_from(given)
    except InputError as error:
        return {"recommend": recommend}, str(error)
    problem = "To choose the promise, give the costs of a review and of a mistake." if recommend and not costs else None
    if now and not costs:
        problem = "Its costs are kept. To remove them, empty these fields on its report."
    return {"costs": None if costs == now else costs, "recommend": recommend}, problem


def money_and_capacity(terms: TermForms, spec: Spec) -> None:
    """The fields start from the costs as they were when the page was opened, or last saved here."""
    workspace, live, name, state = terms.workspace, terms.live, terms.live.system, st.session_state
    now, opened = workspace.money.costs(name), f"costs of {workspace.versions.find(name, 1).id}"
    seen, round = state.setdefault(f"{opened} {workspace.latest_erasure()}", (now, 0))

    def start_from(costs: sv.Costs | None) -> None:
        state[f"{opened} {workspace.latest_erasure()}"] = costs, round + 1

    ui.note("Costs order the queue, price the report and give the value on Overview. The promise stays as it is.")
    if seen != now:
        ui.notice(f"The costs were changed since this form was filled. Now: {' '.join(money.cost_lines(now))}", "warn")
        st.button("Start again from these costs", on_click=start_from, args=[now])
    answer = workspace.reviews.options(live.id, workspace.versions.body(live.id).questions[0].name)
    given = cost_fields(f"{opened} {workspace.latest_erasure()} {round}", seen, answer.options * answer.is_listed)
    if st.button("Save the costs", type="primary"):
        with ui.errors_as_notices():
            saved = workspace.money.set_costs(name, costs_from(given), by=ui.person(), instead_of=seen)
            start_from(saved)
            ui.done(f"Saved. {' '.join(money.cost_lines(saved))} The queue is worked {workspace.teamwork.order(name)}.")
    _recommendation(workspace, live)


def _recommendation(workspace: sv.Workspace, live: Version) -> None:
    found, why_not = money.recommended(workspace, live.system)
    if why_not:
        ui.note(why_not)
    if found:
        ui.show("money.card", **money.recommendation_parts(found))
        if found.best.provable and found.best != found.current and st.button("Use the recommended promise"):
            changing.propose(workspace, live.system, "recommended for its costs", based_on=live.number, **found.terms)


def _number(label: str, value: float | None, key: str) -> float | None:
    st.session_state.setdefault(key, value)  # A field that is given a value to start from cannot be emptied.
    return st.number_input(label, 0.0, MOST_COST, None, 1.0, "%.12g", key=key, width=195)
