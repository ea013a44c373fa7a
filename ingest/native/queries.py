"""Registering queries."""

import asyncio
import time
from functools import partial

import msgspec
from aiohttp import web

from ingest.contracts.operations import describe
from ingest.contracts.parameters import NAME, RESET
from ingest.errors import HttpError, json_reply
from ingest.gateway import GATEWAY, Gateway
from ingest.names import checked_name
from ingest.native.management import existing, latest_app, read_definition, switch
from ingest.norikra.subscriptions import with_subscriptions
from schemas.catalog import App, series_allowed
from schemas.errors import WouldDropState
from schemas.explanation import Explanation
from schemas.http.common import Deleted
from schemas.http.streams import QueryCheck, QueryDefinition, QueryInfo, QueryList

routes = web.RouteTableDef()


@routes.get("/v1/queries")
@describe("List the queries", QueryList)
async def list_queries(request: web.Request) -> web.Response:
    app_name, app = await latest_app(request, "read", "manage")
    gateway = request.app[GATEWAY]
    return json_reply(QueryList([await described(gateway, app_name, app, name) for name in sorted(app.queries)]))


@routes.get("/v1/queries/{name}")
@describe("Get a query", QueryInfo, takes=[NAME])
async def get_query(request: web.Request) -> web.Response:
    app_name, app = await latest_app(request, "read", "manage")
    name = checked_name(request.match_info["name"], "query")
    return json_reply(await described(request.app[GATEWAY], app_name, app, name))


@routes.get("/v1/queries/{name}/plan")
@describe("Say how a query runs", Explanation, takes=[NAME])
async def get_plan(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    name = checked_name(request.match_info["name"], "query")
    existing(app.queries, name, "query")
    return json_reply(await asyncio.to_thread(request.app[GATEWAY].planner.explanation, app, name))


@routes.post("/v1/queries/{name}/check")
@describe("Check and plan a query, and change nothing", QueryCheck, body=QueryDefinition, takes=[NAME])
async def check_query(request: web.Request) -> web.Response:
    planner = request.app[GATEWAY].planner
    _, app = await latest_app(request, "read", "manage")
    name, now_ms = checked_name(request.match_info["name"], "query"), time.time_ns() // 1_000_000
    definition = await read_definition(request, QueryDefinition)
    _refuse_if_norikras(app, name, definition.epl)
    put = partial(planner.put_query, app, name, definition.epl, at=now_ms, gauges=series_allowed(definition.gauges))

    def check() -> QueryCheck:
        try:
            revised, loss = put(reset=False), None
        except WouldDropState as refusal:
            revised, loss = put(reset=True), str(refusal)
        return QueryCheck(planner.explanation(revised, name), loss)

    return json_reply(await asyncio.to_thread(check))


@routes.put("/v1/queries/{name}")
@describe("Register or replace a query", QueryInfo, body=QueryDefinition, takes=[NAME, RESET])
async def put_query(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, _ = await latest_app(request, "manage")
    name, reset = checked_name(request.match_info["name"], "query"), switch(request, "reset")
    definition = await read_definition(request, QueryDefinition)
    epl, gauges = definition.epl, series_allowed(definition.gauges)

    def plan(app: App, at: int) -> App:
        _refuse_if_norikras(app, name, epl)
        return gateway.planner.put_query(app, name, epl, reset=reset, at=at, gauges=gauges)

    revised = await gateway.catalog.store.revise(app_name, plan)
    return json_reply(await described(gateway, app_name, revised, name))


@routes.delete("/v1/queries/{name}")
@describe("Delete a query", Deleted, takes=[NAME, RESET])
async def delete_query(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, _ = await latest_app(request, "manage")
    name, reset = checked_name(request.match_info["name"], "query"), switch(request, "reset")

    def plan(app: App, at: int) -> App:
        existing(app.queries, name, "query")
        return with_subscriptions(gateway.planner.put_query(app, name, None, reset=reset, at=at), {name: None})

    await gateway.catalog.store.revise(app_name, plan)
    return json_reply(Deleted(name))


def _refuse_if_norikras(app: App, name: str, epl: str) -> None:
    if name in app.norikra.subscriptions and not (name in app.queries and app.queries[name].epl == epl):
        raise HttpError(409, f"query '{name}' was registered through Norikra's ports; deregister it first")


async def described(gateway: Gateway, app_name: str, app: App, name: str) -> QueryInfo:
    query = existing(app.queries, name, "query")
    outline = msgspec.structs.asdict(await asyncio.to_thread(gateway.planner.outline, app, name))
    topic = gateway.topics.results(app_name, name)
    return QueryInfo(
        name=name,
        epl=query.epl,
        topic=topic,
        gauges=query.gauges,
        suspension=query.suspension,
        skipped=query.skipped,
        **outline,
    )
