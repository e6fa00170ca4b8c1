"""Costs and value, the order of the queue, and the labels that look wrong."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

import solvi_engine as sv
from solvi_engine.errors import NotFound
from solvi_engine.public import OrderKind
from solvi_workbench.presentation import money
from solvi_workbench.server.api.common import Admin, Json, Reader, Strict, Text, name_of
from solvi_workbench.server.api.systems import Name, Signed


class CostFields(Strict):
    """As in `solvi_engine.Costs`."""

    review: float
    mistake: float | None = None
    missed: dict[Name, float] = Field({}, description="By true answer, the cost of giving another one.")
    wrong: dict[Name, float] = Field({}, description="By given answer, the cost of its being wrong.")
    currency: Name = ""
    reviews_a_day: float | None = None
    cases_a_day: float | None = None

    def as_costs(self) -> sv.Costs:
        return sv.Costs(**self.model_dump())


class CostsRequest(Signed):
    costs: CostFields | None = Field(description="All of them; null removes them.")
    instead_of: CostFields | None = Field(None, description="If given, it is a 409 unless these, or none, are stored.")


class OrderRequest(Signed):
    order: OrderKind
    column: Name | None = None


class DoubtsRequest(Signed):
    numbers: list[int] | None = Field(None, max_length=1_000, description="Only these examples; by default, all.")


def router(workspace: sv.Workspace) -> APIRouter:
    routes = APIRouter(tags=["money"])

    def doubted(name: str, **more: int) -> Json:
        return Json({"labels": workspace.doubts.of(name), "unlearned": workspace.doubts.unlearned(name), **more})

    @routes.get("/systems/{name:path}/costs")
    def costs(name: Text, who: Reader) -> Json:
        """What a system's mistakes and reviews cost, or null."""
        return Json({"costs": workspace.money.costs(name)})

    @routes.post("/systems/{name:path}/costs")
    def set_costs(name: Text, body: CostsRequest, who: Admin) -> Json:
        """Store its costs. They outlast its versions, and change no promise."""
        new, seen = (each.as_costs() if each else None for each in (body.costs, body.instead_of))
        old = seen if "instead_of" in body.model_fields_set else False
        return Json({"costs": workspace.money.set_costs(name, new, by=name_of(who, body.by), instead_of=old)})

    @routes.get("/systems/{name:path}/recommendation")
    def recommendation(name: Text, who: Reader) -> Json:
        """The promise with the best net value that the team can staff. To adopt it, send its `terms` to /terms."""
        return Json(money.recommendation_data(workspace.money.recommend(name)))

    @routes.get("/systems/{name:path}/value")
    def value(
        name: Text,
        who: Reader,
        start: Annotated[Text | None, Query(alias="from")] = None,
        before: Text | None = None,
    ) -> Json:
        """What it has saved against reviewing every case, with its estimated mistakes priced in."""
        if (found := workspace.money.value(name, start, before)) is None:
            raise NotFound(f"“{name}” has no costs yet.")
        return Json(money.value_data(found))

    @routes.get("/systems/{name:path}/order")
    def order(name: Text, who: Reader) -> Json:
        """The order in which its waiting cases come to reviewers."""
        return Json(money.order_data(workspace.teamwork.order(workspace.versions.find(name).system)))

    @routes.post("/systems/{name:path}/order")
    def set_order(name: Text, body: OrderRequest, who: Admin) -> Json:
        """Order its queue by expected cost, by a column's value or by a due time."""
        now = workspace.teamwork.set_order(name, body.order, by=name_of(who, body.by), column=body.column)
        return Json(money.order_data(now))

    @routes.get("/systems/{name:path}/doubts")
    def doubts(name: Text, who: Reader) -> Json:
        """The examples whose label looks wrong. `unlearned` counts the corrections that the live version lacks."""
        return doubted(name)

    @routes.post("/systems/{name:path}/doubts")
    def send_doubts(name: Text, body: DoubtsRequest, who: Admin) -> Json:
        """Put them into the queue. One that was sent before is not sent again."""
        return doubted(name, sent=workspace.doubts.send(name, body.numbers, by=name_of(who, body.by)))

    return routes
