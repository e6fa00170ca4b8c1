"""A system's status and versions, and every change to it apart from a build."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import Field

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import PreparedChange, Status, Terms, Version, standings_of
from solvi_workbench.presentation import limits, system_replies, watching, wording
from solvi_workbench.server.api.common import Admin, Json, Reader, Strict, Text, name_of

Name = Annotated[Text, Field(max_length=200)]


class LookupRequest(Strict):
    column: Name
    relation: Name


class TermsFields(Strict):
    """The terms that a build and a change have in common. One that is not given stays as it is."""

    max_error: Literal[False] | float | None = Field(None, description="False removes the limit on all answers.")
    max_risk: float | None = None
    max_missed: dict[Name, float] | Literal["default"] | None = Field(None, description="By answer; {} for none.")
    max_wrong: dict[Name, float] | None = Field(None, description="By answer; {} for none.")
    never_alone: list[Name] | None = None
    segments: list[Name] | None = None
    exclude: list[Name] | None = None
    key: Name | None = Field(None, description='The column with your own id of a case; "" removes it.')
    slow: Name | None = Field(None, description='The name of a back end, as System 2; "" removes it.')
    keep_learning: bool | None = Field(None, description="Whether learned versions go live by themselves.")

    def terms(self) -> dict[str, Any]:
        given = self.model_dump(include=set(TermsFields.model_fields))
        return given | {"slow": False if self.slow == "" else self.slow}


class CheckFields(Strict):
    conditions: list[dict[str, Any]] | None = Field(None, description="The whole condition table.")
    lookups: list[LookupRequest] | None = None

    def checks(self) -> dict[str, Any]:
        lookups = None if self.lookups is None else [sv.Lookup(each.column, each.relation) for each in self.lookups]
        return {"conditions": self.conditions, "lookups": lookups}


class Signed(Strict):
    by: Name | None = Field(None, description="Only where there is no login.")


class Explained(Signed):
    why: Text | None = Field(None, max_length=2_000)


class ChangeRequest(Explained):
    based_on: int = Field(description="The number of the live version that you saw.")
    confirm: bool = Field(False, description="Without it, this is a preview and nothing changes.")
    without_promise: bool = Field(False, description="Let it go live even if it would hand every case to a person.")


class TermsRequest(ChangeRequest, TermsFields, CheckFields):
    corrections: bool = Field(False, description="Fit the model again, with the labels that reviewers have corrected.")


class PromotionRequest(ChangeRequest):
    version: int
    restore_terms: bool = Field(False, description="Let it go live with its own terms instead of today's.")


class RenamingRequest(Signed):
    new: Text


class RedecisionRequest(Strict):
    confirm: bool = Field(False, description="Without it, the cases are only counted.")


class WithdrawalRequest(Signed):
    why: Text


def applied(change: PreparedChange, body: ChangeRequest, by: str) -> dict[str, Any]:
    """Apply the change, unless the request is a preview."""
    if body.confirm and not (change.promised or body.without_promise):
        raise InputError(
            "The examples cannot support this promise, so every case would go to a person. Nothing was saved. "
            "To make it live all the same, pass without_promise."
        )
    return change_reply(change, change.apply(by=by, why=body.why) if body.confirm else change.live)


def change_reply(change: PreparedChange, live: Version) -> dict[str, Any]:
    reply = {"name": live.system, "version": live.number, "changed": live.id != change.live.id}
    differences = [each._asdict() for each in change.differences]
    return reply | {"differences": differences} | system_replies.measured(change.report)


def router(workspace: sv.Workspace) -> APIRouter:
    routes, long_work = APIRouter(tags=["systems"]), workspace.ledger.commits.long_work

    def described(name: str) -> dict[str, Any]:
        return _described(workspace, workspace.status(name))

    @routes.get("/systems")
    def systems(who: Reader, archived: bool = False) -> Json:
        """Each system in use, or else each archived one, with its live version and how it is doing."""
        return Json([described(name) for name in workspace.systems(archived=archived)])

    @routes.get("/systems/{name:path}/status")
    def status(name: Text, who: Reader) -> Json:
        """How one system is doing. `flag` says what is wrong just now, if anything."""
        found = workspace.status(name)
        return Json(_described(workspace, found) | {"limits": limits.as_data(found, standings_of(workspace, found))})

    @routes.get("/systems/{name:path}/versions")
    def versions(name: Text, who: Reader) -> Json:
        """Every version with its terms, oldest first."""
        return Json([_version(workspace, version) for version in workspace.versions.of(name)])

    @routes.post("/systems/{name:path}/terms")
    def terms(name: Text, body: TermsRequest, who: Admin) -> Json:
        """Change the terms that you name. It is a 409 if someone else has changed one of them since `based_on`."""
        long_work()
        change = workspace.prepare(
            name, based_on=body.based_on, corrections=body.corrections, **body.terms(), **body.checks()
        )
        return Json(applied(change, body, name_of(who, body.by)))

    @routes.post("/systems/{name:path}/promote")
    def promote(name: Text, body: PromotionRequest, who: Admin) -> Json:
        """Make another version's model live, or roll back. It is a 409 if `based_on` is no longer live."""
        long_work()
        change = workspace.prepare(name, based_on=body.based_on, version=body.version, restore_terms=body.restore_terms)
        return Json(applied(change, body, name_of(who, body.by)))

    @routes.post("/systems/{name:path}/relearn")
    def relearn(name: Text, body: Signed, who: Admin) -> Json:
        """Build the next version from the reviews, not yet live. While labels are `waiting`, there is none."""
        result = workspace.relearn(name, by=name_of(who, body.by), progress=long_work())
        reply = {"asked": result.asked, "waiting": result.waiting, "version": result.version}
        return Json(reply | system_replies.measured(result.system.report if result.system else None))

    @routes.post("/systems/{name:path}/redecide")
    def redecide(name: Text, body: RedecisionRequest, who: Admin) -> Json:
        """Let the live version decide the cases that earlier versions handed over."""
        result = workspace.redecide(name, preview=not body.confirm, progress=long_work())
        return Json(result._asdict() | {"confirmed": body.confirm})

    @routes.post("/systems/{name:path}/archive")
    def archive(name: Text, body: Explained, who: Admin) -> Json:
        """Put a system away. It takes no cases, and leaves the lists and the queue."""
        workspace.archive(name, by=name_of(who, body.by), why=body.why)
        return Json({"name": name, "archived": True})

    @routes.post("/systems/{name:path}/unarchive")
    def unarchive(name: Text, body: Signed, who: Admin) -> Json:
        """Bring a system back, with its waiting cases."""
        workspace.unarchive(name, by=name_of(who, body.by))
        return Json({"name": name, "archived": False})

    @routes.post("/systems/{name:path}/rename")
    def rename(name: Text, body: RenamingRequest, who: Admin) -> Json:
        """Give a system a new name. The old one is then a 404 that names the new one."""
        workspace.rename(name, body.new, by=name_of(who, body.by))
        return Json({"name": body.new.strip()})

    @routes.get("/systems/{name:path}/batches")
    def batches(name: Text, who: Reader, limit: Annotated[int, Query(ge=1, le=1_000)] = 20) -> Json:
        """The latest files and lists that were decided together, newest first."""
        return Json(workspace.records.batches(workspace.versions.find(name).system, limit))

    @routes.post("/batches/{id}/withdraw")
    def withdraw(id: Text, body: WithdrawalRequest, who: Admin) -> Json:
        """Take a wrong batch out of the queue, the counts and relearning. Its decisions stay in the ledger."""
        return Json({"withdrawn": workspace.withdraw(id, by=name_of(who, body.by), why=body.why)})

    return routes


def _described(workspace: sv.Workspace, status: Status) -> dict[str, Any]:
    action, advice = status.next_action
    return {
        "name": status.version.system,
        "version": status.version.number,
        "questions": workspace.versions.body(status.version.id).questions,
        "promise": status.spec and status.spec.settings.promise,
        **system_replies.health(status),
        "waiting": status.waiting,
        "answers": status.routes,
        "checked": wording.checked(status) or None,
        **watching.as_data(status),
        "next": {"action": action, "text": advice},
    }


def _version(workspace: sv.Workspace, version: Version) -> dict[str, Any]:
    terms = Terms.of(workspace.versions.body(version.id))
    reply = {"version": version.number, "time": version.time, "live": version.live, "was_live": version.was_live}
    return reply | {"terms": terms._asdict() | {"exclude": sorted(terms.exclude)}}
