"""Events that other services send in their own forms."""

from collections.abc import Callable, Mapping

import msgspec
from aiohttp import web

from ingest.errors import HttpError, json_reply
from ingest.event_api import mailchimp, segment
from ingest.event_api.access import admit
from ingest.event_api.writing import JSON, post_one

routes = web.RouteTableDef()

_PATH = "/webhooks/{name}.{form:json|form}"
_CONNECTORS: dict[tuple[str, str], tuple[str, Callable[[bytes], Mapping[str, object]]]] = {
    ("segmentio", "json"): (JSON, segment.to_event),
    ("mailchimp", "form"): ("application/x-www-form-urlencoded", mailchimp.to_event),
}


@routes.get(_PATH)
async def probe_webhook(request: web.Request) -> web.Response:
    await admit(request, "write", "read")
    name = request.match_info["name"]
    if (name, request.match_info["form"]) not in _CONNECTORS:
        raise HttpError(404, f"webhooks connection for {name} is not supported.")
    return json_reply({"message": "Ok"})


@routes.post(_PATH)
async def post_webhook(request: web.Request) -> web.StreamResponse:
    connector = _CONNECTORS.get((request.match_info["name"], request.match_info["form"]))
    if connector is None:
        return await probe_webhook(request)
    content_type, to_event = connector
    return await post_one(request, content_type, lambda body: msgspec.json.encode(to_event(body)))
