"""The page of a record that is not a decision, and the tables of records that all of Records shares."""

from collections.abc import Sequence

import streamlit as st

import solvi_engine as sv
from solvi_engine.public import Record, call_story, effects_of, find_seq, retraction_story
from solvi_workbench import ui
from solvi_workbench.presentation.markup import link
from solvi_workbench.presentation.record_contents import contents
from solvi_workbench.presentation.summaries import summary, summary_today
from solvi_workbench.ui import record_search

SECTION_SIZE = 20


def is_withheld(workspace: sv.Workspace, record: Record) -> bool:
    """Someone who cannot review, such as an auditor, sees everything."""
    return ui.can("review") and workspace.reviews.is_withheld(record, ui.person())


def table(workspace: sv.Workspace, records: Sequence[Record]) -> None:
    rows = [(one, summary_today(workspace, one, is_withheld(workspace, one))) for one in records]
    ui.show("records.table", rows, record_search.address())


def what_it_says(workspace: sv.Workspace, record: Record) -> None:
    with ui.errors_as_notices():  # A damaged record is still shown as it is stored.
        if record.kind == "retraction":
            _retraction(workspace, record)
        elif record.kind == "call":
            _call(workspace, record)
        else:
            _any(workspace, record)


def what_happened_next(workspace: sv.Workspace, record: Record) -> None:
    later = [one.seq for one in workspace.reviews.history(record.id) if one.seq > record.seq]
    _section(workspace, "What happened next", later)


def _any(workspace: sv.Workspace, record: Record) -> None:
    values, named = contents(record)
    ui.show("records.contents", values)
    if record.kind == "fact":
        state = workspace.knowledge.item(record.id).state
        ui.pointer(f"Its state today: {state}.", link("knowledge", item=record.id), "See what hangs on it")
    for title, seqs in named:
        _section(workspace, title, seqs)
    if record.kind == "import":
        _effects(workspace, record)


def _call(workspace: sv.Workspace, record: Record) -> None:
    story = workspace.ledger.query(call_story, record)
    values, named = contents(record)
    ui.show("records.call", story, values.get("Facts"))
    for title, seqs in named:
        _section(workspace, title, seqs)


def _retraction(workspace: sv.Workspace, record: Record) -> None:
    story = workspace.ledger.query(retraction_story, record.seq)
    if story.undone and (undo := workspace.ledger.query(find_seq, story.undone)):
        ui.pointer("It was undone, and no longer counts.", link("records", id=undo.id), "See the undo", "warn")
    ui.show("records.retraction", story)
    for title, seqs in contents(record)[1]:
        _section(workspace, title, seqs)
    _section(workspace, "Facts that it took back", story.taken)
    _section(workspace, "Facts that it brought back", story.brought_back)
    _section(workspace, "What was put in their place", story.instead)
    instead = [workspace.ledger.query(find_seq, seq) for seq in story.instead]
    if not _effects(workspace, next((one for one in instead if one and one.kind == "import"), record)):
        ui.note("It sent no decision back to the queue.")


def _effects(workspace: sv.Workspace, cause: Record) -> bool:
    """Returns whether any decision was sent back."""
    effects = workspace.ledger.query(effects_of, cause)
    if effects.sent_back:
        rows = []
        for one in effects.sent_back[_heading("Sent back to the queue", len(effects.sent_back))]:
            decision, lost = (workspace.ledger.query(find_seq, seq or 0) for seq in (one.decision, one.lost))
            if decision:
                said = summary_today(workspace, lost, is_withheld(workspace, lost)) if lost else None
                rows.append((decision, one, summary(decision), said, summary_today(workspace, decision)))
        ui.show("records.sent_back", rows)
    _section(workspace, "Decisions that stand again as before", effects.restored)
    _section(workspace, "Other decisions that read a changed value", effects.others)
    return bool(effects.sent_back)


def _section(workspace: sv.Workspace, title: str, seqs: Sequence[int]) -> None:
    if seqs:
        found = (workspace.ledger.query(find_seq, seq) for seq in seqs[_heading(title, len(seqs))])
        table(workspace, list(filter(None, found)))


def _heading(title: str, count: int) -> slice:
    """Draws a section's heading, with pages if it is long. Returns the part to show."""
    pages = -(-count // SECTION_SIZE)
    if pages == 1:
        ui.section(title if count == 1 else f"{title} ({count})")
        return slice(None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        ui.section(f"{title} ({count:,})")
        key = f"page {st.query_params.get('id')} {title}"
        page = int(st.number_input(f"Page, of {pages:,}", 1, pages, key=key, width=160))
    return slice((page - 1) * SECTION_SIZE, page * SECTION_SIZE)
