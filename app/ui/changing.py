"""The one way in which a page changes what is live: work the change out, show what will differ, then confirm it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from secrets import token_hex
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import Conflict, Forbidden
from solvi_engine.public import PolicyChange, PreparedChange, Progress, Version, counted
from solvi_workbench import ui
from solvi_workbench.presentation import changes, policy, wording
from solvi_workbench.presentation.cards import spec_at

_JOB = "change"  # the part of the page's address that names the job, so that a reload finds the change again


@dataclass
class PendingChange:
    prepared: PreparedChange
    why: str
    asked: dict[str, Any]  # the further arguments of `propose`
    saved: Version | None = None  # once it has gone live; Back, or another tab, may still lead to it
    conflict: str | None = None  # what a colleague did that keeps it from being saved


def last_seen(live: Version) -> int:
    """The number of the version that was live when this page was last drawn, and so when its button was pressed."""
    key = f"last seen {live.system}"
    seen: int = st.session_state.get(key, live.number)
    st.session_state[key] = live.number
    return seen


def propose(
    workspace: sv.Workspace, name: str, why: str, prepare: Callable[..., PreparedChange] | None = None, **asked: Any
) -> None:
    """Start to work out what is `asked`, by `prepare` or else by `Workspace.prepare`. `panel` shows the result."""

    def work(progress: Progress) -> PendingChange:
        prepared = (prepare or partial(workspace.prepare, name))(progress=progress, **asked)
        return PendingChange(prepared, why, asked | {"prepare": prepare})

    st.query_params[_JOB] = token = token_hex(6)
    ui.site().jobs.start(work, f"{_JOB}/{token}").finished.wait(0.3)


def promote(workspace: sv.Workspace, live: Version, new: Version, as_shown: bool) -> None:
    """A button's callback. A version that can go live `as_shown` does so at once; any other is proposed first."""
    name = live.system
    try:
        if not ui.can("admin"):
            raise Forbidden("Only an admin can change a system.")
        if not as_shown:
            return propose(workspace, name, "promoted", based_on=live.number, version=new.number)
        change = workspace.prepare(name, based_on=live.number, version=new.number)
        change.apply(by=ui.person(), why="promoted")
    except sv.SolviError as error:
        return ui.flash(str(error), "bad")
    status = workspace.status(name)
    return ui.flash(changes.went_live(change, status), wording.HEALTH[status.health][1])


def cost(workspace: sv.Workspace, live: Version) -> str:
    """Any new terms set the promise again, which calls System 2. If that is a back end, this says what it can cost."""

    def work() -> str:
        with suppress(sv.SolviError):  # a system that cannot be loaded cannot be changed either, and says so then
            system = workspace.built(live.system)
            if slow := system.definition.slow:
                return changes.most_it_costs(system, slow)
        return ""

    spec = spec_at(workspace, live.id)
    return ui.cached("cost of a change", live.id, work) if spec and spec.slow and spec.slow.settings else ""


def dismiss() -> None:
    st.query_params.pop(_JOB, None)


def abandon(live: Version) -> None:
    """Stand in for `panel` where no change can be made, so that a change that was on screen does not just vanish."""
    token = st.query_params.get(_JOB)
    job = ui.site().jobs.get(f"{_JOB}/{token}") if token else None
    if job and not (job.result and job.result.saved):
        reason = f"“{live.system}” is archived" if live.archived else "Only an admin can change a system"
        ui.notice(f"{reason}, so this change was not saved.", "bad")


