"""Filling aggregates from the archive. `headrace backfill` calls these."""

from aiohttp import web

from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.native.management import read_definition
from schemas.backfill import Batch, Wish
from schemas.limits import MAX_RECORD_BYTES

routes = web.RouteTableDef()


@routes.post("/v1/backfill/start")
async def start_backfill(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app = await gateway.keys.authorize(request, "manage")
    return json_reply(await gateway.backfiller.start(app, (await read_definition(request, Wish)).aggregates))


@routes.post("/v1/backfill")
async def post_backfill(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app = await gateway.keys.authorize(request, "manage")
    batch = await read_definition(request, Batch, MAX_RECORD_BYTES // 2)
    rejected = await gateway.backfiller.take(app, batch)
    return json_reply({"accepted": len(batch.events) - len(rejected), "rejected": rejected})
