"""The Build page's questions about a file of documents: which column holds them, and which their fields or clauses."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Spec, Table
from solvi_workbench import ui
from solvi_workbench.ui.uploads import Upload

LONG_TEXT, LONG_DOCUMENT = 200, 1_000  # characters
KINDS = {"auto": "As recognised", "fields": "All are fields", "clauses": "All are clauses"}


class Documents(NamedTuple):
    """What a file seems to hold."""

    column: str | None  # of the longest texts, if any are long
    quoting: dict[str, sv.Answer] = {}  # the columns that those texts state
    likely: bool = False  # that this is what the file is for

    @property
    def has_fields(self) -> bool:
        return any(answer.kind == "field" for answer in self.quoting.values())


class DocumentChoice(NamedTuple):
    labels: list[str]
    options: dict[str, Any]  # of sv.build
    has_clauses: bool


def documents_in(table: Table, decisions: Sequence[str]) -> Documents:
    """`decisions` are the columns that look like a class of the case. Beside one, an id in the text is no field."""
    from solvi_engine.public import find_document, quoting_columns

    lengths = table.raw.head(50).astype("string").apply(lambda cells: cells.str.len().fillna(0).median())
    if not lengths.max() >= LONG_TEXT:
        return Documents(None)
    longest = str(lengths.idxmax())
    with suppress(sv.SolviError):
        quoting = quoting_columns(table, longest)
        fields = [name for name, answer in quoting.items() if answer.kind == "field"]
        clauses = len(fields) < len(quoting) and lengths.max() >= LONG_DOCUMENT
        values = set(decisions) <= quoting.keys() and any(find_document([name], table) for name in fields)
        return Documents(longest, quoting, bool(clauses or values))
    return Documents(longest)


def choose_documents(
    upload: Upload, table: Table, found: Documents, old: Spec | None, asked: Sequence[str]
) -> DocumentChoice | None:
    """None if the file is to be taken as decisions. Each answer starts from `old`, which has the questions `asked`."""
    from solvi_engine.public import quoting_columns

    names, likely = [column.name for column in table.columns], found.likely
    if old and set(asked) <= set(names):
        likely = bool(old.report.clauses)
    column = old.columns[0].name if old and old.report.clauses and old.columns[0].name in names else found.column
    words = "Read fields out of each document" if found.has_fields else "Find clauses in long documents"
    if not column or not st.toggle(words, likely, key=f"clauses {upload.id} {column} {likely}"):
        return None
    ui.section("1. Which column holds the document?")
    document = st.selectbox("Document", names, names.index(column), width=360, label_visibility="collapsed")
    quoting = upload.once("clauses", document, lambda: quoting_columns(table, document))
    noun = "fields" if Documents(document, quoting).has_fields else "clauses"
    ui.section(f"2. Which columns hold its {noun}?", "Each holds a value or a quote, or a blank for “not stated”.")
    others = [name for name in names if name != document]
    start = [name for name in asked if name in others] or list(quoting)
    labels = st.multiselect(noun.title(), others, start, label_visibility="collapsed")
    before = (old.settings.answer if old and old.report.clauses else None) or "auto"
    about = "A field is answered with its value, and a clause with a whole passage."
    chosen = ui.choice("Kind of answer", KINDS, before, help=about, width=360)
    if chosen == "auto":
        ui.show("parts.lines", [f"“{name}” {_described(quoting.get(name))}." for name in labels[:12]])
    upload.show(table)
    recognised = any(quoting[name].kind == "span" for name in labels if name in quoting)
    clauses = recognised if chosen == "auto" else chosen == "clauses"
    return DocumentChoice(labels, {"document": document, "answer": chosen}, clauses)


def choose_field(upload: Upload, table: Table, label: str, old: Spec | None) -> DocumentChoice | None:
    """For a column that was picked as the decision, and whose values stand in a text. None if it holds no field."""
    from solvi_engine.public import find_document

    if not (document := upload.once("field", label, lambda: find_document([label], table))):
        return None
    ui.notice(f"The values of “{label}” stand in “{document}”, so each can be read out of its text, with its quote.")
    start = not old or bool(old.report.clauses)
    if not st.checkbox("Read it out of the text", start, key=f"field {upload.id} {label} {start}"):
        return None
    return DocumentChoice([label], {"document": document, "answer": "fields"}, False)


def _described(answer: sv.Answer | None) -> str:
    if answer is None:
        return "is mostly not found in the document"
    return f"is a field that holds a {answer.notation.holds}" if answer.kind == "field" else "is a clause"
