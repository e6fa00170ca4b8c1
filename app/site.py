"""The frame around every page: navigation, the style sheet, and errors as plain messages."""

from importlib import import_module
from typing import Any
from urllib.parse import unquote

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Who
from solvi_workbench import ui
from solvi_workbench.presentation.markup import asset, link
from solvi_workbench.ui import chosen_system
from solvi_workbench.ui.streamlit_internals import menu_heading

SHEETS = ("style", "streamlit", "controls", "groups", "guard", "show")
MENU = {  # By what people come to do. Each page has its title, its icon, and the scope that opening it takes.
    "": {"overview": ("Overview", "space_dashboard", "read")},
    "Make a system": {
        "build": ("Build", "construction", "admin"),
        "labelling": ("Labelling", "label", "read"),
        "policy": ("Policy", "gavel", "read"),
        "backends": ("Back ends", "compare_arrows", "admin"),
    },
    "Run it": {
        "decide": ("Decide", "call_split", "ask"),
        "review": ("Review", "inbox", "review"),
        "knowledge": ("Knowledge", "account_tree", "read"),
        "team": ("Team", "group", "read"),
    },
    "Check it": {
        "report": ("Report", "verified", "read"),
        "monitor": ("Monitor", "monitoring", "read"),
        "period": ("Period", "date_range", "read"),
        "records": ("Records", "receipt_long", "read"),
    },
    "Try things out": {
        "arcade": ("Arcade", "sports_esports", "read"),
        "playground": ("Playground", "science", "read"),
    },
}
PAGES = {name: details for group in MENU.values() for name, details in group.items()}


def draw() -> None:
    st.set_page_config(None, asset("icon.svg"), "wide", 230)  # First, or the browser fetches an icon online.
    try:
        who = ui.who()
    except sv.SolviError as error:
        ui.notice(str(error), "bad")
        return
    workspace = ui.site().workspace
    listed = _listed(workspace, who)
    pages = st.session_state["pages"] = {name: _page(name, who, name in listed) for name in PAGES}
    page = st.navigation(list(pages.values()), expanded=True)
    chosen_system.choose(workspace, st.query_params.get("system"))
    st.set_page_config(f"{page.title} · solvi workbench")
    st.logo(asset("logo.svg"), size="large")
    # No page offers a link that would only be refused.
    closed = [f'.sv a[href^="/{name}"] {{ display: none; }}' for name in PAGES if PAGES[name][2] not in who.scopes]
    firsts = {title: next(filter(listed.__contains__, names), None) for title, names in MENU.items() if title}
    headings = [menu_heading(title, first) for title, first in firsts.items() if first]
    st.html(f"<style>{''.join([*(asset(f'{name}.css') for name in SHEETS), *closed, *headings])}</style>")
    with st.sidebar:
        if who.name:
            ui.show("team.signed_in", who)
        else:
            _name_field()
        visitor = {"name": st.session_state.get("person"), "who": [who.name, who.role], "system": chosen_system.key()}
        ui.script("streamlit", "shell", data=visitor, key="shell")
    slot = st.empty()  # always there, so that a notice does not shift and redraw the page
    if "flash" in st.session_state:
        with slot:
            ui.notice(*st.session_state.pop("flash"))
    page.run()


def _listed(workspace: sv.Workspace, who: Who) -> set[str]:
    """The pages in this visitor's menu. One that their scopes allow still opens by its address."""
    allowed = {name for name, (_, _, scope) in PAGES.items() if scope in who.scopes}
    if "admin" in who.scopes:
        return allowed
    has_job = workspace.labellings() or workspace.labellings(archived=True)
    return allowed - {*MENU["Try things out"], *["labelling"] * (not has_job)}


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


def _page(name: str, who: Who, is_listed: bool) -> Any:
    title, icon, scope = PAGES[name]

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

    shown: Any = "visible" if is_listed else "hidden"
    return st.Page(
        run, title=title, icon=f":material/{icon}:", url_path=name, default=name == "overview", visibility=shown
    )
