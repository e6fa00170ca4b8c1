"""The search of the Records page. It is kept in the page's address, so that Back, a reload and a link all find it."""

from contextlib import suppress
from datetime import date

import streamlit as st

import solvi_engine as sv
from solvi_workbench import ui
from solvi_workbench.presentation import wording
from solvi_workbench.presentation.summaries import KINDS

_FIELDS = ("text", "kind", "system", "by", "since", "until")
_HELP = 'Records with all of these words. Write `"a phrase"` in quotes, and `C-17*` or `*part*` for part of a word.'


def address() -> dict[str, str]:
    """The search's part of the page's address."""
    return {name: value for name in (*_FIELDS, "before") if (value := st.query_params.get(name))}


def form(workspace: sv.Workspace) -> sv.Query:
    names = {name: name for name in workspace.systems()}
    names |= {name: f"{name} (archived)" for name in workspace.systems(archived=True)}
    given, state = address(), st.session_state
    given["system"] = workspace.versions.current_name(given.get("system", ""))
    state["search text"], state["search days"] = given.get("text", ""), _days(given)
    for name, known in (("kind", KINDS), ("system", names), ("by", wording.ROUTES)):
        state[f"search {name}"] = given[name] if given.get(name) in known else None
    with st.container(horizontal=True, key="search"):
        text = st.text_input(
            "Search", key="search text", on_change=_keep, placeholder="Whole words, part*, or a record's id", help=_HELP
        )
        kinds = {kind: wording.kind(kind) for kind in KINDS}
        kind = ui.choice("Kind", kinds, key="search kind", on_change=_keep, placeholder="Any", width=170)
        system = ui.choice("System", names, key="search system", on_change=_keep, placeholder="Any", width=180)
        by = ui.choice("Decided how", wording.ROUTES, key="search by", on_change=_keep, placeholder="Any", width=185)
        # The tuple in its state makes it a range. A default beside that would log a warning.
        st.date_input("Period (UTC)", key="search days", on_change=_keep, format="YYYY-MM-DD", width=250)
    return sv.Query(text, kind, system, by, None, *map(str, state["search days"]))


def page_start() -> int | None:
    return next(reversed(_starts()), None)


def pager(next_start: int | None) -> None:
    starts = _starts()
    if starts or next_start:
        with st.container(horizontal=True):
            st.button("Newer", disabled=not starts, on_click=_turn, args=[starts[:-1]])
            st.button("Older", disabled=not next_start, on_click=_turn, args=[[*starts, next_start]])


def _starts() -> list[int]:
    """Where each page after the first begins, up to this one."""
    return [int(part) for part in address().get("before", "").split("-") if part.isdecimal() and len(part) < 19]


def _turn(starts: list[int]) -> None:
    _go(address() | {"before": "-".join(map(str, starts))})


def _keep() -> None:
    values = [*(st.session_state[f"search {name}"] for name in _FIELDS[:4]), *map(str, st.session_state["search days"])]
    _go(dict(zip(_FIELDS, values, strict=False)))


def _go(query: dict[str, str]) -> None:
    st.query_params.from_dict({name: value for name, value in query.items() if value})


def _days(given: dict[str, str]) -> tuple[date, ...]:
    with suppress(ValueError):
        days = sorted(date.fromisoformat(given[name]) for name in ("since", "until") if name in given)
        return tuple(days) if all(abs(day.year - date.today().year) < 10 for day in days) else ()
    return ()
