"""An item of the review queue as JSON: plain data for other programs, and HTML for the Review page."""

from datetime import UTC, datetime, timedelta
from typing import Any

from markupsafe import Markup
from msgspec import structs

import solvi_engine as sv
from solvi_engine.public import (
    CAUSES,
    DISPUTES,
    Claim,
    PolicyBody,
    RowDetails,
    fetch_seq,
    pack_fields,
    shown,
    without_file,
)
from solvi_workbench.presentation import replies, wording
from solvi_workbench.presentation.cards import case_card, gist, nearest_card, notes_card
from solvi_workbench.presentation.markup import render
from solvi_workbench.presentation.messages import original_card
from solvi_workbench.presentation.special_cases import offered_values, special_case

NUMBER_KEYS = 9
MOST_LINKED = 5  # facts that a case looked up
_HEADINGS = CAUSES | {"stopped": "Came in during a stop"}


def for_programs(workspace: sv.Workspace, claim: Claim) -> dict[str, Any]:
    return {
        "decision_id": claim.decision_id,
        "question": claim.question,
        "key": claim.case_key,
        "system": claim.system,
        "since": claim.time,
        "priority": claim.priority,
        "due": claim.due,
        "why": claim.verdict.why,
        "cause": claim.verdict.cause,
        "input": pack_fields(_shown_input(claim)),
        "looked_up": [str(read) for read in claim.trace.reads],
        "revisions": replies.revisions(claim.revisions),
        "seen": claim.seen,
        "candidates": claim.verdict.candidates,
        "tags": claim.verdict.tags,
        "answers": workspace.reviews.options_of(claim),
    }


def for_desk(workspace: sv.Workspace, claim: Claim, policy: PolicyBody) -> dict[str, Any]:
    """The reason leaves out the scores, which stay on the record, and the nearest examples, which are shown in full."""
    verdict = claim.verdict
    # The cause is a heading for the reason. A model that is unsure gives the cause itself as its reason.
    same_as_reason = verdict.cause == "unsure" and verdict.trust is not None and not verdict.slow
    candidates = dict(verdict.candidates)
    if verdict.slow and verdict.slow.answer is not None:
        candidates = {verdict.slow.answer: candidates.get(verdict.slow.answer, 0.0)} | candidates
    return {
        "decision_id": claim.decision_id,
        "question": claim.question,
        "system": claim.system,
        "seen": claim.seen,
        "options": options_key(claim),
        "gist": gist(_shown_input(claim)),
        "second_opinion": claim.second_opinion,
        "takes_new_labels": claim.exhibit is None or _is_row(claim),
        "asks": claim.asked.text,
        "cause": None if same_as_reason else _HEADINGS.get(verdict.cause or "", verdict.cause),
        "why": _reason(workspace, claim),
        "candidates": list(candidates.items()),
        "tags": verdict.tags,
        "disputed": list(claim.disagreement.values()),
        "second": verdict.slow and verdict.slow.answer,
        "offered": offered_values(claim.asked, claim.trace, candidates),
        "marks": _marks(claim, policy),
        "guidelines_html": render("team.guidelines", policy.guidelines),
        "case_html": _case_html(workspace, claim),
        "nearest_html": nearest_card(workspace, claim.version, verdict),
    }


def _is_row(claim: Claim) -> bool:
    return isinstance(claim.exhibit, RowDetails)


def _shown_input(claim: Claim) -> dict[str, Any]:
    return {name: value for name, value in claim.input.items() if name not in claim.hidden}


def _reason(workspace: sv.Workspace, claim: Claim) -> str:
    """A stop may be over by the time that its cases are reviewed, so the desk does not say that it still holds."""
    if claim.verdict.cause == "stopped" and (mode := workspace.records.decision(claim.decision_id).mode):
        return f"{mode.stopped} Reviews show the system when it may answer alone."
    return claim.verdict.words(scores=False, nearest=False)


def options_for_desk(workspace: sv.Workspace, claim: Claim) -> dict[str, Any]:
    """The answers, with their definitions and with what the page needs to keep each number key on its label."""
    answer, teamwork = workspace.reviews.options_of(claim), workspace.teamwork
    options: dict[str, Any] = {"kind": answer.kind, "options": answer.options, "definitions": [], "renames": []}
    if not claim.version and not _is_row(claim):
        return options
    many = claim.version and answer.is_listed and len(answer.options) > NUMBER_KEYS
    common = map(answer.find, workspace.reviews.common_answers(claim) if many else ())
    return options | {
        "definitions": list(teamwork.definitions(claim.system, claim.question).items()),
        "renames": list(teamwork.renames(claim.system, claim.question).items()),
        "common": [label for label in common if label is not None],
        # The first version's id names the system through every new version and every change of its name.
        "keyset": f"{workspace.versions.of(claim.system)[0].id if claim.version else claim.system} {claim.question}",
    }


def options_key(claim: Claim) -> str:
    """Decisions of one version share their options, so the page is sent them once. A disagreement may have more."""
    shared = not claim.disagreement and (claim.system if _is_row(claim) else claim.version)
    return f"{shared or claim.decision_id} {claim.question}"


def _marks(claim: Claim, policy: PolicyBody) -> list[tuple[str, str]]:
    """Short notes above the case, each with its tone."""
    marks = [(f"{claim.priority.capitalize()} priority", "plain")] if claim.priority != "normal" else []
    if claim.case_key is not None:
        marks.insert(0, (f"Key: {claim.case_key}", "plain"))
    if claim.due or policy.due_hours:
        due = datetime.fromisoformat(claim.due or claim.time) + timedelta(hours=0 if claim.due else policy.due_hours)
        marks.append(
            ("Overdue", "bad") if due < datetime.now(UTC) else (f"Due {wording.moment(due.isoformat())}", "plain")
        )
    return marks + [(f"{reviewer} said {shown(answer)}", "warn") for reviewer, answer in claim.disagreement.items()]


def _case_html(workspace: sv.Workspace, claim: Claim) -> Markup:
    trace = structs.replace(claim.trace, input=without_file(_shown_input(claim)))
    if claim.system == DISPUTES:  # Plain fields, so that neither side of the dispute stands out.
        case = render("parts.fields", trace.input)
    elif _is_row(claim):
        case = case_card(trace)
    else:
        case = special_case(workspace, claim.version, trace, claim.question) or case_card(trace, bool(claim.version))
    details = render(f"{claim.exhibit.kind}.details", claim.exhibit) if claim.exhibit else Markup()
    notes = render("parts.notes", [{"reviewer": reviewer, "note": note} for reviewer, note in claim.notes.items()])
    found = [read for read in claim.trace.reads if read.items and read.value is not None][:MOST_LINKED]
    facts = [
        (f"{read.subject}: {read.relation}", workspace.ledger.query(fetch_seq, read.items[-1]).id) for read in found
    ]
    knowledge = render("revisions.doubt", facts) + render("revisions.card", claim.revisions)
    return (
        original_card(workspace, claim.input)
        + case
        + knowledge
        + details
        + notes
        + notes_card(workspace.reviews.history(claim.decision_id))
    )
