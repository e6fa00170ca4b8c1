"""Knowledge and retraction."""

from typing import Any

from fastapi import APIRouter
from pydantic import Field

import solvi_engine as sv
from solvi_engine.public import Who
from solvi_workbench.server.api.common import ANONYMOUS, Admin, Json, Reader, Reviewer, Strict, Teller, Text, name_of


class FactRequest(Strict):
    subject: Text
    relation: Text
    value: Any


class Attribution(Strict):
    source: Text = Field(description="person, outcome, spec or verified")
    by: Text | None = Field(
        None, description="Whose word it is, such as a CRM. With a login, the caller's name is added."
    )

    def teller(self, who: Who) -> str:
        return who.passing_on(self.by) or ANONYMOUS


class OneFact(FactRequest, Attribution):
    derived_from: list[Text] = Field([], max_length=1_000)
    supersede: bool = False


class ManyFacts(Attribution):
    facts: list[FactRequest] = Field(min_length=1, max_length=100_000, fail_fast=True)
    name: Text | None = Field(None, max_length=200)


class ReasonRequest(Strict):
    why: Text = ""


class RetractionRequest(ReasonRequest):
    confirm: bool = Field(False, description="Without it, this is a preview and nothing changes.")


class CorrectionRequest(RetractionRequest):
    value: Any


def router(workspace: sv.Workspace) -> APIRouter:
    routes, knowledge = APIRouter(prefix="/knowledge", tags=["knowledge"]), workspace.knowledge

    @routes.get("/facts")
    def facts(subject: Text, relation: Text, who: Reader) -> Json:
        """The value that stands, and everything that was said about it."""
        return Json({"value": knowledge.value(subject, relation), "history": knowledge.history(subject, relation)})

    @routes.post("/fact")
    def tell(body: OneFact, who: Teller) -> Json:
        """Record one claim."""
        claim, premises = (body.subject, body.relation, body.value), body.derived_from
        id = knowledge.tell(
            claim, source=body.source, by=body.teller(who), derived_from=premises, supersede=body.supersede
        )
        return Json({"id": id})

    @routes.post("/facts")
    def tell_many(body: ManyFacts, who: Teller) -> Json:
        """Record many claims as one import: all of them, or none."""
        triples = [(fact.subject, fact.relation, fact.value) for fact in body.facts]
        ids = knowledge.tell_many(triples, source=body.source, by=body.teller(who), name=body.name)
        return Json({"ids": ids, "import": knowledge.item(ids[0]).import_id})

    @routes.post("/{id}/retract")
    def retract(id: Text, body: RetractionRequest, who: Admin) -> Json:
        """Take back an item or an import, and list the decisions that rested on it."""
        return Json(knowledge.retract(id, why=body.why, by=name_of(who), preview=not body.confirm))

    @routes.post("/{id}/correct")
    def correct(id: Text, body: CorrectionRequest, who: Admin) -> Json:
        """Replace a wrong value."""
        return Json(knowledge.correct(id, body.value, why=body.why, by=name_of(who), preview=not body.confirm))

    @routes.post("/{id}/undo")
    def undo(id: Text, body: RetractionRequest, who: Admin) -> Json:
        """Undo a retraction or a correction."""
        return Json(knowledge.undo(id, why=body.why, by=name_of(who), preview=not body.confirm))

    @routes.post("/{id}/propose-retraction")
    def propose(id: Text, body: ReasonRequest, who: Reviewer) -> Json:
        """Ask an admin to take an item or an import back."""
        return Json({"id": workspace.proposals.add(id, by=name_of(who), why=body.why)})

    return routes
