"""The routes that describe the server."""

from aiohttp import web

from ingest.contracts.operations import EVENT_API, OPEN, describe
from ingest.errors import HttpError, json_reply
from ingest.event_api.access import admit
from ingest.gateway import GATEWAY
from schemas.http.common import Status
from schemas.http.event_api import EventCounts, Plugins

routes = web.RouteTableDef()


@routes.get("/")
@describe("Ask whether the server is alive", Status, access=OPEN)
async def get_status(request: web.Request) -> web.Response:
    return json_reply(Status("alive"))


@routes.get("/stats.json")
@describe("Count the events that this gateway has stored", EventCounts, access=EVENT_API)
async def get_stats(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app = (await admit(request, "read")).grant.app
    registration = (await gateway.catalog.latest()).registrations.get(app)
    return json_reply(gateway.recorder.counts.report(app, registration.life if registration else None))


@routes.get("/plugins.json")
@describe("List the plugins, of which there are none", Plugins, access=OPEN)
async def list_plugins(request: web.Request) -> web.Response:
    return json_reply(Plugins({"inputblockers": {}, "inputsniffers": {}}))


@routes.get("/plugins/{type}/{name}{arguments:(/.*)?}")
@describe("Call a plugin; always 404", None, status=None, access=EVENT_API, fixed={"arguments": ""})
async def call_plugin(request: web.Request) -> web.Response:
    await admit(request, "read", "write", "manage")
    raise HttpError(404, "there is no such plugin")
