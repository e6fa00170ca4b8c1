"""The one way in which a page takes a table: the upload, its first rows as read, and the controls that correct them."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, get_args

import streamlit as st

import solvi_engine as sv
from solvi_engine.errors import TableError
from solvi_engine.public import Kind, Layout, Table, counted, list_sheets, load_table
from solvi_workbench import ui

T = TypeVar("T")
ROWS_SHOWN, COLUMNS_SHOWN = 20, 36
FORMATS = "CSV, TSV, text, Excel, JSON, JSON Lines, Parquet or SQLite, also in a ZIP or gzip file"
_AUTOMATIC: dict[Any, str] = {"": "Work it out"}
_SEPARATORS = {name: name.capitalize() for name in ("comma", "semicolon", "tab", "pipe", "space")}
_ENCODINGS = {
    "utf-8": "Unicode (UTF-8)",
    "utf-16": "Unicode (UTF-16)",
    "cp1252": "Western European",
    "mac-roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European",
    "iso8859-2": "Central European (ISO)",
    "cp1251": "Cyrillic",
    "koi8-r": "Cyrillic (KOI8)",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp874": "Thai",
    "cp1258": "Vietnamese",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
}
# For each option of `load_table`: its control's label and choices.
_CONTROLS: dict[str, tuple[str, dict[Any, str]]] = {
    "header_row": ("Header row", {0: "No header"} | {number: f"Row {number}" for number in range(1, 101)}),
    "separator": ("Separator", _SEPARATORS | {"none": "None: one text a line"}),
    "encoding": ("Encoding", _ENCODINGS),
    "keep_rows": ("Units and footer", {True: "Keep all rows"}),
    "day_first": ("Date order", {True: "Day first: 31/12", False: "Month first: 12/31"}),
    "decimal": ("Decimal mark", {".": "Point: 1,234.5", ",": "Comma: 1.234,5"}),
}


@dataclass(frozen=True)
class Upload:
    id: str
    name: str
    data: bytes
    reading: dict[str, Any]  # the options of `load_table` that the user has set
    preview: Any = field(default=None, compare=False)  # the place on the page that shows its first rows

    def read(self, purpose: str = "table", **options: Any) -> Table:
        kinds = self.reading.get("kinds", {}) | options.get("kinds", {})
        merged = self.reading | options | {"kinds": kinds}
        return self.once(purpose, options, lambda: load_table(self.data, name=self.name, **merged))

    def first_reading(self) -> Table:
        """Read the file leniently, so that its columns can be listed and corrected even if a strict read fails."""
        return self.read("columns", lenient=True)

    def once(self, purpose: str, basis: object, work: Callable[[], T]) -> T:
        """A page is drawn again at each click; the file is read again only when something about it changed."""
        return ui.cached(purpose, (self.id, self.reading, basis), work)

    def show(self, table: Table) -> None:
        """Put this reading into the preview. A sample has none yet, and gets one here."""
        head = table.frame.iloc[:ROWS_SHOWN, : 3 * COLUMNS_SHOWN].astype("string").fillna("")
        rows = list(zip(table.row_numbers, head.to_numpy().tolist(), strict=False))
        with self.preview or st.expander("The first rows, as they were read"):
            ui.show("parts.first_rows", table.columns[: head.shape[1]], rows, _summary(table), table.notes)


class _Outline(NamedTuple):
    layout: Layout
    samples: dict[str, list[str]]  # some cells of each column


Read = Callable[[Upload], Table]


def upload(label: str, key: str, on_change: Callable[[], Any] | None = None, **options: Any) -> Upload | None:
    """Ask for a file. The options are those of `corrected`."""
    file = st.file_uploader(label, key=f"{key} file", help=FORMATS, on_change=on_change)
    return corrected(Upload(file.file_id, file.name, file.getvalue(), {}), **options) if file else None


def corrected(file: Upload, *, read: Read | None = None, kinds: bool = True, fixed: Collection[str] = ()) -> Upload:
    """Show the file's first rows and the controls, and return it with the user's choices.

    If it cannot be read, only the controls are shown: the page says why, when it reads the file itself.

    Args:
        file: Its `reading` is where the controls start.
        read: How the page reads the file, if it looks for certain columns.
        kinds: False on a page that has controls for the kinds further down, or no use for them.
        fixed: The columns whose kinds a built system has settled.
    """

    def key(option: str) -> str:
        return f"reading {file.id} {option}"

    started = {option: file.reading.get(option, "") for option in _CONTROLS}
    chosen = {option: st.session_state.get(key(option), start) for option, start in started.items()}
    reading = {option: value for option, value in chosen.items() if value != ""}
    reading |= {"labels": file.reading["labels"]} if "labels" in file.reading else {}
    with st.container(border=True, key="reading"):
        controls, preview = st.container(horizontal=True, gap="small"), st.empty()
        with controls:
            reading |= _choose_sheet(file, reading.get("encoding"), read, key("sheet"))
        result = replace(file, reading=reading, preview=preview)
        outline = result.once("outline", tuple(fixed), lambda: _outline(result, read))
        with controls:
            for option, (label, names) in _CONTROLS.items():
                if option in reading or outline is None or getattr(outline.layout, option, "") is not None:
                    ui.choice(label, _AUTOMATIC | names, started[option], key=key(option), width=155)
        free = {name: cells for name, cells in (outline.samples if outline else {}).items() if name not in fixed}
        if kinds and free:
            own = _choose_kinds(free, file.reading.get("kinds", {}), key("kind"))
            result = replace(result, reading=reading | {"kinds": own}) if own else result
        if outline and (table := _read_anyhow(result, read)):
            result.show(table)
    return result


def _read_anyhow(file: Upload, read: Read | None) -> Table | None:
    for attempt in filter(None, (read, Upload.first_reading)):
        with suppress(TableError):
            return attempt(file)
    return None


def _outline(file: Upload, read: Read | None) -> _Outline | None:
    if (table := _read_anyhow(file, read)) is None:
        return None
    return _Outline(table.layout, {column.name: samples_of(table, column.name) for column in table.columns})


def samples_of(table: Table, name: str) -> list[str]:
    return list(table.raw[name].head(50).dropna().astype(str).unique())


def _choose_sheet(file: Upload, encoding: str | None, read: Read | None, key: str) -> dict[str, str]:
    def listed() -> list[str]:
        with suppress(TableError):
            labels = file.reading.get("labels")  # Of documents, only their table of labels has sheets.
            return list_sheets(labels, None, encoding) if labels else list_sheets(file.data, file.name, encoding)
        return []

    plain = replace(file, reading={})
    if len(sheets := plain.once("sheets", encoding, listed)) < 2:
        return {}
    likely = file.reading.get("sheet") or plain.once("sheet", sheets, lambda: _likely_sheet(plain, sheets, read))
    return {"sheet": st.selectbox("Sheet or table", sheets, sheets.index(likely), key=key, width=220)}


def _likely_sheet(file: Upload, sheets: list[str], read: Read | None) -> str:
    """The one with the columns that the page looks for, or else the first that is too large to be a cover page."""
    with suppress(TableError):
        if read and (sheet := read(file).layout.sheet) in sheets:
            return str(sheet)
    for sheet in sheets[:10]:
        with suppress(sv.SolviError):
            rows, columns = load_table(file.data, name=file.name, sheet=sheet, lenient=True).frame.shape
            if rows >= 10 and columns >= 2:
                return sheet
    return sheets[0]


def _choose_kinds(samples: Mapping[str, list[str]], start: Mapping[str, Kind], key: str) -> dict[str, Kind]:
    """The kinds that the user has set."""
    options, kinds = _AUTOMATIC | {kind: kind for kind in get_args(Kind)}, {}
    with st.expander("Kinds of the columns"):
        names, hidden = list(samples)[:COLUMNS_SHOWN], list(samples)[COLUMNS_SHOWN:]
        if hidden:
            names += st.multiselect("Further columns to correct", hidden, [name for name in hidden if name in start])
        with st.container(horizontal=True, key="kinds"):
            for name in names:
                with st.container(border=True, gap="xsmall"):
                    ui.show("build.column", name, samples[name])
                    label, first = f"Kind of {ui.literal(name)}", start.get(name, "")
                    kinds[name] = ui.choice(label, options, first, key=f"{key} {name}", label_visibility="collapsed")
    return {name: kind for name, kind in kinds.items() if kind}


def _summary(table: Table) -> str:
    found = table.layout
    parts = [
        counted(len(table.columns), "column"),
        found.header_row is not None and (f"header in row {found.header_row}" if found.header_row else "no header"),
        found.separator and f"separator: {found.separator}",
        found.encoding and f"encoding: {found.encoding}",
    ]
    return f"{counted(len(table.frame), 'row')}. Read as {', '.join(part for part in parts if part)}."
