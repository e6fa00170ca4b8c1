"""Search, verification, checkpoints and receipts."""

import threading
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response
from pydantic import Field

import solvi_engine as sv
from solvi_engine.errors import Forbidden
from solvi_engine.public import Record, Who
from solvi_workbench.presentation.summaries import for_programs
from solvi_workbench.server.api.common import Json, Reader, Strict, Text


class VerifyRequest(Strict):
    checkpoint: Text | None = Field(None, description="One that was kept elsewhere, as text.")


class RecordsQuery(Strict):
    text: Text = Field("", description='Whole words that must all occur, a "phrase", *part* of a word, or an id.')
    kind: Text | None = None
    system: Text | None = Field(None, description="Only this system's decisions.")
    by: Literal["check", "s1", "s2", "human"] | None = None
    since: date | None = Field(None, description="The first day, in UTC.")
    until: date | None = None
    before: int | None = Field(None, ge=1, le=2**62, description="From the page before.")
    limit: int = Field(50, ge=1, le=500)


class ReceiptRequest(Strict):
    receipt: Text = Field(description="Its JSON or its HTML, as text.")


def router(workspace: sv.Workspace) -> APIRouter:
    routes, one_at_a_time = APIRouter(tags=["ledger"]), threading.Lock()

    def is_withheld(record: Record, who: Who) -> bool:
        return "review" in who.scopes and workspace.reviews.is_withheld(record, who.name)

    @routes.post("/verify")
    def verify(body: VerifyRequest, who: Reader) -> Json:
        """Check every record and view."""
        with one_at_a_time:
            found = workspace.verify(None if body.checkpoint is None else body.checkpoint.encode())
        return Json({"ok": found.ok, "count": found.count, "problems": found.problems[:1_000], "notes": found.notes})

    @routes.get("/erasures")
    def erasures(who: Reader) -> Json:
        """Why erased bytes may still be in the database's files, or null. The server goes on trying to clear them."""
        return Json({"pending": workspace.pending_erasure()})

    @routes.get("/checkpoint")
    def checkpoint(who: Reader) -> Response:
        """A signed statement of all the records so far."""
        return Response(workspace.checkpoint(), media_type="application/json")

    @routes.get("/records")
    def records(query: Annotated[RecordsQuery, Query()], who: Reader) -> Json:
        """The records that match, newest first. A decision comes with its final answer."""
        days = (day.isoformat() if day else None for day in (query.since, query.until))
        wanted = sv.Query(query.text, query.kind, query.system, query.by, None, *days)
        found = workspace.records.search(wanted, before=query.before, limit=query.limit + 1)
        page = found[: query.limit]
        items = [for_programs(workspace, record) for record in page if not is_withheld(record, who)]
        return Json({"items": items, "before": page[-1].seq if len(found) > query.limit else None})

    @routes.get("/records/{id}/receipt")
    def receipt(id: Text, who: Reader, format: Literal["json", "html"] = "json") -> Response:
        """A record with its proof and a checkpoint, to verify offline."""
        if is_withheld(workspace.records.get(id), who):
            raise Forbidden("It stays hidden until a second reviewer has answered.")
        if format == "html":
            as_file = {"Content-Disposition": 'attachment; filename="receipt.html"'}
            return Response(workspace.receipt(id, html=True), headers=as_file, media_type="text/html")
        return Response(workspace.receipt(id), media_type="application/json")

    @routes.post("/verify-receipt")
    def verify_receipt(body: ReceiptRequest, who: Reader) -> Json:
        """Check a receipt, that its page shows what it proves, and that this ledger has its record."""
        record, found = workspace.check_receipt(body.receipt)
        proved = record.id if found.ok else None
        return Json({"ok": found.ok, "record": proved, "problems": found.problems, "notes": found.notes})

    return routes
