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

routes = web.RouteTableDef()


class _Grant(msgspec.Struct, forbid_unknown_fields=True):
    apps: Annotated[list[str], msgspec.Meta(min_length=1, max_length=1000)]
    rights: Annotated[list[Right], msgspec.Meta(min_length=1)]


@routes.get("/v1/keys")
async def list_keys(request: web.Request) -> web.Response:
    return json_reply({"keys": [_described(key) for key in (await _latest_keys(request)).values()]})


@routes.get("/v1/keys/{id}")
async def get_key(request: web.Request) -> web.Response:
    _, key = await _named_key(request)
    return json_reply(_described(key))


@routes.post("/v1/keys")
async def create_key(request: web.Request) -> web.Response:
    await _latest_keys(request)
    grant = await read_definition(request, _Grant)
    secret, key = new_key(sorted({checked_name(app, "app") for app in grant.apps}), sorted(set(grant.rights)))
    await request.app[GATEWAY].catalog.store.put_key(digest_of(secret), key)
    reply = json_reply({"key": secret, **_described(key)}, 201)
    reply.headers["Cache-Control"] = "no-store"
    return reply


@routes.delete("/v1/keys/{id}")
async def revoke_key(request: web.Request) -> web.Response:
    digest, key = await _named_key(request)
    await request.app[GATEWAY].catalog.store.put_key(digest, None)
    return json_reply({"deleted": key.prefix})


async def _latest_keys(request: web.Request) -> dict[str, AccessKey]:
    gateway = request.app[GATEWAY]
    await gateway.keys.require_admin(request)
    return (await gateway.catalog.latest()).keys


async def _named_key(request: web.Request) -> tuple[str, AccessKey]:
    for digest, key in (await _latest_keys(request)).items():
        if key.prefix == request.match_info["id"]:
            return digest, key
    # The id is not repeated, as it may be a whole key given by mistake.
    raise HttpError(404, "there is no key with that id")


def _described(key: AccessKey) -> dict[str, object]:
    return {"id": key.prefix, "apps": key.apps, "rights": key.rights}
