"""Asking systems, and fetching their decisions."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import FILE, DecisionRequest, RequestResult, Requests, fetch_seq, original_in, pack_fields
from solvi_workbench.presentation import replies
from solvi_workbench.server.api.building import FILE_BODY, FileReading, content_of
from solvi_workbench.server.api.common import Asker, Json, Reader, Reviewer, Strict, Text, name_of
from solvi_workbench.server.api.idempotency import Keyed, KeyHeader, request_key, sent

MAX_CASES = 10_000
MOST_TOGETHER = 256  # Requests in one commit. The limit keeps the first of them from waiting long.
Priority = Literal["high", "normal", "low"]


class AskRequest(Strict):
    input: dict[str, Any]
    priority: Priority = Field("normal", description="Its place in the queue, should it go there.")


class AskMany(Strict):
    inputs: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_CASES, fail_fast=True)
    priority: Priority = "normal"
    source: Text | None = Field(
        None, max_length=200, description="The name of their file. A file that was decided before is recognised."
    )
    again: bool = Field(False, description="Decide a known file or known keys afresh, and close the earlier decisions.")


class AskFile(FileReading):
    priority: Priority = "normal"
    again: bool = Field(False, description="As in `ask-many`.")


class VerdictReply(BaseModel):
    by: str = Field(description="s1, s2, check or human")
    answer: Any = Field(description="null when a person has to decide")
    why: str
    candidates: list[Any]


class DecisionReply(BaseModel):
    id: str
    answers: dict[str, VerdictReply]
    drift: bool
    key: str | None = Field(description="Your own id of the case, if the system has a key.")
    repeated: bool = Field(description="The case was known, and this is the decision that it got before.")


class BatchDecisionReply(DecisionReply):
    batch: str | None = Field(description="The batch that this request stored; null if every case was known.")


class OutcomeRequest(Strict):
    decision_id: Text
    answer: Any


class OutcomesRequest(Strict):
    outcomes: list[OutcomeRequest] = Field(min_length=1, max_length=100_000, fail_fast=True)
    sample: Any = Field("other", description="Only a “complete” or “random” sample counts toward the promise.")
    question: Text | None = None
    new_labels: bool = False
    by: Text | None = None


class CommitBatcher:
    """Group commit: requests that arrive during one commit are stored together in the next, with one disk sync."""

    def __init__(self, requests: Requests) -> None:
        self._requests = requests
        self._waiting: dict[str, list[tuple[DecisionRequest, asyncio.Future[Any]]]] = {}
        self._threads = ThreadPoolExecutor(8, "deciding")
        self._tasks: set[asyncio.Task[None]] = set()

    async def decide(self, name: str, request: DecisionRequest) -> Any:
        future = asyncio.get_running_loop().create_future()
        if name not in self._waiting:
            self._waiting[name] = []
            self._tasks.add(task := asyncio.create_task(self._serve(name)))
            task.add_done_callback(self._tasks.discard)
        self._waiting[name].append((request, future))
        return await future

    async def _serve(self, name: str) -> None:
        waiting, loop = self._waiting[name], asyncio.get_running_loop()
        while waiting:
            group, waiting[:] = waiting[:MOST_TOGETHER], waiting[MOST_TOGETHER:]
            results: list[Any]
            try:
                results = await loop.run_in_executor(
                    self._threads, self._requests.decide, name, [request for request, _ in group]
                )
            except Exception as error:  # Each caller gets the error, and this loop goes on.
                results = [error] * len(group)
            for (_, future), result in zip(group, results, strict=True):
                if not future.done():
                    future.set_result(result)
        del self._waiting[name]


def router(workspace: sv.Workspace) -> APIRouter:
    routes, requests = APIRouter(tags=["decisions"]), Requests(workspace)
    batcher = CommitBatcher(requests)

    def batch_of(name: str, asked: DecisionRequest) -> list[dict[str, Any]]:
        (result,) = requests.decide(name, [asked])
        batch = result.batch if isinstance(result, RequestResult) else None
        return [reply | {"batch": batch} for reply in _replies(result)]

    @routes.post("/systems/{name:path}/ask", response_model=DecisionReply)
    async def ask(
        name: Text, body: AskRequest, who: Asker, request: Request, idempotency_key: KeyHeader = None
    ) -> Json:
        """Decide one case. When this returns, the decision is on disk."""
        key = request_key(request, await sent(request))
        return Json(_replies(await batcher.decide(name, DecisionRequest([body.input], key, body.priority)))[0])

    @routes.post("/systems/{name:path}/ask-many", response_model=list[BatchDecisionReply])
    def ask_many(name: Text, body: AskMany, who: Asker, idempotency_key: Keyed) -> Json:
        """Decide a batch, in order: all of it is stored, or none."""
        asked = DecisionRequest(body.inputs, idempotency_key(), body.priority, body.source or "", body.again)
        return Json(batch_of(name, asked))

    @routes.post("/systems/{name:path}/ask-file", openapi_extra={"requestBody": FILE_BODY})
    def ask_file(
        name: Text,
        options: Annotated[AskFile, Query()],
        who: Asker,
        content: Annotated[bytes, Depends(content_of)],
        idempotency_key: Keyed,
    ) -> Json:
        """As `ask-many`, for the file that is the request's body: a table, a document or a ZIP of documents."""
        from solvi_engine.public import read_cases  # It loads pandas, which the server's start should not wait for.

        _, cases = read_cases(workspace.system(name), content, **options.reading())
        if len(cases) > MAX_CASES:
            raise InputError(f"A request takes at most {MAX_CASES:,} cases; this file has {len(cases):,}. Split it.")
        asked = DecisionRequest(cases, idempotency_key(), options.priority, options.filename or "a file", options.again)
        files = ({FILE: case.get(FILE)} if original_in(case) else {} for case in cases)
        return Json([reply | file for reply, file in zip(batch_of(name, asked), files, strict=True)])

    @routes.get("/decisions/{id}")
    def decision(id: Text, who: Reader) -> Json:
        """A stored decision. `final` has the answer that stands, which is a reviewer's where there is one."""
        stored = workspace.records.decision(id)
        reply = {
            "id": stored.id,
            "time": stored.time,
            "system": stored.system,
            "key": stored.key,
            "input": pack_fields(stored.trace.input),
            "answers": replies.answers(stored.trace.answers),
            "checks": stored.trace.checks,
            "revisions": replies.revisions(workspace.knowledge.revisions(id)),
            "final": stored.final,
            "waiting": any(final.waiting for final in stored.final.values()),
            "closed": stored.closed and stored.closed.how,
            "closed_by": stored.closed and workspace.ledger.query(fetch_seq, stored.closed.by).id,
        }
        return Json(reply)

    @routes.post("/outcomes")
    def outcomes(body: OutcomesRequest, who: Reviewer) -> Json:
        """Attach what turned out to be right: all of them, or none."""
        pairs = [(outcome.decision_id, outcome.answer) for outcome in body.outcomes]
        options = {"sample": body.sample, "question": body.question, "new_labels": body.new_labels}
        return Json({"records": workspace.outcomes.attach_many(pairs, by=name_of(who, body.by), **options)})

    return routes


def _replies(result: RequestResult | Exception) -> list[dict[str, Any]]:
    if isinstance(result, Exception):
        raise result
    return [replies.decided(each) | {"key": key} for each, key in zip(result.decisions, result.keys, strict=True)]
