"""Monitor's panels about versions: the one that waits, relearning, and going to another."""

from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Status, Version
from solvi_workbench import ui
from solvi_workbench.presentation import watching, wording
from solvi_workbench.presentation.cards import gist
from solvi_workbench.presentation.markup import link
from solvi_workbench.ui import changing


def candidate(workspace: sv.Workspace, status: Status) -> None:
    """The version that waits, against the live one."""
    if not (new := status.candidate) or not ui.can("admin") or status.version.archived:
        return
    name = status.version.system
    with st.container(border=True), ui.errors_as_notices():
        comparison = ui.cached("comparison", (new.id, status.decided), lambda: workspace.compare(name, new.number))
        ui.section(f"Version {new.number} against the live one")
        ui.show("parts.lines", wording.compared(comparison))
        same_terms = workspace.versions.body(new.id).based_on in (None, status.version.id)
        if not same_terms:
            ui.notice(
                "The terms have changed since it was made, and this comparison uses the earlier ones. It gets "
                "today's terms when you promote it, and you will see its new figures before it goes live.",
                "warn",
            )
        with st.container(horizontal=True):
            # A callback has the version that was on screen, even if a newer one has been learned since.
            st.button(
                f"Promote version {new.number}",
                key=f"promote {name}",
                type="primary" if status.candidate_promised else "secondary",
                on_click=changing.promote,
                args=(workspace, status.version, new, same_terms and status.candidate_promised),
            )
            ui.link_button("Read its report", link("report", system=name, version=new.number), False, "stretch")
        with st.expander("The cases that it would decide differently"):
            lists = {
                "Another answer": comparison.changed,
                "Now alone": comparison.now_alone,
                "Now to a person": comparison.now_handed,
            }
            first = "Another answer" if comparison.changed else "Now alone"
            options: dict[str, Any] = {"default": first, "required": True, "label_visibility": "collapsed"}
            ui.show("monitor.changes", lists[st.segmented_control("Show", list(lists), **options) or first][:100], gist)


def relearn(workspace: sv.Workspace, status: Status) -> None:
    name, by = status.version.system, ui.person()
    if words := watching.learning(status):
        if ui.can("admin"):
            ui.pointer(words, link("report", system=name, tab="Learning"), "Change that")
        else:
            ui.notice(words)
    if not ui.can("admin"):
        ui.note("An admin relearns and promotes.")
        return
    ui.note(
        "A version that is learned that way needs no extra labels, and its threshold is an estimate. For a proved "
        "one, relearn: its promise is set on a random sample of recent cases, which reviewers are asked to label. "
        "It does not go live until you promote it."
    )

    def work(progress: Any) -> str | None:
        result = workspace.relearn(name, by=by, progress=progress)
        return wording.waiting_for_labels(result) if result.waiting else None

    label = "Relearn" if status.labels_wanted is None else "Finish relearning"
    look: Any = "primary" if status.next_action[0] == "relearn" else "secondary"
    if st.button(label, type=look, disabled=bool(status.labels_wanted)):
        ui.start_job(work, f"relearn-{status.version.id}")


def others(workspace: sv.Workspace, status: Status, seen: int) -> None:
    live = status.version
    versions = {version.id: version for version in workspace.versions.of(live.system)}
    # The latest time at which each version went live, latest first.
    went_live: dict[str, str] = {}
    for _, time, id, _ in reversed(workspace.versions.promotions(live.system)):
        went_live.setdefault(id, time)
    earlier = {
        versions[id].number: f"{versions[id].number}, went live {wording.moment(time)}"
        for id, time in went_live.items()
        if id != live.id and not versions[id].retired
    }
    # A model that went live under a new number, to take over the terms, has been live too.
    used = {version.examples for version in versions.values() if version.was_live} - {None}
    unused = {
        version.number: f"{version.number}, made {wording.moment(version.time)}"
        for version in reversed(versions.values())
        if not version.was_live and version.examples not in used and not version.retired
    }
    if earlier:
        _go_to(workspace, live, seen, earlier, "Go back to version", "Roll back", "rolled back")
    if unused:
        _go_to(workspace, live, seen, unused, "A version that was never live", "Promote", "promoted")
    if status.spec and (earlier or unused):
        ui.note(
            "Another model gets today's terms: the conditions, lookups, promise, second model, left-out columns and "
            "key. An earlier version of the live model differs only in its terms, so it always brings them back."
            + " This system keeps learning, so a later version may replace the one that you choose."
            * status.keep_learning
        )


def _go_to(
    workspace: sv.Workspace, live: Version, seen: int, choices: dict[int, str], label: str, button: str, why: str
) -> None:
    with ui.row():
        # With a key, the choice stays while new versions join the list.
        number = ui.choice(label, choices, next(iter(choices)), width=340, key=f"{why} {live.system}")
        restore = st.checkbox("With its own terms, not today's", key=f"own terms {why}")
        if st.button(button):
            changing.propose(workspace, live.system, why, based_on=seen, version=number, restore_terms=restore)
