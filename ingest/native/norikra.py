"""Loading a Norikra stats file."""

import asyncio

from aiohttp import web

from ingest import clock
from ingest.contracts.operations import describe
from ingest.contracts.parameters import RESET, Parameter
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.native.management import latest_app, read_definition, switch
from ingest.norikra.stats import with_stats
from schemas.catalog import App
from schemas.limits import MAX_CHANGE_BYTES
from schemas.norikra import Outcome, Stats

routes = web.RouteTableDef()

_PRUNE = Parameter("prune", bool, "Delete the targets and queries that the file lacks.")
_DRY_RUN = Parameter("dry_run", bool, "Only say what would change.")


@routes.patch("/v1/norikra")
@describe("Load a Norikra stats file", list[Outcome], body=Stats, takes=[_PRUNE, _DRY_RUN, RESET])
async def patch_norikra(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, present = await latest_app(request, "manage")
    prune, reset = switch(request, "prune"), switch(request, "reset")
    stats = await read_definition(request, Stats, MAX_CHANGE_BYTES)
    outcomes: list[Outcome] = []

    def plan(app: App, at: int) -> App:
        app, outcomes[:] = with_stats(gateway.subscriptions, app, stats, prune=prune, reset=reset, at=at)
        return app

    if switch(request, "dry_run"):
        await asyncio.to_thread(plan, present, clock.now_ms())
    else:
        await gateway.catalog.store.revise(app_name, plan)
    return json_reply(outcomes)
