"""Builds the FastAPI app, with every route that is not a page."""

from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

import solvi_engine as sv
from solvi_engine.errors import Conflict, Forbidden, NotFound, StorageError
from solvi_engine.public import encodable
from solvi_workbench.integrations import jev_api
from solvi_workbench.server.access import AccessPolicy
from solvi_workbench.server.api import (
    audit,
    building,
    decisions,
    desk,
    feed,
    knowledge,
    labelling,
    money,
    originals,
    policy,
    queue,
    reports,
    systems,
)
from solvi_workbench.server.api.common import ERRORS, Json, Needs, Reader
from solvi_workbench.server.api.idempotency import Idempotency
from solvi_workbench.server.login import add_login
from solvi_workbench.server.metrics import LedgerMetrics

_STATUSES = {Forbidden: 403, NotFound: 404, Conflict: 409, StorageError: 503}
_ABOUT = "Where the team has accounts, send an API token as `Authorization: Bearer TOKEN`."


def create_app(
    workspace: sv.Workspace, access: AccessPolicy, registry: CollectorRegistry, lifespan: Any = None
) -> FastAPI:
    app = FastAPI(
        title="solvi-workbench",
        version=version("solvi-workbench"),
        description=_ABOUT,
        lifespan=lifespan,
        openapi_url="/api/v1/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    api = APIRouter(prefix="/api/v1", responses=ERRORS, default_response_class=Json)
    idempotency = Idempotency(workspace)
    of_systems = decisions, feed, systems, building, labelling, reports, money, policy
    for module in (*of_systems, queue, knowledge, audit, originals):
        api.include_router(idempotency.applied_to(module.router(workspace)))
    app.include_router(api)
    app.include_router(idempotency.applied_to(desk.router(workspace)), include_in_schema=False)
    jev = jev_api.router(workspace, idempotency.respond)
    app.include_router(jev, dependencies=[Depends(Needs("ask"))], include_in_schema=False)
    add_login(app, access)
    registry.register(LedgerMetrics(workspace))

    @app.exception_handler(sv.SolviError)
    def refuse(request: Request, error: sv.SolviError) -> Json:
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
        return Json({"detail": encodable(str(error))}, status)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Json:
        """Name the faulty fields, but do not echo their values."""
        faults = []
        for one in error.errors()[:20]:
            place = [encodable(at) if isinstance(at, str) else at for at in one["loc"]]
            faults.append({"loc": place, "msg": one["msg"], "type": one["type"]})
        return Json({"detail": faults}, 422)

    @app.exception_handler(UnicodeEncodeError)
    def not_unicode(request: Request, error: UnicodeEncodeError) -> Json:
        return Json({"detail": f"A text holds half of a character ({error.object[error.start]!a})."}, 400)

    @app.get("/healthz", include_in_schema=False)
    def health() -> Json:
        workspace.records.count()
        return Json({"status": "ok"})

    @app.get("/metrics", include_in_schema=False)
    def metrics(who: Reader) -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/api/me", include_in_schema=False)
    async def me(who: Reader) -> Json:
        return Json([who.name, who.role])

    @app.api_route("/api/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
    def unknown(path: str) -> None:
        raise NotFound("There is no such API route.")

    return app
