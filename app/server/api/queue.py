"""The review queue, for other tools."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field

import solvi_engine as sv
from solvi_workbench.presentation.claims import for_programs
from solvi_workbench.server.api.common import Admin, Json, Reader, Reviewer, Strict, Text, name_of
from solvi_workbench.server.review_service import ReviewService


class QueuePage(Strict):
    system: Text | None = None
    cause: Text | None = None
    priority: Text | None = None
    text: Text = Field("", description="Words that the input or the case's key holds.")
    disagreed: bool | None = Field(None, description="Whether two reviewers disagreed, so that it waits for a lead.")
    limit: int = Field(20, ge=1, le=200)

    def filter(self, workspace: sv.Workspace) -> sv.Filter:
        system = self.system and workspace.versions.current_name(self.system)
        return sv.Filter(system, cause=self.cause, text=self.text, priority=self.priority, disagreed=self.disagreed)


class ClaimRequest(QueuePage):
    reviewer: Text | None = Field(None, description="Only where there is no login.")


class AnswerRequest(Strict):
    decision_id: Text
    question: Text
    answer: Any
    note: Text | None = None
    new_label: bool = False
    seen: int | None = Field(None, description="As the item had it. It is a 409 if its facts have changed since.")
    second_opinion: bool | None = Field(None, description="By default, a request made with an undone answer holds.")
    reviewer: Text | None = None


class ReopenRequest(Strict):
    why: Text
    question: Text | None = None


def router(workspace: sv.Workspace) -> APIRouter:
    routes, reviews = APIRouter(tags=["queue"]), workspace.reviews

    @routes.get("/queue")
    def queue(page: Annotated[QueuePage, Query()], who: Reader) -> Json:
        """What waits, in the order in which it will be claimed. Nothing is held."""
        chosen = page.filter(workspace)
        items = [for_programs(workspace, claim) for claim in reviews.peek(chosen, page.limit)]
        return Json({"waiting": reviews.backlog(chosen).waiting, "items": items})

    @routes.post("/queue/claim")
    def claim(body: ClaimRequest, who: Reviewer) -> Json:
        """Take items. Nobody else gets them for ten minutes."""
        claims = ReviewService(workspace, who, name_of(who, body.reviewer)).claim(body.filter(workspace), body.limit)
        return Json({"items": [for_programs(workspace, claim) for claim in claims]})

    @routes.post("/queue/answer")
    def answer(body: AnswerRequest, who: Reviewer) -> Json:
        """Answer an item. Sending the same answer again changes nothing."""
        service = ReviewService(workspace, who, name_of(who, body.reviewer))
        options = body.model_dump(include={"note", "new_label", "second_opinion"})
        return Json({"review": service.answer((body.decision_id, body.question, body.seen), body.answer, **options)})

    @routes.post("/decisions/{id}/reopen")
    def reopen(id: Text, body: ReopenRequest, who: Admin) -> Json:
        """Put a decision into the queue again."""
        workspace.teamwork.reopen(id, by=name_of(who), why=body.why, question=body.question)
        return Json({})

    return routes
