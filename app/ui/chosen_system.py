"""The system that a browser tab is about, from page to page.

It is kept as the id of its first version, which a new name does not change. `shell.js` puts that into a cookie, from
which the next session starts: after a reload, or in a new tab.
"""

from contextlib import suppress

import streamlit as st

import solvi_engine as sv


def key() -> str:
    return str(st.session_state.setdefault("system", st.context.cookies.get("solvi_system", "")))


def name(workspace: sv.Workspace) -> str | None:
    """What it is called today. It may be archived. None if the cookie is of another workspace, or there is none."""
    with suppress(sv.SolviError):
        if key() and workspace.versions.find(found := workspace.versions.name_of(key()), 1).id == key():
            return found
    return None


def choose(workspace: sv.Workspace, system: str | None) -> None:
    """A name that is no system's, such as that of a labelling job's queue, leaves the choice as it is."""
    with suppress(sv.SolviError):
        if system and (first := workspace.versions.find(workspace.versions.current_name(system), 1).id) != key():
            st.session_state["system"] = first
            st.session_state.pop("other queue", None)
