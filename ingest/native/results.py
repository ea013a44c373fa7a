"""Reading results, by the page or as server-sent events."""

import asyncio
import time
from collections.abc import AsyncGenerator

import msgspec
from aiohttp import web

from ingest.contracts.operations import JSON, describe
from ingest.contracts.parameters import AFTER, LIMIT, NAME, Parameter
from ingest.errors import HttpError
from ingest.gateway import GATEWAY
from ingest.names import checked_name
from ingest.native.management import existing, latest_app, page_limit
from ingest.replies import send
from ingest.results.cursor import Cursor
from ingest.results.merge import Row
from schemas.errors import Refusal, Unavailable
from schemas.http.streams import ResultPage, ResultRow

routes = web.RouteTableDef()

_POLL_S = 0.1
_HEARTBEAT_S = 10
_EVENT_STREAM = "text/event-stream"
_REPLY = {JSON: ResultPage, _EVENT_STREAM: str}
_LAST_EVENT = Parameter("Last-Event-ID", str, "Resumes server-sent events, each of which is one row.", "header")

_to_json = msgspec.json.Encoder().encode


@routes.get("/v1/queries/{name}/results", allow_head=False)
@describe("Read a page of results, or follow them", _REPLY, takes=[NAME, AFTER, LIMIT, _LAST_EVENT])
async def get_results(request: web.Request) -> web.StreamResponse:
    gateway = request.app[GATEWAY]
    app_name, app = await latest_app(request, "read")
    name = checked_name(request.match_info["name"], "query")
    query, limit = existing(app.queries, name, "query"), page_limit(request)
    topic = gateway.topics.results(app_name, name)
    # A browser reconnects to the address that it began with, so the header is the later of the two.
    after = request.headers.get("Last-Event-ID") or request.query.get("after")
    with gateway.results.seat():
        start = await gateway.results.seek(topic, query.created, after)
        rows, cursor = await gateway.results.page(topic, start, limit)
        if _EVENT_STREAM in request.headers.get("Accept", ""):
            events = _events(start, rows) or b"id: %b\n\n" % cursor.text().encode()
            return await send(request, _EVENT_STREAM, events, _follow(request, name, topic, cursor, limit))
        return await send(request, JSON, _to_json(ResultPage(list(map(_shown, rows)), cursor.text())))


def _shown(row: Row) -> ResultRow:
    return ResultRow(row.at, msgspec.Raw(row.json), row.leaving)


def _events(start: Cursor, rows: list[Row]) -> bytes:
    offsets, events = list(start.offsets), []
    for row in rows:
        offsets[row.partition] = row.offset + 1
        events.append(b"id: %b\ndata: %b\n\n" % (start.moved_to(offsets).text().encode(), _to_json(_shown(row))))
    return b"".join(events)


async def _follow(
    request: web.Request, name: str, topic: str, cursor: Cursor, limit: int
) -> AsyncGenerator[bytes, None]:
    """Ends with the reader, its key, the query or the gateway. It outlasts an outage of Kafka."""
    gateway = request.app[GATEWAY]
    sent_at = time.monotonic()
    while request.transport is not None and not gateway.stopping.is_set():
        start = cursor
        try:
            app_name = await gateway.keys.authorize(request, "read")
            query = (await gateway.catalog.leased()).app(app_name).queries.get(name)
            if query is None or query.created != cursor.created:
                return
            rows, cursor = await gateway.results.page(topic, start, limit)
        except Unavailable:
            rows = []
        except (HttpError, Refusal):
            return
        if rows or time.monotonic() - sent_at > _HEARTBEAT_S:
            yield _events(start, rows) or b": waiting\n\n"
            sent_at = time.monotonic()
        if len(rows) < limit:
            await asyncio.sleep(_POLL_S)
