"""What the routes that read and manage an app share."""

import re
from collections.abc import Mapping
from typing import TypeVar

import msgspec
from aiohttp import web

from ingest.bodies import Upload
from ingest.errors import HttpError
from ingest.event_api.times import epoch_ms
from ingest.gateway import GATEWAY
from ingest.registry import require_app, require_channel
from schemas.catalog import App, Right
from schemas.errors import Refusal
from schemas.event_store import DEFAULT_CHANNEL
from schemas.limits import MIB

T = TypeVar("T")

_DEFAULT_LIMIT = 1000
_MAX_LIMIT = 10_000


async def latest_app(request: web.Request, *sufficient: Right) -> tuple[str, App]:
    """The request's app, with every change that any gateway has acknowledged."""
    gateway = request.app[GATEWAY]
    name = await gateway.keys.authorize(request, *sufficient)
    return name, (await gateway.catalog.latest()).app(name)


async def app_and_channel(request: web.Request, *sufficient: Right) -> tuple[str, str]:
    gateway = request.app[GATEWAY]
    app, channel = await gateway.keys.authorize(request, *sufficient), request.query.get("channel", DEFAULT_CHANNEL)
    catalog = await gateway.catalog.leased()
    if app not in catalog.registrations or channel not in (DEFAULT_CHANNEL, *catalog.channels(app)):
        catalog = await gateway.catalog.latest()
        require_app(catalog, app)
        require_channel(catalog, app, channel)
    return app, channel


async def read_body(request: web.Request, limit: int) -> bytes:
    gateway = request.app[GATEWAY]
    with Upload(gateway.buffer, limit) as upload:
        body = await upload.read(request)
        await gateway.keys.confirm(request)
    return body


async def read_definition(request: web.Request, shape: type[T], limit: int = MIB) -> T:
    body = await read_body(request, limit)
    try:
        return msgspec.json.decode(body.strip() or b"{}", type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"the body is not valid: {error}") from None


def switch(request: web.Request, name: str) -> bool:
    value = request.query.get(name, "false").lower()
    if value not in ("true", "false"):
        raise Refusal(f"`{name}` must be true or false")
    return value == "true"


def time_parameter(request: web.Request, name: str) -> int | None:
    text = request.query.get(name)
    if text is None:
        return None
    return int(text) if re.fullmatch("-?[0-9]{1,15}", text) else epoch_ms(text, name)


def page_limit(request: web.Request) -> int:
    text = request.query.get("limit") or str(_DEFAULT_LIMIT)
    if not re.fullmatch("[1-9][0-9]{0,17}", text):
        raise Refusal("`limit` must be a whole number above 0")
    return min(int(text), _MAX_LIMIT)


def existing(entries: Mapping[str, T], name: str, kind: str) -> T:
    if name not in entries:
        raise HttpError(404, f"there is no {kind} named {name}")
    return entries[name]
