"""Inputs that several pages ask for: lookups, learning, a download."""

from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st

import solvi_engine as sv
from solvi_engine.public import table_bytes
from solvi_workbench.presentation.watching import LEARNING


def keep_learning(key: str, current: bool) -> bool:
    label = "When it has learned a version that does well on cases that it has not seen"
    options = list(LEARNING)
    return bool(st.radio(label, options, options.index(current), LEARNING.__getitem__, key=key, horizontal=True))


def lookups(
    key: str, columns: Sequence[str], relations: Sequence[str], current: Sequence[sv.Lookup] = ()
) -> list[sv.Lookup]:
    """Facts to look up by one column. Lookups by other columns, made in Python, are kept."""
    relations = [
        name for name in dict.fromkeys([*relations, *(each.relation for each in current)]) if name not in columns
    ]
    if not relations:
        return list(current)
    first = current[0].column if current else None
    columns = list(dict.fromkeys([*columns, first] if first else columns))  # a new file may lack it
    with st.container(horizontal=True):
        column = st.selectbox(
            "Look up facts by", columns, columns.index(first) if first else None, key=f"{key} by", width=240
        )
        own = [each.relation for each in current if each.column == first]
        chosen = st.multiselect(
            "Facts to look up", relations, own, key=f"{key} facts", disabled=column is None, width=380
        )
    return [
        *(sv.Lookup(column, name) for name in chosen if column),
        *(each for each in current if each.column != first),
    ]


def download(label: str, content: str | Callable[[], str | bytes], name: str) -> None:
    """A download button. If `content` is a function, it is called only when the button is pressed."""
    st.download_button(label, content, name, icon=":material/download:", on_click="ignore")


def downloads(frame: Callable[[], pd.DataFrame], name: str) -> None:
    with st.container(horizontal=True, width="content"):
        download("Download CSV", lambda: table_bytes(frame(), ".csv"), f"{file_name(name)}.csv")
        download("Download Excel", lambda: table_bytes(frame(), ".xlsx"), f"{file_name(name)}.xlsx")


def file_name(name: str) -> str:
    return "".join(letter if letter.isalnum() else "-" for letter in name)[:80].strip("-") or "file"
