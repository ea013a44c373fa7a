"""Getting an event by its id, and finding events."""

import re
from collections.abc import AsyncGenerator, AsyncIterator

from aiohttp import web

from ingest.contracts.operations import EVENT_API, describe
from ingest.contracts.parameters import Parameter
from ingest.errors import HttpError
from ingest.event_api.access import Caller, admit
from ingest.event_api.times import epoch_ms
from ingest.gateway import GATEWAY
from ingest.names import checked_text
from ingest.replies import reply_in_chunks
from schemas.errors import Refusal
from schemas.event_store import StoredEvent
from schemas.reads import FindEvents, Item
from schemas.values import IsoTime

routes = web.RouteTableDef()

EVENT_PATH = "/events/{id:[^/]+}.json"

_DEFAULT_LIMIT = "20"
_FILTERS = [
    Parameter("startTime", IsoTime, "Only events from this time on."),
    Parameter("untilTime", IsoTime, "Only events before this time."),
    *(
        Parameter(name, str, "Only events that have this value.")
        for name in ("entityType", "entityId", "event", "targetEntityType", "targetEntityId")
    ),
    Parameter("limit", int, f"{_DEFAULT_LIMIT} if unset; -1 gives all events."),
    Parameter("reversed", bool, "Newest first. Needs both entityType and entityId."),
]
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


@routes.get(EVENT_PATH)
@describe("Get an event", StoredEvent, access=EVENT_API)
async def get_event(request: web.Request) -> web.Response:
    texts = await named_event(request, await admit(request, "read"))
    return web.Response(body=texts[0], content_type="application/json")


@routes.get("/events.json", allow_head=False)
@describe("Find events; 404 if there are none", list[StoredEvent], takes=_FILTERS, access=EVENT_API)
async def find_events(request: web.Request) -> web.StreamResponse:
    grant, channel = await admit(request, "read")

    def text(name: str) -> str | None:
        return checked_text(request.query[name], name) if name in request.query else None

    def time(name: str) -> int | None:
        return epoch_ms(request.query[name], name) if name in request.query else None

    read = FindEvents(
        app=grant.app,
        channel=channel,
        start=time("startTime"),
        until=time("untilTime"),
        entity_type=text("entityType"),
        entity_id=text("entityId"),
        event=text("event"),
        target_entity_type=text("targetEntityType"),
        target_entity_id=text("targetEntityId"),
        newest_first=_reversed(request),
    )
    if read.newest_first and (read.entity_type is None or read.entity_id is None):
        raise Refusal("reversed can only be true with both entityType and entityId")
    runs = request.app[GATEWAY].store.read(read, _limit(request))
    return await reply_in_chunks(request, "application/json", _as_array(runs))


async def named_event(request: web.Request, caller: Caller) -> list[bytes]:
    event_id = checked_text(request.match_info["id"], "the event's id")
    stored = request.app[GATEWAY].recorder.look_up(caller.grant.app, caller.channel, [event_id])
    if texts := [text async for _, text in stored]:
        return texts
    raise HttpError(404, "Not Found")


async def _as_array(runs: AsyncIterator[list[Item]]) -> AsyncGenerator[bytes, None]:
    before = b"["
    async for items in runs:
        yield before + b",".join(item.text for item in items)
        before = b","
    if before == b"[":
        raise HttpError(404, "Not Found")
    yield b"]"


def _limit(request: web.Request) -> int | None:
    text = request.query.get("limit", _DEFAULT_LIMIT)
    if not re.fullmatch(r"[+-]?[0-9]{1,20}", text) or not -(2**31) <= int(text) < 2**31:
        raise Refusal("limit must be a 32-bit integer; -1 gives all events")
    return None if int(text) < 0 else int(text)


def _reversed(request: web.Request) -> bool:
    truth = _TRUTH.get(request.query.get("reversed", "false").lower())
    if truth is None:
        raise Refusal("reversed must be true or false")
    return truth
