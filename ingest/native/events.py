"""Sending events."""

from collections.abc import Sequence

from aiohttp import web

from ingest.bodies import Upload, work_on
from ingest.contracts.operations import JSON, JSON_LINES, describe
from ingest.contracts.parameters import IDEMPOTENCY_KEY, NAME, Parameter
from ingest.errors import HttpError, json_reply
from ingest.gateway import GATEWAY
from ingest.keys import Grant
from ingest.names import checked_name
from ingest.native.cloudevents import carries_cloudevents, is_batch, read_cloudevents
from ingest.native.framing import split_events
from ingest.routing import EventText
from schemas.errors import Refusal
from schemas.events import Event
from schemas.http.cloudevents import BATCH, STRUCTURED, CloudEvent
from schemas.http.common import Receipt

routes = web.RouteTableDef()

EVENTS_BODY = {JSON: Event | list[Event], JSON_LINES: str}

_ANY_BODY = EVENTS_BODY | {STRUCTURED: CloudEvent, BATCH: list[CloudEvent]}
_BINARY_MODE = [
    Parameter(f"ce-{name}", str, "For a CloudEvent in binary mode, whose data is the body, of any type.", "header")
    for name in CloudEvent.__struct_fields__
    if name not in ("datacontenttype", "data", "data_base64")
]
_LINE_TYPES = (JSON_LINES, "application/ndjson", "application/jsonl", "application/x-jsonl")


@routes.post("/v1/streams/{name}/events")
@describe(
    "Send events or CloudEvents to a stream", Receipt, body=_ANY_BODY, takes=[NAME, IDEMPOTENCY_KEY, *_BINARY_MODE]
)
async def post_events(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    grant = await gateway.keys.grant(request, "write")
    stream = checked_name(request.match_info["name"], "stream")
    with Upload(gateway.buffer) as upload:
        if carries_cloudevents(request.headers):
            return json_reply(await _take_cloudevents(request, upload, grant, stream))
        body, texts = await read_events(request, upload)
        grant = await _renewed(request, grant)
        rejected = await gateway.intake.take(grant, stream, texts, body, request.headers.get("Idempotency-Key"))
    return json_reply(Receipt(len(texts) - len(rejected), rejected))


async def read_events(request: web.Request, upload: Upload) -> tuple[bytes, Sequence[EventText]]:
    content_type = request.headers.get("Content-Type", "").lower()
    if content_type.startswith("multipart/"):
        raise HttpError(415, "send the events as the body itself, not as a multipart form")
    declared_as_lines = content_type.startswith(_LINE_TYPES)
    body = await upload.read(request)
    return body, await work_on(len(body), lambda: split_events(body, declared_as_lines=declared_as_lines))


async def _take_cloudevents(request: web.Request, upload: Upload, grant: Grant, stream: str) -> Receipt:
    body = await upload.read(request, is_text=False)
    events = await work_on(len(body), lambda: read_cloudevents(request.headers, body))
    rejected = await request.app[GATEWAY].intake.take_singly(await _renewed(request, grant), stream, events, len(body))
    if rejected and not is_batch(request.headers):
        raise Refusal(rejected[0].error)  # their senders look only at the status
    return Receipt(len(events) - len(rejected), rejected)


async def _renewed(request: web.Request, grant: Grant) -> Grant:
    """A slow upload must not outlive its key."""
    gateway = request.app[GATEWAY]
    is_current = gateway.catalog.store.history.current.version == grant.version
    return grant if is_current else await gateway.keys.grant(request, "write")
