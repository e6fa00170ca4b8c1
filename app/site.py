"""The frame around every page: navigation, the style sheet, and errors as plain messages."""

from importlib import import_module
from typing import Any
from urllib.parse import unquote

import streamlit as st

import solvi_engine as sv
from solvi_engine.team.accounts import Who
from solvi_workbench import ui
from solvi_workbench.markup import asset

SHEETS = ("style", "controls", "guard", "show")
PAGES = {  # its title, its icon, and the scope that opening it takes
    "overview": ("Overview", "space_dashboard", "read"),
    "build": ("Build", "construction", "admin"),
    "report": ("Report", "verified", "read"),
    "decide": ("Decide", "call_split", "ask"),
    "review": ("Review", "inbox", "review"),
    "monitor": ("Monitor", "monitoring", "read"),
    "knowledge": ("Knowledge", "account_tree", "read"),
    "records": ("Records", "receipt_long", "read"),
    "backends": ("Back ends", "compare_arrows", "admin"),
    "team": ("Team", "group", "read"),
    "arcade": ("Arcade", "sports_esports", "read"),
    "playground": ("Playground", "science", "read"),
}


def draw() -> None:
    st.set_page_config(None, asset("icon.svg"), "wide", 230)  # first, or the browser fetches a page's icon from afar
    try:
        who = ui.who()
    except sv.SolviError as error:
        ui.notice(str(error), "bad")
        return
    pages = st.session_state["pages"] = {name: _page(name, *details, who) for name, details in PAGES.items()}
    page = st.navigation(list(pages.values()), expanded=True)
    st.set_page_config(f"{page.title} · solvi workbench")
    st.logo(asset("logo.svg"), size="large")
    st.html(f"<style>{''.join(asset(f'{name}.css') for name in SHEETS)}</style>")
    with st.sidebar:
        if who.name:
            ui.show("team.signed_in", who)
        else:
            st.session_state.setdefault("person", unquote(st.context.cookies.get("solvi_name", "")))
            st.text_input("Your name", key="person", max_chars=100, placeholder="For the ledger")
        ui.script("shell", data={"name": st.session_state.get("person"), "who": [who.name, who.role]}, key="shell")
    slot = st.empty()  # always there, so that a notice does not shift and redraw the page
    if "flash" in st.session_state:
        with slot:
            ui.notice(*st.session_state.pop("flash"))
    page.run()


def _page(name: str, title: str, icon: str, scope: str, who: Who) -> Any:
    def run() -> None:
        try:
            who.require(scope)
            import_module(f"solvi_workbench.pages.{name}").draw(ui.site().workspace)
        except sv.SolviError as error:
            ui.notice(str(error), "bad")

    shown: Any = "visible" if scope in who.scopes else "hidden"
    return st.Page(
        run, title=title, icon=f":material/{icon}:", url_path=name, default=name == "overview", visibility=shown
    )
