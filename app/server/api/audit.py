"""Verification, checkpoints and receipts."""

import threading

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import Field

import solvi_engine as sv
from solvi_engine.errors import Forbidden
from solvi_workbench.server.api.common import Json, Reader, Strict, Text


class VerifyRequest(Strict):
    checkpoint: Text | None = Field(None, description="One that was kept elsewhere, as text.")


def router(workspace: sv.Workspace) -> APIRouter:
    routes, one_at_a_time = APIRouter(tags=["ledger"]), threading.Lock()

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

    @routes.get("/records/{id}/receipt")
    def receipt(id: Text, who: Reader) -> Response:
        """A record with its proof and a checkpoint, to verify offline."""
        if "review" in who.scopes and workspace.reviews.is_withheld(workspace.records.get(id), who.name):
            raise Forbidden("It stays hidden until a second reviewer has answered.")
        return Response(workspace.receipt(id), media_type="application/json")

    return routes
