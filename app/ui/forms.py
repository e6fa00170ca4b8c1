"""Inputs that several pages ask for: a file, a promise, a download."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Column, Table, list_sheets, load_table, table_bytes
from solvi_workbench import ui
from solvi_workbench.presentation.watching import LEARNING

T = TypeVar("T")
_LENIENT = (Column("", "text"),)  # as `like`, it lets a file be read although some cells do not fit their column
_DECIMALS = {"Work it out": None, "Point: 1,234.5": ".", "Comma: 1.234,5": ","}
_ORDERS = {"Work it out": None, "Day first: 31/12": True, "Month first: 12/31": False}
_ENCODINGS = {
    "Unicode or Western European": None,
    "Central European": "cp1250",
    "Cyrillic": "cp1251",
    "Greek": "cp1253",
    "Turkish": "cp1254",
    "Hebrew": "cp1255",
    "Arabic": "cp1256",
    "Baltic": "cp1257",
    "Japanese": "cp932",
    "Simplified Chinese": "gb18030",
    "Traditional Chinese": "cp950",
    "Korean": "cp949",
}


@dataclass(frozen=True)
class Upload:
    id: str
    name: str
    data: bytes
    reading: dict[str, Any]

    def read(self, purpose: str = "table", **options: Any) -> Table:
        return self.once(purpose, options, lambda: load_table(self.data, name=self.name, **self.reading, **options))

    def first_reading(self) -> Table:
        """Read the file leniently, so that its columns can be listed and corrected even if a strict read fails."""
        return self.read("columns", like=_LENIENT)

    def once(self, purpose: str, basis: object, work: Callable[[], T]) -> T:
        """A page is drawn again at each click; the file is read again only when something about it changed."""
        return ui.cached(purpose, (self.id, self.reading, basis), work)


def upload(label: str, key: str, on_change: Callable[[], Any] | None = None) -> Upload | None:
    formats = "CSV, TSV, Excel, JSON, JSON Lines, Parquet or SQLite"
    file = st.file_uploader(label, key=f"{key} file", help=formats, on_change=on_change)
    if file is None:
        return None
    plain = Upload(file.file_id, file.name, file.getvalue(), {})
    sheets = plain.once("sheets", None, lambda: list_sheets(plain.data, plain.name))
    with ui.row():
        reading: dict[str, Any] = {}
        if len(sheets) > 1:
            likely = plain.once("sheet", None, lambda: _likely_sheet(plain, sheets))
            reading["sheet"] = st.selectbox("Sheet or table", sheets, likely, key=f"{key} {plain.id}", width=260)
        with st.popover("Decimal mark, date order and letters", type="tertiary"):
            reading["decimal"] = _DECIMALS[st.radio("Decimal mark", list(_DECIMALS), key=f"{key} decimal")]
            reading["day_first"] = _ORDERS[st.radio("Date order", list(_ORDERS), key=f"{key} order")]
            encoding = st.selectbox("Letters of an older text file", list(_ENCODINGS), key=f"{key} encoding")
            reading["encoding"] = _ENCODINGS[encoding]
    return Upload(plain.id, plain.name, plain.data, reading)


def _likely_sheet(file: Upload, sheets: list[str]) -> int:
    """The position of the first sheet that is large enough to be a table and not a cover page."""
    for place, sheet in enumerate(sheets):
        with suppress(sv.SolviError):
            rows, columns = load_table(file.data, name=file.name, sheet=sheet, like=_LENIENT).frame.shape
            if rows >= 10 and columns >= 2:
                return place
    return 0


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
