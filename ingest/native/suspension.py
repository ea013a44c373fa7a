"""Suspending and resuming queries."""

from collections.abc import Callable

from aiohttp import web

from ingest.contracts.operations import describe
from ingest.contracts.parameters import NAME
from ingest.errors import HttpError, json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.management import existing, latest_app
from ingest.native.queries import described
from schemas.catalog import App, Query
from schemas.http.streams import QueryInfo
from schemas.suspension import Suspension

routes = web.RouteTableDef()


@routes.post("/v1/queries/{name}/suspend")
@describe("Suspend a query", QueryInfo, takes=[NAME])
async def suspend_query(request: web.Request) -> web.Response:
    def suspended(query: Query, at: int) -> Query:
        if query.dialect:
            raise HttpError(409, "the query was registered through Norikra's ports; suspend it there")
        return query.suspended(Suspension("request", "it was suspended on request", at))

    return await _revised(request, suspended)


@routes.post("/v1/queries/{name}/resume")
@describe("Resume a query", QueryInfo, takes=[NAME])
async def resume_query(request: web.Request) -> web.Response:
    return await _revised(request, Query.resumed)


async def _revised(request: web.Request, edit: Callable[[Query, int], Query]) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, _ = await latest_app(request, "manage")
    name = checked_name(request.match_info["name"], "query")

    def plan(app: App, at: int) -> App:
        return app.with_query(name, edit(existing(app.queries, name, "query"), at))

    return json_reply(await described(gateway, app_name, await gateway.catalog.store.revise(app_name, plan), name))
