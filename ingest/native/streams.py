"""Declaring streams."""

from typing import Annotated

import msgspec
from aiohttp import web

from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.management import existing, latest_app, read_definition, switch
from ingest.norikra.targets import without_target
from schemas.activity import SCORING_STREAMS
from schemas.catalog import App, FieldType, Stream
from schemas.errors import Refusal

routes = web.RouteTableDef()

_FieldName = Annotated[str, msgspec.Meta(min_length=1, max_length=128)]
_Length = int | Annotated[str, msgspec.Meta(max_length=128)]


class _Definition(msgspec.Struct, forbid_unknown_fields=True):
    key: _FieldName | None = None
    fields: Annotated[dict[_FieldName, FieldType], msgspec.Meta(max_length=1000)] | None = None
    time: _FieldName | None = None
    lateness: _Length | None = None
    idle: _Length | None = None

    def stream(self) -> Stream:
        fields = self.fields or {}
        if self.key is not None and fields.get(self.key) in ("object", "array"):
            raise Refusal(f"the key '{self.key}' cannot be an {fields[self.key]}")
        return Stream(self.key, fields, self.time, self.lateness, self.idle)


@routes.get("/v1/streams")
async def list_streams(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    return json_reply({"streams": [_described(name, app.streams[name]) for name in sorted(app.streams)]})


@routes.get("/v1/streams/{name}")
async def get_stream(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    name = checked_name(request.match_info["name"], "stream")
    stream = app.stream(name) if name in SCORING_STREAMS else existing(app.streams, name, "stream")
    return json_reply(_described(name, stream))


@routes.put("/v1/streams/{name}")
async def put_stream(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, _ = await latest_app(request, "manage")
    name, reset = checked_name(request.match_info["name"], "stream"), switch(request, "reset")
    stream = (await read_definition(request, _Definition)).stream()

    def plan(app: App, at: int) -> App:
        return gateway.planner.put_stream(app, name, stream, reset=reset, at=at)

    revised = await gateway.catalog.store.revise(app_name, plan)
    return json_reply(_described(name, revised.stream(name)))


@routes.delete("/v1/streams/{name}")
async def delete_stream(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, _ = await latest_app(request, "manage")
    name, reset = checked_name(request.match_info["name"], "stream"), switch(request, "reset")

    def plan(app: App, at: int) -> App:
        existing(app.streams, name, "stream")
        return without_target(gateway.planner.put_stream(app, name, None, reset=reset, at=at), name)

    await gateway.catalog.store.revise(app_name, plan)
    return json_reply({"deleted": name})


def _described(name: str, stream: Stream) -> dict[str, object]:
    return {"name": name, "key": stream.key, "fields": stream.fields, **msgspec.to_builtins(stream)}
