"""What the Review page's script calls. Every request names its item, so an answer cannot land on another."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

import solvi_engine as sv
from solvi_engine.core.decision import CAUSES
from solvi_engine.core.questions import Option
from solvi_engine.review.reviews import Claim, Item
from solvi_workbench.cards import case_card, nearest_card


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
    answer: Option | None = None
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
        asked = {(claim.version, claim.question) for claim in claims}
        return {
            "items": [_shown(workspace, claim) for claim in claims],
            "kept": [f"{claim.decision_id} {claim.question}" for claim in kept],
            "options": {f"{version} {question}": reviews.options(version, question) for version, question in asked},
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
        hidden = workspace.records.decision(request.decision_id).trace.answers[request.question].answer
        return {"review": id, "system_said": hidden}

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


def _shown(workspace: sv.Workspace, claim: Claim) -> dict[str, Any]:
    verdict = claim.verdict
    asked = next(q for q in workspace.versions.body(claim.version).questions if q.name == claim.question)
    return {
        "decision_id": claim.decision_id,
        "question": claim.question,
        "version": claim.version,
        "asks": asked.text,
        "cause": CAUSES.get(verdict.cause or "", verdict.cause),
        "why": verdict.why.partition(" Nearest labelled")[0],
        "candidates": verdict.candidates,
        "case_html": case_card(claim.trace, workspace.reviews.history(claim.decision_id)),
        "nearest_html": nearest_card(workspace, claim.version, verdict),
    }
