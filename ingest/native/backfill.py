"""Filling aggregates from the archive. `headrace backfill` calls these."""

from aiohttp import web

from ingest.contracts.operations import describe
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.native.management import read_definition
from schemas.backfill import Batch, Start, Wish
from schemas.http.common import Receipt
from schemas.limits import MAX_RECORD_BYTES

routes = web.RouteTableDef()


@routes.post("/v1/backfill/start")
@describe("Begin to fill aggregates from the archive", Start, body=Wish)
async def start_backfill(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app = await gateway.keys.authorize(request, "manage")
    return json_reply(await gateway.backfiller.start(app, (await read_definition(request, Wish)).aggregates))


@routes.post("/v1/backfill")
@describe("Send archived events to those aggregates", Receipt, body=Batch)
async def post_backfill(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app = await gateway.keys.authorize(request, "manage")
    batch = await read_definition(request, Batch, MAX_RECORD_BYTES // 2)
    rejected = await gateway.backfiller.take(app, batch)
    return json_reply(Receipt(len(batch.events) - len(rejected), rejected))
