"""What can this file of past decisions automate?"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath
from typing import Any, get_args

import streamlit as st

import solvi_engine as sv
from solvi_engine.built.building import estimate_slow
from solvi_engine.core.wording import counted, listed
from solvi_engine.documents.sides import find_pairs
from solvi_engine.learn.settings import SPOT_CHECKS
from solvi_engine.slow.configured import KINDS, missing_step
from solvi_engine.tables.columns import Column, Kind
from solvi_engine.tables.reading import Table
from solvi_engine.tables.values import category_key
from solvi_workbench import forms, ui
from solvi_workbench.data import contracts, products, refunds, tickets

LEAVE_OUT = "leave out"
COLUMNS_SHOWN = 36
LONG_DOCUMENT = 1_000  # characters
LABEL_NAMES = ("label", "category", "decision", "outcome", "class", "target", "answer", "result", "intent", "team", "y")
SAMPLES: dict[str, Callable[[], bytes]] = {
    "Support tickets": tickets.sample_file,
    "Refund requests": refunds.sample_file,
    "Contracts": contracts.sample_file,
    "Product pairs": products.sample_file,
}


def draw(workspace: sv.Workspace) -> None:
    ui.heading("Build", "Load a file of past decisions, and see how much of the work can be automated.")
    if job := ui.page_job():
        ui.go("report", system=job.result.name)
    upload = forms.upload("A table with one past case a row, and the decision in one column", "build") or _sample()
    if upload is None:
        return
    # A first, forgiving reading names the columns, so that a kind can be corrected even when the file is refused.
    first = upload.read("columns", like=(Column("", "text"),))
    names = [column.name for column in first.columns]

    document = upload.once("document", None, lambda: _document_column(first))
    finds_clauses = st.toggle("Find clauses in long documents", document is not None, key=f"clauses {upload.id}")
    label, table, chosen = _clauses(upload, first, document) if finds_clauses else _decisions(upload, first)
    with st.expander("The first rows, as they were read"):
        st.dataframe(table.frame.head(100).astype("string").apply(lambda cells: cells.str[:1_000]), hide_index=True)

    ui.show(
        "parts.section",
        "3. What must it promise?",
        "It answers alone only as far as it can keep this. The rest goes to a person.",
    )
    promise = forms.promise("build clauses", "max_risk", 0.03) if finds_clauses else forms.promise("build")
    others = [name for name in names if name not in (label if finds_clauses else [label])]
    with st.expander("More options"), st.container(horizontal=True):
        settings: dict[str, Any] = {
            "group": st.selectbox(
                "Keep together", others, None, help="Rows of one customer, say, count as one example."
            ),
            "time": st.selectbox(
                "Split by time", others, None, help="Learn from the oldest rows, measure on the newest."
            ),
            "spot_checks": st.number_input("Spot checks in 100", 0.0, 100.0, SPOT_CHECKS * 100, 1.0, format="%g") / 100,
            "seed": st.number_input("Seed", 0, 10**9, 0),
        }
    if lookups := forms.lookups("build", others, workspace.knowledge.relations()):
        settings["lookups"] = lookups
    settings["slow"] = _slow_path(upload, table, label, chosen.get("document"))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", PurePath(upload.name).stem[:100], max_chars=100, width=360).strip()
        pressed = st.button("Build", type="primary", disabled=not name)
    if name in workspace.systems():
        ui.notice(f"“{name}” exists. This build becomes its live version; the earlier ones are kept.", "warn")
    if pressed:
        settings |= promise | chosen | {"name": name, "by": ui.person()}
        ui.start_job(lambda progress: sv.build(label, table, storage=workspace, progress=progress, **settings))


def _decisions(upload: forms.Upload, first: Table) -> tuple[Any, Table, dict[str, Any]]:
    """The label, the table, and what was chosen for the build."""
    ui.show("parts.section", "1. Which column holds the decision?")
    names = [column.name for column in first.columns]
    label = st.selectbox("Decision column", names, _likely_label(first), width=360, label_visibility="collapsed")
    kinds, exclude = _correct_kinds(first, label, upload.id)
    table = upload.read(kinds=kinds | {label: "category"})
    labels = table.values(label)
    blank = (
        f" {counted(labels.count(None), 'row has', 'rows have')} no decision and will be left out."
        if None in labels
        else ""
    )
    ui.show("parts.lines", [f"{counted(len(labels), 'row')}.{blank}", *table.notes])
    chosen: dict[str, Any] = {"exclude": exclude}
    columns = [column for column in table.columns if column.name != label]
    if pairs := find_pairs(columns, None, len({category_key(str(each)) for each in set(labels) - {None}})):
        ui.notice(f"Each row looks like two records, with: {listed(field[0] for field in pairs.fields)}.")
        with st.container(horizontal=True):
            chosen["pairs"] = st.checkbox("Compare the two records", True)
            if chosen["pairs"]:
                chosen["one_counterpart"] = st.checkbox("One counterpart each", help="A second match goes to a person.")
                chosen["new_records"] = st.checkbox("New records", help="Later pairs will be of other records.")
    return label, table, chosen


def _clauses(upload: forms.Upload, first: Table, likely: str | None) -> tuple[Any, Table, dict[str, Any]]:
    from solvi_engine.documents.labelled import clause_columns

    names = [column.name for column in first.columns]
    ui.show("parts.section", "1. Which column holds the document?")
    document = st.selectbox("Document", names, names.index(likely or names[0]), width=360, label_visibility="collapsed")
    ui.show("parts.section", "2. Which columns hold its clauses?", "Each holds a quote, or a blank for “not stated”.")
    quoting = upload.once("clauses", document, lambda: clause_columns(first, document))
    others = [name for name in names if name != document]
    labels = st.multiselect("Clauses", others, quoting, label_visibility="collapsed")
    ui.show("parts.lines", [f"{counted(len(first.frame), 'document')}.", *first.notes])
    return labels, first, {"document": document}


def _document_column(table: Table) -> str | None:
    """A column of long texts, beside others that quote it."""
    from solvi_engine.documents.labelled import clause_columns

    lengths = table.raw.head(50).astype("string").apply(lambda cells: cells.str.len().fillna(0).median())
    with suppress(sv.SolviError):
        if lengths.max() >= LONG_DOCUMENT:
            return str(lengths.idxmax()) if clause_columns(table, str(lengths.idxmax()), least=15) else None
    return None


def _slow_path(upload: forms.Upload, table: Table, label: Any, document: str | None) -> str | None:
    names = [name for name in KINDS if not missing_step(name) and name != "encoder"]
    if not names:
        ui.show(
            "parts.text",
            "An LLM can answer some of the rest under the same promise. The Back ends page says how to add one.",
        )
        return None
    slow = st.selectbox(
        "System 2: who gets the rest before a person does?", names, None, placeholder="Nobody", width=380
    )
    if slow:
        most = upload.once("estimate", (slow, label), lambda: estimate_slow(label, table, slow, document))
        cost = "at a price that is not set" if most.cost is None else f"costing about {most.cost:.4g}"
        ui.notice(
            f"Calibrating it sends examples to that model: at most {counted(most.calls, 'call')} and about "
            f"{most.tokens:,} tokens, {cost}.",
            "warn",
        )
    return slow


def _sample() -> forms.Upload | None:
    chosen = st.pills("No file at hand? Try a synthetic one", list(SAMPLES), key="sample")
    return forms.Upload(chosen, f"{chosen} sample.csv", SAMPLES[chosen](), {}) if chosen else None


def _likely_label(table: Table) -> int:
    columns = list(enumerate(table.columns))
    named = [place for place, column in columns if column.name.lower() in LABEL_NAMES]
    categories = [place for place, column in columns if column.kind == "category"]
    return named[0] if named else categories[-1] if categories else len(columns) - 1


def _correct_kinds(table: Table, label: str, file: str) -> tuple[dict[str, Kind], list[str]]:
    ui.show(
        "parts.section",
        "2. Were the other columns understood?",
        "Leave out any that is filled in only after the decision. Ids are never learned from.",
    )
    columns = [column for column in table.columns if column.name != label]
    if len(columns) > COLUMNS_SHOWN:
        more = st.multiselect("Further columns to correct", [column.name for column in columns[COLUMNS_SHOWN:]])
        columns = [column for place, column in enumerate(columns) if place < COLUMNS_SHOWN or column.name in more]
    kinds: dict[str, Kind] = {}
    exclude = []
    options: list[Any] = [*get_args(Kind), LEAVE_OUT]
    with st.container(horizontal=True):
        for place, column in enumerate(columns, 1):
            with st.container(border=True, width=225, gap="xsmall"):
                ui.show("parts.column", column.name, table.raw[column.name].head(50).dropna().astype(str).unique()[:4])
                kind = st.selectbox(
                    f"Kind of column {place}",
                    options,
                    options.index(column.kind),
                    key=f"kind {file} {column.name}",
                    label_visibility="collapsed",
                )
            if kind == LEAVE_OUT:
                exclude.append(column.name)
                kinds[column.name] = column.kind
            elif kind != column.kind:
                kinds[column.name] = kind
    return kinds, exclude
