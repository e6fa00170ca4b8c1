"""Labelling a file under a promise. Its cases are answered through the queue's routes."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query
from fastapi.responses import Response
from pydantic import Field, Json as InJson

import solvi_engine as sv
from solvi_workbench.server.api.building import ENCODER, FILE_BODY, FileReading, Rows, content_of
from solvi_workbench.server.api.common import Admin, Json, Reader, Text, name_of
from solvi_workbench.server.api.scores import ScoresFields, scores_of
from solvi_workbench.server.api.systems import Name, Signed

_SCORES = "The columns of another model's labels, which are then certified. true finds them."


class LabellingOptions(Signed):
    """As in `Workspace.label`."""

    answers: list[Name] = Field([], max_length=1_000)
    max_error: float | None = None
    max_risk: float | None = None
    delta: float | None = None
    seed: int = Field(0, ge=0, le=10**9)
    question: Name | None = None
    instructions: Text | None = None
    exclude: list[Name] = []
    encoder: Name | None = Field(None, description=ENCODER)


class LabellingRequest(LabellingOptions, Rows):
    scores: ScoresFields | bool | None = Field(None, description=_SCORES)


class LabellingFile(LabellingOptions, FileReading):
    scores: InJson[ScoresFields | bool] | None = Field(None, description=f"{_SCORES} Written as JSON.")


class NewAnswer(Signed):
    answer: Name
    definition: Text = ""


class RenamedAnswer(Signed):
    old: Name
    new: Name = Field(description="A new name, or another answer to merge it into.")


class Instructions(Signed):
    instructions: Text


class ReopenedRow(Signed):
    row: int = Field(description="Counted from 1.")
    why: Text


class FirstPassRequest(Signed):
    """Give at least one of the three limits."""

    backend: Name = "openai"
    budget: float | None = None
    token_budget: int | None = None
    limit: int | None = None


class GoLiveRequest(Signed):
    name: Name | None = Field(None, description="The system's; by default, the job's.")
    keep_learning: bool = False


def router(workspace: sv.Workspace) -> APIRouter:
    routes, commits = APIRouter(prefix="/labellings", tags=["labelling"]), workspace.ledger.commits

    def start(
        name: str, options: LabellingRequest | LabellingFile, by: str, content: bytes, reading: dict[str, Any]
    ) -> Json:
        from solvi_engine.public import load_table  # It loads pandas, which the server's start should not wait for.

        commits.long_work()
        terms = options.model_dump(include=set(LabellingOptions.model_fields) - set(Signed.model_fields))
        terms |= {"scores": scores_of(options.scores), "source": getattr(options, "filename", None)}
        table = load_table(content, **reading)
        return Json(workspace.label(table, name=name, by=by, **terms).status())

    @routes.get("")
    def jobs(who: Reader, archived: bool = False) -> Json:
        """Every job, with how far it is."""
        return Json([workspace.labelling(name).status() for name in workspace.labellings(archived=archived)])

    @routes.post("/{name:path}/start")
    def start_from_rows(name: Text, body: LabellingRequest, who: Admin) -> Json:
        """Start a job. Its cases wait under the name `queue`, and the server keeps that stocked."""
        content = json.dumps(body.rows).encode()
        return start(name, body, name_of(who, body.by), content, body.reading())

    @routes.post("/{name:path}/start-from-file", openapi_extra={"requestBody": FILE_BODY})
    def start_from_file(
        name: Text,
        options: Annotated[LabellingFile, Query()],
        who: Admin,
        content: Annotated[bytes, Depends(content_of)],
    ) -> Json:
        """Start a job from the file that is the request's body."""
        return start(name, options, name_of(who, options.by), content, options.reading())

    @routes.get("/{name:path}/status")
    def status(name: Text, who: Reader) -> Json:
        """How far it is, and in `to_come` about how many more labels it will take."""
        return Json(workspace.labelling(name).status())

    @routes.post("/{name:path}/advance")
    def advance(name: Text, who: Admin) -> Json:
        """Do now what the server does each second: learn from the answers, and queue the next cases."""
        commits.long_work()
        return Json(workspace.labelling(name).advance())

    @routes.get("/{name:path}/groups")
    def groups(name: Text, who: Reader, count: int = 12) -> Json:
        """Groups of similar rows, to help name the answers."""
        return Json(workspace.labelling(name).groups(count))

    @routes.post("/{name:path}/add-answer")
    def add_answer(name: Text, body: NewAnswer, who: Admin) -> Json:
        """Offer one more answer, or define one."""
        (job := workspace.labelling(name)).add_answer(body.answer, by=name_of(who, body.by), definition=body.definition)
        return Json(job.status())

    @routes.post("/{name:path}/rename-answer")
    def rename_answer(name: Text, body: RenamedAnswer, who: Admin) -> Json:
        """Rename an answer, or merge it into another."""
        job = workspace.labelling(name)
        workspace.teamwork.rename(job.queue, body.old, body.new, by=name_of(who, body.by))
        return Json(job.status())

    @routes.post("/{name:path}/instructions")
    def instruct(name: Text, body: Instructions, who: Admin) -> Json:
        """Replace the instructions, which reviewers and an LLM read."""
        job = workspace.labelling(name)
        workspace.teamwork.set_policy(job.queue, by=name_of(who, body.by), guidelines=body.instructions)
        return Json(job.status())

    @routes.get("/{name:path}/first-pass")
    def estimate(name: Text, who: Reader, backend: Text = "openai", limit: int | None = None) -> Json:
        """The calls, tokens and cost of an LLM's first pass over the rows that are left. No model is called."""
        return Json(workspace.labelling(name).estimate_first_pass(backend, limit=limit)._asdict())

    @routes.post("/{name:path}/first-pass")
    def first_pass(name: Text, body: FirstPassRequest, who: Admin) -> Json:
        """Have an LLM label rows from the instructions. The reply comes when it is done."""
        limits, by = body.model_dump(include={"budget", "token_budget", "limit"}), name_of(who, body.by)
        done = workspace.labelling(name).first_pass(body.backend, by=by, progress=commits.long_work(), **limits)
        return Json(done._asdict())

    @routes.post("/{name:path}/reopen")
    def reopen(name: Text, body: ReopenedRow, who: Admin) -> Json:
        """Have a person label a row, whoever labelled it before."""
        (job := workspace.labelling(name)).reopen(body.row, by=name_of(who, body.by), why=body.why)
        return Json(job.status())

    @routes.get("/{name:path}/result")
    def result(
        name: Text, who: Reader, format: Literal["json", "jsonl", "csv", "xlsx", "parquet"] = "json"
    ) -> Response:
        """The rows in order, with `answer` and `answered_by`. Uncertified labels are left blank."""
        from solvi_engine.public import table_bytes

        content = table_bytes(workspace.labelling(name).result(typed=format in ("csv", "xlsx")), format)
        if format == "json":
            return Response(content, media_type=Json.media_type)
        headers = {"content-disposition": f'attachment; filename="labelled.{format}"'}
        return Response(content, headers=headers, media_type="application/octet-stream")

    @routes.get("/{name:path}/certificate")
    def certificate(name: Text, who: Reader) -> Response:
        """The certificate with its receipt. It is a 409 until the job is done."""
        job = workspace.labelling(name)
        return Response(job.signed(job.certificate()), media_type=Json.media_type)

    @routes.post("/{name:path}/go-live")
    def go_live(name: Text, body: GoLiveRequest, who: Admin) -> Json:
        """Build a system for new cases from a finished job."""
        commits.long_work()
        system = workspace.labelling(name).go_live(
            body.name, keep_learning=body.keep_learning, by=name_of(who, body.by)
        )
        return Json({"name": system.name, "text": system.explain()})

    @routes.post("/{name:path}/archive")
    def archive(name: Text, body: Signed, who: Admin) -> Json:
        """Put it away. Its cases stop waiting, and its labels stay."""
        (job := workspace.labelling(name)).archive(by=name_of(who, body.by))
        return Json(job.status())

    @routes.post("/{name:path}/unarchive")
    def unarchive(name: Text, body: Signed, who: Admin) -> Json:
        """Bring it back as it was."""
        (job := workspace.labelling(name)).archive(by=name_of(who, body.by), archived=False)
        return Json(job.status())

    return routes
