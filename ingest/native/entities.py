"""Reading the properties that `$set`, `$unset` and `$delete` events have given to entities."""

import base64
from collections.abc import AsyncGenerator

from aiohttp import web

from ingest.contracts.operations import describe
from ingest.contracts.parameters import AT, CHANNEL, LIMIT, Moment, Parameter
from ingest.errors import HttpError
from ingest.gateway import GATEWAY
from ingest.names import checked_text
from ingest.native.management import app_and_channel, page_limit, time_parameter
from ingest.replies import reply_in_chunks
from schemas.errors import Refusal
from schemas.http.streams import EntityHistory, EntityPage
from schemas.published import Entity
from schemas.reads import FindEvents, GetEntity, ListEntities, Read
from schemas.wire import FORMAT

routes = web.RouteTableDef()

_CURSOR = Parameter("cursor", str, "That of the page before.")
_FILTERS = [
    Parameter("startTime", Moment, "Fold only the events from this time on."),
    Parameter("untilTime", Moment, "Fold only the events before this time."),
    Parameter("required", str, "Only entities that have all these properties, separated by commas."),
]


@routes.get("/v1/entities/{type:[^/]+}/{id:[^/]+}")
@describe("Get an entity", Entity, takes=[CHANNEL, AT])
async def get_entity(request: web.Request) -> web.Response:
    app, channel = await app_and_channel(request, "read")
    entity_type, entity_id = (checked_text(request.match_info[name], name) for name in ("type", "id"))
    read = GetEntity(
        app=app, channel=channel, entity_type=entity_type, entity_id=entity_id, at=time_parameter(request, "at")
    )
    found = await request.app[GATEWAY].store.gather(read, 1)
    if not found:
        raise HttpError(404, "there is no such entity")
    return web.Response(body=found[0].text, content_type="application/json")


@routes.get("/v1/entities/{type:[^/]+}", allow_head=False)
@describe("List the entities of a type", EntityPage, takes=[CHANNEL, LIMIT, *_FILTERS, _CURSOR])
async def list_entities(request: web.Request) -> web.StreamResponse:
    app, channel = await app_and_channel(request, "read")
    required = checked_text(",".join(request.query.getall("required", [])), "required")
    read = ListEntities(
        app=app,
        channel=channel,
        entity_type=checked_text(request.match_info["type"], "type"),
        start=time_parameter(request, "startTime"),
        until=time_parameter(request, "untilTime"),
        required=[name for name in required.split(",") if name],
        after=_position(request.query.get("cursor")),
    )
    return await _paged(request, b"entities", read)


@routes.get("/v1/entities/{type:[^/]+}/{id:[^/]+}/history", allow_head=False)
@describe("List the changes to an entity", EntityHistory, takes=[CHANNEL, LIMIT, _CURSOR])
async def get_history(request: web.Request) -> web.StreamResponse:
    app, channel = await app_and_channel(request, "read")
    read = FindEvents(
        app=app,
        channel=channel,
        entity_type=checked_text(request.match_info["type"], "type"),
        entity_id=checked_text(request.match_info["id"], "id"),
        only_changes=True,
        newest_first=True,
        after=_position(request.query.get("cursor")),
    )
    return await _paged(request, b"changes", read)


async def _paged(request: web.Request, field: bytes, read: Read) -> web.StreamResponse:
    limit = page_limit(request)

    async def page() -> AsyncGenerator[bytes, None]:
        yield b'{"%b":[' % field
        seen, last = 0, b""
        # One more than the page holds tells whether another follows.
        async for run in request.app[GATEWAY].store.read(read, limit + 1):
            if items := run[: limit - seen]:
                yield (b"," if seen else b"") + b",".join(item.text for item in items)
                last = items[-1].position
            seen += len(run)
        cursor = b'"%b"' % base64.urlsafe_b64encode(FORMAT + last).rstrip(b"=") if seen > limit else b"null"
        yield b'],"cursor":%b}' % cursor

    return await reply_in_chunks(request, "application/json", page())


def _position(cursor: str | None) -> bytes | None:
    if not cursor:
        return None
    try:
        decoded = base64.urlsafe_b64decode(f"{cursor}==")
    except ValueError:
        decoded = b""
    if not decoded.startswith(FORMAT):
        raise Refusal("`cursor` is not a cursor of this listing")
    return decoded.removeprefix(FORMAT)
