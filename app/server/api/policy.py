"""A system's written policy, and its rules."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import Field, StrictInt

import solvi_engine as sv
from solvi_engine.errors import Conflict
from solvi_engine.public import Option, PolicyChange
from solvi_workbench.presentation.policy import as_data, change_data
from solvi_workbench.server.api.building import FILE_BODY, content_of
from solvi_workbench.server.api.common import Admin, Json, Reader, Text, name_of
from solvi_workbench.server.api.systems import ChangeRequest, Name, Signed, applied, change_reply

_POLICY = "/systems/{name:path}/policy"


class EditionOptions(ChangeRequest):
    replaces: int = Field(0, description="The number of the edition that you saw; 0 if there was none.")
    filename: Name | None = Field(None, description="Its ending tells a file's format, where the content does not.")


class EditionRequest(EditionOptions):
    text: Text


class DraftingRequest(Signed):
    again: bool = Field(False, description="Also ask about the sentences that this model has read before.")
    limit: int | None = Field(None, ge=1, description="Ask about at most so many sentences.")


class RuleRequest(Signed):
    sentence: StrictInt | Text = Field(description="Its number, or all of its words.")
    when: list[dict[str, Any]] = Field(max_length=100, description="The clauses, as in a condition table.")
    then: Option | None = Field(None, description="The answer that it forces. Without one, a person decides.")


class SettlementRequest(Signed):
    case: Name
    answer: Option
    overrule: bool = Field(False, description="Replace a settlement with another answer. Otherwise that is a 409.")


class AcceptanceRequest(Signed):
    confirm: bool = Field(False, description="Without it, this is a preview and nothing changes.")
    despite_concerns: bool = False


class RejectionRequest(Signed):
    undo: bool = Field(False, description="Make it a draft again.")


def router(workspace: sv.Workspace) -> APIRouter:
    routes, long_work = APIRouter(tags=["policy"]), workspace.ledger.commits.long_work

    def changed(change: PolicyChange, body: ChangeRequest, by: str) -> dict[str, Any]:
        if change.live.number != body.based_on:
            raise Conflict(f"Version {change.live.number} has gone live since you looked, so nothing was saved.")
        return applied(change, body, by) | change_data(change)

    def add_edition(name: str, text: str | bytes, options: EditionOptions, by: str) -> Json:
        long_work()
        change = (policy := workspace.policy(name)).prepare_edition(text, source=options.filename)
        if change.differences and (count := len(policy.editions())) != options.replaces:
            raise Conflict(f"Edition {count} is in force, so nothing was saved. Look at it, and pass replaces={count}.")
        return Json(changed(change, options, by) | {"edition": len(policy.editions())})

    @routes.get(_POLICY)
    def policy(name: Text, who: Reader, cases: Annotated[int, Query(ge=0, le=100)] = 3) -> Json:
        """Its sentences, its rules with their trials and so many `cases` to settle, and what is not covered."""
        found = workspace.policy(name)
        return Json(as_data(found, found.rules(cases)))

    @routes.post(f"{_POLICY}/edition")
    def edition(name: Text, body: EditionRequest, who: Admin) -> Json:
        """Add a first or a new edition. The reply has the `lost` rules, and the decisions that would change."""
        return add_edition(name, body.text, body, name_of(who, body.by))

    @routes.post(f"{_POLICY}/edition-from-file", openapi_extra={"requestBody": FILE_BODY})
    def edition_from_file(
        name: Text,
        options: Annotated[EditionOptions, Query()],
        who: Admin,
        content: Annotated[bytes, Depends(content_of)],
    ) -> Json:
        """The same, from the text, Markdown, PDF or Word file that is the request's body."""
        return add_edition(name, content, options, name_of(who, options.by))

    @routes.post(f"{_POLICY}/draft")
    def draft(name: Text, body: DraftingRequest, who: Admin) -> Json:
        """Ask the server's LLM for rules. Each sentence's drafts are stored at once, so a later call goes on."""
        by, progress = name_of(who, body.by), long_work()
        return Json(
            workspace.policy(name).draft(again=body.again, limit=body.limit, by=by, progress=progress)._asdict()
        )

    @routes.post(f"{_POLICY}/rules")
    def write(name: Text, body: RuleRequest, who: Admin) -> Json:
        """Draft a rule yourself."""
        return Json(
            {"rule": workspace.policy(name).write(body.sentence, body.when, body.then, by=name_of(who, body.by))}
        )

    @routes.post(f"{_POLICY}/settlements")
    def settle(name: Text, body: SettlementRequest, who: Admin) -> Json:
        """Say what the right answer to a past case is. No rule is then accepted against it."""
        workspace.policy(name).settle(body.case, body.answer, by=name_of(who, body.by), overrule=body.overrule)
        return Json({"case": body.case, "answer": body.answer})

    @routes.post(_POLICY + "/rules/{rule}/accept")
    def accept(name: Text, rule: int, body: AcceptanceRequest, who: Admin) -> Json:
        """Put a draft in force, beside any that colleagues accept meanwhile."""
        long_work()
        change = (policy := workspace.policy(name)).prepare_acceptance(rule)
        live, by = change.live, name_of(who, body.by)
        if body.confirm:
            change.require_consent(body.despite_concerns, "despite_concerns")
            try:
                live = change.apply(by=by, why=f"rule {rule} accepted")
            except Conflict:
                live = policy.accept(rule, by=by, despite_concerns=body.despite_concerns)
        return Json(change_reply(change, live) | change_data(change))

    @routes.post(_POLICY + "/rules/{rule}/reject")
    def reject(name: Text, rule: int, body: RejectionRequest, who: Admin) -> Json:
        """Put a draft aside."""
        workspace.policy(name).reject(rule, by=name_of(who, body.by), undo=body.undo)
        return Json({"rule": rule, "rejected": not body.undo})

    @routes.post(_POLICY + "/rules/{rule}/remove")
    def remove(name: Text, rule: int, body: ChangeRequest, who: Admin) -> Json:
        """Take a rule out of force. It is then a draft again."""
        long_work()
        return Json(changed(workspace.policy(name).prepare_removal(rule), body, name_of(who, body.by)))

    return routes
