"""What the Review page's script calls. Every request names its item, so an answer cannot land on another."""

from typing import Any

from fastapi import APIRouter
from markupsafe import Markup
from pydantic import BaseModel, Field

import solvi_engine as sv
from solvi_engine.core.decision import CAUSES
from solvi_engine.review.reviews import Claim, Item
from solvi_workbench.cards import case_card, nearest_card, notes_card
from solvi_workbench.exhibits import special_case
from solvi_workbench.markup import render


class Key(BaseModel):
    decision_id: str
    question: str


class Holding(BaseModel):
    reviewer: str
    items: list[Key] = Field([], max_length=100)

    def held(self) -> list[Item]:
        return [Item(key.decision_id, key.question, self.reviewer.strip()) for key in self.items]


class Refill(Holding):
    filter: sv.Filter
    limit: int = Field(ge=0, le=50)
    take_back: bool = False  # what this reviewer skipped, or holds in another tab


class Action(Key):
    reviewer: str
    answer: Any = None
    note: str | None = None
    new_label: bool = False

    def item(self) -> Item:
        return Item(self.decision_id, self.question, self.reviewer.strip())


def router(workspace: sv.Workspace) -> APIRouter:
    routes = APIRouter(prefix="/api/review")
    reviews = workspace.reviews

    @routes.post("/claim")
    def claim(request: Refill) -> dict[str, Any]:
        reviewer = request.reviewer.strip()
        if request.take_back:
            reviews.unskip(reviewer)
            reviews.release(reviewer)
        kept = reviews.renew(request.held()) if request.items else []
        claims = reviews.claim(reviewer, request.limit, filter=request.filter) if request.limit else []
        kinds = {_options_key(claim): claim for claim in claims}
        return {
            "items": [_shown(workspace, claim) for claim in claims],
            "kept": [f"{claim.decision_id} {claim.question}" for claim in kept],
            "options": {key: reviews.options_of(claim) for key, claim in kinds.items()},
            "backlog": reviews.backlog(request.filter, reviewer),
        }

    @routes.post("/answer")
    def answer(request: Action) -> dict[str, Any]:
        id = reviews.answer(
            request.item(),
            "" if request.answer is None else request.answer,
            note=request.note,
            new_label=request.new_label,
        )
        if workspace.records.get(request.decision_id).kind != "decision":
            return {"review": id}
        return {
            "review": id,
            "system_said": workspace.records.decision(request.decision_id).trace.answers[request.question].answer,
        }

    @routes.post("/skip")
    def skip(request: Action) -> dict[str, Any]:
        reviews.skip(request.item(), note=request.note)
        return {}

    @routes.post("/undo")
    def undo(request: Action) -> dict[str, Any]:
        item = request.item()
        if review := reviews.standing(item):
            reviews.undo(review, reviewer=item.reviewer)
        reviews.renew([item])
        return {}

    @routes.post("/release")
    def release(request: Holding) -> dict[str, Any]:
        reviews.release(request.reviewer.strip(), request.held())
        return {}

    return routes


def _options_key(claim: Claim) -> str:
    """Decisions of one version share their options, so these travel once."""
    return f"{claim.version or claim.decision_id} {claim.question}"


def _case_html(workspace: sv.Workspace, claim: Claim) -> Markup:
    case = special_case(workspace, claim.version, claim.trace, claim.question) or case_card(claim.trace)
    exhibit = render(f"{claim.exhibit.kind}.exhibit", claim.exhibit) if claim.exhibit else Markup()
    return case + exhibit + notes_card(workspace.reviews.history(claim.decision_id))


def _shown(workspace: sv.Workspace, claim: Claim) -> dict[str, Any]:
    verdict = claim.verdict
    candidates = dict(verdict.candidates)
    if verdict.slow and verdict.slow.answer is not None:
        candidates = {verdict.slow.answer: candidates.get(verdict.slow.answer, 0.0)} | candidates
    return {
        "decision_id": claim.decision_id,
        "question": claim.question,
        "options": _options_key(claim),
        "asks": claim.asked.text,
        "cause": CAUSES.get(verdict.cause or "", verdict.cause),
        "why": verdict.why.partition(" Nearest labelled")[0],
        "candidates": list(candidates.items()),
        "second": verdict.slow and verdict.slow.answer,
        "case_html": _case_html(workspace, claim),
        "nearest_html": nearest_card(workspace, claim.version, verdict),
    }
