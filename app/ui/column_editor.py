"""The Build page's questions about a file: which column holds the decision, and what the others are."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import streamlit as st

from solvi_engine.public import (
    Column,
    Kind,
    Spec,
    Table,
    are_documents,
    find_pairs,
    kind_of_answer,
    listed,
    question_about,
    repeated_columns,
    sensitive_note,
    telling,
)
from solvi_workbench import ui
from solvi_workbench.ui.answer_kind import choose_answer
from solvi_workbench.ui.document_columns import choose_documents, choose_field, documents_in
from solvi_workbench.ui.samples import SAMPLES
from solvi_workbench.ui.uploads import COLUMNS_SHOWN, Upload, samples_of

LEAVE_OUT = "leave out"
# The likeliest names of a decision column first.
LABEL_NAMES = (
    r"(.*[\W_])?(label|decision|outcome|verdict|approved|accepted|rejected)([\W_].*)?",
    r"(y|class|target|answer|result)\W*",
    r"(category|intent|team|topic|tags?|labels|categories|intents|topics)\W*",
)
DESCRIBING_NAMES = (
    r"(.*[\W_])?(channel|source|lang|language|locale|country|customer|user|sender|from|id|text|message|body|subject)"
)


class LabelChoice(NamedTuple):
    label: Any  # a column, or for documents, a list of them
    table: Table
    options: dict[str, Any]  # of sv.build
    obstacle: str | None = None  # why nothing can be built from it yet
    has_clauses: bool = False


def choose_columns(upload: Upload, old: Spec | None, asked: Sequence[str]) -> LabelChoice:
    """Each answer starts from `old`, the system that is built again, which has the questions `asked`."""
    first = upload.first_reading()
    found = upload.once("document", None, lambda: documents_in(first, _decision_columns(first)))
    if chosen := choose_documents(upload, first, found, old, asked):
        return LabelChoice(chosen.labels, first, chosen.options, has_clauses=chosen.has_clauses)
    return _decisions(upload, first, old, asked)


def choose_key(upload: Upload, choice: LabelChoice, current: str | None, is_new: bool) -> str | None:
    """The column that identifies a case. A new system is offered the first id that no two rows share."""
    table, labels = choice.table, choice.label if isinstance(choice.label, list) else [choice.label]
    columns = {column.name: column for column in table.columns if column.name not in labels}

    def tells_rows_apart(name: str) -> bool:
        return bool(table.frame[name].notna().all() and table.frame[name].is_unique)

    ids = [name for name, column in columns.items() if column.kind == "id"]
    unique = upload.once("keys", ids, lambda: [name for name in ids if tells_rows_apart(name)])
    # In a pair, an id belongs to one of the two records, which may come again with another.
    # And a scanner gives other documents the same names tomorrow.
    offered = is_new and unique and not choice.options.get("pairs") and not are_documents(table.frame)
    start = unique[0] if offered else current
    names = {"": "None"} | {name: name for name in [*columns, *filter(None, [current])]}
    label = "Which column is a case's own id?"
    key: str = ui.choice(label, names, start or "", key=f"key {upload.id} {start}", width=360)
    if not key:
        ui.note("Without one, a case that comes again in another file is decided and queued again.")
        return None
    ui.note(
        f"A case that comes again with the same “{key}” is decided only once. If it has changed, the new decision "
        "replaces the old one, so do not choose a customer's id. Later files must have this column."
    )
    if key not in columns:
        ui.notice(f"This file has no column “{key}”. The cases to decide will still need it.", "warn")
    elif not upload.once("key", key, lambda: tells_rows_apart(key)):
        ui.notice(f"“{key}” is blank or repeated in some rows. Cases that share it would replace each other.", "warn")
    return key


def _decisions(upload: Upload, first: Table, old: Spec | None, asked: Sequence[str]) -> LabelChoice:
    ui.section("1. Which column holds the decision?")
    names = [column.name for column in first.columns]
    names += (spread := repeated_columns(names))
    likely = upload.once("label", None, lambda: _likely_label(first))
    lists = [name for name, own in spread.items() if names[likely] in own and name.endswith("s")]
    likely = next((names.index(name) for name in (*asked, *lists) if name in names), likely)
    joined = {name: f"{name}: its {len(own)} columns as one set of tags" for name, own in spread.items()}
    label = st.selectbox(
        "Decision column", names, likely, lambda name: joined.get(name, name), width=360, label_visibility="collapsed"
    )
    if label in spread:
        upload = replace(upload, reading=upload.reading | {"tags": label})
        first = upload.read("joined columns", lenient=True)
    if field := choose_field(upload, first, label, old):
        return LabelChoice(field.labels, first, field.options)
    answer, labels, obstacle = choose_answer(upload, first, label, old if label in asked else None)

    ui.section(
        "2. Were the other columns understood?",
        "Leave out any that is filled in only after the decision. Ids are never learned from.",
    )
    others = [column for column in first.columns if column.name != label]
    labelled = [row for row, answer in enumerate(labels) if answer is not None]
    shares = upload.once(
        "telling",
        (label, answer.kind),
        lambda: telling(others, {c.name: first.values(c.name) for c in others}, labels, labelled),
    )
    question = st.empty()
    kinds, exclude = correct_kinds(first, others, upload.id, old)
    if words := question_about(shares, exclude):
        with question:
            ui.notice(words)
    table = upload.read(kinds=kinds | {label: answer.column_kind})
    if words := sensitive_note(c.name for c in table.columns if c.name not in (label, *exclude) and c.kind != "id"):
        ui.notice(words, "warn")
    upload.show(table)
    options: dict[str, Any] = {"exclude": exclude, "kinds": kinds}
    options |= {"answer": answer.kind, "tolerance": answer.tolerance}
    count = len(set(labels) - {None}) if answer.kind == "classes" else 0
    if pairs := find_pairs([column for column in table.columns if column.name != label], None, count):
        ui.notice(f"Each row looks like two records, with: {listed(field[0] for field in pairs.fields)}.")
        with st.container(horizontal=True):
            sides = old.settings.pairs if old else None
            was_read_whole = old and not sides and pairs.fields[0][1] in (column.name for column in old.columns)
            options["pairs"] = st.checkbox("Compare the two records", not was_read_whole)
            if options["pairs"]:
                options["one_counterpart"] = st.checkbox(
                    "One counterpart each",
                    bool(sides and sides.one_counterpart),
                    help="A second match goes to a person.",
                )
                options["new_records"] = st.checkbox(
                    "Later pairs will be of other records",
                    sides.new_records if sides else upload.id in SAMPLES,
                    help="Such as next month's offers.",
                )
    return LabelChoice(label, table, options, obstacle)


def seems_unlabelled(table: Table) -> bool:
    """Whether it has texts, and no column that is a decision, or a field or a clause of theirs."""
    from solvi_engine.public import find_document

    if all(column.kind != "text" for column in table.columns) or len(table.frame) < 10 or _decision_columns(table):
        return False
    values = (column.name for column in table.columns if column.kind != "id")
    return not documents_in(table, ()).likely and not any(find_document([name], table) for name in values)


def _decision_columns(table: Table) -> list[str]:
    """Those with a few repeated values, but for those of a raw case, such as its channel."""
    found = []
    for column in table.columns:
        name, cells = column.name.lower(), table.frame[column.name].dropna()
        repeats = 2 <= cells.nunique() <= max(len(cells) / 2, 2) and column.kind != "date"
        named = any(re.fullmatch(pattern, name) for pattern in LABEL_NAMES)
        decides = named or (column.kind in ("category", "number") and not re.fullmatch(DESCRIBING_NAMES, name))
        if (repeats and decides) or kind_of_answer(name, cells.head(2_000).tolist()) == "tags":
            found.append(column.name)
    return found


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


def correct_kinds(
    table: Table, columns: list[Column], file: str, old: Spec | None
) -> tuple[dict[str, Kind], list[str]]:
    """The kinds that are not left to detection, and the columns to leave out."""
    corrected, left_out = (old.settings.kinds, old.settings.exclude) if old else ({}, ())
    before = {column.name: column.kind for column in (old.columns if old else ())} | corrected
    starts = {
        column.name: LEAVE_OUT if column.name in left_out else before.get(column.name, column.kind)
        for column in columns
    }
    hidden = [c.name for c in columns[COLUMNS_SHOWN:] if starts[c.name] == c.kind and c.name not in corrected]
    if hidden:
        more = st.multiselect("Further columns to correct", hidden)
        columns = [column for column in columns if column.name not in hidden or column.name in more]
    kinds: dict[str, Kind] = {}
    exclude = []
    options: list[Any] = [*get_args(Kind), LEAVE_OUT]
    with st.container(horizontal=True, key="columns"):
        for column in columns:
            with st.container(border=True, gap="xsmall"):
                ui.show("build.column", column.name, samples_of(table, column.name))
                kind = st.selectbox(
                    f"Kind of {ui.literal(column.name)}",
                    options,
                    options.index(starts[column.name]),
                    key=f"kind {file} {column.name} {starts[column.name]}",
                    label_visibility="collapsed",
                )
            if kind == LEAVE_OUT:
                exclude.append(column.name)
                kinds[column.name] = before.get(column.name, column.kind)
            elif kind != column.kind or column.name in corrected:
                kinds[column.name] = kind
    return kinds, exclude
