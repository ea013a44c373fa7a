"""Creating and revoking access keys. Only the admin key may, so no other key can widen or outlive its own grant."""

from typing import get_args

import msgspec
from aiohttp import web

from ingest.contracts.operations import ANY_APP, describe
from ingest.errors import HttpError, json_reply
from ingest.gateway import GATEWAY
from ingest.keys import digest_of, new_key
from ingest.names import checked_name
from ingest.native.management import read_definition
from schemas.catalog import AccessKey, Right
from schemas.errors import Refusal
from schemas.http.apps import CreatedApp, CreatedKey, KeyInfo, KeyList, KeyRights, NewKey
from schemas.http.common import Deleted

routes = web.RouteTableDef()


@routes.get("/v1/access")
@describe("Ask what this key may do", KeyRights, access=ANY_APP)
async def get_access(request: web.Request) -> web.Response:
    key = await request.app[GATEWAY].keys.identify(request)
    rights, events = (sorted(get_args(Right)), []) if key is None else (key.rights, key.events)
    return json_reply(KeyRights(key is None, rights, events))


@routes.get("/v1/keys")
@describe("List the keys", KeyList, access=ANY_APP)
async def list_keys(request: web.Request) -> web.Response:
    return json_reply(KeyList([_described(key) for key in (await _latest_keys(request)).values()]))


@routes.get("/v1/keys/{id:[^/]+}")
@describe("Get a key's grant, by its id or by the key itself", KeyInfo, access=ANY_APP)
async def get_key(request: web.Request) -> web.Response:
    _, key = await _named_key(request)
    return json_reply(_described(key))


@routes.post("/v1/keys")
@describe("Create a key", CreatedKey, body=NewKey, status=201, access=ANY_APP)
async def create_key(request: web.Request) -> web.Response:
    await _latest_keys(request)
    grant = await read_definition(request, NewKey)
    apps, rights = sorted({checked_name(app, "app") for app in grant.apps}), sorted(set(grant.rights))
    if grant.events and rights != ["write"]:
        raise Refusal("a key with a list of events can only have the right to write")
    secret, digest, key = drafted_key(request, apps, rights, sorted(set(grant.events)), grant.key)
    await request.app[GATEWAY].registry.add_key(digest, key)
    return secret_reply(CreatedKey(**msgspec.structs.asdict(_described(key)), key=secret))


@routes.delete("/v1/keys/{id:[^/]+}")
@describe("Revoke a key", Deleted, access=ANY_APP)
async def revoke_key(request: web.Request) -> web.Response:
    digest, key = await _named_key(request)
    await request.app[GATEWAY].registry.revoke_key(digest)
    return json_reply(Deleted(key.prefix))


def drafted_key(
    request: web.Request, apps: list[str], rights: list[Right], events: list[str], carried: str | None
) -> tuple[str, str, AccessKey]:
    """Gives the secret, its digest and the catalog's entry."""
    secret, key = new_key(apps, rights, events, carried)
    if digest_of(secret) == request.app[GATEWAY].keys.admin_digest:
        raise HttpError(409, "that is the admin key")
    return secret, digest_of(secret), key


def secret_reply(created: CreatedApp | CreatedKey) -> web.Response:
    reply = json_reply(created, 201)
    reply.headers["Cache-Control"] = "no-store"
    return reply


async def _latest_keys(request: web.Request) -> dict[str, AccessKey]:
    gateway = request.app[GATEWAY]
    await gateway.keys.require_admin(request)
    return (await gateway.catalog.latest()).keys


async def _named_key(request: web.Request) -> tuple[str, AccessKey]:
    """By its id or by the key itself, which is why no message repeats it."""
    name = request.match_info["id"]
    wanted = digest_of(name)
    for digest, key in (await _latest_keys(request)).items():
        if key.prefix == name or digest == wanted:
            return digest, key
    raise HttpError(404, "there is no key with that id")


def _described(key: AccessKey) -> KeyInfo:
    return KeyInfo(id=key.prefix, apps=key.apps, rights=key.rights, events=key.events)
