"""Storing and deleting events."""

from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from aiohttp import web

from ingest.bodies import Upload, work_on
from ingest.contracts.json_schemas import AnyOf
from ingest.contracts.operations import EVENT_API, JSON, describe
from ingest.contracts.parameters import IDEMPOTENCY_KEY
from ingest.errors import HttpError, json_reply
from ingest.event_api.access import Caller, admit, caller_in
from ingest.event_api.parsing import parse_event, parse_whole_batch, syntax_error
from ingest.event_api.reading import EVENT_PATH, named_event
from ingest.event_api.recorder import refuse_unlisted, spare_ids
from ingest.event_api.validation import Outcome, judge
from ingest.gateway import GATEWAY
from ingest.native.framing import split_events
from ingest.routing import batch_id
from schemas.errors import Refusal, Unavailable
from schemas.event_store import EVENTS_STREAM, Deletion
from schemas.http.event_api import Created, EventId, Fault, Message, Posted

routes = web.RouteTableDef()

_BATCH_REPLY = AnyOf(Created, Fault, listed=True)

Parser = Callable[[bytes], Sequence[Outcome]]


@routes.post("/events.json")
@describe("Store an event", EventId, body=Posted, takes=[IDEMPOTENCY_KEY], status=201, access=EVENT_API)
async def post_event(request: web.Request) -> web.Response:
    return await post_one(request, JSON, lambda body: body)


@routes.post("/batch/events.json")
@describe("Store events", _BATCH_REPLY, body=list[Posted], takes=[IDEMPOTENCY_KEY], access=EVENT_API)
async def post_batch(request: web.Request) -> web.Response:
    outcomes = await _post(request, JSON, partial(_batch_items, request.app[GATEWAY].max_batch))
    return json_reply([Created(201, each.event_id) if type(each) is Posted else each for each in outcomes])


@routes.delete(EVENT_PATH)
@describe("Delete an event", Message, access=EVENT_API)
async def delete_event(request: web.Request) -> web.Response:
    try:
        grant, channel = caller = await admit(request, "write")
        if grant.events:
            raise HttpError(403, "a key with a list of events may not delete")
        found = [msgspec.json.decode(text, type=Deletion) for text in await named_event(request, caller)]
        deletions = [Deletion(event.event_id, event.entity_id, channel) for event in found]
        await request.app[GATEWAY].store.delete(grant.app, deletions, None)
    except Unavailable as error:
        raise HttpError(500, str(error)) from None
    return json_reply(Message("Found"))


async def post_one(request: web.Request, content_type: str, convert: Callable[[bytes], bytes]) -> web.Response:
    """`convert` gives the event that the body stands for."""
    (outcome,) = await _post(request, content_type, lambda body: [parse_event(convert(body))])
    if isinstance(outcome, Fault):
        raise HttpError(outcome.status, outcome.message)
    return json_reply(EventId(outcome.event_id), 201)


async def _post(request: web.Request, content_type: str, parse: Parser) -> list[Outcome]:
    gateway = request.app[GATEWAY]
    grant, channel = await _writer(request)
    with Upload(gateway.buffer) as upload:
        body = await upload.read(request)
        if not body:
            raise Refusal("the body is empty")
        if request.content_type != content_type:
            raise HttpError(415, f"the Content-Type must be {content_type}")
        if gateway.catalog.store.history.current.version != grant.version:
            grant, channel = await _writer(request)  # a slow upload must not outlive its key or channel

        items = await work_on(len(body), lambda: parse(body))
        batch, outage = None, None
        try:
            registration = await gateway.registry.registered(grant.app)
            era = registration.life, channel, registration.emptied.get(channel)
            batch = batch_id(grant.app, EVENTS_STREAM, era, request.headers.get("Idempotency-Key"), body)
        except Unavailable as error:
            outage = str(error)
        judgement = await work_on(len(body), lambda: judge(items, spare_ids(len(items), batch), channel, len(body)))
        try:
            if outage is None:
                return await gateway.recorder.record(grant, registration.life, judgement, batch)
        except Unavailable as error:
            outage = str(error)
    outcomes = refuse_unlisted(judgement.outcomes, grant.events)
    return [each if isinstance(each, Fault) else Fault(500, outage) for each in outcomes]


async def _writer(request: web.Request) -> Caller:
    """Without Kafka nothing can be stored, so the catalog as last seen will do to say so for each event."""
    try:
        return await admit(request, "write")
    except Unavailable as error:
        try:
            return caller_in(request.app[GATEWAY].catalog.store.history.current, request, "write")
        except HttpError:
            raise HttpError(500, str(error)) from None


def _batch_items(limit: int, body: bytes) -> Sequence[Outcome]:
    if (batch := parse_whole_batch(body)) is not None:
        _check_count(len(batch), limit)
        return batch
    if error := syntax_error(body):
        raise Refusal(f"the body is not valid JSON: {error}")
    if not body.lstrip().startswith(b"["):
        raise Refusal("the body must be a JSON array of events")
    texts = split_events(body, declared_as_lines=False)
    _check_count(len(texts), limit)
    return list(map(parse_event, texts))


def _check_count(count: int, limit: int) -> None:
    if count > limit:
        raise Refusal(f"Batch request must have less than or equal to {limit} events")
