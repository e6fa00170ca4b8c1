"""The frame around every page: navigation, the style sheet, and errors as plain messages."""

from importlib import import_module
from typing import Any
from urllib.parse import unquote

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Who
from solvi_workbench import ui
from solvi_workbench.presentation.markup import asset, link

SHEETS = ("style", "streamlit", "controls", "groups", "guard", "show")
PAGES = {  # its title, its icon, and the scope that opening it takes
    "overview": ("Overview", "space_dashboard", "read"),
    "build": ("Build", "construction", "admin"),
    "labelling": ("Labelling", "label", "read"),
    "report": ("Report", "verified", "read"),
    "decide": ("Decide", "call_split", "ask"),
    "review": ("Review", "inbox", "review"),
    "monitor": ("Monitor", "monitoring", "read"),
    "period": ("Period", "date_range", "read"),
    "knowledge": ("Knowledge", "account_tree", "read"),
    "records": ("Records", "receipt_long", "read"),
    "backends": ("Back ends", "compare_arrows", "admin"),
    "team": ("Team", "group", "read"),
    "arcade": ("Arcade", "sports_esports", "read"),
    "playground": ("Playground", "science", "read"),
}


def draw() -> None:
    st.set_page_config(None, asset("icon.svg"), "wide", 230)  # First, or the browser fetches an icon online.
    try:
        who = ui.who()
    except sv.SolviError as error:
        ui.notice(str(error), "bad")
        return
    pages = st.session_state["pages"] = {name: _page(name, *details, who) for name, details in PAGES.items()}
    page = st.navigation(list(pages.values()), expanded=True)
    st.set_page_config(f"{page.title} · solvi workbench")
    st.logo(asset("logo.svg"), size="large")
    # No page offers a link that would only be refused.
    closed = [f'.sv a[href^="/{name}"] {{ display: none; }}' for name in PAGES if PAGES[name][2] not in who.scopes]
    st.html(f"<style>{''.join([*(asset(f'{name}.css') for name in SHEETS), *closed])}</style>")
    with st.sidebar:
        if who.name:
            ui.show("team.signed_in", who)
        else:
            _name_field()
        visitor = {"name": st.session_state.get("person"), "who": [who.name, who.role]}
        ui.script("streamlit", "shell", data=visitor, key="shell")
    slot = st.empty()  # always there, so that a notice does not shift and redraw the page
    if "flash" in st.session_state:
        with slot:
            ui.notice(*st.session_state.pop("flash"))
    page.run()


def _name_field() -> None:
    """Ask for a name. It is stored under its own key, as Streamlit drops a field's state when the page changes."""
    state = st.session_state
    name = state.setdefault("person", unquote(st.context.cookies.get("solvi_name", "")))
    # A field for each name, which starts with it. One that is filled afterwards can first report itself as emptied.
    field = f"name field {name}"
    st.text_input(
        "Your name",
        name,
        key=field,
        max_chars=100,
        placeholder="For the records",
        on_change=lambda: state.update(person=state[field]),
    )


def _page(name: str, title: str, icon: str, scope: str, who: Who) -> Any:
    def run() -> None:
        st.session_state["page"] = name
        try:
            who.require(scope)
            import_module(f"solvi_workbench.pages.{name}").draw(ui.site().workspace)
        except sv.SolviError as error:
            if scope not in who.scopes:
                ui.pointer(str(error), "/", "Go to the Overview", "bad")
            elif set(st.query_params) - {"system", "job", "tab"}:  # the address itself is at fault
                ui.pointer(str(error), link(name), f"Go to {title}", "bad")
            else:
                ui.notice(str(error), "bad")

    shown: Any = "visible" if scope in who.scopes else "hidden"
    return st.Page(
        run, title=title, icon=f":material/{icon}:", url_path=name, default=name == "overview", visibility=shown
    )
