"""The Build page's questions about a file: which column holds the decision, and what the others are."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple, get_args

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Column, Kind, Table, clean_labels, counted, find_pairs, listed, question_about, telling
from solvi_workbench import ui
from solvi_workbench.ui.forms import Upload
from solvi_workbench.ui.samples import SAMPLES

LEAVE_OUT = "leave out"
COLUMNS_SHOWN = 36
LONG_TEXT, LONG_DOCUMENT = 200, 1_000  # characters
# The likeliest names of a decision column first.
LABEL_NAMES = (
    r"(.*[\W_])?(label|decision|outcome|verdict|approved|accepted|rejected)([\W_].*)?",
    r"(y|class|target|answer|result)\W*",
    r"(category|intent|team|topic)\W*",
)


class LabelChoice(NamedTuple):
    label: Any  # a column, or for documents, a list of them
    table: Table
    options: dict[str, Any]  # of sv.build


def choose_columns(upload: Upload) -> LabelChoice:
    first = upload.first_reading()
    longest, likely = upload.once("document", None, lambda: _document_column(first))
    if longest and st.toggle("Find clauses in long documents", likely, key=f"clauses {upload.id} {longest}"):
        return _clauses(upload, first, longest)
    return _decisions(upload, first)


def _decisions(upload: Upload, first: Table) -> LabelChoice:
    ui.section("1. Which column holds the decision?")
    names = [column.name for column in first.columns]
    likely = upload.once("label", None, lambda: _likely_label(first))
    label = st.selectbox("Decision column", names, likely, width=360, label_visibility="collapsed")
    labels = upload.once("labels", label, lambda: clean_labels(first.values(label))[0])
    answers = Counter(each for each in labels if each is not None)
    ui.show("build.answers", answers.most_common(8), len(answers), labels.count(None))

    ui.section(
        "2. Were the other columns understood?",
        "Leave out any that is filled in only after the decision. Ids are never learned from.",
    )
    others = [column for column in first.columns if column.name != label]
    labelled = [row for row, answer in enumerate(labels) if answer is not None]
    shares = upload.once(
        "telling", label, lambda: telling(others, {c.name: first.values(c.name) for c in others}, labels, labelled)
    )
    question = st.empty()
    kinds, exclude = _correct_kinds(first, others, upload.id)
    if words := question_about(shares, exclude):
        with question:
            ui.notice(words)
    table = upload.read(kinds=kinds | {label: "category"})
    ui.note(" ".join([f"{counted(len(labels), 'row')}.", *table.notes]))
    options: dict[str, Any] = {"exclude": exclude}
    if pairs := find_pairs([column for column in table.columns if column.name != label], None, len(answers)):
        ui.notice(f"Each row looks like two records, with: {listed(field[0] for field in pairs.fields)}.")
        with st.container(horizontal=True):
            options["pairs"] = st.checkbox("Compare the two records", True)
            if options["pairs"]:
                options["one_counterpart"] = st.checkbox(
                    "One counterpart each", help="A second match goes to a person."
                )
                options["new_records"] = st.checkbox(
                    "Later pairs will be of other records", upload.id in SAMPLES, help="Such as next month's offers."
                )
    return LabelChoice(label, table, options)


def _clauses(upload: Upload, first: Table, likely: str) -> LabelChoice:
    from solvi_engine.public import clause_columns

    names = [column.name for column in first.columns]
    ui.section("1. Which column holds the document?")
    document = st.selectbox("Document", names, names.index(likely), width=360, label_visibility="collapsed")
    ui.section("2. Which columns hold its clauses?", "Each holds a quote, or a blank for “not stated”.")
    quoting = upload.once("clauses", document, lambda: clause_columns(first, document))
    others = [name for name in names if name != document]
    labels = st.multiselect("Clauses", others, quoting, label_visibility="collapsed")
    ui.note(" ".join([f"{counted(len(first.frame), 'document')}.", *first.notes]))
    return LabelChoice(labels, first, {"document": document})


def _document_column(table: Table) -> tuple[str | None, bool]:
    """The column of the longest texts, if any are long, and whether they are documents that other columns quote."""
    from solvi_engine.public import clause_columns

    lengths = table.raw.head(50).astype("string").apply(lambda cells: cells.str.len().fillna(0).median())
    if not lengths.max() >= LONG_TEXT:
        return None, False
    longest = str(lengths.idxmax())
    with suppress(sv.SolviError):
        return longest, bool(lengths.max() >= LONG_DOCUMENT and clause_columns(table, longest, least=15))
    return longest, False


def _likely_label(table: Table) -> int:
    """Guess the position of the label column: by its name, or else the last column of categories."""
    fitting = [
        (place, column.name.lower())
        for place, column in enumerate(table.columns)
        if column.kind == "category" or table.frame[column.name].nunique() == 2
    ]
    every = [(place, column.name.lower()) for place, column in enumerate(table.columns) if column.kind != "date"]
    for pattern, among in zip(LABEL_NAMES, (fitting, every, every), strict=True):
        if named := [place for place, name in among if re.fullmatch(pattern, name)]:
            return named[-1]
    return fitting[-1][0] if fitting else len(table.columns) - 1


def _correct_kinds(table: Table, columns: list[Column], file: str) -> tuple[dict[str, Kind], list[str]]:
    if len(columns) > COLUMNS_SHOWN:
        more = st.multiselect("Further columns to correct", [column.name for column in columns[COLUMNS_SHOWN:]])
        columns = [column for place, column in enumerate(columns) if place < COLUMNS_SHOWN or column.name in more]
    kinds: dict[str, Kind] = {}
    exclude = []
    options: list[Any] = [*get_args(Kind), LEAVE_OUT]
    with st.container(horizontal=True, key="columns"):
        for column in columns:
            with st.container(border=True, gap="xsmall"):
                ui.show("build.column", column.name, table.raw[column.name].head(50).dropna().astype(str).unique())
                kind = st.selectbox(
                    f"Kind of {ui.literal(column.name)}",
                    options,
                    options.index(column.kind),
                    key=f"kind {file} {column.name} {column.kind}",
                    label_visibility="collapsed",
                )
            if kind == LEAVE_OUT:
                exclude.append(column.name)
                kinds[column.name] = column.kind
            elif kind != column.kind:
                kinds[column.name] = kind
    return kinds, exclude
