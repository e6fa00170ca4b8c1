"""Building a system, and its report."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse
from pydantic import Field, Json as InJson

import solvi_engine as sv
from solvi_engine.errors import Conflict, InputError, NotFound
from solvi_engine.public import Version, check_name
from solvi_workbench.presentation import system_replies
from solvi_workbench.presentation.report import report_file
from solvi_workbench.server.api.common import Admin, Json, Reader, Strict, Text, name_of
from solvi_workbench.server.api.money import CostFields
from solvi_workbench.server.api.reports import Columns
from solvi_workbench.server.api.scores import ABOUT, ScoresFields, scores_of
from solvi_workbench.server.api.systems import CheckFields, Name, Signed, TermsFields

FILE_BODY = {
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}
ENCODER = "What reads texts for meaning: auto, english, multilingual, a hub model, or a folder on the server."
_SETTINGS = {"delta", "seed", "group", "time", "spot_checks", "document", "one_counterpart", "new_records", "live"}
_SETTINGS |= {"answer", "tolerance", "encoder", "recommend"}


class BuildOptions(TermsFields, Signed):
    """As in `solvi_engine.build`."""

    label: Name | list[Name] = Field(
        description="The column of past decisions. For a document, the columns of its fields or clauses."
    )
    answer: Literal["classes", "tags", "number", "fields", "clauses", "auto"] | None = Field(
        None, description="What the labels are. At first it is auto: as they look."
    )
    tolerance: float | Name | None = Field(None, description='How far off a number may be, such as 3 or "5%".')
    replaces: int | None = Field(None, description="For a name that exists: the number of the live version you saw.")
    live: bool = Field(True, description="With `replaces`, false stores the version without making it live.")
    delta: float | None = None
    seed: int = Field(0, ge=0, le=10**9)
    group: Name | None = None
    time: Name | None = None
    spot_checks: float | None = None
    document: Name | None = None
    encoder: Name | None = Field(None, description=ENCODER)
    one_counterpart: bool | None = None
    new_records: bool | None = None
    recommend: bool | None = Field(None, description="Whether the costs choose the promise.")


class ValueReading(Strict):
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where the numbers do not show it.")
    day_first: bool | None = Field(None, description="The date order, where the dates do not show it.")


class Rows(ValueReading):
    """A table that comes as JSON objects."""

    rows: list[dict[str, Any]] = Field(min_length=1, fail_fast=True)
    kinds: dict[Name, Name] = Field({}, description="By column: number, date, category, text or id.")

    def reading(self) -> dict[str, Any]:
        """The options of `load_table`."""
        return self.model_dump(include={"kinds", "decimal", "day_first"}) | {"name": "rows.json"}


class BuildRequest(BuildOptions, CheckFields, Rows):
    scores: ScoresFields | bool | None = Field(None, description=ABOUT)
    costs: CostFields | None = None


class FileReading(ValueReading):
    """How to read the file that is a request's body."""

    kind: list[Annotated[Name, Field(pattern="=")]] = Field([], description="COLUMN=KIND, such as postcode=category.")
    filename: Name | None = Field(None, description="Its ending tells the format, where the content does not.")
    sheet: Name | None = None
    header_row: int | None = Field(None, ge=0, description="The row that names the columns; 0 if none does.")
    separator: Text | None = Field(None, description="A character, tab, space, or none for one text a line.")
    encoding: Name | None = None
    keep_rows: bool | None = Field(None, description="Keep the rows that look like units or a footer.")

    def reading(self) -> dict[str, Any]:
        """The options of `load_table`."""
        reading = self.model_dump(
            include={"sheet", "header_row", "separator", "decimal", "day_first", "encoding", "keep_rows"}
        )
        return reading | {"name": self.filename, "kinds": dict(pair.rsplit("=", 1) for pair in self.kind)}


class FileOptions(BuildOptions, FileReading):
    label: list[Name]
    scores: InJson[ScoresFields | bool] | None = Field(None, description=f"{ABOUT} Written as JSON.")
    costs: InJson[CostFields] | None = Field(None, description="Written as JSON.")
    max_missed: list[Text] | None = Field(None, description="ANSWER=SHARE, such as fraud=0.02.")  # type: ignore[assignment]
    max_wrong: list[Text] | None = Field(None, description="The same.")  # type: ignore[assignment]

    def terms(self) -> dict[str, Any]:
        from solvi_engine.public import read_levels

        by_answer = {"max_missed": self.max_missed, "max_wrong": self.max_wrong}
        return super().terms() | {term: pairs and read_levels(pairs) for term, pairs in by_answer.items()}


