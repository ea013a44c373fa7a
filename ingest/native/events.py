"""Sending events."""

from collections.abc import Sequence

from aiohttp import web

from ingest.bodies import Upload, work_on
from ingest.contracts.operations import JSON, JSON_LINES, describe
from ingest.contracts.parameters import IDEMPOTENCY_KEY, NAME
from ingest.errors import HttpError, json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.framing import split_events
from ingest.routing import EventText
from schemas.events import Event
from schemas.http.common import Receipt

routes = web.RouteTableDef()

EVENTS_BODY = {JSON: Event | list[Event], JSON_LINES: str}

_LINE_TYPES = (JSON_LINES, "application/ndjson", "application/jsonl", "application/x-jsonl")


@routes.post("/v1/streams/{name}/events")
@describe("Send events to a stream", Receipt, body=EVENTS_BODY, takes=[NAME, IDEMPOTENCY_KEY])
async def post_events(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    grant = await gateway.keys.grant(request, "write")
    stream = checked_name(request.match_info["name"], "stream")
    with Upload(gateway.buffer) as upload:
        body, texts = await read_events(request, upload)
        if gateway.catalog.store.history.current.version != grant.version:
            grant = await gateway.keys.grant(request, "write")  # a slow upload must not outlive its key
        rejected = await gateway.intake.take(grant, stream, texts, body, request.headers.get("Idempotency-Key"))
    return json_reply(Receipt(len(texts) - len(rejected), rejected))


async def read_events(request: web.Request, upload: Upload) -> tuple[bytes, Sequence[EventText]]:
    content_type = request.headers.get("Content-Type", "").lower()
    if content_type.startswith("multipart/"):
        raise HttpError(415, "send the events as the body itself, not as a multipart form")
    declared_as_lines = content_type.startswith(_LINE_TYPES)
    body = await upload.read(request)
    return body, await work_on(len(body), lambda: split_events(body, declared_as_lines=declared_as_lines))
