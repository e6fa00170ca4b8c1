"""The review queue, for other tools."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

import solvi_engine as sv
from solvi_engine.public import Claim, Item, pack_fields
from solvi_workbench.api.common import Admin, Json, Reader, Reviewer, Strict, Text, name_of


class Among(Strict):
    system: Text | None = None
    cause: Text | None = None
    priority: Text | None = None

    def filter(self) -> sv.Filter:
        return sv.Filter(self.system, cause=self.cause, priority=self.priority)


class Listing(Among):
    limit: int = Field(20, ge=1, le=200)


class Claiming(Listing):
    reviewer: Text | None = Field(None, description="Only where there is no login.")


class Answering(Strict):
    decision_id: Text
    question: Text
    answer: Any
    note: Text | None = None
    new_label: bool = False
    second_opinion: bool = False
    reviewer: Text | None = None


class Reopening(Strict):
    why: Text
    question: Text | None = None


def router(workspace: sv.Workspace) -> APIRouter:
    routes, reviews = APIRouter(tags=["queue"]), workspace.reviews

    def shown(claim: Claim) -> dict[str, Any]:
        verdict = claim.verdict
        item = {
            "decision_id": claim.decision_id,
            "question": claim.question,
            "system": claim.system,
            "since": claim.time,
        }
        item |= {"priority": claim.priority, "why": verdict.why}
        return item | {
            "cause": verdict.cause,
            "input": pack_fields(claim.input),
            "candidates": verdict.candidates,
            "answers": reviews.options_of(claim),
        }

    @routes.get("/queue")
    def queue(among: Annotated[Listing, Query()], who: Reader) -> Json:
        """What waits, by priority and then oldest first. Nothing is held."""
        return Json(
            {
                "waiting": reviews.backlog(among.filter()).waiting,
                "items": list(map(shown, reviews.peek(among.filter(), among.limit))),
            }
        )

    @routes.post("/queue/claim")
    def claim(body: Claiming, who: Reviewer) -> Json:
        """Take items. Nobody else gets them for ten minutes."""
        claims = reviews.claim(
            name_of(who, body.reviewer), body.limit, filter=body.filter(), lead="admin" in who.scopes
        )
        return Json({"items": list(map(shown, claims))})

    @routes.post("/queue/answer")
    def answer(body: Answering, who: Reviewer) -> Json:
        """Answer an item. Sending the same answer again changes nothing."""
        item = Item(body.decision_id, body.question, name_of(who, body.reviewer))
        options: dict[str, Any] = {
            "note": body.note,
            "new_label": body.new_label,
            "second_opinion": body.second_opinion,
        }
        return Json({"review": reviews.answer(item, body.answer, lead="admin" in who.scopes, **options)})

    @routes.post("/decisions/{id}/reopen")
    def reopen(id: Text, body: Reopening, who: Admin) -> Json:
        """Put a decision into the queue again."""
        workspace.teamwork.reopen(id, by=name_of(who), why=body.why, question=body.question)
        return Json({})

    return routes
