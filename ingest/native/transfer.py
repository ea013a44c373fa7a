"""Importing and exporting the events of one channel, as JSON lines."""

from collections.abc import AsyncGenerator

import msgspec
from aiohttp import web

from ingest.bodies import Upload, work_on
from ingest.contracts.operations import JSON, JSON_LINES, describe
from ingest.contracts.parameters import CHANNEL
from ingest.errors import json_reply
from ingest.event_api.parsing import parse_event
from ingest.event_api.recorder import spare_ids
from ingest.event_api.validation import Judgement, Outcome, judge
from ingest.gateway import GATEWAY
from ingest.intake import rejections
from ingest.native.framing import split_events
from ingest.native.management import app_and_channel
from ingest.replies import reply_in_chunks
from schemas.event_store import CHANNEL_FIELD
from schemas.http.apps import Imported
from schemas.http.event_api import Posted
from schemas.reads import FindEvents

routes = web.RouteTableDef()


@routes.get("/v1/apps/{app}/export", allow_head=False)
@describe("Export the stored events of a channel", {JSON_LINES: str}, takes=[CHANNEL])
async def export_events(request: web.Request) -> web.StreamResponse:
    app, channel = await app_and_channel(request, "read")

    async def lines() -> AsyncGenerator[bytes, None]:
        async for items in request.app[GATEWAY].store.read(FindEvents(app=app, channel=channel), None):
            yield b"".join(item.text + b"\n" for item in items)

    return await reply_in_chunks(request, JSON_LINES, lines())


@routes.post("/v1/apps/{app}/import")
@describe("Import events of the Event API", Imported, body={JSON: list[Posted], JSON_LINES: str}, takes=[CHANNEL])
async def import_events(request: web.Request) -> web.Response:
    """Writes only what the store does not hold yet, so that neither the archive nor a query sees an event twice."""
    gateway = request.app[GATEWAY]
    await app_and_channel(request, "write")
    with Upload(gateway.buffer) as upload:
        body = await upload.read(request)
        app, channel = await app_and_channel(request, "write")  # a slow upload must not outlive its key or channel
        outcomes, chosen_ids = await work_on(len(body), lambda: _judged(body, channel))
        # Of several events with one id, only the last would stay.
        latest = {event.event_id: event for event in outcomes if isinstance(event, Posted)}
        held: dict[str, bool] = {}
        async for event_id, text in gateway.recorder.look_up(app, channel, list(latest)):
            held[event_id] = event_id not in held and _same(text, latest[event_id])
        fresh: list[Outcome] = [event for event_id, event in latest.items() if not held.get(event_id)]
        grant, life = await gateway.keys.grant(request, "write"), (await gateway.registry.registered(app)).life
        await gateway.recorder.record(grant, life, Judgement(fresh, chosen_ids), None)
    rejected = rejections(outcomes)
    skipped = len(outcomes) - len(fresh) - len(rejected)
    return json_reply(Imported(len(fresh), skipped, rejected))


def _judged(body: bytes, channel: str) -> Judgement:
    texts = split_events(body, declared_as_lines=True)
    return judge(list(map(parse_event, texts)), spare_ids(len(texts), None), channel, max(map(len, texts), default=0))


def _same(stored: bytes, event: Posted) -> bool:
    """An event that came without a time has its creation time for one, which says nothing about it."""
    ignored = ["creationTime", CHANNEL_FIELD, *(["eventTime"] if event.event_time == event.creation_time else [])]

    def comparable(text: bytes) -> bytes:
        # As text, since Python takes true for 1.
        return msgspec.json.encode(msgspec.json.decode(text) | dict.fromkeys(ignored), order="sorted")

    return comparable(stored) == comparable(msgspec.json.encode(event))
