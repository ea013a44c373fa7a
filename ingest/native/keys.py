"""Creating and revoking access keys. Only the admin key may, so no other key can widen or outlive its own grant."""

from typing import Annotated

import msgspec
from aiohttp import web

from ingest.errors import HttpError, json_reply
from ingest.gateway import GATEWAY
from ingest.keys import digest_of, new_key
from ingest.names import checked_name
from ingest.native.management import read_definition
from schemas.catalog import AccessKey, Right
from schemas.errors import Refusal

routes = web.RouteTableDef()

_EventName = Annotated[str, msgspec.Meta(min_length=1, max_length=256)]


class _Grant(msgspec.Struct, forbid_unknown_fields=True):
    apps: Annotated[list[str], msgspec.Meta(min_length=1, max_length=1000)]
    rights: Annotated[list[Right], msgspec.Meta(min_length=1)]
    events: Annotated[list[_EventName], msgspec.Meta(max_length=1000)] = []
    key: str | None = None


@routes.get("/v1/keys")
async def list_keys(request: web.Request) -> web.Response:
    return json_reply({"keys": [_described(key) for key in (await _latest_keys(request)).values()]})


@routes.get("/v1/keys/{id:[^/]+}")
async def get_key(request: web.Request) -> web.Response:
    _, key = await _named_key(request)
    return json_reply(_described(key))


@routes.post("/v1/keys")
async def create_key(request: web.Request) -> web.Response:
    await _latest_keys(request)
    grant = await read_definition(request, _Grant)
    apps, rights = sorted({checked_name(app, "app") for app in grant.apps}), sorted(set(grant.rights))
    if grant.events and rights != ["write"]:
        raise Refusal("a key with a list of events can only have the right to write")
    secret, digest, key = drafted_key(request, apps, rights, sorted(set(grant.events)), grant.key)
    await request.app[GATEWAY].registry.add_key(digest, key)
    return secret_reply(secret, _described(key))


@routes.delete("/v1/keys/{id:[^/]+}")
async def revoke_key(request: web.Request) -> web.Response:
    digest, key = await _named_key(request)
    await request.app[GATEWAY].registry.revoke_key(digest)
    return json_reply({"deleted": key.prefix})


def drafted_key(
    request: web.Request, apps: list[str], rights: list[Right], events: list[str], carried: str | None
) -> tuple[str, str, AccessKey]:
    """Gives the secret, its digest and the catalog's entry."""
    secret, key = new_key(apps, rights, events, carried)
    if digest_of(secret) == request.app[GATEWAY].keys.admin_digest:
        raise HttpError(409, "that is the admin key")
    return secret, digest_of(secret), key


def secret_reply(secret: str, description: dict[str, object]) -> web.Response:
    reply = json_reply({"key": secret, **description}, 201)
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


def _described(key: AccessKey) -> dict[str, object]:
    return {"id": key.prefix, "apps": key.apps, "rights": key.rights, **({"events": key.events} if key.events else {})}
