"""Knowledge and retraction."""

import json
from typing import Any

from fastapi import APIRouter
from pydantic import Field

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import BringBack, Gone, Imported, Old, Who
from solvi_workbench.server.api.building import ValueReading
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
    bring_back: BringBack = Field(
        "imports", description="Values that were taken back before. `all` takes the admin scope."
    )


class TableRequest(Attribution, ValueReading):
    rows: list[dict[str, Any]] = Field(min_length=1, max_length=100_000, fail_fast=True)
    key: Text = Field(description="The column that names each row's subject.")
    columns: list[Text] | None = Field(None, max_length=1_000)
    kinds: dict[Text, Any] = Field({}, description="For a column: number, category, text, date or id.")
    name: Text | None = Field(None, max_length=200)
    gone: Gone = Field("keep", description="For facts that this teller's earlier tables gave, and this one lacks.")
    old: Old = Field("outdated", description="The values that it replaces. `wrong` takes the admin scope.")
    why: Text = ""
    bring_back: BringBack = Field("none", description="Values that were taken back before. It takes the admin scope.")
    confirm: bool = Field(False, description="Without it, this is a preview and nothing changes.")


class ReasonRequest(Strict):
    why: Text = ""


class ProposedValue(ReasonRequest):
    value: Any


class RetractionRequest(ReasonRequest):
    confirm: bool = Field(False, description="Without it, this is a preview and nothing changes.")


class TellerRequest(RetractionRequest):
    teller: Text
    since: Text | None = Field(None, description="A day or a moment, in UTC.")
    until: Text | None = None


class CorrectionRequest(RetractionRequest):
    value: Any


def _diff(imported: Imported, who: Who) -> Json:
    """A feed's token may tell facts without being allowed to read cases or other people's facts."""
    lists = {name: getattr(imported, name) for name in ("changed", "disputed", "gone", "held_out")}
    counts = {"new": imported.new, "unchanged": imported.unchanged} | {name: len(rows) for name, rows in lists.items()}
    reply: dict[str, Any] = {
        "id": imported.id,
        "repeats": imported.repeats,
        "counts": counts,
        "notes": imported.lines(),
    }
    if "read" in who.scopes:
        reply |= {name: [row._asdict() for row in rows] for name, rows in lists.items()}
        reply |= {"effects": imported.effects, "if_wrong": imported.if_wrong}
    return Json(reply)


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
        """Record many claims as one import: all of them, or none. Those in `held_out` do not count."""
        if body.bring_back == "all":
            who.require("admin")
        triples = [(fact.subject, fact.relation, fact.value) for fact in body.facts]
        ids = knowledge.tell_many(triples, by=body.teller(who), **body.model_dump(exclude={"facts", "by"}))
        earlier = {name: [row._asdict() for row in getattr(ids, name)] for name in ("held_out", "brought_back")}
        return Json({"ids": list(ids), "import": knowledge.item(ids[0]).import_id} | earlier)

    @routes.post("/imports")
    def import_table(body: TableRequest, who: Teller) -> Json:
        """Hold a table against what is known, and record what differs."""
        from solvi_engine.public import load_table

        if body.old == "wrong" or body.bring_back != "none":
            who.require("admin")
        reading = body.model_dump(include={"decimal", "day_first"})
        reading["kinds"] = body.kinds | {body.key: "id"}
        table = load_table(json.dumps(body.rows).encode(), name="rows.json", **reading)
        options = body.model_dump(exclude={"rows", "by", "confirm", *ValueReading.model_fields})
        return _diff(knowledge.import_table(table, by=body.teller(who), preview=not body.confirm, **options), who)

    @routes.get("/imports/{id}")
    def imported(id: Text, who: Reader) -> Json:
        """What an earlier import changed."""
        return _diff(knowledge.imported(id), who)

    @routes.get("/retractions/{id}")
    def retracted(id: Text, who: Reader) -> Json:
        """What an earlier retraction, correction or undo changed."""
        return Json(knowledge.retracted(id))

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

    @routes.post("/{id}/propose-correction")
    def propose_correction(id: Text, body: ProposedValue, who: Reviewer) -> Json:
        """Ask an admin to replace a wrong value."""
        if body.value is None:
            raise InputError("Give the right value. To take a value back, propose a retraction.")
        return Json({"id": workspace.proposals.add(id, by=name_of(who), why=body.why, value=body.value)})

    @routes.get("/proposals")
    def proposals(who: Reader) -> Json:
        """The open proposals. Retract or correct the `item` to accept one."""
        return Json({"items": [proposal._asdict() for proposal in workspace.proposals.open()]})

    @routes.post("/proposals/{id}/decline")
    def decline(id: Text, body: ReasonRequest, who: Admin) -> Json:
        """Turn a proposal down."""
        return Json({"id": workspace.proposals.decline(id, by=name_of(who), why=body.why)})

    @routes.post("/retract-teller")
    def retract_teller(body: TellerRequest, who: Admin) -> Json:
        """Take back everything that someone said: facts, reviews and outcomes."""
        asked = body.model_dump(exclude={"confirm"})
        return Json(knowledge.retract_teller(**asked, by=name_of(who), preview=not body.confirm))

    return routes
