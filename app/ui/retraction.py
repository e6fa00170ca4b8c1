"""The Knowledge page's preview of a retraction, and its confirmation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import Forbidden
from solvi_engine.public import Retraction, counted, value_like
from solvi_workbench import ui
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.summaries import summary
from solvi_workbench.ui import forms

RETRACTION_PARAMETERS = {"retract", "undo", "correct", "teller"}  # in the page's address


def draw_retraction(workspace: sv.Workspace) -> None:
    knowledge, asked = workspace.knowledge, st.query_params
    if "retract" in asked:
        title, act = f"Retract {_named(workspace, asked['retract'])}", partial(knowledge.retract, asked["retract"])
    elif "undo" in asked:
        title, act = "Undo a retraction", partial(knowledge.undo, asked["undo"])
    elif "correct" in asked:
        value = value_like(knowledge.item(asked["correct"]).value, asked.get("value", ""))
        title = f"Correct {_named(workspace, asked['correct'])} to {value}"
        act = partial(knowledge.correct, asked["correct"], value)
    else:
        period: dict[str, Any] = {name: asked.get(name) for name in ("since", "until")}
        title = f"Take back what {asked['teller']} said"
        act = partial(knowledge.retract_teller, asked["teller"], **period)
    _preview(workspace, title, act)


def _named(workspace: sv.Workspace, id: str) -> str:
    record = workspace.records.get(id)
    return str(workspace.knowledge.item(id))[:120] if record.kind == "fact" else f"the {summary(record)['about']}"


def _preview(workspace: sv.Workspace, title: str, act: Callable[..., Retraction]) -> None:
    if not ui.can("review"):
        raise Forbidden("A reviewer can propose this, and an admin can confirm it.")
    address = repr(st.query_params.to_dict())
    done: Retraction | None = st.session_state.get("taken back", {}).get(address)
    ui.show("parts.back", link("knowledge"), "All knowledge")
    ui.heading(
        title, "Done. The stored decisions stay as they were." if done else "A preview: nothing has changed yet."
    )
    result = done or ui.cached("retraction", (address, workspace.records.count()), partial(act, preview=True))
    counts = {
        "Answer changes": result.answer_changes,
        "Only the reason changes": result.justification_only,
        "Cannot be run again": result.not_rerun,
    }
    tiles = [(label, f"{len(affected):,}", "stored decisions") for label, affected in counts.items()]
    ui.show("parts.tiles", [("Facts taken back", f"{result.count:,}", "derived ones included"), *tiles])
    if result.labels or result.steps or result.steps_not_rerun:
        ui.show("parts.lines", result.lines()[:-1])
    queued = len(result.answer_changes) + len(result.not_rerun)
    if queued and not done:
        ui.note(f"Once confirmed, {counted(queued, 'decision goes', 'decisions go')} to the review queue.")
    with ui.row():
        if not done:
            _confirm(workspace, address, act)
        elif queued:
            system = [*result.answer_changes, *result.not_rerun][0].system
            ui.link_button("Review the changed cases", link("review", system=system, cause="changed"))
        forms.downloads(result.table, "retraction diff")
    *decisions, taken, restored = st.tabs([*counts, "Facts taken back", "Facts restored"])
    for tab, affected in zip(decisions, counts.values(), strict=True):
        with tab:
            ui.show("knowledge.affected", affected, gist)
    for tab, facts in ((taken, result.taken_back), (restored, result.restored)):
        with tab:
            ui.show("knowledge.facts", facts[:200], "None.")


def _confirm(workspace: sv.Workspace, address: str, act: Callable[..., Retraction]) -> None:
    admin, item = ui.can("admin"), st.query_params.get("retract")
    if not (admin or item):
        return
    why = st.text_input("Why?", max_chars=2_000, width=420)
    if admin and st.button("Confirm", type="primary"):
        st.session_state["taken back"] = {address: act(why=why, by=ui.named_person())}
        st.rerun()
    proposed = item in [proposal.item for proposal in workspace.proposals.open()]
    if item and admin == proposed and st.button("Decline the proposal" if admin else "Propose it to an admin"):
        workspace.proposals.add(item, by=ui.named_person(), why=why, declines=admin)
        ui.go("knowledge")
