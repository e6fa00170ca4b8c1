"""A version's results by group, and the report of a period."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from pydantic import Field

import solvi_engine as sv
from solvi_workbench.server.api.common import Json, Reader, Strict, Text

_BY = "A column, for each of whose groups the results are given. Repeatable."
Columns = Annotated[list[Text], Query(default_factory=list, max_length=12, description=_BY)]


class PeriodQuery(Strict):
    start: Text | None = Field(None, alias="from", description="The first day, or a time.")
    end: Text | None = Field(None, alias="to", description="The last day, which counts whole; by default, today.")
    timezone: Text = Field("UTC", description="Where the days begin, such as Europe/Berlin.")
    by: list[Text] = Field([], max_length=12, description=_BY)


def router(workspace: sv.Workspace) -> APIRouter:
    routes = APIRouter(tags=["reports"])

    @routes.get("/systems/{name:path}/groups")
    def groups(name: Text, who: Reader, by: Columns, version: int | None = None) -> Json:
        """A version's weak spots, and its results by group, on the examples that it did not learn from."""
        from solvi_workbench.presentation.groups import measurable

        found = workspace.versions.find(name, version)
        system = measurable(workspace, found)
        reply = {"name": name, "version": found.number, "weak_spots": system.weak_spots()}
        return Json(reply | {"groups": list(map(system.groups, by))})

    @routes.get("/systems/{name:path}/period-report")
    def period_report(name: Text, query: Annotated[PeriodQuery, Query()], who: Reader) -> Json:
        """What the system decided in a period and how well, and in `text` the same in words."""
        from solvi_workbench.presentation.period import period_data

        return Json(period_data(workspace.report(name, **query.model_dump())))

    @routes.get("/systems/{name:path}/period-report.html", response_class=HTMLResponse)
    def period_report_file(name: Text, query: Annotated[PeriodQuery, Query()], who: Reader) -> HTMLResponse:
        """The same as one self-contained file, laid out for printing."""
        from solvi_workbench.presentation.period import period_file

        page = period_file(workspace.report(name, **query.model_dump()))
        return HTMLResponse(page, headers={"content-disposition": 'attachment; filename="period-report.html"'})

    return routes
