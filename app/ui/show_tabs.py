"""The shows as tabs of a Streamlit page."""

import secrets
from collections.abc import Sequence

import streamlit as st

from solvi_workbench.showcase.shows import Show, script
from solvi_workbench.showcase.visits import Visits

_VISITS = Visits()
_MOUNT = """
export default function mount({ parentElement, data, setTriggerValue }) {
  const holder = parentElement.firstElementChild ?? parentElement.appendChild(document.createElement("div"));
  holder.draw ??= stage(holder, (press) => holder.send(press));
  holder.send = (press) => setTriggerValue("press", press);
  holder.draw(data);
}"""


def draw_shows(shows: Sequence[type[Show]], key: str) -> None:
    """Only the open tab runs, and its title is part of the page's address."""
    titles = [show.title for show in shows]
    st.session_state.setdefault(key, wanted if (wanted := st.query_params.get("show")) in titles else titles[0])
    for show, tab in zip(shows, st.tabs(titles, key=key, on_change="rerun"), strict=True):
        if tab.open:
            if st.query_params.get("show", titles[0]) != show.title:
                st.query_params["show"] = show.title
            with tab:
                _draw(show)


def _draw(show: type[Show]) -> None:
    visitor, key = st.session_state.setdefault("visitor", secrets.token_hex(16)), f"show-{show.__name__}"

    def pressed() -> None:
        if press := st.session_state[key].get("press"):
            st.session_state[f"{key} reply"] = _VISITS.play(visitor, show, press)

    with st.container(), st.spinner("Getting ready"):
        reply = st.session_state.pop(f"{key} reply", None) or _VISITS.play(visitor, show)
    component = st.components.v2.component("solvi-show", js=script() + _MOUNT, isolate_styles=False)
    component(data=reply, key=key, on_press_change=pressed)
