"""Managing apps, their channels and their retention. Only the admin key may create or delete an app."""

from typing import Annotated

import msgspec
from aiohttp import web

from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.keys import drafted_key, secret_reply
from ingest.native.management import read_definition, switch
from ingest.registry import app_names, require_app
from schemas.catalog import DEFAULT_APP, Catalog, Registration, Retention, Right
from schemas.errors import Refusal
from schemas.event_store import DEFAULT_CHANNEL
from schemas.limits import MAX_TIME_MS

routes = web.RouteTableDef()


class _NewApp(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    id: Annotated[int, msgspec.Meta(ge=1, lt=2**31)] | None = None
    description: Annotated[str, msgspec.Meta(max_length=1000)] = ""
    key: str | None = None


class _NewChannel(msgspec.Struct, forbid_unknown_fields=True):
    name: str


class _Retention(msgspec.Struct, forbid_unknown_fields=True):
    duration_ms: Annotated[int, msgspec.Meta(ge=1, le=MAX_TIME_MS)] | None = None
    compress_properties: bool = False
    remove_duplicates: bool = False


@routes.get("/v1/apps")
async def list_apps(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    key = await gateway.keys.identify(request)
    catalog = await gateway.catalog.latest()
    names = app_names(catalog) if key is None else key.apps
    return json_reply({"apps": [_described(catalog, name) for name in sorted(names)]})


@routes.post("/v1/apps")
async def create_app(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    await gateway.keys.require_admin(request)
    new = await read_definition(request, _NewApp)
    secret, digest, key = drafted_key(request, [checked_name(new.name, "app")], ["read", "write"], [], new.key)
    await gateway.registry.create_app(new.name, new.id, new.description, digest, key)
    return secret_reply(secret, _described(await gateway.catalog.latest(), new.name))


@routes.get("/v1/apps/{app}")
async def get_app(request: web.Request) -> web.Response:
    return await _app_reply(request, await _existing_app(request, "read", "manage"))


@routes.delete("/v1/apps/{app}")
async def delete_app(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    await gateway.keys.require_admin(request)
    app = await _existing_app(request)
    await gateway.registry.delete_app(app)
    return json_reply({"deleted": app})


@routes.delete("/v1/apps/{app}/data")
async def delete_data(request: web.Request) -> web.Response:
    app = await _existing_app(request, "manage")
    channel, every = request.query.get("channel"), switch(request, "all")
    if channel is not None and (every or not channel):
        raise Refusal("give a channel's name, or `all=true`, or neither for the default channel")
    await request.app[GATEWAY].registry.delete_data(app, None if every else channel or DEFAULT_CHANNEL)
    return await _app_reply(request, app)


@routes.post("/v1/apps/{app}/channels")
async def create_channel(request: web.Request) -> web.Response:
    app = await _existing_app(request, "manage")
    await request.app[GATEWAY].registry.create_channel(app, (await read_definition(request, _NewChannel)).name)
    return await _app_reply(request, app, 201)


@routes.delete("/v1/apps/{app}/channels/{channel}")
async def delete_channel(request: web.Request) -> web.Response:
    app, channel = await _existing_app(request, "manage"), request.match_info["channel"]
    await request.app[GATEWAY].registry.delete_channel(app, channel)
    return json_reply({"deleted": channel})


@routes.put("/v1/apps/{app}/retention")
async def put_retention(request: web.Request) -> web.Response:
    app = await _existing_app(request, "manage")
    retention = Retention(**msgspec.structs.asdict(await read_definition(request, _Retention)))
    await request.app[GATEWAY].registry.set_retention(app, None if retention == Retention() else retention)
    return await _app_reply(request, app)


async def _existing_app(request: web.Request, *sufficient: Right) -> str:
    gateway = request.app[GATEWAY]
    app = await gateway.keys.authorize(request, *sufficient)
    require_app(await gateway.catalog.latest(), app)
    return app


async def _app_reply(request: web.Request, app: str, status: int = 200) -> web.Response:
    return json_reply(_described(await request.app[GATEWAY].catalog.latest(), app), status)


def _described(catalog: Catalog, name: str) -> dict[str, object]:
    registration = catalog.registrations.get(name) or Registration(0)
    return {
        "name": name,
        "id": registration.id if name in catalog.registrations or name == DEFAULT_APP else None,
        "description": registration.description,
        "channels": registration.channels,
        "retention": registration.retention,
    }
