"""The feed of decisions, for programs that keep a copy of the answers."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import StoredDecision
from solvi_workbench.presentation import replies
from solvi_workbench.server.api.common import Json, Reader, Strict, Text

MOST_ITEMS = 1_000  # in one page, so that a reply stays within a few megabytes


class FeedQuery(Strict):
    system: Text | None = None
    key: Text | None = Field(None, description="Your own id of a case.")
    cursor: Text | None = Field(None, description="From the page before. It overrides `changed_since`.")
    changed_since: datetime | None = Field(None, description="In UTC, unless it names a zone.")
    limit: int = Field(100, ge=1, le=MOST_ITEMS)


class FeedItem(BaseModel):
    id: str
    key: str | None = None
    system: str | None = None
    time: str | None = None
    answers: dict[str, Any] = {}
    final: dict[str, Any] = {}
    waiting: bool = False
    closed: Literal["replaced", "withdrawn", "erased"] | None = None


class FeedReply(BaseModel):
    items: list[FeedItem]
    cursor: str = Field(description="Send it with the next request, now or at any later time.")
    more: bool = Field(description="Whether the next page has something already.")


def router(workspace: sv.Workspace) -> APIRouter:
    routes = APIRouter(tags=["decisions"])

    @routes.get("/decisions", response_model=FeedReply)
    def decisions(query: Annotated[FeedQuery, Query()], who: Reader) -> Json:
        """The decisions that were made or changed after a cursor or a time, each as it stands now."""
        if query.cursor is not None and not query.cursor.strip():
            raise InputError("The cursor is empty. Leave it out to start from the beginning.")
        since = query.cursor or query.changed_since
        page = workspace.records.changes(query.system, since=since, key=query.key, limit=query.limit)
        erased = [FeedItem(id=id, closed="erased").model_dump() for id in page.erased]
        return Json({"items": [*map(_item, page.decisions), *erased], "cursor": page.cursor, "more": page.more})

    return routes


def _item(stored: StoredDecision) -> dict[str, Any]:
    return {
        "id": stored.id,
        "key": stored.key,
        "system": stored.system,
        "time": stored.time,
        "answers": replies.answers(stored.trace.answers),
        "final": stored.final,
        "waiting": any(final.waiting for final in stored.final.values()),
        "closed": stored.closed and stored.closed.how,
    }
