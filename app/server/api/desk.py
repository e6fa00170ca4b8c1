"""The routes that the Review page's script calls. Every request names its item, so an answer cannot land on another."""

from functools import cache
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

import solvi_engine as sv
from solvi_engine.errors import Forbidden, OutdatedCase, ReviewConflict
from solvi_engine.public import StoredDecision, Who
from solvi_workbench.presentation.claims import for_desk, options_for_desk, options_key
from solvi_workbench.server.api.common import Reviewer
from solvi_workbench.server.review_service import Key, ReviewService


class ItemKey(BaseModel):
    decision_id: str
    question: str
    seen: int | None = None

    def key(self) -> Key:
        return self.decision_id, self.question, self.seen


class DeskRequest(BaseModel):
    reviewer: str


class HeldItems(DeskRequest):
    items: list[ItemKey] = Field([], max_length=100)


class Refill(HeldItems):
    filter: sv.Filter
    limit: int = Field(ge=0, le=50)
    take_back: bool = False  # Also claim what this reviewer skipped, or holds in another tab.


class Watching(DeskRequest):
    filter: sv.Filter
    system: str  # of the item on screen
    question: str


class DeskAction(ItemKey, DeskRequest):
    answer: Any = None
    note: str | None = None
    new_label: bool = False
    second_opinion: bool | None = None


def router(workspace: sv.Workspace) -> APIRouter:
    routes = APIRouter(prefix="/api/review")

    def service(request: DeskRequest, who: Who) -> ReviewService:
        """An answer that one person left unsent in this browser is never recorded under the next one's name."""
        if who.name not in (None, request.reviewer):
            raise Forbidden(f"It was given by {request.reviewer}, and {who.name} is signed in.")
        return ReviewService(workspace, who, request.reviewer.strip())

    def decision_of(item: ItemKey) -> StoredDecision | None:
        is_decision = workspace.records.get(item.decision_id).kind == "decision"
        return workspace.records.decision(item.decision_id) if is_decision else None

    @routes.post("/claim")
    def claim(request: Refill, who: Reviewer) -> dict[str, Any]:
        reviews, policy = service(request, who), cache(workspace.teamwork.policy)
        if request.take_back:
            reviews.reset()
        kept = reviews.renew([item.key() for item in request.items])
        claims = reviews.claim(request.filter, request.limit)
        kinds = {options_key(claim): claim for claim in (*kept, *claims)}
        return {
            "items": [for_desk(workspace, claim, policy(claim.system)) for claim in claims],
            "kept": [f"{claim.decision_id} {claim.question}" for claim in kept],
            "options": {key: options_for_desk(workspace, claim) for key, claim in kinds.items()},
            "backlog": reviews.backlog(request.filter),
        }

    @routes.post("/news")
    def news(request: Watching, who: Reviewer) -> dict[str, Any]:
        """What colleagues may have changed while a case is on screen. Nothing is held or written."""
        alike = workspace.reviews.peek(sv.Filter(request.system, request.question), 1)
        options = options_for_desk(workspace, alike[0]) if alike and not alike[0].disagreement else None
        return {"backlog": service(request, who).backlog(request.filter), "options": options}

    @routes.post("/answer", response_model=None)
    def answer(request: DeskAction, who: Reviewer) -> dict[str, Any] | JSONResponse:
        options = request.model_dump(include={"note", "new_label", "second_opinion"})
        try:
            id = service(request, who).answer(request.key(), request.answer, **options)
        except OutdatedCase as conflict:  # as with a closed case, the same answer must not be sent again
            service(request, who).release([request.key()])
            return JSONResponse({"detail": str(conflict), "closed": True}, 409)
        except ReviewConflict as conflict:
            if (stored := decision_of(request)) and stored.closed:  # so the page does not offer to send it again
                return JSONResponse({"detail": str(conflict), "closed": True}, 409)
            raise
        if not (stored := decision_of(request)):
            return {"review": id}
        return {"review": id, "system_said": stored.trace.answers[request.question].answer}

    @routes.post("/skip")
    def skip(request: DeskAction, who: Reviewer) -> dict[str, Any]:
        service(request, who).skip(request.key(), request.note)
        return {}

    @routes.post("/undo")
    def undo(request: DeskAction, who: Reviewer) -> dict[str, Any]:
        service(request, who).undo(request.key())
        return {}

    @routes.post("/release")
    def release(request: HeldItems, who: Reviewer) -> dict[str, Any]:
        service(request, who).release([item.key() for item in request.items])
        return {}

    return routes
