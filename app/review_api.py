"""What the Review page's script calls. Every request names its item, so an answer cannot land on another."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from fastapi import APIRouter
from markupsafe import Markup
from pydantic import BaseModel, Field

import solvi_engine as sv
from solvi_engine.errors import Forbidden
from solvi_engine.public import CAUSES, DISPUTES, Claim, Item, PolicyBody, Who, shown
from solvi_workbench import phrases
from solvi_workbench.api.common import Reviewer
from solvi_workbench.cards import case_card, nearest_card, notes_card
from solvi_workbench.exhibits import special_case
from solvi_workbench.markup import render

# The scores stay on the decision's record, and the nearest examples are shown in full.


class ItemKey(BaseModel):
    decision_id: str
    question: str


class Signed(BaseModel):
    reviewer: str

    def name(self, who: Who) -> str:
        """An answer that one person left unsent in this browser is never recorded under the next one's name."""
        if who.name not in (None, self.reviewer):
            raise Forbidden(f"It was given by {self.reviewer}, and {who.name} is signed in.")
        return self.reviewer.strip()


class Holding(Signed):
    items: list[ItemKey] = Field([], max_length=100)

    def held(self, who: Who) -> list[Item]:
        return [Item(key.decision_id, key.question, self.name(who)) for key in self.items]


class Refill(Holding):
    filter: sv.Filter
    limit: int = Field(ge=0, le=50)
    take_back: bool = False  # what this reviewer skipped, or holds in another tab


class Action(ItemKey, Signed):
    answer: Any = None
    note: str | None = None
    new_label: bool = False
    second_opinion: bool = False

    def item(self, who: Who) -> Item:
        return Item(self.decision_id, self.question, self.name(who))


def router(workspace: sv.Workspace) -> APIRouter:
    routes = APIRouter(prefix="/api/review")
    reviews = workspace.reviews

    @routes.post("/claim")
    def claim(request: Refill, who: Reviewer) -> dict[str, Any]:
        reviewer, lead = request.name(who), "admin" in who.scopes
        if request.take_back:
            reviews.unskip(reviewer)
            reviews.release(reviewer)
        kept = reviews.renew(request.held(who), lead=lead) if request.items else []
        claims = reviews.claim(reviewer, request.limit, filter=request.filter, lead=lead) if request.limit else []
        kinds = {_options_key(claim): claim for claim in claims}
        policy = cache(workspace.teamwork.policy)
        return {
            "items": [_shown(workspace, claim, policy(claim.system)) for claim in claims],
            "kept": [f"{claim.decision_id} {claim.question}" for claim in kept],
            "options": {key: reviews.options_of(claim) for key, claim in kinds.items()},
            "backlog": reviews.backlog(request.filter, reviewer, lead),
        }

    @routes.post("/answer")
    def answer(request: Action, who: Reviewer) -> dict[str, Any]:
        options: dict[str, Any] = request.model_dump(include={"note", "new_label", "second_opinion"})
        id = reviews.answer(request.item(who), request.answer, lead="admin" in who.scopes, **options)
        if workspace.records.get(request.decision_id).kind != "decision":
            return {"review": id}
        stored = workspace.records.decision(request.decision_id)
        return {"review": id, "system_said": stored.trace.answers[request.question].answer}

    @routes.post("/skip")
    def skip(request: Action, who: Reviewer) -> dict[str, Any]:
        reviews.skip(request.item(who), note=request.note)
        return {}

    @routes.post("/undo")
    def undo(request: Action, who: Reviewer) -> dict[str, Any]:
        item = request.item(who)
        if review := reviews.standing(item):
            reviews.undo(review, reviewer=item.reviewer)
        reviews.renew([item], lead="admin" in who.scopes)
        return {}

    @routes.post("/release")
    def release(request: Holding, who: Reviewer) -> dict[str, Any]:
        reviews.release(request.name(who), request.held(who))
        return {}

    return routes


def _options_key(claim: Claim) -> str:
    """Decisions of one version share their options, so these travel once."""
    return f"{claim.version or claim.decision_id} {claim.question}"


def _marks(claim: Claim, policy: PolicyBody) -> list[tuple[str, str]]:
    """Short notes above the case, each with its tone."""
    marks = [(f"{claim.priority.capitalize()} priority", "plain")] if claim.priority != "normal" else []
    if policy.due_hours:
        due = datetime.fromisoformat(claim.time) + timedelta(hours=policy.due_hours)
        marks.append(
            ("Overdue", "bad") if due < datetime.now(UTC) else (f"Due {phrases.moment(due.isoformat())}", "plain")
        )
    return marks + [(f"{reviewer} said {shown(answer)}", "warn") for reviewer, answer in claim.disagreement.items()]


def _case_html(workspace: sv.Workspace, claim: Claim) -> Markup:
    if claim.system == DISPUTES:  # no side stands out
        case = render("parts.fields", claim.trace.input)
    else:
        case = special_case(workspace, claim.version, claim.trace, claim.question) or case_card(claim.trace)
    exhibit = render(f"{claim.exhibit.kind}.exhibit", claim.exhibit) if claim.exhibit else Markup()
    return case + exhibit + notes_card(workspace.reviews.history(claim.decision_id))


def _shown(workspace: sv.Workspace, claim: Claim, policy: PolicyBody) -> dict[str, Any]:
    verdict = claim.verdict
    candidates = dict(verdict.candidates)
    if verdict.slow and verdict.slow.answer is not None:
        candidates = {verdict.slow.answer: candidates.get(verdict.slow.answer, 0.0)} | candidates
    return {
        "decision_id": claim.decision_id,
        "question": claim.question,
        "options": _options_key(claim),
        "takes_new_labels": claim.exhibit is None,
        "asks": claim.asked.text,
        "cause": CAUSES.get(verdict.cause or "", verdict.cause),
        "why": verdict.words(scores=False, nearest=False),
        "candidates": list(candidates.items()),
        "second": verdict.slow and verdict.slow.answer,
        "marks": _marks(claim, policy),
        "guidelines_html": render("team.guidelines", policy.guidelines),
        "case_html": _case_html(workspace, claim),
        "nearest_html": nearest_card(workspace, claim.version, verdict),
    }