def panel(workspace: sv.Workspace, live: Version) -> PendingChange | None:
    """Show the proposed change, if there is one. Returns it once it has gone live; the page must then be drawn again.

    Call it after the page's forms are drawn: Streamlit forgets what is typed in a field that a run does not reach.
    """
    if st.session_state.pop("went live", False):  # the notice that says so is at the top of the page
        ui.script("reveal", data={"top": True}, key="reveal")
    if not (token := st.query_params.get(_JOB)):
        return None
    found = ui.site().jobs.get(f"{_JOB}/{token}")
    if found is None:
        dismiss()
        ui.notice("The change that you were looking at is no longer held, as after a restart. Make it again.", "warn")
        return None
    with st.container(border=True, key="change"):
        ui.script("reveal", data={"job": token, "finished": found.finished.is_set()}, key="reveal")
        job = ui.follow_job(found.id)
        pending: PendingChange | None = job.result if job else None
        if pending and workspace.versions.name_of(pending.prepared.live.id) == live.system:
            return pending if _confirm(workspace, live, pending) else None
        if found.finished.is_set():
            st.button("Close", on_click=dismiss)
    return None


def _confirm(workspace: sv.Workspace, live: Version, pending: PendingChange) -> bool:
    change = pending.prepared
    if pending.saved:
        since = "" if pending.saved.id == live.id else f" Version {live.number} has since replaced it."
        ui.notice(f"This change was saved, and went live as version {pending.saved.number}.{since}")
        st.button("Close", on_click=dismiss)
        return False
    if pending.conflict or (change.live.id, change.live.system) != (live.id, live.system):
        _overtaken(workspace, live, pending)
        return False
    if changes.changes_nothing(change):
        ui.notice(changes.NOTHING)
        st.button("Close", on_click=dismiss)
        return False
    ui.show("report.differences", live.number, changes.rows(change), bool(change.report))
    if changes.has_idle_slow_path(change):
        ui.notice(changes.IDLE_SLOW_PATH, "warn")
    accepted = change.promised
    if not change.promised:
        ui.notice(changes.warning(change), "bad")
        accepted = st.checkbox("I accept that every case will go to a person", key=f"accept {st.query_params[_JOB]}")
    if isinstance(change, PolicyChange):
        accepted &= _policy_effects(change)
    with ui.row():
        pressed = st.button("Make it live", type="primary", disabled=not accepted)
        st.button("Cancel", on_click=dismiss)
    if not (pressed and accepted):
        return False
    try:
        by = ui.named_person() if isinstance(change, PolicyChange) else ui.person()
        pending.saved = change.apply(by=by, why=pending.why)
    except Conflict as error:
        pending.conflict = str(error)
        st.rerun()
    except sv.SolviError as error:
        ui.notice(str(error), "bad")
        return False
    status = workspace.status(live.system)
    ui.flash(changes.went_live(change, status), wording.HEALTH[status.health][1])
    dismiss()
    st.query_params.pop("version", None)
    st.session_state["went live"] = True
    return True


def _policy_effects(change: PolicyChange) -> bool:
    """Returns whether any concerns are accepted."""
    is_edition = change.differences[0].term == "edition"
    lost = f"{counted(len(change.lost), 'rule')} would lose the sentence, and so leave the table." * bool(change.lost)
    lists, promise = policy.change_lists(change), policy.PROMISE * bool(change.gained)
    ui.show("policy.effects", change, lost * is_edition, lists, policy.effect_words(change), promise)
    consent = f"I accept the {'rule' if change.gained else 'change'} despite these concerns"
    return not change.concerns or st.checkbox(consent, key=f"concerns {st.query_params[_JOB]}")


def _overtaken(workspace: sv.Workspace, live: Version, pending: PendingChange) -> None:
    """New terms stay based on what their author saw, so that a clash is found. Another model is compared afresh."""
    renamed = pending.prepared.live.id == live.id
    happened = "The system was renamed" if renamed else f"Version {live.number} went live"
    ui.notice(pending.conflict or f"{happened} after this change was worked out, so it was not saved.", "bad")
    asked: dict[str, Any] = pending.asked | ({"based_on": live.number} if "version" in pending.asked else {})
    with ui.row():
        st.button(
            "Work it out again", type="primary", on_click=lambda: propose(workspace, live.system, pending.why, **asked)
        )
        st.button("Cancel", on_click=dismiss)
