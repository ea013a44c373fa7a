"""Events that other services send in their own forms."""

from collections.abc import Callable, Mapping

import msgspec
from aiohttp import web

from ingest.contracts.operations import EVENT_API, JSON, describe
from ingest.errors import HttpError, json_reply
from ingest.event_api import mailchimp, segment
from ingest.event_api.access import admit
from ingest.event_api.writing import post_one
from schemas.events import Event
from schemas.http.event_api import EventId, Message

routes = web.RouteTableDef()

_PATH = "/webhooks/{name}.{form:json|form}"
_FORM = "application/x-www-form-urlencoded"
_SEGMENT = {"name": "segmentio", "form": "json"}
_MAILCHIMP = {"name": "mailchimp", "form": "form"}
_CONNECTORS: dict[tuple[str, str], tuple[str, Callable[[bytes], Mapping[str, object]]]] = {
    ("segmentio", "json"): (JSON, segment.to_event),
    ("mailchimp", "form"): (_FORM, mailchimp.to_event),
}


@routes.get(_PATH)
@describe("Check the webhook for Segment", Message, access=EVENT_API, fixed=_SEGMENT)
@describe("Check the webhook for MailChimp", Message, access=EVENT_API, fixed=_MAILCHIMP)
async def probe_webhook(request: web.Request) -> web.Response:
    await admit(request, "write", "read")
    name = request.match_info["name"]
    if (name, request.match_info["form"]) not in _CONNECTORS:
        raise HttpError(404, f"webhooks connection for {name} is not supported.")
    return json_reply(Message("Ok"))


@routes.post(_PATH)
@describe("Store a Segment message", EventId, body=Event, status=201, access=EVENT_API, fixed=_SEGMENT)
@describe(
    "Store a MailChimp call", EventId, body={_FORM: dict[str, str]}, status=201, access=EVENT_API, fixed=_MAILCHIMP
)
async def post_webhook(request: web.Request) -> web.StreamResponse:
    connector = _CONNECTORS.get((request.match_info["name"], request.match_info["form"]))
    if connector is None:
        return await probe_webhook(request)
    content_type, to_event = connector
    return await post_one(request, content_type, lambda body: msgspec.json.encode(to_event(body)))
