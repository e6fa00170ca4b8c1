"""Keeps the forms for a system's terms in step with what is in force, without losing a half-made edit."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Terms, Version, VersionBody, differences
from solvi_workbench import ui
from solvi_workbench.presentation import changes
from solvi_workbench.ui import changing


@dataclass
class TermEdit:
    """One person's form for one term."""

    opened_on: Version  # its fields were filled from this version
    based_on: Version  # the latest live version whose value of the term this person has seen
    key: str = field(default_factory=lambda: token_hex(4))
    first: Any = None  # what the fields held at the start
    value: Any = None  # what they hold now
    drawn: bool = False

    @property
    def touched(self) -> bool:
        return bool(self.value != self.first)


class TermForms:
    """The forms of one system, for one run of its page. Call `finish` once all of the page is drawn."""

    def __init__(self, workspace: sv.Workspace, live: Version) -> None:
        self.workspace, self.live = workspace, live
        first = workspace.versions.find(live.system, 1).id  # unlike the name, it never changes
        erasure = max(workspace.versions.erasure_in(each.id, look=False) for each in workspace.versions.of(live.system))
        # A form from before an erasure could bring the erased value back.
        self._edits: dict[str, TermEdit] = st.session_state.setdefault(f"edits {first} after {erasure}", {})
        self._outdated = False

    def edit(self, term: str, fields: Callable[[str, VersionBody], Any]) -> TermEdit:
        """Draw the form of a field of `Terms`. `fields` gets a key and a version, and returns what is filled in."""
        edit = self._edits.setdefault(term, TermEdit(self.live, self.live))
        above = st.container()
        value = fields(edit.key, self.workspace.versions.body(edit.opened_on.id))
        if not edit.drawn:
            edit.first, edit.drawn = value, True
        elif value != edit.value:
            changing.dismiss()  # what the panel shows is no longer what the form says
        edit.value = value
        if edit.touched:
            with above:
                self._show_clash(term, edit)
        elif edit.opened_on.id != self.live.id:
            del self._edits[term]
            self._outdated = True
        return edit

    def propose(self, *edits: TermEdit, **terms: Any) -> None:
        """Propose the `terms` that these `edits` stand for."""
        based_on = min((edit.based_on.number for edit in edits if edit.touched), default=self.live.number)
        changing.propose(self.workspace, self.live.system, "revised", based_on=based_on, **terms)

    def finish(self, saved: Collection[str] | None) -> None:
        """Draw the page again if a form must be filled afresh. `saved` names the terms of a change that went live."""
        for term, edit in list(self._edits.items()) if saved is not None else ():
            if term in (saved or ()) or not edit.touched:
                del self._edits[term]
        if self._outdated or saved is not None:
            st.rerun()

    def _show_clash(self, term: str, edit: TermEdit) -> None:
        seen, now = (Terms.of(self.workspace.versions.body(each.id)) for each in (edit.based_on, self.live))
        clash = next((each for each in differences(seen, now) if each.term == term), None)
        if clash is None:
            edit.based_on = self.live
            return

        def keep() -> None:
            edit.based_on = self.live
            changing.dismiss()

        def start_again() -> None:
            self._edits.pop(term, None)
            changing.dismiss()

        ui.show("report.clash", changes.title(clash), clash.after, self.live.number)
        with ui.row():
            st.button("Start again from what is in force", key=f"{edit.key} again", on_click=start_again)
            st.button("Keep my edit, to replace it", key=f"{edit.key} keep", on_click=keep)
