"""The routes that describe the server."""

from aiohttp import web

from ingest.errors import HttpError, json_reply
from ingest.event_api.access import admit
from ingest.gateway import GATEWAY

routes = web.RouteTableDef()


@routes.get("/")
async def get_status(request: web.Request) -> web.Response:
    return json_reply({"status": "alive"})


@routes.get("/stats.json")
async def get_stats(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app = (await admit(request, "read")).grant.app
    registration = (await gateway.catalog.latest()).registrations.get(app)
    return json_reply(gateway.recorder.counts.report(app, registration.life if registration else None))


@routes.get("/plugins.json")
async def list_plugins(request: web.Request) -> web.Response:
    return json_reply({"plugins": {"inputblockers": {}, "inputsniffers": {}}})


@routes.get("/plugins/{type}/{name}{arguments:(/.*)?}")
async def call_plugin(request: web.Request) -> web.Response:
    await admit(request, "read", "write", "manage")
    raise HttpError(404, "there is no such plugin")
