"""Declaring streams."""

import msgspec
from aiohttp import web

from ingest.contracts.operations import describe
from ingest.contracts.parameters import NAME, RESET
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.management import existing, latest_app, read_definition, switch
from ingest.norikra.targets import without_target
from schemas.activity import SCORING_STREAMS
from schemas.catalog import App, Stream
from schemas.http.common import Deleted
from schemas.http.streams import StreamDefinition, StreamInfo, StreamList

routes = web.RouteTableDef()


@routes.get("/v1/streams")
@describe("List the streams", StreamList)
async def list_streams(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    return json_reply(StreamList([_described(name, app.streams[name]) for name in sorted(app.streams)]))


@routes.get("/v1/streams/{name}")
@describe("Get a stream", StreamInfo, takes=[NAME])
async def get_stream(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    name = checked_name(request.match_info["name"], "stream")
    stream = app.stream(name) if name in SCORING_STREAMS else existing(app.streams, name, "stream")
    return json_reply(_described(name, stream))


@routes.put("/v1/streams/{name}")
@describe("Declare or change a stream", StreamInfo, body=StreamDefinition, takes=[NAME, RESET])
async def put_stream(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, _ = await latest_app(request, "manage")
    name, reset = checked_name(request.match_info["name"], "stream"), switch(request, "reset")
    stream = (await read_definition(request, StreamDefinition)).stream()

    def plan(app: App, at: int) -> App:
        return gateway.planner.put_stream(app, name, stream, reset=reset, at=at)

    revised = await gateway.catalog.store.revise(app_name, plan)
    return json_reply(_described(name, revised.stream(name)))


@routes.delete("/v1/streams/{name}")
@describe("Delete a stream", Deleted, takes=[NAME, RESET])
async def delete_stream(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, _ = await latest_app(request, "manage")
    name, reset = checked_name(request.match_info["name"], "stream"), switch(request, "reset")

    def plan(app: App, at: int) -> App:
        existing(app.streams, name, "stream")
        return without_target(gateway.planner.put_stream(app, name, None, reset=reset, at=at), name)

    await gateway.catalog.store.revise(app_name, plan)
    return json_reply(Deleted(name))


def _described(name: str, stream: Stream) -> StreamInfo:
    return StreamInfo(name, **msgspec.structs.asdict(stream))
