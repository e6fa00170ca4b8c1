"""The parts of the Records page that erase a person or a record."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Erasure, listed
from solvi_workbench import ui
from solvi_workbench.presentation.summaries import summary

MOST_LISTED = 30


def erase_person(workspace: sv.Workspace) -> None:
    ui.note(
        "Finds every record and example that holds a value as a whole word, in any case, and what is kept under that "
        "person's id. The ledger still verifies afterwards, and it records who erased and why, but not the value."
    )
    with st.form(f"find after {workspace.latest_erasure()}", border=False):  # so that an erasure empties it
        typed = st.text_area("Names, e-mail addresses or customer numbers, one on each line", height=80)
        asked = st.form_submit_button("Show what would go", type="primary")
    values = [line for line in typed.splitlines() if line.strip()]
    if asked and not values:
        ui.notice("Type a name, an address or a number first.", "bad")
    elif not _erasure(workspace, "a person", partial(workspace.erase_value, values), asked):
        _models(workspace)


def _models(workspace: sv.Workspace) -> None:
    if marked := workspace.erase_models(preview=True).retired:
        ui.section("Models that learned from erased examples")
        ui.note(
            f"They still hold what they learned, such as a text's words and meaning: {listed(marked.values(), 30)}."
        )
        _erasure(workspace, "models", workspace.erase_models, st.button("Erase these models…"))


def show_result(erasure: Erasure) -> None:
    lines = replace(erasure, pending=None).lines()  # That has a notice which stays up to date.
    ui.show("audit.erasure", lines, "warn" if erasure.kept or erasure.pending else "good")


def pending_notice(workspace: sv.Workspace) -> None:
    if workspace.pending_erasure():
        _while_pending(workspace)


@st.fragment(run_every=3)
def _while_pending(workspace: sv.Workspace) -> None:
    if pending := workspace.pending_erasure():
        lines = ["An erasure is not finished.", pending, "The server tries again every few seconds."]
        ui.show("audit.erasure", lines, "warn")
    else:
        ui.notice("The erasure is finished: its bytes are gone from the database's files.", "good")


def erase_record(workspace: sv.Workspace, record_id: str) -> None:
    asked = st.button("Erase…")
    _erasure(workspace, record_id, partial(workspace.erase, record_id), asked)


class _Previewed(NamedTuple):
    job: str
    erase: Callable[..., Erasure]
    options: dict[str, Any]


def _erasure(workspace: sv.Workspace, subject: str, erase: Callable[..., Erasure], asked: bool) -> bool:
    """Show a preview, then ask to confirm. What was previewed is erased, even if the form has changed since.

    Returns whether there is something to confirm.
    """
    state = f"erasure of {subject}"

    def preview(erase: Callable[..., Erasure], **options: Any) -> None:
        job = ui.site().jobs.start(lambda progress: erase(preview=True, progress=progress, **options))
        st.session_state[state] = _Previewed(job.id, erase, options)

    if asked:
        preview(erase)
    if not (previewed := st.session_state.get(state)) or not (job := ui.follow_job(previewed.job)):
        return False
    erasure: Erasure = job.result
    ui.show("audit.erasure", erasure.lines(), "warn" if erasure.changes_anything else "plain")
    if not erasure.changes_anything:
        return False
    shown, options = _choices(erasure, previewed)
    if options != shown:
        preview(previewed.erase, **options)
        st.rerun()
    if ids := [*erasure.records, *erasure.redacted]:
        ui.show("records.table", [(each, summary(each)) for each in map(workspace.records.get, ids[:MOST_LISTED])])
    if len(ids) > MOST_LISTED:
        ui.note(f"These are the first {MOST_LISTED} of {len(ids):,} records.")
    with st.form(f"confirm {subject}", border=False), ui.row():
        why = st.text_input("Why", placeholder="Such as: erasure request 2027-014")
        confirmed = st.form_submit_button("Erase for good", type="primary")
    if confirmed:
        by = ui.named_person()
        if not why.strip():
            ui.notice("Say why: the reason is recorded with the erasure.", "bad")
            return True
        del st.session_state[state]
        ui.site().jobs.forget_finished()
        ui.start_job(lambda progress: previewed.erase(by=by, why=why, progress=progress, **options), title="Erasing")
    return True


def _choices(erasure: Erasure, previewed: _Previewed) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that the preview was made with, and those that are chosen now."""
    shown: dict[str, Any] = {}
    chosen: dict[str, Any] = {}
    if ids := sorted([*erasure.followed, *erasure.leads]):
        shown["follow"] = sorted(erasure.followed)
        label = "Also erase everything about"
        chosen["follow"] = sorted(st.multiselect(label, ids, shown["follow"], key=f"follow {previewed.job}"))
    if erasure.learned:
        shown["models"] = previewed.options.get("models", False)
        label = "Also erase the models that learned from these examples. A live one is fitted again first."
        chosen["models"] = st.checkbox(label, shown["models"], key=f"models {previewed.job}")
    return shown, chosen
