"""A stream's latest events, and the variables that they suggest."""

import asyncio

import msgspec
from aiohttp import web

from ingest.contracts.operations import JSON, describe
from ingest.contracts.parameters import LIMIT, NAME
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.management import existing, latest_app, page_limit
from ingest.replies import send
from ingest.results.recent import Search
from schemas.activity import SCORING_STREAMS
from schemas.catalog import App
from schemas.discovery import Discovery
from schemas.event_store import STORE_STREAMS
from schemas.http.streams import RecentEvents

routes = web.RouteTableDef()


@routes.get("/v1/streams/{name}/events", allow_head=False)
@describe("Get a stream's latest events", RecentEvents, takes=[NAME, LIMIT])
async def get_recent_events(request: web.Request) -> web.StreamResponse:
    app_name, app = await latest_app(request, "read")
    with request.app[GATEWAY].results.seat():
        return await send(request, JSON, msgspec.json.encode(await _recent(request, app_name, app)))


@routes.get("/v1/streams/{name}/proposals", allow_head=False)
@describe("Propose variables from a stream's latest events", Discovery, takes=[NAME, LIMIT])
async def get_proposals(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, app = await latest_app(request, "read")
    with gateway.results.seat():
        events = (msgspec.json.decode(each.event) for each in (await _recent(request, app_name, app)).events)
        return json_reply(await asyncio.to_thread(gateway.discover, events, app.scoring.fields.type))


async def _recent(request: web.Request, app_name: str, app: App) -> RecentEvents:
    gateway = request.app[GATEWAY]
    name, topic = checked_name(request.match_info["name"], "stream"), gateway.topics.events
    if name not in (*STORE_STREAMS, *SCORING_STREAMS):
        existing(app.streams, name, "stream")
    search = Search(topic, await gateway.results.ends_on(topic), app_name, name, page_limit(request))
    return await gateway.results.search(search.run)
