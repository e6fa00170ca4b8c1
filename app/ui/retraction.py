"""The Knowledge page's preview of a retraction, its confirmation, and what a decision's record shows of one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
from solvi_workbench.presentation.summaries import summary, summary_today
from solvi_workbench.ui import forms

RETRACTION_PARAMETERS = {"retract", "undo", "correct", "teller", "retracted"}  # in the page's address


def draw_retraction(workspace: sv.Workspace) -> None:
    knowledge, asked, value = workspace.knowledge, st.query_params, None
    if "retracted" in asked:
        _done(workspace, asked["retracted"])
        return
    if "retract" in asked:
        title, act = f"Retract {_named(workspace, asked['retract'])}", partial(knowledge.retract, asked["retract"])
    elif "undo" in asked:
        title, act = f"Undo: {_in_words(workspace, asked['undo'])}", partial(knowledge.undo, asked["undo"])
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
    """As it was typed or proposed."""
    if (id := st.query_params.get("proposal")) is None:
        return value_like(workspace.knowledge.item(item).value, st.query_params.get("value", ""))
    for one in workspace.proposals.open():
        if (one.id, one.item) == (id, item):
            return one.value
    raise NotFound("This proposal is no longer open.")


def _named(workspace: sv.Workspace, id: str) -> str:
    record = workspace.records.get(id)
    return str(workspace.knowledge.item(id))[:120] if record.kind == "fact" else f"the {summary(record)['about']}"


def _in_words(workspace: sv.Workspace, retraction: str) -> str:
    return str(summary_today(workspace, workspace.ledger.get(retraction, "retraction"))["about"])[:160]


def _preview(workspace: sv.Workspace, title: str, act: Callable[..., Retraction], value: Any) -> None:
    if not ui.can("review"):
        raise Forbidden("A reviewer can propose this, and an admin can confirm it.")
    ui.show("parts.back", link("knowledge"), "All knowledge")
    ui.heading(title, "A preview: nothing has changed yet.")
    basis = (st.query_params.to_dict(), workspace.records.count())
    with _effects(result := ui.cached("retraction", basis, partial(act, preview=True))):
        if queued := len(result.sent_back):
            ui.note(f"Once confirmed, {counted(queued, 'decision goes', 'decisions go')} to the review queue.")
        if proposals := _proposals(workspace, value):
            ui.show("parts.lines", [f"{one.by} proposes this: “{one.why}”" for one in proposals])
        with ui.row():
            _confirm(workspace, act, value)
            forms.downloads(result.table, "retraction diff")


def _done(workspace: sv.Workspace, id: str) -> None:
    """Drawn from the ledger, so its address can be reloaded."""
    knowledge, count = workspace.knowledge, workspace.records.count()
    result = ui.cached("retraction", (id, count), partial(knowledge.retracted, id))
    entry = next(one for one in knowledge.retractions(-1) if one.id == result.id)
    ui.show("parts.back", link("knowledge"), "All knowledge")
    state = "It has been undone since." if entry.undone else "Done. The stored decisions stay as they were."
    ui.heading(_in_words(workspace, id), state)
    with _effects(result), ui.row():
        if result.sent_back and not entry.undone:
            system = result.sent_back[0].system
            ui.link_button("Review the changed cases", link("review", system=system, cause="changed"))
        if ui.can("admin") and not (entry.undone or entry.is_undo or entry.import_id):
            ui.link_button("Preview undoing it", link("knowledge", undo=entry.id), primary=False)
        forms.downloads(result.table, "retraction diff")


@contextmanager
def _effects(result: Retraction) -> Iterator[None]:
    """What is drawn within comes between the numbers and the lists."""
    counts = {
        "Answer changes": result.answer_changes,
        "Only the reason changes": result.justification_only,
        "Cannot be run again": result.not_rerun,
    }
    tiles = [(label, f"{len(affected):,}", "stored decisions") for label, affected in counts.items()]
    ui.show("parts.tiles", [("Facts taken back", f"{result.count:,}", "derived ones included"), *tiles])
    if lines := result.lines()[bool(result.count) : -1]:  # the tiles say the first and the last
        ui.show("parts.lines", lines)
    yield
    *decisions, taken, restored = st.tabs([*counts, "Facts taken back", "Facts restored"])
    for tab, affected in zip(decisions, counts.values(), strict=True):
        with tab:
            ui.show("knowledge.affected", affected, gist)
    for tab, facts in ((taken, result.taken_back), (restored, result.restored)):
        with tab:
            ui.show("knowledge.facts", facts[:200], "None.")
            if len(facts) > 200:
                ui.note("Showing the first 200.")


def _item() -> str | None:
    return st.query_params.get("retract") or st.query_params.get("correct")


def _proposals(workspace: sv.Workspace, value: Any) -> list[OpenProposal]:
    return [one for one in workspace.proposals.open() if (one.item, one.value) == (_item(), value)]


def _confirm(workspace: sv.Workspace, act: Callable[..., Retraction], value: Any) -> None:
    admin, item, proposals = ui.can("admin"), _item(), _proposals(workspace, value)
    if not admin and (proposals or not item):
        ui.note("An admin can confirm this.")
        return
    why = st.text_input("Why?", max_chars=2_000, width=420)
    if admin and st.button("Confirm", type="primary"):
        done = act(why=why, by=ui.named_person())
        ui.go("knowledge", retracted=str(done.id))
    if item and admin == bool(proposals) and st.button("Decline the proposal" if admin else "Propose it to an admin"):
        workspace.proposals.add(item, by=ui.named_person(), why=why, value=value, declines=admin)
        ui.go("knowledge")
