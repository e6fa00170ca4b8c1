"""The Records page: browsing, verifying, replaying, exporting and erasing the ledger's records."""

from contextlib import suppress

import msgspec
import streamlit as st
from msgspec import structs

import solvi_engine as sv
from solvi_engine.public import NOT_BY_ID, Erasure, Record, fetch_seq, without_file
from solvi_workbench import ui
from solvi_workbench.presentation.cards import case_card, checks_of, nearest_card
from solvi_workbench.presentation.messages import original_card
from solvi_workbench.presentation.special_cases import special_case
from solvi_workbench.presentation.summaries import WITHHELD, summary_today
from solvi_workbench.ui import proofs, record_parts, record_search
from solvi_workbench.ui.erasure import erase_person, erase_record, pending_notice, show_result
from solvi_workbench.ui.ledger_copies import copies
from solvi_workbench.ui.retraction import show_revisions
from solvi_workbench.ui.sandbox import draw_sandbox

PAGE_SIZE = 30


def draw(workspace: sv.Workspace) -> None:
    if (job := ui.page_job()) and isinstance(job.result, Erasure):
        del st.query_params["job"]  # It names the person's ids, so it is shown once.
        show_result(job.result)
    if id := st.query_params.get("id"):
        pending_notice(workspace)
        _one(workspace, workspace.records.get(id))
        return
    ui.heading("Records", "Why was this decided, and has anybody changed it since?")
    pending_notice(workspace)
    _checks(workspace)
    parts = {
        "Browse": _list,
        "Checkpoints and receipts": proofs.checkpoints,
        "Export and backup": copies,
        "Erase a person": erase_person,
        "Try to tamper": draw_sandbox,
    }
    if not ui.can("admin"):
        del parts["Export and backup"], parts["Erase a person"]
    for tab, part in zip(st.tabs(list(parts), key="tab", on_change="rerun"), parts.values(), strict=True):
        if tab.open:
            with tab:
                part(workspace)


def _checks(workspace: sv.Workspace) -> None:
    verify, replay = st.columns(2)
    with verify:
        lead = "Has anything been changed, removed or moved?"
        found = proofs.check(
            "Verify", lead, lambda progress: workspace.verify(progress=progress), "record", "all intact"
        )
        if found is not None and ui.can("admin") and any(problem.in_view for problem in found.problems):
            proofs.mend_views(workspace)
    with replay:
        lead, good = "Does every decision come out the same again?", "all came out the same"
        proofs.check("Replay", lead, lambda progress: workspace.replay(progress=progress), "decision", good)


def _list(workspace: sv.Workspace) -> None:
    query = record_search.form(workspace)
    records = workspace.records.search(query, before=record_search.page_start(), limit=PAGE_SIZE + 1)
    # That a hidden answer matches the words would give it away.
    shown = [one for one in records[:PAGE_SIZE] if not (query.text and record_parts.is_withheld(workspace, one))]
    record_parts.table(workspace, shown)
    record_search.pager(records[PAGE_SIZE - 1].seq if len(records) > PAGE_SIZE else None)


def _title(record: Record, about: str) -> None:
    ui.show("records.title", record, about, record_search.address())
    if record.redacted:
        ui.notice("An erasure took a value out of this record. What is shown is the copy that it left.", "plain")


def _one(workspace: sv.Workspace, record: Record) -> None:
    if record_parts.is_withheld(workspace, record):
        _title(record, WITHHELD)
        return
    body = (record.body or b"").decode(errors="replace")
    if record.kind == "decision" and record.body:
        _decision(workspace, record)
    else:
        _title(record, summary_today(workspace, record)["about"])
        if record.body:
            record_parts.what_it_says(workspace, record)
    record_parts.what_happened_next(workspace, record)
    with suppress(ValueError):  # a damaged body is shown as it is
        body = msgspec.json.format(body)
    ui.show("records.stored", record, body)
    if record.salt is None:
        if erasure := workspace.erasure_of(record.id):
            ui.show("records.related", "The erasure: who did it, and why", erasure)
        return
    proofs.receipts(workspace, record.id)
    if record.kind not in NOT_BY_ID and ui.can("admin"):
        erase_record(workspace, record.id)


def _decision(workspace: sv.Workspace, record: Record) -> None:
    stored = workspace.records.decision(record.id)
    version = workspace.versions.body(stored.version)
    listed = workspace.versions.get(stored.version)
    about = f"{stored.system}{' (archived)' * listed.archived}, version {listed.number}"
    _title(record, about if stored.key is None else f"{about} · Key: {stored.key}")
    if stored.closed:
        ui.show("records.closed", stored.closed.how, workspace.ledger.query(fetch_seq, stored.closed.by).id)
    show_revisions(workspace, stored)
    left, right = st.columns(2)
    with left:
        trace = structs.replace(stored.trace, input=without_file(stored.trace.input))
        case = special_case(workspace, stored.version, trace, None) or case_card(trace)
        ui.show("records.input", original_card(workspace, stored.trace.input) + case)
        ui.show("parts.checks", checks_of(version, stored.trace), stored.trace.errors)
        if st.button("Replay this decision"):
            if (found := workspace.replay(decision_id=record.id)).count or not found.ok:
                ui.show("records.findings", found, "It comes out the same, step by step.")
            else:
                ui.notice(" ".join(found.notes), "warn")
    with right:
        for question in version.questions:
            verdict, final = stored.trace.answers[question.name], stored.final[question.name]
            blind = final.waiting and verdict.answer is not None
            if blind and not st.toggle("Show the system's answer", key=f"show {question.name}"):
                ui.notice(
                    "This case waits for a person, who should not be led. Look only if you are not the one who "
                    "will review it."
                )
                continue
            ui.show("parts.verdict", question, verdict, nearest_card(workspace, stored.version, verdict), final)
    in_use = not (stored.closed or listed.archived)
    if ui.can("admin") and in_use and not all(final.waiting for final in stored.final.values()):
        with st.expander("Reopen this case"), st.form("reopen", border=False):
            if any(final.from_outcome for final in stored.final.values()):
                ui.note("The reported outcome stays final, whatever the reviewer says. To correct it, report another.")
            why = st.text_input("Why should a person look again?")
            if st.form_submit_button("Send it to the queue"):
                workspace.teamwork.reopen(record.id, by=ui.named_person(), why=why)
                ui.done("It is back in the review queue.")
