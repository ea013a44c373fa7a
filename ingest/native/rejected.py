"""Listing what workers have set aside, and sending it again."""

import asyncio
from typing import NamedTuple

import msgspec
from aiohttp import web

from ingest.contracts.operations import describe
from ingest.contracts.parameters import AFTER, LIMIT, Parameter
from ingest.errors import json_reply
from ingest.gateway import GATEWAY, Gateway
from ingest.keys import Grant
from ingest.native.management import latest_app, page_limit, read_definition
from ingest.rejected.records import Judged, judged
from schemas.catalog import App
from schemas.rejected import Refused, RejectedPage, Resend, Resent, SetAside

routes = web.RouteTableDef()

_PAGING = [AFTER, LIMIT, *(Parameter(name, str, f"Only the records of this {name}.") for name in ("query", "stream"))]


class _Page(NamedTuple):
    records: list[Judged]
    cursor: str
    more: bool
    ends: list[int]


@routes.get("/v1/rejected")
@describe("List the events that workers have set aside", RejectedPage, takes=_PAGING)
async def list_rejected(request: web.Request) -> web.Response:
    page = await _page(request, *await latest_app(request, "read"))
    return json_reply(RejectedPage([each.record for each in page.records], page.cursor, page.more))


@routes.post("/v1/rejected/resend")
@describe("Send a page of those events again", Resent, body=Resend, takes=_PAGING)
async def resend_rejected(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    app_name, app = await latest_app(request, "manage")
    grant = await gateway.keys.grant(request, "write")
    wanted = await read_definition(request, Resend)
    page = await _page(request, app_name, app)
    ids = None if wanted.ids is None else set(wanted.ids)
    events: dict[str, Judged] = {}
    for each in sorted(page.records, key=lambda each: each.record.stream is None):
        if each.record.event is not None and (ids is None or each.record.id in ids):
            events.setdefault(each.record.id, each)
    # A returned event has to be named, or every run would send it once more.
    allowed = ["ready", *(["counted"] if wanted.again else []), *(["returned"] if wanted.again and ids else [])]
    chosen = [each for each in events.values() if each.record.status in allowed]
    errors = await asyncio.gather(*(_send(gateway, grant, each.record) for each in chosen))
    sent = {each.record.id: each.digest for each, error in zip(chosen, errors, strict=True) if error is None}
    if sent:
        await gateway.resends.note(page.ends, sent)
    skipped = {name: each.record.status for name, each in events.items() if each.record.status not in allowed}
    refused = [Refused(each.record.id, error) for each, error in zip(chosen, errors, strict=True) if error]
    return json_reply(Resent(list(sent), skipped, refused, page.cursor, page.more))


async def _send(gateway: Gateway, grant: Grant, record: SetAside) -> str | None:
    """Gives the reason if it is refused. Its key covers a second request that comes before this one is noted."""
    assert record.stream
    text = msgspec.json.encode(record.event)
    rejections = await gateway.intake.take(grant, record.stream, [text], text, f"resend {record.id}")
    return rejections[0].error if rejections else None


async def _page(request: web.Request, app_name: str, app: App) -> _Page:
    gateway, limit = request.app[GATEWAY], page_limit(request)
    topic = gateway.topics.rejected(app_name)
    catalog = gateway.catalog.held()
    if app_name not in catalog.apps and app_name not in catalog.registrations:
        return _Page([], "", False, [])
    await gateway.resends.refresh(app_name)
    with gateway.results.seat():
        start = await gateway.results.seek(topic, 0, request.query.get("after"))
        ends = (await gateway.results.seek(topic, 0, "end")).offsets
        rows, cursor = await gateway.results.page(topic, start, limit)

    def judge() -> list[Judged]:
        streams = gateway.planner.sole_streams(app)
        found = (judged(app_name, row, streams, gateway.resends) for row in rows)
        return [each for each in found if each and _is_asked_for(request, each.record)]

    more = any(offset < end for offset, end in zip(cursor.offsets, ends, strict=True))
    return _Page(await asyncio.to_thread(judge), cursor.text(), more, ends)


def _is_asked_for(request: web.Request, record: SetAside) -> bool:
    asked = request.query
    return asked.get("query", record.query) == record.query and asked.get("stream", record.stream) == record.stream
