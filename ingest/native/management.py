"""What the routes that read and change the catalog share."""

from collections.abc import Mapping
from typing import TypeVar

import msgspec
from aiohttp import web

from ingest.bodies import Upload
from ingest.errors import HttpError
from ingest.gateway import GATEWAY
from schemas.catalog import App, Right
from schemas.errors import Refusal
from schemas.limits import MIB

T = TypeVar("T")


async def latest_app(request: web.Request, *sufficient: Right) -> tuple[str, App]:
    """The request's app, with every change that any gateway has acknowledged."""
    gateway = request.app[GATEWAY]
    name = await gateway.keys.authorize(request, *sufficient)
    return name, (await gateway.catalog.latest()).app(name)


async def read_definition(request: web.Request, shape: type[T]) -> T:
    with Upload(request.app[GATEWAY].buffer, MIB) as upload:
        body = await upload.read(request)
    try:
        return msgspec.json.decode(body.strip() or b"{}", type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(f"the body is not valid: {error}") from None


def wants_reset(request: web.Request) -> bool:
    value = request.query.get("reset", "false").lower()
    if value not in ("true", "false"):
        raise Refusal("`reset` must be true or false")
    return value == "true"


def existing(entries: Mapping[str, T], name: str, kind: str) -> T:
    if name not in entries:
        raise HttpError(404, f"there is no {kind} named {name}")
    return entries[name]
