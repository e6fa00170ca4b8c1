"""The Knowledge page's preview of a retraction, its confirmation, and what a decision's record shows of one."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import Forbidden, NotFound
from solvi_engine.public import OpenProposal, Retraction, StoredDecision, counted, value_like
from solvi_workbench import ui
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.summaries import summary
from solvi_workbench.ui import forms

RETRACTION_PARAMETERS = {"retract", "undo", "correct", "teller"}  # in the page's address


def draw_retraction(workspace: sv.Workspace) -> None:
    knowledge, asked, value = workspace.knowledge, st.query_params, None
    if "retract" in asked:
        title, act = f"Retract {_named(workspace, asked['retract'])}", partial(knowledge.retract, asked["retract"])
    elif "undo" in asked:
        title, act = "Undo a retraction", partial(knowledge.undo, asked["undo"])
    elif "correct" in asked:
        value = _right_value(workspace, asked["correct"])
        title = f"Correct {_named(workspace, asked['correct'])} to {value}"
        act = partial(knowledge.correct, asked["correct"], value)
    else:
        period: dict[str, Any] = {name: asked.get(name) for name in ("since", "until")}
        title = f"Take back what {asked['teller']} said"
        act = partial(knowledge.retract_teller, asked["teller"], **period)
    _preview(workspace, title, act, value)


def show_revisions(workspace: sv.Workspace, stored: StoredDecision) -> None:
    """On a decision's record. While it waits for a spot check, the system's answer stays hidden here too."""
    revisions = workspace.knowledge.revisions(stored.id)
    if any(final.waiting and final.answer is not None for final in stored.final.values()):
        revisions = [replace(one, answers=None) for one in revisions]
    if revisions:
        ui.show("revisions.card", revisions)


def _right_value(workspace: sv.Workspace, item: str) -> Any:
    """As it was typed or proposed. A proposal is remembered, since it is no longer open once it is confirmed."""
    if (id := st.query_params.get("proposal")) is None:
        return value_like(workspace.knowledge.item(item).value, st.query_params.get("value", ""))
    known = st.session_state.setdefault("proposed values", {})
    known |= {one.id: one.value for one in workspace.proposals.open() if one.id == id and one.item == item}
    if id not in known:
        raise NotFound("This proposal is no longer open.")
    return known[id]


def _named(workspace: sv.Workspace, id: str) -> str:
    record = workspace.records.get(id)
    return str(workspace.knowledge.item(id))[:120] if record.kind == "fact" else f"the {summary(record)['about']}"


def _preview(workspace: sv.Workspace, title: str, act: Callable[..., Retraction], value: Any) -> None:
    if not ui.can("review"):
        raise Forbidden("A reviewer can propose this, and an admin can confirm it.")
    address = repr(st.query_params.to_dict())
    done: Retraction | None = st.session_state.get("taken back", {}).get(address)
    if done and any(one.id == done.id and one.undone for one in workspace.knowledge.retractions()):
        done = None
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
    if lines := result.lines()[bool(result.count) : -1]:  # the tiles say the first and the last
        ui.show("parts.lines", lines)
    queued = len(result.answer_changes) + len(result.not_rerun)
    if queued and not done:
        ui.note(f"Once confirmed, {counted(queued, 'decision goes', 'decisions go')} to the review queue.")
    if not done and (proposals := _proposals(workspace, value)):
        ui.show("parts.lines", [f"{one.by} proposes this: “{one.why}”" for one in proposals])
    with ui.row():
        if not done:
            _confirm(workspace, address, act, value)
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


def _item() -> str | None:
    return st.query_params.get("retract") or st.query_params.get("correct")


def _proposals(workspace: sv.Workspace, value: Any) -> list[OpenProposal]:
    return [one for one in workspace.proposals.open() if (one.item, one.value) == (_item(), value)]


def _confirm(workspace: sv.Workspace, address: str, act: Callable[..., Retraction], value: Any) -> None:
    admin, item, proposals = ui.can("admin"), _item(), _proposals(workspace, value)
    if not admin and (proposals or not item):
        ui.note("An admin can confirm this.")
        return
    why = st.text_input("Why?", max_chars=2_000, width=420)
    if admin and st.button("Confirm", type="primary"):
        st.session_state["taken back"] = {address: act(why=why, by=ui.named_person())}
        st.rerun()
    if item and admin == bool(proposals) and st.button("Decline the proposal" if admin else "Propose it to an admin"):
        workspace.proposals.add(item, by=ui.named_person(), why=why, value=value, declines=admin)
        ui.go("knowledge")
