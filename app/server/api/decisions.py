"""Asking systems, and fetching their decisions."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import APIRouter, Header
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

import solvi_engine as sv
from solvi_engine.errors import InputError
from solvi_engine.public import DecisionRequest, Requests, Who, pack_fields
from solvi_workbench.presentation import replies
from solvi_workbench.server.api.common import Asker, Json, Reader, Reviewer, Strict, Text, name_of

MAX_CASES = 10_000
MOST_TOGETHER = 256  # Requests in one commit. The limit keeps the first of them from waiting long.
Key = Annotated[
    str | None, Header(max_length=200, description="Sent again within a week, the request gets its first result.")
]


class AskRequest(Strict):
    input: dict[str, Any]


class AskMany(Strict):
    inputs: list[dict[str, Any]] = Field(min_length=1, max_length=MAX_CASES, fail_fast=True)


class VerdictReply(BaseModel):
    by: str = Field(description="s1, s2, check or human")
    answer: Any = Field(description="null when a person has to decide")
    why: str
    candidates: list[Any]


class DecisionReply(BaseModel):
    id: str
    answers: dict[str, VerdictReply]
    drift: bool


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

    @routes.post("/systems/{name:path}/ask", response_model=DecisionReply)
    async def ask(name: Text, body: AskRequest, who: Asker, idempotency_key: Key = None) -> Json:
        """Decide one case. When this returns, the decision is on disk."""
        return Json(_decided(await batcher.decide(name, _request([body.input], who, idempotency_key)))[0])

    @routes.post("/systems/{name:path}/ask-many", response_model=list[DecisionReply])
    async def ask_many(name: Text, body: AskMany, who: Asker, idempotency_key: Key = None) -> Json:
        """Decide a batch, in order: all of it is stored, or none."""

        def work() -> Json:
            return Json(_decided(requests.decide(name, [_request(body.inputs, who, idempotency_key)], batch=True)[0]))

        return await run_in_threadpool(work)

    @routes.get("/systems")
    def systems(who: Reader) -> Json:
        """Each system with its live version, its questions and how it is doing."""
        return Json([_described(workspace, name) for name in workspace.systems()])

    @routes.get("/decisions/{id}")
    def decision(id: Text, who: Reader) -> Json:
        """A stored decision. `final` has the answer that stands, which is a reviewer's where there is one."""
        stored = workspace.records.decision(id)
        reply = {
            "id": stored.id,
            "time": stored.time,
            "system": stored.system,
            "input": pack_fields(stored.trace.input),
            "answers": replies.answers(stored.trace.answers),
            "checks": stored.trace.checks,
            "final": stored.final,
        }
        return Json(reply)

    @routes.post("/outcomes")
    def outcomes(body: OutcomesRequest, who: Reviewer) -> Json:
        """Attach what turned out to be right: all of them, or none."""
        pairs = [(outcome.decision_id, outcome.answer) for outcome in body.outcomes]
        options = {"sample": body.sample, "question": body.question, "new_labels": body.new_labels}
        return Json({"records": workspace.outcomes.attach_many(pairs, by=name_of(who, body.by), **options)})

    return routes


def _described(workspace: sv.Workspace, name: str) -> dict[str, Any]:
    status = workspace.status(name)
    return {
        "name": status.version.system,
        "version": status.version.number,
        "questions": workspace.versions.body(status.version.id).questions,
        "promise": status.spec and status.spec.settings.promise,
        "health": status.health,
        "waiting": status.waiting,
    }


def _request(cases: list[dict[str, Any]], who: Who, key: str | None) -> DecisionRequest:
    if key is not None and not key.strip():
        raise InputError("The Idempotency-Key header is empty.")
    return DecisionRequest(cases, key and f"{who.name}\n{key}")


def _decided(result: list[sv.Decision] | Exception) -> list[dict[str, Any]]:
    if isinstance(result, Exception):
        raise result
    return list(map(replies.decided, result))
