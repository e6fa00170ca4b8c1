"""The frame around every page: navigation, the style sheet, and errors as plain messages."""

from importlib import import_module
from typing import Any
from urllib.parse import unquote

import streamlit as st

import solvi_engine as sv
from solvi_workbench import ui
from solvi_workbench.markup import asset

SHEETS = ("style", "controls", "guard", "show")
PAGES = {
    "overview": ("Overview", "space_dashboard"),
    "build": ("Build", "construction"),
    "report": ("Report", "verified"),
    "decide": ("Decide", "call_split"),
    "review": ("Review", "inbox"),
    "monitor": ("Monitor", "monitoring"),
    "knowledge": ("Knowledge", "account_tree"),
    "backends": ("Back ends", "compare_arrows"),
    "records": ("Records", "receipt_long"),
    "arcade": ("Arcade", "sports_esports"),
    "playground": ("Playground", "science"),
}


def draw() -> None:
    st.set_page_config(None, asset("icon.svg"), "wide", 230)  # first, or the browser fetches a page's icon from afar
    pages = {name: _page(name, title, icon) for name, (title, icon) in PAGES.items()}
    st.session_state["pages"] = pages
    page = st.navigation(list(pages.values()))
    st.set_page_config(f"{page.title} · solvi workbench")
    st.logo(asset("logo.svg"), size="large")
    st.html(f"<style>{''.join(asset(f'{name}.css') for name in SHEETS)}</style>")
    with st.sidebar:
        remembered = st.context.cookies.get("solvi_name", "")
        st.session_state.setdefault("person", unquote(remembered))
        st.text_input("Your name", key="person", max_chars=100, placeholder="For the ledger")
        ui.script("shell", data={"name": st.session_state["person"]}, key="shell")
    slot = st.empty()  # always there, so that a notice does not shift and redraw the page
    if "flash" in st.session_state:
        with slot:
            ui.notice(*st.session_state.pop("flash"))
    page.run()


def _page(name: str, title: str, icon: str) -> Any:
    def run() -> None:
        try:
            import_module(f"solvi_workbench.pages.{name}").draw(ui.site().workspace)
        except sv.SolviError as error:
            ui.notice(str(error), "bad")

    return st.Page(run, title=title, icon=f":material/{icon}:", url_path=name, default=name == "overview")
