"""The Period page: what a system decided in a period and how well, to read here or to hand to a regulator or a board.

The choices are kept in the page's address, so that a reload and a link find the same report.
"""

from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import columns_of
from solvi_workbench import ui
from solvi_workbench.presentation.period import period_body, period_file
from solvi_workbench.ui import forms
from solvi_workbench.ui.groups import MOST_COLUMNS

EARLIEST, LATEST = date(2000, 1, 1), date(2200, 1, 1)
AT_ONCE = 20_000  # answers, up to which the report follows each choice without being asked for


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Period", "What a system decided in a period, and how well. For a regulator or a board.")
    with ui.row():
        name = ui.pick_system(workspace, archived=True)
        asked = _choices(workspace, name)
    with ui.row():
        _shortcuts(datetime.now(ZoneInfo(asked["timezone"])).date())
        large = sum(workspace.records.routes(name).values()) > AT_ONCE
        wanted = not large or st.button("Show the report", type="primary")
        st.space("stretch")
        if asked["start"] <= asked["end"]:
            file = f"{forms.file_name(name)}-{asked['start']}-to-{asked['end']}.html"
            forms.download("Download the report", lambda: period_file(workspace.report(name, **asked)), file)
    if not wanted:
        ui.note("This system has many decisions, so its report takes some seconds. Choose first, then show it.")
        return
    with ui.errors_as_notices(), st.empty():

        def progress(doing: str, done: float) -> None:
            if large:  # Drawing also lets another choice cut the work short.
                st.progress(done, doing)

        st.html(period_body(workspace.report(name, **asked, progress=progress)))


def _choices(workspace: sv.Workspace, name: str) -> dict[str, Any]:
    """The arguments of `Workspace.report`. The fields start from the address, and write back to it."""
    given, state, columns = st.query_params, st.session_state, columns_of(workspace, name)
    zone = next(each for each in (given.get("timezone"), st.context.timezone, "UTC") if each in _zones())
    began = datetime.fromisoformat(workspace.versions.of(name)[0].time)
    state["period from"] = _day(given.get("from")) or began.astimezone(ZoneInfo(zone)).date()
    state["period to"] = _day(given.get("to")) or datetime.now(ZoneInfo(zone)).date()
    state["period timezone"], state["period by"] = zone, list(dict.fromkeys(given.get_all("by")))[:MOST_COLUMNS]

    def kept(field: str) -> dict[str, Any]:
        return {"key": f"period {field}", "on_change": lambda: given.update({field: state[f"period {field}"] or []})}

    days: dict[str, Any] = {"min_value": EARLIEST, "max_value": LATEST, "format": "YYYY-MM-DD", "width": 140}
    columns += [each for each in state["period by"] if each not in columns]
    return {
        "start": st.date_input("From", **days, **kept("from")),
        "end": st.date_input("To", **days, **kept("to")),
        "timezone": st.selectbox("Time zone", _zones(), width=200, **kept("timezone")),
        "by": st.multiselect("Group by", columns, max_selections=MOST_COLUMNS, placeholder="Any column", **kept("by")),
    }


def _shortcuts(today: date) -> None:
    for label, months in (("Last month", 1), ("Last quarter", 3), ("Last year", 12)):
        end = today.replace(month=today.month - (today.month - 1) % months, day=1) - timedelta(days=1)
        period = {"from": str(end.replace(month=end.month - months + 1, day=1)), "to": str(end)}
        st.button(label, on_click=st.query_params.update, args=[period])


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())


def _day(text: str | None) -> date | None:
    with suppress(ValueError):
        return min(max(date.fromisoformat(text or ""), EARLIEST), LATEST)
    return None
