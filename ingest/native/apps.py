"""Managing apps, their channels and their retention. Only the admin key may create or delete an app."""

import msgspec
from aiohttp import web

from ingest.contracts.operations import ANY_APP, describe
from ingest.contracts.parameters import CHANNEL, Parameter
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.keys import drafted_key, secret_reply
from ingest.native.management import read_definition, switch
from ingest.registry import app_names, require_app
from schemas.catalog import DEFAULT_APP, Catalog, Registration, Retention, Right
from schemas.errors import Refusal
from schemas.event_store import DEFAULT_CHANNEL
from schemas.http.apps import AppInfo, AppList, CreatedApp, NewApp, NewChannel, NewRetention
from schemas.http.common import Deleted

routes = web.RouteTableDef()

_ALL = Parameter("all", bool, "Every channel.")


@routes.get("/v1/apps")
@describe("List the key's apps", AppList, access=ANY_APP)
async def list_apps(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    key = await gateway.keys.identify(request)
    catalog = await gateway.catalog.latest()
    names = app_names(catalog) if key is None else key.apps
    return json_reply(AppList([_described(catalog, name) for name in sorted(names)]))


@routes.post("/v1/apps")
@describe("Create an app, with a key", CreatedApp, body=NewApp, status=201, access=ANY_APP)
async def create_app(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    await gateway.keys.require_admin(request)
    new = await read_definition(request, NewApp)
    secret, digest, key = drafted_key(request, [checked_name(new.name, "app")], ["read", "write"], [], new.key)
    await gateway.registry.create_app(new.name, new.id, new.description, digest, key)
    created = _described(await gateway.catalog.latest(), new.name)
    return secret_reply(CreatedApp(**msgspec.structs.asdict(created), key=secret))


@routes.get("/v1/apps/{app}")
@describe("Get an app", AppInfo)
async def get_app(request: web.Request) -> web.Response:
    return await _app_reply(request, await _existing_app(request, "read", "manage"))


@routes.delete("/v1/apps/{app}")
@describe("Delete an app, with all its events", Deleted)
async def delete_app(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    await gateway.keys.require_admin(request)
    app = await _existing_app(request)
    await gateway.registry.delete_app(app)
    return json_reply(Deleted(app))


@routes.delete("/v1/apps/{app}/data")
@describe("Delete the stored events of a channel", AppInfo, takes=[CHANNEL, _ALL])
async def delete_data(request: web.Request) -> web.Response:
    app = await _existing_app(request, "manage")
    channel, every = request.query.get("channel"), switch(request, "all")
    if channel is not None and (every or not channel):
        raise Refusal("give a channel's name, or `all=true`, or neither for the default channel")
    await request.app[GATEWAY].registry.delete_data(app, None if every else channel or DEFAULT_CHANNEL)
    return await _app_reply(request, app)


@routes.post("/v1/apps/{app}/channels")
@describe("Create a channel", AppInfo, body=NewChannel, status=201)
async def create_channel(request: web.Request) -> web.Response:
    app = await _existing_app(request, "manage")
    await request.app[GATEWAY].registry.create_channel(app, (await read_definition(request, NewChannel)).name)
    return await _app_reply(request, app, 201)


@routes.delete("/v1/apps/{app}/channels/{channel}")
@describe("Delete a channel, with its events", Deleted)
async def delete_channel(request: web.Request) -> web.Response:
    app, channel = await _existing_app(request, "manage"), request.match_info["channel"]
    await request.app[GATEWAY].registry.delete_channel(app, channel)
    return json_reply(Deleted(channel))


@routes.put("/v1/apps/{app}/retention")
@describe("Set how the event store cleans itself", AppInfo, body=NewRetention)
async def put_retention(request: web.Request) -> web.Response:
    app = await _existing_app(request, "manage")
    retention = Retention(**msgspec.structs.asdict(await read_definition(request, NewRetention)))
    await request.app[GATEWAY].registry.set_retention(app, None if retention == Retention() else retention)
    return await _app_reply(request, app)


async def _existing_app(request: web.Request, *sufficient: Right) -> str:
    gateway = request.app[GATEWAY]
    app = await gateway.keys.authorize(request, *sufficient)
    require_app(await gateway.catalog.latest(), app)
    return app


async def _app_reply(request: web.Request, app: str, status: int = 200) -> web.Response:
    return json_reply(_described(await request.app[GATEWAY].catalog.latest(), app), status)


def _described(catalog: Catalog, name: str) -> AppInfo:
    registration = catalog.registrations.get(name) or Registration(0)
    number = registration.id if name in catalog.registrations or name == DEFAULT_APP else None
    return AppInfo(name, number, registration.description, registration.channels, registration.retention)
