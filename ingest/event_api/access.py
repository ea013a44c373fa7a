"""Who is asking, for which app and channel, by PredictionIO's rules."""

import base64
from typing import NamedTuple

from aiohttp import web

from ingest.errors import HttpError
from ingest.gateway import GATEWAY
from ingest.keys import Grant, granted
from schemas.catalog import Catalog, Right
from schemas.event_store import DEFAULT_CHANNEL

_INVALID_KEY = "Invalid accessKey."


class Caller(NamedTuple):
    grant: Grant
    channel: str


async def admit(request: web.Request, *sufficient: Right) -> Caller:
    catalog = request.app[GATEWAY].catalog
    try:
        return caller_in(await catalog.leased(), request, *sufficient)
    except HttpError:
        _presented_secret(request)  # without one, there is nothing to look for
        # The key or channel may have just been created through another gateway.
        return caller_in(await catalog.latest(), request, *sufficient)


def caller_in(catalog: Catalog, request: web.Request, *sufficient: Right) -> Caller:
    secret = _presented_secret(request)
    try:
        key = request.app[GATEWAY].keys.look_up(request, secret, catalog)
    except HttpError:
        raise HttpError(401, _INVALID_KEY) from None
    grant = granted(request, key, catalog, *sufficient)
    channel = request.query.get("channel")
    if channel is not None and channel not in catalog.channels(grant.app):
        raise HttpError(401, f"Invalid channel '{channel}'.")
    return Caller(grant, channel or DEFAULT_CHANNEL)


def _presented_secret(request: web.Request) -> str:
    if (secret := request.query.get("accessKey")) is not None:
        return secret
    if (header := request.headers.get("Authorization")) is None:
        raise HttpError(401, "Missing accessKey.")
    scheme, _, token = header.partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(f"{token}==").decode().strip().partition(":")[0]
    except ValueError:
        pass
    raise HttpError(401, _INVALID_KEY)