async def content_of(request: Request) -> bytes:
    return await request.body()


def router(workspace: sv.Workspace) -> APIRouter:
    routes, commits = APIRouter(tags=["building"]), workspace.ledger.commits

    def build(
        name: str, options: BuildRequest | FileOptions, by: str, content: bytes, reading: dict[str, Any], **more: Any
    ) -> Json:
        from solvi_engine.public import AnswerChoice, load_table  # The server's start should not wait for pandas.

        name, labels = check_name(name), [options.label] if isinstance(options.label, str) else options.label
        if not labels:
            raise InputError("Give one label, the column of past decisions; or the columns of a document's fields.")
        answer = AnswerChoice.of(options.answer, options.tolerance)
        quoted = options.document or len(labels) > 1 or answer.is_quote
        kind, tags = "text" if quoted else answer.column_kind, labels[0] if answer.kind == "tags" else None
        own = dict.fromkeys(filter(None, (options.document, *labels)), kind)

        def name_is_as_seen() -> None:
            _check_replaces(workspace, name, options.replaces)

        name_is_as_seen()
        table = load_table(content, tags=tags, **reading | {"kinds": reading["kinds"] | own})
        settings = options.model_dump(include=_SETTINGS) | options.terms()
        settings["costs"] = options.costs.as_costs() if options.costs else None
        settings["scores"] = scores_of(options.scores)
        with commits.deferred(name_is_as_seen):  # It is checked again when the fit is done.
            commits.long_work()
            asked = labels if quoted else labels[0]
            system = sv.build(asked, table, name=name, storage=workspace, by=by, **settings, **more)
        return Json(_report(workspace.versions.get(system.save()), system))

    @routes.post("/systems/{name:path}/build")
    def build_from_rows(name: Text, body: BuildRequest, who: Admin) -> Json:
        """Build a system from labelled rows. The reply, its report, comes when the build is done."""
        content = json.dumps(body.rows).encode()
        return build(name, body, name_of(who, body.by), content, body.reading(), **body.checks())

    @routes.post("/systems/{name:path}/build-from-file", openapi_extra={"requestBody": FILE_BODY})
    def build_from_file(
        name: Text, options: Annotated[FileOptions, Query()], who: Admin, content: Annotated[bytes, Depends(content_of)]
    ) -> Json:
        """Build a system from the file that is the request's body, in any format that the Build page reads."""
        return build(name, options, name_of(who, options.by), content, options.reading())

    @routes.get("/systems/{name:path}/report")
    def report(name: Text, who: Reader, version: int | None = None) -> Json:
        """What was measured for a version, by default the live one, and in `text` the same in words."""
        found = workspace.versions.find(name, version)
        reply = _report(found, workspace.system(name, version=found.number))
        return Json(reply | system_replies.health(workspace.status(name)) if found.live else reply)

    @routes.get("/systems/{name:path}/report.html", response_class=HTMLResponse)
    def stakeholder_file(
        name: Text, who: Reader, by: Columns, version: int | None = None, with_examples: bool = False
    ) -> HTMLResponse:
        """The report as one self-contained file. `with_examples` quotes the examples whose label looks wrong."""
        page = report_file(workspace, workspace.versions.find(name, version), with_examples, by=by)
        return HTMLResponse(page, headers={"content-disposition": 'attachment; filename="report.html"'})

    return routes


def _check_replaces(workspace: sv.Workspace, name: str, replaces: int | None) -> None:
    if replaces is None and name not in workspace.systems() + workspace.systems(archived=True):
        if (new := workspace.versions.current_name(name)) != name:  # Its old callers would reach another system.
            raise NotFound(f"“{name}” was renamed “{new}”. Build under that name, or choose another.")
    elif (live := workspace.versions.active(name).number) != replaces:
        raise Conflict(
            f"“{name}” exists, and version {live} is live. Nothing was saved. "
            f"Choose another name, or look at that version and pass replaces={live}."
        )


def _report(version: Version, system: sv.System) -> dict[str, Any]:
    report = system.report if isinstance(system, sv.BuiltSystem) else None
    reply = {"name": version.system, "version": version.number, "live": version.live, "text": system.explain()}
    return reply | system_replies.measured(report) | {"report": report}
