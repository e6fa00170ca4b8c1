"""What the API's routes share: who is calling, what they may do, and quick JSON."""

from itertools import islice
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Request
from fastapi.responses import Response
from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from solvi_engine.public import Who

ANONYMOUS = "the API"  # the name in the ledger where there is no login and the caller gave none


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return msgspec.json.encode(content, enc_hook=str)


class ErrorReply(BaseModel):
    detail: Any


class Strict(BaseModel):
    """A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_fields(cls, given: Any) -> Any:
        """Look at 100 fields at most: reporting a million unknown ones would hold up every other request."""
        return dict(islice(given.items(), 100)) if type(given) is dict and len(given) > 100 else given


ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorReply} for status in (400, 401, 403, 404, 409, 413, 422, 503)
}


class Needs:
    """A dependency that refuses a caller without this scope, and otherwise says who they are."""

    def __init__(self, scope: str) -> None:
        self.scope = scope

    async def __call__(self, request: Request) -> Who:
        who: Who = request.scope["who"]
        who.require(self.scope)
        return who


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("a NUL character is not allowed here")
    return text


Text = Annotated[str, AfterValidator(_storable)]
Reader = Annotated[Who, Depends(Needs("read"))]
Asker = Annotated[Who, Depends(Needs("ask"))]
Reviewer = Annotated[Who, Depends(Needs("review"))]
Teller = Annotated[Who, Depends(Needs("knowledge"))]
Admin = Annotated[Who, Depends(Needs("admin"))]


def name_of(who: Who, given: str | None = None) -> str:
    """The name for the ledger: the signed-in person's, or where there is no login, the one that was `given`."""
    return who.name or (given or "").strip() or ANONYMOUS
